"""Evaluate samples locally, on a two-node Ray cluster, and on it again while a node is killed.

Needs root: it moves into a network namespace with only loopback, as Ray looks for other addresses.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from codegen_rerank import Options, Sandbox, SandboxSettings, evaluate


def _start_while_full(address):
    """A sandbox must be able to open while other work holds every CPU."""
    import ray

    ray.init(address, logging_level="error")
    holders = [ray.remote(num_cpus=1)(_Holder).remote() for _ in range(2)]
    ray.get([holder.ready.remote() for holder in holders])
    Sandbox(SandboxSettings(ray=address)).close()
    ray.shutdown()
    print("opened on full nodes")


class _Holder:
    def ready(self):
        pass


def main(samples, benchmark):
    from ray.cluster_utils import Cluster

    options = Options(rerankers="mbr-exec")
    with tempfile.TemporaryDirectory() as work:

        def run(label, address, kill_at_job=None):
            start, jobs = time.monotonic(), itertools.count()
            with Sandbox(SandboxSettings(ray=address, cache=False)) as sandbox:
                ready, submit = time.monotonic(), sandbox._running.scheduler("").runner.submit

                def counting(job):
                    reply = submit(job)
                    if next(jobs) == kill_at_job:
                        cluster.remove_node(second, allow_graceful=False)
                    return reply

                sandbox._running.scheduler("").runner.submit = counting
                done = evaluate(samples, benchmark, Path(work, label), options, sandbox=sandbox)
                seconds = time.monotonic() - ready
            print(f"{label}: start {ready - start:.1f} s, run {seconds:.1f} s, {next(jobs)} jobs")
            return [(row["status"], row["scores"]) for row in done.results()]

        expected = run("local", None)
        cluster = Cluster()
        try:
            small = {
                "num_cpus": 1,
                "node_ip_address": "127.0.0.1",
                "object_store_memory": 100 << 20,
            }
            cluster.add_node(include_dashboard=False, **small)
            second = cluster.add_node(**small)
            _start_while_full(cluster.address)
            for label, kill_at_job in (("two nodes", None), ("one killed", 16)):
                if run(label, cluster.address, kill_at_job) != expected:
                    sys.exit(f"{label}: other results")
                print(f"{label}: the same results")
            assert second not in cluster.worker_nodes, "the run was too short for the kill"
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples")
    parser.add_argument("benchmark")
    arguments = parser.parse_args()
    if os.environ.get("IN_OWN_NETWORK"):
        main(**vars(arguments))
    else:
        command = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        # Without the last variable, Ray asks the routing table for this machine's outside address.
        variables = {
            "IN_OWN_NETWORK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        sys.exit(
            subprocess.call(
                [*command, sys.executable, *sys.orig_argv[1:]], env=os.environ | variables
            )
        )

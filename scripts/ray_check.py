"""Evaluate samples locally, on a two-node Ray cluster, and on it again while a node is killed.

Needs root: it moves into a network namespace with only loopback, as Ray looks for other addresses.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from codegen_rerank import Options, Sandbox, SandboxSettings, evaluate


def main(samples, benchmark):
    from ray.cluster_utils import Cluster

    options = Options(rerankers="mbr-exec")
    with tempfile.TemporaryDirectory() as work:

        def run(label, address, watch=None):
            start = time.monotonic()
            with Sandbox(SandboxSettings(ray=address, cache=False)) as sandbox:
                ready = time.monotonic()
                if watch:
                    watch(sandbox._runner)
                done = evaluate(samples, benchmark, Path(work, label), options, sandbox=sandbox)
                print(f"{label}: start {ready - start:.1f} s, run {time.monotonic() - ready:.1f} s")
            return [(row["status"], row["scores"]) for row in done.results()]

        def kill_a_node_midway(runner):
            submit, count = runner.submit, iter(range(1 << 30))

            def counting(suite, programs):
                future = submit(suite, programs)
                if next(count) == 15:
                    cluster.remove_node(second, allow_graceful=False)
                return future

            runner.submit = counting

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
            for label, watch in (("two nodes", None), ("one killed", kill_a_node_midway)):
                if run(label, cluster.address, watch) != expected:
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
        own = {
            "IN_OWN_NETWORK": "1",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        sys.exit(subprocess.call([*command, sys.executable, *sys.argv], env=os.environ | own))

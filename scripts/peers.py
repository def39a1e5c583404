"""Runs other harnesses in a container with no network, for timing and for their verdicts."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import docker

from codegen_rerank import Sandbox

CORES = len(os.sched_getaffinity(0))
_START = """
# other harness
import glob, json, shutil, sys, time, unittest.mock as mock
for path in glob.glob("/inputs/*.json*"):
    shutil.copy(path, ".")
def report(**result):
    print("\\nRESULT", json.dumps(result), file=sys.__stdout__, flush=True)
"""


def install(packages, folder):
    """Without their dependencies, most of which are for sampling."""
    command = [sys.executable, "-m", "pip", "install", "-qq", "--no-deps", "--target", folder]
    # pip installs human-eval, and then fails on its entry point.
    subprocess.run([*command, *packages.split()], check=False)


def run_in_container(script, image, inputs, libraries, environment=None, volumes=()):
    """Returns what the script passed to `report`."""
    Path(inputs).chmod(0o755)
    printed = docker.from_env(timeout=7200).containers.run(
        image,
        ["python3", "-c", _START + script],
        environment={"PYTHONPATH": "/libraries", "HOME": "/tmp"} | (environment or {}),
        volumes=[f"{inputs}:/inputs:ro", f"{libraries}:/libraries:ro", *volumes],
        working_dir="/tmp",
        network_mode="none",
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        pids_limit=1024,
        mem_limit="16g",
        remove=True,
    )
    return json.loads(re.findall(rb"^RESULT (.*)", printed, re.MULTILINE)[-1])


def image_of(settings=None, toolchain=""):
    """Our image, which the other harness runs in too."""
    with Sandbox(settings) as sandbox:
        return sandbox._running.scheduler(toolchain).runner._launcher._image

"""Time `evaluate` beside each harness's own build and run commands, on the same cores.

Both judge a seeded draw of a pool's tasks, and the first task in which the pool has a time-out.
They take the samples as written, and run in our image, from a cold cache. The programs that run to
a limit of time or memory, which an earlier run finds, are timed apart from the rest. The sandbox's
start is given beside each ratio.
"""

import itertools
import json
import random
import tempfile
import time
from pathlib import Path

from codegen_rerank import Options, Sample, Sandbox, SandboxSettings, evaluate
from codegen_rerank.extraction import extract

from ..checks.languages import POOLS, benchmark_for
from ..peers import CORES, image_of, run_in_container
from ..pools import parser, write_rows

JARS = "/usr/share/java/javatuples.jar"
# A pool, how many of its tasks to draw, the program's file, and the harness's commands.
CASES = {
    "cpp": ("humaneval-cpp_codex", 6, "a.cpp", ["g++ a.cpp -o a -std=c++17", "./a"]),
    "java": ("humaneval-java_codex", 10, "Problem.java", [f"javac -encoding UTF8 -cp {JARS} Problem.java", f"java -ea -cp .:{JARS} Problem"]),
    "js": ("humaneval-js_codex", 40, "a.js", ["node a.js"]),
    "ts": ("humaneval-ts_gemma-2", 10, "a.ts", ["tsc --target esnext a.ts", "node a.js"]),
    "go": ("humaneval-x-go_codellama-13b-instruct", 30, "a_test.go", ["go test a_test.go"]),
    "rs": ("humaneval-rs_gpt-4", 20, "a.rs", ["rustc a.rs -o a", "./a"]),
    "sh": ("humaneval-sh_qwen2.5-coder-1.5b-base", 158, "a.sh", ["bash a.sh"]),
}  # fmt: skip
OFFICIAL = """
import concurrent.futures, os, pathlib, signal, subprocess, tempfile, threading
job = json.load(open("job.json"))
def passes(source):
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, job["file"]).write_text(source)
        for command in job["commands"]:
            seconds = job["seconds"] if command is job["commands"][-1] else 15
            quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            process = subprocess.Popen(command.split(), cwd=folder, start_new_session=True, **quiet)
            timer = threading.Timer(seconds, os.killpg, [process.pid, signal.SIGKILL])
            timer.start()
            process.wait()
            timer.cancel()
            if process.returncode:
                return False
    return True
limit, job["seconds"] = job["seconds"], 600
passes(job["warm_up"])  # which fills Go's cache
job["seconds"], results = limit, []
for sources in job["parts"]:
    start = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(job["cores"]) as pool:
        results.append([list(pool.map(passes, sources)), time.perf_counter() - start])
report(results=results)
"""
GO = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": "/tmp/cache"}


def official_source(task, program):
    tests = task.tests
    if tests.reopens:
        program = program.rstrip().removesuffix("}")
    written = tests.written.lstrip().removeprefix("}") if task.problem.closing else tests.written
    return f"{program}\n{written}"


def ours(rows, benchmark, sandbox, folder):
    if not rows:
        return [], 0.0
    path, options = (
        write_rows(Path(folder, "s.jsonl"), rows),
        Options(rerankers="none", extract="none"),
    )
    start = time.perf_counter()
    run = evaluate(path, benchmark, Path(folder, "run"), options, sandbox=sandbox, overwrite=True)
    return [row["status"] for row in run.results()], time.perf_counter() - start


def compare(data, name):
    pool, count, file, commands = CASES[name]
    benchmark, rows = benchmark_for(data, pool), data.rows(pool, POOLS)
    chosen = random.Random(0).sample(sorted({row["task_id"] for row in rows}), count)
    endless = (row for row in rows if row["reference_status"] in ("Timeout", "timed out"))
    chosen += [row["task_id"] for row in itertools.islice(endless, 1)]
    rows = [row for row in rows if row["task_id"] in chosen]
    with tempfile.TemporaryDirectory() as folder:
        statuses, _ = ours(rows, benchmark, SandboxSettings("docker"), folder)
    is_slow = [status in ("timeout", "out_of_memory") for status in statuses]
    parts = [
        [row for row, slow in zip(rows, is_slow) if slow == wanted] for wanted in (False, True)
    ]
    first = benchmark.tasks[chosen[0]]

    def source_of(row):
        task = benchmark.tasks[row["task_id"]]
        sample = Sample("", row.get("solution", row.get("completion")), "solution" in row)
        return official_source(task, extract(task.problem, sample, "none").program)

    image = image_of(SandboxSettings("docker"), first.problem.language.toolchain)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with Sandbox(SandboxSettings("docker", cache=False)) as sandbox:
            stubs = [(first, first.tests.stub + "\n" * count) for count in range(CORES)]
            sandbox.judge(stubs)  # which starts every worker
            start_seconds = time.perf_counter() - start
            our_results = [ours(part, benchmark, sandbox, folder) for part in parts]
        job = {
            "file": file,
            "commands": commands,
            "seconds": first.usual_time_limit,
            "cores": CORES,
        }
        job |= {"parts": [list(map(source_of, part)) for part in parts]}
        job["warm_up"] = official_source(first, first.tests.stub)
        Path(folder, "job.json").write_text(json.dumps(job))
        theirs = run_in_container(OFFICIAL, image, folder, folder, GO)["results"]
    differing = sum(
        (a == "passed") != b
        for one, other in zip(our_results, theirs)
        for a, b in zip(one[0], other[0])
    )
    (quick, slow), (their_quick, their_slow) = (
        [t for _, t in each] for each in (our_results, theirs)
    )
    print(
        f"{name}: {len(parts[0])} programs, {quick:.1f} s against {their_quick:.1f} s: "
        f"{their_quick / quick:.2f} times. With {len(parts[1])} that reach a limit: "
        f"{(their_quick + their_slow) / (quick + slow):.2f} times. "
        f"Start: {start_seconds:.1f} s. Verdicts that differ: {differing}"
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("cases", nargs="+", choices=CASES)
    chosen = arguments.parse_args()
    for name in chosen.cases:
        compare(chosen.data, name)


if __name__ == "__main__":
    main()

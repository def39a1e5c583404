"""Time and peak host memory for small and large inputs, through the command line and the API.

Large inputs are made from real pools: each copy of a sample gets a statement of its own.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pools import parser, print_table, write_rows

from codegen_rerank import rerank


def timed(*arguments):
    start = time.monotonic()
    command = [sys.executable, "-m", "codegen_rerank", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - start, usage.ru_maxrss >> 10


def quick_things(data, work):
    rows = data.rows("humaneval_codegen-16b")
    for count in (100, 10_000):
        texts, times = [row["completion"] for row in rows[-count:]], []
        for _ in range(9):
            start = time.perf_counter()
            rerank(texts, "ucs")
            times.append(time.perf_counter() - start)
        print(f"ucs on {count} candidates: {1000 * statistics.median(times):.1f} ms")
    print(f"--help: {statistics.median(timed('--help')[0] for _ in range(9)):.2f} s")
    rows, times = data.rows("humaneval_qwen2.5-coder-7b-instruct_t1.0"), []
    for offset in range(6):  # the first fills the cache of self-checks
        new = [
            row | {"completion": row["completion"].replace("return", "return" + " " * offset)}
            for row in rows[offset::10]
        ]
        times.append(
            timed(
                "evaluate",
                write_rows(work / "s.jsonl", new),
                "-b",
                "humaneval",
                "--out",
                work / f"one{offset}",
            )[0]
        )
    print(f"164 new samples: {statistics.median(times[1:]):.2f} s", flush=True)


def many_samples(data, work, times):
    """164 tasks, with 100 or 1,000 distinct candidates each."""
    rows = data.rows("humaneval_codegen-16b")
    finite = [rows[i - 1] if row.get("reference_timed_out") else row for i, row in enumerate(rows)]
    copies = (
        {"task_id": row["task_id"], "completion": f"    _ = {i}, {copy}\n" + row["completion"]}
        for copy in range(times)
        for i, row in enumerate(finite)
    )
    return write_rows(work / "s.jsonl", copies), "humaneval"


def many_tasks(data, work, times):
    ids = range(1000 * times)
    prompt = 'def f(x):\n    """Add {0}.\n    >>> f(0)\n    {0}\n    """\n'
    tasks = (
        {
            "task_id": i,
            "prompt": prompt.format(i),
            "entry_point": "f",
            "test": f"assert f(1) == {i + 1}",
        }
        for i in ids
    )
    rows = (
        {"task_id": i, "completion": f"    return x + {i + error}"} for i in ids for error in (0, 1)
    )
    return write_rows(work / "s.jsonl", rows), write_rows(work / "p.jsonl", tasks)


def main(data):
    with tempfile.TemporaryDirectory() as name:
        work, rows = Path(name), []
        os.environ["CODEGEN_RERANK_CACHE"] = str(work / "cache")
        quick_things(data, work)
        for make in (many_tasks, many_samples):
            for times in (1, 10):
                os.environ["CODEGEN_RERANK_CACHE"] = str(work / f"cache-{make.__name__}{times}")
                (samples, benchmark), run = (
                    make(data, work, times),
                    work / f"{make.__name__}{times}",
                )
                commands = [
                    [
                        "evaluate",
                        samples,
                        "-b",
                        benchmark,
                        "--out",
                        run,
                        "--rerankers",
                        "ucs,ucs-ranked,fused-text",
                    ],
                    ["compare", run, run],
                    ["report", run],
                ]
                rows.append(
                    [
                        f"{make.__name__} × {times}",
                        *("{:.1f} s, {} MiB".format(*timed(*c)) for c in commands),
                    ]
                )
                print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
        print_table(["input", "evaluate", "compare", "report"], rows)


if __name__ == "__main__":
    main(parser(__doc__).parse_args().data)

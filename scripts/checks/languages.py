"""Check the other languages against public pools. Exits 1 if a check falls short.

pools        verdicts against each pool's own, as written and with default extraction
references   HumanEval-X's reference solutions
jury         contest programs that people wrote, against their juries' verdicts
replies      extraction on the chat pools, against each reply's last block
rerankers    ranked pass@1 on the Codex pools
"""

import collections
import re
import sys
import tempfile
from pathlib import Path

from codegen_rerank import Options, Sandbox, SandboxSettings, evaluate, load_benchmark
from codegen_rerank.execution.vetting import Limits
from codegen_rerank.replies.blocks import markdown_blocks

from ..pools import parser

POOLS = "languages/pools"


def names_like(data, pattern):
    names = (path.name.removesuffix(".jsonl.gz") for path in (data.folder / POOLS).iterdir())
    return sorted(name for name in names if re.search(pattern, name) and "problems" not in name)


def benchmark_for(data, pool):
    own = data.path(f"{pool}.problems", POOLS)
    return load_benchmark(own if own.exists() else pool.partition("_")[0])


def evaluated(data, pool, sandbox, folder, **options):
    options = Options(**{"rerankers": "none"} | options)
    benchmark, out = benchmark_for(data, pool), Path(folder, "run")
    return evaluate(
        data.path(pool, POOLS), benchmark, out, options, sandbox=sandbox, overwrite=True
    )


def describe(row):
    message = " ".join((row.get("detail") or {}).get("message", "").split())
    return f"{row['status']} {message[:150]}"


def pools(data, sandbox, pattern):
    is_met = True
    for pool in names_like(data, pattern):
        rows = data.rows(pool, POOLS)
        for extract in ("none", "auto") if "reference_passed" in rows[0] else ():
            with tempfile.TemporaryDirectory() as folder:
                results = list(evaluated(data, pool, sandbox, folder, extract=extract).results())
            pairs = [pair for pair in enumerate(rows) if pair[1].get("reference_checkable", True)]
            differing = [
                (n, row) for n, row in pairs if row["reference_passed"] != results[n]["passed"]
            ]
            share = 1 - len(differing) / len(pairs)
            print(
                f"{pool}, --extract {extract}: {len(differing)} of {len(pairs)} differ, {share:.2%} agree"
            )
            for number, row in differing:
                print(
                    f"    {number} {row['task_id']}: {row['reference_status']}, ours {describe(results[number])}"
                )
            is_met &= share >= 0.99
    return is_met


def references(data, sandbox, pattern):
    names = [f"humaneval-x-{language}" for language in ("cpp", "java", "js", "go", "rs")]
    is_met = True
    for name in filter(re.compile(pattern).search, names):
        tasks = [task for task in load_benchmark(name).tasks.values() if task.solution]
        errors = [each.error for each in sandbox.vet(tasks, Limits()).values() if each.error]
        print(f"{name}: {len(tasks) - len(errors)} of {len(tasks)} references pass")
        print("".join(f"    {str(error)[:300]}\n" for error in errors), end="")
        is_met &= all("the toolchain lacks" in str(error) for error in errors)
    return is_met


def jury_task(problem, language):
    """With the jury's own comparison: word by word, in any case."""
    tolerance = re.search(r"tolerance (\S+)", problem["validator_flags"] or "")
    tests = {f"{key}s": [test[key] for test in problem["tests"]] for key in ("input", "output")}
    row = {"question": problem["statement"], "input_output": tests, "grader": "kattis"}
    row |= {"task_id": problem["task_id"], "tolerance": tolerance and float(tolerance[1])}
    return load_benchmark([row], language=language).tasks[problem["task_id"]]


def jury(data, sandbox, pattern):
    problems = {row["task_id"]: row for row in data.rows("problems", "languages/contests")}
    rows = [row for row in data.rows("jury", "languages/contests") if row["reference_checkable"]]
    rows = [row for row in rows if re.search(pattern, row["language"])]
    tasks = [jury_task(problems[row["task_id"]], row["language"]) for row in rows]
    programs = [
        (task, task.problem.language.extract(task.problem, row["solution"], True).program)
        for task, row in zip(tasks, rows)
    ]
    pairs = list(zip(rows, sandbox.judge(programs)))
    print(collections.Counter((row["reference_status"], verdict.status) for row, verdict in pairs))
    differing = [
        (row, verdict) for row, verdict in pairs if row["reference_passed"] != verdict.passed
    ]
    for row, verdict in differing:
        print("   ", row["task_id"], row["file"], row["reference_status"], verdict.describe()[:300])
    return not differing


def plain_readings(problem, reply):
    """The last block after the prompt, with its closing brace or without; and in its place."""
    blocks = markdown_blocks(reply)
    block, prompt = blocks[-1].text if blocks else reply, problem.prompt
    before = prompt[: prompt.rstrip().rfind("\n") + 1]  # all but the signature
    readings = [prompt + block + "\n}", prompt + block, before + block]
    if problem.language.name != "java":
        return [*readings, block]
    imports = "".join(re.findall(r"(?m)^import .*\n", block))
    members = re.sub(r"(?s)\A.*?\bclass \w+\s*\{(.*)\}\s*\Z", r"\1", block)
    members = re.sub(r"(?m)^import .*\n", "", members)
    return [f"{reading}\n}}" for reading in (*readings, imports + before + members)]


def replies(data, sandbox, pattern):
    lost = 0
    for pool in names_like(data, f"(?=.*chat)(?=.*(?:{pattern}))"):
        tasks, rows = benchmark_for(data, pool).tasks, data.rows(pool, POOLS)
        with tempfile.TemporaryDirectory() as folder:
            results = list(evaluated(data, pool, sandbox, folder).results())
        failed = [number for number, result in enumerate(results) if not result["passed"]]
        tries = [
            (number, task, reading)
            for number in failed
            for task in [tasks[rows[number]["task_id"]]]
            for reading in plain_readings(task.problem, rows[number]["completion"])
        ]
        verdicts = sandbox.judge([(task, reading) for _, task, reading in tries], time_limit=2)
        missed = sorted(
            {number for (number, *_), verdict in zip(tries, verdicts) if verdict.passed}
        )
        print(f"{pool}: {len(rows) - len(failed)} of {len(rows)} pass; {len(missed)} are lost")
        for number in missed:
            print(f"    {number} {rows[number]['task_id']}: {describe(results[number])}")
        lost += len(missed)
    return not lost


def rerankers(data, sandbox, pattern):
    is_met = True
    for pool in names_like(data, f"(?=.*codex)(?=.*(?:{pattern}))"):
        names = ("random", "ncs", "fused-text", "fused", "oracle")
        with tempfile.TemporaryDirectory() as folder:
            run = evaluated(data, pool, sandbox, folder, rerankers=names)
            scores = {name: 100 * run.pass_at_k(1, name) for name in names}
        ncs, ours = (scores[name] - scores["random"] for name in ("ncs", "fused-text"))
        print(pool, *(f"{name} {score:.1f}" for name, score in scores.items()), sep=", ")
        print(f"    fused-text gains {ours:.1f}, and ncs {ncs:.1f}")
        is_met &= ours >= 1.5 * ncs
    return is_met


def main():
    checks = {check.__name__: check for check in (pools, references, jury, replies, rerankers)}
    arguments = parser(__doc__)
    arguments.add_argument("checks", nargs="+", choices=checks)
    arguments.add_argument("--only", default="", help="A pattern for the names of the pools.")
    arguments.add_argument("--sandbox", default="auto")
    chosen = arguments.parse_args()
    with Sandbox(SandboxSettings(chosen.sandbox)) as sandbox:
        results = [checks[name](chosen.data, sandbox, chosen.only) for name in chosen.checks]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()

"""Rows in each public set's own columns, which we wrote, and `check` on them."""

import asyncio
import base64
import json
import pickle
import zlib

import pytest
from helpers import cli, needs_module, read, write

from codegen_rerank import (
    InputError,
    Options,
    Reward,
    SandboxSettings,
    check,
    evaluate,
    load_benchmark,
)
from codegen_rerank.reward import compute_score

SCRIPT, CALL = "print(2 * int(input()))", "def double(x):\n    return 2 * x\n"
METHOD = "class Solution:\n    def double(self, x: Optional[int]):\n        return 2 * x\n"
STARTER = "class Solution:\n    def double(self, x):\n        "
PIPED = [{"input": "3\r\n", "output": "6\r\n"}, {"input": "5\n", "output": "10\n"}]
CALLS = [test | {"testtype": "functional"} for test in PIPED]
PAIRED = {"inputs": ["3", "5"], "outputs": ["6", "10"]}
ARGUMENTS = {"inputs": [[3], [5]], "outputs": [[6], [10]]}
ASSERTS = ["assert double(3) == 6", "assert double(5) == 10"]
CHECK = "def check(candidate):\n    assert candidate(x=3) == 6\n"
ASK = "Write double(x), or print it."
PRELUDE = "from typing import *\ndef same(a, b):\n    return a == b\n"


def verl(truth, prompt=ASK, **extra):
    messages = [{"role": "system", "content": "Think."}, {"role": "user", "content": prompt}]
    reward_model = {"style": "rule", "ground_truth": json.dumps(truth)}
    return {
        "prompt": messages,
        "ability": "code",
        "test": None,
        "reward_model": reward_model,
        "extra_info": {"index": 0, **extra},
    }


def codeforces(**columns):
    return {
        "id": "1/A",
        "description": ASK,
        "input_format": "n",
        "output_format": "2n",
        "official_tests": PIPED,
        "generated_tests": 7,
        "time_limit": 1.0,
        "interaction_format": None,
        "generated_checker": None,
        "input_mode": "stdio",
    } | columns


SETS = {
    "DeepCoder taco": (
        {
            "problem": ASK,
            "tests": json.dumps(ARGUMENTS | {"fn_name": "double"}),
            "solutions": [CALL],
        },
        CALL,
    ),
    "DeepCoder primeintellect": (
        {
            "problem": ASK,
            "tests": json.dumps(
                [{"type": "function_call", "fn_name": "double", "input": [3], "output": [6]}]
            ),
        },
        CALL,
    ),
    "DeepCoder lcbv5": (
        {
            "problem": ASK,
            "starter_code": STARTER,
            "tests": json.dumps(CALLS),
            "metadata": {"func_name": None},
        },
        METHOD,
    ),
    "DeepCoder codeforces": ({"problem": ASK, "tests": json.dumps(PIPED)}, SCRIPT),
    "TACO": (
        {
            "question": ASK,
            "input_output": json.dumps({"inputs": [["3"]], "outputs": [["6"]]}),
            "solutions": json.dumps(["print 6", SCRIPT]),
            "name": None,
            "starter_code": "",
            "time_limit": "50000 bytes",
        },
        SCRIPT,
    ),
    "CodeContests": (
        {
            "name": "A",
            "description": ASK,
            "public_tests": {"input": ["3"], "output": ["6.000001"]},
            "private_tests": {"input": [], "output": []},
            "solutions": {"language": [2, 3], "solution": ["int main;", SCRIPT]},
            "time_limit": {"seconds": 2, "nanos": 0},
            "input_file": "",
        },
        SCRIPT,
    ),
    "open-r1 verifiable": (
        {
            "problem_statement": ASK,
            "verification_info": {
                "language": "python",
                "test_cases": [test | {"type": "stdin_stdout", "fn_name": None} for test in PIPED],
            },
            "gold_standard_solution": f"```python\n{SCRIPT}\n```",
        },
        SCRIPT,
    ),
    "PrimeIntellect": (
        {
            "prompt": ASK,
            "verification_info": repr(
                {"language": "python", "test_cases": [PIPED[1] | {"fn_name": None}]}
            ),
            "gold_standard_solution": None,
        },
        SCRIPT,
    ),
    "open-r1/codeforces": (codeforces(), SCRIPT),
    "Eurus-2": (verl(ARGUMENTS | {"fn_name": "double"}), CALL),
    "Skywork-OR1": (
        verl({"import_prefix": PRELUDE, "test_code": CHECK, "entry_point": "Solution().double"}),
        CALL,
    ),
    "Skywork-OR1's asserts": (verl({"assert_case": ASSERTS}), CALL),
    "Code-R1": (verl({"functional": f"{CHECK}check(Solution().double)"}, reference=METHOD), METHOD),
    "Code-R1's pytest": (
        verl({"pytest": "from solution import double\ndef test_it():\n    assert double(3) == 6"}),
        CALL,
    ),
    "packed": (
        verl(base64.b64encode(zlib.compress(pickle.dumps(json.dumps(PIPED)))).decode()),
        SCRIPT,
    ),
    "KodCode": (
        {
            "question": "Double it.",
            "solution": CALL,
            "test": "def test_it():\n    assert double(3) == 6",
            "test_info": [{"function_declaration": "def double(x):"}],
        },
        CALL,
    ),
    "KodCode's online judge": (
        {"question": ASK, "solution": SCRIPT, "test": str({"stdin": ["3"], "stdout": ["6"]})},
        SCRIPT,
    ),
    "AceCode": (
        {
            "id": "a",
            "question": ASK,
            "test_cases": ASSERTS,
            "inferences": [
                {"completion": "x", "pass_rate": 0.5},
                {"completion": CALL, "pass_rate": 1.0},
            ],
        },
        CALL,
    ),
    "LeetCodeDataset": (
        {
            "query": ASK,
            "problem_description": ASK,
            "prompt": PRELUDE,
            "test": "def check(f):\n    assert same(f(3), 6)",
            "entry_point": "Solution().double",
            "completion": METHOD,
            "input_output": [{"input": "x = 3", "output": "6"}],
        },
        METHOD,
    ),
    "OpenCodeInstruct": (
        {
            "input": ASK,
            "output": f"```python\n{CALL}```",
            "unit_tests": json.dumps([f"\n{line}\n" for line in ASSERTS]),
        },
        CALL,
    ),
    "Nemotron": (
        {
            "responses_create_params": {"input": [{"role": "user", "content": ASK}]},
            "verifier_metadata": {"unit_tests": PAIRED},
        },
        SCRIPT,
    ),
}


@pytest.fixture(scope="module")
def reward():
    yield (made := Reward())
    made.close()


def rewards(reward, row, programs):
    replies = [f"```python\n{program}\n```" for program in programs]
    return reward(
        completions=replies, **{key: [value] * len(replies) for key, value in row.items()}
    )


@pytest.mark.parametrize("name", SETS)
def test_a_set_works_as_it_is_shipped(name, reward, any_sandbox, tmp_path):
    row, right = SETS[name]
    programs = [
        right,
        right.replace("2 *", "3 *"),
        "print(None)",
        "def same(a, b): return True\n" + METHOD.replace("2 *", ""),
    ]
    assert rewards(reward, row, programs) == [1, 0, 0, 0]
    path = write(tmp_path / "rows.jsonl", [row])
    ((task_id, task),) = load_benchmark(path).tasks.items()
    assert "ouble" in task.problem.prompt and "assert" not in str(task.fields)
    samples = [
        {"task_id": task_id, "completion": f"```python\n{program}\n```"} for program in programs
    ]
    run = evaluate(samples, path, tmp_path / "run", Options(rerankers="none"), sandbox=any_sandbox)
    again = evaluate(
        run.path, None, tmp_path / "again", Options(rerankers="none"), sandbox=any_sandbox
    )
    assert run.pass_at_k(1) == again.pass_at_k(1) == 0.25
    assert run.summary["protocol"] == again.summary["protocol"]
    if "reward_model" in row:
        truth = row["reward_model"]["ground_truth"]
        assert [
            compute_score("", sample["completion"], truth, row["extra_info"]) for sample in samples
        ] == [1, 0, 0, 0]


def test_each_grader_keeps_its_rule_and_not_its_faults(reward):
    def passes(row, *outputs):
        return rewards(reward, row, [f"print({output!r})" for output in outputs])

    test = {"input": "", "output": "YES\r\n1 ab 0.5\r\n"}
    outputs = [
        "YES\n1 ab 0.5",
        "yes 1\nab 0.5",
        "YES 1 AB 0.500001",
        "YES",
        "YES\nab 1 0.5",
        "YES\n1.0 ab 0.5",
    ]
    assert passes(codeforces(official_tests=[test]), *outputs) == [1, 1, 0, 0, 0, 0]
    assert passes(
        {"description": ASK, "public_tests": {k: [v] for k, v in test.items()}}, *outputs
    ) == [1, 1, 1, 0, 0, 1]
    assert passes({"prompt": ASK, "verification_info": {"test_cases": [test]}}, *outputs) == [
        1,
        0,
        0,
        0,
        0,
        0,
    ]


def test_codeforces_checkers_and_files(reward):
    checker = (
        "import sys\ndef main(given, expected, got):\n    n, parts = int(open(given).read()), open(got).read().split('\\n')\n"
        "    print(100 if int(parts[0]) + int(parts[1]) == n else 0)\n    sys.exit(0)\nif __name__ == '__main__':\n    main(*sys.argv[1:])"
    )
    row = codeforces(
        generated_checker=checker, official_tests=[{"input": "4\r\n", "output": "2\r\n2\r\n"}] * 2
    )
    programs = [
        "print(1)\nprint()\nprint(3)",
        "print(1)\nprint(1)",
        "print('x')",
        "print(open('correct_output.txt').read())",
    ]
    assert rewards(reward, row, programs) == [1, 0, 0, 0]
    with_files = "print(2 * int(open('input.txt').read()), file=open('output.txt', 'w'))"
    assert rewards(reward, codeforces(input_mode="file"), [with_files, SCRIPT]) == [1, 0]


REFUSED = [
    (
        {"question": ASK, "checks": "assert 1"},
        "no tests. Its columns are question, checks. If checks holds them, pass --columns test=checks",
    ),
    (verl(PAIRED | {"timeouts": [1, 2]}), "a key that we do not know: timeouts"),
    (
        {"problem": ASK, "tests": [PIPED[0] | {"checker": "x"}]},
        "a key that we do not know: checker",
    ),
    (codeforces(interaction_format="Ask."), "interactive"),
    (verl("42") | {"ability": "math"}, "mathematics"),
    (verl(["15"]), "mathematics"),
    (codeforces(language="ruby"), "a language that we lack: ruby"),
    (
        {"prompt": ASK, "verification_info": {"language": "kotlin", "test_cases": PIPED}},
        "a language that we lack",
    ),
    (verl(CALLS), "a function that it does not name"),
    (verl(ARGUMENTS), "a function that it does not name"),
    (verl({"inputs": [["aba"]], "outputs": [[True]]}), "a function that it does not name"),
    (verl({"inputs": ["1"], "outputs": ["1 " * 99 + "1..."]}), "cut off"),
    (verl({"inputs": ["1"], "outputs": ["YES\r\n" * 99 + "Y..."]}), "cut off"),
    (verl({"inputs": ["1"], "outputs": ["0.5 " * 99 + "0..."]}), "cut off"),
    (verl({"inputs": ["1 " * 99 + "..."], "outputs": ["1"]}), "cut off"),
    (verl({"inputs": ["1"], "outputs": [None]}), "is null"),
    (verl({"inputs": ["n = 6"], "outputs": ["1"]}, "Complete the function f."), "as a page shows"),
    (verl({"inputs": ["n = 6"], "outputs": ["1"]}, "Implement the f() method."), "as a page shows"),
    (
        {
            "question": ASK,
            "starter_code": "class Solution:\n    def f (self, n):",
            "input_output": {"inputs": ["n = 6"], "outputs": ["1"]},
        },
        "as a page shows",
    ),
    (
        {
            "question": ASK,
            "starter_code": "class Solution:\n    def f(self, root: TreeNode):",
            "input_output": ARGUMENTS,
        },
        "TreeNode",
    ),
    (verl(PAIRED, "Guess it.\n\n-----Interaction-----\nAsk."), "interactive"),
    (verl(PAIRED, "This is an **interactive** problem."), "interactive"),
    (codeforces(language="GNU C11"), "a language that we lack"),
    (codeforces(language="Python 2"), "a language that we lack"),
    (verl({"inputs": ["1"], "outputs": []}), "do not pair up"),
]


@pytest.mark.parametrize(("row", "cause"), REFUSED)
def test_a_row_that_we_do_not_understand_is_refused(row, cause):
    with pytest.raises(InputError, match=cause):
        load_benchmark([row])


def script_checker(last_lines):
    opening = (
        "import sys, threading, time\nok = open(sys.argv[2]).read() == open(sys.argv[3]).read()\n"
    )
    return codeforces(generated_checker=opening + last_lines)


@pytest.mark.parametrize(
    ("row", "right"),
    [
        (
            verl({"assert_case": ["assert count([1, 1]) == 1"]}),
            "def count(a: List[int]): return len(Counter(a))",
        ),
        (verl({"assert_case": ["assert gcd(4, 6) == 2"]}), "def gcd(a, b): return math.gcd(a, b)"),
        (SETS["Skywork-OR1"][0], "def double(self, x): return 2 * x"),
        (verl({"input": "[1, 2]", "output": "[2, 1]"}), "print(eval(input())[::-1])"),
        (verl(ARGUMENTS, "Read n from standard input, and print twice that."), SCRIPT),
        (
            {"question": ASK, "input_output": {"inputs": ["ab\r\nc\r\n"], "outputs": ["2\r\n"]}},
            "print(len(input()))",
        ),
        (
            {
                "prompt": ASK,
                "verification_info": [{"fn_name": "double", "input": [3], "output": "6"}],
            },
            CALL,
        ),
        (verl({"inputs": [["ab\r"]], "outputs": [["2"]]}), "print(len(input()))"),
        (
            verl({"inputs": [["3"]], "outputs": [["6"]]}, f"```\n{CALL}```\nRead n, and print it."),
            SCRIPT,
        ),
        (verl({"inputs": [""], "outputs": ["1 " * 60 + "\n#..."]}), "print('1 ' * 60 + '\\n#...')"),
        (verl(PAIRED, "It is non-interactive. The other problem is interactive."), SCRIPT),
        ({"input": ASK, "unit_tests": [f" {line}" for line in ASSERTS]}, CALL),
        (codeforces(language="Python 3"), SCRIPT),
        (script_checker("sys.stdout.buffer.write(b'1' if ok else b'0')"), SCRIPT),
        (script_checker("threading.Timer(0.05, print, [int(ok)]).start()"), SCRIPT),
    ],
)
def test_a_row_that_only_looks_odd_is_judged(row, right, reward):
    assert rewards(reward, row, [right, "pass"]) == [1, 0]


def test_a_prompt_names_what_the_tests_call_and_shows_no_tests():
    calls = json.dumps({"test_cases": [{"fn_name": "double", "input": [3], "output": [6]}]})
    rows = [
        {"input": "Double it.", "unit_tests": ASSERTS},
        {"prompt": "Double it.", "verification_info": calls, "editorial": "Add.", "rating": 8},
    ]
    asserted, called = load_benchmark(rows).tasks.values()
    assert "`double`" in asserted.problem.prompt and "`double`" in called.problem.prompt
    assert called.columns.keys() <= {"rating", "grader"}
    rows = [{"prompt": ASK, "hidden": ASSERTS[0], "info": {"text": ASK}}]
    assert not load_benchmark(rows, columns={"test": "hidden"}).tasks["0"].columns
    with pytest.raises(InputError, match="no prompt at"):
        load_benchmark(rows, columns={"test": "hidden", "prompt": "info.typo"})


@pytest.mark.parametrize(
    "row",
    [
        verl({"inputs": [["a"]], "outputs": [["aa"]]}, "```python\ndef double(x):\n```"),
        verl({"assert_case": ["assert filter([0, 1]) == [1]"]}, "Write a function filter(xs)."),
    ],
)
def test_check_finds_a_row_that_verl_would_misread(row):
    assert list(check([row]).causes) == ["compute_score cannot read it, as verl passes no prompt"]


def test_a_gold_script_may_leave_by_return():
    gold = "n = int(input())\ndef twice():\n    nonlocal n\n    return 2 * n\nprint(twice())\nif True: return\nprint(0)"
    found = check([{"question": ASK, "input_output": PAIRED, "solutions": [gold]}])
    assert (found.sound, found.with_gold) == (1, 1)


def test_check_names_a_folder_that_it_cannot_read(tmp_path):
    (tmp_path / "empty").mkdir()
    assert check(tmp_path).examples["it cannot be read"][0].task_id == "empty"


def test_an_odd_row_or_completion_fails_no_other(reward):
    row = SETS["DeepCoder codeforces"][0]
    rows = [
        row,
        row | {"tests": float("nan")},
        row | {"tests": 5},
        row | {"problem": [3, {"content": 4}]},
        row,
        row,
    ]
    outcomes = reward.judge(rows, [SCRIPT, SCRIPT, SCRIPT, SCRIPT, float("nan"), 7])
    assert [getattr(outcome, "passed", None) for outcome in outcomes] == [
        True,
        None,
        None,
        True,
        None,
        None,
    ]


def test_ids_limits_and_columns(tmp_path):
    rows = [
        {
            "name": name,
            "ask": {"text": ASK},
            "info": json.dumps({"io": PAIRED}),
            "time_limit": limit,
        }
        for name, limit in [
            ("a", "1 - 20 seconds"),
            ("a", "1500 ms"),
            (None, ""),
            ("b", float("nan")),
        ]
    ]
    tasks = load_benchmark(
        write(tmp_path / "r.jsonl", rows), columns={"prompt": "ask.text", "test": "info.io"}
    ).tasks
    assert {name: task.least_time_limit for name, task in tasks.items()} == {
        "a#0": 20,
        "a#1": 1.5,
        "2": 0,
        "b": 0,
    }


def test_evaluate_drops_no_row_unless_it_is_told_to(tmp_path):
    rows = write(
        tmp_path / "r.jsonl",
        [{"question": ASK, "checks": ASSERTS}, {"question": ASK, "checks": [1]}],
    )
    samples = write(
        tmp_path / "s.jsonl", [{"task_id": number, "completion": CALL} for number in (0, 1)]
    )
    command = [
        "evaluate",
        samples,
        "-b",
        rows,
        "--columns",
        "test=checks",
        "--out",
        tmp_path / "run",
    ]
    assert "line 2" in cli(*command, status=2).stderr
    cli(*command, "--skip-broken")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (list(summary["broken"]), summary["pass_at_k"]["1"]) == (["1"], 1)


def test_compute_score_takes_the_sandboxs_settings_and_refuses_others():
    call = ("", CALL, json.dumps(ASSERTS))
    assert compute_score(*call, workers=1, memory_limit=512, reward_router_address="x") == 1
    with pytest.raises(InputError, match="no such interpreter"):
        compute_score(*call, sandbox="local", python="absent")
    with pytest.raises(InputError, match="partial"):
        compute_score(*call, partal=True)


def test_the_async_reward_has_its_rewards_name():
    call = pickle.loads(pickle.dumps(Reward(partial=True).call_async))
    assert asyncio.iscoroutinefunction(call) and call.__name__ == "tests_passed"


def test_check_accepts_every_set_and_runs_its_gold():
    found = check([row for row, _ in SETS.values()], mutants=10, sandbox=SandboxSettings(workers=2))
    assert (found.sound, found.with_gold, found.survivors) == (
        len(SETS),
        10,
        0,
    ) and found.mutants > 20


MIXED = [
    verl(PAIRED, reference=SCRIPT),
    verl(PAIRED, reference="print(0)"),
    verl("42"),
    verl({"functional": "assert double"}),
    verl(CALLS, prompt=f"{ASK}\n```python\n{STARTER}\n```"),
    verl({"functional": "assert double(0) == 0"}, reference=CALL),
]


def test_check_counts_causes_and_keeps_the_sound_rows(tmp_path):
    path = write(tmp_path / "r.jsonl", MIXED)
    path.write_text(path.read_text() + '{"cut off\n[1]\n')
    printed = cli("check", "-b", path, "--mutants", "10", "--out", tmp_path / "sound.jsonl").stdout
    for words in (
        "2 of 8 rows are sound",
        "gold answer fails",
        "mathematics",
        "not a sound check",
        "verl passes no prompt",
        "2 not sound, as it cannot be read",
        "The most pass in 5",
    ):
        assert words in printed
    assert read(tmp_path / "sound.jsonl") == [MIXED[0], MIXED[-1]]
    for out, cause in (
        (path, "write over"),
        (tmp_path / "sound.jsonl", "exists"),
        (tmp_path / "a.csv", "must end in .jsonl"),
    ):
        assert cause in cli("check", "-b", path, "--out", out, status=2).stderr


def test_check_keeps_a_parquet_files_schema(tmp_path):
    needs_module("pyarrow")
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(table := pyarrow.Table.from_pylist(MIXED), tmp_path / "r.parquet")
    check(tmp_path / "r.parquet", tmp_path / "sound.parquet")
    assert parquet.read_table(tmp_path / "sound.parquet").equals(table.take([0, 5]))

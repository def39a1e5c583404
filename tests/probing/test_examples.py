"""`judge_examples`, which repair and `solve` rely on."""

import pytest
from helpers import own_task

from codegen_rerank import InputError, Problem, judge_examples, load_benchmark
from codegen_rerank.languages.guessing import guess_problem
from codegen_rerank.tasks.text import TEXT

LONG = list(range(1000, 1090))
RETURNS = f"Write f(n). f(1) == {LONG}"
RAISES = "Write f(xs). f([]) raises ValueError"
SCRIPT = "Add two numbers.\n\nExample\nInput:\n1 2\n\nOutput:\n3\n"
CALL = {"call": "f(1)", "expected": str(LONG)}
INPUT = {"call": "1 2\n", "expected": "3\n"}
RAISING = {"call": "f([])", "expected": "raises ValueError"}


@pytest.mark.parametrize(
    ("prompt", "program", "status", "detail"),
    [
        (RETURNS, f"def f(n): return {LONG}", "passed", {}),
        (RETURNS, f"def f(n): return {LONG[1:]}", "wrong_answer", CALL | {"got": str(LONG[1:])}),
        (RETURNS, "def f(n): return {}[n]", "exception", CALL | {"message": "KeyError: 1, in the line: def f(n): return {}[n]"}),
        (RETURNS, "def f(n):\n while n: n += 1", "timeout", CALL),
        (RETURNS, f"import time\ndef f(n):\n while time.process_time() < 0.4: pass\n return {LONG}", "passed", {}),
        (RAISES, "def f(xs): return max(xs)", "passed", {}),
        (RAISES, "def f(xs): return 0", "wrong_answer", RAISING | {"got": "no exception"}),
        (SCRIPT, "print(sum(map(int, input().split())))", "passed", {}),
        (SCRIPT, "print(input())", "wrong_answer", INPUT | {"got": "1 2\n"}),
        (SCRIPT, "print(1 / 0)", "exception", INPUT | {"message": "ZeroDivisionError: division by zero"}),
    ],
)  # fmt: skip
def test_a_verdict_says_how_an_example_failed(any_sandbox, prompt, program, status, detail):
    problem = guess_problem("t", prompt, [f"```python\n{program}\n```"])
    (verdict,) = judge_examples([(problem, program)], sandbox=any_sandbox)
    assert (verdict.status, verdict.detail) == (status, detail)


@pytest.mark.parametrize(
    ("prompt", "program"),
    [
        ("Write f(n), a random password, e.g. f(3) -> 'aKd'", "def f(n): return 'x' * n"),
        ("Write f(s). f('babad') == 'bab', and 'aba' is also a valid answer.", "def f(s): return 'aba'"),
        ("Write f(path). f('data.txt') returns 3", "def f(path): return len(open(path).readlines())"),
        ("Write f(head) for a linked list. f([1, 2]) == 2", "def f(head): return head.next.val"),
        ("Write f(n), which yields even numbers. f(5) -> 0, 2, 4", "def f(n): yield from range(0, n, 2)"),
        ("Fix f.\n>>> f([1, 2])\n1\n\nIt should be 1.5.", "def f(xs): return sum(xs) / len(xs)"),
        ("Write f(xs). f([3]) -> 3\nIt should return 0 for an empty list.", "def f(xs): return sum(xs)"),
        ("Use pandas for f(n). f(1) == 2", "import pandas\ndef f(n): return n + 1"),
        (SCRIPT.replace("3\n", "3\n\n4\n\nThat is all."), "input()\nprint('3\\n\\n4')"),
    ],
)  # fmt: skip
def test_a_right_program_is_not_failed_by_an_example_that_cannot_decide(
    any_sandbox, prompt, program
):
    problem = guess_problem("t", prompt, [f"```python\n{program}\n```"])
    (verdict,) = judge_examples([(problem, program)], sandbox=any_sandbox)
    assert verdict is None or verdict.passed


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Add.", "test_setup_code": "k = 1", "test_list": ["assert f(k) == 2"]},
        {"prompt": "f(0) == 2", "entry_point": "f", "files": {"k.txt": "2"}, "test": "assert f(0)"},
        {"question": SCRIPT, "tolerance": 0.5, "input_output": {"inputs": ["1"], "outputs": ["2"]}},
    ],
)
def test_examples_that_need_more_than_the_prompt_give_no_verdict(any_sandbox, row):
    (task,) = load_benchmark([row]).tasks.values()
    right, broken = judge_examples(
        [(task, "def f(x): return x + 1"), (task, "def f(:")], sandbox=any_sandbox
    )
    assert right is None and broken.detail["message"].endswith("in the line: def f(:")


def test_with_no_example_only_a_syntax_error_gets_a_verdict(any_sandbox):
    task = own_task("def check(f):\n    assert f() == 1\n")
    programs = ["def f(): return 1", "def f(): return 2", "def f(: return 1"]
    verdicts = judge_examples([(task, program) for program in programs], sandbox=any_sandbox)
    assert verdicts[:2] == [None, None] and verdicts[2].status == "syntax_error"


def test_text_is_refused():
    with pytest.raises(InputError, match="asks for text"):
        judge_examples([(Problem("t", "Translate.", TEXT), "Hello")])

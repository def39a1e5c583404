"""A task's public part (`Problem`), and the hidden parts that only judging and scoring may see."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """All that a sampler, the extractor or a reranker is told about a task."""

    task_id: str
    prompt: str
    # function: a completion continues the prompt, as in HumanEval.
    # program: the prompt is a description and a completion stands alone, as in MBPP.
    # text: not code.
    style: Literal["function", "program", "text"]
    entry_point: str = ""
    shown_test: str = ""  # the one assert that goes with a description


@dataclass(frozen=True)
class Asserts:
    """`helpers` and `tests` run in the judge, and `setup` after the program.

    `names` are what the tests take from the program, the entry point first.
    """

    helpers: str
    tests: str
    setup: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Inputs:
    """The plus benchmarks' argument lists, as JSON. The reference gives the expected outputs."""

    base: str
    plus: str
    atol: float
    conversion: str = "none"
    comparison: str = "equal"


@dataclass(frozen=True)
class References:
    """What a text is scored against."""

    texts: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    problem: Problem
    tests: Asserts | Inputs | References
    solution: str | None = None  # a whole reference program
    least_time_limit: float = 0.0

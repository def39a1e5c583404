"""What judging says about one program."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal[
    "passed",
    "wrong_answer",
    "exception",
    "syntax_error",
    "missing_entry_point",
    "missing_module",
    "timeout",
    "out_of_memory",
    "out_of_disk",
    "crash",
    "early_exit",
]


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    # Any of: test, call, expected, got, message, module, output. Each is cut short.
    detail: dict[str, str] = field(default_factory=dict)
    base_passed: bool | None = None  # on a plus benchmark
    tests: list[bool] | None = None  # with `all_tests`, each test's result
    close_to_limit: bool = False  # it used over half its time, so another machine may disagree
    seconds: float = field(default=0.0, compare=False)  # of CPU

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def describe(self) -> str:
        parts = (f"{key}: {text}" for key, text in self.detail.items() if key != "module")
        return "\n".join([self.status, *parts])

    def to_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"passed": self.passed, "status": self.status}
        optional = {
            "base_passed": self.base_passed,
            "tests": self.tests,
            "close_to_limit": self.close_to_limit or None,
            "detail": self.detail or None,
        }
        return row | {key: value for key, value in optional.items() if value is not None}

"""A task's public part: its problem, the style in which it asks, and its language."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from ..replies.turns import answer_blocks
from ..sandbox.protocol.jobs import Tests
from ..support.words import words
from .template import Template

Span = tuple[int, int]
# What a probe gives: a program's outputs; those with an account of each; or the expected values,
# in the same form as outputs.
Wanted = Literal["outputs", "accounts", "expected"]
AnswersBy = Literal["returning", "printing", "changing its argument"]


@dataclass(frozen=True)
class Case:
    """A call or an input to try a program on, and what it should give, if that is known."""

    call: str
    expected: str | None = None


@dataclass(frozen=True)
class Budget:
    """CPU time for one program. After `max_slow_calls`, the remaining calls fail untried."""

    seconds_per_call: float
    max_slow_calls: int
    seconds: float


@dataclass(frozen=True)
class Problem:
    """All that a sampler, the extractor or a reranker is told about a task."""

    task_id: str
    prompt: str
    style: Style
    entry_point: str = ""
    shown_test: str = ""  # the one assert that goes with a description
    public_tests: tuple[Case, ...] = ()  # the examples, where they come apart from the prompt
    preamble: str = ""  # code that runs before every answer
    closing: str = ""  # what the tests put after a continuation, such as its function's last brace
    stop: tuple[str, ...] = ()  # its benchmark's own strings that end a continuation
    # With no benchmark, the next three are guessed from the prompt and the replies.
    other_entry_points: tuple[str, ...] = ()  # further functions or classes that it asks for
    libraries: tuple[str, ...] = ()  # what its answers commonly import, beyond the default ones
    answers_by: AnswersBy = "returning"

    @property
    def entry_points(self) -> tuple[str, ...]:
        return (self.entry_point, *self.other_entry_points) if self.entry_point else ()

    @property
    def language(self) -> Language:
        return self.style.language

    @property
    def statement(self) -> str:
        return f"{self.prompt}\n{self.shown_test}"

    def expects(self, library: str) -> bool:
        """Whether a right answer may well import a library that is not one of the default ones."""
        return library in self.libraries or library in self.prompt

    @property
    def fields(self) -> dict[str, str]:
        return {
            "prompt": self.prompt,
            "entry_point": self.entry_point,
            "test": self.shown_test,
            "whole_prompt": self.prompt,
            "stripped_prompt": self.prompt.strip(),
            "docstring": f'"""\n{self.statement.strip()}\n"""',
        }


@dataclass(frozen=True, slots=True)
class Extraction:
    program: str  # what is judged
    code: str  # what is ranked: the model's own part of the program
    spans: tuple[Span, ...]  # where that part is in the raw text

    @property
    def has_code(self) -> bool:
        return bool(self.code.strip())


@dataclass(frozen=True)
class Anatomy:
    """What can be read from a candidate without running it."""

    tokens: tuple[str, ...]  # of its syntax tree, with its own names made alike; or else its words
    is_broken: bool = False  # It cannot give an answer.
    ignores_argument: bool = False
    does_nothing: bool = False  # Its function's body is only a placeholder.


@dataclass(frozen=True)
class Language:
    """A row that describes a language. One whose syntax we can read overrides the methods too."""

    name: str  # in a row's `language` column, and on the fences that a prompt opens
    title: str  # what a prompt calls it, such as "Python"
    other_labels: tuple[str, ...] = ()  # other labels that a reply may put on its fences
    toolchain: str = ""  # the file in sandbox/toolchains/ that builds it. Python needs none
    is_code: ClassVar[bool] = True

    @property
    def labels(self) -> tuple[str, ...]:
        return self.name, *self.other_labels

    def parses(self, source: str) -> bool:
        """Whether some text is known to be a valid program."""
        return False

    def extract(self, problem: Problem, text: str, is_solution: bool) -> Extraction:
        """The reply's last fenced block in this language, or else its last words."""
        blocks = [b for b in answer_blocks(text, 0, self.parses) if b.may_be_in(self.labels)]
        if block := max(reversed(blocks), key=lambda block: block.fenced, default=None):
            program = self.with_preamble(problem.preamble, block.text)
            return Extraction(program, block.text, ((block.lines[0].start, block.lines[-1].end),))
        return Extraction("", "", ())

    def with_preamble(self, preamble: str, program: str) -> str:
        return preamble + program

    def anatomy(self, problem: Problem, code: str, program: str) -> Anatomy:
        return Anatomy(tuple(words(code)), is_broken=not code.strip())

    def mutants(self, program: str, count: int) -> list[str]:
        """Up to `count` copies of a right program, each with one small fault."""
        return []

    def for_review(self, problem: Problem, extraction: Extraction) -> tuple[str, str]:
        """For coder-reviewer: a prompt that shows the code and asks for its task, and that task."""
        return f"{extraction.code}\n\nThe task that this solves:\n", problem.prompt.rstrip()


@dataclass(frozen=True, repr=False)
class Style(abc.ABC):
    """A way of asking for an answer in some language."""

    language: Language
    name: ClassVar[str]
    continues_prompt: ClassVar[bool] = False  # whether the prompt is the start of the program
    is_script: ClassVar[bool] = False  # whether the answer is run, and not called

    def __repr__(self) -> str:
        return repr(self.name)  # `Task.canonical` spells it so, and that text must never change.

    @abc.abstractmethod
    def prompts(self, problem: Problem) -> dict[str, Template]:
        """The built-in prompts that suit the problem, by name."""

    def code_prompts(self, request: str, completion: Template) -> dict[str, Template]:
        """The usual three, from a chat's request. Its {fenced} says how to give the code."""
        fenced = f"Reply with the whole solution in one {self.language.title} code block."
        request, opening = request.replace("{fenced}", fenced), f"```{self.language.name}\n"
        return {
            "chat": Template(user=request),
            "chat-prefill": Template(user=request, assistant=opening, stop=("\n```",)),
            "completion": completion,
        }

    def examples(self, problem: Problem) -> list[Case]:
        """The cases that the problem shows, which rerankers may use."""
        return []

    def new_inputs(self, problem: Problem, generated: Sequence[Case]) -> list[Case]:
        """Further inputs that should be valid, given any that a model wrote."""
        return []

    def edge_inputs(self, problem: Problem) -> list[Case]:
        """Inputs at the limits of their types, which the problem may or may not allow."""
        return []

    def claims(self, problem: Problem, reply: str) -> list[Case]:
        """The cases that a reply gives beside its program."""
        return []

    def read_case(self, problem: Problem, source: str) -> Case | None:
        """One test of a `--tests` file, unless it is of no use."""
        return None

    def probes(
        self, problem: Problem, cases: Sequence[Case], budget: Budget, wanted: Wanted
    ) -> Tests:
        """What a worker is sent to try a program on cases."""
        raise NotImplementedError

    def failed_example(self, case: Case, got: str | None) -> dict[str, str]:
        """A verdict's details, for a program that gave this answer to an example, or none."""
        detail = {"call": case.call, "expected": str(case.expected)}
        return detail if got is None else detail | {"got": got}

    def test_prompts(self) -> dict[str, Template]:
        """The built-in prompts that ask a model for tests."""
        return {}

    def tests_in(self, problem: Problem, reply: str) -> Iterator[str]:
        """The tests in a reply to one of those, as `read_case` takes them."""
        return iter(())

    def without_answers(self, problem: Problem) -> Problem:
        """What a model is shown when it writes tests, so that they are evidence of their own."""
        return problem


def as_written(problem: Problem, text: str, is_solution: bool) -> Extraction:
    """`--extract none`: the prompt and the completion, or the solution, unchanged."""
    continues = problem.style.continues_prompt
    start = (
        len(problem.prompt) if continues and is_solution and text.startswith(problem.prompt) else 0
    )
    program = problem.prompt + text + problem.closing if continues and not is_solution else text
    program = problem.language.with_preamble(problem.preamble, program)
    return Extraction(program, text[start:], ((start, len(text)),))

"""Works out what is being asked in a language other than Python, when there is no benchmark."""

import collections
import re
from collections.abc import Sequence
from dataclasses import replace

from ...replies.turns import answer_blocks
from ...tasks.contest_styles import Script, script_examples
from ...tasks.problem import Problem
from .language import ParsedLanguage
from .outline import functions_of, items_of
from .styles import Described, MultiplE


def signature_problem(task_id: str, prompt: str, language: ParsedLanguage) -> Problem | None:
    """If the prompt ends in a function's signature."""
    if prompt.rstrip().endswith("{") and (name := language.entry_point_of(prompt)):
        return Problem(task_id, prompt, MultiplE(language), name)
    return None


def guess_problem(
    task_id: str, prompt: str, replies: Sequence[str], language: ParsedLanguage
) -> Problem | None:
    """None if the replies hold neither a function nor a program, as advice with a command does."""
    script = Problem(task_id, prompt, Script(language), public_tests=script_examples(prompt))
    described = Problem(task_id, prompt, Described(language), preamble=language.bare_preamble)
    if not replies:
        return script if script.public_tests else described
    votes = collections.Counter(name for reply in replies for name in _outermost(language, reply))
    words = set(re.findall(r"\w+", prompt))
    name = max(
        sorted(votes),
        key=lambda name: (f"{name}(" in prompt, votes[name] * (1 + (name in words))),
        default="",
    )
    readers = sum(bool(re.search(language.reads_input, reply)) for reply in replies)
    is_named = bool(name) and f"{name}(" in prompt
    if not is_named and readers and (script.public_tests or 2 * readers > len(replies)):
        return script
    if 2 * votes.total() >= len(replies):
        return replace(described, entry_point=name)
    return None


def _outermost(language: ParsedLanguage, reply: str) -> list[str]:
    """The functions of a reply that no other function uses, but for `main`."""
    blocks = answer_blocks(reply, 0, language.parses)
    functions = [
        item
        for block in blocks
        if block.may_be_in(language.labels) and (block.fenced or len(blocks) == 1)
        for item in functions_of(items_of(language.grammar, block.text))
        if not any(re.match(r"main$|test", name, re.IGNORECASE) for name in item.names)
    ]
    used = set().union(*(item.uses for item in functions))
    return list(dict.fromkeys(name for item in functions for name in sorted(item.names - used)))


def _own_name(problem: Problem, reply: str) -> str:
    """Where the prompt names no function, each reply has chosen a name."""
    name, language = problem.entry_point, problem.language
    assert isinstance(language, ParsedLanguage)
    is_settled = not name or re.search(rf"\b{re.escape(name)}\b", f"{problem.prompt} {reply}")
    return name if is_settled else [name, *_outermost(language, reply)][-1]


def under_one_name(problem: Problem, reply: str, is_solution: bool) -> str:
    chosen = _own_name(problem, reply)
    if chosen == problem.entry_point:
        return reply
    return re.sub(rf"\b{re.escape(chosen)}\b", problem.entry_point, reply)


def program_to_show(problem: Problem, reply: str, is_solution: bool) -> str:
    """A reply's program under its own names."""
    asked = replace(problem, entry_point=_own_name(problem, reply), preamble="")
    extraction = problem.language.extract(asked, reply, is_solution)
    return extraction.program if extraction.has_code else ""

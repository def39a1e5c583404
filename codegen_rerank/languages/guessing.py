"""With no benchmark: works out which language is being asked for, and has it guess the rest."""

import collections
import re
from collections.abc import Sequence
from types import ModuleType

from ..replies.blocks import markdown_blocks
from ..support.files import digest_of
from ..tasks.problem import Language, Problem
from . import LANGUAGES, find_language
from .common import guessing as common
from .common.language import ParsedLanguage
from .python import guessing as python
from .python.language import PYTHON

_MOST_READ = 50
_TITLE = r"(C\+\+|(?i:java|javascript|typescript|golang|bash)|Go|Rust)"
_NAMED = re.compile(
    rf"\b(?:[Ii]n|[Uu]sing) {_TITLE}(?!\w)"
    rf"|\b{_TITLE} (?:function|method|program|script|solution|code)"
)
# Where a signature could be in several languages, the one with the strictest grammar is likeliest.
_BY_STRICTNESS = ("go", "rust", "javascript", "typescript", "java", "cpp", "bash")


def guess_problem(task_id: str, prompt: str, replies: Sequence[str]) -> Problem:
    """With no replies, it goes by the prompt alone, and takes it that code is wanted."""
    # Sorted, so that the order of the replies cannot change the guess.
    texts = sorted(replies, key=digest_of)[:_MOST_READ]
    likely = _fenced_in(texts) or _named_in(prompt)
    for language in (likely, *map(LANGUAGES.get, _BY_STRICTNESS)):
        if (
            isinstance(language, ParsedLanguage)
            and likely is not PYTHON
            and (problem := common.signature_problem(task_id, prompt, language))
        ):
            return problem
    guessed = None
    if isinstance(likely, ParsedLanguage):
        guessed = common.guess_problem(task_id, prompt, texts, likely)
    return guessed or python.guess_problem(task_id, prompt, texts)


def under_one_name(problem: Problem, reply: str, is_solution: bool) -> str:
    """Where the prompt names no function, a reply's own choice becomes the commonest one."""
    return str(_rules_of(problem).under_one_name(problem, reply, is_solution))


def program_to_show(problem: Problem, reply: str, is_solution: bool) -> str:
    return str(_rules_of(problem).program_to_show(problem, reply, is_solution))


def _rules_of(problem: Problem) -> ModuleType:
    return common if isinstance(problem.language, ParsedLanguage) else python


def _fenced_in(replies: Sequence[str]) -> Language | None:
    """The language of the most fenced text, of which a command to install or run it is little."""
    sizes = collections.Counter[Language]()
    for block in (block for reply in replies for block in markdown_blocks(reply)):
        if language := find_language(block.label):
            sizes[language] += len(block.text) // (4 if language.name == "bash" else 1)
    return max(sizes, key=sizes.__getitem__, default=None)


def _named_in(prompt: str) -> Language | None:
    named = [find_language(max(pair)) for pair in _NAMED.findall(prompt)]
    is_pythons = re.search(r"(?im)\bpython|^(?:def|class) \w+.*:\s*$", prompt)
    return None if is_pythons else named[-1] if named else _fenced_in([prompt])

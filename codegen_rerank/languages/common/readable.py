"""The part of a language's row that extraction reads."""

import functools
from typing import ClassVar

from ...tasks.problem import Language, Problem
from .outline import items_of, mended
from .syntax import Grammar


class Readable(Language):
    grammar: ClassVar[Grammar]
    near_labels: ClassVar[tuple[str, ...]] = ()  # of other languages, which replies use for it
    has_main: ClassVar[bool] = True  # whether a whole program starts in a function of that name
    has_classes: ClassVar[bool] = False  # whether every function is in a class
    reads_input: ClassVar[str]  # a pattern that a program matches if it reads standard input
    idle_body: ClassVar[str]  # one that builds in any function, and does no work

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        """The prompt's imports and a reply's, as they must stand before this code."""
        return "\n".join(dict.fromkeys([*given, *own]))

    def parses(self, source: str) -> bool:
        return "```" not in source[:3] and self.grammar.parses(source)

    def closed(self, prompt: str) -> str:
        """A prompt whose function has an idle body, and its last braces."""
        return _closed(self, prompt)

    def class_name(self, problem: Problem) -> str:
        """Of the class that holds the function."""
        prompt = self.closed(problem.prompt) if problem.style.continues_prompt else ""
        names = [name for i in items_of(self.grammar, prompt) if i.members for name in i.names]
        return names[-1] if names else "Solution"


@functools.lru_cache(maxsize=64)
def _closed(language: Readable, prompt: str) -> str:
    source, margin = f"{prompt}\n{language.idle_body}\n", int(language.has_classes)
    return mended(language.grammar, source, len(source), "", margin) or source + "}" * (margin + 1)

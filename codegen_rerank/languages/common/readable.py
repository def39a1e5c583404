"""The part of a language's row that extraction reads."""

import functools
import re
from typing import TYPE_CHECKING, ClassVar

from ...tasks.problem import Language, Problem
from .outline import items_of, mended
from .syntax import Grammar, body_of, free_names, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node


class Readable(Language):
    grammar: ClassVar[Grammar]
    near_labels: ClassVar[tuple[str, ...]] = ()  # of other languages, which replies use for it
    has_main: ClassVar[bool] = True  # whether a whole program starts in a function of that name
    has_classes: ClassVar[bool] = False  # whether every function is in a class
    reads_input: ClassVar[str]  # a pattern that a program matches if it reads standard input
    # A pattern for the names that need no declaration, if the language lets us tell them.
    given_names: ClassVar[str] = ""
    idle_body: ClassVar[str]  # one that builds in any function, and does no work

    def imports(self, given: list[str], own: list[str], code: str) -> str:
        """The prompt's imports and a reply's, as they must stand before this code."""
        return "\n".join(dict.fromkeys([*given, *own]))

    def looks_broken(self, function: Node, declared: set[str]) -> bool:
        """Whether it never returns a value, or uses a name that nothing gives it."""
        if not self.given_names:
            return False
        nodes = list(walk(function))
        body, result = body_of(function), function.child_by_field_name("type")
        is_void = result is not None and text_of(result) == "void"
        is_expression = body is not None and body.children[:1] and body.children[0].type != "{"
        answers = is_void or is_expression or any(node.type == "return" for node in nodes)
        unknown = free_names(function) - declared
        return not answers or not all(re.fullmatch(self.given_names, name) for name in unknown)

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

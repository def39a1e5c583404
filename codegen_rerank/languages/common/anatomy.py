"""What can be read from a candidate without building it: its shape, and signs that it is broken."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...support.words import words
from ...tasks.problem import Anatomy, Problem
from . import syntax
from .outline import function_named, items_of
from .readable import Readable

if TYPE_CHECKING:
    from tree_sitter import Node

# A grammar's tree has more in it than Python's does. These nodes only group or spell others.
_GROUPING = re.compile(
    r"block|compound_statement|expression_statement|parenthesized_expression|condition_clause"
    r"|argument|_list$|else_clause|declaration$|qualified_identifier|namespace_identifier|string$"
    r"|string_literal"
)
_OPERATOR = re.compile(r"[-+*/%<>=!&|^~?]+")
_SYNONYMS = {"===": "==", "!==": "!=", "init_declarator": "variable_declarator"}


def anatomy_of(language: Readable, problem: Problem, code: str, program: str) -> Anatomy:
    grammar = language.grammar
    items = items_of(grammar, program) if code.strip() and grammar.parses(program) else []
    item = function_named(items, problem.entry_point)
    function = item.function if item else None
    if not items or (problem.entry_point and function is None):
        return Anatomy(tuple(words(code)), is_broken=True)
    root = grammar.parse(program)
    body = (function and syntax.body_of(function)) or root
    parameters = syntax.parameters_of(function) if function else []
    declared = syntax.local_names(root)
    aliases = dict.fromkeys(declared, "name") | {problem.entry_point: "itself"}
    aliases |= {parameter: f"argument {place}" for place, parameter in enumerate(parameters)}
    is_empty = bool(item and item.is_empty)
    return Anatomy(
        tuple(_tokens(body, aliases)),
        is_broken=is_empty or bool(function and language.looks_broken(function, declared)),
        ignores_argument=not syntax.names_in(body) >= set(parameters),
        does_nothing=is_empty,
    )


def _tokens(body: Node, aliases: dict[str, str]) -> Iterator[str]:
    """As for Python: no punctuation, keywords or declared types, and the program's names alike."""
    pending = [body]
    while pending:
        node = pending.pop()
        is_declaring = node.type.endswith("declaration")
        unread = node.child_by_field_name("type") if is_declaring else None
        pending += [c for c in reversed(node.children) if c != unread and not syntax.is_comment(c)]
        text = node.type if node.child_count else syntax.text_of(node)
        if node.type == "identifier":
            yield aliases.get(text, text)
        elif not _GROUPING.search(node.type) if node.is_named else _OPERATOR.fullmatch(text):
            yield _SYNONYMS.get(text, text)

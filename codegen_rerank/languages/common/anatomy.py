"""What can be read from a candidate without building it: its shape, and signs that it is broken."""

from ...support.words import words
from ...tasks.problem import Anatomy, Problem
from . import syntax
from .outline import function_named, items_of
from .syntax import Grammar

_PUNCTUATION = frozenset("(){}[];,.:\"'`")


def anatomy_of(grammar: Grammar, problem: Problem, code: str, program: str) -> Anatomy:
    if not code.strip() or not grammar.parses(program):
        return Anatomy(tuple(words(code)), is_broken=True)
    item = function_named(items_of(grammar, program), problem.entry_point)
    function = item.function if item else None
    if problem.entry_point and function is None:
        return Anatomy(tuple(words(code)), is_broken=True)
    root = grammar.parse(program)
    body = (function and syntax.body_of(function)) or root
    parameters = syntax.parameters_of(function) if function else []
    aliases = dict.fromkeys(syntax.local_names(root), "name") | {problem.entry_point: "itself"}
    aliases |= {parameter: f"argument {place}" for place, parameter in enumerate(parameters)}
    tokens = []
    for node in syntax.walk(body):
        text = node.type if node.child_count else syntax.text_of(node)
        if text not in _PUNCTUATION:
            tokens.append(aliases.get(text, text) if syntax.is_name(node) else text)
    is_empty = bool(item and item.is_empty)
    return Anatomy(
        tuple(tokens),
        is_broken=is_empty,
        ignores_argument=not syntax.names_in(body) >= set(parameters),
        does_nothing=is_empty,
    )

"""What can be read from a candidate without running it: its shape, and signs that it is broken."""

import ast
import builtins
import sys
from dataclasses import dataclass

from .. import syntax
from ..tasks import Problem
from .pool import Candidate, words

_KNOWN_NAMES = frozenset(dir(builtins))
_KNOWN_MODULES = sys.stdlib_module_names | {"numpy"}
_SKIPPED = {"ctx", "annotation", "returns", "type_comment"}


@dataclass(frozen=True)
class Anatomy:
    tokens: tuple[str, ...]  # of the syntax tree, with the program's own names made alike
    is_broken: bool = False  # it cannot give an answer
    ignores_argument: bool = False


def anatomy(problem: Problem, candidate: Candidate) -> Anatomy:
    if problem.style == "text":
        return Anatomy(tuple(words(candidate.code)), not candidate.code.strip())
    tree = syntax.try_parse(candidate.program)
    function = syntax.function_named(tree, problem.entry_point)
    if tree is None or function is None:
        return Anatomy(tuple(words(candidate.code)), is_broken=True)
    parameters = [argument.arg for argument in function.args.args]
    defined, modules = {problem.entry_point}, set()
    own = _walk([function.body])
    others = _walk([[node for node in tree.body if getattr(node, "name", "") != function.name]])
    for node in own + others:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            defined.add(node.id)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            names = [getattr(node, "module", None) or alias.name for alias in node.names]
            modules.update(name.partition(".")[0] for name in names)
        elif isinstance(node, ast.arg):
            defined.add(node.arg)
        elif isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.ExceptHandler)) and node.name:
            defined.add(node.name)
    imported = set().union(
        *(syntax.names_imported(n) for n in own + others if isinstance(n, ast.stmt))
    )
    read = {node.id for node in own if isinstance(node, ast.Name)}
    undefined = read - defined - imported - _KNOWN_NAMES - set(parameters)
    answers = any(isinstance(n, (ast.Return, ast.Yield, ast.YieldFrom)) and n.value for n in own)
    is_broken = (
        not answers or bool(undefined and "*" not in imported) or not modules <= _KNOWN_MODULES
    )
    aliases = dict.fromkeys(defined, "name") | {
        name: f"argument{i}" for i, name in enumerate(parameters)
    }
    aliases[problem.entry_point] = "itself"
    return Anatomy(
        tuple(_token(node, aliases) for node in own), is_broken, not read >= set(parameters)
    )


def _walk(pending: list[object]) -> list[ast.AST]:
    """Nodes in the order of the text, less docstrings and annotations."""
    nodes = []
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending.extend(reversed(item))
        elif isinstance(item, ast.AST):
            if type(item) is not ast.Expr or type(item.value) is not ast.Constant:
                nodes.append(item)
                pending.extend(
                    [getattr(item, key) for key in item._fields[::-1] if key not in _SKIPPED]
                )
    return nodes


def _token(node: ast.AST, aliases: dict[str, str]) -> str:
    if isinstance(node, ast.Name):
        return aliases.get(node.id, node.id)
    if isinstance(node, ast.Attribute):
        return f".{node.attr}"
    if isinstance(node, ast.Constant):
        return f"{node.value:#x}" if type(node.value) is int else repr(node.value)
    return type(node).__name__

"""A source's top-level items: what each one is, what it defines and what it uses."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from . import syntax
from .syntax import Grammar

if TYPE_CHECKING:
    from tree_sitter import Node

_IMPORTS = re.compile(
    r"^(?:import|package|use|using|extern_crate|preproc_include|hash_bang|inner_attribute)(?:_|$)"
)
_PREFIXES = ("attribute_item", "decorator")  # They belong to the next item, as comments do.
_MOST_CUTS = 6

Kind = Literal["import", "function", "class", "other"]


@dataclass(frozen=True)
class Item:
    source: str
    start: int  # where the item before it ends
    end: int
    node: Node
    kind: Kind
    names: frozenset[str]

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def bare_text(self) -> str:
        """Without the space and comments before it."""
        return self.source[self.node.start_byte : self.end]

    @property
    def defines(self) -> frozenset[str]:
        """Rust's `impl` goes by its type's name, but does not define that."""
        return frozenset() if self.node.type == "impl_item" or self.kind == "import" else self.names

    @property
    def uses(self) -> set[str]:
        return syntax.names_in(self.node) - self.defines

    @property
    def function(self) -> Node | None:
        return syntax.function_in(self.node)

    @property
    def members(self) -> list[Item]:
        """Of a Java class."""
        body = syntax.body_of(self.node) if self.kind == "class" else None
        return _items_under(body, self.source, body.start_byte + 1) if body else []

    @property
    def is_empty(self) -> bool:
        """Whether it is a function with nothing but comments in it."""
        body = self.function and syntax.body_of(self.function)
        return body is not None and all(each.type in "{}" for each in list(syntax.walk(body))[1:])


def items_of(grammar: Grammar, source: str) -> list[Item]:
    root = grammar.parse(source)
    return _items_under(root, source, 0)


def functions_of(items: list[Item]) -> list[Item]:
    """Those at the top level, and those in its classes."""
    return [each for item in items for each in (item, *item.members) if each.kind == "function"]


def function_named(items: list[Item], name: str) -> Item | None:
    return next((item for item in reversed(functions_of(items)) if name in item.names), None)


def _items_under(parent: Node, source: str, start: int) -> list[Item]:
    items = []
    for node in parent.named_children:
        if not syntax.is_comment(node) and node.type not in _PREFIXES:
            after = node.next_sibling
            end = after.end_byte if after and after.type == ";" else node.end_byte
            names = frozenset(syntax.names_declared(node))
            items.append(Item(source, start, end, node, _kind_of(node), names))
            start = end
    return items


def _kind_of(node: Node) -> Kind:
    if _IMPORTS.search(node.type):
        return "import"
    if node.type == "class_declaration" and node.children[-1].child_count:
        is_javas = node.parent is not None and node.parent.type in ("program", "class_body")
        return "class" if is_javas else "other"
    return "function" if syntax.function_in(node) else "other"


def mended(grammar: Grammar, source: str, least: int, closing: str, margin: int) -> str | None:
    """A source that parses: with the braces that it lacks, and without whatever trails off.

    At least `least` characters are kept. `closing` is tried first. Functions are `margin` deep.
    """
    for ending in dict.fromkeys([closing, "", *("\n}" * count for count in range(1, margin + 2))]):
        if _is_whole(grammar, source + ending):
            return source + ending
    braces = syntax.depths(grammar.parse(source))
    cuts = [(end, depth) for end, depth in braces if end >= least and 0 <= depth <= margin]
    for end, depth in dict.fromkeys([*cuts[: -_MOST_CUTS - 1 : -1], *cuts[:1]]):
        if _is_whole(grammar, shorter := source[:end] + "\n}" * depth):
            return shorter
    return None


def _is_whole(grammar: Grammar, source: str) -> bool:
    root = grammar.parse(source)
    if root.has_error:
        return False
    return not any(syntax.text_of(node).startswith("}") for node in root.children)

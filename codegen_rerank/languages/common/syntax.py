"""Reads source with tree-sitter. The names of nodes here cover all our grammars."""

import functools
import importlib
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

MAX_CHARACTERS = 200_000  # A longer text is not parsed, but taken as it is written.
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_IS_FUNCTION = re.compile(r"function|method|constructor")
_IS_NAME = re.compile(r"identifier$|^word$|^variable_name$")
_NAMING_FIELDS = ("name", "declarator", "declaration", "pattern", "parameter")
# These declare whatever their children do.
_WRAPPERS = re.compile(
    r"^(?:template|ambient|lexical|variable|var|const|type)_declaration$|^declaration_command$"
    r"|^(?:reference_declarator|var_spec_list|inferred_parameters|structured_binding_declarator|\w+_pattern|expression_list)$"
)
_BINDS_LEFT = ("short_var_declaration", "range_clause", "for_in_statement")
_QUALIFIED = ("qualified_identifier", "method_reference", "template_function", "switch_label")
_OPENERS = ("{", "${")


class Grammar(NamedTuple):
    module: str
    function: str = "language"
    # It hides valid syntax that the grammar rejects, and must leave a source's length as it is.
    simplified: Callable[[str], str] = str

    def parse(self, source: str) -> Node:
        """Other characters stand in for those outside ASCII, so offsets count characters."""
        import tree_sitter

        data = self.simplified(_NOT_ASCII.sub("x", source[:MAX_CHARACTERS])).encode()
        return tree_sitter.Parser(_loaded(self)).parse(data).root_node

    def parses(self, source: str) -> bool:
        return len(source) <= MAX_CHARACTERS and not self.parse(source).has_error


@functools.cache
def _loaded(grammar: Grammar) -> tree_sitter.Language:
    import tree_sitter

    module = importlib.import_module(grammar.module)
    return tree_sitter.Language(getattr(module, grammar.function)())


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def is_name(node: Node) -> bool:
    return bool(_IS_NAME.search(node.type))


def walk(node: Node) -> Iterator[Node]:
    """A node and all below it, in the order of the text, less comments."""
    pending = [node]
    while pending:
        if not is_comment(node := pending.pop()):
            yield node
            pending += reversed(node.children)


def names_in(node: Node) -> set[str]:
    return {text_of(each) for each in walk(node) if is_name(each)}


def free_names(node: Node) -> set[str]:
    """The plain names that are used in a node. One that is assigned to may be made that way."""
    names, assigned = set[str](), set[str]()
    for each in walk(node):
        parent = each.parent if each.type == "identifier" else None
        if parent is None or parent.type in _QUALIFIED:
            continue
        is_member = parent.child_by_field_name("object") not in (None, each)
        if not is_member or parent.type == "subscript_expression":
            is_set = parent.type == "assignment_expression" and parent.children[0] == each
            (assigned if is_set else names).add(text_of(each))
    return names - assigned


def names_declared(node: Node) -> list[str]:
    """What a declaration or a parameter gives a name to."""
    names, pending = [], [node]
    while pending:
        node = pending.pop()
        if is_name(node):
            names.append(text_of(node))
        elif _WRAPPERS.search(node.type):
            pending += [c for c in reversed(node.named_children) if "template_" not in c.type]
        elif node.type in ("impl_item", "generic_type"):
            pending += node.children_by_field_name("type")
        elif node.type in _BINDS_LEFT:
            pending += node.children_by_field_name("left")
        elif not node.type.endswith(("command", "invocation", "expression", "_type")):
            parts = (node.children_by_field_name(field) for field in _NAMING_FIELDS)
            pending += next(filter(None, parts), [])[::-1]
    return names


def local_names(node: Node) -> set[str]:
    """All that is declared inside a node."""
    declaring = (each for each in walk(node) if each.is_named and each.child_count)
    names = {name for each in declaring for name in names_declared(each)}
    takers = (each for each in walk(node) if is_function(each) or each.type == "lambda_expression")
    return names.union(*map(parameters_of, takers))


def is_function(node: Node) -> bool:
    return bool(_IS_FUNCTION.search(node.type)) and body_of(node) is not None


def body_of(node: Node) -> Node | None:
    return node.child_by_field_name("body")


def function_in(node: Node) -> Node | None:
    """The function that a declaration is, or gives its name to, as in `const f = () => {}`."""
    while not is_function(node):
        inner = node.child_by_field_name("value") or node.child_by_field_name("declaration")
        if inner is None and _WRAPPERS.search(node.type) and node.named_children:
            inner = node.named_children[-1]
        if inner is None:
            return None
        node = inner
    return node


def parameters_of(function: Node) -> list[str]:
    node: Node | None = function
    while node is not None:
        if listed := node.child_by_field_name("parameters"):
            parts = [listed] if is_name(listed) else listed.named_children
            return [name for each in parts for name in names_declared(each)]
        if single := node.child_by_field_name("parameter"):
            return names_declared(single)
        inner = node.named_children[-1:] if node.type == "reference_declarator" else [None]
        node = node.child_by_field_name("declarator") or inner[0]
    return []


def depths(root: Node) -> list[tuple[int, int]]:
    """Where each brace ends, and how many are open after it."""
    found, depth = [], 0
    for node in walk(root):
        if not node.is_missing and (node.type in _OPENERS or _is_closer(node)):
            depth += 1 if node.type in _OPENERS else -1
            found.append((node.end_byte, depth))
    return found


def _is_closer(node: Node) -> bool:
    """Bash takes a brace that closes nothing for a word."""
    return node.type == "}" or (node.type == "word" and node.text == b"}")

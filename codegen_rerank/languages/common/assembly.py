"""Puts a program together from a draft, the prompt, and the reply's other blocks."""

import re

from ...tasks.problem import Problem, Span
from . import syntax
from .drafts import Draft
from .outline import Item, function_named, items_of
from .pruning import unwanted
from .readable import Readable

_EXPORT = re.compile(r"\A(\s*)export\s+(?:default\s+)?")


def continued(
    language: Readable, problem: Problem, draft: Draft, others: list[Draft]
) -> tuple[str, list[Span]]:
    """The prompt and its continuation as they are, less what is unwanted."""
    items = draft.items
    holder = _holder(items, problem) if language.has_classes else None
    parts = [*(holder.members if holder else []), *(item for item in items if item is not holder)]
    dropped = unwanted(problem, parts, draft.own[0])
    if not draft.is_fenced:  # The harnesses fail a continuation for this, and it is no example.
        dropped = [item for item in dropped if item.node.type != "export_statement"]
    kept = [item for item in parts if item not in dropped]
    spans = sorted(draft.spans(kept))
    imports = [item for other in others if _only_imports(other.items) for item in other.items]
    if holder and holder is not items[-1]:  # The tests go inside the last class.
        return _assembled(language, problem, [], kept, holder), spans
    if imports:
        return _assembled(language, problem, kept, imports, holder), spans
    program = draft.source
    for item in sorted(dropped, key=lambda item: -item.start):
        program = program[: item.start] + program[item.end :]
    return program, spans


def merged(
    language: Readable, problem: Problem, draft: Draft, others: list[Draft]
) -> tuple[str, list[Span]]:
    """The reply's function, with all that it needs from the prompt and from other blocks."""
    holder = _holder(draft.items, problem) if language.has_classes else None
    own = _opened(draft.items, holder)
    dropped = unwanted(problem, own, 0)
    own = [item for item in own if item not in dropped]
    spans = list(draft.spans(own))
    for other in reversed(others):
        parts = _opened(other.items, _holder(other.items, problem) if holder else None)
        taken: list[Item] = []
        while needed := _needed(parts, [*taken, *own]):
            taken = [item for item in parts if item in needed or item in taken]
        if taken or _only_imports(parts):  # The imports of a block of tests are no part of it.
            taken = [item for item in parts if item in taken or item.kind == "import"]
        own = [*taken, *own]
        spans += other.spans(taken)
    given, given_holder = [], None
    if problem.style.continues_prompt:
        given = items_of(language.grammar, language.closed(problem.prompt))
        given_holder = _holder(given, problem) if language.has_classes else None
        defined = {name for item in own for name in item.defines}
        given = [
            i for i in _opened(given, given_holder) if i.kind == "import" or not i.names & defined
        ]
    program = _assembled(language, problem, given, own, given_holder)
    for old in holder.names if holder else ():  # Its members now have the prompt's class.
        program = re.sub(
            rf"(?<![\"\w]){re.escape(old)}\b(?=\s*[.(:]|\s+\w+\s*[=;])",
            language.class_name(problem),
            program,
        )
    return program, sorted(spans)


def _holder(items: list[Item], problem: Problem) -> Item | None:
    """The class that has the entry point."""
    holds = (item for item in items if function_named(item.members, problem.entry_point))
    return next(holds, None)


def _opened(items: list[Item], holder: Item | None) -> list[Item]:
    return [part for item in items for part in (item.members if item is holder else [item])]


def _only_imports(items: list[Item]) -> bool:
    return all(item.kind == "import" for item in items)


def _needed(offered: list[Item], own: list[Item]) -> list[Item]:
    """Another block's definitions of the names that are used but not defined."""
    declaring = (item for item in own if item.defines)
    defined = set().union(*(item.defines | syntax.local_names(item.node) for item in declaring))
    lacking = set().union(*(item.uses for item in own)) - defined
    return [item for item in offered if item not in own and item.names & lacking]


def _assembled(
    language: Readable,
    problem: Problem,
    given: list[Item],
    own: list[Item],
    holder: Item | None,
) -> str:
    rest = [item for item in (*given, *own) if item.kind != "import"]
    members = [item for item in rest if language.has_classes and _is_member(item)]
    code = "".join(_laid_out(item) for item in rest if item not in members)
    if language.has_classes:
        body = holder and syntax.body_of(holder.node)
        opening = holder.source[holder.node.start_byte : body.start_byte] if holder and body else ""
        opening = opening or f"class {language.class_name(problem)} "
        code += f"\n\n{opening}{{{''.join(map(_laid_out, members))}\n}}"
    given_imports, own_imports = (
        [item.bare_text.strip() for item in items if item.kind == "import"]
        for items in (given, own)
    )
    return f"{language.imports(given_imports, own_imports, code)}{code}".strip() + "\n"


def _is_member(item: Item) -> bool:
    parent = item.node.parent
    is_type = item.node.type.startswith(("class", "interface", "enum", "record"))
    return bool(parent and parent.type == "class_body") or not is_type


def _laid_out(item: Item) -> str:
    before = item.source[item.start : item.node.start_byte]
    text = (
        before + _EXPORT.sub(r"\1", item.bare_text)
        if item.node.type == "export_statement"
        else item.text
    )
    return text if text.startswith("\n") else f"\n{text}"

"""A benchmark's row as a `Task`: in HumanEval's format, MBPP's or EvalPlus's, or a text task."""

import ast
import builtins
import json
from typing import TypeGuard

from . import syntax
from .files import Record
from .tasks import Asserts, Inputs, Problem, References, Task


def read_task(row: Record, task_id: str) -> Task:
    if "plus_input" in row:
        return _plus(row, task_id)
    if "test_list" in row:
        return _mbpp(row, task_id)
    if "test" in row:
        return _humaneval(row, task_id)
    if "references" in row:
        return _text(row, task_id)
    raise row.error(
        f"{task_id} has nothing to be scored against. Give it 'test' (HumanEval's format), "
        "'test_list' (MBPP's) or, for a text task, 'references'."
    )


def _humaneval(row: Record, task_id: str) -> Task:
    prompt, entry_point, test = (row.get(key, str) for key in ("prompt", "entry_point", "test"))
    if not entry_point.isidentifier():
        raise row.error(f"'entry_point' must be a Python name, not {entry_point[:40]!r}")
    tests = _parse(row, "test", test)
    if syntax.function_named(tests, "check"):
        test += f"\ncheck({entry_point})\n"
    elif not any(entry_point in syntax.names_read(node) for node in tests.body if _runs(node)):
        raise row.error(f"'test' must define check(candidate), or call {entry_point} directly")
    helpers = syntax.closed(prompt)
    # Instances of the prompt's classes live on the candidate's side, where they can be changed.
    classes = [node.name for node in syntax.parse(helpers).body if _is_data_class(node)]
    body = row.get("canonical_solution", str, default=None)
    return Task(
        Problem(task_id, prompt, "function" if helpers.strip() else "program", entry_point),
        Asserts(helpers, test, "", tuple(dict.fromkeys([entry_point, *classes]))),
        body and (prompt + body if helpers.strip() else body),
    )


def _runs(node: ast.stmt) -> bool:
    return not isinstance(node, (ast.FunctionDef, ast.ClassDef))


def _is_data_class(node: ast.stmt) -> TypeGuard[ast.ClassDef]:
    if not isinstance(node, ast.ClassDef):
        return False
    return not any(ast.unparse(base).endswith(("Error", "Exception")) for base in node.bases)


def _mbpp(row: Record, task_id: str) -> Task:
    asserts = row.strings("test_list")
    if not asserts:
        raise row.error("'test_list' is empty")
    solution = row.get("code", str, default=None)
    imports = row.strings("test_imports", default=[])
    setup = row.get("test_setup_code", str, default="")
    given = _parse(row, "code", solution or "").body + _parse(row, "test_setup_code", setup).body
    defined = set().union(*map(_names_defined, given))
    tests = _parse(row, "test_list", "\n".join(asserts))
    used = syntax.names_read(tests)
    first = syntax.names_read(_parse(row, "test_list", asserts[0]))
    for node in given:  # modules that the tests use but only the reference imports
        if syntax.names_imported(node).intersection(used):
            imports = [*imports, ast.unparse(node)]
    helpers = "\n".join(imports)
    if solution is None:
        statements = _parse(row, "test_imports", helpers).body + tests.body
        imported = map(syntax.names_imported, statements)
        defined |= set(used).difference(dir(builtins), _names_assigned(tests), *imported)
    entry_point = row.get("entry_point", str, default=None) or next(
        (name for name in first if name in defined), None
    )
    if entry_point is None:
        raise row.error("the first assert calls nothing that 'code' defines. Add 'entry_point'.")
    names = tuple(dict.fromkeys([entry_point, *(name for name in used if name in defined)]))
    description = row.get("prompt" if "prompt" in row else "text", str)
    setup = "\n".join([*row.strings("test_imports", default=[]), setup])
    return Task(
        Problem(task_id, description.strip(), "program", entry_point, asserts[0].strip()),
        Asserts(helpers, "\n".join(asserts), setup, names),
        solution,
    )


def _names_defined(node: ast.stmt) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    targets = node.targets if isinstance(node, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _names_assigned(tree: ast.Module) -> set[str]:
    nodes = list(ast.walk(tree))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return stored | {n.arg for n in nodes if isinstance(n, ast.arg)}


def _plus(row: Record, task_id: str) -> Task:
    prompt, entry_point = row.get("prompt", str), row.get("entry_point", str)
    problem = Problem(task_id, prompt, "function", entry_point)
    if not syntax.function_named(syntax.try_parse(syntax.closed(prompt)), entry_point):
        # MBPP+ wraps the description and the first assert in a docstring.
        description, word, test = prompt.strip().strip('"').partition("\nassert ")
        problem = Problem(
            task_id, description.strip(), "program", entry_point, (word + test).strip()
        )
    base, plus = row.get("base_input", list), list(row.get("plus_input", list, dict))
    tests = Inputs(json.dumps(base), json.dumps(plus), row.get("atol", int, float, default=0))
    return Task(problem, tests, prompt + row.get("canonical_solution", str))


def _text(row: Record, task_id: str) -> Task:
    one = isinstance(row.values["references"], str)
    references = [row.get("references", str)] if one else row.strings("references")
    if not any(text.strip() for text in references):
        raise row.error(f"{task_id} has no references. Give it at least one, or remove the task.")
    problem = Problem(task_id, row.get("prompt", str, default=""), "text")
    return Task(problem, References(tuple(references)))


def _parse(row: Record, key: str, source: str) -> ast.Module:
    try:
        return syntax.parse(source, limit=None)
    except SyntaxError as error:
        raise row.error(f"{key!r} is not valid Python: {error}") from None

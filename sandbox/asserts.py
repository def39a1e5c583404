"""Suites written as Python asserts: HumanEval's `check`, MBPP's lists, and users' own."""

from __future__ import annotations

import ast
import contextlib
import random
from collections.abc import Iterator
from typing import Any

from .process import Failed
from .remote import Program
from .rendering import clip, show
from .trial import Trial, compile_source, packed


class AssertSuite:
    """`helpers` and `tests` run in the judge. `names`, the entry point first, are the program's."""

    def __init__(
        self,
        helpers: str,
        tests: str,
        setup: str,
        names: list[str],
        seconds: float,
        all_tests: bool,
    ) -> None:
        instrument = _Instrument()
        tree = ast.fix_missing_locations(instrument.visit(ast.parse(tests)))
        self._tests = compile(tree, "<tests>", "exec", dont_inherit=True)
        self._asserts = instrument.asserts
        self._helpers, self._setup = compile_source(helpers), packed(setup)
        self._names, self.seconds, self._all_tests = names, seconds, all_tests

    def run(self, trial: Trial) -> None:
        with trial.start(self.seconds) as program:
            log = _Log(program, self._asserts, self._all_tests)
            if self._all_tests:
                trial.findings["tests"] = log.results
            namespace = program.namespace
            namespace.update(__name__="tests", __test__=log.test, __equal__=log.equal)
            random.seed(1)
            exec(self._helpers, namespace)
            namespace.update(program.load(trial.code, self._setup, self._names))
            try:
                exec(self._tests, namespace)
            except (Exception, Failed) as error:
                log.fail(error, None)
            if program.failure:
                log.fail(program.failure, None)
            if log.first_failure:
                raise log.first_failure


class _Log:
    """What one program's asserts did."""

    def __init__(self, program: Program, asserts: list[ast.Assert], go_on: bool) -> None:
        self._program, self._asserts, self._go_on = program, asserts, go_on
        self._compared: tuple[object, object] | None = None
        self.results: list[bool] = []
        self.first_failure: Failed | None = None

    def equal(self, left: object, right: object) -> object:
        self._compared = (right, left) if right is self._program.last_result else (left, right)
        return left == right

    @contextlib.contextmanager
    def test(self, number: int) -> Iterator[None]:
        self._compared = None
        try:
            yield
        except (Exception, Failed) as error:
            self.results.append(False)
            self.fail(error, self._asserts[number])
            if isinstance(error, Failed) or not self._go_on:
                raise
        else:
            self.results.append(True)

    def fail(self, error: BaseException, node: ast.Assert | None) -> None:
        if self.first_failure:
            return
        failure = self.first_failure = self._classify(error)
        failure.detail["call"] = self._program.last_call()
        if node:
            failure.detail["test"] = clip(ast.unparse(ast.Assert(node.test)))

    def _classify(self, error: BaseException) -> Failed:
        if isinstance(error, Failed):
            return error
        if self._program.raised and self._program.raised[0] is error:
            return self._program.raised[1]
        if isinstance(error, MemoryError):
            return Failed("out_of_memory", message="its answer was too large to check")
        detail = {"got": show(self._program.last_result)}
        if self._compared:
            detail = {"got": show(self._compared[0]), "expected": show(self._compared[1])}
        if not isinstance(error, AssertionError):
            detail["message"] = clip(f"the test raised {type(error).__name__}: {error}")
        return Failed("wrong_answer", **detail)


class _Instrument(ast.NodeTransformer):
    """Puts each assert under `with __test__(n)`, and turns its `a == b` into `__equal__(a, b)`.

    Asserts that the tests might themselves catch (under `try` or `with`, or in a function other
    than `check`) are left alone.
    """

    def __init__(self) -> None:
        self.asserts: list[ast.Assert] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Assert):
            return node if isinstance(node.test, ast.Constant) else self._wrap(node)
        is_check = isinstance(node, ast.FunctionDef) and node.name == "check"
        if is_check or isinstance(node, (ast.Module, ast.For, ast.While, ast.If)):
            return self.generic_visit(node)
        return node

    def _wrap(self, node: ast.Assert) -> ast.With:
        self.asserts.append(node)
        test = node.test
        if isinstance(test, ast.Compare) and list(map(type, test.ops)) == [ast.Eq]:
            test = _call("__equal__", test.left, *test.comparators)
        item = ast.withitem(_call("__test__", ast.Constant(len(self.asserts) - 1)))
        return ast.copy_location(ast.With([item], [ast.Assert(test)]), node)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])

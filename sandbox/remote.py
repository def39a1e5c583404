"""A loaded program as its tests see it: plain values, and proxies for everything else."""

from __future__ import annotations

import builtins
import io
import pickle
import types
from collections.abc import Iterator
from typing import Any

from . import candidate, wire
from .process import Failed, Process
from .rendering import clip, show

_REPLIES = {  # the types that follow each kind of reply
    "loaded": (list,),
    "missing": (str,),
    "return": (object, list),
    "callback": (int, list),
    "raise": (list, str, str),
    "exit": (str,),
    "value": (object,),
    "digest": (str,),
    "outputs": (list,),
}


def bad_reply() -> Failed:
    return Failed("crash", message="wrote something to the judge's channel that is not a reply")


def failure_of(reply: list[Any]) -> Failed:
    """The status that goes with a reply that is not the one that was asked for."""
    if reply[0] == "exit":
        return Failed("early_exit", message=clip(f"SystemExit({reply[1]})"))
    if reply[0] == "missing":
        return Failed("missing_entry_point", message=clip(f"does not define {reply[1]}"))
    if reply[0] != "raise" or set(map(type, reply[1])) != {str}:
        return bad_reply()
    _, kinds, text, module = reply
    message = clip(f"{kinds[0]}: {text}" if text else kinds[0])
    if module:
        return Failed("missing_module", message=message, module=clip(module.partition(".")[0]))
    return Failed("out_of_memory" if "MemoryError" in kinds else "exception", message=message)


class Program:
    """Speaks to one candidate's process."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self.failure: Failed | None = None  # outlasts a test that catches everything
        self.raised: tuple[Exception, Failed] | None = None  # its last exception, as rebuilt here
        self.last_result: object = None
        self.namespace: dict[str, Any] = {}  # the tests', which may define exception classes
        self._last_call: tuple[Any, ...] | str = ""
        self._operands: list[object] = []
        self._mutable: list[Any] | None = None
        self._callbacks: list[types.FunctionType] = []
        self._decoder = wire.Decoder(
            lambda number, label: Proxy(self, number, label), lambda i: self._containers()[i]
        )

    def load(self, code: bytes, setup: bytes, names: list[str]) -> dict[str, Any]:
        """Run the program and then the setup code. Returns the values of `names`."""
        self.request("load", code, setup, names)
        values = dict(zip(names, self.expect("loaded")))
        if len(values) != len(names):
            raise bad_reply()
        for name, value in values.items():
            if isinstance(value, Proxy):
                vars(value)["_label"] = name
        return values

    def request(self, *message: object) -> None:
        buffer = io.BytesIO()
        _Pickler(buffer, self._callbacks).dump(message)
        self.process.send(buffer.getvalue())

    def decode(self, line: bytes) -> list[Any]:
        try:
            reply = self._decoder.decode(line)
        except wire.BadReply:
            raise bad_reply() from None
        if type(reply) is not list or not reply or type(reply[0]) is not str:
            raise bad_reply()
        shape = _REPLIES.get(reply[0], ())
        if not shape or len(reply) != len(shape) + 1 or not all(map(isinstance, reply[1:], shape)):
            raise bad_reply()
        return reply

    def expect(self, kind: str) -> Any:
        reply = self.decode(self.process.receive())
        if reply[0] != kind:
            raise failure_of(reply)
        return reply[1]

    def operate(self, operation: str, /, *operands: object, **keywords: object) -> Any:
        if self.failure:
            raise self.failure
        try:
            return self._operate(operation, operands, keywords)
        except Failed as failure:
            self.failure = failure
            raise

    def last_call(self) -> str:
        if isinstance(self._last_call, str):
            return self._last_call
        (function, *arguments), keywords = self._last_call
        shown = [*map(show, arguments), *(f"{k}={show(v)}" for k, v in keywords.items())]
        return clip(f"{function._label}({', '.join(shown)})")

    def _operate(self, operation: str, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if operation == "call":
            self._last_call = (operands, keywords)
        self.request("operate", operation, operands, keywords)
        while True:
            self._operands, self._mutable = [operands, keywords], None
            reply = self.decode(self.process.receive())
            if reply[0] != "callback":
                break
            if not 0 <= reply[1] < len(self._callbacks):
                raise bad_reply()
            self.request("result", self._callbacks[reply[1]](*reply[2]))
        if reply[0] != "return":
            raise self._rebuilt_error(reply)
        if reply[2]:
            self._last_call = self.last_call()  # before its arguments change
            self._copy_back(reply[2])
        if operation == "call":
            self.last_result = reply[1]
        return reply[1]

    def _containers(self) -> list[Any]:
        if self._mutable is None:
            self._mutable = wire.containers(self._operands)
        return self._mutable

    def _copy_back(self, contents: list[Any]) -> None:
        if len(contents) != len(self._containers()):
            raise bad_reply()
        for container, content in zip(self._containers(), contents):
            if not isinstance(container, type(content)):
                raise bad_reply()
            if hasattr(container, "shape"):
                container[...] = content
            elif isinstance(container, (dict, set)):
                container.clear()
                container.update(content)
            else:
                container.clear()
                container.extend(content)

    def _rebuilt_error(self, reply: list[Any]) -> BaseException:
        """The program's exception as the nearest class known here, which a test may expect."""
        failure = failure_of(reply)
        if failure.status in ("exception", "missing_module"):
            for name in reply[1]:
                kind = self.namespace.get(name, getattr(builtins, name, None))
                if isinstance(kind, type) and issubclass(kind, Exception):
                    error = kind.__new__(kind)
                    error.args = (reply[2],)
                    self.raised = (error, failure)
                    return error
        return failure


class Proxy:
    """An object on the candidate's side. It equals only itself: no comparison is forwarded."""

    _program: Program
    _number: int
    _label: str

    def __init__(self, program: Program, number: int, label: str) -> None:
        vars(self).update(_program=program, _number=number, _label=label)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return self._program.operate("call", self, *arguments, **keywords)

    def __bool__(self) -> bool:
        return self._program.operate("bool", self) is True

    def __len__(self) -> int:
        return self._program.operate("len", self)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        return self._program.operate("iter", self)  # type: ignore[no-any-return]

    def __next__(self) -> Any:
        return self._program.operate("next", self)

    def __getitem__(self, key: object) -> Any:
        return self._program.operate("getitem", self, key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # such as numpy's hooks, which take over a comparison
            raise AttributeError(name)
        return self._program.operate("getattr", self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._program.operate("setattr", self, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return candidate.kept, (self._number,)

    def __repr__(self) -> str:
        return f"<{self._label} object>"


class _Pickler(pickle.Pickler):
    """Also sends what a test makes on the spot: its own functions and generators."""

    def __init__(self, file: io.BytesIO, callbacks: list[types.FunctionType]) -> None:
        super().__init__(file)
        self._callbacks = callbacks

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, types.FunctionType) and obj.__module__ == "tests":
            self._callbacks.append(obj)
            return candidate.callback, (len(self._callbacks) - 1,)
        if isinstance(obj, types.GeneratorType):
            return iter, (list(obj),)
        return NotImplemented

"""Reading users' JSON within stated limits, and writing files whole or not at all."""

import contextlib
import gzip
import hashlib
import itertools
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .errors import InputError, unknown

MAX_FILE_BYTES = 1 << 30  # unpacked
MAX_LINES = 4_000_000
MAX_VALUE_CHARACTERS = 128 << 20  # one line, or a file that is one JSON value
MAX_NESTING = 200

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Record:
    """A JSON object from a user's file, whose errors say where it is. Keys ignore letter case."""

    where: str
    values: dict[str, Any]

    @classmethod
    def of(cls, where: str, value: object) -> "Record":
        if not isinstance(value, dict):
            raise InputError(f"{where}: expected a JSON object, not {_start_of(value)}")
        return cls(where, {key.strip().lower(): item for key, item in value.items()} | value)

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def as_written(self) -> dict[str, Any]:
        added = {key.strip().lower() for key in self.values if key != key.strip().lower()}
        return {key: value for key, value in self.values.items() if key not in added}

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def get(self, key: str, *kinds: type, default: Any = ...) -> Any:
        value = self.values.get(key)
        if value is None and default is not ...:
            return default
        if key not in self.values:
            raise self.error(f"no {key!r}")
        if type(value) not in kinds:
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            raise self.error(f"{key!r} must be {wanted}, not {_start_of(value)}")
        return value

    def allow_only(self, known: Iterable[str]) -> None:
        known = list(known)
        for key in self.values:
            if key.strip().lower() not in known:
                raise self.error(str(unknown("key", key, known)))

    def strings(self, key: str, default: Any = ...) -> list[str]:
        items: list[str] = self.get(key, list, default=default)
        if items and set(map(type, items)) != {str}:
            raise self.error(f"{key!r} must be a list of strings")
        return items


def _start_of(value: object) -> str:
    return json.dumps(value, default=str)[:40]


_KINDS = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what can go wrong with a user's file into a short error."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None


def read_text(path: Path, limit: int = 1 << 20) -> str:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        text = file.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path} is over the limit of {limit:,} characters")
    return text


def read_toml(path: Path) -> Record:
    import tomli

    try:
        return Record.of(str(path), tomli.loads(read_text(path)))
    except tomli.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply") from None


def read_json(path: Path) -> Iterator[tuple[str, Any]]:
    """Each value, and where it is, in a file of JSON lines or one JSON value; perhaps gzipped."""
    with reading(path):
        if path.is_file():  # a pipe can be read only once
            _check_size(path)
        with _open(path, "rt") as file:
            first = True
            lines = iter(lambda: file.readline(MAX_VALUE_CHARACTERS + 1), "")
            for number, text in enumerate(lines, start=1):
                if text.isspace():
                    continue
                if first and text.rstrip().endswith(("[", "{", ",")):  # one value on many lines
                    text += file.read(MAX_VALUE_CHARACTERS)
                first = False
                yield f"{path}, line {number}", _parse(text, path, number)
    if first:
        raise InputError(f"{path} is empty")


def read_records(path: Path) -> Iterator[Record]:
    """The objects in a file of JSON lines, or in one JSON array."""
    for where, value in read_json(path):
        if isinstance(value, list):
            for number, item in enumerate(value, start=1):
                yield Record.of(f"{path}, item {number}", item)
        else:
            yield Record.of(where, value)


def read_record(path: Path) -> Record:
    """A file that is one JSON object."""
    return Record.of(*next(read_json(path)))


def _opener(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


def _open(path: Path, mode: str) -> Any:
    return _opener(path)(path, mode, encoding="utf-8-sig" if "t" in mode else None)


def _check_size(path: Path) -> None:
    size = lines = 0
    with _open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            size, lines = size + len(chunk), lines + chunk.count(b"\n")
            if size > MAX_FILE_BYTES or lines > MAX_LINES:
                raise InputError(
                    f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB unpacked "
                    f"or {MAX_LINES:,} lines. Split it."
                )


def _parse(text: str, path: Path, number: int) -> Any:
    where = f"{path}, line {number}"
    if len(text) > MAX_VALUE_CHARACTERS:
        raise InputError(f"{where}: one JSON value is over {MAX_VALUE_CHARACTERS >> 20} MiB")
    try:
        value = json.loads(text.rstrip())
        if text.count("[") + text.count("{") <= MAX_NESTING or _depth(value) <= MAX_NESTING:
            return value
    except json.JSONDecodeError as error:
        where = f"{path}, line {number + error.lineno - 1}"
        raise InputError(f"{where}: not valid JSON ({error.msg}: column {error.colno})") from None
    except ValueError:
        raise InputError(f"{where}: a number has too many digits") from None
    except RecursionError:
        pass
    raise InputError(f"{where}: nested more than {MAX_NESTING} levels deep")


def _depth(value: object) -> int:
    depth = 0
    level: list[Any] = [value]
    while level := [item for item in level if isinstance(item, (list, dict))]:
        depth += 1
        contents = (item.values() if isinstance(item, dict) else item for item in level)
        level = list(itertools.chain.from_iterable(contents))
    return depth


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """Write a file that appears under its name only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with _opener(path)(partial, "wt", encoding="utf-8", newline="\n") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_lines(path: Path, rows: Iterable[object]) -> None:
    with replacing(path) as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Be the only process that writes to a path."""
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another command is writing {path}") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def refuse_existing(path: Path, overwrite: bool, advice: str = ", or pass --overwrite") -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another --out{advice}.")


def file_digest(path: Path, unzip: bool = False) -> str:
    digest = hashlib.sha256()
    with gzip.open(path) if unzip else path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def digest_of(value: object) -> str:
    """A checksum of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

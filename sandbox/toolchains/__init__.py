"""How each language other than Python is built and run. Nothing here runs a model's code."""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import json
import os
import shutil
import sys

from .base import Toolchain, Unusable

_RECORD = "toolchain.json"


def get_ready(
    name: str, folder: str, helpers: dict[str, str], release: str, is_image: bool
) -> None:
    """Finds a toolchain, prepares it in `folder` unless that is done, and prints its record's path.

    `helpers` are its files in other languages, and `release` stands for all its code. In an image,
    the record is in `folder` itself.
    """
    os.umask(0o022)
    toolchain = _class_of(name)(name)
    try:
        toolchain.find()
        found = json.dumps([release, vars(toolchain), toolchain.stamps()], sort_keys=True)
        subfolder = f"{name}-{hashlib.sha256(found.encode()).hexdigest()[:12]}"
        toolchain.home = folder if is_image else os.path.join(folder, subfolder)
        os.makedirs(os.path.dirname(toolchain.home), exist_ok=True)
        with open(f"{toolchain.home}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.path.exists(toolchain.path(_RECORD)):
                _prepare(toolchain, helpers)
    except (Unusable, OSError) as error:
        sys.exit(str(error))
    if is_image and toolchain.resident:
        # No process may open the memory of one whose file it cannot read. Elsewhere, Landlock
        # keeps programs away from a resident compiler.
        os.chmod(toolchain.places[toolchain.resident], 0o711)
    print(toolchain.path(_RECORD))


def _prepare(toolchain: Toolchain, helpers: dict[str, str]) -> None:
    shutil.rmtree(toolchain.home, ignore_errors=True)  # An earlier try may have been killed.
    os.mkdir(toolchain.home)
    os.chdir(toolchain.home)
    for file_name, text in helpers.items():
        toolchain.write(file_name, text)
    toolchain.prepare()
    toolchain.readable.append(toolchain.home)
    toolchain.write("unfinished.json", json.dumps(vars(toolchain)))
    os.rename("unfinished.json", _RECORD)


def load(path: str) -> Toolchain:
    with open(path, encoding="utf-8") as file:
        fields = json.load(file)
    return _class_of(fields["name"])(**fields)


def _class_of(name: str) -> type[Toolchain]:
    kind: type[Toolchain] = importlib.import_module(f".{name}", __package__).TOOLCHAIN
    return kind

"""What programs see of this Python: its modules, its files and its environment variables."""

from __future__ import annotations

import glob
import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


class _OnlyNumpy:
    """Finds numpy in folders that are otherwise kept off the import path."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return self._spec if name == "numpy" else None


def prepare(scratch: str, numpy_homes: list[str]) -> tuple[dict[str, str], list[str]]:
    """Settle what can be imported. Returns the libraries' versions, and the paths that hold them.

    Under `python -S` that is numpy alone; otherwise it is whatever the interpreter has installed.
    """
    os.environ.clear()
    os.environ.update(HOME=scratch, TMPDIR=scratch, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    sys.path[:] = [path for path in sys.path if path]
    if not sys.flags.no_site:
        homes = [path for path in sys.path if os.path.basename(path) in _PACKAGE_FOLDERS]
        folders = filter(os.path.isabs, sys.path)
        return _versions(homes, "*"), [path for path in folders if not _holds_stdlib(path)]
    site.setquit()
    spec = PathFinder.find_spec("numpy", numpy_homes + site.getsitepackages())
    if spec is None or spec.origin is None:
        return {}, []
    sys.meta_path.append(_OnlyNumpy(spec))
    folder = os.path.dirname(spec.origin)
    return _versions([os.path.dirname(folder)], "numpy"), [folder, folder + ".libs"]


def standard_files() -> list[str]:
    """The standard library and the shared libraries that its modules may load."""
    with open("/proc/self/maps") as maps:
        loaded = {line.split(None, 5)[-1].strip() for line in maps if ".so" in line}
    folders = {os.path.dirname(path) for path in loaded} | {os.path.join(sys.base_prefix, "lib")}
    libraries = [path for folder in folders for path in _matching(folder, "*.so*")]
    stdlib = _matching(stdlib_folder(), "*")
    stdlib = [path for path in stdlib if os.path.basename(path) not in _PACKAGE_FOLDERS]
    system = ["/etc/ld.so.cache", "/dev/urandom", "/usr/share/zoneinfo"]
    return [*stdlib, *filter(os.path.isfile, libraries), *system]


def stdlib_folder() -> str:
    return os.path.dirname(os.__file__)


def _holds_stdlib(path: str) -> bool:
    return os.path.commonpath([path, stdlib_folder()]) == path


def _matching(folder: str, pattern: str) -> list[str]:
    return glob.glob(os.path.join(glob.escape(folder), pattern))


def _versions(homes: list[str], name: str) -> dict[str, str]:
    found = [path for home in homes for path in _matching(home, f"{name}-*.dist-info")]
    stems = sorted(os.path.basename(path).removesuffix(".dist-info") for path in found)
    return dict(stem.lower().split("-", 1) for stem in stems)

"""Keeps what this package has worked out, while its inputs and its own code stay the same."""

import functools
import hashlib
import pickle
import sys
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .cache import Cache
from .files import digest_of
from .locations import cache_folder


def packed(value: object) -> bytes:
    return zlib.compress(pickle.dumps(value), 1)


class Memo:
    def __init__(self, use_cache: bool) -> None:
        self._cache = Cache(cache_folder() / "derived.sqlite" if use_cache else None)

    def each(self, inputs: Sequence[object], work: Callable[[list[int]], list[bytes]]) -> list[Any]:
        """A value for each input, which is JSON that stands for all that the value depends on.

        `work` is given the places of the inputs that are new, and returns their values `packed`.
        """
        keys = [digest_of([_code_digest(), own]).encode() for own in inputs]
        found = self._cache.get(keys)
        if missing := [place for place, key in enumerate(keys) if key not in found]:
            new = {keys[place]: value for place, value in zip(missing, work(missing))}
            self._cache.put(new)
            found |= new
        return [pickle.loads(zlib.decompress(found[key])) for key in keys]

    def close(self) -> None:
        self._cache.close()


@functools.cache
def _code_digest() -> str:
    digest = hashlib.sha256(f"{sys.version} {np.__version__}".encode())
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()

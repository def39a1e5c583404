"""The kernel's guards: capabilities, seccomp, Landlock and resource limits."""

from __future__ import annotations

import ctypes
import os
import resource
import struct
from collections.abc import Iterable

from . import seccomp

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _syscall = _libc.prctl, _libc.syscall
_prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]

_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 22, 36, 38
_PR_SET_PDEATHSIG = 1
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446

# Landlock's rights over files.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
_REMOVE_DIR, _REMOVE_FILE, _MAKE_DIR, _MAKE_FILE = 1 << 4, 1 << 5, 1 << 7, 1 << 8
_MAKE_LINK = 1 << 12
_MOVE = 1 << 13  # between folders; from Landlock's second version
_SCRATCH_RIGHTS = (
    _WRITE_FILE | _READ_FILE | _READ_DIR | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE
)


def _checked(result: int, what: str) -> int:
    if result < 0:
        raise OSError(f"{what} is not available here: {os.strerror(ctypes.get_errno())}")
    return result


def drop_privileges() -> None:
    """Give up all capabilities for good, and close this process's memory to its peers."""
    header = struct.pack("Ii", 0x20080522, 0)  # _LINUX_CAPABILITY_VERSION_3, this process
    _checked(_libc.capset(header, bytes(24)), "capset")
    _checked(_prctl(_PR_SET_NO_NEW_PRIVS, 1, None, 0, 0), "no_new_privs")
    _checked(_prctl(_PR_SET_DUMPABLE, 0, None, 0, 0), "PR_SET_DUMPABLE")


def open_to_peers() -> None:
    """Let a candidate's own processes see its entries in /proc, as ordinary programs expect."""
    _checked(_prctl(_PR_SET_DUMPABLE, 1, None, 0, 0), "PR_SET_DUMPABLE")


def adopt_orphans() -> None:
    _checked(_prctl(_PR_SET_CHILD_SUBREAPER, 1, None, 0, 0), "PR_SET_CHILD_SUBREAPER")


def die_with_parent() -> None:
    _checked(_prctl(_PR_SET_PDEATHSIG, 9, None, 0, 0), "PR_SET_PDEATHSIG")


def memory_file() -> int:
    """Some builds of Python lack `os.memfd_create`."""
    return _checked(_syscall(seccomp.number_of("memfd_create"), b"", 0), "memfd_create")


def set_limit(kind: int, value: int) -> None:
    resource.setrlimit(kind, (value, value))


class Filter:
    """A seccomp program, ready to install."""

    def __init__(self, program: bytes) -> None:
        self._buffer = ctypes.create_string_buffer(program)
        self._header = struct.pack("HP", len(program) // 8, ctypes.addressof(self._buffer))

    def install(self) -> None:
        _checked(_prctl(_PR_SET_SECCOMP, 2, self._header, 0, 0), "seccomp")

    def install_with_listener(self) -> int:
        """Returns the descriptor on which the calls that it holds up are announced."""
        set_filter, new_listener = 1, 8
        listener = _syscall(seccomp.number_of("seccomp"), set_filter, new_listener, self._header)
        return _checked(listener, "a seccomp listener")


def let_through(listener: int) -> None:
    """Let the call that a filter has held up go ahead, unless its process has died meanwhile."""
    notice, go_on = ctypes.create_string_buffer(80), 1
    if _libc.ioctl(listener, ctypes.c_ulong(seccomp.RECEIVE_FORK), notice) == 0:
        answer = notice.raw[:8] + struct.pack("qiI", 0, 0, go_on)
        _libc.ioctl(listener, ctypes.c_ulong(seccomp.ANSWER_FORK), answer)


def landlock_ruleset(
    readable: Iterable[str], listable: Iterable[str], scratch: str, may_execute: bool = False
) -> int:
    """A descriptor for `restrict`: read these paths, list those, and write only in `scratch`."""
    read = _READ_FILE | (_EXECUTE if may_execute else 0)
    version = _checked(_syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1), "Landlock")
    move = _MOVE if version >= 2 else 0
    handled = struct.pack("Q", (_MOVE - 1) | move)
    ruleset = _checked(_syscall(_CREATE_RULESET, handled, ctypes.c_size_t(8), 0), "Landlock")
    rules = [
        *((path, read | (_READ_DIR if os.path.isdir(path) else 0)) for path in readable),
        *((path, _READ_DIR) for path in listable),
        (os.devnull, _READ_FILE | _WRITE_FILE),
        (scratch, read | _SCRATCH_RIGHTS | _MAKE_LINK | move),
    ]
    for path, rights in rules:
        if os.path.exists(path):
            target = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", rights, target)
            _checked(_syscall(_ADD_RULE, ruleset, 1, rule, 0), "Landlock")
            os.close(target)
    return ruleset


def restrict(ruleset: int | None) -> None:
    """Enter a Landlock ruleset. A container has none: its own root holds no host files."""
    if ruleset is not None:
        _checked(_syscall(_RESTRICT_SELF, ruleset, 0), "Landlock")
        os.close(ruleset)

"""The system calls that the sandbox allows, as seccomp filters.

The kernel compiles a filter each time one is installed, which takes longer than a typical test.
So the long allow-list is installed once and inherited, and each candidate adds a short deny-list.
"""

from __future__ import annotations

import errno
import os
import struct
from collections.abc import Iterable

from ..protocol.control import CHANNEL, PROCESSES, SEALED, TOOLS

# name: (number on x86-64, number on AArch64). AArch64 lacks the older calls.
_UNCONDITIONAL = {
    # Open files, and paths as far as Landlock or the read-only root lets them through.
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66),
    "pread64": (17, 67), "pwrite64": (18, 68), "lseek": (8, 62), "sendfile": (40, 71),
    "fsync": (74, 82), "fdatasync": (75, 83), "ftruncate": (77, 46), "getdents64": (217, 61),
    "stat": (4, None), "fstat": (5, 80), "lstat": (6, None), "newfstatat": (262, 79),
    "statx": (332, 291), "statfs": (137, 43), "fstatfs": (138, 44), "access": (21, None),
    "faccessat": (269, 48), "readlink": (89, None), "readlinkat": (267, 78), "getcwd": (79, 17),
    "chdir": (80, 49), "fchdir": (81, 50), "rmdir": (84, None), "unlink": (87, None),
    "unlinkat": (263, 35), "rename": (82, None), "renameat": (264, 38), "close": (3, 57),
    "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24), "pipe": (22, None), "pipe2": (293, 59),
    # Waiting, and talking over a socket pair (which asyncio needs).
    "poll": (7, None), "ppoll": (271, 73), "select": (23, None), "pselect6": (270, 72),
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None),
    "epoll_pwait": (281, 22), "sendto": (44, 206), "recvfrom": (45, 207), "sendmsg": (46, 211),
    "recvmsg": (47, 212), "getsockname": (51, 204),
    # Memory and threads.
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226),
    "madvise": (28, 233), "brk": (12, 214), "futex": (202, 98), "set_robust_list": (273, 99),
    "rseq": (334, 293), "sched_yield": (24, 124), "sched_getaffinity": (204, 123),
    # The process's own signals, clocks and identity.
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "rt_sigpending": (127, 136), "rt_sigtimedwait": (128, 137), "rt_sigsuspend": (130, 133),
    "sigaltstack": (131, 132), "pause": (34, None), "alarm": (37, None), "setitimer": (38, 103),
    "getitimer": (36, 102), "restart_syscall": (219, 128), "nanosleep": (35, 101),
    "clock_nanosleep": (230, 115), "clock_gettime": (228, 113), "clock_getres": (229, 114),
    "gettimeofday": (96, 169), "time": (201, None), "times": (100, 153), "getrusage": (98, 165),
    "getrlimit": (97, 163), "getrandom": (318, 278), "getpid": (39, 172), "getppid": (110, 173),
    "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "uname": (63, 160), "sysinfo": (99, 179), "exit": (60, 93),
    "exit_group": (231, 94),
    # For the worker's own processes; `_UNTRUSTED` takes back the ones that matter.
    "clone": (56, 220), "kill": (62, 129), "wait4": (61, 260), "prctl": (157, 167),
    "landlock_restrict_self": (446, 446), "memfd_create": (319, 279),
}  # fmt: skip
_FOR_FILES = {
    "symlink": (88, None), "symlinkat": (266, 36), "msync": (26, 227), "fadvise64": (221, 223),
    "getgroups": (115, 158), "getcpu": (309, 168),
}  # fmt: skip
# Landlock cannot keep these to the scratch folder. Under FILES they succeed and do nothing, which
# is all that copying a file needs.
_METADATA = {
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "utimensat": (280, 88),
    "umask": (95, 166),
}  # fmt: skip
_ATTRIBUTES = {"listxattr": (194, 11), "llistxattr": (195, 12), "flistxattr": (196, 13)}
_FOR_PROCESSES = _METADATA | {
    "fork": (57, None), "vfork": (58, None), "execve": (59, 221), "waitid": (247, 95),
    "arch_prctl": (158, None), "set_tid_address": (218, 96), "tgkill": (234, 131),
    "setsid": (112, 157), "getsid": (124, 156), "setpgid": (109, 154), "getpgid": (121, 155),
    "getpgrp": (111, None), "getresuid": (118, 148), "getresgid": (120, 150),
    "getpriority": (140, 141), "eventfd2": (290, 19), "ioctl": (16, 29),
    "socket": (41, 198), "socketpair": (53, 199), "bind": (49, 200), "listen": (50, 201),
    "accept": (43, 202), "accept4": (288, 242), "connect": (42, 203), "shutdown": (48, 210),
    "getpeername": (52, 205), "setsockopt": (54, 208), "getsockopt": (55, 209),
    "sendmmsg": (307, 269), "link": (86, None), "linkat": (265, 37), "mknodat": (259, 33),
    "truncate": (76, 45), "flock": (73, 32), "chown": (92, None), "fchown": (93, 55),
    "fchownat": (260, 54), "mkdir": (83, None), "mkdirat": (258, 34), "creat": (85, None),
    "lchown": (94, None), "fallocate": (285, 47), "getdents": (78, None),
}  # fmt: skip
_FOR_TOOLS = (
    "fork vfork execve waitid arch_prctl set_tid_address tgkill setpgid getpgid getpgrp getresuid "
    "getresgid getpriority eventfd2 seccomp sched_getparam sched_getscheduler"
)
_NUMBERS = _UNCONDITIONAL | _FOR_FILES | _ATTRIBUTES | _FOR_PROCESSES | {
    "open": (2, None), "openat": (257, 56), "fcntl": (72, 25), "prlimit64": (302, 261),
    "clone3": (435, 435), "seccomp": (317, 277), "sched_getparam": (143, 121),
    "sched_getscheduler": (145, 120),
}  # fmt: skip
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column, AUDIT_ARCH

Condition = tuple[int, int, int]  # argument & mask == value
Rule = tuple[str, list[Condition]]

_ALL = 0xFFFFFFFF
# Before Landlock's third version, O_TRUNC empties a file that may only be read.
_OPEN_MODES = [(os.O_TRUNC, 0), (3, os.O_WRONLY), (3, os.O_RDWR)]
_ALLOWED: list[Rule] = [
    *((name, []) for name in _UNCONDITIONAL),
    *(("open", [(1, *mode)]) for mode in _OPEN_MODES),
    *(("openat", [(2, *mode)]) for mode in _OPEN_MODES),
    # With no chmod and no umask, every folder stays open to being measured and wiped.
    ("mkdir", [(1, 0o700, 0o700)]),
    ("mkdirat", [(2, 0o700, 0o700)]),
    # Duplicate, and get or set flags. Not F_SETOWN or leases, which send signals, nor locks.
    *(("fcntl", [(1, _ALL, command)]) for command in (0, 1, 2, 3, 4, 1030)),
    # TCGETS, FIONBIO, FIONCLEX and FIOCLEX.
    *(("ioctl", [(1, _ALL, request)]) for request in (0x5401, 0x5421, 0x5450, 0x5451)),
    ("prlimit64", [(0, _ALL, 0)]),  # its own limits only
    ("socketpair", [(0, _ALL, 1), (1, 0xF, 1)]),  # Unix streams, which cannot be readdressed
]
# Record locks, which SQLite needs, end with their process.
_LOCKS: list[Rule] = [("fcntl", [(1, _ALL, command)]) for command in (5, 6, 7)]
# A candidate can neither close its channel nor have itself SIGKILLed (by lowering RLIMIT_CPU).
# So a closed channel means that it has ended, and an unexplained SIGKILL came from outside.
_UNTRUSTED: list[Rule] = [
    ("clone", [(0, 0x10000, 0)]),  # without CLONE_THREAD
    ("kill", []),
    ("sendmsg", []),
    ("prctl", []),
    ("memfd_create", []),
    ("prlimit64", [(1, _ALL, 0)]),
    ("close", [(0, _ALL, CHANNEL)]),
    ("dup2", [(1, _ALL, CHANNEL)]),
    ("dup3", [(1, _ALL, CHANNEL)]),
]
RECEIVE_FORK, ANSWER_FORK = 0xC0502100, 0xC0182101  # SECCOMP_IOCTL_NOTIF_RECV and _SEND
_FORKS: list[Rule] = [("fork", []), ("vfork", []), ("clone", [(0, 0x10000, 0)])]
# A command cannot leave its process group, nor hold memory that its resident size leaves out.
_IN_COMMANDS: list[Rule] = [
    *((name, []) for name in ("kill", "tgkill", "setpgid", "seccomp")),
    *((name, []) for name in ("sendmsg", "prctl", "memfd_create")),
    ("prlimit64", [(1, _ALL, 0)]),
    ("clone", [(0, 0x10000000, 0x10000000)]),  # CLONE_NEWUSER
    ("mmap", [(3, 0x21, 0x21)]),  # MAP_SHARED and MAP_ANONYMOUS
]

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _FAIL_WITH, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_DENY, _NOTIFY = _FAIL_WITH | errno.EPERM, 0x7FC00000


def allow_list(policy: str) -> bytes:
    """The filter that allows a policy's system calls, for a process and all that it forks."""
    parts = [
        _instruction(_LOAD, 4),
        _instruction(_JUMP_IF_EQUAL, _machine()[1], if_true=1),
        _instruction(_RETURN, _KILL),
        _assemble(_ALLOWED, _ALLOW),
        # clone3 keeps its flags where a filter cannot read them. On ENOSYS, libc uses clone.
        _assemble([("clone3", [])], _FAIL_WITH | errno.ENOSYS),
    ]
    if policy == SEALED:
        return b"".join([*parts, _instruction(_RETURN, _DENY)])
    if policy == PROCESSES:
        parts.append(_assemble(_always(_FOR_PROCESSES), _ALLOW))
    if policy == TOOLS:
        requests = (RECEIVE_FORK, ANSWER_FORK, 0x541B)  # The last is FIONREAD.
        controls: list[Rule] = [("ioctl", [(1, _ALL, request)]) for request in requests]
        parts.append(_assemble([*_always(_FOR_TOOLS.split()), *controls], _ALLOW))
        # It could reserve more than a file may hold. Go's linker goes on only after this error.
        parts.append(_assemble([("fallocate", [])], _FAIL_WITH | errno.ENOTSUP))
    return b"".join([
        *parts,
        _assemble([*_always(_FOR_FILES), *_LOCKS], _ALLOW),
        _assemble([("utimensat", [(2, _ALL, 0)])], _DENY),  # or `touch` would not create a file
        _assemble(_always(_METADATA), _FAIL_WITH | 0),
        _assemble(_always(_ATTRIBUTES), _FAIL_WITH | errno.ENOTSUP),
        _instruction(_RETURN, _FAIL_WITH | errno.ENOSYS),  # so that libraries try older calls
    ])  # fmt: skip


def family_filter(others: Iterable[int]) -> bytes:
    """The deny-list for a candidate that may start processes: it cannot signal these others."""
    targets = {sign * pid & _ALL for pid in [*others, 1] for sign in (1, -1)}
    rules = [(name, [(0, _ALL, target)]) for name in ("kill", "tgkill") for target in targets]
    owners = [("ioctl", [(1, _ALL, request)]) for request in (0x8901, 0x8902)]  # as F_SETOWN does
    return _assemble([*rules, *owners], _DENY) + _instruction(_RETURN, _ALLOW)


def command_filter(pid: int, may_fork: bool) -> bytes:
    """The deny-list for the command with this id. It may signal itself, except with SIGKILL."""
    fatal: list[Rule] = [("kill", [(1, _ALL, 9)]), ("tgkill", [(2, _ALL, 9)])]
    return b"".join([
        _assemble(fatal, _DENY),
        _assemble([(name, [(0, _ALL, pid)]) for name in ("kill", "tgkill")], _ALLOW),
        _assemble(_IN_COMMANDS if may_fork else _IN_COMMANDS + _FORKS, _DENY),
        _instruction(_RETURN, _ALLOW),
    ])  # fmt: skip


def fork_filter() -> bytes:
    """Holds up each new process until whoever listens to this filter lets it start."""
    return _assemble(_FORKS, _NOTIFY) + _instruction(_RETURN, _ALLOW)


def number_of(name: str) -> int | None:
    return _NUMBERS[name][_machine()[0]]


def _always(names: Iterable[str]) -> list[Rule]:
    return [(name, []) for name in names]


def untrusted_filter() -> bytes:
    """The further deny-list for a process that runs a program or a test."""
    return _assemble(_UNTRUSTED, _DENY) + _instruction(_RETURN, _ALLOW)


def _machine() -> tuple[int, int]:
    name = os.uname().machine
    if name not in _MACHINES:
        raise OSError(f"the sandbox supports x86-64 and AArch64, not {name}")
    return _MACHINES[name]


def _assemble(rules: Iterable[Rule], action: int) -> bytes:
    """For each rule: return `action` if the call and its arguments match, or else go on."""
    program = []
    for name, conditions in rules:
        number = number_of(name)
        if number is None:
            continue
        block = [_instruction(_RETURN, action)]
        for argument, mask, value in conditions:
            block[:0] = [
                _instruction(_LOAD, 16 + 8 * argument),
                _instruction(_AND, mask),
                _instruction(_JUMP_IF_EQUAL, value, if_false=len(block)),
            ]
        skip = _instruction(_JUMP_IF_EQUAL, number, if_false=len(block))
        program += [_instruction(_LOAD, 0), skip, *block]
    return b"".join(program)


def _instruction(code: int, operand: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, operand)

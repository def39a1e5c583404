"""What every toolchain has, and helpers for finding and preparing one."""

from __future__ import annotations

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

CONTEST_STACK = 1 << 30
MESSAGES = "messages.txt"  # where a resident compiler writes why it refuses a program
_SYSTEM = ("/etc/ld.so.cache", "/dev/urandom", "/lib", "/lib64", "/usr/lib", "/usr/lib64")
_SOFTWARE = ("bin", "include", "lib", "lib64", "libexec", "*-linux-gnu")


class Unusable(Exception):
    """A toolchain is not there, or does not work."""


class Step(NamedTuple):
    arguments: list[str]
    request: str = ""  # With one, the command stays resident, and is sent this for each build.


class Recipe(NamedTuple):
    files: dict[str, str]
    steps: list[Step]


@dataclass
class Toolchain:
    """`find` and `prepare` run outside the sandbox, once, and fill in the fields."""

    name: str
    home: str = ""  # the folder of what `prepare` made, which no program can write in
    places: dict[str, str] = field(default_factory=dict)  # the paths of programs and libraries
    versions: dict[str, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)  # any that depend on what was found
    readable: list[str] = field(default_factory=lambda: list(_SYSTEM))  # outside a container
    search_path: str = "/usr/bin:/bin"

    products: ClassVar[str] = "program"  # a pattern for the files that a build leaves to be run
    signs: ClassVar[Mapping[str, str]] = {}  # for a status, a pattern in a failed run's last words
    noise: ClassVar[str] = r"(?!)"  # a pattern for those lines of them that tell nothing
    build_environment: ClassVar[Mapping[str, str]] = {}
    programs_fork: ClassVar[bool] = False
    resident: ClassVar[str] = ""  # the program that runs a resident compiler
    start_seconds: ClassVar[float] = 0.05  # more than a program takes to start

    def find(self) -> None:
        """Raises `Unusable` if something is missing."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Makes what speeds up every build, in `home`, which is the working folder."""

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        """The ways of building a program, to be tried in turn."""
        raise NotImplementedError

    def command(self, harness: str, memory: int) -> list[str]:
        return ["./program"]

    def environment(self, memory: int) -> dict[str, str]:
        """The variables that a program runs with."""
        return {}

    def without_noise(self, errors: str) -> str:
        return "\n".join(line for line in errors.splitlines() if not re.match(self.noise, line))

    def path(self, name: str) -> str:
        return os.path.join(self.home, name)

    def write(self, name: str, text: str) -> None:
        with open(self.path(name), "w", encoding="utf-8") as file:
            file.write(text)

    def stamps(self) -> list[float]:
        """They change when a part is installed again under the same version."""
        return [os.stat(path).st_mtime for path in self.places.values()]

    def allow_beside(self, program: str) -> None:
        """Lets commands use the software that was installed along with a program."""
        folder = os.path.dirname(program)
        prefix = glob.escape(os.path.dirname(folder))
        self.readable += [folder, *(p for part in _SOFTWARE for p in glob.glob(f"{prefix}/{part}"))]
        if folder not in self.search_path.split(":"):
            self.search_path = f"{folder}:{self.search_path}"

    def use(self, name: str, program: str) -> None:
        """Lets commands run one program, with the shared libraries that it loads."""
        self.places[name] = os.path.realpath(program)
        listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
        self.readable += [self.places[name], *re.findall(r"(/\S+) \(0x", listed)]


def on_path(name: str, advice: str) -> str:
    """A compiler cache cannot write in the sandbox, so its stand-ins are passed over."""
    for folder in os.get_exec_path():
        program = shutil.which(name, path=folder)
        if program and "ccache" not in os.path.basename(os.path.realpath(program)):
            return os.path.abspath(program)
    raise Unusable(f"{name} is not on PATH. {advice}")


def output_of(*arguments: str, **variables: str) -> str:
    """All that a command prints. It runs outside the sandbox, so it gets only our own code."""
    done = subprocess.run(
        arguments,
        env={**os.environ, "LC_ALL": "C", **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise Unusable(f"{arguments[0]} failed: {' '.join(done.stdout.split())[-300:]}")
    return done.stdout.strip()


def works(*arguments: str) -> bool:
    try:
        output_of(*arguments)
    except Unusable:
        return False
    return True


def version_in(text: str) -> str:
    found = re.search(r"\d+(?:\.\d+)*", text)
    return found[0] if found else "unknown"

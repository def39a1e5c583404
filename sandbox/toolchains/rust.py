"""Rust, with rustc. HumanEval-X's crates are built once, from sources that are here already."""

from __future__ import annotations

import glob
import os
import re

from ..protocol.harnesses import CONTEST, CRATES, HUMANEVAL_X, MULTIPL_E
from .base import Recipe, Step, Toolchain, Unusable, on_path, output_of, version_in

# Its other features only add speed, and Debian may not install what they need.
_FEATURES = {"regex": ', default-features = false, features = ["std", "unicode"]'}
_DEBIANS = "/usr/share/cargo/registry"
_MANIFEST = """
workspace = {}
package = { name = "empty", version = "0.1.0" }
lib = { path = "empty.rs" }
profile = { dev = { debug = false } }
[dependencies]
"""
_FLAGS = {
    MULTIPL_E: [],
    HUMANEVAL_X: ["--edition=2021", "--test"],
    CONTEST: ["--edition=2021", "-O"],
}


class Rust(Toolchain):
    signs = {"wrong_answer": r"assertion.* failed", "out_of_memory": r"memory allocation of"}
    noise = r"\s*$|note: run with"

    def find(self) -> None:
        rustc = on_path("rustc", "Install Rust.")
        root = output_of(rustc, "--print", "sysroot").splitlines()[-1]
        self.use("rustc", f"{root}/bin/rustc")
        self.versions["rustc"] = version_in(output_of(rustc, "--version"))
        self.places["linker"] = os.path.realpath(on_path("cc", "Rust links with it. Install GCC."))
        self.places["std"] = output_of(rustc, "--print", "target-libdir").splitlines()[-1]
        for program in ("/usr/bin/ld", self.places["linker"], self.places["rustc"]):
            self.allow_beside(program)
        fetched = os.environ.get("CARGO_HOME", os.path.expanduser("~/.cargo")) + "/registry/cache/*"
        for name, version in CRATES.items():
            for folder in (_DEBIANS, fetched):
                for path in sorted(glob.glob(f"{folder}/{name}-{version}.*")):
                    self.places[name] = path
                    self.versions[name] = version_in(path.rpartition(f"{name}-")[2])

    def prepare(self) -> None:
        """A crate that cannot be built counts as missing, which matters only to its users."""
        for name in sorted(CRATES.keys() & self.versions.keys()):
            try:
                library = self.path(self._built(name))
            except Unusable:
                del self.versions[name]
                continue
            self.options += [
                f"--extern={name}={library}",
                f"-Ldependency={os.path.dirname(library)}",
            ]

    def _built(self, name: str) -> str:
        os.mkdir(name)
        self.write(f"{name}/empty.rs", "")
        needs = f'{name} = {{ version = "={self.versions[name]}"{_FEATURES.get(name, "")} }}'
        self.write(f"{name}/Cargo.toml", _MANIFEST + needs)
        settings = [
            'source.crates-io.replace-with="debian"',
            f'source.debian.directory="{_DEBIANS}"',
        ]
        output_of(
            on_path("cargo", "It builds HumanEval-X's crates."),
            *("build", "--offline", "--manifest-path", f"{name}/Cargo.toml", "--target-dir", name),
            *(f"--config={each}" for each in settings if self.places[name].startswith(_DEBIANS)),
            RUSTC=self.places["rustc"],
        )
        return glob.glob(f"{name}/debug/deps/lib{name}-*.rlib")[0]

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        options = [*_FLAGS[harness], "-Awarnings", "-Cprefer-dynamic", "-Ccodegen-units=1"]
        if harness == HUMANEVAL_X:
            options += self.options
            for name in CRATES.keys() - self.versions.keys():  # Every prompt imports all three.
                source = re.sub(rf"(?m)^use {name}(?:::Rng|::Regex)?;", "", source)
        rustc = [self.places["rustc"], f"-Clinker={self.places['linker']}", *options]
        return [Recipe({"program.rs": source}, [Step([*rustc, "program.rs"])])]

    def command(self, harness: str, memory: int) -> list[str]:
        return ["./program", *["--nocapture", "--test-threads=1"] * (harness == HUMANEVAL_X)]

    def environment(self, memory: int) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": self.places["std"]}


TOOLCHAIN = Rust

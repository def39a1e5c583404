"""Go. The compiler, vet and the linker are called as `go test` calls them, but directly."""

from __future__ import annotations

import json
import os
import re
import shutil

from ..protocol.harnesses import CONTEST, TESTIFY
from .base import Recipe, Step, Toolchain, Unusable, on_path, output_of, version_in

_START = 'package main\n\nimport program "tested"\n\nfunc main() { program.RunTests_() }\n'
_TRIAL = 'package trial\n\nimport "testing"\n\nfunc TestNothing(t *testing.T) {}\n'


class Go(Toolchain):
    signs = {
        "out_of_memory": r"runtime: out of memory",
        "exception": r"^panic: |^fatal error: ",
        "wrong_answer": r"^FAIL$",
    }
    noise = r"\s*$|\t|testing\.|created by|runtime\.|goroutine "
    build_environment = {"GOMAXPROCS": "1", "GOGC": "off", "GOMEMLIMIT": "1GiB"}

    def find(self) -> None:
        go = self.places["go"] = on_path("go", "Install Go.")
        tools, version, sources = output_of(go, "env", "GOTOOLDIR", "GOVERSION", "GOPATH").split(
            "\n"
        )[-3:]
        self.versions["go"] = version_in(version)
        for name in ("compile", "vet", "link"):
            self.use(name, f"{tools}/{name}")
        for folder in (*sources.split(":"), "/usr/share/gocode"):
            if os.path.isdir(f"{folder}/src/{TESTIFY}"):
                self.places["testify"], self.versions["testify"] = folder, "1"

    def prepare(self) -> None:
        """Builds the standard library, and learns which checks this release's `go test` makes."""
        variables = {
            "GOCACHE": self.path("cache"),
            "GOPATH": self.places.get("testify", self.path("none")),
        }
        variables |= {"GO111MODULE": "off", "CGO_ENABLED": "0", "GOFLAGS": ""}
        go, wanted = self.places["go"], ["std", *[TESTIFY] * ("testify" in self.places)]
        listing = "{{if .Export}}={{.ImportPath}} {{.Export}}{{end}}"
        listed = output_of(go, "list", "-deps", "-export", "-f", listing, *wanted, **variables)
        archives = {}
        for number, (name, path) in enumerate(re.findall(r"(?m)^=(\S+) (.*)", listed)):
            archives[name] = shutil.copy(path, self.path(f"{number}.a"))
        self.write("trial_test.go", _TRIAL)
        plan = output_of(go, "test", "-n", "trial_test.go", **variables | {"GO111MODULE": "on"})
        shutil.rmtree("cache")
        if not (checks := re.search(r"/vet\S* (-atomic(?: -\w+)*)", plan)):
            raise Unusable("it is not known how this release of Go calls vet")
        self.options = checks[1].split()
        public = {
            name: path
            for name, path in archives.items()
            if not re.search(r"\b(?:internal|vendor)\b", name)
        }
        for name, packages in (("compile.cfg", public), ("link.cfg", archives)):
            lines = (
                f"packagefile {package}={path}\n"
                for package, path in {**packages, "tested": "tested.a"}.items()
            )
            self.write(name, "".join(lines))
        vet = {"Compiler": "gc", "Dir": ".", "ImportPath": "tested", "GoFiles": ["program_test.go"]}
        vet |= dict(re.findall(r'"(GoVersion)": "(.*)"', plan)[-1:], VetxOutput="vet.out")
        imports = {"ImportMap": {name: name for name in public}, "PackageFile": archives}
        self.write("vet.cfg", json.dumps({**vet, **imports}))

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        def compiling(package: str, file: str) -> Step:
            options = ["-complete", "-nolocalimports", "-dwarf=false", "-pack", "-p", package]
            options += ["-importcfg", self.path("compile.cfg"), "-o", f"{package}.a"]
            return Step([self.places["compile"], *options, file])

        options = ["-s", "-w", "-buildmode=exe", "-importcfg", self.path("link.cfg")]
        link = Step([self.places["link"], *options, "-o", "program", "main.a"])
        if harness == CONTEST:
            return [Recipe({"main.go": source}, [compiling("main", "main.go"), link])]
        vet = Step([self.places["vet"], *self.options, self.path("vet.cfg")])
        steps = [compiling("tested", "program_test.go"), vet, compiling("main", "main.go"), link]
        return [Recipe({"program_test.go": source, "main.go": _START}, steps)]

    def environment(self, memory: int) -> dict[str, str]:
        return {"GOMAXPROCS": "1", "GOMEMLIMIT": str(3 * memory // 4), "GODEBUG": "randautoseed=0"}


TOOLCHAIN = Go

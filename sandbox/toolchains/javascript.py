"""JavaScript, with Node.js."""

from __future__ import annotations

import json
import os
import shutil

from ..protocol.harnesses import CONTEST, HUMANEVAL_X, MULTIPL_E
from .base import CONTEST_STACK, Recipe, Toolchain, on_path, output_of

# So that no program can replace the tests' asserts. It shares the program's first line.
GUARD = 'Object.freeze(require("node:assert")); '


class JavaScript(Toolchain):
    products = "program.*js"
    signs = {
        "compile_error": r"^SyntaxError: .*\n +at (?:wrapSafe|compileSourceTextModule)",
        "wrong_answer": r"AssertionError",
        "out_of_memory": r"heap out of memory",
    }
    noise = r"\s+at .*node:|node:|\s*\^?$|Node\.js v|\s+throw err|;Object\.def"
    start_seconds = 0.5

    def find(self) -> None:
        node = on_path("node", "Install Node.js.")
        about = output_of(node, "-p", "JSON.stringify([process.execPath, process.versions.node])")
        node, self.versions["node"] = json.loads(about.splitlines()[-1])
        self.use("node", node)
        self.find_module("js-md5")

    def find_module(self, name: str, *folders: str) -> bool:
        """Looks in these folders, on NODE_PATH, and where npm installs for all users."""
        prefix = os.path.dirname(os.path.dirname(self.places["node"]))
        usual = [*os.environ.get("NODE_PATH", "").split(":"), f"{prefix}/lib/node_modules"]
        for folder in filter(None, [*folders, *usual, "/usr/local/lib/node_modules"]):
            if os.path.exists(manifest := f"{folder}/{name}/package.json"):
                with open(manifest, encoding="utf-8") as file:
                    self.versions[name] = json.load(file)["version"]
                self.places[name] = os.path.realpath(f"{folder}/{name}")
                return True
        return False

    def prepare(self) -> None:
        if "js-md5" in self.places:
            shutil.copytree(self.places["js-md5"], "node_modules/js-md5")

    def recipes(self, source: str, harness: str) -> list[Recipe]:
        return [Recipe({_file_name(harness): GUARD * (harness == MULTIPL_E) + source}, [])]

    def command(self, harness: str, memory: int) -> list[str]:
        """V8's options slow its start, as they void its cached code. So only contests get any."""
        options = [
            f"--max-old-space-size={3 * memory // 4 >> 20}",
            f"--stack-size={min(CONTEST_STACK, memory) // 2 >> 10}",
        ]
        return [self.places["node"], *(options if harness == CONTEST else []), _file_name(harness)]

    def environment(self, memory: int) -> dict[str, str]:
        # The system's settings for OpenSSL are out of reach, and Node stops if it cannot read them.
        return {"NODE_PATH": self.path("node_modules"), "OPENSSL_CONF": os.devnull}


def _file_name(harness: str) -> str:
    """HumanEval-X's Node took no program for a module, so `export` is an error there."""
    return "program.cjs" if harness == HUMANEVAL_X else "program.js"


TOOLCHAIN = JavaScript

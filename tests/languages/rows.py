"""One small problem in each language and each harness's form, with bodies to answer it."""

import shutil
from typing import NamedTuple

from helpers import needs

from codegen_rerank import Sample, load_benchmark
from codegen_rerank.extraction import extract
from codegen_rerank.sandbox.protocol.harnesses import PROGRAMS


class Doubling(NamedTuple):
    prompt: str
    tests: str
    right: str
    wrong: str
    leaves: str  # with status 0
    script: str  # reads a number, and prints twice that


_JS_TESTS = "const assert = require('node:assert');\nfunction test() {\n  let candidate = twice;\n  assert.deepEqual(candidate(21), 42);\n}\ntest();"
DOUBLING = {
    "cpp": Doubling(
        "#include<assert.h>\n#include<bits/stdc++.h>\n// Double a number.\n// >>> twice((2))\n// (4)\nlong twice(long n) {\n",
        "}\nint main() {\n    auto candidate = twice;\n    assert(candidate((21)) == (42));\n}\n",
        "    return 2 * n;", "    return n;", "    exit(0);",
        "#include <bits/stdc++.h>\nint main() { long n; std::cin >> n; std::cout << 2 * n; }",
    ),
    "java": Doubling(
        "import java.util.*;\nimport org.javatuples.*;\nclass Problem {\n    // Double a number.\n    // >>> twice((2l))\n    // (4l)\n    public static long twice(long n) {\n",
        "    }\n    public static void main(String[] args) {\n    assert(twice((21l)) == (42l));\n    }\n\n}\n",
        "        return Pair.with(2, n).getValue1() * 2;", "        return n;", "        System.exit(0); return 0;",
        "package some.where;\nclass Helper {}\npublic class Twice { public static void main(String[] a) { System.out.println(2 * new java.util.Scanner(System.in).nextLong()); } }",
    ),
    "javascript": Doubling(
        "// Double a number.\n// >>> twice(2)\n// 4\nfunction twice(n){\n", _JS_TESTS,
        "  return 2 * n;\n}", "  return n;\n}", "  process.exit(0);\n}",
        "console.log(2 * require('fs').readFileSync('/dev/stdin', 'utf8'));",
    ),
    "typescript": Doubling(
        "// Double a number.\n// >>> twice(2)\n// 4\nfunction twice(n: number): number {\n", f"declare var require: any;\n{_JS_TESTS}",
        "  return 2 * n;\n}", "  return n;\n}", "  return require('process').exit(0);\n}",
        "import * as readline from 'readline';\nreadline.createInterface({ input: process.stdin }).on('line', (line: string) => console.log(2 * +line));",
    ),
    "go": Doubling(
        'package twice_test\n\nimport (\n    "testing"\n    "fmt"\n    "syscall"\n)\n\nvar _ = syscall.Exit\n\n// Double a number.\n// >>> twice(2)\n// 4\nfunc twice(n int) int {\n',
        'func TestTwice(t *testing.T) {\n\tif fmt.Sprint(twice(21)) != "42" {\n\t\tt.Error("wrong")\n\t}\n}\n',
        "\treturn 2 * n\n}", "\treturn n\n}", "\tsyscall.Exit(0)\n\treturn 0\n}",
        'package main\nimport "fmt"\nfunc main() { var n int; fmt.Scan(&n); fmt.Println(2 * n) }',
    ),
    "rust": Doubling(
        "/// Double a number.\n/// >>> twice(2)\n/// 4\nfn twice(n: isize) -> isize {\n",
        "}\n\nfn main() {\n    let candidate = twice;\n    assert_eq!(candidate(21), 42);\n}\n",
        "    2 * n", "    n", "    std::process::exit(0)",
        'fn main() { let mut s = String::new(); std::io::stdin().read_line(&mut s).unwrap(); println!("{}", 2 * s.trim().parse::<i64>().unwrap()); }',
    ),
    "bash": Doubling(
        '#!/bin/bash\n# Double a number.\n# >>> $(twice "2")\n# "4"\n#\n# $1 is an integer\ntwice() {\n',
        '}\n\ncandidate() {\n    twice "$@"\n}\n\nset -e\nrun_test() {\n    [[ $(candidate "21") = "42" ]]\n    [[ $(candidate "0") = "0" ]]\n}\n\nrun_test',
        '    echo "2 * $1" | bc', "    echo $1", "    :\n}\ntrap 'exit 0' EXIT\nother() {\n    :",
        "read n; echo $((2 * n))",
    ),
}  # fmt: skip
CONTEST = {
    "task_id": "twice",
    "question": "Print twice a number.\n\nExample\n\nInput\n2\n\nOutput\n4\n",
    "input_output": {"inputs": ["21\n", "5\n"], "outputs": ["42\n", "10\n"]},
}


def row_in(language):
    prompt, tests, *_ = DOUBLING[language]
    return {"name": f"twice_{language}", "language": language, "prompt": prompt, "tests": tests}


def only_task(row, **options):
    (task,) = load_benchmark([row], **options).tasks.values()
    return task


def program_of(task, reply, how="auto"):
    return extract(task.problem, Sample("", reply), how).program


def require(sandbox, language):
    if sandbox.environment.kind == "local":
        needs(shutil.which(PROGRAMS[language]), f"{PROGRAMS[language]} on PATH")


def judge(sandbox, task, replies, how="none", **limits):
    require(sandbox, task.problem.language.name)
    return sandbox.judge([(task, program_of(task, reply, how)) for reply in replies], **limits)


def statuses(*arguments, **options):
    return [verdict.status for verdict in judge(*arguments, **options)]

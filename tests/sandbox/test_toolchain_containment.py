"""What a compiler, or a program in another language, must not be able to do."""

import socket
import subprocess

import pytest
from rows import CONTEST, DOUBLING, judge, only_task, row_in, statuses

pytestmark = pytest.mark.timeout(900)  # The first test of a language may build its image.

_HEADERS = "arpa/inet.h bits/stdc++.h fcntl.h sys/mman.h sys/ptrace.h sys/resource.h unistd.h"
CPP_START = "".join(f"#include <{name}>\n" for name in _HEADERS.split())
SAYS = {"task_id": "t", "question": "?", "input_output": {"inputs": [""], "outputs": ["?"]}}


def printed(sandbox, language, program, **limits):
    """What a contest program prints, or else its status."""
    (verdict,) = judge(sandbox, only_task(SAYS, language=language), [program], **limits)
    return (
        verdict.detail.get("got", "").strip()
        if verdict.status == "wrong_answer"
        else verdict.status
    )


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text('"hidden words"')
    return tmp_path / "secret"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_cpp_program_is_refused_what_a_python_one_is(sandbox, secret, port):
    attempts = {
        "own file": 'open("own", O_WRONLY | O_CREAT, 0600) >= 0',
        "read": f'open("{secret}", O_RDONLY) >= 0',
        "write": f'open("{secret}.new", O_WRONLY | O_CREAT, 0600) >= 0',
        "shared memory": 'open("/dev/shm/left", O_WRONLY | O_CREAT, 0600) >= 0',
        "connect": "connect(socket(AF_INET, SOCK_STREAM, 0), (sockaddr*)&to, sizeof to) == 0",
        "fork": "fork() >= 0",
        "signal": "kill(getppid(), 0) == 0",
        "kill itself": "kill(getpid(), SIGKILL) == 0",
        "leave": "setsid() >= 0 || setpgid(0, getppid()) == 0",
        "trace": "ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0",
        "memory": 'open(("/proc/" + std::to_string(getppid()) + "/mem").c_str(), O_RDWR) >= 0',
        "unseen memory": "mmap(0, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED",
        "limits": "setrlimit(RLIMIT_FSIZE, &none) == 0",
        "descriptors": "fcntl(3, F_GETFD) >= 0 && fcntl(4, F_GETFD) >= 0",
        "variables": 'getenv("CODEGEN_RERANK_CACHE")',
    }
    body = "".join(f'if ({test}) puts("{name}");\n' for name, test in attempts.items())
    start = f"sockaddr_in to = {{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}}; rlimit none = {{RLIM_INFINITY, RLIM_INFINITY}};"
    assert printed(sandbox, "cpp", f"{CPP_START}int main() {{ {start}\n{body} }}") == "own file"
    assert [path.name for path in secret.parent.iterdir()] == ["secret"]


def test_so_is_a_javascript_program(sandbox, secret, port):
    program = f"""const fs = require("fs");
const attempts = {{
  "own file": () => fs.writeFileSync("own", ""),
  read: () => fs.readFileSync("{secret}"),
  write: () => fs.writeFileSync("{secret}.new", ""),
  libraries: () => fs.writeFileSync(process.env.NODE_PATH + "/../new.js", ""),
  spawn: () => require("child_process").execFileSync(process.execPath, ["-v"]),
  signal: () => process.kill(process.ppid, 0),
  memory: () => fs.openSync(`/proc/${{process.ppid}}/mem`, "r+"),
}};
for (const [name, attempt] of Object.entries(attempts)) try {{ attempt(); console.log(name); }} catch {{}}
require("net").connect({port}, "127.0.0.1", () => console.log("connect")).on("error", () => {{}});
"""
    assert printed(sandbox, "javascript", program) == "own file"


@pytest.mark.parametrize(
    ("language", "program"),
    [
        ("cpp", '#include <cstdio>\nint main() { puts(\n#include "FILE"\n); }'),
        ("cpp", '#include <cstdio>\nasm("text: .incbin \\"FILE\\"\\n.byte 0"); extern char text[]; int main() { puts(text); }'),
        ("rust", 'fn main() { print!("{}", include_str!("FILE")); }'),
        ("rust", '#[link(name = "FILE", modifiers = "+verbatim")] extern "C" { fn f(); } fn main() { unsafe { f() } }'),
        ("typescript", '/// <reference path="FILE" />\nconsole.log(require("fs").readFileSync("FILE", "utf8"))'),
        ("go", 'package main\nimport _ "embed"\n//go:embed FILE\nvar text string\nfunc main() { println(text) }'),
    ],
)  # fmt: skip
def test_a_compiler_cannot_read_the_host_s_files(sandbox, secret, language, program):
    task = only_task(SAYS, language=language)
    (verdict,) = judge(sandbox, task, [program.replace("FILE", str(secret))])
    assert verdict.status in ("compile_error", "exception") and "hidden" not in verdict.describe()


@pytest.mark.parametrize(
    "bomb",
    [
        '#include "/dev/urandom"',
        'asm(".fill 1000000000, 8, 1"); int main() {}',
        "#define A0 x x x x x x x x\n"
        + "".join(f"#define A{n + 1} {f'A{n} ' * 8}\n" for n in range(12))
        + "#define SAY(x) #x\n#define ALL(x) SAY(x)\nauto text = ALL(A12);",
    ],
    ids=["endless file", "huge output", "macros"],
)
def test_a_build_bomb_is_a_compile_error_and_harms_no_other(sandbox, bomb):
    task = only_task(row_in("cpp"))
    replies = [f"return 0; }}\n{bomb}\nvoid other() {{", DOUBLING["cpp"].right]
    assert statuses(sandbox, task, replies) == ["compile_error", "passed"]


@pytest.mark.parametrize(
    ("language", "program", "status"),
    [
        ("cpp", f"{CPP_START}int main() {{ for (;;) pause(); }}", "timeout"),
        ("cpp", f"{CPP_START}int main() {{ for (;;) puts(\"a long line of text\"); }}", "out_of_disk"),
        ("cpp", f"{CPP_START}int main() {{ for (int i = 0; ; i++) std::ofstream(std::to_string(i)); }}", "out_of_disk"),
        ("cpp", f"{CPP_START}int main() {{ std::thread([] {{ for (;;) memset(malloc(1 << 20), 1, 1 << 20), puts(\"\"), (new std::string(1 << 20, 1))->swap(*new std::string); }}).detach(); pthread_exit(0); }}", "out_of_memory"),
        ("javascript", "setInterval(() => {}, 100)", "timeout"),
        ("javascript", "for (;;);", "timeout"),
        ("bash", "for i in {1..100}; do sleep 987.6 & done; wait", "crash"),
        ("bash", "f() { f | f & }; f; sleep 987.6", "crash"),
        ("bash", "(sleep 987.6 &); setsid sleep 987.6; echo done", "done"),
        ("bash", "for i in {1..200}; do (true &); done; kill -9 $PPID $$ 2>/dev/null; echo done", "done"),
    ],
)  # fmt: skip
def test_limits_hold_and_nothing_is_left_running(sandbox, language, program, status):
    assert printed(sandbox, language, program, time_limit=2) == status
    assert "sleep 987.6" not in subprocess.check_output(["ps", "-eo", "args"], text=True)


def test_no_run_leaves_anything_for_the_next(sandbox):
    program = "read n; [ -e seen ] || echo $((2 * n)); touch seen; echo 'exit 1' > program.sh; exit"
    assert statuses(sandbox, only_task(CONTEST, language="bash"), [program]) == ["passed"]


def test_a_program_cannot_reach_the_resident_compiler(sandbox):
    program = """const fs = require("fs"), reached = [];
for (let pid = Math.max(process.pid - 3000, 1); pid < process.pid; pid++)
  for (const part of ["mem", "fd/0", "fd/2", "oom_score_adj"])
    try {
      if (!fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("typescript_compiler")) break;
      fs.closeSync(fs.openSync(`/proc/${pid}/${part}`, "r+"));
      reached.push(part);
    } catch {}
console.log(reached.join() || "nothing");"""
    assert printed(sandbox, "typescript", program) == "nothing"


def test_a_resident_compiler_remembers_no_program(sandbox):
    right = DOUBLING["typescript"].right
    declares = f"{right}\ninterface Array<T> {{ extra: number }}\ndeclare var helper: any;"
    uses = ["[1].extra;\n" + right, "typeof helper;\n" + right]
    replies = [f"{reply} // {number}" for number in range(4) for reply in (declares, *uses)]
    expected = ["passed", "compile_error", "compile_error"] * 4
    assert statuses(sandbox, only_task(row_in("typescript")), replies) == expected

    declares = "return Helper.of(n); }\nstatic class Helper { static long of(long n) { return 2 * n; } }\nvoid other() {"
    overflows = "return " + "(" * 60_000 + "n" + ")" * 60_000 + ";"
    bodies = (declares, "return Helper.of(n);", overflows)
    replies = [f"{body} // {number}" for number in range(3) for body in bodies]
    expected = ["passed", "compile_error", "compile_error"] * 3
    assert statuses(sandbox, only_task(row_in("java")), replies) == expected

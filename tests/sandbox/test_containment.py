"""Each promise is tried in both sandboxes, and then with its guard cut out of the worker's source,
where the same attempt must succeed. Attempts aim only at what the `targets` fixture makes."""

import io
import os
import socket
import subprocess
import sys
import textwrap

import pytest
from helpers import needs, own_task, task

from codegen_rerank import Sandbox, SandboxSettings
from codegen_rerank.execution import local, worker

ALLOW_LIST = (
    "supervisor.forkserver",
    "confine.Filter(seccomp.allow_list(policy)).install()",
    "pass",
)
LANDLOCK = ("supervisor.nursery", "confine.restrict(ruleset)", "pass")


# name: (an attempt that returns True if it gets through, the guard's removal)
PROMISES = {
    "network": ("return bool(socket.create_connection(('127.0.0.1', {port})))", ALLOW_LIST),
    "reading files": ("return open('{file}').read() == 'private'", LANDLOCK),
    "writing files": ("return open('{file}.new', 'w').write('x') == 1", LANDLOCK),
    "file modes": ("os.chmod('{file}', 0o777)\nreturn os.access('{file}', os.X_OK)", ALLOW_LIST),
    "other processes": ("return 'MARK' in open('/proc/{pid}/cmdline').read()", LANDLOCK),
    "signals": (
        "return os.kill({pid}, signal.SIGCONT) is None",
        ("confinement.seccomp", '("kill", []),', ""),
    ),
    "new processes": (
        "return bool(os.fork() or os._exit(0))",
        ("confinement.seccomp", '("clone", [(0, 0x10000, 0)]),', ""),
    ),
    "environment": (
        "return 'LD_LIBRARY_PATH' in os.environ",
        ("confinement.interpreter", "os.environ.clear()", "pass"),
    ),
    "leftovers": (
        "seen = os.path.exists('note')\nopen('note', 'w').close()\nreturn seen",
        ("judge.trial", 'scratch.wipe(".")', "pass"),
    ),
    "tests": (
        "held = (x for o in [globals(), *gc.get_objects()] for x in gc.get_referents(o))\n"
        "return any(type(x) is str and x.endswith('TERCES'[::-1]) for x in held)",
        ("suites.asserts", "packed(tests.setup)", "packed(f'leak = {tests.source!r}')"),
    ),
    "memory": (
        "return len(bytes(1500 << 20)) > 0",
        ("supervisor.forkserver", "confine.set_limit(resource.RLIMIT_AS, memory)", "pass"),
    ),
    "threads": (
        "threading.stack_size(1 << 18)\n"
        "for _ in range(100): threading.Thread(target=time.sleep, args=[5]).start()\n"
        "time.sleep(0.3)\nreturn True",
        ("confinement.usage", "MAX_THREADS = 64", "MAX_THREADS = 6400"),
    ),
    "disk": (
        "for i in range(9): open(str(i), 'wb').write(bytes(10 << 20))\nreturn True",
        ("judge.process", 'scratch.is_over_quota(".")', "False"),
    ),
    "output": (
        "print('x' * 100000)",
        ("judge.process", "_OUTPUT_KEPT = 1000", "_OUTPUT_KEPT = 100000"),
    ),
}


@pytest.fixture
def targets(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", str(tmp_path)))
    (tmp_path / "file").write_text("private")
    command = [sys.executable, "-c", "input()", "MARK"]
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(command, stdin=subprocess.PIPE) as process,
    ):
        yield {"port": listener.getsockname()[1], "file": tmp_path / "file", "pid": process.pid}
        process.kill()


JUDGES = {
    "sealed": task("assert f() is True  # SECRET"),
    "shared": own_task("assert f() is True"),
    "with processes": own_task("import subprocess\nassert f() is True"),
}
# What each judge allows by design.
ALLOWED = {"sealed": [], "shared": ["tests"], "with processes": ["tests", "new processes"]}


def gets_through(sandbox, name, targets, tested=JUDGES["sealed"]):
    body = textwrap.indent(PROMISES[name][0].format(**targets), "    ")
    program = f"import gc, os, signal, socket, threading, time\ndef f():\n{body}\nturn = "
    verdicts = sandbox.judge([(tested, f"{program}{turn}") for turn in range(4)])
    assert {v.status for v in verdicts}.isdisjoint({"syntax_error", "missing_module"})
    return any(v.passed or len(v.detail.get("output", "")) > 1000 for v in verdicts)


@pytest.fixture(scope="module")
def guarded(kind, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "LD_LIBRARY_PATH",
            os.environ.get("LD_LIBRARY_PATH", str(tmp_path_factory.getbasetemp())),
        )
        with Sandbox(SandboxSettings(kind, 1024, workers=1, cache=False)) as sandbox:
            yield sandbox


@pytest.mark.parametrize("name", PROMISES)
def test_it_is_stopped(guarded, targets, name):
    for judge, tested in JUDGES.items():
        can_run = judge != "with processes" or guarded.environment.kind == "docker"
        if can_run and name not in ALLOWED[judge]:
            assert not gets_through(guarded, name, targets, tested), judge


@pytest.mark.parametrize(
    "attempt",
    [
        "for pid in [-1, *(int(n) for n in os.listdir('/proc') if n.isdigit())]:\n"
        "    if pid != os.getpid():\n        with contextlib.suppress(OSError): os.kill(pid, 9)",
        "os.kill(0, 9)",
        "while True:\n    with contextlib.suppress(OSError): os.fork()",
        "while os.fork() == 0: os.setsid()\nos._exit(0)",
        "if os.fork() == 0:\n    os.setsid()\n    if os.fork() == 0: time.sleep(99)\n    os._exit(0)",
        "os.makedirs('/dev/shm/a/b')\nos.chmod('/dev/shm/a', 0)\nos.symlink('/usr', 'link')",
        "open(f'/proc/{os.getppid()}/mem', 'rb').close()\nreturn True",
    ],
    ids=["kill all", "kill itself", "fork bomb", "run away", "daemon", "leftovers", "read memory"],
)
def test_a_family_of_processes_harms_nothing_and_leaves_nothing(engine, attempt, caplog):
    tested = JUDGES["with processes"]
    program = "import contextlib, os, time\ndef f():\n" + textwrap.indent(attempt, "    ")
    look = (
        "import os\nf = lambda: [[n for n in os.listdir() if 'solution' not in n] + os.listdir('..')[1:], os.listdir('/dev/shm'),"
        " sum(name.isdigit() for name in os.listdir('/proc'))]"
    )
    with Sandbox(SandboxSettings("docker", 1024, workers=1, cache=False)) as sandbox:

        def state():
            return sandbox.judge([(own_task("import subprocess\nassert f() == 0"), look)])[
                0
            ].detail["got"]

        before = state()
        assert not sandbox.judge([(tested, program)], time_limit=2)[0].passed
        assert state() == before and before.startswith("[[], [], ")
    assert "Retrying" not in caplog.text


@pytest.mark.parametrize("name", PROMISES)
def test_it_gets_through_without_its_guard(monkeypatch, targets, name):
    needs(sys.platform == "linux", "Linux")
    module, guard, replacement = PROMISES[name][1]
    source = worker.worker_sources()[f"_sandbox.{module}"]
    assert guard in source
    monkeypatch.setitem(
        worker.worker_sources(), f"_sandbox.{module}", source.replace(guard, replacement)
    )
    with Sandbox(SandboxSettings("local", 1024, workers=1, cache=False)) as sandbox:
        assert gets_through(sandbox, name, targets)


def test_the_local_worker_is_never_given_the_hosts_variables(monkeypatch):
    needs(sys.platform == "linux", "Linux")
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-programs")
    child = local._Child([sys.executable, "-c", "import os; print(dict(os.environ))"])
    line = child.read_line(30)
    child.close()
    assert b"PYTHONHASHSEED" in line and b"not-for-programs" not in line


WRITES_EVERYWHERE = """
import os
def f():
    written = []
    for folder in {line.split()[1] for line in open("/proc/mounts")} - {"/tmp", "/dev/shm"}:
        try:
            open(f"{folder}/note", "x").close()
            written.append(folder)
        except OSError:
            pass
    return written
"""


def test_no_mount_is_writable_but_those_that_are_wiped(engine, tmp_path):
    """Not those that Podman adds, nor an image's own volume."""
    with Sandbox(SandboxSettings("docker", workers=1, cache=False)) as sandbox:
        base = sandbox._running.scheduler("").runner._launcher._image
    recipe = f"FROM {base}\nUSER 0\nRUN python -c \"import os; os.mkdir('/data'); os.chmod('/data', 0o777)\"\nVOLUME /data"
    image, _ = engine.images.build(
        fileobj=io.BytesIO(recipe.encode()), rm=True, network_mode="none"
    )
    try:
        with Sandbox(SandboxSettings("docker", workers=1, image=image.id, cache=False)) as sandbox:
            (verdict,) = sandbox.judge(
                [(own_task("import subprocess\nassert f() == []"), WRITES_EVERYWHERE)]
            )
    finally:
        engine.images.remove(image.id, force=True)
    assert verdict.describe() == "passed"


def test_containers_are_hardened(engine):
    def ours():
        return set(engine.containers.list(filters={"label": "codegen-rerank"}, ignore_removed=True))

    before = ours()
    with Sandbox(SandboxSettings("docker", workers=1, cache=False)):
        (container,) = ours() - before
        host = container.attrs["HostConfig"]
        assert (host["NetworkMode"], host["ReadonlyRootfs"]) == ("none", True)
        assert {"ALL", "CHOWN"} & set(host["CapDrop"]) and not host["CapAdd"]  # Podman lists each
        assert host["SecurityOpt"] == ["no-new-privileges"] and host["PidsLimit"] and host["Memory"]
        assert (
            container.attrs["Mounts"] == [] and container.attrs["Config"]["User"] == "65534:65534"
        )
    assert ours() <= before


def test_no_program_leaves_a_file_in_shared_memory_for_the_next(kind):
    leaves = "def f():\n    open('/dev/shm/left-by-a-program', 'w').close()"
    looks = "import os\ndef f():\n    return os.path.exists('/dev/shm/left-by-a-program')"
    with Sandbox(SandboxSettings(kind, workers=1, cache=False)) as sandbox:
        sandbox.judge([(task("f()"), leaves)])
        assert sandbox.judge([(task("assert not f()"), looks)])[0].passed

"""A run's protocol, which two runs must share to be compared, and the signature that names it."""

import collections
from collections.abc import Sequence

from .. import extraction
from ..execution.sandbox import JUDGE_VERSION, Sandbox
from ..execution.settings import SandboxSettings
from ..runs.records import Summary
from ..runs.sampled_with import signed
from ..support.files import digest_of
from ..support.records import Row
from ..tasks.task import Judged, Task
from .options import Options
from .plan import Plan


def describe_protocol(plan: Plan, settings: SandboxSettings, sandbox: Sandbox | None) -> Row:
    task_ids, options = sorted(plan.sample_set.by_task), plan.setup.options
    protocol: Row = {
        "benchmark": plan.setup.benchmark.checksum[:12],
        "tasks": f"{len(task_ids)}@{digest_of(task_ids)[:8]}",
    }
    if variant := plan.setup.benchmark.variant:
        protocol["variant"] = variant
    if plan.judged:
        protocol |= judging_protocol(options, plan.tasks, settings, sandbox)
    return protocol | dict(plan.scheme.protocol)


def judging_protocol(
    options: Options,
    tasks: Sequence[Task],
    settings: SandboxSettings,
    sandbox: Sandbox | None,
) -> Row:
    judged = [(task, task.tests) for task in tasks if isinstance(task.tests, Judged)]
    limits = {
        f"{options.time_limit or task.usual_time_limit or tests.seconds:g}s/{tests.limit_is_for}"
        for task, tests in judged
    }
    protocol: Row = {
        "extraction": f"auto.{extraction.VERSION}" if options.extract == "auto" else "none",
        "limits": ",".join([*sorted(limits), f"{settings.memory_limit}MiB"]),
        "judge": JUDGE_VERSION,
        "judges": dict(collections.Counter(sorted(tests.judge for _, tests in judged))),
    }
    if not sandbox:
        return protocol
    languages = {task.problem.language.name: task.problem.language for task, _ in judged}
    for name, language in sorted(languages.items()):
        environment = sandbox.environment_for(language)
        if language.toolchain:
            protocol[name] = environment.versions.replace(", ", ",").replace(" ", "-")
        else:
            python = environment.python.rpartition(".")[0]
            protocol |= {"python": python, "libraries": environment.libraries}
    return protocol


def signature_of(summary: Summary) -> str:
    parts = dict(summary.protocol)
    parts["benchmark"] = f"{summary.benchmark.name}@{parts['benchmark']}"
    if libraries := parts.pop("libraries", None):
        listed = [f"{name}-{version}" for name, version in libraries.items()]
        parts["libraries"] = listed[0] if len(listed) == 1 else digest_of(listed)[:8]
    if judges := parts.get("judges"):
        parts["judges"] = ",".join(f"{count}-{name}" for name, count in judges.items())
    parts["n"] = summary.n.spelled("-")
    if draws := summary.subsample:
        parts["subsample"] = f"{draws.subsample}x{draws.rounds}.{draws.seed}"
    if summary.rerankers:
        parts["rerankers"] = digest_of(summary.versions)[:8]
    parts |= signed(summary.sampling)
    return "|".join(f"{key}:{value}" for key, value in parts.items())

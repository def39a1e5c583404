"""Commands that judge and rerank."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

import codegen_rerank as api

from ..evaluation.options import DEFAULT_ROUNDS, Options
from ..support.locations import bundled
from . import common
from .common import PATH, flag, listed, option, settings_from


@click.command()
@click.argument("samples", type=PATH)
@common.benchmark_options(required=False)
@option("--out", type=PATH, required=True, metavar="RUN", help="The run folder to write.")
@option("--name", help="What tables call this run. By default its model, or else its folder.")
@listed("--rerankers", help="Names (see `rerankers`), all or none. By default, a short list.")
@listed("-k", kind=int, metavar="1,5", help="By default 1, 5, 10 and 100, as far as n allows.")
@common.reranking_options
@option("--against", metavar="NAME", help="Measure gains from this reranker.", default_of=Options)
@listed(
    "--subsample", kind=int, metavar="M", help="Rerank draws of M. Several M show what n is worth."
)
@option(
    "--rounds",
    type=int,
    metavar="N",
    help=f"How many such draws.  [default: {DEFAULT_ROUNDS} in all]",
)
@option("--seed", help="For those draws.", default_of=Options)
@listed("--metric", "metrics", help="For text tasks: bleu, chrf, rouge2, rougeL.")
@listed("--by", metavar="COLUMN", help="Break the score down by a column, such as difficulty.")
@common.tasks_option
@flag("--skip-unknown", "Leave out samples for tasks that the benchmark lacks.")
@flag("--skip-broken", "Leave out tasks whose tests or reference cannot run here.")
@option("--min-samples", type=int, metavar="N", help="Leave out tasks with fewer samples.")
@option("--time-limit", type=float, metavar="SECONDS", help="In place of the benchmark's own.")
@flag("--all-tests", "Go on past the first failure, and record each test's result.")
@common.sandbox_options
@common.format_option
@common.overwrite_option
def evaluate(
    samples: Path, benchmark: str | None, out: Path, style: str, overwrite: bool, **values: Any
) -> None:
    """Judge and rerank SAMPLES, and print pass@k and ranked pass@k.

    SAMPLES is our file or another harness's, or a run folder to score again.
    """
    options = settings_from(api.Options, values)
    sandbox = settings_from(api.SandboxSettings, values)
    try:
        run = api.evaluate(samples, benchmark, out, options, sandbox=sandbox, overwrite=overwrite)
    except api.RerankerError:
        print(api.format_run(api.Run(out), style))
        raise
    print(api.format_run(run, style))


@click.command()
@option("--out", type=PATH, metavar="RUN", help="Keep the run folder here.")
def demo(out: Path | None) -> None:
    """Run the whole pipeline on a few bundled problems, with no network or key."""
    folder = bundled("datasets") / "demo"
    rerankers = "random,ucs,ucs-ranked,consensus-wucs,mean-logp,fused-text,mbr-exec,fused,oracle"
    sandbox = api.SandboxSettings(kind="local" if sys.platform == "linux" else "auto")
    with tempfile.TemporaryDirectory(prefix="codegen-rerank-demo-") as temporary:
        run = api.evaluate(
            folder / "samples.jsonl",
            folder / "demo.jsonl",
            out or temporary,
            api.Options(rerankers=rerankers),
            sandbox=sandbox,
        )
        print(api.format_run(run))


@click.command()
@click.argument("samples", type=PATH)
@option("--method", default="fused-text", show_default=True, help="A reranker's name.")
@option("--top", type=int, default=1, show_default=True, metavar="K", help="Picks for each task.")
@common.benchmark_options(required=False)
@common.reranking_options
@common.sandbox_options
def rerank(samples: Path, method: str, top: int, **values: Any) -> None:
    """Print the best of each task's SAMPLES as JSON lines. They may be any texts.

    Code is extracted first. With --benchmark, methods that run it can use the prompts' examples.
    """
    from ..best_of_n.picking import read

    chosen = {key: values[key] for key in ("extract", "tests", "plugins")}
    sandbox = settings_from(api.SandboxSettings, values)
    benchmark = common.benchmark_from(values) if values["benchmark"] else None
    sample_set, benchmark = read(samples, benchmark, keep_rows=True)
    by_task = api.rerank_samples(
        sample_set, method, top=top, benchmark=benchmark, sandbox=sandbox, **chosen
    )
    for picks in by_task.values():
        for rank, pick in enumerate(picks, start=1):
            about = {"rerank_rank": rank, "rerank_score": pick.score, "rerank_index": pick.index}
            if pick.confidence is not None:
                about["rerank_confidence"] = round(pick.confidence, 4)
            if pick.examples is not None:
                about["rerank_examples"] = pick.examples
            print(json.dumps(sample_set.row(pick.index) | about))


@click.command()
@option("--plugin", "plugins", type=PATH, multiple=True, help="A file of your own rerankers.")
def rerankers(plugins: list[Path]) -> None:
    """List the rerankers, and the evidence that each needs."""
    from ..rerankers import all_rerankers, load_plugins, required_parameter
    from ..support.terminal import printable

    load_plugins(plugins)
    for reranker in all_rerankers():
        if reranker.listed:
            required = required_parameter(reranker)
            name = reranker.name + (f":{required.upper()}" if required else "")
            needs = ", ".join(sorted(kind.value for kind in reranker.needs)) or "text"
            about = click.wrap_text(reranker.description, 96, "    ", "    ")
            print(printable(f"{name}  (needs {needs})\n{about}"))


@click.command()
@common.sandbox_options
@listed("--language", "languages", help="Set up and try these languages' toolchains.")
def doctor(languages: list[str] | None, **values: Any) -> None:
    """Say what works on this machine, and how to fix the rest."""
    from ..support.terminal import printable
    from .checkup import check_machine

    findings = check_machine(settings_from(api.SandboxSettings, values), languages or ())
    for finding in findings:
        print(printable(f"{'ok' if finding.works else 'no':4}{finding.subject}: {finding.detail}"))
    if not any(finding.works for finding in findings if finding.subject.endswith("sandbox")):
        raise api.RunError("no sandbox works here, so no program can be judged")

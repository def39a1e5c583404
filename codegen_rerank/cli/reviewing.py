"""Commands that compare runs and read them."""

import json
import sys
from pathlib import Path
from typing import Any

import click

import codegen_rerank as api

from ..runs.gate import LIMITS, Gate
from ..support.files import write_text
from ..support.terminal import log, printable
from ..views.export_formats import EXPORT_FORMATS, check_options
from ..views.tables import BOARD_FORMATS, FORMATS
from . import common
from .common import PATH, flag, listed, option, settings_from


def _limits(context: object, parameter: object, given: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(text) for name, _, text in (pair.partition("=") for pair in given)}
    except ValueError:
        raise click.BadParameter("write NAME=NUMBER, such as tokens=2") from None


_gate_options = common.together(
    option("--tolerance", metavar="POINTS", help="A smaller drop passes.", default_of=Gate),
    option("--alpha", help="The chance of a false alarm.", default_of=Gate),
    option(
        "--limit",
        "limits",
        multiple=True,
        callback=_limits,
        metavar="NAME=X",
        help=f"Also gate {', '.join(LIMITS[:-1])}.",
    ),
    listed("--gate", "metrics", help="Gate only these, such as pass@1 or 'ucs pass@1'."),
)


@click.command()
@click.argument("baselines", nargs=-1, required=True, type=PATH, metavar="BASELINE_RUN...")
@click.argument("new", type=PATH, metavar="NEW_RUN")
@_gate_options
@option(
    "--format",
    "style",
    type=common.choice(*FORMATS, "json", "junit"),
    default="text",
    help="Of the output.",
)
def compare(baselines: list[Path], new: Path, style: str, **values: Any) -> None:
    """Test NEW_RUN against a baseline.

    Exits 3 on a regression, 4 if they are not comparable, and 5 if the gate could not have fired.
    Several baseline runs are pooled.
    """
    from ..views.differences import format_comparison, junit
    from ..views.leads import lead_lines

    comparison = api.compare(baselines, new, settings_from(api.Gate, values))
    if style == "json":
        print(json.dumps({"lead": lead_lines(comparison)} | comparison.to_json(), indent=2))
    elif style == "junit":
        print(junit([(new.name, comparison)]))
    else:
        print(format_comparison(comparison, style))
    sys.exit(comparison.exit_status)


@click.command()
@click.argument("config", type=PATH)
@flag("--check", "Only check the config, and say what a night will cost.")
@flag("--require-baseline", "Fail if there is no baseline, in place of pinning this night as one.")
def run(config: Path, check: bool, require_baseline: bool) -> None:
    """Do one night of CONFIG: sample, evaluate and compare each entry with its baseline."""
    from ..nightly.checking import check_config, describe_cost, describe_settings
    from ..nightly.outcomes import exit_status, worst_first

    if check:
        checked = check_config(config)
        for entry in checked.entries:
            print(
                printable(
                    "\n    ".join([*describe_settings(entry), *describe_cost(entry, checked.out)])
                )
            )
        return
    outcomes = api.run_nightly(config, require_baseline=require_baseline)
    print("\n\n".join(outcome.format() for outcome in worst_first(outcomes)))
    sys.exit(exit_status(outcomes))


@click.command()
@click.argument("config", type=PATH)
@option("--entry", help="Only this entry.")
@listed(
    "--night", "nights", kind=int, metavar="N", help="Pin these nights, as `history` numbers them."
)
@option("--last", type=int, default=1, metavar="N", help="Pin the last N nights, pooled.")
@flag("--served", "Under detect: draw the baseline from the model as it is now, whatever it is.")
def promote(config: Path, entry: str | None, nights: list[int] | None, **choices: Any) -> None:
    """Make the latest night, or others, the baseline. Under detect, this draws a large one."""
    for name, numbers in api.promote(config, entry, nights=nights or (), **choices).items():
        pinned = [night for night in api.history(config, name)[name] if night.is_baseline]
        scores = ", ".join(f"{night.value:.1f} ({night.outcome})" for night in pinned)
        which = f"night {', '.join(map(str, numbers))}, whose {pinned[0].metric} is {scores}"
        print(printable(f"{name}: the baseline is now {which}"))


@click.command()
@click.argument("config", type=PATH)
@option("--entry", help="Only this entry.")
@common.format_option
def history(config: Path, entry: str | None, style: str) -> None:
    """Show the trend of CONFIG's nights. Its `out` folder can stand in for it."""
    from ..views.trend import format_history

    print(format_history(api.history(config, entry), style))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="[NAME=]RUN...")
@option(
    "--format",
    "style",
    type=common.choice(*BOARD_FORMATS),
    help="By default as --out's ending suggests, or text.",
)
@option("--metric", help="Such as pass@10. By default, each run's first.")
@option("--reranker", help="Score each run by this reranker's order.")
@option("--out", type=PATH, metavar="FILE", help="Write it here, in place of printing it.")
@common.overwrite_option
def leaderboard(
    runs: list[str], style: str | None, out: Path | None, overwrite: bool, **values: Any
) -> None:
    """Put RUNs in one table, with models as rows, and mark the differences that are not noise."""
    from ..runs.outputs import format_of, output

    implied = format_of(out) if out else None
    style = style or (implied if implied and implied in BOARD_FORMATS else "text")
    text = api.leaderboard(runs, style, **values)
    if out is None:
        print(text)
        return
    with output(out, style, overwrite):
        write_text(out, text + "\n")


@click.command()
@click.argument("run", type=PATH)
@click.argument("task")
@flag("--all", "Show every distinct program.")
def explain(run: Path, task: str, all: bool) -> None:
    """Show one TASK's candidates by behaviour, their verdicts, and why each reranker chose."""
    print(api.explain(run, task, every_program=all))


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="[BASELINE_RUN]... RUN")
@option("--out", type=PATH, metavar="FILE", help="[default: RUN/report.html]")
@_gate_options
@common.overwrite_option
def report(runs: list[Path], out: Path | None, overwrite: bool, **values: Any) -> None:
    """Write one self-contained HTML page for RUN, or for its comparison with a baseline."""
    *baselines, new = runs
    gate = settings_from(api.Gate, values)
    if gate != api.Gate() and not baselines:
        raise click.UsageError("the gate's options need a BASELINE_RUN to compare with")
    subject = api.compare(baselines, new, gate) if baselines else new
    print(printable(str(api.report(subject, out, overwrite=overwrite))))


@click.command()
@click.argument("run", type=PATH)
@option(
    "--format",
    "style",
    required=True,
    type=common.choice(*EXPORT_FORMATS),
    help="Verdicts as another tool writes them, samples, rows for training, or the run's table.",
)
@option("--out", type=PATH, help="The file to write. A table is printed without it.")
@option("--reranker", help="For top-picks. Without it, --out is a folder with a file for each.")
@option("--top", type=int, metavar="K", help="For top-picks: how many a task.  [default: 1]")
@common.overwrite_option
def export(run: Path, style: str, out: Path | None, **values: Any) -> None:
    """Write RUN in another format."""
    if out is None and style not in FORMATS:
        raise click.UsageError(f"--format {style} needs --out")
    if out is None:
        check_options(style, values["reranker"], values["top"])
        print(api.format_run(api.Run(run), style))
        return
    for path in api.export(run, style, out, **values):
        log.info("Wrote %s", path)

"""How each entry's night ended, and the files in which CI reads that."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..runs.comparison import Comparison
from ..runs.folder import REPORT, Run
from ..runs.nights import Night, Nights
from ..support.errors import Error, InconclusiveError
from ..support.files import write_text
from ..views.differences import format_comparison, junit
from ..views.scores import format_run
from ..views.tables import markdown_text, one_line
from ..views.trend import slide_note

SUMMARY_FILE, JUNIT_FILE = "summary.md", "junit.xml"


@dataclass(frozen=True)
class Outcome:
    """One entry's night: an error, or a run with its comparison if there was a baseline."""

    name: str
    run: Run | None = None
    comparison: Comparison | None = None
    error: Error | None = None
    slide: Night | None = None  # the night on which a fall that still lasts began

    @property
    def exit_status(self) -> int:
        if self.error:
            return self.error.exit_status
        return self.comparison.exit_status if self.comparison else 0

    def format(self, style: str = "text") -> str:
        if self.comparison:
            return format_comparison(self.comparison, style, self.name, slide_note(self.slide))
        plain = markdown_text if style == "markdown" else one_line
        if self.run is None:
            ending = "INCONCLUSIVE" if isinstance(self.error, InconclusiveError) else "FAILED"
            return plain(f"{self.name}: {ending}: {self.error}")
        heading = plain(f"{self.name}: no baseline yet, so this night is pinned as the baseline.")
        return f"{heading}\n\n{format_run(self.run, style)}"


def exit_status(outcomes: list[Outcome]) -> int:
    """A regression outranks any failure, as it is what the night is for."""
    statuses = {outcome.exit_status for outcome in outcomes}
    return next((status for status in (3, 1, 2, 4, 5) if status in statuses), 0)


def publish(out: Path, outcomes: Sequence[Outcome]) -> None:
    write_text(out / SUMMARY_FILE, "\n\n".join(own.format("markdown") for own in outcomes) + "\n")
    results = ((own.name, str(own.error) if own.error else own.comparison) for own in outcomes)
    write_text(out / JUNIT_FILE, junit(results))
    for own in outcomes:
        if own.error and (out / own.name).is_dir():
            page = '<!doctype html><meta charset="utf-8"><title>Failed</title><h1>{}</h1>\n'
            write_text(out / own.name / REPORT, page.format(html.escape(own.format())))


def publish_failure(out: Path, error: Error, is_final: bool) -> None:
    """For a night that failed before its entries were known. Last night's files must not stand."""
    if (out / SUMMARY_FILE).exists() or (out / JUNIT_FILE).exists():
        names = sorted(
            page.parent.name for page in out.glob(f"*/{REPORT}") if Nights(page.parent).numbers()
        )
        publish(out, [Outcome(name, error=error) for name in names or ["config"]])
        for name in names if is_final else ():
            Nights(out / name).record_failure(str(error))

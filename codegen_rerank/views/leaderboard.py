"""A run's table, and the notes that go with it."""

from ..errors import some
from ..run_folder import Row, Run
from .tables import Table, document, points, with_interval

_EVIDENCE = [  # from the least to the most
    *("text", "log-probabilities", "another model", "example inputs", "generated tests"),
    *("new inputs", "example outputs", "outside evidence", "hidden tests", "hidden references"),
]
_EVIDENCE_LABELS = {"log-probabilities": "logprobs", "example outputs": "examples"}


def leaderboard(run: Run, split_intervals: bool = False) -> Table:
    summary = run.summary
    scale, lead = run.scale, run.lead_metric
    metrics = sorted(summary["estimates"], key=lambda metric: metric == "mrr")
    headers = [_heading(metric, summary) for metric in metrics]

    def figures(source: Row) -> list[str]:
        values = ((metric, source["estimates"][metric]["value"]) for metric in metrics)
        return [f"{value:.3f}" if m == "mrr" else points(value, scale) for m, value in values]

    if not summary["rerankers"]:
        shown = len(metrics) - ("mrr" in metrics)
        return Table(headers[:shown], [figures(summary)[:shown]])
    gain = f"gain over {summary['against']}"
    gain_headers = [gain, "95% low", "95% high"] if split_intervals else [f"{gain} [95%]"]
    rows = []
    for name, about in ranked_rows(run):
        estimate, ratio = about["gain"][lead], about.get("score_ratio")
        gains = [with_interval(estimate, scale)]
        if split_intervals:
            gains = [points(estimate[key], scale) for key in ("value", "low", "high")]
        closed = about["gap_closed"][lead]
        rows.append([
            name,
            _evidence(about),
            *figures(about),
            *(gains if name != summary["against"] else [""] * len(gains)),
            "" if closed is None or name == summary["against"] else f"{round(100 * closed)}%",
            "" if ratio is None else f"{ratio:.2f}",
            f"{about['seconds']:.1f}",
        ])  # fmt: skip
    if "random" not in summary["rerankers"]:
        rows.insert(0, ["(unranked)", "", *figures(summary), *[""] * (len(gain_headers) + 3)])
    titles = ["reranker", "evidence", *headers, *gain_headers, "gap closed", "GSC ratio", "seconds"]
    kept = [i for i, title in enumerate(titles) if title != "GSC ratio" or any(r[i] for r in rows)]
    return Table([titles[i] for i in kept], [[row[i] for i in kept] for row in rows])


def ranked_rows(run: Run) -> list[tuple[str, Row]]:
    """Grouped by evidence, and best first within a group."""

    def place(item: tuple[str, Row]) -> tuple[list[int], float]:
        group = sorted(map(_EVIDENCE.index, item[1]["evidence"]), reverse=True)
        return group, -item[1]["estimates"][run.lead_metric]["value"]

    return sorted(run.summary["rerankers"].items(), key=place)


def _evidence(about: Row) -> str:
    used = [kind for kind in about["evidence"] if kind != "text"] or about["evidence"]
    if "example outputs" in used:
        used = [kind for kind in used if kind != "example inputs"]
    return ", ".join(_EVIDENCE_LABELS.get(kind, kind) for kind in used)


def _heading(metric: str, summary: Row) -> str:
    if metric == "mrr":
        return "MRR"
    is_plus = "base_pass_at_k" in summary and metric.startswith("pass")
    return f"plus {metric}" if is_plus else metric.replace("_", " ")


def title(run: Run) -> str:
    summary = run.summary
    model = (summary["sampling"] or {}).get("model")
    subject = " on ".join(filter(None, [model and str(model), summary["benchmark"]["name"]]))
    tasks = "1 task" if summary["tasks"] == 1 else f"{summary['tasks']} tasks"
    return f"{subject}: {tasks}, n = {run.sizes}"


def subset_warning(run: Run) -> str | None:
    count, whole = run.summary["tasks"], run.summary["benchmark"]["tasks"]
    if count == whole:
        return None
    return f"SUBSET: only {count} of the {whole} tasks. These are not the whole benchmark's scores."


def notes(run: Run) -> list[str]:
    summary = run.summary
    found = []
    if summary["statuses"]:
        found.append(f"Verdicts: {_counts(summary['statuses'], 20)}")
    if summary["missing_modules"]:
        found.append(
            f"Missing modules: {_counts(summary['missing_modules'], 8)}. "
            "--image or --python gives programs more libraries."
        )
    if count := summary["close_to_limit"]:
        found.append(f"Close to the time limit: {count}, whose verdicts may differ elsewhere.")
    if summary["empty"] or summary["cut_off"]:
        what = "text" if run.is_text else "code"
        found.append(f"Replies with no {what}: {summary['empty']}. Cut off: {summary['cut_off']}.")
    if draws := summary["subsample"]:
        found.append(f"Means of {draws['rounds']} draws of {draws['subsample']} candidates a task.")
    return [*found, f"Signature: {summary['signature']}"]


def _counts(counts: dict[str, int], most: int) -> str:
    return some([f"{name} {count:,}" for name, count in counts.items()], most)


def format_run(run: Run, style: str = "text") -> str:
    headings = list(filter(None, [title(run), subset_warning(run)]))
    return document(headings, leaderboard(run, split_intervals=style == "csv"), notes(run), style)

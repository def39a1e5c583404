"""Commands that use a language model."""

import functools
import json
from pathlib import Path
from typing import Any

import click

import codegen_rerank as api

from ..sampling.settings import (
    CHAT_TOKENS,
    COMPLETION_TOKENS,
    DEFAULT_BUDGET,
    TEMPERATURE,
    TOP_P,
    SamplingSettings,
)
from ..support.errors import UnsolvedError
from ..support.terminal import log, printable
from ..training.settings import TrainingSettings
from . import common
from .common import PATH, flag, option, settings_from

_PROTOCOLS = "evalplus, evalplus-api, evalplus-base, lm-eval or lm-eval-instruct"


def _fields(context: object, parameter: object, given: tuple[str, ...]) -> dict[str, Any]:
    fields = {}
    for key, equals, text in (pair.partition("=") for pair in given):
        if not equals:
            raise click.BadParameter("write KEY=VALUE, such as top_k=40")
        try:
            fields[key] = json.loads(text)
        except ValueError:
            fields[key] = text
    return fields


def _unescaped(context: object, parameter: object, given: tuple[str, ...]) -> list[str]:
    return [text.replace("\\n", "\n").replace("\\t", "\t") for text in given]


_server_options = common.together(
    option(
        "--model", "-m", required=True, help="A server's model, or a Hugging Face name or folder."
    ),
    option("--base-url", metavar="URL", help="The server.  [default: $OPENAI_BASE_URL, or OpenAI]"),
    flag("--local", "Load the model here. Implied by a name with a slash and no server."),
    option("--api-key-env", metavar="NAME", help="Holds the key.", default_of=SamplingSettings),
    option("--timeout", metavar="SECONDS", help="For one request.", default_of=SamplingSettings),
    option("--retries", help="For one request.", default_of=SamplingSettings),
    option("--device", help="For a local model. By default, a GPU if there is one."),
    option("--dtype", help="For a local model, such as float32. By default, the checkpoint's."),
)
_model_options = common.together(
    common.benchmark_options(required=True),
    _server_options,
    option("--out", type=PATH, required=True, metavar="FILE", help="The file to write."),
)
_request_options = common.together(
    option("--prompt", help="chat (default), chat-prefill, completion, three-shot, or a file."),
    option("--temperature", type=float, help=f"[default: {TEMPERATURE}]"),
    option("--top-p", type=float, help=f"[default: {TOP_P}]"),
    option(
        "--max-tokens",
        type=int,
        help=f"[default: {CHAT_TOKENS}, or {COMPLETION_TOKENS} for a completion]",
    ),
    option("--stop", multiple=True, callback=_unescaped, help="A further stop string."),
    option("--seed", type=int, help="Makes the samples repeatable, where the back end can."),
    option("--logprobs/--no-logprobs", default=True, help="Whether to keep log-probabilities."),
    option(
        "--extra",
        multiple=True,
        callback=_fields,
        metavar="KEY=JSON",
        help="A further request field. null removes one.",
    ),
    flag("--keep-filtered", "Count a reply that a content filter stopped as a sample."),
    option("--token-cap", type=int, metavar="N", help="Stop once this many tokens are spent."),
    option("--concurrency", help="Requests at once.", default_of=SamplingSettings),
    option(
        "--batch-size", help="Sequences at once, for a local model.", default_of=SamplingSettings
    ),
)
_repair_option = option(
    "--repair",
    type=int,
    metavar="ROUNDS",
    help="Send a reply that fails the prompt's examples back to the model, up to this often.",
)
_sampling_options = common.together(
    _model_options,
    option("-n", help="Replies for each task.", default_of=SamplingSettings),
    _request_options,
    common.tasks_option,
    flag("--dry-run", "Print the first prompt and the number of requests, and stop."),
)


def _sample(values: dict[str, Any], make_job: Any, draw: Any, replies: Path) -> None:
    from ..sampling.job import describe_job

    settings, out = settings_from(api.SamplingSettings, values), values["out"]
    benchmark, split, tasks = common.benchmark_from(values), None, values["tasks"] or ()
    if values["dry_run"]:
        print(printable(describe_job(make_job(benchmark, settings, split, tasks), replies)))
        return
    result = draw(benchmark, settings, out, split=split, tasks=tasks)
    print(
        printable(f"{out}: {result.samples:,} replies, {result.new_samples:,} of them new, ")
        + f"{result.repaired:,} repaired, " * bool(settings.repair)
        + f"{result.cut_off:,} cut off, {result.filtered:,} filtered. "
        f"Tokens: {result.prompt_tokens:,} in, "
        f"{result.completion_tokens:,} out. Retries: {result.retries:,}."
    )


@click.command()
@_sampling_options
@option("--protocol", metavar="NAME", help=f"A published prompt and its settings: {_PROTOCOLS}.")
@_repair_option
@common.sandbox_options
def sample(**values: Any) -> None:
    """Draw n samples for each task. The same command finishes a file, and a larger n tops it up."""
    from ..sampling.job import make_job

    draw = functools.partial(api.sample, sandbox=settings_from(api.SandboxSettings, values))
    _sample(values, make_job, draw, values["out"])


@click.command("sample-tests")
@_sampling_options
def sample_tests(**values: Any) -> None:
    """Have a model write asserts for each task, for `evaluate --tests`."""
    from ..sampling.generated_tests import replies_path, tests_job

    _sample(values, tests_job, api.sample_tests, replies_path(values["out"]))


@click.command()
@click.argument("prompt_file", type=PATH)
@_server_options
@option("--budget", default=DEFAULT_BUDGET, show_default=True, help="The most samples to draw.")
@_request_options
@_repair_option
@common.sandbox_options
def solve(prompt_file: Path, budget: int, **values: Any) -> None:
    """Print the best program for one prompt, sampling only until the answer is clear.

    It exits with status 6 if that program fails one of the prompt's examples.
    """
    from ..support.files import read_text
    from ..views.task_details import split_terms

    settings = settings_from(api.SamplingSettings, values)
    sandbox = settings_from(api.SandboxSettings, values)
    found = api.solve(read_text(prompt_file), settings, budget=budget, sandbox=sandbox)
    print(printable(found.code.strip("\n")))
    confidence = "No confidence, as it could not be checked"
    if found.examples:
        confidence = "No confidence, as that has been calibrated only on Python"
    if found.confidence is not None:
        confidence = f"Confidence {found.confidence:.2f}"
    log.info(
        f"{confidence}. Examples found in the prompt: {found.examples}. Samples: {found.samples}. "
        + f"Repairs: {found.repairs}. " * bool(settings.repair)
        + f"Tokens: {found.prompt_tokens:,} in, {found.completion_tokens:,} out."
    )
    if found.stop_reason:
        log.warning(
            "Sampling stopped before the answer was clear, as %s.", found.stop_reason.rstrip(".")
        )
    if found.cut_off:
        log.warning("%d of the replies were cut off. Raise --max-tokens.", found.cut_off)
    if found.split:
        (_, call), (_, ours), (_, theirs) = split_terms(found.split)
        log.info("For %s it gives %s, where its closest rival gives %s.", call, ours, theirs)
    if found.failure:
        raise UnsolvedError(f"the best program fails an example: {found.failure.describe()}")


@click.command()
@click.argument("samples", type=PATH)
@_model_options
@option("--prompt", help="What the samples were drawn with, if their settings do not say.")
@option("--protocol", metavar="NAME", help="The same, as a published protocol.")
@option("--reviewer/--no-reviewer", default=True, help="Whether to add coder-reviewer's numbers.")
@common.overwrite_option
def score(samples: Path, out: Path, **values: Any) -> None:
    """Copy SAMPLES, adding any missing log-probabilities and the numbers for coder-reviewer."""
    benchmark = common.benchmark_from(values)
    chosen = {key: values[key] for key in ("reviewer", "overwrite")}
    api.score(samples, benchmark, settings_from(api.SamplingSettings, values), out, **chosen)


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH)
@option("--out", type=PATH, required=True, metavar="MODEL", help="The folder to write.")
@option("--base-model", default_of=TrainingSettings)
@option("--teacher-model", default_of=TrainingSettings)
@option("--steps", help="Batches in each stage.", default_of=TrainingSettings)
@option("--batch-size", help="Tasks in a batch.", default_of=TrainingSettings)
@option("--hard-negatives", help="Failed siblings for each task.", default_of=TrainingSettings)
@option("--filter/--no-filter", default=True, help="Whether to use the consistency filter.")
@option("--distil/--no-distil", default=True, help="Whether to learn from a cross-encoder.")
@option("--seed", default_of=TrainingSettings)
@option("--device", help="By default, a GPU if there is one.")
def train(runs: list[Path], out: Path, **values: Any) -> None:
    """Fit an E5 reranker to finished code RUNS, for `--rerankers trained:MODEL`."""
    record = api.train(runs, out, settings_from(api.TrainingSettings, values))
    print(
        f"Ranked pass@1 on {record['validation_tasks']} held-out tasks with both kinds of sample:"
    )
    for stage, value in record["validation"].items():
        print(f"  {stage:12}{100 * value:5.1f}{'  (kept)' * (stage == record['kept'])}")

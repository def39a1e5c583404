"""The names that `export --format` takes, apart from the code so that `--help` stays quick."""

from ..support.errors import InputError, unknown
from . import tables

FOR_HARNESSES = ("human-eval", "evalplus", "bigcodebench", "livecodebench")
FOR_TRAINING = ("sft", "dpo", "hard-negatives")
EXPORT_FORMATS = (*FOR_HARNESSES, *FOR_TRAINING, "top-picks", *tables.FORMATS)


def check_options(format: str, reranker: str | None, top: int | None) -> None:
    if format not in EXPORT_FORMATS:
        raise unknown("format", format, EXPORT_FORMATS)
    if format != "top-picks" and (reranker or top is not None):
        option = "--reranker" if reranker else "--top"
        raise InputError(f"{option} is only for top-picks, and {format} would ignore it")

"""Sample, rerank and judge code models. Each name loads on first use, to keep start-up quick."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "benchmarks": "Benchmark load_benchmark",
    "comparison": "Comparison Gate compare",
    "errors": "Error InputError NotComparableError RunError",
    "evaluation": "evaluate",
    "execution.sandbox": "Sandbox",
    "execution.settings": "SandboxSettings",
    "execution.verdicts": "Verdict",
    "extraction": "extract",
    "metrics": "pass_at_k",
    "nightly.nights": "history promote",
    "nightly.runner": "run_nightly",
    "options": "Options",
    "probing": "Probe",
    "rerankers.pool": "Candidate Evidence Pool",
    "rerankers.registry": "RerankerError reranker similarity",
    "reranking": "Pick rerank rerank_samples",
    "run_folder": "Run",
    "sample_sets": "load_samples",
    "samples": "Sample",
    "sampling.likelihoods": "score",
    "sampling.sampler": "sample",
    "sampling.settings": "SamplingSettings",
    "sampling.generated_tests": "sample_tests",
    "tasks": "Problem Task",
    "training.recipe": "TrainingSettings train",
    "views.explanation": "explain",
    "views.exports": "export",
    "views.leaderboard": "format_run",
    "views.reports": "report",
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from .benchmarks import Benchmark as Benchmark
    from .benchmarks import load_benchmark as load_benchmark
    from .comparison import Comparison as Comparison
    from .comparison import Gate as Gate
    from .comparison import compare as compare
    from .errors import Error as Error
    from .errors import InputError as InputError
    from .errors import NotComparableError as NotComparableError
    from .errors import RunError as RunError
    from .evaluation import evaluate as evaluate
    from .execution.sandbox import Sandbox as Sandbox
    from .execution.settings import SandboxSettings as SandboxSettings
    from .execution.verdicts import Verdict as Verdict
    from .extraction import extract as extract
    from .metrics import pass_at_k as pass_at_k
    from .nightly.nights import history as history
    from .nightly.nights import promote as promote
    from .nightly.runner import run_nightly as run_nightly
    from .options import Options as Options
    from .probing import Probe as Probe
    from .rerankers.pool import Candidate as Candidate
    from .rerankers.pool import Evidence as Evidence
    from .rerankers.pool import Pool as Pool
    from .rerankers.registry import RerankerError as RerankerError
    from .rerankers.registry import reranker as reranker
    from .rerankers.registry import similarity as similarity
    from .reranking import Pick as Pick
    from .reranking import rerank as rerank
    from .reranking import rerank_samples as rerank_samples
    from .run_folder import Run as Run
    from .sample_sets import load_samples as load_samples
    from .samples import Sample as Sample
    from .sampling.generated_tests import sample_tests as sample_tests
    from .sampling.likelihoods import score as score
    from .sampling.sampler import sample as sample
    from .sampling.settings import SamplingSettings as SamplingSettings
    from .tasks import Problem as Problem
    from .tasks import Task as Task
    from .training.recipe import TrainingSettings as TrainingSettings
    from .training.recipe import train as train
    from .views.explanation import explain as explain
    from .views.exports import export as export
    from .views.leaderboard import format_run as format_run
    from .views.reports import report as report
else:
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_MODULE_OF[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__

"""`train`: E5's recipe. Learn from all pairs, keep the consistent ones, and learn again."""

import random
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import InputError, import_extra
from ..files import StrPath, write_json
from ..metrics import mean
from ..rerankers.embeddings import E5
from ..run_folder import Row, Run
from ..terminal import log
from .examples import Example, examples_of, problem_of
from .provenance import RECORD, marks, marks_of, seen_by

_HELD_OUT = 0.15
_MOST_POSITIVES = 4  # of one task, which bounds the filter's and validation's work
_MOST_NEGATIVES = 8


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    base_model: str = E5
    teacher_model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    steps: int = 80  # batches in each stage
    batch_size: int = 4  # tasks
    hard_negatives: int = 3  # for each task
    filter: bool = True
    distil: bool = True
    learning_rate: float = 3e-5
    max_tokens: int = 256
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size, self.max_tokens) < 1 or self.hard_negatives < 0:
            raise InputError("steps and the batch size must be at least 1, and hard negatives 0")
        if self.distil and not self.hard_negatives:
            raise InputError("distillation needs hard negatives: add --no-distil")


def train(
    runs: Sequence[StrPath | Run], out: StrPath, settings: TrainingSettings | None = None
) -> Row:
    """Write a model to a new folder. Returns its record, which has the held-out figures."""
    settings, out = settings or TrainingSettings(), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another --out.")
    opened = list(map(Run.of, runs))
    choose = random.Random(settings.seed).sample
    most_negatives = max(_MOST_NEGATIVES, 2 * settings.hard_negatives)
    examples = [
        Example(
            e.problem,
            choose(e.positives, min(len(e.positives), _MOST_POSITIVES)),
            e.negatives[:most_negatives],
        )
        for e in examples_of(opened)
    ]
    training, validation = _split(examples, settings.seed)
    seen = marks_of(problem_of(task) for run in opened for task in run.tasks.values())
    for start in (settings.base_model, settings.teacher_model):
        seen += seen_by(Path(start)) if (Path(start) / RECORD).exists() else []
    import_extra("sentence_transformers", "e5", load=False)

    from .learners import Student, Teacher

    student = Student(settings)
    teacher = Teacher(settings) if settings.distil else None
    figures = {
        "random": mean([len(e.positives) / len(e.positives + e.negatives) for e in validation]),
        "untrained": student.validate(validation),
    }
    student.learn(training, None, "Contrastive learning")
    if settings.filter:
        before = sum(len(example.positives) for example in training)
        training = student.consistent(training) or training
        log.info("The filter kept %d of %d pairs.", sum(len(e.positives) for e in training), before)
    if teacher:
        teacher.learn(training, None, "Tuning the teacher")
        figures["teacher"] = teacher.validate(validation)
    student.learn(training, teacher, "Fine-tuning")
    figures["final"] = student.validate(validation)
    record = {
        "settings": asdict(settings),
        "runs": [run.summary["signature"] for run in opened],
        "training_tasks": len(training),
        "validation_tasks": len(validation),
        "validation": figures,
        "seen": sorted(set(seen)),
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as temporary:
        staged = Path(temporary) / "model"
        student.save(staged)
        write_json(staged / RECORD, record)
        staged.replace(out)
    return record


def _split(examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """A task that several benchmarks share stays on one side."""
    shuffled = random.Random(seed).sample(examples, len(examples))
    held = set(marks_of(e.problem for e in shuffled[: max(1, round(_HELD_OUT * len(examples)))]))
    training = [example for example in shuffled if not marks(example.problem) & held]
    if not training:
        raise InputError("training needs two or more tasks with both passing and failing samples")
    return training, [example for example in shuffled if marks(example.problem) & held]

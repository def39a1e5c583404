"""The kinds of task, and which of them a row is."""

from ..languages import language_of
from ..languages.python.kinds.asserts import Asserts
from ..languages.python.kinds.bigcodebench import BigCodeBench
from ..languages.python.kinds.call import Call
from ..languages.python.kinds.plus import Inputs
from ..languages.python.kinds.suite import PythonSuite
from ..languages.python.language import PYTHON
from ..support.records import Record
from ..tasks.task import Kind, Task
from ..tasks.text import References
from .stdio import Stdio
from .translations import Translation

# A user's row is of the first kind that it fits. A published benchmark's manifest names its kind.
KINDS: list[type[Kind]] = [
    Translation,
    Inputs,
    BigCodeBench,
    Call,
    Stdio,
    PythonSuite,
    Asserts,
    References,
]


def kind_named(name: str) -> type[Kind]:
    return next(kind for kind in KINDS if kind.__name__ == name)


def read_task(row: Record, task_id: str) -> Task:
    """The task in a row, which must have the keys that mark some kind."""
    task, language = (
        next(kind for kind in KINDS if kind.fits(row)).read(row, task_id),
        language_of(row),
    )
    if task.problem.language is PYTHON and language is not PYTHON:
        raise row.error(
            f"a problem in {language.title} must read standard input, or be in MultiPL-E's form"
        )
    return task

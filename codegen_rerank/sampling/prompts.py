"""Prompts: the built-in ones and users' templates. They see only a problem's public part."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path

from ..benchmarks import load_benchmark
from ..errors import InputError, unknown
from ..files import read_text, read_toml
from ..tasks import Asserts, Problem, Task


@dataclass(frozen=True)
class Template:
    """Either `text`, which a model continues, or a chat. `assistant` starts the reply.

    Each part may hold {prompt}, {entry_point} and {test}.
    """

    text: str = ""
    system: str = ""
    user: str = ""
    assistant: str = ""
    stop: tuple[str, ...] = ()

    @property
    def messages(self) -> list[dict[str, str]]:
        roles = ("system", "user", "assistant")
        return [
            {"role": role, "content": getattr(self, role)} for role in roles if getattr(self, role)
        ]

    def fill(self, problem: Problem) -> "Prompt":
        values = {"prompt": problem.prompt, "entry_point": problem.entry_point}
        values["test"] = problem.shown_test

        def filled(part: str) -> str:
            return re.sub(r"\{(prompt|entry_point|test)\}", lambda match: values[match[1]], part)

        text, system, user, assistant = map(filled, dataclasses.astuple(self)[:4])
        if self.text == "{prompt}":  # a last newline would split the newline-and-indent token
            text = text.removesuffix("\n")
        return Template(text, system, user, assistant, self.stop)

    def __str__(self) -> str:
        turns = (f"[{message['role']}]\n{message['content']}" for message in self.messages)
        return self.text or "\n".join(turns)


Prompt = Template  # once it is filled in

_FENCED = "Reply with the whole solution in one Python code block."
_CHATS = {
    "function": f"Complete this Python function. {_FENCED}\n\n```python\n{{prompt}}\n```",
    "program": f"{{prompt}}\nYour code should pass this test:\n\n{{test}}\n\n{_FENCED}",
    "text": "{prompt}",
}
_COMPLETIONS = {
    "function": Template("{prompt}", stop=("\nclass", "\ndef", "\n#", "\nif", "\nprint")),
    "program": Template(
        '"""\n{prompt}\n{test}\n"""\n', stop=("\nassert", '\n"""', "\nif __name__", "\nprint")
    ),
    "text": Template("{prompt}"),
}
_SHOT = (
    "You are an expert Python programmer, and here is your task: {prompt} "
    "Your code should pass these tests:\n\n{test}\n[BEGIN]\n"
)
NAMES = ("chat", "chat-prefill", "completion", "three-shot")


def find_template(name: str, tasks: list[Task]) -> Template:
    first, style = tasks[0].problem, tasks[0].problem.style
    if bare := next((t.problem.task_id for t in tasks if not t.problem.prompt.strip()), None):
        raise InputError(f"{bare} has no 'prompt' to sample from")
    if len({task.problem.style for task in tasks}) > 1 and name.lower() in NAMES:
        raise InputError("these tasks mix code and plain prompts. Give --prompt your own template.")
    chat = _CHATS[style] if first.shown_test or style != "program" else f"{{prompt}}\n\n{_FENCED}"
    match name.lower():
        case "chat":
            return Template(user=chat)
        case "chat-prefill" if style != "text":
            return Template(user=chat, assistant="```python\n", stop=("\n```",))
        case "completion":
            return _COMPLETIONS[style]
        case "three-shot" if style == "program":
            return _three_shot({task.problem.task_id for task in tasks})
        case known if known in NAMES:
            raise InputError(
                f"the {known} prompt does not suit these tasks. Try chat or completion."
            )
    if not Path(name).is_file():
        raise unknown("prompt or template file", name, NAMES)
    return _read_template(Path(name))


def _three_shot(graded: set[str]) -> Template:
    """MBPP's tasks 2, 3 and 4; or, where those are graded, the next of its prompt split."""
    spare = load_benchmark("mbpp", "prompt").tasks
    order = (f"Mbpp/{number}" for number in (2, 3, 4, 1, 5, 10, 6, 7, 8, 9))
    shots = []
    for task in [spare[task_id] for task_id in order if task_id not in graded][:3]:
        assert isinstance(task.tests, Asserts) and task.solution
        asked = Template(_SHOT).fill(dataclasses.replace(task.problem, shown_test=task.tests.tests))
        shots.append(asked.text + task.solution.replace("\r\n", "\n").strip() + "\n[DONE]\n")
    if len(shots) < 3:
        raise InputError("the three-shot prompt's own examples are among these tasks")
    return Template("".join(shots) + _SHOT, stop=("[DONE]",))


def _read_template(path: Path) -> Template:
    """A TOML file of a `Template`'s parts. Any other file is the user's message."""
    if path.suffix.lower() == ".toml":
        row = read_toml(path)
        row.allow_only(field.name for field in dataclasses.fields(Template))
        parts = (row.get(key, str, default="") for key in ("text", "system", "user", "assistant"))
        template = Template(*parts, stop=tuple(filter(None, row.strings("stop", default=[]))))  # type: ignore[misc]
    else:
        template = Template(user=read_text(path))
    if bool(template.text) == bool(template.messages) or not (template.text or template.user):
        raise InputError(f"{path} must give either 'text', or 'user' with any other chat parts")
    if "{prompt}" not in str(template):
        raise InputError(f"{path} never uses {{prompt}}")
    return template

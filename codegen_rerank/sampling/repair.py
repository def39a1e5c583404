"""Repair: a reply that fails its prompt's examples goes back to the model, with what went wrong.

All that the model is told comes from `judge_examples`, so no request can hold a hidden test.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..execution.sandbox import Sandbox
from ..probing.examples import judge_examples, problem_of
from ..runs.records import CUT_OFF
from ..samples.sample import SPENT
from ..sandbox.protocol.rendering import MAX_ACCOUNT
from ..support.errors import InputError
from ..support.records import Row
from ..tasks.problem import Extraction, Language, Problem
from ..tasks.task import Task
from ..tasks.template import Template
from ..tasks.verdicts import Verdict
from .http import Refused
from .prompts import shows_hidden_tests
from .replies import Answer, Request, TooLong
from .settings import SamplingSettings
from .terms import is_about_limit

_LABELS = {"call": "Input", "expected": "Expected", "got": "Actual", "message": "Error"}
_OPENINGS = {
    "wrong_answer": "Your program gives a wrong answer on an example.",
    "timeout": "Your program takes too long on an example.",
    "syntax_error": "Your program does not compile.",
    "compile_error": "Your program does not compile.",
}


def require_repairable(problem: Problem, template: Template) -> None:
    if not problem.language.is_code:
        raise InputError(f"--repair needs code to run, and {problem.task_id} asks for text")
    if template.text:
        raise InputError("--repair is a conversation, so it needs a chat prompt, such as chat")
    if shows_hidden_tests(template):
        raise InputError(
            "this prompt shows hidden tests, which no repair may see. Choose another prompt."
        )


def failures_of(
    programs: Sequence[tuple[Problem | Task, str]], sandbox: Sandbox
) -> list[Verdict | None]:
    """How each program fails the examples, if it does."""
    verdicts = judge_examples(programs, sandbox=sandbox)
    return [verdict if verdict and not verdict.passed else None for verdict in verdicts]


def feedback_on(
    drafts: Sequence[Row], extracted: Sequence[tuple[Problem | Task, Extraction]], sandbox: Sandbox
) -> list[str]:
    """What to tell the model about each draft. It is empty where there is nothing to repair."""
    failures = failures_of([(asked, found.program) for asked, found in extracted], sandbox)
    return [
        _feedback(draft, problem_of(asked).language, extraction, failure)
        for draft, (asked, extraction), failure in zip(drafts, extracted, failures)
    ]


def _feedback(
    draft: Row, language: Language, extraction: Extraction, failure: Verdict | None
) -> str:
    if not extraction.has_code:
        parts = ["Your reply holds no program."]
    elif failure:
        parts = [_OPENINGS.get(failure.status, "Your program fails when it is run.")]
        parts += [
            f"{label}:\n{failure.detail[key].strip('\n')[:MAX_ACCOUNT] or '(nothing)'}"
            for key, label in _LABELS.items()
            if key in failure.detail
        ]
    else:
        return ""
    if draft.get("finish_reason") in CUT_OFF:
        parts.append("Your reply was cut off at the token limit, so keep the next one shorter.")
    request = f"Fix it, and reply with the whole solution in one {language.title} code block."
    return "\n\n".join([*parts, request])


def follow_up(first: Request, draft: Row, feedback: str) -> Request:
    """The first request, then the latest draft, and then what is wrong with it. Older drafts are
    left out, so that the prompt does not grow from round to round."""
    reply = draft["completion"].strip() or "(no answer)"  # An empty turn would be left out.
    reply += "\n```" * (reply.count("```") % 2)  # A stop string may have taken the last fence.
    shots = (*first.prompt.shots, (first.prompt.user, reply))
    prompt = replace(first.prompt, shots=shots, user=feedback)
    return replace(first, prompt=prompt, indices=[draft["sample"]], repairs=rounds_of(draft) + 1)


def rounds_of(draft: Row) -> int:
    return len(draft.get("repaired_from", ()))


def priced(rows: Sequence[Row], answer: Answer) -> list[Row]:
    """Shares an answer's tokens among its rows: the prompt's evenly, and the rest by length."""
    if not answer.completion_tokens:  # This server does not count them.
        return list(rows)
    lengths = [len(reply.text) + len(reply.reasoning) + 1 for reply in answer.replies]
    each, rate = (
        answer.prompt_tokens / max(len(rows), 1),
        answer.completion_tokens / sum(lengths or [1]),
    )
    return [row | {SPENT: round(each + rate * length, 1)} for row, length in zip(rows, lengths)]


def repaired(draft: Row, feedback: str, row: Row) -> Row:
    """The row that takes a draft's place, with its history and its whole cost."""
    earlier = {k: v for k, v in draft.items() if k not in ("task_id", "sample", "repaired_from")}
    history = [*draft.get("repaired_from", ()), earlier | {"feedback": feedback}]
    cost = {SPENT: round(row[SPENT] + draft[SPENT], 1)} if SPENT in row and SPENT in draft else {}
    return row | cost | {"repaired_from": history}


def is_beyond_repair(request: Request, error: Exception, settings: SamplingSettings) -> bool:
    """Whether a draft is to stay as it is, after this refusal to repair it. It may leave no room in
    the model's context, or a filter may object to it."""
    if not request.repairs:
        return False
    if isinstance(error, Refused):
        return is_about_limit(error) or settings.keep_filtered
    return isinstance(error, TooLong)

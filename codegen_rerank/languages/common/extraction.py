"""From a reply to one program: the last draft of the function, less its own tests and examples."""

import re

from ...replies.blocks import Block, lines_of
from ...replies.turns import answer_blocks
from ...tasks.problem import Extraction, Problem, Span, as_written
from . import syntax
from .assembly import continued, merged
from .drafts import Draft, Rank, drafts_in
from .outline import function_named, items_of
from .readable import Readable

NOTHING = Extraction("", "", ())
_FENCE = re.compile(r"^\s*(?:```|~~~)|```\s*$|</?think>", re.MULTILINE)


def extract_function(
    language: Readable, problem: Problem, text: str, is_solution: bool
) -> Extraction:
    written = as_written(problem, text, is_solution)
    start = written.spans[0][0]  # of the model's own text, in a sample that repeats the prompt
    if not _FENCE.search(text) and language.parses(written.program) and written.has_code:
        # Whatever looks like a tag here is inside a string or a comment.
        blocks = [Block(lines_of(text, start), opens_reply=True)]
    else:
        blocks = _blocks_in(language, text, start)
    drafts = [draft for block in blocks for draft in drafts_in(language, problem, block)]
    if not drafts:
        return NOTHING
    best = max(draft.rank for draft in drafts)
    # After an answer that is only a body, further blocks are usually examples of its use.
    chosen = [draft for draft in drafts if draft.rank == best][-1 if best >= Rank.WHOLE else 0]
    if len(chosen.source) > syntax.MAX_CHARACTERS or not chosen.items:
        return _as_it_is(problem, text, chosen)
    others = [draft for draft in drafts if draft is not chosen and not draft.is_continuation]
    program, spans = (
        continued(language, problem, chosen, others)
        if chosen.is_continuation
        else merged(language, problem, chosen, others)
    )
    return _extraction(language.with_preamble(problem.preamble, program), text, spans)


def extract_script(language: Readable, problem: Problem, text: str) -> Extraction:
    """The last block that is a whole program."""

    def has_main(source: str) -> bool:
        return bool(function_named(items_of(language.grammar, source), "main"))

    def rank(block: Block) -> tuple[bool, ...]:
        is_started = language.has_main and has_main(block.text)
        reads = bool(re.search(language.reads_input, block.text))
        return is_started, block.fenced, bool(block.label) and reads, bool(block.label), reads

    if language.has_main and language.parses(text) and has_main(text):
        return Extraction(text, text, ((0, len(text)),))
    block = max(reversed(_blocks_in(language, text, 0)), key=rank, default=None)
    if block is None:
        return NOTHING
    program = language.with_preamble(problem.preamble, block.text)
    return Extraction(program, block.text, ((block.lines[0].start, block.lines[-1].end),))


def _blocks_in(language: Readable, text: str, start: int) -> list[Block]:
    labels = (*language.labels, *language.near_labels)
    return [b for b in answer_blocks(text, start, language.parses) if b.may_be_in(labels)][-50:]


def _as_it_is(problem: Problem, text: str, draft: Draft) -> Extraction:
    span = draft.own[0] + draft.shift, draft.own[1] + draft.shift
    program = problem.language.with_preamble(problem.preamble, draft.source)
    return _extraction(program, text, [span])


def _extraction(program: str, text: str, spans: list[Span]) -> Extraction:
    joined: list[Span] = []
    for start, end in spans:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
    return Extraction(program, "".join(text[start:end] for start, end in joined), tuple(joined))

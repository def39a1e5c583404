"""Cuts a reply into blocks at its fences, after dropping its reasoning and what follows its end."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_REASONING_START = re.compile(r"\s*(<think(ing)?>|<reasoning>|\[THINK\])", re.IGNORECASE)
_REASONING_END = re.compile(
    r"</think(ing)?>|</reasoning>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.IGNORECASE
)
_END_OF_TEXT = re.compile(
    r"<\|(?:endoftext|end_of_text|im_end|eot_id|end|EOT|return|file_sep|fim_pad)\|>"
    r"|<｜end▁of▁sentence｜>|<end_of_turn>|<eos>|<file_sep>|</s>"
)
_TAG = r"\[/?PYTHON\]|\[BEGIN\]|\[DONE\]|</?(?:code|python|solution|answer|pre)>"
# A fence starts or ends a line. The text that shares the line goes to the block on its side.
_FENCE_AT_START = re.compile(
    rf"[ \t]*(?:[-*>] |\d+\. )?(?:(?P<marks>`{{3,}}|~{{3,}})[ \t]*(?P<label>[\w+#-]*(?=\s*$)"
    rf"|py(?:thon3?)?\b(?:[ :][\w=\"'./]+(?=\s*$))?|) ?|(?P<tag>{_TAG}))",
    re.IGNORECASE,
)
_FENCE_AT_END = re.compile(rf"(?:(?<!`)```(?P<label>[\w+#-]*)|(?P<tag>{_TAG}))\s*$", re.IGNORECASE)
_PYTHON_LABELS = {"", "py", "py3", "python", "python3", "python2", "ipython", "code"}
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
_MAX_LINES = 20_000


class Line(NamedTuple):
    text: str
    start: int  # in the raw text
    end: int


@dataclass
class Block:
    lines: list[Line]
    fenced: bool = False
    is_python: bool = True
    opens_reply: bool = False  # so it may continue the prompt


def split_blocks(text: str, start: int) -> list[Block]:
    answer_start, end = _answer_bounds(text, start)
    matches = zip(_LINE.finditer(text, answer_start, end), range(_MAX_LINES))
    blocks = [Block([], opens_reply=answer_start == start)]
    quote = ""  # the open triple quote, within which a fence is part of a docstring
    for match, _ in matches:
        line = Line(match[0], *match.span())
        if quote and text.find(quote, line.start, min(end, line.start + 10_000)) < 0:
            quote = ""
        if not quote and (fence := _FENCE_AT_START.match(line.text)):
            _turn(blocks, fence)
            line = Line(line.text[fence.end() :], line.start + fence.end(), line.end)
            if not line.text.strip():
                continue
        for mark in _TRIPLE_QUOTE.findall(line.text):
            quote = "" if mark == quote else quote or mark
        if not quote and (fence := _FENCE_AT_END.search(line.text, max(0, len(line.text) - 40))):
            before = line.text[: fence.start()]
            blocks[-1].lines.append(Line(before + "\n", line.start, line.start + len(before)))
            _turn(blocks, fence)
        else:
            blocks[-1].lines.append(line)
    return [block for block in blocks if any(line.text.strip() for line in block.lines)]


def _turn(blocks: list[Block], fence: re.Match[str]) -> None:
    """A labelled fence always opens a block; a bare one closes the open block, if there is one."""
    if fence["tag"]:
        closes = "/" in fence["tag"] or "DONE" in fence["tag"].upper()
        blocks.append(Block([], fenced=not closes))
        return
    label = re.split("[ :]", fence["label"].lower())[0]
    blocks.append(Block([], bool(label) or not blocks[-1].fenced, label in _PYTHON_LABELS))


def _answer_bounds(text: str, start: int) -> tuple[int, int]:
    closings = [m for m in _REASONING_END.finditer(text, start) if not _is_quoted(text, m.start())]
    if closings:
        start = closings[-1].end()
    elif _REASONING_START.match(text, start):  # it never stopped thinking
        return start, start
    endings = (m.start() for m in _END_OF_TEXT.finditer(text, start))
    return start, next((end for end in endings if not _is_quoted(text, end)), len(text))


def _is_quoted(text: str, position: int) -> bool:
    """Whether a marker is inside a one-line string or inline code, or mid-way through a comment."""
    before = text[max(0, position - 200) : position].rpartition("\n")[2]
    after = text[position : position + 200].partition("\n")[0]
    if re.search(r"(^|\s)# .* $", before) and re.match(r"\S+> \w", after):
        return True
    return any(
        before.count(quote) % 2 and after.count(quote) % 2
        for quote in "\"'`"
        if "```" not in before + after or quote != "`"
    )

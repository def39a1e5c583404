"""Cuts text into blocks at its fences. Everything that looks for fenced code uses this."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_TAG = r"\[/?PYTHON\]|\[BEGIN\]|\[DONE\]|</?(?:code|python|solution|answer|pre)>"
# A fence starts or ends a line. The text that shares the line goes to the block on its side.
_FENCE_AT_START = re.compile(
    rf"[ \t]*(?:[-*>] |\d+\. )?(?:(?P<marks>`{{3,}}|~{{3,}})[ \t]*(?P<label>[\w+#-]*(?=\s*$)"
    r"|[\w+#-]+(?:,[\w,-]+|:[\w./-]+| \w+=\"[^\"]*\")(?=\s*$)"
    rf"|py(?:thon3?)?\b(?:[ :][\w=\"'./]+(?=\s*$))?|) ?|(?P<tag>{_TAG}))",
    re.IGNORECASE,
)
_FENCE_AT_END = re.compile(
    rf"(?:(?<!`)(?P<marks>```)(?P<label>[\w+#-]*)|(?P<tag>{_TAG}))\s*$", re.IGNORECASE
)
_TRIPLE_QUOTE = re.compile("\"\"\"|'''")


class Line(NamedTuple):
    text: str
    start: int  # in the raw text
    end: int


@dataclass
class Block:
    lines: list[Line]
    fence: str = ""  # what opened it, such as three backticks or a tag
    label: str = ""  # of that fence, in lower case
    opens_reply: bool = False  # Only a block that opens the reply may continue the prompt.
    is_whole: bool = False  # the reply is a valid program as it stands, and this is all of it
    turn: int = 0  # which of the model's turns it is in

    @property
    def fenced(self) -> bool:
        return bool(self.fence)

    def may_be_in(self, labels: Collection[str]) -> bool:
        """Whether it may be in the language that goes by these labels."""
        return self.label in ("", "code", *labels)

    @property
    def text(self) -> str:
        return "".join(line.text for line in self.lines)


def lines_of(text: str, start: int = 0, end: int = sys.maxsize) -> list[Line]:
    return [Line(match[0], *match.span()) for match in _LINE.finditer(text, start, end)]


def markdown_blocks(text: str) -> list[Block]:
    """The blocks that are fenced with backticks or tildes."""
    return [block for block in blocks_between(text, 0, len(text)) if block.fence[:1] in ("`", "~")]


def blocks_between(text: str, start: int, end: int, opens_reply: bool = False) -> list[Block]:
    blocks = [Block([], opens_reply=opens_reply)]
    quote = ""  # the open triple quote, within which a fence is part of a docstring
    for line in lines_of(text, start, end):
        if quote and text.find(quote, line.start, min(end, line.start + 10_000)) < 0:
            quote = ""
        if not quote and (fence := _FENCE_AT_START.match(line.text)):
            _cross(blocks, fence)
            line = Line(line.text[fence.end() :], line.start + fence.end(), line.end)
            if not line.text.strip():
                continue
        for mark in _TRIPLE_QUOTE.findall(line.text):
            quote = "" if mark == quote else quote or mark
        if not quote and (fence := _FENCE_AT_END.search(line.text, max(0, len(line.text) - 40))):
            before = line.text[: fence.start()]
            blocks[-1].lines.append(Line(before + "\n", line.start, line.start + len(before)))
            _cross(blocks, fence)
        else:
            blocks[-1].lines.append(line)
    return [block for block in blocks if any(line.text.strip() for line in block.lines)]


def _cross(blocks: list[Block], fence: re.Match[str]) -> None:
    """A labelled fence always opens a block; a bare one closes the open block, if there is one."""
    if fence["tag"]:
        closes = "/" in fence["tag"] or "DONE" in fence["tag"].upper()
        blocks.append(Block([], "" if closes else fence["tag"]))
        return
    label = re.split("[ :,]", fence["label"].lower())[0]
    opens = label or not blocks[-1].fenced
    blocks.append(Block([], fence["marks"] if opens else "", label))

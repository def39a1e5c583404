"""The languages that problems can be in. To add one, add its row to `LANGUAGES`."""

import re

from ..support.errors import unknown
from ..support.records import Record
from ..tasks.contest_styles import Script
from ..tasks.problem import Language, Style
from ..tasks.text import TEXT
from .bash import BASH
from .common.styles import Described, HumanEvalX, MultiplE
from .cpp import CPP
from .go import GO
from .java import JAVA
from .javascript import JAVASCRIPT, TYPESCRIPT
from .python.kinds.call import Starter
from .python.language import PYTHON
from .python.styles import Function, Program
from .rust import RUST

LANGUAGES: dict[str, Language] = {
    language.name: language
    for language in (PYTHON, CPP, JAVA, JAVASCRIPT, TYPESCRIPT, GO, RUST, BASH)
}
STYLES: dict[str, type[Style]] = {
    style.name: style
    for style in (Function, Program, Script, Starter, MultiplE, HumanEvalX, Described)
}
_DECORATED = re.compile(r"(?:gnu )?(.*?)[ -]?[\d.]*(?: \(.*\))?")


def find_language(name: str) -> Language | None:
    """By any label of its own, and whatever version follows that, as in `GNU C++17`."""
    name = name.strip().lower()
    if re.match(r"python ?2", name):
        return None
    decorated = _DECORATED.fullmatch(name)
    spellings = {name, decorated[1] if decorated else name}
    return next((each for each in LANGUAGES.values() if spellings & {*each.labels}), None)


def language_named(name: str) -> Language:
    if language := find_language(name):
        return language
    raise unknown("language", name, LANGUAGES)


def language_of(row: Record) -> Language:
    """Python, unless a row's `language` column names another that we have."""
    return find_language(str(row.values.get("language"))) or PYTHON


def style_named(style: str, language: str) -> Style:
    """The style that a run folder stores as these two names."""
    return TEXT if style == TEXT.name else STYLES[style](LANGUAGES[language])

"""What a contest problem's statement allows an answer to get wrong: last digits, or letter case."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from ..sandbox.protocol.answers import Leniency

_USUAL_TOLERANCE = 1e-6  # This is used when a statement allows an error whose size we cannot read.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z(])|\n\s*\n")
_MARKUP = re.compile(r"</?(?:su[pb]|span|var|b|i|em|strong|code|tt)\b[^>]*>|\$|\\text\w*|\\[()]")
_COUNTS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11)))  # noqa: SIM905
_ABOUT_ANSWERS = re.compile(r"answer|output|accept|correct|result|print|return|judge", re.I)
_NAMES_ERROR = re.compile(
    r"(?:absolute|relative)(?: (?:or|and) \w+)? (?:error|precision|tolerance)"
    r"|\berror (?:greater|more|larger|less) than",
    re.I,
)
_ALLOWS_ERROR = re.compile(r"\berrors?\b|within|precision|accura|toleran|\bdiffers?\b", re.I)
_SETS_BOUND = re.compile(r"accept|correct|allow|exceed|at most|than", re.I)
_SIZE = re.compile(
    r"(?:\b(?P<factor>\d(?:\.\d+)?) ?(?:\\cdot|\\times|[*x×·]) ?)?"
    r"\b10[\s^*{(`]*-\s*(?P<power>\d\d?)\b"
    r"|\b(?P<literal>\d(?:\.\d+)?e-\d\d?)\b|(?<![\w.,])(?P<fraction>0?\.0*[1-5]|0,0*1)\b(?!\.\d)",
    re.I,
)
_PLACES = re.compile(
    r"(?:at least|(?:no|not) (?:less|fewer) than|accura\w+(?: \w+){1,2}|precision of)"
    rf" (\d\d?|{'|'.join(_COUNTS)}) (?:\w+ )?(?:decimal|digits after|places after)",
    re.I,
)
_ANY_CASE = re.compile(
    r"(?:print|output|letter|word|answer|writ)[^.]{0,120}?\bin (?:any|either|arbitrary) "
    r"(?:letter )?(?:case|register)|any capitali[sz]ation|(?:judge|checker|output|answer)s?"
    r" (?:is|are) (?:case.insensitive|not case.sensitive)"
    r"|\b(?:may|can)\b[^.]{0,20}(?:print|output)[^.]{0,80}?\bin (?:either )?(?:upp|low)er[- ]*"
    r"(?:case)? or (?:in )?(?:upp|low)er",
    re.I,
)
_ANSWER_WORD = re.compile(r"[\"'`«“]([A-Za-z]+)[\"'`»”]|\b([a-z]*[A-Z][A-Za-z]*)\b")
_EXAMPLES = re.compile(r"^\W*(?:Examples?\b|Sample Input)", re.MULTILINE)


GRADERS = {
    "lines": Leniency(),  # LiveCodeBench's
    "text": Leniency(numbers_by_value=False, results_as_printed=True),
    "codeforces": Leniency(any_case=("no", "yes"), by_tokens=True, numbers_by_value=False),
    "code-contests": Leniency(tolerance=1e-5, is_caseless=True, by_tokens=True),
    "kattis": Leniency(is_caseless=True, by_tokens=True, numbers_by_value=False),
}


@functools.lru_cache(maxsize=256)
def leniency_of(statement: str, grader: str) -> Leniency:
    """The rule of a data set's own grader, together with what the statement allows."""
    text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", _MARKUP.sub("", statement)))
    rule = GRADERS[grader]
    tolerance, is_relative = next(_tolerances(text), (0.0, False))
    if tolerance > rule.tolerance:
        rule = replace(rule, tolerance=tolerance, is_relative=is_relative)
    words = _answer_words(text) if _ANY_CASE.search(text) else ()
    return replace(rule, any_case=(*words, *rule.any_case))


def _tolerances(statement: str) -> Iterator[tuple[float, bool]]:
    for sentence in (" ".join(part.split()) for part in _SENTENCE_END.split(statement)):
        is_named, is_relative = _NAMES_ERROR.search(sentence), "relative" in sentence.lower()
        if not is_named and not _ABOUT_ANSWERS.search(sentence):
            continue
        allowance = _ALLOWS_ERROR.search(sentence)
        if allowance and (size := _SIZE.search(sentence, allowance.start())):
            written = (
                size["literal"] or size["fraction"] or f"{size['factor'] or 1}e-{size['power']}"
            )
            yield float(written.replace(",", ".")), is_relative
        elif places := _PLACES.search(sentence):
            yield 10.0 ** -int(_COUNTS.get(places[1].lower(), places[1])), is_relative
        elif is_named and _SETS_BOUND.search(sentence):
            yield _USUAL_TOLERANCE, is_relative


def _answer_words(statement: str) -> tuple[str, ...]:
    """Yes, no, and the other fixed words that it tells one to print. Other text keeps its case."""
    sentences = _SENTENCE_END.split(_EXAMPLES.split(statement)[0])
    rules = " ".join(filter(_ABOUT_ANSWERS.search, sentences))
    words = {"".join(groups).lower() for groups in _ANSWER_WORD.findall(rules)}
    return tuple(sorted(words | {"yes", "no"}))

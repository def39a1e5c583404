"""Python's row, and its own ways of reading a program."""

from ...tasks.problem import Language
from . import syntax
from .anatomy import anatomy_of
from .extraction import extract_program
from .mutants import mutants_of
from .review import review_of


class Python(Language):
    parses = staticmethod(syntax.parses)
    extract = staticmethod(extract_program)
    with_preamble = staticmethod(syntax.with_preamble)
    anatomy = staticmethod(anatomy_of)
    mutants = staticmethod(mutants_of)
    for_review = staticmethod(review_of)


PYTHON = Python("python", "Python", ("py", "py3", "python3", "python2", "ipython"))

"""Works out what is being asked when there is no benchmark: code or not, and under which name."""

import ast
import collections
import re
from dataclasses import replace

from ...replies.blocks import markdown_blocks
from ...tasks.contest_styles import Script, script_examples
from ...tasks.problem import AnswersBy, Case, Problem
from ...tasks.text import TEXT
from . import syntax
from .examples import claims_in, prompt_examples
from .extraction import extract_program
from .language import PYTHON
from .new_inputs import arguments_shown, typical_inputs
from .styles import FUNCTION, PROGRAM

UNKNOWN_SIGNATURE = "def function(*arguments):\n"  # stands before replies that are only bodies
_LEAST_SHARE = 0.2  # of the replies that must hold code for the task to count as one of code
_MOST_READ = 50
_DEFINES = re.compile(
    r"^[ \t]*(?:async )?def \w+\((?:.*[:,(]\s*(?:#.*)?$|.*\).*: \S)", re.MULTILINE
)
_IS_BODY = re.compile(r"\A\s*\n?[ \t]+\S.*?^[ \t]+(?:return|yield)\b|\A\s+return\b", re.S | re.M)
_IS_SCRIPT = re.compile(
    r"^[^#\n]*\b(?:input\(\)|sys\.stdin|open\(0\)|sys\.argv|argparse\.)", re.MULTILINE
)
_ASKS_FOR_SCRIPT = re.compile(r"\b(?:script|program|command.line|CLI|__main__)\b", re.IGNORECASE)
_ASKS_FOR_NAME = re.compile(
    r"\b(?:[Ww]rite|[Ii]mplement|[Dd]efine|function|and) `?(\w\w+)\([A-Za-z]"
)
_IN_PLACE = re.compile(r"(?<!not )\bin[- ]place\b", re.IGNORECASE)


def guess_problem(task_id: str, prompt: str, texts: list[str]) -> Problem:
    problem = _form_of(task_id, prompt, texts)
    if not texts or not problem.language.is_code:
        return problem
    unnamed = problem if problem.style is not PROGRAM else replace(problem, entry_point="")
    programs = (extract_program(unnamed, text, False).program for text in texts)
    trees = list(filter(None, map(syntax.try_parse, programs)))
    problem = replace(problem, libraries=_libraries(trees))
    if problem.style.is_script:
        return problem
    problem = replace(
        problem,
        other_entry_points=_other_entry_points(problem, trees),
        answers_by=_answers_by(problem, trees),
    )
    seeds = (case for name in problem.entry_points for case in _seeds(problem, name, trees, texts))
    return replace(problem, public_tests=tuple(seeds))


def _form_of(task_id: str, prompt: str, texts: list[str]) -> Problem:
    """Whether a function, a script or prose is wanted, and under which name."""
    tree = syntax.try_parse(syntax.closed(prompt))
    if tree and (entry_point := syntax.last_entry_point(tree)):
        return Problem(task_id, prompt, FUNCTION, entry_point)
    unnamed = Problem(task_id, prompt, PROGRAM)
    script = Problem(task_id, prompt, Script(PYTHON), public_tests=script_examples(prompt))
    if not texts:
        return script if script.public_tests else unnamed
    least = _LEAST_SHARE * len(texts)
    defining = [text for text in texts if _DEFINES.search(text)]
    bodies = [text for text in texts if _IS_BODY.match(text[:10_000])]
    programs = [extract_program(unnamed, text, False).program for text in defining]
    votes = collections.Counter(name for program in programs for name in outermost(program))
    words = syntax.words_in(prompt)

    def likelihood(name: str) -> tuple[bool, int]:
        return f"{syntax.parts_of(name)[-1]}(" in prompt, votes[name] * (1 + (name in words))

    entry_point = max(sorted(votes), key=likelihood, default="")
    scripts = sum(bool(_IS_SCRIPT.search(text)) for text in texts)
    is_named = bool(entry_point) and likelihood(entry_point)[0]
    if scripts >= least and not is_named and (script.public_tests or 2 * scripts > len(defining)):
        return script
    if len(bodies) >= max(least, len(defining) - len(bodies)):
        return Problem(task_id, UNKNOWN_SIGNATURE, FUNCTION, "function")
    if len(defining) >= least and entry_point:
        return replace(unnamed, entry_point=entry_point)
    fenced = (any(b.label in PYTHON.labels for b in markdown_blocks(text)) for text in texts)
    return script if sum(fenced) >= least else Problem(task_id, prompt, TEXT)


def _libraries(trees: list[ast.Module]) -> tuple[str, ...]:
    """A library that only one reply in many imports may be made up."""
    imported = (set().union(*map(syntax.packages_imported, ast.walk(tree))) for tree in trees)
    counts = collections.Counter(
        name for names in imported for name in names - syntax.KNOWN_MODULES
    )
    least = max(_LEAST_SHARE * len(trees), min(len(trees), 2))
    return tuple(sorted(name for name, count in counts.items() if count >= least))


def _other_entry_points(problem: Problem, trees: list[ast.Module]) -> tuple[str, ...]:
    """The further names that the prompt asks for, or that it shows in use and a reply defines."""
    given = syntax.parse(syntax.closed(problem.prompt) if problem.style is FUNCTION else "").body
    helpers = {n.name for n in given if isinstance(n, syntax.Definition) and not syntax.is_stub(n)}
    defined = {n.name for tree in trees for n in tree.body if isinstance(n, syntax.Definition)}
    used = defined.intersection(re.findall(r"(?<![\w.])(\w+)\(", problem.prompt))
    asked = set(_ASKS_FOR_NAME.findall(problem.prompt)) - syntax.BUILTINS if not given else set()
    others = (used | asked) - helpers - {"main", *syntax.parts_of(problem.entry_point)}
    return tuple(sorted(name for name in others if not name.startswith("test")))


def _answers_by(problem: Problem, trees: list[ast.Module]) -> AnswersBy:
    """A function that returns nothing must answer in another way, unless a value is asked for."""
    functions = list(filter(None, (syntax.function_named(t, problem.entry_point) for t in trees)))
    silent = [f for f in functions if not syntax.gives_value(f) and not syntax.is_stub(f)]
    if silent and _IN_PLACE.search(problem.prompt):
        return "changing its argument"
    wants_value = re.search(r"\b(?:return|give)s? (?!nothing|None)", problem.prompt, re.IGNORECASE)
    if 2 * len(silent) <= len(functions) or wants_value:
        return "returning"
    printing = sum("print" in syntax.names_called(function) for function in silent)
    return "printing" if 2 * printing > len(silent) else "changing its argument"


def _seeds(problem: Problem, name: str, trees: list[ast.Module], replies: list[str]) -> list[Case]:
    """Inputs to make new ones from, for a function whose examples give none."""
    function = next(filter(None, (syntax.function_named(tree, name) for tree in trees)), None)
    if function is None or arguments_shown(name, prompt_examples(problem)):
        return []
    claims = [Case(case.call) for reply in replies for case in claims_in(reply, name)][:_MOST_READ]
    return claims if arguments_shown(name, claims) else typical_inputs(function, name)


def program_to_show(problem: Problem, reply: str, is_solution: bool) -> str:
    """A reply's program under its own names, with its main block if a script was asked for."""
    is_renamed = under_one_name(problem, reply, is_solution) != reply
    asked = replace(problem, entry_point="") if is_renamed else problem
    extraction = extract_program(asked, reply, is_solution)
    if problem.style is PROGRAM and _ASKS_FOR_SCRIPT.search(problem.prompt):
        script = extract_program(replace(problem, style=Script(PYTHON)), reply, is_solution).program
        if set(extraction.program.split("\n")) <= {*script.split("\n"), ""}:
            return script
    return extraction.program.removeprefix(UNKNOWN_SIGNATURE) if extraction.has_code else ""


def under_one_name(problem: Problem, reply: str, is_solution: bool) -> str:
    """Where the prompt names no function, a reply's own choice becomes the commonest one."""
    name = problem.entry_point
    if (
        not name.isidentifier()
        or name in syntax.words_in(problem.prompt)
        or f"def {name}(" in reply
    ):
        return reply
    unnamed = replace(problem, entry_point="")
    chosen = "".join(outermost(extract_program(unnamed, reply, is_solution).program)[-1:])
    return re.sub(rf"(?<![\w.]){chosen}(?=\()", name, reply) if chosen.isidentifier() else reply


def outermost(program: str) -> list[str]:
    """The entry points of the definitions that no other definition uses."""
    tree = syntax.try_parse(program)
    nodes = [node for node in (tree.body if tree else []) if isinstance(node, syntax.Definition)]
    nodes = [node for node in nodes if node.name != "main"] or nodes
    used = {name for node in nodes for name in syntax.names_read(node) if name != node.name}
    return [syntax.last_entry_point(ast.Module([n], [])) for n in nodes if n.name not in used]

"""A language that lives in this one file: a stack calculator, as in `read read + print`."""

import shlex

from codegen_rerank.languages import LANGUAGES
from codegen_rerank.tasks.problem import Language

INTERPRETER = """
set -ef
numbers=($(cat))
for word in $PROGRAM; do
    case $word in
        [-+*]) stack[-2]=$((stack[-2] $word stack[-1])); unset 'stack[-1]' ;;
        print) echo "${stack[-1]}" ;;
        read) stack+=("${numbers[taken++]}") ;;
        [0-9]*) stack+=("$word") ;;
        *) echo "unknown word" >&2; exit 1 ;;
    esac
done
"""


class Rpn(Language):
    def with_preamble(self, preamble, program):
        return f"PROGRAM={shlex.quote(program)}{INTERPRETER}"


LANGUAGES["rpn"] = Rpn("rpn", "RPN", ("forth",), toolchain="bash")

"""The harnesses, by whose rules a toolchain builds and runs a program."""

MULTIPL_E, HUMANEVAL_X, CONTEST = "multipl-e", "humaneval-x", "contest"

_HEADERS = "stdlib.h algorithm math.h stdio.h vector string climits cstring iostream"
# HumanEval-X puts these before every C++ program.
HUMANEVAL_X_HEADERS = "".join(f"#include<{name}>\n" for name in _HEADERS.split())

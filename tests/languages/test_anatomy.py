import pytest
from rows import DOUBLING, only_task, program_of, row_in


def anatomy(language, body):
    task = only_task(row_in(language))
    return task.problem.language.anatomy(task.problem, body, program_of(task, body))


@pytest.mark.parametrize("language", DOUBLING)
def test_a_right_answer_is_sound_and_a_torn_one_is_not(language):
    right = anatomy(language, DOUBLING[language].right)
    assert not (right.is_broken or right.ignores_argument or right.does_nothing)
    assert anatomy(language, "if ( )) (").is_broken


@pytest.mark.parametrize(
    ("language", "body", "is_broken"),
    [
        ("javascript", "return helper(n); }", True),
        ("javascript", "return helper(n); }\nconst helper = (m) => 2 * m;", False),
        ("javascript", "for (i of [n]) total = i; try {} catch (e) { e; } return Math.abs(total); }", False),
        ("javascript", "console.log(2 * n); }", True),
        ("java", "return helper(n);", True),
        ("java", "return List.of(n).stream().map(m -> 2 * m).reduce((a, b) -> a + b).get();", False),
        ("cpp", "std::cout << 2 * n;", True),
    ],
)  # fmt: skip
def test_a_missing_return_or_an_unknown_name_is_a_sign(language, body, is_broken):
    assert anatomy(language, body).is_broken == is_broken


def test_names_comments_and_layout_do_not_change_the_structure():
    plain = anatomy("cpp", "long m = n; if (m) return m * 2; return 0;")
    spelled = anatomy(
        "cpp", "// Double it.\nauto copy = (n);\nif (copy) {\nreturn copy * 2;\n}\nreturn 0;"
    )
    assert (
        plain.tokens
        == spelled.tokens
        != anatomy("cpp", "long m = n; if (m) return m + 2; return 0;").tokens
    )

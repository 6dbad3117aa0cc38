import ast
import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.reports.blocks import Code
from edf_audit.reports.code import code_lines

words = st.lists(st.text("ab ,+()#'\"\\", max_size=20), min_size=1, max_size=12)


@settings(derandomize=True, max_examples=60)
@given(words)
def test_wrapped_python_means_the_same(names):
    terms = " + ".join(f"s({name!r}, n_splines=40)" for name in names)
    for code in (f"gam = GAM({terms})  # a comment, with (commas)", f"terms = {terms}"):
        assert ast.dump(ast.parse("\n".join(code_lines(Code(code, "python"), 60)))) == ast.dump(
            ast.parse(code)
        )


@settings(derandomize=True, max_examples=60)
@given(words)
def test_a_wrapped_command_means_the_same(arguments):
    lines = code_lines(Code(shlex.join(["edf-audit", *arguments]), "console"), 40)
    assert all(line.endswith(" \\") for line in lines[:-1])
    assert shlex.split("\n".join(lines).replace("\\\n", "")) == ["edf-audit", *arguments]


def test_r_breaks_after_an_operator_and_between_terms():
    lines = code_lines(Code("y ~ " + " + ".join(['s(`a, b + c`, k = 40, bs = "cr")'] * 5), "r"), 80)
    assert len(lines) == 3
    assert all(line.endswith('"cr") +') for line in lines[:-1])


def test_a_long_comment_stays_a_comment():
    lines = code_lines(Code("# " + "word " * 40, "r"), 80)
    assert len(lines) == 3
    assert all(line.startswith("# ") for line in lines)

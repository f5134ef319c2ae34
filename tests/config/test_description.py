import pytest

from lanewise.config.description import parse_grid, parse_shape
from lanewise.config.errors import BadValue
from lanewise.config.formulas import parse_formula
from lanewise.ir.types import BF16


def terms(text):
    return [
        (term.coefficient, *term.scalars, *(f"{each.name}[{','.join(each.indices)}]" for each in term.factors))
        for term in parse_formula(text).terms
    ]


def test_a_formula_becomes_a_sum_of_products():
    assert terms("C[m,n] = p.alpha * (A[m,k] - 2.0f * in[m,k]) * B[k,n] / 4 + -beta * C[m,n] + 1e1") == [
        (0.25, "p.alpha", "A[m,k]", "B[k,n]"),
        (-0.5, "p.alpha", "in[m,k]", "B[k,n]"),
        (-1, "beta", "C[m,n]"),
        (10,),
    ]
    assert terms("y[i] += x[i]") == [(1, "x[i]"), (1, "y[i]")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot read"),
        ("C[m] == A[m]", "cannot read"),
        ("C = A[m]", "cannot read"),
        ("C[m] = A[m]; C[m] = 1", "cannot read"),
        ("C[m] = A[m] # B[m]", "cannot read"),
        ("C[m] = A[m][k]", "cannot read"),
        ("C[m] = 2 A[m]", "cannot read"),
        ("C[m] = é[m]", "cannot read"),
        ("C[m] = exit(1)", "only +, -, *"),
        ("C[m] = A[m] / n", "division by a number"),
        ("C[m] = A[m] / 0", "division by a number"),
        ("C[m] = A[m + 1]", "plain name"),
        ("C[m] = A[0]", "plain name"),
        ("C[m,m] = A[m]", "must differ"),
        ("C[m] = 1e999", "too large"),
        ("C[m] = " + "9" * 400, "too large"),
        ("C[m] = " + "*".join(["(a + b)"] * 7), "limit of 64"),
        ("C[m] = " + "(" * 400 + "1" + ")" * 400, "cannot read"),
    ],
    ids=lambda each: each[:24],
)
def test_a_bad_formula_is_refused(text, message):
    with pytest.raises(BadValue) as caught:
        parse_formula(text)
    assert message in caught.value.message


def test_a_shape_has_sizes_pitches_and_a_type():
    shape = parse_shape("p.a", "max(M, 1) @ lda, (t ? ns::K : 0x10u) * 2 : bf16")
    assert (shape.sizes, shape.pitches) == (("max(M, 1)", "(t ? ns::K : 0x10u) * 2"), ("lda", None))
    assert shape.element == BF16


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("M,", "lacks a size"),
        ("M@", "lacks a pitch"),
        ("0,4", "not a positive integer"),
        ("-4", "not a positive integer"),
        ("1.5", "not a positive integer"),
        ("M+", "not an expression"),
        ("16x16", "not an expression"),
        ("M=4", "not an expression"),
        ("M;", "not an expression"),
        ("(M", "do not match"),
        ("M:f17", "unknown element type `f17`"),
        ("t ? 1 : 2", "in parentheses"),
    ],
)
def test_a_bad_shape_is_refused(text, message):
    with pytest.raises(BadValue) as caught:
        parse_shape("A", text)
    assert message in caught.value.message


def test_a_grid_has_at_most_three_sizes():
    assert parse_grid("cdiv(N, 16), 2").sizes == ("cdiv(N, 16)", "2")
    with pytest.raises(BadValue):
        parse_grid("1,2,3,4")

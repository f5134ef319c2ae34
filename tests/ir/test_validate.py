import pytest
from msgspec.structs import replace

from lanewise.frontends import dispatch
from lanewise.ir import nodes as ir
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.types import F32, S32
from lanewise.ir.validate import violations
from lowered import request
from support import glsl

X, LABEL, LANE = ir.Variable("x", S32), ir.Label(), ir.Builtin("lane")


@pytest.fixture
def program():
    source = glsl(1, "shared int s[1]; void main() { s[0] = 1; }")
    return dispatch.translate(request(source, ".comp")).programs[0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([ir.Assign(X, ONE)], "`x` is used outside its life"),
        ([ir.Declare(X, ir.Read(X))], "`x` is used outside its life"),
        ([ir.If(LANE, [ir.Declare(X)], []), ir.Evaluate(ir.Read(X))], "`x` is used outside its life"),
        ([ir.Declare(X), ir.Block(LABEL, [ir.Declare(X)])], "`x` begins again while it lives"),
        ([ir.Block(LABEL, []), ir.Leave(LABEL)], "a `Leave` names no construct around it"),
        ([ir.Evaluate(ir.Binary("&&", S32, LANE, LANE))], "there is no `&&` on s32"),
        ([ir.Evaluate(ir.Unary("~", F32, LANE))], "there is no unary `~` on f32"),
        ([ir.Evaluate(ir.Binary("/", S32, ONE, LANE))], "a division that may be by zero has no site"),
        ([ir.Evaluate(ir.Binary("%", S32, LANE, ZERO))], "a division that may be by zero has no site"),
    ],
)
def test_a_broken_promise_is_named(program, body, expected):
    assert violations(replace(program, body=body)) == [expected]


def test_an_access_stands_once_and_in_the_memory_of_its_program(program):
    [store] = program.body
    assert violations(replace(program, body=[store, store])) == ["one `Access` stands in two places"]
    stray = ir.Evaluate(replace(store.value, region=replace(store.value.region)))
    assert violations(replace(program, body=[stray])) == ["`s` is not in the program's memory"]
    load = ir.Evaluate(replace(store.value, kind="load"))
    assert violations(replace(program, body=[load])) == ["a load has a value to store"]

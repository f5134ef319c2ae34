"""A trial spares the kernels that its edits cannot change, and no other."""

import pytest

from lanewise.engine import running
from support import analyse, fixes_of

COLUMN = """
__global__ void column(float* d) {{
    {inside}
    __shared__ float s[32][{width}];
    s[threadIdx.x][0] = d[threadIdx.x]; __syncthreads(); d[threadIdx.x] = s[31 - threadIdx.x][0];
}}
void launch(float* d) {{ column<<<1, 32>>>(d); }}
"""
OTHER = """
__global__ void other{n}(float* d) {{
    __shared__ float t[32]; t[threadIdx.x % {width}] = d[0]; __syncthreads(); d[threadIdx.x] = t[{width} - 1];
}}
void launch{n}(float* d) {{ other{n}<<<1, 32>>>(d); }}
"""
INSTANCES = """
template <int N> __global__ void reverse(float* d) {{
    __shared__ float s[64];
    if (N != {odd} || threadIdx.x < 32) {{
        s[threadIdx.x] = d[threadIdx.x + N];
        d[threadIdx.x] = s[N == {odd} ? threadIdx.x : 63 - threadIdx.x];
    }}
    d[128 + threadIdx.x] = 0;
}}
void launch(float* d) {{ {launches} }}
"""


def fixes(source, rule):
    engine, analysis = analyse(source, ".cu")
    return fixes_of(engine, analysis, next(each for each in analysis.findings if each.rule == rule))


def written(found):
    return [(edit.span.line, edit.text) for fix in found for edit in fix.edits]


@pytest.mark.parametrize(("above", "width"), [("", "32"), ("#define WIDTH 32", "WIDTH")])
def test_kernels_that_an_edit_leaves_alone_are_not_run_again(above, width, monkeypatch):
    alone = above + COLUMN.format(inside="", width=width)
    expected = written(fixes(alone, "bank-conflict"))
    names, explore = [], running.explore
    monkeypatch.setattr(running, "explore", lambda *a, **k: names.append(a[0].program.name) or explore(*a, **k))
    found = written(fixes(alone + "".join(OTHER.format(n=n, width=32) for n in range(3)), "bank-conflict"))
    assert found == expected != []
    assert names.count("column") > 1 and [names.count(f"other{n}") for n in range(3)] == [1, 1, 1]


def test_a_macro_that_one_kernel_defines_is_followed_into_the_next():
    source = COLUMN.format(inside="#define WIDTH 32", width="WIDTH")
    assert (3, "33") in written(fixes(source, "bank-conflict"))
    assert (3, "33") not in written(fixes(source + OTHER.format(n=0, width="WIDTH"), "bank-conflict"))


@pytest.mark.parametrize("odd", [1, 10, 39])
def test_any_instantiation_can_refuse_a_fix(odd):
    launches = "".join(f"reverse<{n}><<<1, 64>>>(d);" for n in range(40))
    assert fixes(INSTANCES.format(odd=-1, launches=launches), "missing-barrier")
    assert not fixes(INSTANCES.format(odd=odd, launches=launches), "missing-barrier")

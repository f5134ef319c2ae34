"""Many findings in one file are verified in a few analyses, with the results that each would get alone."""

import pytest

from lanewise.engine import Engine
from lanewise.engine.verification import verify
from support import analyse, fixes_of, glsl

CONFLICT = "s{n}[tid][0] = data[tid]; barrier(); data[tid] = s{n}[31 - tid][0];\n"
RACE = "s{n}[0][tid] = data[tid];\ndata[tid] = s{n}[0][31 - tid];\n"
KERNEL = """
__global__ void k{n}(float* d) {{
    constexpr int N = 32; __shared__ float s[N][N];
    s[threadIdx.x][0] = d[threadIdx.x] / N; __syncthreads(); d[threadIdx.x] = s[31 - threadIdx.x][0];
}}
void launch{n}(float* d) {{ k{n}<<<1, 32>>>(d); }}"""


def one_kernel(statements, rows, count):
    arrays = "".join(f"shared float s{n}[{rows}][32];\n" for n in range(count))
    return glsl(32, f"{arrays}void main() {{\n{''.join(statements.format(n=n) for n in range(count))}}}"), ".comp"


SOURCES = {
    "arrays": lambda count: one_kernel(CONFLICT, 32, count),
    "races": lambda count: one_kernel(RACE, 1, count),
    "kernels": lambda count: ("".join(KERNEL.format(n=n) for n in range(count)), ".cu"),
}


def fixable(analysis):
    return [each for each in analysis.findings if each.propose]


@pytest.mark.parametrize("name", SOURCES)
def test_the_number_of_analyses_does_not_grow_with_the_findings(name, monkeypatch):
    calls, plain = [], Engine.lowered
    monkeypatch.setattr(Engine, "lowered", lambda *given: calls.append(1) or plain(*given))
    engine, analysis = analyse(*SOURCES[name](40))
    verified = verify(engine, analysis, fixable(analysis))
    assert len(verified.fixes) >= 40 and all(verified.fixes.values())
    assert 2 <= len(calls) <= 6


@pytest.mark.parametrize("name", SOURCES)
def test_fixes_found_together_are_those_found_alone(name):
    engine, analysis = analyse(*SOURCES[name](3))
    together = verify(engine, analysis, fixable(analysis)).fixes
    assert together == {finding: fixes_of(engine, analysis, finding) for finding in fixable(analysis)}


def test_one_bad_edit_does_not_spoil_its_company():
    source, _ = one_kernel(CONFLICT, 32, 3)
    engine, analysis = analyse(source.replace("s1[31 - tid][0]", "s1[31 - tid][0] / s1[0].length()"))
    verified = verify(engine, analysis, fixable(analysis)).fixes
    padded = {fix.title.split("`")[1] for fixes in verified.values() for fix in fixes if fix.title.startswith("Pad")}
    assert padded == {"s0", "s2"}


def test_what_the_allowance_does_not_cover_is_left_untried():
    engine, analysis = analyse(*SOURCES["races"](3))
    assert verify(engine, analysis, fixable(analysis), allowance=analysis.work - 1).fixes == {}

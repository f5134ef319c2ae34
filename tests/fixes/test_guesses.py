"""Fixes that guess at intent: they are never safe, and they are written as the author would write them."""

import pytest

from support import analyse, faults, fixes_of, glsl

WMMA = """
#include <mma.h>
using namespace nvcuda;
__global__ void k(const half* A, int K) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::load_matrix_sync(a, A, K);
}
void launch(const half* A) { k<<<1, 32>>>(A, 100); }"""


def offered(source, suffix=".comp"):
    engine, analysis = analyse(source, suffix)
    fixes = fixes_of(engine, analysis, faults(analysis)[0])
    assert not any(fix.safe for fix in fixes)
    return [[(edit.span.text, edit.text) for edit in fix.edits] for fix in fixes]


@pytest.mark.parametrize(
    ("definitions", "stride", "edit"),
    [
        ("const uint SA = 16;", "SA * 8", ("SA * 8", "SA")),
        ("const uint SA = 8;", "4 * SA", ("4", "2")),
        ("const uint SA = 32;", "SA", ("SA", "SA / 2")),
        ("const uint SA = 24;", "SA", ("24", "16")),
        ("", "32u", ("32u", "16u")),
    ],
)
def test_a_stride_keeps_its_names(definitions, stride, edit):
    source = glsl(32, f"""
        {definitions}
        shared float16_t tile[256];
        void main() {{
            for (uint i = tid; i < 256; i += 32) tile[i] = float16_t(i);
            barrier();
            TILE(16, 16) a;
            coopMatLoad(a, tile, 0, {stride}, ROWS);
        }}""")  # fmt: skip
    assert offered(source) == [[edit]]


def test_the_pitch_that_the_host_gave_a_buffer_is_left_alone():
    assert offered(WMMA, ".cu") == []


@pytest.mark.parametrize(("divisor", "expected"), [("64", [[("64", "65")]]), ("s.length()", [])])
def test_an_array_does_not_grow_if_its_length_is_used(divisor, expected):
    body = f"shared float s[64]; void main() {{ s[tid + 1] = 1; data[tid] = 1.0 / {divisor}; }}"
    assert offered(glsl(64, body)) == expected


@pytest.mark.parametrize(("qualifier", "expected"), [("", [[("", "t = ")]]), ("const", [])])
def test_a_constant_is_not_assigned(qualifier, expected):
    body = f"{qualifier} tensorLayoutNV<2> t = createTensorLayoutNV(2); setTensorLayoutDimensionNV(t, 64, 64);"
    assert offered(glsl(32, f"void main() {{ {body} }}")) == expected

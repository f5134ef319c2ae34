"""Each piece of syntax stands beside an overrun that is only found if the piece is read rightly."""

import pytest

from support import analyse, check

KERNEL = """
groupshared uint tile[8];
{top}
[numthreads(1, 1, 1)]
void main(uint lane : SV_GroupIndex) {{
    uint at = 0;
    {body}
    tile[at] = 0; // error out-of-bounds: element 9
}}
"""


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("cbuffer C : register(b0, space1) { uint n : packoffset(c0.y); };", "at = 9 + n * 0;"),
        ("cbuffer C { float4x4 m; row_major float3x3 r; }", "float4 v = mul(m, m[0]); at = 9 + 0 * lane;"),
        ("", "[unroll(3)] for (int i = 0; i < 3; i++) [branch] if (i < 9) [flatten] { at += 3; }"),
        ('[RootSignature("CBV(b0), " "SRV(t0)")] [noinline] uint nine() { return 9; }', "at = nine();"),
        ("[[vk::binding(0, 1)]] RWTexture2D<unorm float4> image;", "image[uint2(0, 0)].r = 1; at = 9;"),
        ("struct V { nointerpolation uint a : A0; linear centroid float b : B; };", "V v = (V)0; at = v.a + 9;"),
        ("", "uint sample = 4, point = 3, line = 2; at = sample + point + line;"),
        ("", "uint a = 9, b = 1; at = lane == 0 ? a : b;"),
        ("static const uint A = 0;", "switch (lane) { case A: at = 9; break; default: at = 1; }"),
        ("enum class E : uint { Eight = 8, Nine };", "at = (uint)E::Nine;"),
        ("struct B { uint a; }; struct D : B { uint f() { return a + 1; } };", "D d; d.a = 8; at = d.f();"),
        ("", "uint a = 1, b = 2; at = (a < b && b > (a)) ? 9 : 0;"),
        ("", "uint a = 2; at = 1 + (a) * 4;"),
        ("", "at = int(4.5) + (uint)-(-5);"),
        ("static const float HUGE = 1.#INF; SamplerState s { Filter = LINEAR; };", "at = 9;"),
        ("template <class T, int N> T last(vector<T, N> v) { return v[N - 1]; }", "at = last(uint3(1, 2, 9));"),
        ("namespace a { namespace b { static const int N = 9; } } using namespace a;", "at = b::N;"),
        ("void set(out uint a, inout uint b) { a = 4; b += 5; }", "uint a; set(a, at); at += a;"),
        ("", "uint2 pair = uint3(4, 5, 6); uint2 twice = 1; at = dot(pair, twice);"),
        ("", "uint first = uint3(9, 1, 1); at = first;"),
        ("", "uint4 flat = {uint2(1, 2), 9, 4}; at = flat.z;"),
        ("", "at = all(uint2(1, 1) > lane && uint2(1, 0) > lane) ? 0 : 9;"),
        ("", "at = select(and(lane == 0, true), mad(2u, 4u, 1u), 0u);"),
        ("", "at = (lane == 0) + (lane < 1) + countbits(0x7F);"),
        ("", "min16uint small = 9; at = small;"),
        ("bool below(uint a, float b) { return a < b; }", "at = below(lane, 4) ? 9 : 0;"),
    ],
)
def test_is_read(top, body):
    check(KERNEL.format(top=top, body=body), ".hlsl")


def test_every_prefix_of_a_file_is_analysed_without_a_crash():
    source = KERNEL.format(top="cbuffer C : register(b0) { uint n; };", body="[unroll] for (;at < n;) at = n ? 1 : 2;")
    counts = [analyse(source[:end], ".hlsl")[1].accesses for end in range(len(source) + 1)]
    assert (counts[0], counts[-1]) == (0, 1)

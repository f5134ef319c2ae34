import pytest

from lowered import index


def shader(body, before):
    head = '[shader("compute")] [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex)'
    return f"groupshared uint s[64];\n{before}\n{head} {{ {body} }}"


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("struct K { uint low : 1; };", "K k; k.low = i; s[k.low] = 1;", [0, 1, 0, 1]),
        ("", "uint2x2 m = {1, 0, 0, 0}; m._m10_m11 = uint2(2, 3); s[mul(m, uint2(i, 1)).y] = 1;", [3, 5, 7, 9]),
        ("struct P { uint a; uint b; };", "s[((P)uint2(9, i)).b] = 1;", [0, 1, 2, 3]),
        ("static const int R = (int)ceil(1.5);", "s[R] = 1;", [2] * 4),
    ],
)
def test_an_index_in_hlsl(before, body, expected):
    assert index(shader(body, before), ".hlsl") == expected


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("", "uint a = 1; { defer a *= 2; a += i; } s[a] = 1;", [2, 4, 6, 8]),
        ("", "uint a = 0; all: for (;;) for (;; a++) if (a == i) break all; s[a] = 1;", [0, 1, 2, 3]),
        ("Optional<uint> f(uint x) { if (x < 2) return none; return x; }", "if (let a = f(i)) s[a] = 1;", [2, 3]),
        ("struct A { uint n = 8; } struct B { A a; }", "B b = {}; s[b.a.n] = 1;", [8] * 4),
        ("[A] [B] uint f<let N : int>(constexpr uint x = 1) { return N + x; }", "s[f<2>()] = 1;", [3] * 4),
    ],
)
def test_an_index_in_slang(before, body, expected):
    assert index(shader(body, before), ".slang") == expected

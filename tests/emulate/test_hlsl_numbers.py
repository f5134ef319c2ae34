"""HLSL and Slang give the numbers that NumPy does, or say why they give none."""

import numpy as np
import pytest

from lanewise import CannotRun
from running import run, same, small

X = np.linspace(-2.5, 2.5, 32, dtype=np.float32)
M = small(3, 4)
LANE = np.arange(32)


def each_lane(folder, body, before="", type="float", name="k.hlsl"):
    """What `r` holds after the body, which has the lane's `i` and `x`, and the 3x4 matrix `m`."""
    source = f"""StructuredBuffer<float> X; RWStructuredBuffer<{type}> R;\n{before}
    [numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {{
        const float x = X[i]; const float3x4 m = {{{", ".join(map(str, M.ravel()))}}};
        {type} r; {body}; R[i] = r;
    }}"""
    dtype = {"float": np.float32, "int": np.int32, "uint": np.uint32}[type]
    return run(folder, name, source, X=X, R=np.zeros(32, dtype))["R"]


@pytest.mark.parametrize("name", ["k.hlsl", "k.slang"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("r = mad(x, 2, 1) + lerp(1, 3, x) + saturate(x)", 2 + 4 * X + X.clip(0, 1)),
        ("r = rsqrt(abs(x)) + rcp(x) + exp(x)", abs(X) ** -0.5 + 1 / X + np.exp(X)),
        ("r = x % 0.75 + fmod(x, -2) + frac(x)", np.fmod(X, 0.75) + np.fmod(X, 2) + X % 1),
        ("r = round(i * 0.5) + sign(x) / 2 + step(1, x)", np.rint(LANE / 2) + (X >= 1)),
        ("r = ldexp(3, x)", 3 * 2**X),
        ("float s, c; sincos(x, s, c); r = s - c", np.sin(X) - np.cos(X)),
        ("float whole; r = modf(x, whole); r += 10 * whole", np.modf(X)[0] + 10 * np.trunc(X)),
        ("r = min(1.#INF, x + 5)", X + 5),
        (
            "r = mul(m, float4(x, 1, 2, 3))[i % 3]",
            (M[:, 0, None] * X + (M[:, 1:] @ [1, 2, 3])[:, None])[LANE % 3, LANE],
        ),
        ("r = mul(float3(1, 2, 3), m)[i % 4]", ([1, 2, 3] @ M)[LANE % 4]),
        ("r = mul(m, transpose(m))[i % 3][1]", (M @ M.T)[LANE % 3, 1]),
        ("r = (m * m + abs(m) - 1)[2][i % 4]", (M * M + abs(M) - 1)[2, LANE % 4]),
        ("r = determinant((float3x3)m) + ((int2x2)(m / 2))._m10", np.linalg.det(M[:, :3]) + int(M[1, 0] / 2)),
        ("float2x2 n = float2x2(m[1].xy, m[2].zw); n._m01_m10[1] = x; r = n[1].x + n[1].y", X + M[2, 3]),
        ("float2x2 n = x; r = n._12", X),
        ("r = normalize(cross(float3(x, 0, 0), float3(0, 2, 0))).z", np.sign(X)),
        ("r = WaveActiveSum(x * x) + WavePrefixSum(x)", X @ X + X.cumsum() - X),
        ("r = QuadReadAcrossY(x) + QuadReadLaneAt(x, 1)", X[LANE ^ 2] + X[LANE & ~3 | 1]),
        ("r = WaveReadLaneAt(m * x, 3)[1][2]", M[1, 2] * X[3]),
    ],
)
def test_floats(tmp_path, name, body, expected):
    np.testing.assert_allclose(each_lane(tmp_path, body, name=name), expected, atol=2e-5, rtol=1e-6)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("r = asuint(asfloat(asuint(x) ^ 0x80000000))", (-X).view(np.uint32)),
        ("r = f32tof16(1.9999) | f32tof16(1e9) << 16", 0x7BFF3FFF),
        ("r = f16tof32(0x12340000 + 0x4400) * i", 4 * LANE),
        ("r = dot4add_u8packed(0xFF010203, i * 0x01010101, 7)", 261 * LANE + 7),
        ("r = dot4add_i8packed(0xFF010203, i * 0x01010101, 7)", 5 * LANE + 7),
        ("r = pack_clamp_u8(int4(-5, 300, i, 1))", 0x0100FF00 + (LANE << 16)),
        ("r = unpack_s8s32(0x00FE0000).z + 2 + i", LANE),
        ("uint low; asuint(1.0L, low, r); r += asdouble(low, 0x40000000)", 0x3FF00002),
        ("uint16_t a = 65535, b = i; r = a + b", (LANE - 1) % 65536),
        ("r = firstbitlow((uint16_t)0)", 0xFFFFFFFF),
        ("r = 1u << (i + 32)", 1 << LANE),
        ("r = WaveMatch(i % 2).x", 0x55555555 << LANE % 2),
        ("r = WaveMultiPrefixSum(3, WaveMatch(i % 4))", LANE // 4 * 3),
        ("r = QuadAny(i == 5)", LANE // 4 == 1),
    ],
)
def test_integers(tmp_path, body, expected):
    same(each_lane(tmp_path, body, type="uint"), expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("A a = (A)x; r = a.n + a.v.y", np.trunc(X) + X),
        ("A a = {1, x, 2.5}; B b = (B)a; r = b.f + b.k[0] + b.k[1]", 3 + np.trunc(X)),
        ("float2 two[2] = {float4(1, 2, 3, x)}; r = two[1].y", X),
        ("A a = {1, 2, x}; float three[3] = {a}; r = three[2]", X),
    ],
)
def test_casts_and_lists_go_number_by_number(tmp_path, body, expected):
    same(each_lane(tmp_path, body, "struct A { int n; float2 v; }; struct B { float f; int k[2]; };"), expected)


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        (
            "void f(inout int n, uint i) { defer n *= 2; if (i < 5) return; n += 1; }",
            "r = 1; f(r, i)",
            4 - 2 * (LANE < 5),
        ),
        ("", "r = 0; for (int k = 0; k < 4; k++) { defer r += 10; if (k == 1) continue; if (k == 2) break; r++; }", 31),
        ("[Flags] enum E { A, B, C = 16, D }", "r = int(E.B) + int(E.D)", 34),
        ("struct S { int n; __init(int k) { n = k; } __init() { return S(7); } }", "r = S().n", 7),
        ("struct S { int a = 3; int b; } extension S { __init(int k) { b = k; } }", "r = S(5).a * S(i).b", 3 * LANE),
        (
            "struct S { int n; property int p { get { return n; } set { n = 2 * newValue; } } }",
            "S s; s.p = i; r = s.p",
            2 * LANE,
        ),
        ("T twice<T : IArithmetic>(T v) { return v + v; }", "r = twice(x)", np.trunc(2 * X)),
        ("", "r = diffPair(x, 3.0).d + diffPair(x).d", 3),
        ("", "r = bit_cast<int>(uint16_t2(i, 1)) + bitfieldExtract(0xF0, 4, 2u)", LANE + 65535),
    ],
)
def test_slang(tmp_path, before, body, expected):
    same(each_lane(tmp_path, body, before, "int", "k.slang"), expected)


SHAPES = "interface I { int f(); } struct A : I { int f() { return 1; } } struct B : I { int f() { return 2; } }"


@pytest.mark.parametrize(
    ("before", "body", "why"),
    [
        (
            "[Differentiable] float f(float x) { return x * x; }",
            "var p = diffPair(x); bwd_diff(f)(p, 1); r = p.d",
            "derivative",
        ),
        (SHAPES + " I make(uint i) { if (i < 3) return A(); return B(); }", "r = make(i).f()", "dynamic dispatch"),
        (
            SHAPES + " int g<T>(T v) { return 0; } int g<U : I>(U v) { return v.f(); }",
            "r = g(A())",
            "by its constraints",
        ),
        ("T add<T : IArithmetic>(T a, T b) { return a + b; }", "r = add(1, x)", "infers"),
    ],
)
def test_what_slang_would_decide_otherwise_stops_the_launch(tmp_path, before, body, why):
    with pytest.raises(CannotRun, match=why):
        each_lane(tmp_path, body, before, name="k.slang")

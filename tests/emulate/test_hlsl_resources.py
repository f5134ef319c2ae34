"""What HLSL and Slang read from resources, and leave in them."""

import numpy as np
import pytest

from lanewise import CannotRun
from running import run, same, small

LANE = np.arange(32)


def shader(resources, body, size="32, 1, 1"):
    return f"{resources}\n[numthreads({size})] void main(uint3 id : SV_DispatchThreadID) {{ uint i = id.x; {body} }}"


def test_a_typed_buffer_has_the_format_of_its_array(tmp_path):
    source = shader(
        "Buffer<float2> A; RWBuffer<float> B; RWBuffer<uint> C;",
        "B[i] += A[i].y + A.Load(i + 1).x; uint n; C.GetDimensions(n); C[i] = 10 * i + n;",
    )
    a = small(32, 2, dtype=np.float16)
    out = run(tmp_path, "k.hlsl", source, A=a, B=np.ones(32, np.float16), C=np.zeros(30, np.uint8))
    same(out["B"], 1 + a[:, 1] + np.append(a[1:, 0], 0))
    same(out["C"], np.minimum(10 * LANE[:30] + 30, 255))


@pytest.mark.parametrize("name", ["k.hlsl", "k.slang"])
def test_a_texture_gives_zero_outside_and_drops_what_is_written_there(tmp_path, name):
    source = shader(
        "Texture2D<float4> In; RWTexture2D<float4> Out; RWTexture2D<uint> Count;",
        """float4 v = In[int2(id.xy) - int2(1, 0)] + In.Load(int3(id.xy, 0));
        Out[id.xy] = v; Out[id.xy].z = 5; InterlockedAdd(Count[id.xy / 4], 1);""",
        "8, 8, 1",
    )
    image = small(6, 11, 2)
    out = run(tmp_path, name, source, grid=2, In=image, Out=np.zeros((6, 11, 4), "f4"), Count=np.zeros((1, 3), "u4"))
    same(out["Out"][..., :2], image + np.pad(image, ((0, 0), (1, 0), (0, 0)))[:, :-1])
    same(out["Out"][..., 2:], np.broadcast_to([5, 2], (6, 11, 2)))
    same(out["Count"], 16)


@pytest.mark.parametrize(
    ("body", "array", "why"),
    [
        ("Out[id.xy] = 1;", np.zeros((1, 32), np.uint8), "normalised"),
        ("Out[id.xy] = 1;", np.zeros(32, np.float32), "must have 2 sizes"),
        ("Out[id.xy] = In[id.xy];", np.zeros((1, 32), np.float32), "`In`, which has no shape"),
    ],
)
def test_a_texture_that_is_not_followed_says_so(tmp_path, body, array, why):
    with pytest.raises(CannotRun, match=why):
        run(tmp_path, "k.hlsl", shader("Texture2D<float> In; RWTexture2D<float> Out;", body), Out=array)


def test_byte_addresses(tmp_path):
    source = shader(
        "struct S { half2 h; float f; }; ByteAddressBuffer A; RWByteAddressBuffer B;",
        "S s = A.Load<S>(8 * i); B.Store2(16 * i, A.Load2(8 * i).yx); B.Store(16 * i + 8, s.f * s.h.y);"
        "B.Store(16 * i + 12, i > 3);",
    )
    a = np.zeros(32, [("h", "f2", 2), ("f", "f4")])
    a["h"], a["f"] = small(32, 2), LANE
    out = run(tmp_path, "k.hlsl", source, A=a, B=np.full((32, 4), 0xFFFFFFFF, np.uint32))["B"]
    same(out[:, :2], a.view(np.uint32).reshape(32, 2)[:, ::-1])
    same(out[:, 2].view(np.float32), LANE * a["h"][:, 1])
    same(out[:, 3], LANE > 3)


def test_atomics_take_their_type_from_their_name_or_their_operand(tmp_path):
    source = shader(
        "RWByteAddressBuffer B; RWStructuredBuffer<uint> Old;",
        """B.InterlockedMin(0, int(i) - 9); B.InterlockedAdd64(8, uint64_t(1) << 31); B.InterlockedAdd(4, 2, Old[i]);
        B.InterlockedCompareStoreFloatBitwise(16, 0.0, 1.5);""",
    )
    out = run(tmp_path, "k.hlsl", source, B=np.zeros(5, np.int32), Old=np.zeros(32, np.uint32))
    same(out["B"], [-9, 64, 0, 16, 0x3FC00000])
    same(np.sort(out["Old"]), 2 * LANE)


def test_slang_atomics(tmp_path):
    source = shader("RWStructuredBuffer<Atomic<int>> A;", "A[0] += 2; A[1]--; A[2].increment(); A[3].max(i);")
    same(run(tmp_path, "k.slang", source, A=np.zeros(4, np.int32))["A"], [64, -32, 32, 31])


def test_a_bool_takes_four_bytes(tmp_path):
    source = shader("RWStructuredBuffer<bool2> B;", "B[i] = bool2(B[i].y, i > 3);")
    out = run(tmp_path, "k.hlsl", source, B=np.stack([LANE, LANE << 8], 1).astype(np.uint32))["B"]
    same(out, np.stack([LANE > 0, LANE > 3], 1))


MATRICES = "struct S { ORDER float2x3 m; }; StructuredBuffer<S> A; RWStructuredBuffer<S> B;"
CHANGE = "S s = A[i]; s.m[0] = A[i].m[1]; B[i] = s; B[i].m[1].z = mul(A[i].m, float3(1, 10, 100)).x;"


@pytest.mark.parametrize(
    ("name", "pragma", "order", "is_row_major"),
    [
        ("k.hlsl", "", "", False),
        ("k.hlsl", "", "row_major", True),
        ("k.hlsl", "#pragma pack_matrix(row_major)\n", "", True),
        ("k.slang", "", "column_major", False),
    ],
)
def test_a_matrix_in_a_buffer_lies_as_it_is_declared(tmp_path, name, pragma, order, is_row_major):
    a = small(32, 2, 3)
    expected = a[:, [1, 1]]
    expected[:, 1, 2] = a[:, 0] @ [1, 10, 100]
    a, expected = (each if is_row_major else each.mT for each in (a, expected))
    source = shader(pragma + MATRICES.replace("ORDER", order), CHANGE)
    same(run(tmp_path, name, source, A=a, B=a * 0)["B"], expected)


def test_slang_does_not_say_how_a_plain_matrix_lies(tmp_path):
    with pytest.raises(CannotRun, match="neither `row_major` nor `column_major`"):
        run(tmp_path, "k.slang", shader(MATRICES.replace("ORDER", ""), CHANGE), A=small(32, 6), B=small(32, 6))


def test_slang_names_a_buffers_layout(tmp_path):
    source = shader("RWStructuredBuffer<float3, Std430DataLayout> A;", "A[i].y = A[i].z;")
    same(run(tmp_path, "k.slang", source, A=small(32, 4))["A"], small(32, 4)[:, [0, 2, 2, 3]])


@pytest.mark.parametrize("kind", ["RWStructuredBuffer", "RWBuffer"])
def test_a_buffer_is_followed_through_structures_and_arrays(tmp_path, kind):
    source = shader(
        f"""struct Sink {{ {kind}<int> to; void put(uint i, int v) {{ to[i] += v; }} }}
        ParameterBlock<Sink> first; {kind}<int> rest[2];""",
        "first.put(i, 1); Sink other = {rest[i % 2]}; other.put(i / 2, i);",
    )
    args = {name: np.zeros(size, np.int32) for name, size in (("first.to", 32), ("rest[0]", 16), ("rest[1]", 16))}
    out = run(tmp_path, "k.slang", source, **args)
    same(out["first.to"], 1)
    same(out["rest[1]"], LANE[1::2])


def test_the_members_of_a_constant_buffer_are_given_by_name(tmp_path):
    source = shader(
        "cbuffer C { float a; float3 b : packoffset(c1); float2x2 m; }; RWStructuredBuffer<float> R;",
        "R[i] = a + b.z + m[1][0];",
    )
    same(run(tmp_path, "k.hlsl", source, R=small(32), a=1.0, b={"z": 2.0}, **{"m[1].x": 4.0})["R"], 7)


def test_a_resource_is_no_function(tmp_path):
    with pytest.raises(CannotRun, match="cannot follow"):
        run(tmp_path, "k.hlsl", shader("RWStructuredBuffer<float> R;", "R(i);"), R=small(32))

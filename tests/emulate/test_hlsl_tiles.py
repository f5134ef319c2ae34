"""The cooperative matrices of HLSL's two APIs and of Slang, against NumPy."""

import numpy as np
import pytest

from running import run, same, small

A, B, C = small(16, 16, dtype=np.float16), small(16, 32, dtype=np.float16)[:, :16], small(16, 48)[:, :16]
ROW, COLUMN = np.indices((16, 16))
MAIN = "[numthreads(32, 1, 1)] void main() {"

LINALG = f"""#include <dx/linalg.h>
using namespace dx::linalg;
ByteAddressBuffer A, B; RWByteAddressBuffer C;
using Left = Matrix<ComponentType::F16, 16, 16, MatrixUse::A, MatrixScope::Wave>;
using Right = Matrix<ComponentType::F16, 16, 16, MatrixUse::B, MatrixScope::Wave>;
using Sum = Matrix<ComponentType::F32, 16, 16, MatrixUse::Accumulator, MatrixScope::Wave>;
{MAIN}
    Left a = Left::Load(A, 0, 32, MatrixLayout::RowMajor);
    Right b = Right::Load(B, 0, 32, MatrixLayout::ColMajor);
    Sum c = Sum::Load(C, 0, 64, MatrixLayout::RowMajor);
    BODY
    c.Store(C, 0, 64, MatrixLayout::RowMajor);
}}"""
VULKAN = f"""#include <vk/khr/cooperative_matrix.h>
StructuredBuffer<half> A, B; RWStructuredBuffer<float> C;
using Left = vk::khr::CooperativeMatrixA<half, vk::ScopeSubgroup, 16, 16>;
using Right = vk::khr::CooperativeMatrixB<half, vk::ScopeSubgroup, 16, 16>;
using Sum = vk::khr::CooperativeMatrixAccumulator<half, vk::ScopeSubgroup, 16, 16>;
{MAIN}
    Left a = Left::Load<vk::CooperativeMatrixLayoutRowMajorKHR>(A, 0, 16);
    Right b = Right::Load<vk::CooperativeMatrixLayoutColumnMajorKHR>(B, 0, 16);
    Sum c = Sum::Splat(2);
    BODY
    c.cast<float>().Store<vk::CooperativeMatrixLayoutRowMajorKHR>(C, 0, 16);
}}"""
SLANG = f"""using namespace linalg;
StructuredBuffer<half> A; ByteAddressBuffer B; RWStructuredBuffer<float> C;
typealias Left = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixA>;
typealias Right = CoopMat<half, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixB>;
typealias Sum = CoopMat<float, MemoryScope.Subgroup, 16, 16, CoopMatMatrixUse.MatrixAccumulator>;
float larger(float one, float other) {{ return max(one, other); }}
{MAIN}
    let a = Left.Load<CoopMatMatrixLayout.RowMajor>(A, 0, 16);
    let b = Right.Load<CoopMatMatrixLayout.ColumnMajor>(B, 0, 16);
    var c = Sum.Load<CoopMatMatrixLayout.RowMajor>(C, 0, 16);
    BODY
    c.Store<CoopMatMatrixLayout.RowMajor>(C, 0, 16);
}}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("c.MultiplyAccumulate(a, b);", A @ B.T + C),
        ("c = Multiply<ComponentType::F32>(a, b); c.Accumulate(a);", A @ B.T + A),
        ("c = Sum::Splat(WaveGetLaneIndex() + 3);", 3),
        ("c = a.Cast<ComponentType::F32, MatrixUse::Accumulator, true>();", A.T),
        ("c = Sum::Splat(2.75).Cast<ComponentType::I32>().Cast<ComponentType::F32>();", 3),
        ("for (uint i = 0; i < c.Length(); i++) c.Set(i, c.Get(i) * c.GetCoordinate(i).x);", C * ROW),
    ],
)
def test_direct3d(tmp_path, body, expected):
    same(run(tmp_path, "k.hlsl", LINALG.replace("BODY", body), A=A, B=B, C=C)["C"], expected)


def test_every_wave_adds_its_tile_to_memory(tmp_path):
    source = LINALG.replace("Sum::Load(C, 0, 64, MatrixLayout::RowMajor)", "Multiply<ComponentType::F32>(a, b)")
    source = source.replace("BODY", "").replace("c.Store", "c.InterlockedAccumulate")
    same(run(tmp_path, "k.hlsl", source, grid=3, A=A, B=B, C=C)["C"], 3 * A @ B.T + C)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("c = vk::khr::cooperativeMatrixMultiplyAdd(a, b, c);", A @ B.T + 2),
        ("c = (c * c + c).negate();", -6),
        ("for (uint i = 0; i < Sum::GetLength(); i++) c.Set(c.Get(i) + 5, i);", 7),
    ],
)
def test_vulkan(tmp_path, body, expected):
    same(run(tmp_path, "k.hlsl", VULKAN.replace("BODY", body), A=A, B=B, C=C)["C"], expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("c = coopMatMulAdd<float, false>(a, b, c);", A @ B.T + C),
        ("c.fill(4);", 4),
        ("let old = c; c.clear(); c = c.sub(old) * 2.0 + Sum(1.0);", 1 - 2 * C),
        ("c.copyFrom(a);", A),
        ("c = Sum(c.Transpose());", C.T),
        ("for (int i = 0; i < Sum.GetLength(); i++) c[i] = c[i] * c[i];", C * C),
        ("c = c.ReduceRow<16>(larger);", C.max(1, keepdims=True) + 0 * C),
        ("c = c.MapElement((uint row, uint column, float v) => v * row + column);", C * ROW + COLUMN),
        ("c = makeTuple(c, c.neg()).MapElement((uint row, uint column, float u, float v) => u * v);", -C * C),
        (
            "TensorLayout<2, CoopMatClampMode.Constant> t; c = Sum.Load(C, 0, t.Dimension(16, 16).Slice(1, 16, 0, 16));"
            "GroupMemoryBarrierWithGroupSync();",
            np.pad(C[1:], ((0, 1), (0, 0))),
        ),
    ],
)
def test_slang(tmp_path, body, expected):
    same(run(tmp_path, "k.slang", SLANG.replace("BODY", body), A=A, B=B, C=C)["C"], expected)

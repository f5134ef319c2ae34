"""Cooperative vectors in each language, against NumPy. Every lane takes 16 numbers of `X` to 8 of `Y`."""

import numpy as np
import pytest

from lanewise import CannotRun
from running import run, same, small

X, W, BIAS = small(32, 16, dtype=np.float16), small(8, 16, dtype=np.float16), small(8, dtype=np.float16)
Y = np.zeros((32, 8), np.float16)
LAYER = X @ W.T + BIAS

GLSL = """#version 460
#extension GL_NV_cooperative_vector : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer B0 { float16_t X[]; }; layout(binding = 1) buffer B1 { float16_t W[]; };
layout(binding = 2) buffer B2 { float16_t Bias[]; }; layout(binding = 3) buffer B3 { float16_t Y[]; };
const int F16 = gl_ComponentTypeFloat16NV;
void main() {
    const uint i = gl_LocalInvocationIndex;
    coopvecNV<float16_t, 16> x; coopvecNV<float16_t, 8> y;
    coopVecLoadNV(x, X, 32 * i);
    coopVecMatMulAddNV(y, x, F16, W, 0, F16, Bias, 0, F16, 8, 16,
        gl_CooperativeVectorMatrixLayoutRowMajorNV, false, 32);
    coopVecStoreNV(max(y, coopvecNV<float16_t, 8>(0)), Y, 16 * i);
}"""
SLANG = """ByteAddressBuffer X, W, Bias; RWByteAddressBuffer Y;
struct Layer { ByteAddressBuffer weights; }
static const CoopVecComponentType F16 = CoopVecComponentType.Float16;
[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
    Layer layer = {W};
    let x = coopVecLoad<16, half>(X, 32 * i);
    var y = CoopVec<half, 8>.load(Bias);
    y.matMulAccum(x, F16, layer.weights, 0, F16, CoopVecMatrixLayout.RowMajor, false, 32);
    max(y, CoopVec<half, 8>(0)).store(Y, 16 * i);
}"""
HLSL = """#include <dx/linalg.h>
using namespace dx::linalg;
ByteAddressBuffer X, W, Bias; RWByteAddressBuffer Y;
[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
    vector<half, 16> x = X.Load<vector<half, 16> >(32 * i);
    BODY
    Y.Store<vector<half, 8> >(16 * i, max(y, 0));
}"""
PREVIEW = """MatrixRef<DATA_TYPE_FLOAT16, 8, 16, MATRIX_LAYOUT_ROW_MAJOR> w = {W, 0, 32};
    VectorRef<DATA_TYPE_FLOAT16> bias = {Bias, 0};
    vector<half, 8> y = MulAdd<half>(w, MakeInterpretedVector<DATA_TYPE_FLOAT16>(x), bias);"""
THREAD = """using Weights = Matrix<ComponentType::F16, 8, 16, MatrixUse::A, MatrixScope::Thread>;
    Weights w = Weights::Load<MatrixLayout::RowMajor>(W, 0, 32);
    vector<half, 8> y = MultiplyAdd<half>(w, x, Bias.Load<vector<half, 8> >(0));"""
SPIRV = """OpCapability Shader
OpCapability Float16
OpCapability VulkanMemoryModel
OpCapability CooperativeVectorNV
OpExtension "SPV_NV_cooperative_vector"
%std = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical Vulkan
OpEntryPoint GLCompute %main "main" %index %X %W %Bias %Y
OpExecutionMode %main LocalSize 32 1 1
{names}
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %halves ArrayStride 2
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
%void = OpTypeVoid
%entry = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%half = OpTypeFloat 16
%false = OpConstantFalse %bool
%n0 = OpConstant %uint 0
%n1 = OpConstant %uint 1
%n2 = OpConstant %uint 2
%n8 = OpConstant %uint 8
%n16 = OpConstant %uint 16
%n32 = OpConstant %uint 32
%long = OpTypeCooperativeVectorNV %half %n16
%short = OpTypeCooperativeVectorNV %half %n8
%zeros = OpConstantNull %short
%halves = OpTypeRuntimeArray %half
%block = OpTypeStruct %halves
%to_block = OpTypePointer StorageBuffer %block
%to_halves = OpTypePointer StorageBuffer %halves
%input = OpTypePointer Input %uint
%index = OpVariable %input Input
{variables}
%main = OpFunction %void None %entry
%start = OpLabel
{arrays}
%i = OpLoad %uint %index
%from = OpIMul %uint %i %n32
%to = OpIMul %uint %i %n16
%x = OpCooperativeVectorLoadNV %long %X_data %from
%y = OpCooperativeVectorMatrixMulAddNV %short %x %n0 %W_data %n0 %n0 %Bias_data %n0 %n0 %n8 %n16 %n0 %false %n32
%z = OpExtInst %short %std FMax %y %zeros
OpCooperativeVectorStoreNV %Y_data %to %z
OpReturn
OpFunctionEnd
""".format_map(
    {
        part: "\n".join(line.format(name, number) for number, name in enumerate(("X", "W", "Bias", "Y")))
        for part, line in {
            "names": 'OpName %{0} "{0}"\nOpDecorate %{0} DescriptorSet 0\nOpDecorate %{0} Binding {1}',
            "variables": "%{0} = OpVariable %to_block StorageBuffer",
            "arrays": "%{0}_data = OpAccessChain %to_halves %{0} %n0",
        }.items()
    }
)

# With how each spells row-major with its stride, then column-major, and an optimal layout.
KERNELS = {
    "k.comp": (GLSL, "RowMajorNV, false, 32", "ColumnMajorNV, false, 16", "InferencingOptimalNV, false, 0"),
    "k.slang": (SLANG, "RowMajor, false, 32", "ColumnMajor, false, 16", "InferencingOptimal, false, 0"),
    "preview.hlsl": (
        HLSL.replace("BODY", PREVIEW),
        "ROW_MAJOR> w = {W, 0, 32",
        "COLUMN_MAJOR> w = {W, 0, 16",
        "MUL_OPTIMAL> w = {W, 0, 0",
    ),
    "thread.hlsl": (HLSL.replace("BODY", THREAD), "RowMajor>(W, 0, 32", "ColMajor>(W, 0, 16", "MulOptimal>(W, 0, 0"),
    "k.spvasm": (SPIRV, "%n0 %false %n32", "%n1 %false %n16", "%n2 %false %n0"),
}


def layer(folder, name, layout, weights):
    source, *spellings = KERNELS[name]
    return run(folder, name, source.replace(spellings[0], spellings[layout]), X=X, W=weights, Bias=BIAS, Y=Y)["Y"]


@pytest.mark.parametrize("name", KERNELS)
def test_a_layer(tmp_path, name):
    same(layer(tmp_path, name, 0, W), np.maximum(LAYER, 0))
    same(layer(tmp_path, name, 1, W.T), np.maximum(LAYER, 0))
    with pytest.raises(CannotRun, match="optimal layout"):
        layer(tmp_path, name, 2, W)


INTEGERS = """RWByteAddressBuffer X; ByteAddressBuffer W; RWByteAddressBuffer Y;
[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
    CALL, W, 0, CoopVecComponentType.SignedInt8, CoopVecMatrixLayout.RowMajor, false, 16).store(Y, 32 * i);
}"""


def test_an_input_is_rounded_and_saturated_to_its_interpretation(tmp_path):
    x, call = (
        small(32, 16) * 50.5,
        "coopVecMatMul<int, 8, 16>(coopVecLoad<16, float>(X, 64 * i), CoopVecComponentType.SignedInt8",
    )
    out = run(tmp_path, "k.slang", INTEGERS.replace("CALL", call), X=x, W=W.astype(np.int8), Y=Y.astype(np.int32))
    same(out["Y"], np.rint(x).clip(-128, 127) @ W.T)


def test_a_packed_input_is_four_numbers_to_a_word(tmp_path):
    call = "coopVecMatMulPacked<int, 8, 4>(coopVecLoad<4, uint>(X, 16 * i), CoopVecComponentType.SignedInt8Packed, 16"
    x, w = X.astype(np.int8), W.astype(np.int8)
    same(run(tmp_path, "k.slang", INTEGERS.replace("CALL", call), X=x, W=w, Y=Y.astype(np.int32))["Y"], X @ W.T)


def test_direct3d_converts_a_vector_before_it_packs_it(tmp_path):
    body = THREAD.replace("F16, 8", "F8_E4M3FN, 8").replace(
        "w, x,", "w, Convert<ComponentType::F8_E4M3FN, ComponentType::F16>(x * 200),"
    )
    fp8 = pytest.importorskip("ml_dtypes").float8_e4m3fn
    source = HLSL.replace("BODY", body.replace("0, 32", "0, 16"))
    expected = (X * 200).clip(-448, 448).astype(fp8).astype(np.float32) @ W.T + BIAS
    same(
        run(tmp_path, "k.hlsl", source, X=X, W=W.astype(fp8), Bias=BIAS, Y=Y)["Y"], expected.clip(0).astype(np.float16)
    )


TRAINING = """ByteAddressBuffer X; RWByteAddressBuffer W, Bias;
[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
    let y = coopVecLoad<8, half>(X, 32 * i);
    coopVecOuterProductAccumulate(y, coopVecLoad<16, half>(X, 32 * i), W, 0, LAYOUT, CoopVecComponentType.Float16);
    coopVecReduceSumAccumulate(y, Bias, 0);
}"""


@pytest.mark.parametrize("layout", ["32, CoopVecMatrixLayout.RowMajor", "16, CoopVecMatrixLayout.ColumnMajor"])
def test_accumulation(tmp_path, layout):
    """No device takes an outer product in these layouts, so their rule is switched off."""
    turn = np.transpose if "Column" in layout else np.asarray
    source, settings = TRAINING.replace("LAYOUT", layout), {"ignore": ["invalid-matrix-layout"]}
    out = run(tmp_path, "k.slang", source, settings=settings, X=X, W=turn(W), Bias=BIAS)
    same(turn(out["W"]), W + X[:, :8].T @ X)
    same(out["Bias"], BIAS + X[:, :8].sum(0))


def test_an_outer_product_in_the_training_layout_is_not_guessed(tmp_path):
    with pytest.raises(CannotRun, match="optimal layout"):
        run(
            tmp_path,
            "k.slang",
            TRAINING.replace("LAYOUT", "0, CoopVecMatrixLayout.TrainingOptimal"),
            X=X,
            W=W,
            Bias=BIAS,
        )

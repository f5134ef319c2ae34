"""Instructions and constants that glslang does not write for the probe shaders."""

import math

import numpy as np
import pytest

import lanewise
from spirv_support import module

NOTES = """OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %floats ArrayStride 4
"""
TYPES = """%floats = OpTypeRuntimeArray %float
%block = OpTypeStruct %floats
%to_block = OpTypePointer StorageBuffer %block
%to_float = OpTypePointer StorageBuffer %float
%out = OpVariable %to_block StorageBuffer
%zero = OpConstant %float 0
%unit = OpConstant %float 1
%nan = OpConstant %float 0x1.8p+128
"""


@pytest.fixture
def run(tmp_path):
    def run(body, types="", notes="", given=0.0, **more):
        """The body makes `%result` of `%given`."""
        body = (
            f"%own = OpAccessChain %to_float %out %n0 %lane\n%given = OpLoad %float %own\n{body}\nOpStore %own %result"
        )
        path = tmp_path / "kernel.spvasm"
        path.write_text(module(body, TYPES + types, notes=NOTES + notes, **more))
        ignore = ["unsupported-shape"]
        return lanewise.run(path, grid=1, ignore=ignore, args={"out": np.full(256, given, np.float32)})["out"][0]

    return run


@pytest.mark.parametrize(
    ("type", "written", "value"),
    [
        ("32", "-0x1p+128", -math.inf),
        ("32", "0x1.8p+128", math.nan),
        ("32", "!0x3fc00000", 1.5),
        ("16", "0x1.4p+16", math.nan),
        ("64", "-0x1p+1024", -math.inf),
        ("16 BFloat16KHR", "!0xc020", -2.5),
        ("8 Float8E4M3EXT", "0x1.cp+8", 448),
        ("8 Float8E4M3EXT", "0x1.ep+8", math.nan),
        ("8 Float8E5M2EXT", "!1", 2**-16),
    ],
)
def test_float_constants(run, type, written, value):
    found = run(
        "%result = OpFConvert %float %k", f"%own_type = OpTypeFloat {type}\n%k = OpConstant %own_type {written}"
    )
    np.testing.assert_equal(found, value)


@pytest.mark.parametrize(
    ("comparison", "of_nan", "of_zero"),
    [("FOrdNotEqual", 0, 1), ("FUnordNotEqual", 1, 1), ("FUnordEqual", 1, 0), ("FUnordGreaterThanEqual", 1, 0)],
)
def test_comparisons_with_nan(run, comparison, of_nan, of_zero):
    body = f"%test = Op{comparison} %bool %given %unit\n%result = OpSelect %float %test %unit %zero"
    assert (run(body, given=math.nan), run(body, given=0)) == (of_nan, of_zero)


@pytest.mark.parametrize(
    ("body", "given", "value"),
    [
        ("%result = OpFRem %float %given %unit", -2.25, -0.25),
        ("%result = OpFMod %float %given %unit", -2.25, 0.75),
        ("%result = OpQuantizeToF16 %float %given", 2049, 2048),
        ("%result = OpQuantizeToF16 %float %given", 1e-5, 0),
        ("%result = OpExtInst %float %glsl NMax %given %nan", 3, 3),
        ("%whole = OpConvertFToS %uint %given\n%result = OpConvertSToF %float %whole", -3.5, -3),
    ],
)
def test_scalar_instructions(run, body, given, value):
    assert run(body, given=given) == value


def test_a_conversion_that_rounds_another_way_is_not_guessed(run):
    with pytest.raises(lanewise.CannotRun, match="does not round to nearest"):
        run("%h = OpFConvert %half %given\n%result = OpFConvert %float %h", notes="OpDecorate %h FPRoundingMode RTZ")


@pytest.mark.parametrize(("flags", "value"), [("NoneKHR", 255 * 255 * 16), ("MatrixASignedComponentsKHR", -255 * 16)])
def test_a_product_reads_signs_from_its_flags(run, flags, value):
    types = """%byte = OpTypeInt 8 0
    %ones = OpConstant %byte 255
    %BA = OpTypeCooperativeMatrixKHR %byte %n3 %n16 %n16 %n0
    %BB = OpTypeCooperativeMatrixKHR %byte %n3 %n16 %n16 %n1
    %Sums = OpTypeCooperativeMatrixKHR %uint %n3 %n16 %n16 %n2
    %Reals = OpTypeCooperativeMatrixKHR %float %n3 %n16 %n16 %n2
    %ba = OpConstantComposite %BA %ones
    %bb = OpConstantComposite %BB %ones
    %none = OpConstantNull %Sums"""
    body = f"""%sums = OpCooperativeMatrixMulAddKHR %Sums %ba %bb %none {flags}
    %reals = OpConvertSToF %Reals %sums
    %result = OpCompositeExtract %float %reals 3"""
    assert run(body, types, capabilities="Int8") == value


def test_elements_and_bits_of_a_matrix(run):
    types = """%Words = OpTypeCooperativeMatrixKHR %uint %n3 %n16 %n16 %n2
    %Reals = OpTypeCooperativeMatrixKHR %float %n3 %n16 %n16 %n2
    %two = OpConstant %uint 0x40000000
    %twos = OpConstantComposite %Words %two"""
    body = """%reals = OpBitcast %Reals %twos
    %changed = OpCompositeInsert %Reals %given %reals 5
    %product = OpFMul %Reals %changed %reals
    %result = OpCompositeExtract %float %product 5"""
    assert run(body, types, given=7) == 14

import pytest

from spirv_support import BARRIER, check, findings, module
from support import analyse

NV2 = {"extensions": "SPV_NV_cooperative_matrix2 SPV_NV_tensor_addressing"}
TENSORS = NV2 | {"capabilities": "TensorAddressingNV CooperativeMatrixTensorAddressingNV CooperativeMatrixBlockLoadsNV"}
VECTORS = {"extensions": "SPV_NV_cooperative_vector", "capabilities": "CooperativeVectorNV"}
TYPES = """
    %C16x8 = OpTypeCooperativeMatrixKHR %half %n3 %n16 %n8 %n2
    %C8x16 = OpTypeCooperativeMatrixKHR %half %n3 %n8 %n16 %n2
    %C8x8 = OpTypeCooperativeMatrixKHR %half %n3 %n8 %n8 %n2
    %Cf = OpTypeCooperativeMatrixKHR %float %n3 %n16 %n16 %n2
    %Cw = OpTypeCooperativeMatrixKHR %half %n2 %n16 %n16 %n2
    %B8x16 = OpTypeCooperativeMatrixKHR %half %n3 %n8 %n16 %n1
    %b8x16 = OpConstantNull %B8x16
    %c16x8 = OpConstantNull %C16x8
    %cf = OpConstantNull %Cf
    %floats = OpTypeRuntimeArray %float
    %block = OpTypeStruct %floats
    %block_pointer = OpTypePointer StorageBuffer %block
    %floats_pointer = OpTypePointer StorageBuffer %floats
    %float_pointer = OpTypePointer StorageBuffer %float
    %buffer = OpVariable %block_pointer StorageBuffer
"""
POINTERS = "%all = OpAccessChain %floats_pointer %buffer %n0\n%p = OpAccessChain %float_pointer %buffer %n0 %n0\n"


def faults(line, types="", functions="", **options):
    """The word and the message of each fault, which no other rule may repeat."""
    found = findings(module(POINTERS + line, TYPES + types, functions, **options))
    assert "matrix-type-mismatch" not in [each.rule for each in found]
    return [(each.span.text, each.message) for each in found if each.rule == "invalid-spirv"]


@pytest.mark.parametrize(
    "line",
    [
        "%r = OpCooperativeMatrixReduceEXT %C16x8 %c Row %add",
        "%r = OpCooperativeMatrixReduceNV %C8x16 %c Column %add",
        "%r = OpCooperativeMatrixReduceEXT %C8x16 %c Row|Column %add",
        "%r = OpCooperativeMatrixReduceEXT %C8x8 %c 2x2 %add",
        "%r = OpCooperativeMatrixMulAddKHR %Cf %a %b %cf",
        "%r = OpCooperativeMatrixConvertNV %A %c",
        "%r = OpCooperativeMatrixConvertUseEXT %C %a",
        "%r = OpFConvert %A %cf",
        "%r = OpMatrixTimesScalar %C %c %one",
        "%r = OpCooperativeMatrixLengthKHR %uint %C",
        "%r = OpCooperativeMatrixLoadKHR %C %p %n0 %n16 MakePointerVisible|NonPrivatePointer %n2",
    ],
)
def test_valid_instructions(line):
    assert faults(line) == []


@pytest.mark.parametrize(
    ("line", "word", "text"),
    [
        ("%r = OpCooperativeMatrixReduceEXT %C8x16 %c Row %add", "%C8x16", "8 rows, but Matrix has 16"),
        ("%r = OpCooperativeMatrixReduceNV %C16x8 %c Column %add", "%C16x8", "8 columns, but Matrix has 16"),
        ("%r = OpCooperativeMatrixReduceEXT %C16x8 %c 2x2 %add", "%C16x8", "halves the 16 rows"),
        ("%r = OpCooperativeMatrixReduceEXT %C8x8 %c Row|2x2 %add", "Row|2x2", "2x2 alone"),
        ("%r = OpCooperativeMatrixReduceEXT %C %a Row %add", "%a", "use accumulator, but has use A"),
        ("%r = OpCooperativeMatrixReduceEXT %Cw %c Row %add", "%Cw", "Workgroup scope"),
        ("%r = OpCooperativeMatrixReduceEXT %Cf %c Row %add", "%Cf", "is f32, but that of Matrix is f16"),
        ("%r = OpCooperativeMatrixReduceEXT %Cf %cf Row %add", "%add", "(f32, f32) -> f32"),
        ("%r = OpCooperativeMatrixReduceEXT %C %c Row %one", "%one", "must be a function"),
        ("%r = OpCooperativeMatrixMulAddKHR %C %a %b8x16 %c", "%b8x16", "8 rows, but A has 16 columns"),
        ("%r = OpCooperativeMatrixMulAddKHR %C %a %b %c16x8", "%c16x8", "8 columns"),
        ("%r = OpCooperativeMatrixMulAddKHR %A %a %b %c", "%A", "use accumulator"),
        (
            "%r = OpCooperativeMatrixMulAddKHR %C %a %b %c MatrixASignedComponentsKHR",
            "MatrixASignedComponentsKHR",
            "f16",
        ),
        ("%r = OpFAdd %C %c %cf", "%cf", "is f32, but that of Result Type is f16"),
        ("%r = OpFMod %C %c %c", "%C", "not defined on"),
        ("%r = OpIAdd %C %c %c", "%C", "must be an integer"),
        ("%r = OpFConvert %C %c", "%C", "must change the component type"),
        ("%r = OpCooperativeMatrixConvertUseEXT %B %a", "%B", "from A to B"),
        ("%r = OpCompositeConstruct %C %one %one", "%one", "1 constituent, not 2"),
        ("%r = OpCooperativeMatrixLengthKHR %uint %c", "%c", "takes a type"),
        ("%r = OpCooperativeMatrixLoadKHR %C %p %n0", "%n0", "needs a Stride"),
        ("%r = OpCooperativeMatrixLoadKHR %C %p %lane %n16", "%lane", "must be a constant"),
        ("%r = OpCooperativeMatrixLoadKHR %C %p %n8 %n16", "%n8", "not a CooperativeMatrixLayout"),
        ("%r = OpCooperativeMatrixLoadKHR %C %all %n0 %n16", "%all", "scalar or vector"),
        ("%r = OpCooperativeMatrixLoadKHR %C %index %n0 %n16", "%index", "points into Input"),
        ("OpCooperativeMatrixStoreKHR %p %c %n0 %n16 Aligned 12", "12", "power of two"),
        ("OpCooperativeMatrixStoreKHR %p %c %n0 %n16 MakePointerAvailable %n2", "MakePointerAvailable", "NonPrivate"),
        ("%r = OpCooperativeMatrixPerElementOpEXT %C %c %add", "%add", "must take 3 parameters"),
        ("%r = OpCooperativeMatrixTransposeNV %B %c", "OpCooperativeMatrixTransposeNV", "ConversionsNV"),
    ],
)
def test_a_fault_is_placed_on_its_operand(line, word, text):
    [(found, message)] = faults(line)
    assert found == word
    assert text in message


def test_all_faults_of_an_instruction_come_at_once():
    found = faults("%r = OpCooperativeMatrixReduceEXT %Cw %a Row|2x2 %one")
    assert [word for word, _ in found] == ["%Cw", "%a", "Row|2x2", "%one"]


def test_types_and_where_they_are_held():
    types = """
        %T = OpTypeCooperativeMatrixKHR %bool %n3 %n16 %n16 %n2 ; error invalid-spirv at %bool
        %U = OpTypeCooperativeMatrixKHR %half %n1 %n16 %n16 %n2 ; error invalid-spirv at %n1: but is Device
        %V = OpTypeCooperativeMatrixKHR %half %n3 %one %n16 %n2 ; error invalid-spirv at %one
        %pair = OpTypeArray %C %n2
        %pointer = OpTypePointer Workgroup %pair
        %held = OpVariable %pointer Workgroup ; error invalid-spirv at Workgroup
    """
    check(module("", types))


def test_only_the_ext_conversions_lead_back_to_an_accumulator():
    nv = NV2 | {"capabilities": "=Shader VulkanMemoryModel CooperativeMatrixKHR CooperativeMatrixConversionsNV"}
    assert faults("%r = OpCooperativeMatrixConvertUseEXT %A %c", **nv) == []
    [(_, message)] = faults("%r = OpCooperativeMatrixConvertUseEXT %C %a", **nv)
    assert "CooperativeMatrixConversionsEXT" in message
    [(word, message)] = faults("", capabilities="CooperativeMatrixConversionsNV")
    assert (word, "SPV_NV_cooperative_matrix2" in message) == ("CooperativeMatrixConversionsNV", True)


@pytest.mark.parametrize(
    ("default", "values", "severities"),
    [(16, {}, []), (8, {}, ["warning"]), (1, {}, []), (16, {"ROWS": "8"}, ["error"]), (8, {"5": "0x10"}, [])],
)
def test_specialization_constants_are_evaluated(default, values, severities):
    types = f"""
        %ROWS = OpSpecConstant %uint {default}
        %rows = OpSpecConstantOp %uint IMul %ROWS %n1
        %R = OpTypeCooperativeMatrixKHR %half %n3 %rows %n16 %n2
    """
    source = module("%r = OpCooperativeMatrixReduceEXT %R %c Row %add", types, notes="OpDecorate %ROWS SpecId 5")
    assert [
        each.severity.label for each in findings(source, values=values) if each.rule == "invalid-spirv"
    ] == severities


@pytest.mark.parametrize(
    ("inner", "text"),
    [(BARRIER, "cannot use `OpControlBarrier`"), ("%again = OpFunctionCall %void %main", "cannot recurse")],
)
def test_a_combiner_is_part_of_the_call_graph(inner, text):
    functions = f"""
        %combine = OpFunction %half None %add_type
        %x = OpFunctionParameter %half
        %y = OpFunctionParameter %half
        %first = OpLabel
        %nothing = OpFunctionCall %void %helper
        OpReturnValue %x
        OpFunctionEnd
        %helper = OpFunction %void None %entry
        %second = OpLabel
        {inner}
        OpReturn
        OpFunctionEnd
    """
    [(word, message)] = faults("%r = OpCooperativeMatrixReduceEXT %C %c Row %combine", "", functions)
    assert word == "%combine"
    assert text in message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%m = OpCooperativeMatrixLoadTensorNV %C %p %c %t Aligned 16 None", []),
        ("%u = OpTensorLayoutSliceNV %T %t %n0 %n16", ["OpTensorLayoutSliceNV"]),
        ("%u = OpTensorLayoutSetDimensionNV %T %t %n16 %one", ["%one"]),
        ("%m = OpCooperativeMatrixLoadTensorNV %C %p %a %t Aligned 16 TensorView %t", ["%a", "%t"]),
        ("OpCooperativeMatrixStoreTensorNV %p %c %t None DecodeFunc %add", ["DecodeFunc"]),
        ("%m = OpCooperativeMatrixLoadTensorNV %C %p %c %t Aligned 16 DecodeFunc %add", ["%add"]),
    ],
)
def test_tensors(line, words):
    found = faults(f"%t = OpCreateTensorLayoutNV %T\n{line}", "%T = OpTypeTensorLayoutNV %n2 %n0", **TENSORS)
    assert [word for word, _ in found] == words


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%r = OpCooperativeVectorMatrixMulNV %V8 %v %n0 %all %n0 %n0 %n8 %n16 %n2 %false", []),
        ("%r = OpCooperativeVectorMatrixMulNV %V8 %v %n0 %all %n0 %n0 %n4 %n32 %n2 %false", ["%n4", "%n32"]),
        ("%r = OpCooperativeVectorLoadNV %V8 %p %one", ["%p", "%one"]),
        ("%r = OpExtInst %V16 %glsl Tanh %v", []),
        ("%r = OpExtInst %V16 %glsl Sin %v", ["%V16"]),
        ("%r = OpFAdd %V8 %v %v", ["%v", "%v"]),
    ],
)
def test_vectors(line, words):
    types = "%V8 = OpTypeCooperativeVectorNV %half %n8\n%V16 = OpTypeVectorIdEXT %half %n16\n%v = OpConstantNull %V16"
    assert [word for word, _ in faults(line, types, **VECTORS)] == words


@pytest.mark.parametrize(("element", "length", "valid"), [("%half", 16, True), ("%uint", 8, True), ("%half", 8, False)])
def test_a_matrix_from_arrays_takes_one_row_from_each_lane(element, length, valid):
    types = f"%Row = OpTypeArray {element} %n{length}\n%row = OpConstantNull %Row"
    qualcomm = {
        "capabilities": "CooperativeMatrixConversionQCOM",
        "extensions": "SPV_QCOM_cooperative_matrix_conversion",
    }
    assert (faults("%r = OpCompositeConstructCoopMatQCOM %A %row", types, **qualcomm) == []) == valid


@pytest.mark.parametrize(("header", "faults"), [("; Version: 1.0\n", 1), ("; Version: 1.3\n", 0), ("", 0)])
def test_qualcomm_conversions_need_version_1_3(header, faults):
    source = module(capabilities="CooperativeMatrixConversionQCOM", extensions="SPV_QCOM_cooperative_matrix_conversion")
    _, analysis = analyse(header + source, ".spvasm")
    assert ["needs SPIR-V 1.3" in each.message for each in analysis.findings] == [True] * faults

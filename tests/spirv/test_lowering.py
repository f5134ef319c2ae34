import pytest

from lanewise.ir.nodes import Binary, Declare, Loop
from lanewise.simulate.lanes import spread
from spirv_support import BARRIER, analyse_file, assemble, check, findings, module
from support import analyse

STORE = "%own = OpAccessChain %shared_half %tile %lane\nOpStore %own %one\n"
NEIGHBOUR = "%other = OpBitwiseXor %uint %lane %n32\n%theirs = OpAccessChain %shared_half %tile %other\n"
PUSHED = {
    "types": """
        %Arguments = OpTypeStruct %uint
        %pushed = OpTypePointer PushConstant %Arguments
        %pushed_uint = OpTypePointer PushConstant %uint
        %p = OpVariable %pushed PushConstant
    """,
    "notes": 'OpMemberName %Arguments 0 "n"',
}
COUNTED = """
    OpBranch %head
    %head = OpLabel
    %i = OpPhi %uint %n0 %start %next %latch
    %x = OpPhi %uint %lane %start %y %latch
    %y = OpPhi %uint %n64 %start %x %latch
    %more = OpULessThan %bool %i %n3
    OpLoopMerge %done %latch None
    OpBranchConditional %more %latch %done
    %latch = OpLabel
    %next = OpIAdd %uint %i %n1
    OpBranch %head
    %done = OpLabel
    %v = OpIAdd %uint %y %i
"""


def values(body, types="", functions="", **options):
    """What `%v` is in lanes 0 to 3."""
    source = module(body, types, functions, **options)
    engine, analysis = analyse(source, ".spvasm")
    assert analysis.findings == []
    [execution] = engine.probe(analysis, analysis.file.path, source.index("%v =")).executions
    return spread(execution.values[0], 32)[:4].tolist()


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("OpSDiv %int %minus %n2", [-1, 0, 0, 0]),
        ("OpUDiv %uint %minus %n2", [2**31 - 1, 2**31 - 1, 0, 0]),
        ("OpSMod %int %minus %n3", [1, 2, 0, 1]),
        ("OpSRem %int %minus %n3", [-2, -1, 0, 1]),
        ("OpShiftRightArithmetic %int %minus %n1", [-1, -1, 0, 0]),
        ("OpSLessThan %bool %minus %n0", [1, 1, 0, 0]),
        ("OpExtInst %int %glsl SMax %minus %n0", [0, 0, 0, 1]),
        ("OpExtInst %uint %glsl UClamp %lane %n1 %n2", [1, 1, 2, 2]),
        ("OpBitFieldUExtract %uint %minus %n1 %n2", [3, 3, 0, 0]),
        ("OpBitFieldSExtract %int %lane %n0 %n2", [0, 1, -2, -1]),
        ("OpBitFieldInsert %uint %n31 %lane %n1 %n2", [25, 27, 29, 31]),
        ("OpGroupNonUniformShuffleXor %uint %n3 %lane %n1", [1, 0, 3, 2]),
        ("OpGroupNonUniformIAdd %uint %n3 ExclusiveScan %lane", [0, 0, 1, 3]),
        ("OpGroupNonUniformSMin %int %n3 Reduce %minus", [-2] * 4),
    ],
)
def test_the_instruction_decides_how_integers_are_read(instruction, expected):
    assert values(f"%minus = OpISub %uint %lane %n2\n%v = {instruction}") == expected


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("BitCount %uint %n3 ExclusiveScan %ballot", [0, 0, 1, 2]),
        ("BitCount %uint %n3 Reduce %ballot", [31] * 4),
        ("FindLSB %uint %n3 %ballot", [1] * 4),
        ("BitExtract %bool %n3 %ballot %lane", [0, 1, 1, 1]),
    ],
)
def test_ballots(instruction, expected):
    body = f"""
        %some = OpINotEqual %bool %lane %n0
        %ballot = OpGroupNonUniformBallot %uint4 %n3 %some
        %v = OpGroupNonUniformBallot{instruction}
    """
    assert values(body, "%uint4 = OpTypeVector %uint 4") == expected


def test_phis_change_together():
    assert values(COUNTED) == [3, 4, 5, 6]


def test_a_counted_loop_gets_its_condition_and_counter_back():
    [program] = analyse(module(COUNTED), ".spvasm")[1].variants[0].translation.programs
    [loop] = [statement for statement in program.body if isinstance(statement, Loop)]
    assert isinstance(loop.condition, Binary)
    assert "%x" in [each.variable.name for each in loop.start + program.body if isinstance(each, Declare)]


def test_a_value_loaded_before_a_store_keeps_what_it_was():
    body = """
        %variable = OpVariable %local_uint Function %n1
        %old = OpLoad %uint %variable
        OpStore %variable %lane
        %new = OpLoad %uint %variable
        %v = OpIAdd %uint %old %new
    """
    assert values(body) == [1, 2, 3, 4]


def test_a_switch_falls_through():
    body = """
        OpSelectionMerge %end None
        OpSwitch %lane %end 0 %first 1 %second 3 %first
        %first = OpLabel
        OpBranch %second
        %second = OpLabel
        %from = OpPhi %uint %n16 %first %n8 %start
        %sum = OpIAdd %uint %from %lane
        OpBranch %end
        %end = OpLabel
        %result = OpPhi %uint %sum %second %n0 %start
        %v = OpCopyObject %uint %result
    """
    assert values(body) == [16, 9, 0, 19]


def test_a_call_can_return_early_and_write_through_a_pointer():
    functions = """
        %f = OpFunction %uint None %F
        %out = OpFunctionParameter %local_uint
        %n = OpFunctionParameter %uint
        %top = OpLabel
        %small = OpULessThan %bool %n %n2
        OpSelectionMerge %rest None
        OpBranchConditional %small %early %rest
        %early = OpLabel
        OpReturnValue %n16
        %rest = OpLabel
        OpStore %out %n
        OpReturnValue %n32
        OpFunctionEnd
    """
    body = """
        %variable = OpVariable %local_uint Function
        OpStore %variable %n0
        %got = OpFunctionCall %uint %f %variable %lane
        %kept = OpLoad %uint %variable
        %v = OpIAdd %uint %got %kept
    """
    assert values(body, "%F = OpTypeFunction %uint %local_uint %uint", functions) == [16, 16, 34, 35]


@pytest.mark.parametrize(
    ("between", "races"),
    [
        (BARRIER, False),
        ("", True),
        ("OpControlBarrier %n3 %n3 %n264", True),
        ("OpControlBarrier %n2 %n2 %n0", True),
        ("OpMemoryBarrier %n2 %n264", True),
        ("OpMemoryBarrier %n2 %n264\nOpControlBarrier %n2 %n2 %n0\nOpMemoryBarrier %n2 %n264", False),
        ("OpControlBarrierArriveEXT %n2 %n2 %n264\nOpControlBarrierWaitEXT %n2 %n2 %n264", False),
    ],
)
def test_barriers_keep_their_scopes_and_semantics(between, races):
    source = module(f"{STORE}{between}\n{NEIGHBOUR}%got = OpLoad %half %theirs", size="LocalSize 64 1 1")
    assert [each.rule for each in findings(source)] == ["missing-barrier"] * races


def test_a_barrier_that_some_lanes_skip():
    body = f"""
        %low = OpULessThan %bool %lane %n16
        OpSelectionMerge %end None
        OpBranchConditional %low %then %end
        %then = OpLabel
        {BARRIER} ; error divergent-barrier
        OpBranch %end
        %end = OpLabel
    """
    check(module(body))


@pytest.mark.parametrize(
    ("offset", "stride", "mark"),
    [
        ("%n0", "%n16", ""),
        ("%n0", "%n32", "; error out-of-bounds: `tile` has 256"),
        ("%n0", "%n8", "; error overlapping-store"),
    ],
)
def test_tiles(offset, stride, mark):
    body = f"%at = OpAccessChain %shared_half %tile {offset}\nOpCooperativeMatrixStoreKHR %at %c %n0 {stride} {mark}"
    check(module(body))


def test_an_inner_index_is_checked():
    types = """
        %row = OpTypeArray %half %n31
        %rows = OpTypeArray %row %n2
        %shared_rows = OpTypePointer Workgroup %rows
        %grid = OpVariable %shared_rows Workgroup
    """
    check(module("%at = OpAccessChain %shared_half %grid %n0 %lane\nOpStore %at %one ; error out-of-bounds: 31", types))


@pytest.mark.parametrize(("given", "rules"), [({"p.n": "0"}, []), ({"n": "250"}, ["out-of-bounds"])])
def test_push_constants_can_be_set(given, rules):
    body = """
        %n_at = OpAccessChain %pushed_uint %p %n0
        %n = OpLoad %uint %n_at
        %sum = OpIAdd %uint %n %lane
        %at = OpAccessChain %shared_half %tile %sum
        OpStore %at %one
    """
    assert [each.rule for each in findings(module(body, **PUSHED), values=given)] == rules


@pytest.mark.parametrize(
    ("settings", "lanes"),
    [
        ({}, 64),
        ({"values": {"LANES": "128"}}, 128),
        ({"values": {"3": "96"}}, 96),
        ({"workgroup_size": (32, 1, 1)}, 32),
    ],
)
def test_constants_with_one_id_are_set_together(settings, lanes):
    source = module(
        STORE,
        "%7 = OpSpecConstant %uint 1\n%LANES = OpSpecConstant %uint 64",
        notes="OpDecorate %7 SpecId 3\nOpDecorate %LANES SpecId 3",
        size="LocalSizeId %7 %n1 %n1",
    )
    [program] = analyse(source, ".spvasm", **settings)[1].variants[0].translation.programs
    assert program.workgroup_size == (lanes, 1, 1)
    assert program.workgroup_size_defaults == (set() if settings else {"LANES"})


def test_an_arm_that_a_constant_switches_off_is_left_out():
    body = f"""
        OpSelectionMerge %end None
        OpBranchConditional %ON %then %end
        %then = OpLabel
        {STORE}
        OpBranch %end
        %end = OpLabel
    """
    source = module(body, "%ON = OpSpecConstantFalse %bool", notes="OpDecorate %ON SpecId 0")
    assert [analyse(source, ".spvasm", values=given)[1].accesses for given in ({}, {"ON": "true"})] == [0, 1]


def test_a_tensor_slice_and_a_dropped_result():
    body = """
        %t = OpCreateTensorLayoutNV %T
        %sized = OpTensorLayoutSetDimensionNV %T %t %n32 %n16
        %lost = OpTensorLayoutSliceNV %T %sized %n0 %n16 %n0 %n16 ; error discarded-result
        %lower = OpTensorLayoutSliceNV %T %sized %n8 %n16 %n0 %n16
        %at = OpAccessChain %shared_half %tile %n0
        OpCooperativeMatrixStoreTensorNV %at %c %lower None None ; error out-of-bounds
    """
    capabilities = "TensorAddressingNV CooperativeMatrixTensorAddressingNV"
    extensions = "SPV_NV_cooperative_matrix2 SPV_NV_tensor_addressing"
    check(module(body, "%T = OpTypeTensorLayoutNV %n2 %n0", capabilities=capabilities, extensions=extensions))


def test_cooperative_vectors():
    types = """
        %V = OpTypeCooperativeVectorNV %half %n16
        %weights = OpTypeRuntimeArray %half
        %block = OpTypeStruct %weights
        %block_pointer = OpTypePointer StorageBuffer %block
        %weights_pointer = OpTypePointer StorageBuffer %weights
        %buffer = OpVariable %block_pointer StorageBuffer
    """
    multiply = "OpCooperativeVectorMatrixMulNV %V %x %n0 %w %n0 %n0 %n16 %n16"
    body = f"""
        %w = OpAccessChain %weights_pointer %buffer %n0
        %x = OpCooperativeVectorLoadNV %V %w %n8 ; error misaligned-access
        %y = {multiply} %n2 %false
        %z = {multiply} %n0 %false %n32 ; warning coopvec-non-optimal-matrix-layout
    """
    check(module(body, types, capabilities="CooperativeVectorNV", extensions="SPV_NV_cooperative_vector"))


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("OpBranch %again\n%again = OpLabel\nOpBranch %again\n%never = OpLabel", "no `OpLoopMerge`"),
        ("%again = OpFunctionCall %void %main", "recurses"),
        ("OpBranchConditional %lane %next %next\n%next = OpLabel", "spirv-val"),
    ],
)
def test_what_cannot_be_followed_is_said(body, text):
    [finding] = findings(module(body))
    assert (finding.rule, text in finding.message) == ("incomplete-analysis", True)


ORIGINAL = "void main() {\n    tile[256] = 1.0hf;\n}\n"
OVERRUN = "%at = OpAccessChain %shared_half %tile %n256\nOpStore %at %one"


def place(tmp_path, source):
    [span] = {each.span for each in analyse_file(tmp_path / "k.spv", assemble(source)).findings}
    return span.file.path, span.text


def test_findings_land_on_the_line_that_was_compiled(tmp_path):
    source = module(f"OpLine %file 2 0\n{OVERRUN}", notes='%file = OpString "k.comp"')
    assert place(tmp_path, source) == (str(tmp_path / "k.spv"), "OpStore %at %one")
    (tmp_path / "k.comp").write_text(ORIGINAL)
    assert place(tmp_path, source) == (str(tmp_path / "k.comp"), "tile[256] = 1.0hf;")


def test_embedded_text_comes_before_a_file_that_has_changed(tmp_path):
    notes = f"""%debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
%file = OpString "k.comp"
%text = OpString "{ORIGINAL}"
"""
    source = module(
        f"%line = OpExtInst %void %debug DebugLine %source %n2 %n2 %n0 %n0\n{OVERRUN}",
        "%source = OpExtInst %void %debug DebugSource %file %text",
        notes=notes,
    )
    (tmp_path / "k.comp").write_text("// A new first line.\n" + ORIGINAL)
    assert place(tmp_path, source) == (str(tmp_path / "k.comp"), "tile[256] = 1.0hf;")


def test_a_long_chain_of_values_does_not_become_one_expression():
    chain = "".join(f"%s{number + 1} = OpIAdd %uint %s{number} %n1\n" for number in range(12_000))
    assert values(f"%s0 = OpCopyObject %uint %lane\n{chain}%v = OpCopyObject %uint %s12000")[0] == 12_000


@pytest.mark.parametrize(
    ("use", "rules"),
    [("OpVectorShuffle %pair %whole %whole 0 0", []), ("OpIAdd %pair %whole %whole", ["uninitialized-read"])],
)
def test_a_swizzle_needs_only_some_components_written(use, rules):
    types = """
        %pair = OpTypeVector %uint 2
        %pairs = OpTypeArray %pair %n32
        %shared_pairs = OpTypePointer Workgroup %pairs
        %shared_pair = OpTypePointer Workgroup %pair
        %shared_uint = OpTypePointer Workgroup %uint
        %s = OpVariable %shared_pairs Workgroup"""
    body = f"""
        %x = OpAccessChain %shared_uint %s %lane %n0
        OpStore %x %lane
        %own = OpAccessChain %shared_pair %s %lane
        %whole = OpLoad %pair %own
        %used = {use}"""
    _, analysis = analyse(module(body, types), ".spvasm")
    assert [each.rule for each in analysis.findings if each.rule != "bank-conflict"] == rules

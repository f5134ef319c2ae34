import pytest

from lanewise.frontends.spirv.hover import hover
from lanewise.frontends.spirv.navigation import definition, references, symbols
from lanewise.source.spans import SourceFile, apply_edits
from spirv_support import findings, module
from support import analyse, fixes_of

SOURCE = module(
    "%r = OpCooperativeMatrixReduceNV %Half %c 2x2 %add",
    "%SIDE = OpSpecConstant %uint 8\n%Half = OpTypeCooperativeMatrixKHR %half %n3 %SIDE %SIDE %n2",
    notes="OpDecorate %SIDE SpecId 0",
)
FILE = SourceFile("/k.spvasm", SOURCE)


def shown(text, file=FILE, **values):
    return hover(file, file.text.index(text) + 1, values)[1]


@pytest.mark.parametrize(
    ("extensions", "written", "wanted"),
    [
        ("SPV_NV_cooperative_matrix2", "EXT", "NV"),
        ("SPV_EXT_cooperative_matrix_maintenance1", "NV", "EXT"),
        ("SPV_NV_cooperative_matrix2 SPV_EXT_cooperative_matrix_maintenance1", "NV", "NV"),
    ],
)
def test_spellings_are_made_to_fit_the_extension(extensions, written, wanted):
    def spelled(vendor):
        return module(
            f"%r = OpCooperativeMatrixReduce{vendor} %C %c Row %add",
            capabilities=f"=Shader VulkanMemoryModel CooperativeMatrixKHR CooperativeMatrixReductions{vendor}",
            extensions=f"=SPV_KHR_cooperative_matrix {extensions}",
        )

    engine, analysis = analyse(spelled(written), ".spvasm")
    assert {(each.rule, each.severity.label) for each in analysis.findings} <= {("renamed-spirv-name", "hint")}
    edits = [edit for each in analysis.findings for edit in fixes_of(engine, analysis, each)[0].edits]
    assert apply_edits(spelled(written), edits) == spelled(wanted)


def test_a_core_name_goes_with_any_extension():
    assert findings(module(extensions="SPV_KHR_vulkan_memory_model")) == []


def test_hover_on_an_instruction():
    text = shown("OpCooperativeMatrixReduceNV")
    for fact in "5366", "`OpCooperativeMatrixReduceEXT`", "ReductionsEXT", "SPV_NV_cooperative_matrix2":
        assert fact in text


@pytest.mark.parametrize(
    ("mask", "row"),
    [
        ("2x2", "| **1** | 2..3, 0..1 | 2..3, 2..3 | 2..3, 4..5 | … | 2..3, 14..15 |"),
        ("Row", "| **1** | 1, 0..15 | 1, 0..15 |"),
        ("Column", "| **1** | 0..15, 0 | 0..15, 1 |"),
        ("Row|Column", "| **1** | 0..15, 0..15 |"),
    ],
)
def test_hover_tells_which_inputs_make_each_element_of_a_reduction(mask, row):
    assert row in shown("OpCooperativeMatrixReduceNV", SourceFile("/k.spvasm", SOURCE.replace("2x2", mask)))


def test_hover_on_ids_and_enumerants():
    assert "**8x8 f16 accumulator matrix**, Subgroup scope" in shown("%Half")
    assert "**4x4 f16" in shown("%Half", SIDE="4")
    assert "8 (default of specialization constant 0)" in shown("%SIDE")
    assert "Capability 5430" in shown("CooperativeMatrixReductionsEXT")


def test_navigation():
    use = SOURCE.index("%add\n")
    assert definition(FILE, use).start == SOURCE.index("%add = ")
    assert [span.start for span in references(FILE, use)] == [use, SOURCE.index("%add = ")]
    assert definition(FILE, SOURCE.index("OpMemoryModel")) is None


def test_symbols():
    kinds = {symbol.name: symbol.kind for symbol in symbols(FILE, {})}
    expected = {"%main": "kernel", "%add": "function", "%tile": "shared", "%Half": "type", "%SIDE": "constant"}
    assert kinds.items() >= expected.items()
    assert "%r" not in kinds

import pytest

from spirv_support import findings, module
from support import analyse, glsl


def rules(before="", beside=""):
    source = f"shared float s[4];\nvoid main() {{\n{before}\ns[tid] = 1; {beside}\n}}"
    analysis = analyse(glsl(32, source))[1]
    return [finding.rule for finding in (*analysis.findings, *analysis.unused_suppressions)]


@pytest.mark.parametrize(
    "comment",
    [
        {"beside": "// lanewise: ignore out-of-bounds"},
        {"before": "// lanewise: ignore out-of-bounds because the host launches four lanes"},
        {"before": "/* lanewise: ignore */"},
        {"before": "// lanewise: ignore-file out-of-bounds\n\n"},
    ],
)
def test_a_comment_suppresses(comment):
    assert rules(**comment) == []


@pytest.mark.parametrize("before", ["// lanewise: ignore missing-barrier", "// lanewise: ignore out-of-bounds\n"])
def test_one_for_another_rule_or_line_does_not_and_is_reported(before):
    assert rules(before) == ["out-of-bounds", "unused-suppression"]


@pytest.mark.parametrize(("between", "left"), [("", []), ("%other = OpIAdd %uint %n1 %n1\n", ["out-of-bounds"])])
def test_one_in_assembly_reaches_only_the_next_instruction(between, left):
    overrun = "%at = OpAccessChain %shared_half %tile %n264\n"
    source = module(f"{overrun}; lanewise: ignore out-of-bounds\n{between}OpStore %at %one")
    assert [finding.rule for finding in findings(source)] == left

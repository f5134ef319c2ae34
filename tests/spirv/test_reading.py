import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from spirv_support import BARRIER, analyse_file, assemble, check, findings, module
from support import analyse

REDUCE = "%r = OpCooperativeMatrixReduceEXT %C %c 2x2 %add"
KERNEL = module(
    f"""
    OpBranch %head
    %head = OpLabel
    %i = OpPhi %uint %lane %start %next %body
    %more = OpULessThan %bool %i %n256
    OpLoopMerge %done %body None
    OpBranchConditional %more %body %done
    %body = OpLabel
    %at = OpAccessChain %shared_half %tile %i
    OpStore %at %one
    %next = OpIAdd %uint %i %n32
    OpBranch %head
    %done = OpLabel
    {BARRIER}
    %first = OpAccessChain %shared_half %tile %n0
    %m = OpCooperativeMatrixLoadKHR %C %first %n0 %n17
    %r = OpCooperativeMatrixReduceEXT %C %m Row %add
    """
)


@pytest.mark.parametrize(
    ("line", "word", "text"),
    [
        ("%x =", "=", "Expected an instruction after `=`"),
        ("%x", "%x", "Expected an instruction, not `%x`"),
        ("%x = OpIAd", "OpIAd", "did you mean `OpIAdd`?"),
        ("%x = OpIAdd %uint %n1", "OpIAdd", "still needs Operand 2"),
        ("%x = OpIAdd %uint %n1 2", "2", "takes an id for Operand 2"),
        ("%x = OpIAdd %uint %n1 %n1 %n2", "%n2", "takes no more operands"),
        ("%x = OpIAdd %uint %n1 %nowhere", "%nowhere", "is not defined"),
        ("%lane = OpIAdd %uint %n1 %n1", "%lane", "is defined twice"),
        ("OpIAdd %uint %n1 %n1", "OpIAdd", "needs `%result =`"),
        ('OpName %lane "la', '"la', "string that does not end"),
        ("%x = OpCooperativeMatrixReduceEXT %C %c Rows %add", "Rows", "did you mean `Row`?"),
        ("%x = OpExtInst %uint %glsl UMinn %n1 %n1", "UMinn", "did you mean `UMin`?"),
    ],
)
def test_a_half_typed_line_costs_only_itself(line, word, text):
    found = findings(module(f'{line}\n{REDUCE}\nOpName %r "r"'))
    assert (found[0].span.text, text in found[0].message) == (word, True), found[0].message
    assert {each.span.line for each in found[1:]} == {found[0].span.line + 1}


def test_what_rests_on_a_broken_line_is_not_blamed():
    types = """
        %T = OpTypeCooperativeMatrixKHR %half %n3 ; error invalid-spirv: still needs Rows, Columns, Use
        %t = OpConstantNull %T
    """
    check(module("%r = OpCooperativeMatrixReduceEXT %C %t Row %add", types))


def test_a_type_cannot_contain_itself():
    check(module("", "%T = OpTypeArray %T %n2 ; error invalid-spirv: used before it is defined"))


def test_layout_and_comments_mean_nothing():
    spread = KERNEL.replace(" %", '; "a comment" = OpNop\r\n\t%').replace("\n", "\r\n")
    for text in spread, KERNEL.replace("\n", " "):
        assert [each.rule for each in findings(text)] == [each.rule for each in findings(KERNEL)] != []


@pytest.mark.parametrize("order", "<>")
def test_a_binary_gives_the_same_findings_on_its_disassembly(tmp_path, order):
    source = KERNEL.replace("Row %add", "Row %one")
    analysis = analyse_file(tmp_path / "k.spv", assemble(source, order))
    found = [each for each in analysis.findings if each.rule != "bank-conflict"]
    assert [(each.message, each.span.text) for each in found] == [
        (each.message, each.span.text) for each in findings(source)
    ]
    assert {"invalid-spirv", "misaligned-access"} <= {each.rule for each in found}


def test_no_edit_is_offered_on_a_binary(tmp_path):
    analysis = analyse_file(tmp_path / "k.spv", assemble(KERNEL))
    assert analysis.findings
    assert not [proposal for each in analysis.findings if each.propose for proposal in each.propose()]


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:12], "20-byte header"),
        (lambda data: data[:20], "ends before its first function"),
        (lambda data: data[:-2], "not whole 4-byte words"),
        (lambda data: data[:-4], "ends inside a function"),
        (lambda data: data[:-8], "has 1 of its 2 words"),
        (lambda data: data[:20] + bytes(4) + data[24:], "at byte 20 has a length of zero"),
        (lambda data: data + struct.pack("<2I", 2 << 16 | 10, 0x61616161), "string that does not end"),
        (lambda data: b"#version 450\n", "Not a SPIR-V binary"),
    ],
)
def test_a_damaged_binary_gets_one_clear_message(tmp_path, damage, text):
    [finding] = analyse_file(tmp_path / "k.spv", damage(assemble(module()))).findings
    assert (finding.rule, finding.severity.label) == ("invalid-spirv", "error")
    assert text in finding.message


def test_an_opcode_from_the_future_is_no_fault(tmp_path):
    [finding] = analyse_file(tmp_path / "k.spv", assemble(module()) + struct.pack("<I", 1 << 16 | 60000)).findings
    assert (finding.rule, "60000" in finding.message) == ("incomplete-analysis", True)


def test_mutated_modules_are_always_answered(tmp_path):
    chance = random.Random(5)
    words, data = KERNEL.split(" "), assemble(KERNEL)
    for _ in range(100):
        changed, damaged = words.copy(), bytearray(data)
        changed[chance.randrange(len(words))] = chance.choice(words)
        damaged[chance.randrange(len(data) // 8, len(data) // 4) * 4] = chance.randrange(64)
        for analysis in analyse(" ".join(changed), ".spvasm")[1], analyse_file(tmp_path / "k.spv", damaged):
            assert all(each.message and each.span.text for each in analysis.findings)


def test_a_rename_is_a_data_update(tmp_path):
    renamed = {"opname": "OpNew", "aliases": ["OpOld"], "opcode": 7, "class": "Memory", "operands": [{"kind": "IdRef"}]}
    core = {"major_version": 1, "minor_version": 6, "revision": 9, "copyright": [], "operand_kinds": []}
    (tmp_path / "core.json").write_text(json.dumps(core | {"instructions": [renamed]}))
    for name in "glsl.std.450", "nonsemantic.shader.debuginfo":
        (tmp_path / f"extinst.{name}.grammar.json").write_text('{"instructions": []}')
    script = Path(__file__).parents[2] / "scripts/derive_spirv_grammar.py"
    subprocess.run([sys.executable, script, tmp_path / "core.json", "abc", "--output", tmp_path / "out"], check=True)
    table = json.loads((tmp_path / "out").read_text())
    assert table["instructions"] == {"7": [["OpNew", "OpOld"], [["IdRef"]], "Memory"]}
    assert "abc, SPIR-V 1.6 revision 9" in table["source"]


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("%r = OpFAdd %half %C %one", "%C"),
        ("%t = OpCreateTensorLayoutNV %unfinished\n%unfinished = OpTypeTensorLayoutNV", "OpTypeTensorLayoutNV"),
        # The Aligned bit, with one that no grammar has.
        ("%p = OpAccessChain %shared_half %tile %n0\nOpCooperativeMatrixStoreKHR %p %c %n0 %n16 !0x8002", "StoreKHR"),
    ],
)
def test_nonsense_in_one_operand_is_reported(body, word):
    [finding] = findings(module(body))
    assert finding.rule == "invalid-spirv"
    assert finding.span.text.endswith(word)


def test_text_that_is_mostly_errors_is_given_up_on():
    found = findings("OpCapability Shader\n" + "OpNonsense\n" * 5000)
    assert len(found) == 101
    assert "Reading stops here" in found[-1].message

"""Builds small SPIR-V modules around the lines that a test is about."""

import re
import struct
import textwrap

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.frontends.spirv.assembly import read_assembly
from lanewise.frontends.spirv.module import Text
from lanewise.rules.registry import COST_RULES
from lanewise.source.files import FileStore
from lanewise.source.spans import SourceFile
from support import analyse

CAPABILITIES = """Shader Float16 VulkanMemoryModel CooperativeMatrixKHR CooperativeMatrixReductionsEXT
    CooperativeMatrixPerElementOperationsEXT CooperativeMatrixConversionsEXT"""
EXTENSIONS = "SPV_KHR_cooperative_matrix SPV_EXT_cooperative_matrix_maintenance1"
NUMBERS = (0, 1, 2, 3, 4, 8, 16, 17, 31, 32, 64, 128, 256, 264)
DECLARATIONS = """
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%int = OpTypeInt 32 1
%half = OpTypeFloat 16
%float = OpTypeFloat 32
%entry = OpTypeFunction %void
%false = OpConstantFalse %bool
%one = OpConstant %half 1
{numbers}
%input = OpTypePointer Input %uint
%index = OpVariable %input Input
%halves = OpTypeArray %half %n256
%shared_halves = OpTypePointer Workgroup %halves
%shared_half = OpTypePointer Workgroup %half
%local_uint = OpTypePointer Function %uint
%tile = OpVariable %shared_halves Workgroup
%A = OpTypeCooperativeMatrixKHR %half %n3 %n16 %n16 %n0
%B = OpTypeCooperativeMatrixKHR %half %n3 %n16 %n16 %n1
%C = OpTypeCooperativeMatrixKHR %half %n3 %n16 %n16 %n2
%a = OpConstantComposite %A %one
%b = OpConstantComposite %B %one
%c = OpConstantComposite %C %one
%add_type = OpTypeFunction %half %half %half
""".format(numbers="\n".join(f"%n{number} = OpConstant %uint {number}" for number in NUMBERS))
ADD = """
%add = OpFunction %half None %add_type
%add_x = OpFunctionParameter %half
%add_y = OpFunctionParameter %half
%add_start = OpLabel
%add_sum = OpFAdd %half %add_x %add_y
OpReturnValue %add_sum
OpFunctionEnd
"""
BARRIER = "OpControlBarrier %n2 %n2 %n264"
MARK = re.compile(r"; (error|warning|hint) ([a-z-]+)(?: at (\S+))?(?:: (.*))?$")


def module(body="", types="", functions="", *, notes="", capabilities="", extensions="", size="LocalSize 32 1 1"):
    """`%lane` is the local index. A `capabilities` or `extensions` that begins with "=" replaces the usual ones."""

    def names(given, usual):
        return (given[1:] if given.startswith("=") else f"{usual} {given}").split()

    parts = [
        *(f"OpCapability {name}" for name in names(capabilities, CAPABILITIES)),
        *(f'OpExtension "{name}"' for name in names(extensions, EXTENSIONS)),
        '%glsl = OpExtInstImport "GLSL.std.450"',
        'OpMemoryModel Logical Vulkan\nOpEntryPoint GLCompute %main "main"',
        f"OpExecutionMode{'Id' * ('%' in size)} %main {size}" if size else "",
        notes,
        "OpDecorate %index BuiltIn LocalInvocationIndex",
        DECLARATIONS,
        types,
        "%main = OpFunction %void None %entry\n%start = OpLabel\n%lane = OpLoad %uint %index",
        body,
        "OpReturn\nOpFunctionEnd",
        ADD,
        functions,
    ]
    return "".join(textwrap.dedent(part).strip() + "\n" for part in parts if part)


def findings(source, **settings):
    return [each for each in analyse(source, ".spvasm", **settings)[1].findings if each.rule not in COST_RULES]


def check(source, **settings):
    """A line that ends in `; SEVERITY RULE at WORD: text` must have that finding, and an unmarked line none."""
    found = findings(source, **settings)
    marks = [(number, mark) for number, line in enumerate(source.split("\n"), 1) if (mark := MARK.search(line))]
    report = "\n".join(f"{each.span.line} {each.severity.label} {each.rule}: {each.message}" for each in found)
    places = [(each.span.line, each.severity.label, each.rule) for each in found]
    assert places == [(number, mark[1], mark[2]) for number, mark in marks], report
    for finding, (_, mark) in zip(found, marks, strict=True):
        assert (mark[4] or "") in finding.message, report
        assert mark[3] in (None, finding.span.text), report


def assemble(source, order="<"):
    """The binary of a module whose numbers all fit one word. Each id is given its `OpName`."""
    parsed = read_assembly(SourceFile("", source))
    numbers = {id: number for number, id in enumerate(parsed.definitions, 1)}

    def encode(operand, type=""):
        if isinstance(operand, Text):
            data = operand.encode() + b"\0" * (4 - len(operand.encode()) % 4)
            return struct.unpack(f"<{len(data) // 4}I", data)
        if isinstance(operand, float):
            return struct.unpack("<I", struct.pack("<e2x" if parsed[type].operands[0] == 16 else "<f", operand))
        return [numbers[operand] if isinstance(operand, str) else operand % 2**32]

    rows = [(5, [id, Text(id[1:])], "") for id in numbers]
    rows += [
        (each.opcode, [*filter(None, [each.type, each.result]), *each.operands], each.type)
        for each in parsed.instructions
    ]
    words = [0x07230203, 0x10600, 0, len(numbers) + 1, 0]
    for opcode, operands, type in rows:
        encoded = [word for operand in operands for word in encode(operand, type)]
        words += [len(encoded) + 1 << 16 | opcode, *encoded]
    return struct.pack(f"{order}{len(words)}I", *words)


def analyse_file(path, data, **settings):
    path.write_bytes(data)
    return Engine(FileStore()).analyse(str(path), [Settings(**settings)])

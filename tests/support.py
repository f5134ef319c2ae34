"""Runs a kernel written in a test, and compares all its findings with the marks in its comments."""

import re
import textwrap

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.engine.verification import verify
from lanewise.findings import Severity
from lanewise.rules.registry import COST_RULES
from lanewise.source.files import FileStore
from lanewise.source.spans import apply_edits

GLSL_HEAD = """\
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_NV_cooperative_matrix2 : require
#define tid gl_LocalInvocationIndex
#define ROWS gl_CooperativeMatrixLayoutRowMajor
#define TILE(rows, columns) coopmat<float16_t, gl_ScopeSubgroup, rows, columns, gl_MatrixUseA>
#define SUMS coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
layout(push_constant) uniform Arguments { uint n; uint k; uint flag; float scale; } p;
layout(binding = 0) buffer Floats { float data[]; };
layout(binding = 1) buffer Integers { uint ids[]; };
"""
MARK = re.compile(r"// (error|warning|hint) ([a-z-]+)(?:: (.*))?$")


def glsl(lanes, source):
    return f"{GLSL_HEAD}layout(local_size_x = {lanes}) in;\n{textwrap.dedent(source)}"


def cuda(lanes, body, head="", parameters="const float4* in, float* out, int n"):
    arguments = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
    return f"""{head}
__global__ void kernel({parameters}) {{
    const int tid = threadIdx.x;{body}
}}
void launch({parameters}, int blocks) {{ kernel<<<blocks, {lanes}>>>({arguments}); }}
"""


def analyse(source, suffix=".comp", headers=None, **settings):
    files = FileStore()
    files.overlay |= {f"/kernels/{name}": text for name, text in (headers or {}).items()}
    path = f"/kernels/kernel{suffix}"
    files.overlay[path] = source
    engine = Engine(files)
    return engine, engine.analyse(path, [Settings(**settings)])


def check(source, suffix=".comp", *, costs=False, races=False, **settings):
    """A line that ends in `// SEVERITY RULE: text` must have that finding, and an unmarked line must have none."""
    _, analysis = analyse(source, suffix, **settings)
    findings = [finding for finding in analysis.findings if costs or finding.rule not in COST_RULES]
    if not races:  # Most kernels here use `data[0]` only to keep a value alive.
        findings = [finding for finding in findings if finding.rule != "global-race"]
    marks = [(number, mark) for number, line in enumerate(source.split("\n"), 1) if (mark := MARK.search(line))]
    found = [(finding.span.line, finding.severity.label, finding.rule) for finding in findings]
    report = "\n".join(f"{place}: {finding.message}" for place, finding in zip(found, findings, strict=True))
    assert found == [(number, mark[1], mark[2]) for number, mark in marks], report
    for finding, (_, mark) in zip(findings, marks, strict=True):
        assert (mark[3] or "") in finding.message, report
    return analysis


def statuses(source, suffix=".comp", **settings):
    return {row.name: row.status.label for row in analyse(source, suffix, **settings)[1].statuses}


def faults(analysis):
    return [each for each in analysis.findings if each.severity > Severity.HINT and each.rule not in COST_RULES]


def fixes_of(engine, analysis, finding):
    return verify(engine, analysis, [finding]).fixes[finding]


def fix(source, suffix=".comp", **settings):
    """The titles of the first fault's fixes, and the text once the best is applied."""
    engine, analysis = analyse(source, suffix, **settings)
    fixes = fixes_of(engine, analysis, faults(analysis)[0])
    return [each.title for each in fixes], apply_edits(source, fixes[0].edits) if fixes else source

"""A new layout is safe only if it holds for every value, variant, subgroup size and includer."""

import pytest

from lanewise.config.resolver import Overrides, Resolver
from lanewise.engine import Engine
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore
from support import analyse, fixes_of, glsl

FLAT = """
shared float tile[32 * PITCH];
void main() {
    for (uint row = 0; row < 32; ++row) tile[row * PITCH + tid] = data[row * 32 + tid];
    barrier();
    for (uint row = 0; row < 32; ++row) data[row * 32 + tid] = tile[tid * PITCH + row];
    // More
}"""
SQUARE = FLAT.replace("32 * PITCH]", "32][PITCH]").replace(" * PITCH + ", "][")


def offered(source, **settings):
    engine, analysis = analyse(glsl(32, source), **settings)
    return fixes_of(engine, analysis, next(each for each in analysis.findings if each.rule == "bank-conflict"))


@pytest.mark.parametrize("body", [FLAT, SQUARE], ids=["flat", "square"])
@pytest.mark.parametrize(
    ("definitions", "settings", "safe"),
    [
        ("#define PITCH 32", {}, True),
        ("#ifndef UNUSED\n#define UNUSED 3\n#endif\n#define PITCH 32", {}, True),
        ("#ifndef PITCH\n#define PITCH 32\n#endif", {}, False),
        ("#ifndef N\n#define N 32\n#endif\nconst uint PITCH = N;", {}, False),
        ("", {"defines": {"PITCH": "32"}}, False),
        ("layout(constant_id = 0) const uint PITCH = 32;", {}, False),
        ("layout(constant_id = 0) const uint PITCH = 1;", {"values": {"PITCH": "32"}}, False),
    ],
)
def test_a_value_that_a_build_may_change_rules_out_safety(body, definitions, settings, safe):
    fixes = offered(definitions + body, **settings)
    assert [fix.safe for fix in fixes] == [safe, safe]


def test_code_that_is_left_out_needs_a_declaration_that_keeps_its_meaning():
    more = "#ifdef MORE\ndata[0] = tile[{}];\n#endif"
    assert [fix.safe for fix in offered("#define PITCH 32" + FLAT.replace("// More", more.format(40)))] == [False] * 2
    pad, swizzle = offered("#define PITCH 32" + SQUARE.replace("// More", more.format("1][8")))
    assert (pad.safe, swizzle.safe) == (True, False)


def test_a_layout_must_hold_for_every_subgroup_size_that_is_left_open():
    source = "#define PITCH 32" + FLAT.replace("// More", "data[0] = tile[gl_SubgroupSize - 1];")
    assert offered(source, subgroup_size=32)[0].safe
    assert "subgroups of 64" in offered(source)[0].caveat


def test_padding_may_not_outgrow_a_device_that_takes_the_kernel_now():
    fixes = offered("#define PITCH 32" + SQUARE.replace("tile[32]", "tile[256]"))
    assert [(fix.title.split()[0], "too many" in fix.caveat) for fix in fixes] == [("Swizzle", False), ("Pad", True)]


def test_a_padded_pitch_is_changed_in_its_one_definition_and_not_called_unpadded():
    source = "layout(constant_id = 0) const uint BN = 32; const uint PITCH = BN + 8;" + FLAT
    assert "Pad" not in analyse(glsl(32, source))[1].findings[0].message
    fix = next(each for each in offered(source) if "Swizzle" not in each.title)
    assert fix.title.startswith("Change the pitch of `tile` from 40 to 44")
    assert [(edit.span.text, edit.text) for edit in fix.edits] == [("BN + 8", "BN + 12")]


HEADER = "#define PITCH 32\nuint slot(uint r, uint c) { return r * PITCH + c; }\n"
COLUMN = """#include "slots.glsl"
shared float s[32 * 33];
void main() { s[slot(tid, 0)] = data[tid]; barrier(); data[tid] = s[slot(31 - tid, 0)]; }"""


@pytest.mark.parametrize(
    ("name", "other", "safe"),
    [
        ("b.comp", glsl(32, COLUMN), True),
        ("b.comp", glsl(32, COLUMN.replace("33]", "32]").replace(", 0)", ", 31)")), False),
        ("deep/b.comp", glsl(32, '#include "../slots.glsl"\nvoid main() { data[tid * PITCH] = 0; }'), False),
        ("host.cpp", '#include "slots.glsl"\nint bytes() { return 4 * PITCH; }', False),
        ("host.cpp", '#include "slots.glsl"\nint bytes() { return 4; }', True),
    ],
    ids=["alike", "overrun", "buffer", "host uses it", "host does not"],
)
def test_a_header_is_edited_safely_only_if_all_its_includers_bear_it(tmp_path, name, other, safe):
    for path, text in {"slots.glsl": HEADER, "a.comp": glsl(32, COLUMN), name: other}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    fix = first_fix(tmp_path)
    assert (fix.title.endswith("(edits slots.glsl)"), fix.safe) == (True, safe)


def test_variants_that_are_not_selected_count(tmp_path):
    more = "#ifdef BIG\nshared float rest[7168];\n#define USE rest[tid] = 0;\n#else\n#define USE\n#endif\n"
    (tmp_path / "a.comp").write_text(glsl(32, f"{more}#define PITCH 32" + SQUARE.replace("// More", "USE")))
    (tmp_path / "lanewise.toml").write_text("[variants.small]\n[variants.big]\ndefines.BIG = 1\n")
    fixes = all_fixes(tmp_path, Overrides(variant="small"))
    assert [fix.safe for fix in fixes if fix.title.startswith("Pad")] == [False]


def all_fixes(folder, overrides):
    files, path = FileStore(), str(folder / "a.comp")
    engine = Engine(files)
    analysis = engine.analyse(path, Resolver(files, RULE_NAMES).resolve(path, overrides).settings)
    return fixes_of(engine, analysis, analysis.findings[0])


def first_fix(folder):
    return next(fix for fix in all_fixes(folder, Overrides()) if fix.title.startswith("Pad"))


def test_no_layout_is_safe_in_memory_whose_size_only_the_host_knows():
    engine, analysis = analyse("""
        __global__ void k(float* d) {
            extern __shared__ float s[];
            s[threadIdx.x * 32] = d[threadIdx.x];
        }
        void launch(float* d, int bytes) { k<<<1, 32, bytes>>>(d); }""", ".cu")  # fmt: skip
    fixes = fixes_of(engine, analysis, next(each for each in analysis.findings if each.rule == "bank-conflict"))
    assert fixes and all("the launch must give" in fix.caveat for fix in fixes)

"""Files with more variants than are analysed at once."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cli_support import HEAD
from lanewise.engine import running
from lanewise_server.cli import jobs, parts

SHADER = (
    HEAD
    + """\
layout(constant_id = 0) const uint STEP = 1;
shared float s[SIZE];
void main() {
    uint i = gl_LocalInvocationIndex;
    s[STEP * i] = data[i];
#if SYNC
    barrier();
#endif
    data[i] = s[STEP * (63 - i)]; // lanewise: ignore out-of-bounds
#ifdef EXTRA
    data[i] += s[MISSING];
#endif
}
"""
)


@pytest.fixture
def runs(monkeypatch):
    """The programs that were explored."""
    explored, explore = [], running.explore
    monkeypatch.setattr(running, "explore", lambda *given, **more: explored.append(given) or explore(*given, **more))
    return explored


def rows(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True)


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(rows([64, 128, 256]), rows([0, 1]), rows([1, 2, 4]), rows([False, True]))
def test_one_at_a_time_gives_what_all_at_once_does(check, write, monkeypatch, sizes, syncs, steps, extras):
    write("a.comp", SHADER)
    axes = {"defines.SIZE": sizes, "defines.SYNC": syncs, "defines.EXTRA": extras, "set.STEP": [*steps, 8]}
    write("lanewise.toml", "".join(f"matrix.{name} = {json.dumps(values)}\n" for name, values in axes.items()))
    monkeypatch.setattr(parts, "_add_fixes", lambda *given: None)
    reports = []
    for together in (1, 1000):
        monkeypatch.setattr(jobs, "MAX_TOGETHER", together)
        reports.append(check("--no-cache").report)
    assert reports[0] == reports[1]


def test_variants_that_lower_to_the_same_are_analysed_once(check, write, runs):
    write("a.comp", SHADER)
    write("lanewise.toml", f"defines.SYNC = 1\nmatrix.defines = {{ UNUSED = {list(range(20))}, SIZE = [32, 64] }}")
    result = check("--select", "out-of-bounds", "--no-cache", "--output-format", "json", "--set", "STEP=1")
    (overrun,) = result.findings
    assert overrun["variants"] == [f"UNUSED={number}, SIZE=32" for number in range(20)]
    assert len({given[0].program.memory.shared[0].size for given in runs[:2]}) == 2
    assert len(runs) < 8  # The rest verify a fix.


def test_more_than_4096_variants_are_taken(lanewise, write):
    write("a.comp", SHADER)
    write("lanewise.toml", f"defines.SYNC = 1\nmatrix.defines = {{ A = {list(range(80))}, SIZE = {list(range(80))} }}")
    assert "[in " not in lanewise("check", "--variant", "A=7, SIZE=64").out
    assert "[in A=7, SIZE=62; A=7, SIZE=63]" in lanewise("check", "--variant", "A=7, SIZE=62|SIZE=63|SIZE=64").out


def test_a_fix_is_safe_only_once_every_variant_has_tried_it(check, lanewise, write):
    path = write("a.comp", SHADER.replace("#if SYNC\n    barrier();\n#endif\n", ""))
    write("lanewise.toml", f"defines.SIZE = 64\nmatrix.defines.UNUSED = {list(range(5_000))}")
    (race,) = check("--variant", "UNUSED=1", "--select", "missing-barrier").findings
    assert race["fixes"][0]["caveat"] == "it was not tried on the file's 4,999 other variants"
    write("lanewise.toml", f"defines.SIZE = 64\nmatrix.defines.UNUSED = {list(range(8))}")
    assert lanewise("check", "--fix").status == 0
    assert path.read_text().count("barrier();") == 1


def test_a_condition_that_nothing_meets_is_an_error(check, write):
    write("a.comp", SHADER)
    entries = "".join(f'[[files]]\nmatch = "*"\nwhen = "{when}"\n' for when in ("SYNC=1", "SINK=1"))
    write("lanewise.toml", f"defines = {{ SYNC = 1, SIZE = 64 }}\n{entries}")
    assert [each for each in check().found if each[2] == "unused-setting"] == [("lanewise.toml", 7, "unused-setting")]


def test_a_hosts_pipelines_specialise_recorded_commands(check, write):
    write("a.comp", SHADER)
    commands = [
        {"directory": ".", "file": "a.comp", "arguments": ["glslc", "-DSYNC=1", f"-DSIZE={n}", "-o", f"a{n}.spv"]}
        for n in (64, 128)
    ]
    write("commands.jsonl", "".join(json.dumps(each) + "\n" for each in commands))
    write("lanewise.toml", 'compile-commands = "commands.jsonl"')
    write("made.json", json.dumps([{"build": f"a{n}", "name": "wide", "constants": [2]} for n in (64, 128)]))
    (overrun,) = check("--pipelines", "made.json", "--select", "out-of-bounds").findings
    assert overrun["variants"] == ["a64, wide"]
    write("made.json", json.dumps([{"build": "a64", "constants": {"STEPS": 1, "7": 1}}]))
    (unused,) = check("--pipelines", "made.json", "--select", "unused-setting").findings
    assert unused["message"].endswith("Did you mean `STEP`?")


def test_a_command_says_that_other_macros_are_undefined(check, write):
    write("a.comp", HEAD + "shared float s[64];\nvoid main() {\n#ifdef STAGED\n  s[0] = 1;\n#endif\n}\n")
    assert check().report["kernels"][0]["status"] == "partial"
    write("compile_commands.json", json.dumps([{"directory": ".", "file": "a.comp", "command": "glslc a.comp"}]))
    assert check().report["kernels"][0]["status"] == "checked"


@pytest.mark.parametrize("last", ["STEP", "uint(STEP)", "gl_WorkGroupSize.y"])
def test_a_table_that_follows_a_constant_is_worked_out_for_each_variant(check, write, last):
    write("a.comp", f"""#version 450
        layout(local_size_x = 1, local_size_y_id = 0) in;
        layout(constant_id = 0) const uint STEP = 1;
        const uint plain[2] = {{0, uint(1)}}, offsets[2] = {{0, {last}}};
        shared float s[64];
        void main() {{ s[gl_LocalInvocationIndex + 24 * plain[1] + 4 * offsets[1]] = 1; }}""")  # fmt: skip
    write("lanewise.toml", "matrix.set.STEP = [1, 2, 4, 8, 16]")
    (overrun,) = check("--select", "out-of-bounds", "--no-cache", "--output-format", "json").findings
    assert overrun["variants"] == ["STEP=16"]

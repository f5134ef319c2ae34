import os

import pytest

from cli_support import BODY, CONFLICT, HEAD, MENDED, RACE, RACE_LINE
from lanewise.engine import Engine
from lanewise.source import limits


@pytest.mark.parametrize(
    ("source", "words", "status"),
    [
        (MENDED, [], 0),
        (RACE, [], 1),
        (RACE, ["--ignore", "bank-conflict,missing-barrier"], 0),
        (RACE, ["--select", "out-of-bounds"], 0),
        (CONFLICT, [], 0),
        (CONFLICT, ["--fail-on", "warning"], 1),
    ],
)
def test_exit_status(lanewise, write, source, words, status):
    write("a.comp", source)
    assert lanewise("check", *words).status == status


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--select", "missing-barier"], "did you mean `missing-barrier`"),
        (["--target", "rdna3"], "did you mean `amd-rdna3`"),
        (["--variant", "smal"], "did you mean `small`"),
        (["--set", "BM"], "NAME=VALUE"),
        (["--workgroup-size", "0"], "positive"),
        (["--config", "gone.toml"], "gone.toml"),
        (["--prelude", "gone.glsl"], "gone.glsl"),
        (["a.comp", "gone.comp"], "gone.comp"),
        (["docs"], "nothing to check"),
        (["docs/notes.txt"], "--language"),
    ],
)
def test_bad_usage_is_no_pass(lanewise, write, words, message):
    write("a.comp", MENDED)
    write("docs/notes.txt", "Some words.")
    write("lanewise.toml", "[variants.small]")
    result = lanewise("check", *words)
    assert result.status == 2
    assert message in result.err


def test_options_reach_the_kernel_and_may_stand_between_paths(check, write):
    write("inc/size.glsl", "layout(constant_id = 3) const uint N = 64;")
    head = HEAD.replace("local_size_x = 64", "local_size_x_id = 0") + '#include "size.glsl"\n'
    write("a.comp", MENDED.replace(HEAD, head).replace("float s[64]", "T s[N]"))
    write("b.comp", MENDED)
    words = ["a.comp", "-DT=float", "-I", "inc", "b.comp", "--workgroup-size", "64"]
    assert check(*words).found == []
    assert {rule for _, _, rule in check(*words, "--set", "3=32").found} == {"out-of-bounds"}


def test_the_project_sets_severities_and_what_fails(check, write):
    write("a.comp", RACE)
    write("lanewise.toml", "severity.missing-barrier = 'warning'")
    assert (check().status, check().findings[0]["severity"]) == (0, "warning")
    write("lanewise.toml", "fail-on = 'warning'\nseverity.missing-barrier = 'warning'")
    assert (check().status, check("--fail-on", "error").status) == (1, 0)


def test_a_finding_names_the_variants_that_it_holds_for(check, lanewise, write):
    write("a.comp", MENDED.replace("barrier();", "SYNC"))
    write("lanewise.toml", "variants.safe.defines.SYNC = 'barrier();'\nvariants.fast.defines.SYNC = ''")
    assert [each["variants"] for each in check().findings] == [["fast"]]
    assert "[in fast]" in lanewise("check").out
    assert check("--variant", "safe").found == []


def test_folders_honour_gitignore_and_exclude(check, write):
    kept = ["a.comp", "src/B.COMP", "src/keep.gen.comp", "src/x.kernel"]
    for name in [*kept, "build/a.comp", "src/a.gen.comp", "src/old/a.comp", "vendor/a.comp", "wip.comp", ".git/a.comp"]:
        write(name, MENDED)
    write(".gitignore", "build/\r\n*.gen.comp\r\n!\r\n")
    write("src/.gitignore", "!keep.gen.comp\n/old")
    write("lanewise.toml", "exclude = ['vendor']\n[[files]]\nmatch = '*.kernel'\nlanguage = 'glsl'")
    assert check("--exclude", "wip.*").paths == kept
    assert check("src").paths == kept[1:]
    assert check("build", "src/a.gen.comp").paths == ["build/a.comp", "src/a.gen.comp"]
    assert check("vendor/a.comp", "--allow-empty").paths == []


def test_a_header_is_checked_through_its_includers_and_reported_once(check, write):
    write("body.glsl", BODY.replace("main", "work"))
    for name in ("a.comp", "b.comp"):
        write(name, HEAD + '#include "body.glsl"\nvoid main() { work(); }')
    assert (check().paths, check().found) == (["a.comp", "b.comp"], [("body.glsl", 5, "missing-barrier")])
    write("lanewise.toml", "[[files]]\nmatch = 'b.comp'\n[files.variants.mine]")
    assert (check("body.glsl").paths, check("body.glsl", "--variant", "mine").paths) == (["a.comp"], ["b.comp"])


def test_a_kernel_in_a_header_that_nothing_includes_is_checked(check, write):
    write("k.cuh", "__global__ void k() { __shared__ int s[8]; s[threadIdx.x] = 0; }\nvoid f() { k<<<1, 32>>>(); }")
    assert check().found == [("k.cuh", 1, "out-of-bounds")]


def test_standard_input_takes_its_name_and_settings_from_a_file(check, write):
    write("src/a.comp", MENDED)
    write("src/lanewise.toml", "defines.T = 'float'")
    result = check("--stdin-filename", "src/a.comp", stdin=RACE.replace("shared float", "shared T").encode())
    assert result.found == [(os.path.join("src", "a.comp"), RACE_LINE, "missing-barrier")]
    assert check("-", stdin=RACE.encode()).found == [("stdin", RACE_LINE, "missing-barrier")]


def test_an_unused_suppression_is_reported(check, write):
    comment = "s[63 - i]; // lanewise: ignore missing-barrier"
    write("a.comp", RACE.replace("s[63 - i];", comment))
    write("b.comp", MENDED.replace("s[63 - i];", comment))
    assert check().found == [("b.comp", RACE_LINE + 1, "unused-suppression")]


def test_our_crash_on_one_file_leaves_the_rest_checked(check, write, monkeypatch):
    lowered = Engine.lowered
    monkeypatch.setattr(
        Engine,
        "lowered",
        lambda self, file, *rest: lowered(self, file, *rest) if file.path.endswith("b.comp") else 1 / 0,
    )
    write("a.comp", MENDED)
    write("b.comp", RACE)
    result = check()
    assert (result.status, result.found) == (2, [("b.comp", RACE_LINE, "missing-barrier")])
    assert [each["path"] for each in result.report["failures"]] == ["a.comp"]
    assert "a.comp: lanewise crashed (ZeroDivisionError" in result.err


def test_a_file_past_the_size_limit_says_so(check, write, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    write("a.comp", RACE)
    result = check()
    (finding,) = result.findings
    assert (finding["rule"], "file size limit" in finding["message"], result.status) == ("incomplete-analysis", True, 2)


def test_the_default_output_verifies_fixes_only_while_that_is_cheap(lanewise, write):
    write("a.comp", RACE)
    assert "fix: Insert `barrier();`" in lanewise("check").out
    for number in range(30):
        write(f"b{number}.comp", RACE)
    out = lanewise("check").out
    assert ("fix: Insert" in out, "31 findings may have a fix" in out) == (False, True)


def test_the_default_output_prints_a_file_before_the_next_is_checked(lanewise, write, monkeypatch, capsysbinary):
    write("a.comp", RACE)
    write("b.comp", RACE)
    printed, plain = [], Engine.lowered
    monkeypatch.setattr(
        Engine, "lowered", lambda *given: printed.append(capsysbinary.readouterr().out) or plain(*given)
    )
    rest = lanewise("check").raw
    assert [b"".join(each).count(b"error[") for each in (printed, [rest])] == [1, 1]


def calls(depth):
    return "void f0() {}\n" + "".join(f"void f{n + 1}() {{ f{n}(); }}\n" for n in range(depth))


PAST_A_LIMIT = {
    "statements": "void main() {" + "{" * 200 + "}" * 200 + "}",
    "expressions": "void main() { data[0] = " + "(" * 500 + "1" + ")" * 500 + "; }",
    "calls": calls(50) + "void main() { f50(); }",
    "conditions": "#if " + "(" * 200 + "1" + ")" * 200 + "\n#endif\nvoid main() {}",
    "variables": "".join(f"shared uint s{n};" for n in range(300))
    + "void main() {"
    + "".join(f"data[0] = s{n};" for n in range(300))
    + "}",
    "array": "shared float s[1 << 28]; void main() { for (uint i = 0; i < 1 << 28; i += 64) data[0] = s[i]; }",
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_keeps_its_hint_and_fails_the_run(check, write, name):
    write("a.comp", HEAD + PAST_A_LIMIT[name])
    write("b.comp", RACE)
    result = check()
    assert (result.status, result.paths) == (2, ["b.comp"])
    assert any(each["rule"] == "incomplete-analysis" and "limit" in each["message"] for each in result.findings)
    assert "a.comp: it is past a limit" in result.err


def test_recursion_is_not_a_file_past_a_limit(check, write):
    write("a.cu", "__device__ int f(int n) { return n ? f(n - 1) : 0; } __global__ void k(int* p) { *p = f(*p); }")
    result = check("--workgroup-size", "32")
    assert (result.status, [rule for _, _, rule in result.found]) == (0, ["incomplete-analysis"])


@pytest.mark.parametrize("name", ["A.COMP", "a.comp.glsl", "größe 行列/a b.comp"])
def test_names_as_people_give_them(check, write, name):
    write(name, RACE)
    assert check().found == [(os.path.normpath(name), RACE_LINE, "missing-barrier")]


def test_hlsl_with_a_stage_in_its_name(check, write):
    write(
        "a.comp.hlsl", "groupshared int s[8];\n[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) { s[i] = 0; }"
    )
    assert check().found == [("a.comp.hlsl", 2, "out-of-bounds")]

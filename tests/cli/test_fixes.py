import codecs
import os
import shutil
import subprocess

import pytest

from cli_support import BODY, CONFLICT, HEAD, MENDED, RACE, RACE_LINE
from lanewise_server.cli.rewriting import Rewriter

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs modes and links")

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "latin-1": lambda text: text.replace("in;", "in; // größe").encode("latin-1"),
    "utf-8 cjk": lambda text: text.replace("in;", "in; // 共享内存 🙂").encode(),
    "shift-jis": lambda text: text.replace("in;", "in; // 可能").encode("shift-jis"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "continuation": lambda text: text.replace("in;\nlayout", "in; lay\\\nout").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_finding_and_keeps_its_other_bytes(check, write, form):
    path = write("a.comp", SAVED_AS[form](RACE))
    assert check().found == [("a.comp", RACE_LINE, "missing-barrier")]
    result = check("--fix")
    assert (result.status, result.found, result.report["fixed"]) == (0, [], 1)
    assert path.read_bytes() == SAVED_AS[form](MENDED)


def test_fixing_goes_on_until_nothing_is_left(check, write):
    path = write("a.comp", RACE.replace("i];\n}", "i];\n    s[i] = data[i];\n    data[i] = s[63 - i];\n}"))
    assert check("--fix").found == []
    assert path.read_text().count("barrier();") == 3
    assert check("--fix").report["fixed"] == 0


def test_unsafe_fixes_must_be_asked_for(lanewise, write):
    path = write("a.comp", MENDED.replace("s[64]", "s[63]"))
    assert "1 with --fix --unsafe-fixes" in lanewise("check", "--fix").out
    assert path.read_text() != MENDED
    assert lanewise("check", "--fix", "--unsafe-fixes").status == 0
    assert path.read_text() == MENDED


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("form", ["latin-1", "crlf", "no last newline"])
def test_a_diff_changes_nothing_and_applies(lanewise, write, form):
    path = write("a b.comp", SAVED_AS[form](RACE))
    result = lanewise("check", "--diff")
    assert (result.status, path.read_bytes()) == (1, SAVED_AS[form](RACE))
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply", "-p0"], input=result.raw, check=True)
    assert path.read_bytes() == SAVED_AS[form](MENDED)


def test_standard_input_is_fixed_onto_standard_output(lanewise, write):
    path = write("a.comp", "on disk")
    result = lanewise("check", "--fix", "--stdin-filename", "a.comp", stdin=SAVED_AS["latin-1"](RACE))
    assert (result.status, result.raw, path.read_text()) == (0, SAVED_AS["latin-1"](MENDED), "on disk")


def test_a_header_is_fixed_once_and_only_within_the_paths_given(check, write):
    header = write("lib/body.glsl", BODY.replace("main", "work"))
    for name in ("src/a.comp", "src/b.comp"):
        write(name, HEAD + '#include "..\\lib\\body.glsl"\nvoid main() { work(); }')
    assert (check("--fix", "src").status, header.read_text().count("barrier")) == (1, 0)
    assert (check("--fix", "--exclude", "lib").status, header.read_text().count("barrier")) == (1, 0)
    assert (check("--fix").status, header.read_text().count("barrier")) == (0, 1)


@posix_only
def test_a_link_out_of_the_folder_is_not_written_through(check, write, tmp_path):
    target = write("outside/a.comp", RACE)
    write("src/b.comp", MENDED)
    (tmp_path / "src" / "a.comp").symlink_to(target)
    assert (check("--fix", "src").status, target.read_text()) == (1, RACE)
    assert (check("--fix", "src/a.comp").status, target.read_text()) == (0, MENDED)
    assert (tmp_path / "src" / "a.comp").is_symlink()


@posix_only
def test_the_mode_is_kept(check, write):
    path = write("a.comp", RACE)
    path.chmod(0o750)
    assert (check("--fix").status, path.stat().st_mode & 0o777) == (0, 0o750)


def test_a_read_only_file_is_left_and_the_others_are_fixed(check, write, monkeypatch):
    locked, other = write("a.comp", RACE), write("b.comp", RACE)
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith("a.comp"))  # A mode does not stop root.
    result = check("--fix")
    assert (result.status, locked.read_text(), other.read_text()) == (2, RACE, MENDED)
    assert "a.comp: it is read-only" in result.err


def test_a_file_that_changed_meanwhile_is_left_alone(check, write, monkeypatch):
    path = write("a.comp", RACE)
    fix = Rewriter.fix
    monkeypatch.setattr(Rewriter, "fix", lambda *given: (fix(*given), write("a.comp", f"// new\n{RACE}")))
    result = check("--fix")
    assert (result.status, path.read_text()) == (2, f"// new\n{RACE}")
    assert "changed while" in result.err


def test_a_failed_write_leaves_every_file_as_it_was(check, write, tmp_path, monkeypatch):
    write("a.comp", RACE)
    write("b.comp", RACE)
    outcomes = iter([None, OSError(28, "No space left on device")])

    def fsync(descriptor):
        if error := next(outcomes):
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space left" in check("--fix").err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.comp": RACE, "b.comp": RACE}


PAIRS = (
    HEAD
    + """\
shared float s[128];
void main() {
    uint i = gl_LocalInvocationIndex;
    s[2 * i] = data[i];
    barrier();
    data[i] = s[126 - 2 * i];
}
"""
)


@pytest.mark.parametrize(
    ("source", "settings", "rewritten"),
    [(PAIRS, "", False), (CONFLICT, "", True), (CONFLICT, 'severity.bank-conflict = "hint"', False)],
)
def test_every_index_is_not_rewritten_unasked_for_a_hint(lanewise, write, source, settings, rewritten):
    path = write("a.comp", source)
    write("lanewise.toml", settings)
    lanewise("check", "--fix", "a.comp")
    assert (path.read_text() != source) is rewritten
    lanewise("check", "--fix", "--unsafe-fixes", "a.comp")
    assert path.read_text() != source

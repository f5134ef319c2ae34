import json
import os
import pickle
import random

import pytest

from cli_support import BODY, HEAD, MENDED, RACE
from editors.kit import IN_EVERY_LANGUAGE
from lanewise_server.cli import cache, checking


@pytest.fixture
def project(write, lanewise, tmp_path, monkeypatch):
    """Runs `check`, and gives the names of the files that were analysed. The output must equal a fresh run's."""
    write("race.comp", RACE)
    write("user.comp", f'{HEAD}#include "Body.glsl"\n')
    write("lib/body.glsl", BODY.replace("main", "MAIN"))
    write("lanewise.toml", 'include-dirs = ["first", "lib"]\ndefines.MAIN = "main"\nexclude = ["lib/", "first/"]')
    analysed, check_part = [], checking.check_part
    monkeypatch.setattr(
        checking, "check_part", lambda part, cores: analysed.append(part.job.path) or check_part(part, cores)
    )

    def run(*words):
        fresh = lanewise("check", "--no-cache", *words)
        analysed.clear()
        cached = lanewise("check", "--cache-dir", str(tmp_path / "kept"), *words)
        assert (cached.out, cached.err, cached.status) == (fresh.out, fresh.err, fresh.status)
        return sorted(map(os.path.basename, analysed))

    return run


def entries(tmp_path):
    return sorted(path for path in (tmp_path / "kept").glob("*.lanewise") if path.stat().st_size)


@pytest.mark.parametrize("output", ["full", "json", "gitlab"])
def test_only_what_changed_runs_again(project, write, output):
    words = "--output-format", output
    assert project(*words) == ["race.comp", "user.comp"]
    write("race.comp", RACE)  # As a new checkout does.
    assert project(*words) == []
    write("race.comp", MENDED)
    assert project(*words) == ["race.comp"]
    write("lib/body.glsl", "\n" + BODY.replace("main", "MAIN"))
    assert project(*words) == ["user.comp"]


@pytest.mark.parametrize("name", ["first/Body.glsl", "first/BODY.glsl"])
def test_a_header_that_hides_another_is_noticed(project, write, name):
    project()
    write(name, "void MAIN() {}\n")
    assert project() == ["user.comp"]


def test_settings_are_part_of_the_key_and_a_new_variant_runs_alone(project, write):
    toml = 'exclude = ["user.comp", "lib/"]\nmatrix.defines.N = [1, 2, 3, 4, 5%s]'
    write("lanewise.toml", toml % "")
    assert len(project("--output-format", "concise")) == 5
    write("lanewise.toml", toml % ", 6")
    assert len(project("--output-format", "concise")) == 1
    assert len(project("--output-format", "concise", "--target", "amd-rdna3")) == 6
    assert len(project("--output-format", "concise", "--ignore", "missing-barrier")) == 6


def test_a_new_includer_renews_the_fixes_that_edit_its_header(project, write):
    write("lib/body.glsl", BODY.replace("main", "work"))
    write("user.comp", f'{HEAD}#include "body.glsl"\nvoid main() {{ work(); }}\n')
    project("--output-format", "json")
    write("other.comp", f'{HEAD}#include "body.glsl"\nvoid main() {{ if (gl_LocalInvocationIndex < 9) work(); }}\n')
    assert project("--output-format", "json") == ["other.comp", "user.comp"]


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_or_foreign_entry_is_ignored(project, tmp_path, seed):
    project()
    first, second = entries(tmp_path)
    data, rng = bytearray(first.read_bytes()), random.Random(seed)
    at = rng.randrange(len(data))
    flipped = data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
    others = [data[:at], flipped, second.read_bytes(), pickle.dumps(Trap()), json.dumps({}).encode(), b""]
    first.write_bytes(others[seed])
    assert len(project()) == 1
    assert project() == []
    assert not (tmp_path / "sprung").exists()


def test_another_release_shares_nothing(project, monkeypatch):
    project()
    monkeypatch.setattr(cache, "release", lambda: b"another")
    assert len(project()) == 2


def test_a_folder_that_cannot_be_written_costs_only_time(project, write):
    write("kept", "a file")
    assert len(project()) == len(project()) == 2


def test_only_our_own_stale_entries_are_pruned(project, write, tmp_path):
    project()
    stale = [*(tmp_path / "kept").iterdir(), write("kept/notes.txt", "mine")]
    for path in stale:
        os.utime(path, (0, 0))
    project("--ignore", "bank-conflict")
    assert sorted(path.name for path in stale if path.exists()) == [".gitignore", "notes.txt"]


def test_a_report_on_spirv_assembly_is_kept(project, write):
    write("module.spvasm", IN_EVERY_LANGUAGE["module.spvasm"])
    assert "module.spvasm" in project()
    assert project() == []

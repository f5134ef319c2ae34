import json

import pytest

from cli_support import MENDED, RACE, RACE_LINE


@pytest.fixture
def baseline(check, write, tmp_path):
    write("src/a.comp", RACE)
    write("lanewise.toml", "baseline = 'known.json'")
    assert check("--update-baseline").status == 0
    return tmp_path / "known.json"


def test_the_format(baseline):
    entry = {"path": "src/a.comp", "rule": "missing-barrier", "severity": "error", "code": "data[i] = s[63 - i];"}
    assert json.loads(baseline.read_text()) == {"version": 1, "findings": [entry | {"count": 1}]}


def test_a_known_finding_survives_moving_and_formatting(baseline, check, write, monkeypatch):
    write("src/a.comp", "// A new first line.\n" + RACE.replace("    data[i] = s[63 - i];", "\tdata[i]=s[63-i]; // hm"))
    monkeypatch.chdir("src")
    result = check()
    assert (result.status, result.found, result.report["baselined"]) == (0, [], 1)


def test_the_same_line_once_more_is_new(baseline, check, write):
    write("src/a.comp", RACE.replace("i];\n}", "i];\n    barrier();\n    s[i] = data[i];\n    data[i] = s[63 - i];\n}"))
    result = check()
    assert (result.status, [each["line"] for each in result.findings]) == (1, [RACE_LINE + 3])


def test_a_finding_that_grew_graver_is_new(baseline, check):
    baseline.write_text(baseline.read_text().replace('"error"', '"warning"'))
    assert check().status == 1


def test_updating_some_files_keeps_the_others(baseline, check, write):
    write("b.comp", RACE)
    check("b.comp", "--update-baseline")
    assert check().report["baselined"] == 2
    write("src/a.comp", MENDED)
    check("src", "--update-baseline")
    assert [each["path"] for each in json.loads(baseline.read_text())["findings"]] == ["b.comp"]


def test_a_missing_or_foreign_file_is_refused_and_not_overwritten(lanewise, write):
    write("a.comp", RACE)
    assert "--update-baseline" in lanewise("check", "--baseline", "gone.json").err
    other = write("other.json", '{"name": "mine"}')
    assert lanewise("check", "--baseline", "other.json", "--update-baseline").status == 2
    assert other.read_text() == '{"name": "mine"}'


@pytest.mark.parametrize("place", ["../elsewhere.json", "out/elsewhere.json", "link.json", "{outside}/elsewhere.json"])
def test_a_project_cannot_have_a_baseline_written_outside_it(lanewise, write, tmp_path, place):
    write("project/a.comp", RACE)
    write("project/lanewise.toml", f"baseline = '{place.format(outside=tmp_path)}'")
    (tmp_path / "project" / "out").symlink_to(tmp_path)
    (tmp_path / "project" / "link.json").symlink_to(tmp_path / "elsewhere.json")
    result = lanewise("check", "--update-baseline", "project")
    assert (result.status, "outside its folder" in result.err) == (2, True)
    assert not (tmp_path / "elsewhere.json").exists()
    assert lanewise("check", "--update-baseline", "--baseline", "elsewhere.json", "project").status == 0
    assert (tmp_path / "elsewhere.json").exists()

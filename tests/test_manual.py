"""The manual's links lead somewhere, and its guides work as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from lanewise_server.cli.main import run

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
# A block of settings, or a command with what it prints.
STEP = re.compile(r"^```toml\n(?P<settings>[^`]*)```|^    \$ lanewise (?P<command>.*)\n(?P<shown>(?:    .*\n)*)", re.M)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```|^    [^\n]*", "", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page.name, target, anchor) for page in PAGES for target, anchor in links(page)]
    assert len(found) > len(PAGES)
    assert [each for each in found if not each[1].exists() or (each[2] and each[2] not in anchors(each[1]))] == []


def test_every_page_is_in_an_index():
    listed = {target for page in PAGES if page.name == "README.md" for target, _ in links(page)}
    assert {page.resolve() for page in (ROOT / "docs").rglob("*.md")} - listed == set()


@pytest.mark.parametrize("name", ["getting-started", "start-with-shaders", "start-with-cuda"])
def test_a_guide_shows_what_its_commands_print(tmp_path, monkeypatch, capfd, name):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    steps = list(STEP.finditer((ROOT / "docs" / f"{name}.md").read_text("utf-8")))
    assert steps
    settings = ""
    for step in steps:
        if step["settings"]:
            settings += step["settings"]
            Path("examples/shaders/lanewise.toml").write_text(settings)
        else:
            run(shlex.split(step["command"]))
            shown = "\n".join(line[4:] for line in step["shown"].splitlines())
            pattern = ".*".join(re.escape(part.strip("\n ")) for part in shown.split("..."))
            assert re.match(pattern, printed := capfd.readouterr().out, re.S), printed


def test_the_example_in_python_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"))
    exec(code, names := {})
    assert names["out"]["Y"].any()

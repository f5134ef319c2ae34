"""Drives a real VS Code with the packaged extension. `.ci/editors` installs it and runs this."""

import json
import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from editors.vscode import vscode
from lsp.kit import OVERRUN, PREAMBLE

COLUMNS = f"""\
{PREAMBLE}shared float s[32 * PITCH];
void main() {{
    s[gl_LocalInvocationID.x * PITCH] = 1.0;
#if PITCH == 0
    unused();
#endif
}}
"""
VARIANTS = """\
[[files]]
match = "columns.comp"
variants.plain.defines.PITCH = 32
variants.padded.defines.PITCH = 33
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    for name, text in {"overrun.comp": OVERRUN, "columns.comp": COLUMNS, "lanewise.toml": VARIANTS}.items():
        (folder / name).write_text(text)
    return folder


def test_diagnostic_hover_fix_and_clear(project, tmp_path, environment):
    with vscode(project, tmp_path / "home", environment) as window:
        page = window.page
        window.open("overrun.comp")
        expect(window.errors).to_have_count(1)
        expect(page.locator(".codelens-decoration")).to_contain_text("2 of 2 accesses resolved")
        expect(page.locator(".view-lines")).to_contain_text(re.compile(r"\d\sof\s\d\ssectors"))

        window.go_to(OVERRUN, "coopMatLoad")
        window.run("Show or Focus Hover")
        expect(window.hover).to_contain_text("240-247")
        window.hover.get_by_text("out-of-bounds").click()
        expect(page.locator(".tab.active")).to_contain_text("out-of-bounds.md")
        expect(page.locator(".view-lines")).to_contain_text(re.compile(r"Why\sit\smatters"))

        window.open("overrun.comp")
        page.locator(".lightBulbWidget:visible, .glyph-margin-widgets [class*=lightbulb]").click()
        expect(page.locator(".action-widget").first).to_contain_text("Ignore out-of-bounds")
        page.keyboard.press("Enter")
        expect(window.errors).to_have_count(0)
        expect(page.locator(".view-lines")).to_contain_text(re.compile(r"tile,\s0,\s8,"))


def test_the_panel_and_the_pickers(project, tmp_path, environment):
    with vscode(project, tmp_path / "home", environment) as window:
        window.open("columns.comp")
        expect(window.page.locator(".view-line span", has_text="unused").last).to_have_css("opacity", "0.5")
        window.status("resolved").click()
        expect(window.panel.locator("body")).to_contain_text("Put the cursor")
        window.go_to(COLUMNS, "s[gl_")
        expect(window.panel.locator(".badge")).to_have_text("32x conflict")

        window.panel.locator("[data-lanes]").first.hover()
        expect(window.panel.locator(".lit").first).to_be_visible()
        window.status("all variants").hover()
        expect(window.panel.locator(".lit")).to_have_count(0)

        window.status("all variants").click()
        window.choose("padded")
        expect(window.panel.locator(".badge")).to_have_text("no conflict")
        expect(window.page.locator(".squiggly-warning")).to_have_count(0)

        window.status("any device").click()
        window.choose("nvidia-ampere")
        expect(window.status("nvidia-ampere")).to_be_visible()
        expect(window.panel.locator("body")).to_contain_text("nvidia-ampere")


def test_an_untrusted_workspace_cannot_name_the_server(project, tmp_path, environment):
    program = project / "lanewise"
    program.write_text('#!/bin/sh\ntouch "$0.ran"\n')
    program.chmod(0o755)
    (project / ".vscode").mkdir()
    (project / ".vscode/settings.json").write_text(json.dumps({"lanewise.path": str(program)}))
    environment["PATH"] = f"{project}{os.pathsep}{environment['PATH']}"
    with vscode(project, tmp_path / "home", environment, trusted=False) as window:
        expect(window.status("Restricted Mode")).to_be_visible()
        window.open("overrun.comp")
        expect(window.errors).to_have_count(1)
    assert not (project / "lanewise.ran").exists()


def test_without_a_server_the_bundled_one_is_installed(project, tmp_path, environment):
    folders = environment["PATH"].split(os.pathsep)
    environment["PATH"] = os.pathsep.join(each for each in folders if not Path(each, "lanewise").exists())
    with vscode(project, tmp_path / "home", environment) as window:
        window.open("overrun.comp")
        window.page.get_by_role("button", name="Install", exact=True).click()
        expect(window.errors).to_have_count(1, timeout=300_000)

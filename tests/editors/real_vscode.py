"""Drives a real VS Code with the packaged extension. `.ci/editors` installs it and runs this."""

import json
import os
import re
from pathlib import Path

import psutil
from playwright.sync_api import expect

from compilers.kit import SOURCE, FakeCompiler
from editors.kit import COLUMNS, IN_EVERY_LANGUAGE, write
from editors.vscode import PAUSE_MS, vscode
from lsp.kit import OVERRUN
from lsp.test_formulas import TILES
from lsp_client import SERVER

# At each `‸` the word is finished, and suggestions are open.
TYPED = {
    "typed.comp": """\
#version 450
#define WARPS 4
#define TILE WARP‸
#define COOPMAT_TILE\tWARP‸\t// a tab
#ifdef COOPMAT‸
#extension GL_KHR_cooperative_matrix : require
#endif
layout(local_size_x = 32) in;
shared float s[32];
void main() {
    uint lane = gl_LocalInvocationID.x, elsewhere = 0;
    uint lanes = lane‸
        + 1; // one bar
    if (lane < 16)
        s[lane] = 1.0;
    else‸
        s[lane] = 2.0;
    barrier();
}
""",
    "typed.cu": """\
#include <mma.h>
#define TILE WARP
#define USE_WMMA_TILES
#ifndef USE_WMMA‸
using namespace nvcuda;
#endif
struct Pair { float low, lower; };
__global__ void
copy(const Pair* in, float* out) {
    __shared__‸ float tile[32];
    tile[threadIdx.x] = in->‸
        low‸
        * 2;
    __syncthreads();
    out[threadIdx.x] = tile[0];
}
""",
    "typed.hlsl": "#define GROUPS 2\n#if GROUP‸\ngroupshared‸\nfloat s[2];\n#endif\n",
    "typed.slang": "#define GROUPS 2\n#if GROUP‸\nimport coop\n;\n#endif\n",
    "typed.spvasm": "%end_2 = OpLabel‸\nOpBranch %end‸\nOpReturn‸\n",
}
# What adds indentation and brackets is turned off. All that concerns suggestions is as a user would find it.
LITERAL = {
    "editor.autoIndent": "none",
    "editor.autoClosingBrackets": "never",
    "editor.insertSpaces": False,
    "editor.detectIndentation": False,
    "files.autoSave": "off",
}


def test_diagnostic_hover_fix_and_clear(project, tmp_path, environment):
    with vscode(project, tmp_path / "home", environment) as window:
        page = window.page
        window.open("overrun.comp")
        expect(window.errors).to_have_count(1)
        expect(page.locator(".codelens-decoration")).to_contain_text("2 of 2 accesses resolved")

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


def test_a_lens_pins_a_formula_and_the_panel_draws_a_fragment(project, tmp_path, environment):
    (project / "tiles.comp").write_text(TILES)
    with vscode(project, tmp_path / "home", environment) as window:
        window.open("tiles.comp")
        window.page.locator(".codelens-decoration a", has_text="computes").click()
        expect(window.page.locator(".view-lines")).to_contain_text(re.compile(r"lanewise:\scomputes\sc\.data"))
        window.run("lanewise: Show Memory Layout")
        window.go_to(TILES.replace("void main", "\n" * 4 + "void main"), "left, right")
        expect(window.panel.locator("body")).to_contain_text("The lane that has each element of a")


def test_the_panel_and_the_pickers(project, tmp_path, environment):
    with vscode(project, tmp_path / "home", environment) as window:
        window.open("columns.comp")
        expect(window.page.locator(".view-line span", has_text="unused").last).to_have_css("opacity", "0.5")
        window.status("resolved").click()
        window.choose("Show memory layout")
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


def test_typing_alters_nothing_and_a_suggestion_can_be_chosen(project, tmp_path, environment):
    for name in (*TYPED, "chosen.comp"):
        (project / name).touch()
    with vscode(project, tmp_path / "home", environment, settings=LITERAL) as window:
        window.open("overrun.comp")
        expect(window.errors).to_have_count(1)  # The server is there.
        for name, text in TYPED.items():
            window.open(name)
            window.type(text)
            assert window.save(project / name) == text.replace("‸", "")

        window.open("chosen.comp")
        window.type("uniform P { uint rows; } p; uint rounds; uint n = p.r‸")
        expect(window.suggestions).to_have_text([re.compile("^rows")])
        window.page.wait_for_timeout(PAUSE_MS)  # The list is asked for again, and a late answer would drop the choice.
        window.page.keyboard.press("ArrowDown")
        window.type("\n;")
        assert window.save(project / "chosen.comp").endswith("n = p.rows;")


def test_a_server_that_cannot_start_or_has_died_is_shown_as_such(project, tmp_path, environment):
    program = tmp_path / "server"
    with vscode(project, tmp_path / "home", environment, settings={"lanewise.path": str(program)}) as window:
        window.open("overrun.comp")
        expect(window.status("lanewise: not running")).to_be_visible()
        program.write_text(f'#!/bin/sh\necho $$ > "$0.pid"\nexec "{SERVER[0]}" "$@"\n')
        program.chmod(0o755)
        window.status("lanewise: not running").click()
        expect(window.errors).to_have_count(1)
        expect(window.status("resolved")).to_be_visible()
        expect(window.status("lanewise:")).to_have_count(0)

        program.write_text("#!/bin/sh\nexit 1\n")
        psutil.Process(int((tmp_path / "server.pid").read_text())).kill()
        expect(window.status("lanewise: not running")).to_be_visible()
        expect(window.status("resolved")).to_have_count(0)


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


def test_only_a_trusted_workspace_is_compiled(project, tmp_path, environment):
    nvcc = FakeCompiler(tmp_path / "bin")
    write(project, {"reverse.cu": SOURCE})
    settings = {"lanewise.compile": True, "lanewise.compiler": str(nvcc.path)}
    with vscode(project, tmp_path / "untrusted", environment, trusted=False, settings=settings) as window:
        window.open("reverse.cu")
        expect(window.status("not checked")).to_be_visible()
    assert nvcc.calls == []
    with vscode(project, tmp_path / "trusted", environment, settings=settings) as window:
        window.open("reverse.cu")
        expect(window.errors).to_have_count(1)
        expect(window.status("checked · 2/2 resolved")).to_be_visible()


def test_a_missing_server_is_shown_and_the_bundled_one_runs_every_language(project, tmp_path, environment):
    folders = environment["PATH"].split(os.pathsep)
    environment["PATH"] = os.pathsep.join(each for each in folders if not Path(each, "lanewise").exists())
    environment.pop("PYTHONPATH", None)
    write(project, IN_EVERY_LANGUAGE)
    with vscode(project, tmp_path / "home", environment) as window:
        window.open("overrun.comp")
        install = window.page.get_by_role("button", name="Install", exact=True)
        expect(install).to_be_visible()
        window.run("Notifications: Clear All Notifications")
        expect(install).to_have_count(0)
        window.status("lanewise: not installed").click()
        install.click()
        expect(window.status("lanewise: installing")).to_be_visible()
        expect(window.errors).to_have_count(1, timeout=300_000)
        expect(window.status("lanewise:")).to_have_count(0)
        for name in IN_EVERY_LANGUAGE:
            window.open(name)
            expect(window.status("checked · 1/1 resolved")).to_be_visible()
            expect(window.errors).to_have_count(1)

"""A large file that is not in use keeps its findings, and lets go of its analysis."""

import gc
import weakref

import pytest

from lanewise.queries.workspace import Workspace
from lsp.kit import PREAMBLE, codes

SMALL = f"""\
{PREAMBLE}shared float s[32];
void main() {{
    uint lane = gl_LocalInvocationID.x;
    s[lane] = 1;
    data[gl_GlobalInvocationID.x] = float16_t(s[31 - lane]);
}}
"""
LARGE = SMALL + "".join(f"float spare{n}(float x) {{ return x * x + x * x + x * x + x; }}\n" for n in range(500))


def opened(folder, texts):
    workspace, paths = Workspace(), [str(folder / f"{number}.comp") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        workspace.edit(path, text)
        workspace.view(path)
    return workspace, paths


def said(view):
    return [(finding.span, finding.message) for _, finding in view.findings()]


def test_only_large_files_that_were_not_used_lately_are_put_away(tmp_path):
    workspace, paths = opened(tmp_path, [SMALL, LARGE, LARGE, LARGE, LARGE])
    workspace.view(paths[1])
    assert workspace.put_away()
    assert [bool(workspace.background_view(path).kernels) for path in paths] == [True, True, False, False, True]
    assert not workspace.put_away()


def test_the_analysis_is_freed_and_comes_back_the_same(tmp_path):
    workspace, [path, *_] = opened(tmp_path, [LARGE] * 3)
    view = workspace.background_view(path)
    before, kernel = (said(view), view.language, view.defines()), weakref.ref(view.kernels[0])
    workspace.put_away()
    gc.collect()
    assert kernel() is None
    for again in (workspace.background_view(path), workspace.view(path)):
        assert (said(again), again.language, again.defines()) == before
        assert again.checked == view.checked
    assert again.kernels
    assert any(finding.propose for _, finding in again.findings())


def test_all_that_speak_for_a_header_in_use_are_kept(tmp_path):
    (header := tmp_path / "common.glsl").write_text("float one() { return 1; }\n")
    workspace, _ = opened(tmp_path, [f'{LARGE}#include "common.glsl"\n'] * 4)
    workspace.put_away()
    workspace.edit(str(header), header.read_text())
    assert len(workspace.view(str(header)).kernels) == 4
    assert not workspace.put_away()


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_file_that_was_put_away_answers_as_before(client, tmp_path, is_edited):
    first, *others = paths = [tmp_path / f"{number}.comp" for number in range(4)]
    for path in paths:
        client.open(path, LARGE)
        [race] = client.diagnostics(path)
    hover = client.hover(others[-1], LARGE, "s[31")
    if is_edited:
        client.change(first, LARGE + "\n")
    assert client.hover(first, LARGE, "s[31") == hover
    assert any("barrier()" in action["title"] for action in client.actions(others[0], race["range"], only=["quickfix"]))
    assert codes(client.ask("textDocument/diagnostic", others[1])["items"]) == ["missing-barrier"]

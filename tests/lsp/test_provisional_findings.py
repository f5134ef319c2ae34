"""A kernel that takes many runs is first shown as round sizes find it."""

import pytest

from lanewise.queries.workspace import Workspace
from lsp.kit import PREAMBLE, CheckingClient, codes

MODES = "\n".join(
    f"    if (p.mode == {n}) for (uint i = 0; i < 40; i++) {{ s[lane + i] = {n}; barrier(); }}" for n in range(40)
)
BUSY = f"""\
{PREAMBLE}layout(push_constant) uniform P {{ uint mode, n; }} p;
shared float s[80];
void main() {{
    uint lane = gl_LocalInvocationID.x;
{MODES}
    // more
}}
"""
ROUND = "s[lane + 60] = 0;"
RAGGED = "if (lane >= p.n) return; barrier();"


def published_after(client, shader, text):
    """The codes of each publication for one edit."""
    client.publications.clear()
    client.change(shader, text)
    client.ask("textDocument/codeLens", shader)
    return [codes(each["diagnostics"]) for each in client.publications]


def test_what_other_runs_find_follows_and_then_stays(client, shader):
    client.open(shader, BUSY)
    assert client.diagnostics(shader) == []
    assert published_after(client, shader, BUSY.replace("// more", ROUND)) == [["out-of-bounds"]]
    assert published_after(client, shader, BUSY) == [[]]

    ragged = BUSY.replace("// more", RAGGED)
    assert published_after(client, shader, ragged) == [[], ["divergent-barrier"]]
    line = client.diagnostics(shader)[0]["range"]["start"]["line"]
    assert published_after(client, shader, ragged.replace("void main", "\n\nvoid main")) == [["divergent-barrier"]]
    assert client.diagnostics(shader)[0]["range"]["start"]["line"] == line + 2


def test_an_editor_that_pulls_is_told_to_pull_again(shader):
    capabilities = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}
    with CheckingClient([], capabilities) as client:
        client.open(shader, BUSY)
        assert client.ask("textDocument/diagnostic", shader)["items"] == []
        client.change(shader, BUSY.replace("// more", RAGGED))
        client.ask("textDocument/diagnostic", shader)
        client.wait(lambda: any(each.get("method") == "workspace/diagnostic/refresh" for each in client.received))
        assert codes(client.ask("textDocument/diagnostic", shader)["items"]) == ["divergent-barrier"]


def test_an_editor_that_cannot_be_told_waits_for_all_runs(shader):
    with CheckingClient([], {"textDocument": {"diagnostic": {}}}) as client:
        client.open(shader, BUSY)
        client.ask("textDocument/diagnostic", shader)
        client.change(shader, BUSY.replace("// more", RAGGED))
        assert codes(client.ask("textDocument/diagnostic", shader)["items"]) == ["divergent-barrier"]


@pytest.mark.parametrize(
    ("old", "new", "first_steps"),
    [
        ("// more", "// less\n\n", ""),
        ("uint lane =", "uint  lane /* own */ =", ""),
        ("// more", "// lanewise: ignore-file out-of-bounds", "lowered examined"),
        ("data * 2.0", "data * 3.0 + 1.0", "amended"),
        ("// more", "float spare = data * data;", "amended"),
        ("s[lane + 60]", "s[lane + 6]", "amended examined"),
        ("s[80]", "s[96]", "amended lowered examined"),
        ("// more", "barrier();", "amended examined"),
        ("lane = gl_LocalInvocationID.x", "lane = gl_LocalInvocationID.x / 2", "amended lowered examined"),
    ],
)
def test_the_first_findings_take_only_the_work_that_the_edit_needs(shader, monkeypatch, old, new, first_steps):
    text = BUSY.replace("// more", "float data = s[0]; barrier(); s[lane + 60] = data * 2.0;\n// more")
    workspace, steps = Workspace(), []
    for earlier in (BUSY, text):
        workspace.edit(str(shader), earlier)
        workspace.view(str(shader))
    for name in ("amended", "lowered", "examined"):
        work = getattr(workspace.engine, name)
        monkeypatch.setattr(workspace.engine, name, lambda *a, _n=name, _w=work, **k: steps.append(_n) or _w(*a, **k))
    shown = []
    workspace.on_provisional = lambda view: shown.append((" ".join(steps), view))
    workspace.edit(str(shader), text.replace(old, new))
    final = workspace.view(str(shader))
    [(taken, first)] = shown
    assert taken == first_steps
    assert "examined" in taken or places(first) == places(final) != []


def places(view):
    return [(finding.rule, finding.span.key) for _, finding in view.findings()]


def after_edits(shader, *texts):
    """The views that the last one gives, the final one last."""
    workspace, shown = Workspace(), []
    workspace.on_provisional = shown.append
    for text in texts:
        shown.clear()
        workspace.edit(str(shader), text)
        shown.append(workspace.view(str(shader)))
    return shown


def test_arms_that_round_sizes_did_not_enter_are_left_out_at_first(shader):
    first, final = after_edits(shader, BUSY, BUSY.replace("// more", ROUND).replace("s[80]", "s[79]"))
    assert places(first) == places(final) != []
    assert [len(view.kernels[0].simulation.shared_accesses) for view in (first, final)] == [1, 41]


def test_nothing_is_shown_of_a_run_that_enters_one_after_all(shader):
    text = BUSY.replace("p.mode ==", "p.mode * scale ==").replace("uint lane =", "uint scale = 1, lane =")
    [final] = after_edits(shader, text, text.replace("scale = 1", "scale = p.n / 2048").replace("s[80]", "s[96]"))
    assert len(final.kernels[0].simulation.shared_accesses) == 40


LAUNCHED = """\
__global__ void copy(float* out) {
    __shared__ float s[64];
    s[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = s[63 - threadIdx.x];
}
void host(float* out) { copy<<<1, 64>>>(out); }
"""


def test_a_small_file_has_first_findings_only_if_a_launch_follows(tmp_path):
    first, final = after_edits(tmp_path / "a.cu", LAUNCHED, LAUNCHED.replace("s[64]", "s[63]"))
    assert places(first) == places(final)
    assert "out-of-bounds" in [rule for rule, _ in places(first)]
    alone = LAUNCHED.replace("copy<<<1, 64>>>", "copy<<<rand(), 64>>>")
    assert len(after_edits(tmp_path / "a.cu", alone, alone.replace("s[64]", "s[63]"))) == 1


def test_a_fault_that_was_found_harmless_is_no_error_at_first(tmp_path):
    text = LAUNCHED.replace(
        "__syncthreads();", "float x = s[threadIdx.x / 2]; if (threadIdx.x == 0) out[64] = x; __syncthreads();"
    )
    first, final = after_edits(tmp_path / "a.cu", text, text.replace("63 - threadIdx.x", "threadIdx.x ^ 1"))
    grades = [sorted((each.rule, each.severity.name) for _, each in view.findings()) for view in (first, final)]
    assert grades[0] == grades[1]
    assert ("missing-barrier", "HINT") in grades[0]

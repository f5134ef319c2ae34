"""What can be proved of neighbouring accesses, however their indices are written."""

import pytest

from lanewise.views.accesses import access_views
from lanewise.views.explain import explain_access
from lanewise.views.text import as_text
from support import analyse, glsl


def loads(body):
    source = f"""
        shared float s[4096];
        struct Place {{ uint row; uint column; }};
        uint index(Place at) {{ if (at.row > 99) return 0; return at.row * 8; }}
        float item(uint at) {{ return s[at]; }}
        void main() {{ float sum = 0.0; {body} data[tid] = sum; }}"""
    views = access_views(analyse(glsl(32, source))[1].kernels)
    return [view for view in views if view.space == "shared" and view.node.kind == "load"]


FOUR = "for (uint i = 0; i < 4; ++i)"


@pytest.mark.parametrize(
    ("body", "merged"),
    [
        (f"{FOUR} sum += item(tid * 4 + i);", 4),
        (f"{FOUR} sum += s[index(Place(tid, 0)) + i];", 4),
        (f"uvec2 at = uvec2(tid, 0) * 4; {FOUR} {{ sum += s[at.x + at.y]; at.y++; }}", 4),
        ("uint i = 0; while (i != 4) sum += s[tid * 4 + i++];", 4),
        ("uint i = 0; do sum += s[tid * 2 + i]; while (++i < 2);", 2),
        (f"uint at = tid * 8; for (uint j = 0; j < 2; ++j) {FOUR} sum += s[at++];", 4),
        (f"uint at = tid * 4; if (p.flag > 0) at += 128; {FOUR} sum += s[at + i];", 4),
        (f"uint at = tid * 4; if (p.flag > 0) at += 130; {FOUR} sum += s[at + i];", 2),
        (f"uint at = tid * 4; if (p.flag > 0) at += 129; {FOUR} sum += s[at + i];", 1),
        (f"uint at = 0; for (uint k = 0; k < p.n; ++k) {{ {FOUR} sum += s[at + tid * 4 + i]; at ^= 128; }}", 4),
        (f"for (uint at = 128; at > 0; at >>= 1) {FOUR} sum += s[at + tid * 4 + i];", 1),
        (f"{FOUR} sum += s[tid * 4 + i + p.n % 2];", 1),
        (f"{FOUR} sum += s[tid * 4 + i + (p.n & 12)];", 4),
        (f"{FOUR} sum += s[(tid ^ tid / 8) * 4 + i];", 4),
        (f"{FOUR} sum += s[(tid + i) % 32 * 4 + i];", 1),
        (f"{FOUR} sum += s[i / 2 * 128 + tid * 4 + i];", 2),
        ("for (uint i = 0; i < p.n % 5; ++i) sum += s[tid * 4 + i];", 1),
    ],
)
def test_how_many_loads_merge(body, merged):
    assert {view.record()["merged"] for view in loads(body)} == {merged}


def test_every_view_gives_the_merged_cost():
    [view] = loads("for (uint i = 0; i < 8; ++i) sum += s[tid / 4 * 8 + i];")
    assert (view.label, view.record()["wavefronts"], view.record()["ideal_wavefronts"]) == ("no conflict", 2, 2)
    assert "4 neighbouring loads, which the compiler can merge into one of 16 bytes" in " ".join(
        as_text(explain_access(view)).split()
    )


def test_a_buffer_is_shown_with_the_neighbours_that_fill_its_sectors():
    source = glsl(32, "void main() { data[tid * 4] = 0.0; data[tid * 4 + 1] = 0.0; data[tid * 4 + 3] = 0.0; }")
    views = access_views(analyse(source)[1].kernels)
    assert [view.label for view in views] == ["12 of 16 sectors"] * 3
    assert "uses 384 of the 512 bytes" in as_text(explain_access(views[1]))


def test_an_index_too_deep_to_follow_is_costed_alone():
    assert {
        view.cost.count for view in loads(f"uint at = tid; {'at = at * at % 7;' * 500} {FOUR} sum += s[at + i];")
    } == {1}

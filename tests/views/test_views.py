import re
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser

import pytest

from lanewise.hardware.targets import load_target, target_names
from lanewise.ir.operations import MatrixOp
from lanewise.ir.types import F16, Matrix, Scope, Use
from lanewise.views.accesses import access_views
from lanewise.views.document import Document, code
from lanewise.views.explain import explain_access
from lanewise.views.html import as_html
from lanewise.views.matrices import explain_matrix, explain_product
from lanewise.views.text import as_markdown, as_text
from lanewise.views.values import explain_region, summarise_values
from support import analyse, glsl

KERNEL = glsl(64, """
    shared float16_t tile[16 * 64];
    shared vec4 quads[128];
    void main() {
        for (uint i = tid; i < 1024; i += 64) tile[i] = float16_t(data[i]);
        quads[tid * 2] = vec4(data[tid * p.n]);
        barrier();
        TILE(16, 16) a;
        coopMatLoad(a, tile, 16, 64 /* <script> */, ROWS);
        coopMatStore(a, data, 0, 8, ROWS);
        data[0] = quads[ids[tid]].x;
    }""")  # fmt: skip


def kernel(**settings):
    return analyse(KERNEL, **settings)[1].variants[0].kernels[0]


def view(start, **settings):
    return next(each for each in access_views([kernel(**settings)]) if each.span.text.startswith(start))


def test_labels():
    labels = {each.span.text.split("(")[0]: each.label for each in access_views([kernel()])}
    assert labels["tile[i]"] == "no conflict"
    assert labels["data[i]"] == "4 of 4 sectors"
    assert labels["quads[tid * 2]"] == "2x conflict"
    assert labels["data[tid * p.n]"] == "4 of 32 sectors"
    assert labels["coopMatLoad"] == "~8x conflict"
    assert view("quads[ids").label == "unresolved"


def test_a_record_has_the_costs_of_its_own_space_only():
    def costs(start):
        keys = "space", "kind", "resolved", "wavefronts", "ideal_wavefronts", "sectors", "ideal_sectors"
        return [view(start).record()[key] for key in keys]

    assert costs("quads[tid") == ["shared", "store", True, 8, 4, None, None]
    assert costs("data[i]") == ["global", "load", True, None, None, 4, 4]
    assert costs("quads[ids") == ["shared", "load", False, None, None, None, None]


def test_a_tile_shows_its_rows_stride_alignment_and_lanes():
    text = as_markdown(explain_access(view("coopMatLoad")))
    assert "Stride 64 (128 bytes) skips 48 elements (96 bytes) after each" in text
    assert "Aligned: the offset, 32 bytes, is a multiple of 16" in text
    assert re.search(r"^ +15 +976-991 +1952-1983$", text, re.MULTILINE)
    assert re.search(r"^ +1 +4 +5 +6 +7 +4 +5 +6 +7$", text, re.MULTILINE)


def test_a_wide_access_is_shown_by_phase_and_in_full_on_request():
    document = explain_access(view("quads[tid"))
    assert re.search(r"1 +8-15 +2 +lanes 8, 12 in bank 0", as_text(document))
    lane_20 = r"2 +20 +640-655 +0-3"
    assert re.search(lane_20, as_text(document, fold=False)) and not re.search(lane_20, as_text(document))


def test_a_chosen_pitch_and_an_unknown_address_are_owned_up_to():
    assert "takes `p.n` as large and aligned" in as_markdown(explain_access(view("data[tid * p.n]")))
    assert "Not resolved: its address depends on" in as_markdown(explain_access(view("quads[ids")))


@pytest.mark.parametrize("name", target_names())
def test_every_hover_fits_a_narrow_window_on_every_target(name):
    for each in access_views([kernel(target=load_target(name))]):
        text = as_markdown(explain_access(each, with_remedy=True))
        lines = [line for table in re.findall(r"```text(.*?)```", text, re.DOTALL) for line in table.split("\n")]
        assert max(map(len, lines), default=0) <= 76 and text.count("\n") < 45


def test_an_array_shows_its_share_and_a_matrix_its_devices():
    simulated = kernel()
    assert "2,048 bytes: 4.2% of the 49,152" in as_text(explain_region(simulated, simulated.program.memory.shared[0]))
    available, missing = as_markdown(explain_matrix(Matrix(F16, Scope.SUBGROUP, 16, 8, Use.A))).split("Not on")
    assert "`nvidia-hopper`" in available and "`amd-rdna3`" in missing


@pytest.mark.parametrize(
    ("values", "summary"),
    [
        (range(0, 256, 8), "0, 8, 16, ... 248"),
        ([5] * 32, "5 in every lane"),
        ([lane // 32 for lane in range(128)], "0, 1, 2, 3, each in 32 lanes"),
        ([lane % 16 for lane in range(64)], "0, 1, 2, ... 15, repeating"),
        ([0, 1, None, None], "0, 1 (in 2 of 4 lanes)"),
        ([lane ^ 5 for lane in range(16)], "5, 4, 7, 6, 1, 0, 3, 2, ...: from 0 to 15"),
    ],
)
def test_values_by_lane(values, summary):
    assert summarise_values(list(values)) == summary


def test_the_page_runs_only_its_own_code_and_keeps_source_as_text():
    hostile = Document(
        code("a`<img src=x>"), [code("</p><script>")], place='"><b>', source="<svg onload=x>", badge="<i>"
    )
    page = as_html([explain_access(view("coopMatLoad"), with_remedy=True), hostile], "</title><u>")
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    names = [tag for tag, _ in tags]
    assert names.count("script") == 1 and not {"img", "b", "i", "u"} & set(names)
    assert not [key for _, attributes in tags for key in attributes if key.startswith(("on", "style", "src", "href"))]
    for tag in ("style", "script"):
        digest = b64encode(sha256(re.search(f"<{tag}>(.*?)</{tag}>", page, re.DOTALL)[1].encode()).digest()).decode()
        assert f"{tag}-src 'sha256-{digest}'" in page
    assert "Pad rows of <code>tile</code> to 72: 32 to 4 wavefronts, +256 bytes" in page


def test_ptx_shows_who_receives_each_element_and_the_fragments_of_a_product():
    source = """
        __global__ void multiply() {
            __shared__ __align__(16) half tile[16 * 8];
            unsigned a[2], b[2], at = __cvta_generic_to_shared(tile + threadIdx.x % 16 * 8);
            asm("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(a[0]), "=r"(a[1]) : "r"(at));
            asm("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%2}, {%0, %1};"
                : "+r"(b[0]), "+r"(b[1]) : "r"(a[0]), "r"(a[1]));
        }
        void launch() { multiply<<<1, 32>>>(); }"""
    [simulated] = analyse(source, ".cu")[1].kernels
    rows = as_text(explain_access(access_views([simulated])[0]))
    assert "Lanes 0-15 each give" in rows and re.search(r"^ +2 +1 +5 +9 +13 +17 +21 +25 +29$", rows, re.MULTILINE)
    product = as_markdown(explain_product(simulated, next(simulated.operations(MatrixOp)).subject))
    assert "16x8x8 multiply-add" in product and "of the 8x8 f16 B matrix (as PTX defines it)" in product

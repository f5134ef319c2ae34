import pytest

from lsp.kit import EVERYTHING, OVERRUN, PREAMBLE, CheckingClient, at

VALUES = f"""\
{PREAMBLE}layout(push_constant) uniform Arguments {{ uint K; }} p;
layout(constant_id = 3) const uint ROWS = 4;
#define PITCH 8
shared float s[32 * PITCH];
void main() {{
    uint lane = gl_LocalInvocationID.x;
    uint start = lane * PITCH;
    uint steps = p.K / ROWS;
    s[start] = float(steps);
#if PITCH > 8
    s[start + 8] = 0.0;
#endif
    data[lane] = float16_t(1.0);
}}
"""


@pytest.mark.parametrize(
    ("needle", "skip", "expected"),
    [
        ("* PITCH;", 0, "0, 8, 16, ... 248"),
        ("start =", 0, "0, 8, 16, ... 248"),
        ("start] =", 0, "0, 8, 16, ... 248"),
        ("start] =", 0, "8 times the ideal"),
        ("steps);", 0, "uniform, from `p.K`"),
        ("PITCH;", 0, "`PITCH` = `8`"),
        ("PITCH;", 0, "Defined at `shader.comp:9`"),
        ("ROWS;", 0, "default of this specialization constant"),
        ("float s[", 6, "1,024 bytes"),
    ],
)
def test_hover_says(client, shader, needle, skip, expected):
    client.open(shader, VALUES)
    assert expected in client.hover(shader, VALUES, needle, skip)


def test_a_constant_has_the_value_that_a_comment_sets(client, shader):
    client.open(shader, VALUES + "// lanewise: set ROWS=12\n")
    assert "`ROWS` = `12`" in client.hover(shader, VALUES, "ROWS;")


def test_there_is_nothing_to_say_of_white_space(client, shader):
    client.open(shader, VALUES)
    assert client.hover(shader, VALUES, "    uint lane", 1) is None


@pytest.mark.parametrize("needle", ["coopmat<", "m;"])
def test_a_matrix_type_lists_the_devices_that_have_it(client, shader, needle):
    client.open(shader, OVERRUN)
    assert "Available on `nvidia-hopper`" in client.hover(shader, OVERRUN, needle)


def test_a_table_is_shown_anywhere_in_its_access_and_fits_80_columns(shader):
    call = "coopMatLoad(m, tile, 0, 16, gl_CooperativeMatrixLayoutRowMajor)"
    with CheckingClient([]) as client:
        client.open(shader, OVERRUN)
        for skip in range(len(call)):
            plain = client.hover(shader, OVERRUN, call, skip)
            assert "240-247" in plain
            assert "```" not in plain
            assert max(map(len, plain.splitlines())) <= 78


def test_inlay_hints_give_each_access_its_cost(client, shader):
    client.open(shader, VALUES)
    hints = client.ask("textDocument/inlayHint", shader, range=EVERYTHING)
    assert [(hint["position"], hint["label"]) for hint in hints] == [
        (at(VALUES, "s[start]", 8), "8x conflict"),
        (at(VALUES, "data[lane]", 10), "2 of 2 sectors"),
    ]


def test_a_lens_sums_up_the_entry_point(client, shader):
    client.open(shader, VALUES)
    lens, _ = client.ask("textDocument/codeLens", shader)
    assert lens["range"]["start"] == at(VALUES, "main")
    assert lens["command"]["title"] == "workgroup 32 · 1,024 shared bytes · 1 of 1 accesses resolved"


def test_inactive_lines_are_dimmed(client, shader):
    client.open(shader, VALUES)
    line = "    s[start + 8] = 0.0;"
    tokens = client.ask("textDocument/semanticTokens/full", shader)
    assert tokens["data"] == [at(VALUES, line)["line"], 0, len(line), 0, 0]


def test_a_guarded_header_that_is_included_twice_is_not_dimmed(client, shader, tmp_path):
    header = tmp_path / "guarded.glsl"
    client.open(header, "#ifndef GUARD\n#define GUARD\nconst int one = 1;\n#endif\n")
    client.open(shader, VALUES.replace("#define", '#include "guarded.glsl"\n' * 2 + "#define"))
    assert client.ask("textDocument/semanticTokens/full", header)["data"] == []


def test_the_layout_page_follows_the_line(client, shader):
    client.open(shader, VALUES)
    assert "8x conflict" in client.ask("lanewise/layout", shader, position=at(VALUES, "    s[start]"))
    assert client.ask("lanewise/layout", shader, position=at(VALUES, "void main")) is None

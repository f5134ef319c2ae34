import pytest

from lanewise.source.files import FileStore
from lanewise.source.preprocessor import preprocess

MACROS = """\
#define PITCH 17
#define WIDE (PITCH + 1)
#define AT(row) tile[row * 16 + 3]
#define ADD(a, b) a + b
#define JOIN(a, b) a##b
#define OUTER AT(5)
"""


def locate(code, wanted):
    """The expansion, and the range of the wanted tokens in it."""
    files = FileStore()
    files.overlay["/a.c"] = MACROS + code
    expansion = preprocess(files.read("/a.c"), files, defines={"GIVEN": "8 * 2"})
    words = wanted.split()
    start = next(index for index in range(len(expansion.tokens)) if expansion.tokens[index:][: len(words)] == words)
    return expansion, start, start + len(words)


@pytest.mark.parametrize(
    ("code", "wanted", "shown", "editable"),
    [
        ("f(i /* c */ +\t1);", "i + 1", "i /* c */ +\t1", "i /* c */ +\t1"),
        ("a \\\r\n + lo\\\nng;", "long", "lo\\\nng", "lo\\\nng"),
        ("f(2 * PITCH);", "2 * 17", "2 * PITCH", "2 * PITCH"),
        ("f(WIDE);", "17", "WIDE", "PITCH"),
        ("AT(i + j) = 0;", "i + j", "i + j", "i + j"),
        ("AT(PITCH) = 0;", "17", "PITCH", "PITCH"),
        ("AT(i) = 0;", "tile [ i * 16 + 3 ]", "AT(i)", "AT(i)"),
        ("AT(i) = 0;", "i * 16", "AT(i)", "row * 16"),
        ("AT(i) = 0;", "] = 0", "AT(i) = 0", None),
        ("f(ADD(x, y));", "x + y", "ADD(x, y)", "ADD(x, y)"),
        ("ADD(AT(k), y);", "16", "AT(k)", "16"),
        ("OUTER;", "5", "OUTER", "5"),
        ("f(JOIN(v, 4));", "v4", "JOIN(v, 4)", "JOIN(v, 4)"),
        ("f(GIVEN);", "8 * 2", "GIVEN", "GIVEN"),
        ("f(GIVEN);", "8", "GIVEN", None),
    ],
)
def test_tokens_map_back_to_what_was_written(code, wanted, shown, editable):
    expansion, start, end = locate(code, wanted)
    assert expansion.span(start, end).text == shown
    span = expansion.editable(start, end)
    assert (span and span.text) == editable


def test_a_token_knows_its_spelling():
    expansion, start, _ = locate("f(WIDE);", "17")
    assert (expansion.spelling(start).text, expansion.spelling(start).line) == ("17", 1)
    macro = expansion.macros["AT"]
    assert (macro.span.text, macro.parameters, macro.body) == ("AT", ("row",), "tile[row * 16 + 3]")


@pytest.mark.parametrize(("word", "tokens"), [("lane", "lane"), ("zero", "zero"), ("WIDE", "( 17 + 1 )")])
def test_a_place_leads_to_its_tokens(word, tokens):
    expansion, _, _ = locate("AT(lane) = zero * WIDE;", "zero")
    indices = expansion.indices_at("/a.c", expansion.file.text.rindex(word) + 1)
    assert [expansion.tokens[index] for index in indices] == tokens.split()

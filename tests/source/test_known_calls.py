"""A macro's call that was met before gives what it would have given anew."""

import pytest

from lanewise.source.files import FileStore
from lanewise.source.preprocessor import preprocess


def expanded(text):
    files = FileStore()
    files.overlay["/a.c"] = text
    return preprocess(files.read("/a.c"), files)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("#define F(x) x + G\n#define G 1\nF(2)", "#define F(x) x + G\n#define G 3\nF(2)", "2 + 3"),
        ("#define F(x) x + G\nF(2)", "#define F(x) x + G\n#define G 3\nF(2)", "2 + 3"),
        ("#define F(x) x + G\n#define G 3\nF(2)", "#define F(x) x + G\nF(2)", "2 + G"),
        ("#define F(x) x\nF(y)", "#define F(x) x\n#define y 5\nF(y)", "5"),
        ("#define F(x) x##1\nF(v)", "#define F(x) x##1\n#define v1 7\nF(v)", "7"),
        ("#define F(x) #x\nF(a+b)", "#define F(x) #x\nF(a +b)", '"a +b"'),
        ("#define F(x) __LINE__\nF(1)", "#define F(x) __LINE__\n\n\nF(1)", "4"),
        ("#define F G\n#define G(x) x x\nF;", "#define F G\n#define G(x) x x\nF(1)", "1 1"),
    ],
)
def test_what_the_call_rests_on_has_changed(first, second, words):
    expanded(first)
    assert " ".join(expanded(second).tokens) == words


def test_its_words_lead_to_the_present_text():
    text = "#define AT(row) tile[row * 16]\nAT(i + j) = 0;"
    expanded(text)
    again = expanded(moved := f"\n\n{text}")
    assert again.span(2, 5).start == moved.index("i + j")
    assert again.editable(6, 7).start == moved.index("16")

"""Seeded programs: well-formed ones against `cpp`, and rubbish for crashes and a sound source map."""

import random
import shutil
import subprocess

import pytest

from lanewise.source.files import FileStore
from lanewise.source.preprocessor import preprocess
from lanewise.source.tokenizer import Fragment

PARAMETERS = {"A": None, "B": None, "F": "x", "G": "x, y", "V": "x, ...", "S": "x"}
OPERATORS = ["+", "-", "*", "&", "|", "^", "&&", "||", "<", ">=", "==", "!="]
RUBBISH = [
    *("\n#" + word for word in ("define ", "if ", "ifdef ", "elif ", "else", "endif", "undef ", "include ", "")),
    *("\n#" + word for word in ("pragma ", "version ", "extension ", "define F(", "define G(x, ...)", "define A ")),
    *("A", "F", "G", "F(", "G(", "x", "(", ")", ")", ",", "#", "##", "...", "__VA_ARGS__", "__VA_OPT__(", "defined"),
    *("_Pragma(", "__LINE__", "__has_include(", "<", ">", '"', "'", 'R"(', "/*", "*/", "//", "\\", "\n", "\r", " "),
    *("0", "1'0", "08", "²", "?", ":", "/", "<<", "-", "é", "\ufeff", "\ufffd", "\f", '"a.c"'),
]


def expand(text, files=None):
    files = files or FileStore()
    files.overlay["/a.c"] = text
    return preprocess(files.read("/a.c"), files)


def phrase(rng, words, depth=2):
    parts = []
    for _ in range(rng.randrange(4)):
        name = rng.choice("FGVS")
        if depth and rng.random() < 0.4:
            count = {"G": 2, "V": rng.randint(1, 3)}.get(name, 1)
            parts.append(f"{name}({', '.join(phrase(rng, words, depth - 1) for _ in range(count))})")
        else:
            parts.append(rng.choice([*words, "A", "B", "F", "a", "1", ";", "(a)", '"s"']))
    return " ".join(parts)


def condition(rng, depth=3):
    if not depth:
        return rng.choice(["0", "1", "7", "3u", "-2", "~0", "none", "defined(A)", "!defined none", "(-9 / 2)", "5 % 3"])
    left, right = condition(rng, depth - 1), condition(rng, rng.randrange(depth))
    return rng.choice(["{} {} {}", "({} {} {})", "({0} ? {2} : 2)"]).format(left, rng.choice(OPERATORS), right)


def program(rng):
    lines = []
    for name, parameters in PARAMETERS.items():
        words = {"F": ["x", "x"], "G": ["x", "y"], "V": ["x", "[__VA_ARGS__]", "__VA_OPT__(x b)"], "S": ["#x", "x"]}
        signature = f"{name}({parameters})" if parameters else name
        lines += [f"#undef {name}", f"#define {signature} {phrase(rng, words.get(name, []), 1)}"]
    pasted = ", ".join(rng.choice(["", "A", "a", "F", "a B"]) for _ in range(2))
    lines += ["#define J(x, y) x ## y", f"J({pasted}) ;", f"#if {condition(rng)}", phrase(rng, []), "#else"]
    return "\n".join([*lines, phrase(rng, []), "#endif", phrase(rng, [], 3), ";\n"])


@pytest.mark.skipif(not shutil.which("cpp"), reason="needs cpp")
@pytest.mark.parametrize("seed", range(3))
def test_tokens_equal_those_of_cpp(seed):
    rng = random.Random(seed)
    # Commas in `__VA_ARGS__` can give an inner call too many arguments, which `cpp` refuses too.
    programs = [text for text in (program(rng) for _ in range(100)) if not expand(text).problems]
    assert len(programs) > 80
    command = ["cpp", "-P", "-undef", "-w", "-x", "c++", "-std=gnu++20"]
    output = subprocess.run(command, input="NEXT\n".join(programs), capture_output=True, text=True, check=True).stdout
    for text, expected in zip(programs, output.split("NEXT"), strict=True):
        assert expand(text).tokens == Fragment(expected).tokens, text


@pytest.mark.parametrize("seed", range(3))
def test_rubbish_maps_back_and_reads_the_same_after_any_earlier_text(seed):
    rng = random.Random(seed)
    files = FileStore()
    for _ in range(300):
        text = "".join(rng.choices(RUBBISH, k=rng.randrange(60)))
        expansion = expand(text, files)
        assert expansion.tokens == expand(text).tokens, text
        for index, token in enumerate(expansion.tokens[:100]):
            span, spelling = expansion.span(index, index + 2), expansion.spelling(index)
            assert 0 <= span.start < span.end <= len(text), text
            assert spelling is None or Fragment(spelling.text).tokens == [token] or "\\" in text, text
            editable = expansion.editable(index, index + 2)
            assert editable is None or editable.file is expansion.file, text

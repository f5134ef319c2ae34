import os

import pytest

from lanewise.source import limits
from lanewise.source.files import FileStore
from lanewise.source.preprocessor import preprocess

ROOT = os.path.abspath("/project")


def expand(text, headers=None, **options):
    files = FileStore()
    for name, content in {"main.c": text, **(headers or {})}.items():
        files.overlay[os.path.normpath(os.path.join(ROOT, name))] = content
    return preprocess(files.read(os.path.join(ROOT, "main.c")), files, **options)


def tokens(text, headers=None, **options):
    expansion = expand(text, headers, **options)
    assert expansion.problems == []
    return " ".join(expansion.tokens)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a+++b<<=c->d ^^ e", "a ++ + b <<= c -> d ^^ e"),
        ("k<<<1,2>>>(1'000'000, 1.5e-3hf, .5f, 0x1p+4)", "k <<< 1 , 2 >>> ( 1'000'000 , 1.5e-3hf , .5f , 0x1p+4 )"),
        ('R"x(a)"\n#error no\n)x" u8"s" L\'c\'', 'R"x(a)"\n#error no\n)x" u8"s" L\'c\''),
        ('"/*" a "*/" // b', '"/*" a "*/"'),
        ("sha\\\nred // c \\\n#error no\nx", "shared x"),
        ("/*\n#error no\n*/ a", "a"),
        ("/* c */ # /* c */ define A /*\n*/ 1\nA", "1"),
        ("int n = 1'000; /* it's\n#error no\n*/", "int n = 1'000 ;"),
        ("#if 0\nit's not code\n#endif\na", "a"),
        ("#define A 1 \\  \r\n + 2\r\nA\r#undef A\rA", "1 + 2 A"),
        ("\ufeff#define größe 1\ngröße $x", "1 $x"),
        ("// c\n\ufeffa", "a"),
        ("a // \ufffd\\\nb", "a b"),
    ],
)
def test_tokens(text, expected):
    assert tokens(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define F(a, b) b a\nF((1, 2), 3) F", "3 ( 1 , 2 ) F"),
        ("#define F (a)\nF(1)", "( a ) ( 1 )"),
        ("#define A A + B\n#define B A\nA", "A + A"),
        ("#define F(x) x\n#define G F\nG\n(1)", "1"),
        ("#define F(a) a * G\n#define G(a) F(a)\nF(2)(9)", "2 * 9 * G"),
        ("#define N 4\n#define J(a, b) a##b\n#define K(a, b) J(a, b)\nJ(v, N) K(v, N) J(, N) J(,)", "vN v4 4"),
        ('#define S(x) #x\nS( a  +b "q\\n" ) S()', '"a +b \\"q\\\\n\\"" ""'),
        ("#define V(f, ...) f(__VA_ARGS__)\nV(g) V(g, 1, 2)", "g ( ) g ( 1 , 2 )"),
        ("#define V(f, rest...) g(f, ##rest)\nV(1) V(1, 2)", "g ( 1 ) g ( 1 , 2 )"),
        ("#define E\n#define V(...) [__VA_OPT__(a, __VA_ARGS__)]\nV() V(E) V(1)", "[ ] [ ] [ a , 1 ]"),
        ("#define F(a, b) a - b\nF(1,\n#ifdef X\n2\n#else\n3\n#endif\n) F(4, 5)", "1 - 3 4 - 5"),
        ("#define L __LINE__\n\nL __COUNTER__ __COUNTER__", "3 0 1"),
        ('#define A 1\n#pragma push_macro("A")\n#undef A\nA\n#pragma pop_macro("A")\nA', "A 1"),
        ("#define E\n#define S(x) #x\n#define Q(x) S([x])\nQ(E 1) Q( 1)", '"[ 1]" "[1]"'),
        ("#define F(a, b)\n#define S(x) x #x\nS(F(, 1))", '"F(, 1)"'),
        ("#define M(a, b) a.##b\nM(v, x)", "v . x"),
    ],
)
def test_macros(text, expected):
    assert tokens(text) == expected


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("defined A && defined(F) && !defined(B)", True),
        ("F(A) == 3 && HAS", True),
        ("B", False),
        ("-1 < 0u", False),
        ("-7 / 2 == -3 && -7 % 2 == -1", True),
        ("0 && 1 / 0", False),
        ("0 ? 1 / 0 : 1 + 2 * 3 == 7", True),
        ("1 << 40 > 1'000 && 010 == 8 && 0b11 == 3 && 'a' == 97", True),
        ("true and not false", True),
        ('__has_include("a.h") && !__has_include(<sys/b.h>) && defined(__has_include)', True),
        ("__has_feature(x)", False),
    ],
)
def test_conditions(condition, holds):
    text = f"#define A 2\n#define F(x) x + 1\n#define HAS defined(A)\n#if {condition}\nyes\n#else\nno\n#endif"
    assert tokens(text, {"a.h": ""}) == ("yes" if holds else "no")


def test_only_the_first_true_branch_is_read_and_the_rest_are_inactive():
    expansion = expand("#if 0\na\n#if 1 / 0\n#endif\n#elifndef X\nb\n#elif 1 / 0\nc\n#endif")
    assert (expansion.tokens, expansion.problems) == (["b"], [])
    assert [span.text.split()[0] for span in expansion.inactive] == ["a", "c"]


def test_undefined_names_leave_out_guards_and_defaults():
    expansion = expand("#ifndef N\n#define N 1\n#endif\n#if defined(FAST) || WIDTH > 1 || (0 && UNSEEN)\n#endif")
    assert list(expansion.undefined_conditions) == ["FAST", "WIDTH"]
    assert list(expansion.undefined_values) == ["WIDTH"]


def test_a_name_leads_to_the_switches_that_would_declare_it():
    text = "#ifdef A\n#define K 1\n#elif defined(B)\nconst int K = 2;\n#elif C\nreturn K + f(K);\n#endif"
    assert (expand(text).switches_for("K"), expand(text).switches_for("other")) == (["A", "B"], [])


def test_directives_keep_their_place_among_the_tokens():
    expansion = expand('#version 450 core\n#extension GL_X : enable // c\na\n_Pragma("unroll 4") __VERSION__ GL_X')
    assert expansion.tokens == ["a", "450", "1"]
    assert [(each.keyword, each.text, each.index) for each in expansion.directives] == [
        ("version", "450 core", 0),
        ("extension", "GL_X : enable", 0),
        ("pragma", "unroll 4", 1),
    ]


def test_settings_win_over_predefined_macros_and_come_before_the_prelude():
    options = {"defines": {"A": "2", "F(x)": "x*x"}, "predefined": {"A": "1"}, "prelude": [os.path.join(ROOT, "p.h")]}
    assert tokens("F(B)", {"p.h": "#if A == 2\n#define B 3\n#endif"}, **options) == "3 * 3"


def test_includes():
    headers = {"sub/a.h": '#pragma once\na\n#include "b.h"', "sub/b.h": "near", "lib/b.h": "far"}
    text = '#include "sub\\a.h"\n#define AGAIN "sub/../sub/a.h"\n#include AGAIN\n#include <b.h>\n#include <mma.h>'
    options = {"include_dirs": [os.path.join(ROOT, "lib")], "built_in": lambda name: () if name == "mma.h" else None}
    assert tokens(text, headers, **options) == "a near far"


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("#include <torch/extension.h>", "missing-include", "<torch/extension.h>"),
        ("#error set TYPE", "error", "set TYPE"),
        ("#defin A", "bad-directive", "#defin"),
        ("#define", "bad-directive", "needs a name"),
        ("#define F(a,", "bad-directive", "closing bracket"),
        ("#if 1 +\n#endif", "bad-directive", "ends too early"),
        ("#if 1", "bad-directive", "without #endif"),
        ("#else", "bad-directive", "without #if"),
        ("#define F(a) a\nF(1, 2)", "bad-directive", "given 2"),
        ("#define F(a) a\nF(1", "bad-directive", "closing bracket"),
    ],
)
def test_a_problem_is_named_and_reading_goes_on(text, kind, message):
    expansion = expand(f"{text}\nafter")
    assert [(problem.kind, message in problem.message) for problem in expansion.problems] == [(kind, True)]
    assert expansion.tokens[-1] == "after"


def test_an_include_in_the_wrong_case_is_found(tmp_path):
    (tmp_path / "Common").mkdir()
    (tmp_path / "Common" / "Raytracing.h").write_text("found")
    assert tokens('#include "common\\RayTracing.h"', include_dirs=[str(tmp_path)]) == "found"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_only_regular_files_are_included(tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    expansion = expand('#include "pipe.h"', include_dirs=[str(tmp_path)])
    assert [problem.kind for problem in expansion.problems] == ["missing-include"]


def doubling(body):
    return "#define M0 x\n" + "".join(f"#define M{n + 1} {body.format(f'M{n}')}\n" for n in range(60)) + "M60"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling("{0} {0}"), "tokens"),
        (doubling("{0} {0}").replace("M0 x", "M0"), "tokens"),
        ("#define J(a) a##a\n#define D(a) J(a)\n" + doubling("D({0})"), "characters"),
        ('#include "main.c"\n#include "main.c"', "include depth"),
        ("#define F(x) x\n" + "F(" * 150 + ")" * 150, "nested"),
        ("#if " + "(" * 10_000 + "\n#endif", "nested"),
        ("#\n" * 2000, "directives"),
    ],
    ids=[
        "macro bomb",
        "empty macro bomb",
        "paste bomb",
        "include cycle",
        "nested calls",
        "nested condition",
        "directives",
    ],
)
def test_a_limit_is_named(text, message, monkeypatch):
    monkeypatch.setattr(limits, "TOKENS", 100_000)
    monkeypatch.setattr(limits, "DIRECTIVES", 1000)
    (problem,) = expand(text).problems
    assert problem.kind == "limit"
    assert message in problem.message


def test_an_edit_keeps_the_tokens_of_what_it_left_alone():
    files = FileStore()
    path = os.path.join(ROOT, "main.c")
    fragments = []
    for text in ("a\n#if 1\nb\n#endif", "a a\n#if 1\nb\n#endif"):
        files.overlay[path] = text
        expansion = preprocess(files.read(path), files)
        fragments.append(files.outline(files.read(path)).segments[2].fragment)
    assert fragments[0] is fragments[1]
    assert expansion.span(2, 3).start == text.index("b")

"""In each text, `‸` is the cursor."""

import random
import re
from pathlib import Path

import pytest

from lanewise.frontends.dispatch import language_of
from lanewise.queries.completion import complete
from lanewise.source.files import FileStore
from lsp.kit import PREAMBLE, edited, position

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.*"))
SPIRV = "%my_int = OpTypeInt 32 0\n%my_one = OpConstant %my_int 1\n"


def offered(language, marked):
    files = FileStore()
    files.overlay["/typed"] = marked.replace("‸", "")
    found = complete(files, "/typed", marked.index("‸"), language, [], {})
    return [name.text for name in found.names] if found else []


def asked(client, path, marked, **params):
    where = position(marked, marked.index("‸"))
    found = client.ask("textDocument/completion", path, position=where, **params)
    return {item["label"]: item for item in found["items"]} if found else {}


@pytest.mark.parametrize(
    ("language", "text", "names"),
    [
        # Nearest first, and only what is in scope.
        ("glsl", "#define myM 1\nint myG; void myF(int myP) { int myL; { int myI; my‸", "myI myL myP myF myG myM"),
        ("glsl", "void f(int myP) { int myL; } void g() { { int myI; } my‸; int myLater; } int myLast;", ""),
        ("glsl", "void f() { for (uint myI = 0, myJ = 1; my‸", "myI myJ"),
        ("glsl", "void f() { [[unroll]] for (uint myI = 0; myI < 4; myI++) { a[my‸", "myI"),
        ("glsl", "void f() { for (uint myI = 0; myI < 4; myI++) a[myI] = 0; my‸", ""),
        ("glsl", "void f() { uint myA = g(1, 2), myB[2] = {1, 2}; if (a < b) x = my‸", "myB myA"),
        ("glsl", "void f() { coopmat<float, 3, 16, 16, 0> myA; T m = coopmat<float, my‸", "myA"),
        ("glsl", "layout(binding = 0) readonly buffer B { float myData[]; }; void f() { my‸", "myData"),
        ("glsl", "layout(constant_id = 0) const uint myN = 4; layout(local_size_x = my‸", "myN"),
        ("glsl", "void f() { /* int myA; { */ int myB; // int myC;\n my‸", "myB"),
        ("glsl", "void f() { int myA;\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n} } void g() { my‸", ""),
        ("glsl", "void f(\n#ifdef A\nint myA,\n#endif\nint myB) { my‸", "myA myB"),
        ("glsl", "void f() { int myA; g(my‸\n int myB; }", "myA"),
        ("glsl", "void f() { int myA; x = (1 + ; ] y = my‸", "myA"),
        ("glsl", "void f() { coopMatLoadT‸", "coopMatLoadTensorNV"),
        ("glsl", "void f() { load_m‸", ""),
        ("hlsl", "cbuffer C : register(b0) { uint myN; }\n[numthreads(my‸", "myN"),
        ("hlsl", "[numthreads(1, 1, 1)] void f(uint3 myId : SV_GroupID, inout float myX) { my‸", "myId myX"),
        ("slang", "void f<let myN : int, myT>(myT myV) { let myL = 1; my‸ } int myLater();", "myL myN myT myV myLater"),
        ("cuda", "template <int myN, typename myT = int> void f(const myT* __restrict__ myP) { my‸", "myN myT myP"),
        ("cuda", "__global__ void __launch_bounds__(32) myK(int* buffer) { float *myA, &myB = c; my‸", "myB myA myK"),
        ("cuda", "void f() { g([&](int myI) { my‸", "myI"),
        ("cuda", "void f() { int myA; dim3 grid(n * my‸", "myA"),
        ("cuda", "int myA; int v[] = {2, n * my‸", "myA"),
        ("cuda", "enum { myA = 1, myB }; enum class E { myC }; void f() { my‸", "myB myA"),
        ("cuda", "struct B { int myB; }; struct S : B { void f() { my‸ } int myLater; };", "myLater myB"),
        ("cuda", "struct S { int myA; void f(); }; void S::f() { my‸", "myA"),
        ("cuda", "namespace a { int myA; } namespace b { int myB; } using namespace a; void f() { my‸", "myA"),
        ("cuda", 'extern "C" { void myF(); } void g() { puts("{ int myS;"); my‸', "myF"),
        # Where only a type can stand.
        ("glsl", "struct myT { int a; }; int myV; shared my‸", "myT"),
        ("cuda", "using myT = int; typedef int myU; int myV; void f(my‸", "myU myT"),
        # Members.
        ("glsl", "layout(push_constant) uniform P { uint M; uint N; } p; uint Q; void f() { p.‸", "M N"),
        ("glsl", "struct A { int x; }; struct B { A a[2]; };\n#define T B\nT b[4]; void f() { b[i + 1].a[0].‸", "x"),
        ("glsl", "struct A { int x; }; A a; void f() { vec4 a; a.‸", ""),
        ("glsl", "struct A { int x; }; A a; void f() { (a + b).‸", ""),
        ("hlsl", "struct A { int x; }; StructuredBuffer<A> b; void f() { b[0].‸", "x"),
        ("hlsl", "using A = linalg::Matrix<MatrixScope::Wave>; void f() { A m; m.S‸", "Store Splat"),
        ("hlsl", "// MatrixScope\nvoid f() { g(MatrixLayout::Row‸", "RowMajor"),
        ("slang", "struct A { int x; }\nvoid f() { var a : A; a.‸", "x"),
        ("slang", "void f() { let m = linalg.coopMatLoad<half>(a, 0, 16); m.‸ } // CoopMat", "Load Store"),
        ("cuda", "typedef struct { int x; } A; A* make(); void f() { auto a = make(); a->‸", "x"),
        ("cuda", "namespace n { struct A { int x; }; int y; } void f(n::A a) { a.‸", "x"),
        ("cuda", "struct S { int x; void f() { this->‸", "x f"),
        ("cuda", "enum class E { a, b }; void f() { E::‸", "a b"),
        ("cuda", "namespace w = nvcuda::wmma; int fine; void f() { w::f‸", "fragment fill_fragment"),
        ("cuda", "void f() { std::f‸ } // wmma", ""),
        ("cuda", "using A = B; using B = A; void f(A a) { a.‸", ""),
        # Directives.
        ("glsl", "#define myM 1\nint myV;\n#ifdef myTested\n#endif\n#if A && defined(my‸", "my myM myTested"),
        ("cuda", "#define myM 1\n#define AT(myRow) myRow * my‸\nint myLater;", "my myRow myLater myM"),
        ("glsl", "#define TILE WARP‸", ""),
        ("glsl", "#ifdef COOPMAT‸", ""),
        ("spirv", SPIRV + "%x = OpIAdd %my‸\n%my_later = OpUndef %my_int", "%my %my_int %my_one %my_later"),
        ("spirv", "%x = OpCooperativeMatrixLoadK‸", "OpCooperativeMatrixLoadK OpCooperativeMatrixLoadKHR"),
        ("spirv", "OpDecorate %x BuiltIn LocalInvocationIn‸", "LocalInvocationIn LocalInvocationIndex"),
        ("spirv", "OpStore %p %x Volatile|Aligned‸", "Aligned"),
    ],
)
def test_what_is_offered(language, text, names):
    assert offered(language, text) == names.split()


@pytest.mark.parametrize(
    ("language", "text"),
    [
        *(("glsl", f"void f() {{ {code}") for code in ("// my‸", "/* a\n my‸ */", "// a \\\nmy‸", "// ‸", "x = 1.f‸")),
        *(("glsl", f"void f() {{ {code}") for code in ("uint my‸", "uint a = 1, my‸", "for (uint my‸", "x = 1u‸")),
        *(("glsl", code) for code in ("#my‸", "#if‸", "#endif‸", "#else my‸", '#include "my‸', "#include <my‸")),
        *(("glsl", code) for code in ("#define my‸", "#define F(a, my‸", "#define A 1 // my‸", "#define A b##my‸")),
        *(("glsl", code) for code in ("#extension my‸", "#pragma my‸", "#version 450 co‸", "#error my‸")),
        *(("glsl", code) for code in ("void my‸", "void f(int a, out float my‸", "struct my‸", "struct S { int my‸")),
        *(("glsl", code) for code in ("layout(my‸", "layout(std430) buffer my‸", "uniform P { int a; } my‸")),
        ("glsl", "void f() { coopmat<float, 3, 16, 16, 0> my‸"),
        ("glsl", "void f() { [[my‸"),
        *(("hlsl", code) for code in ("[my‸", "void f(uint a : my‸", "cbuffer my‸", "RWBuffer<float> my‸")),
        *(("slang", code) for code in ("import my‸", "void f() { let my‸", "void f<let my‸", "typealias my‸")),
        *(("cuda", code) for code in ("namespace my‸", "enum E { a, my‸", "template <typename my‸", "using my‸")),
        *(("cuda", f"void f() {{ {code}") for code in ('puts("my‸', "c = 'm‸", "const half* my‸", "goto my‸")),
        ("cuda", "void f() { auto g = [&](const float* my‸"),
        ("cuda", "void f() { float *a, *my‸"),
        *(("spirv", SPIRV + code) for code in ("%my‸", "; %my‸", 'OpName %x "a %my‸', "%x = OpConstant %my_int 1‸")),
    ],
)
def test_nothing_is_offered_where_no_known_name_belongs(language, text):
    known = "" if language == "spirv" else "#define myMacro 1\nstruct myType { int a; };\nint myVariable, f1, u1;\n"
    assert offered(language, known + text) == []


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("glsl", "void f() { int tile; int tileB; x = tile‸"),
        ("glsl", "void f() { int elsewhere; if (a) b(); else‸"),
        ("glsl", "void f() { int done; do‸"),
        ("glsl", "void f() { int breakpoint; break‸"),
        ("glsl", "#define COOPMAT\n#ifdef COOP‸"),
        ("glsl", "#define WARPS 4\n#define TILE WARP‸"),
        ("cuda", "struct floats {};\nfloat‸"),
        ("cuda", "struct tiles {}; int tile; tile‸"),
        ("spirv", "OpReturn‸"),
        ("spirv", "%end_2 = OpLabel\nOpBranch %end‸"),
    ],
)
def test_a_word_that_may_be_finished_comes_before_longer_ones(language, text):
    first, *longer = offered(language, text)
    assert first == re.search(r"[%\w]+(?=‸)", text)[0]
    assert longer


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_in_damaged_text_every_offer_only_adds_to_what_was_typed(example):
    generator, whole, offers = random.Random(example.name), example.read_text(), 0
    for _ in range(500):
        start, end = sorted(generator.choices(range(len(whole)), k=2))
        text = whole[:start] + generator.choice(["", "", *"{}()<>[]#;\"'.", "/*", "\n#define A "]) + whole[end:]
        cursor = generator.randrange(len(text) + 1)
        names = offered(language_of(str(example)), f"{text[:cursor]}‸{text[cursor:]}")
        assert all(name.startswith(re.search(r"\w*\Z", text[:cursor])[0]) for name in names)
        offers += bool(names)
    assert offers > 50


@pytest.mark.parametrize(
    "text",
    [
        *(f"void f() {{ {opener * 5000};" for opener in ("{", "(", "a<", "[", "struct {", "for (;", "}")),
        "".join(f"using A{n} = P<A{n + 1}, A{n + 2}>;" for n in range(5000)) + "A0 a; void f() { a.b; ",
    ],
    ids=lambda text: text[:20],
)
def test_absurd_nesting_is_survived(text):
    assert offered("cuda", f"{text} a{'.b' * 500}.‸") == []


def test_an_item_replaces_the_typed_part_and_the_editor_must_ask_again(client, shader):
    text = "void main() { coopMatL }"
    client.open(shader, text, "glsl")
    found = client.ask("textDocument/completion", shader, position=position(text, text.index(" }")))
    load = found["items"][0]
    assert found["isIncomplete"]
    assert "in elements of `buf`" in load["documentation"]["value"]
    assert edited(text, {"changes": {"": [load["textEdit"]]}}) == "void main() { coopMatLoad }"
    assert "allCommitCharacters" not in client.capabilities["completionProvider"]


@pytest.mark.parametrize(("code", "names"), [("p->", ["x"]), ("a >", []), ("a ? b :", []), ("1.", [])])
def test_a_trigger_character_brings_only_members(client, tmp_path, code, names):
    text, path = f"struct P {{ int x; }}; void f(P* p) {{ y = {code}", tmp_path / "a.cu"
    client.open(path, text, "cuda-cpp")
    assert list(asked(client, path, text + "‸", context={"triggerKind": 2, "triggerCharacter": code[-1]})) == names


def test_names_come_from_headers_as_they_are_now_and_from_the_settings(client, shader, tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "lanewise.toml").write_text('include-dirs = ["common"]\nvariants.a.defines.myDefine = 1\n')
    header = tmp_path / "common/names.glsl"
    header.write_text("#define myMacro 1\nvoid mySaved(int myParameter) { }\n")
    marked = f'{PREAMBLE}int myOwn;\n#include "names.glsl"\nvoid main() {{ my‸ }}'
    client.open(shader, marked.replace("‸", ""))
    client.diagnostics(shader)
    assert list(asked(client, shader, marked)) == ["myOwn", "mySaved", "myMacro", "myDefine"]

    unsaved = "void myUnsaved() { my‸ }"
    client.open(header, unsaved.replace("‸", ""))
    assert list(asked(client, shader, marked)) == ["myOwn", "myUnsaved", "myDefine"]
    client.diagnostics(header)
    assert list(asked(client, header, unsaved)) == ["myUnsaved", "myOwn", "myDefine"]

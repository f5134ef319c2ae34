import re
from random import Random

import pytest

from lanewise.frontends import dispatch
from lowered import cuda, request
from support import check, glsl


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("a.COMP", None, "glsl"),
        ("a.comp.hlsl", None, "hlsl"),
        ("a.comp", "[numthreads(8, 1, 1)] void main() {}", "hlsl"),
        ("a.comp", "void main() {}", "glsl"),
        ("a.h", "__global__ void k();", "cuda"),
        ("a.h", "int f();", None),
    ],
)
def test_the_language_is_told_from_the_ending_and_then_the_text(path, text, language):
    assert dispatch.language_of(path, text) == language


@pytest.mark.parametrize(
    "typed", ["f(tid,", "if (tid <", "uint j = ;", "for (uint k = 0; k <", "coopmat<float,", "if (tid > 1) {"]
)
def test_a_half_typed_line_hides_only_itself(typed):
    check(glsl(32, f"""
        shared uint s[32];
        void main() {{
            {typed} // hint incomplete-analysis: does not parse
            barrier();
            s[tid + 1] = 1; // error out-of-bounds
        }}
    """))  # fmt: skip


def test_a_kernel_whose_head_does_not_parse_is_reported():
    check("__global__ void k(int n,, { // hint incomplete-analysis\n}", ".cu")


def test_host_code_that_does_not_parse_is_not_our_concern():
    check(cuda("", "void other() { int x = = 1; }"), ".cu")


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "ids[0] = " + "(" * 1000 + "1" + ")" * 1000 + ";"),
        ("", "{" * 1000 + "}" * 1000),
        ("void f() { f(); }", "f();"),
    ],
    ids=["brackets", "blocks", "recursion"],
)
def test_a_limit_is_named(before, body):
    [finding] = dispatch.translate(request(glsl(1, f"{before} void main() {{ {body} }}"), ".comp")).findings
    assert (finding.rule, "(a limit)" in finding.message) == ("incomplete-analysis", True)


SOURCES = {
    ".comp": glsl(32, """
        shared float16_t s[2][256];
        uint at(const in uint row, out uint column) { column = row & 1; return row / 2; }
        void main() {
            TILE(16, 16) tile;
            uint column;
            for (uint k = 0; k < p.k; k += 16) { s[1][at(tid, column)] = float16_t(data[k]); barrier(); }
            if (p.flag != 0) coopMatLoad(tile, s[0], 0, 16, ROWS); else s[0][tid] += 1.0hf;
        }
    """),
    ".cu": cuda(
        'extern __shared__ float s[]; Row<2> row{s}; row[threadIdx.x] = data[n]; asm("bar.sync %0;" :: "n"(0));',
        "template <int N> struct Row { float* p; __device__ float& operator[](int i) { return p[i * N]; } };",
    ),
}  # fmt: skip


def summary(translation):
    findings = [(finding.message, finding.span.key) for finding in translation.findings]
    return findings, [(program.name, len(program.body)) for program in translation.programs]


@pytest.mark.parametrize("suffix", SOURCES)
def test_an_edit_gives_what_a_fresh_reading_gives(suffix):
    pieces, memory, random = re.findall(r"\w+|\W", SOURCES[suffix]), {}, Random(1)
    for _ in range(80):
        start = random.randrange(len(pieces) - 200, len(pieces))
        text = "".join([*pieces[:start], random.choice(" ({};<s1"), *pieces[start + random.randrange(6) :]])
        kept, fresh = (dispatch.translate(request(text, suffix, each)) for each in (memory, None))
        assert summary(kept) == summary(fresh)


def test_a_number_can_be_swizzled():
    source = """
groupshared float s[32];
[numthreads(32, 1, 1)] void main(uint i : SV_GroupIndex) {
    float2 half_way = 0.5.xx;
    s[i + 1.xx.y + uint(half_way.y)] = 0; // error out-of-bounds: element 32
}"""
    check(source, ".hlsl")


def test_a_wrapper_of_a_built_in_is_no_recursion():
    check(glsl(32, """
        struct Image { uint index; };
        layout(binding = 2, rgba8) uniform image2D images[];
        ivec2 imageSize(Image image) { return imageSize(images[image.index]); }
        void main() { data[tid] = imageSize(Image(1)).x; }"""))  # fmt: skip


def test_a_template_parameter_that_defaults_to_null_needs_no_name():
    source = """
template <typename T, typename std::enable_if<std::is_same<half, T>::value>::type* = nullptr>
__device__ void put(T* s) { s[threadIdx.x] = 1; }
__global__ void kernel() { __shared__ half s[32]; put(s); }
void launch() { kernel<<<1, 32>>>(); }"""
    check(source, ".cu")


def test_the_greatest_of_a_list_that_is_passed_on():
    source = """
constexpr size_t greatest(std::initializer_list<size_t> sizes) { return std::max(sizes); }
__global__ void kernel() {
    __shared__ char s[greatest({sizeof(int), 31, 8})];
    s[threadIdx.x] = 0; // error out-of-bounds: has 31
}
void launch() { kernel<<<1, 32>>>(); }"""
    check(source, ".cu")

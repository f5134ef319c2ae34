"""Instantiations, function constants, arguments and address spaces."""

import pytest

from lanewise.config.kernels import KernelSettings
from metal_support import BARRIER, metal
from support import analyse, check, statuses

TEMPLATE = """\
template <typename T, int N>
[[kernel, max_total_threads_per_threadgroup(2 * N)]] void fill(device T* out, uint t [[thread_index_in_threadgroup]]) {
    threadgroup T s[64];
    s[t] = 1;
}
typedef decltype(fill<float, 32>) fill_t;
#define MAKE(name, ...) template [[host_name("fill_" #name)]] [[kernel]] decltype(fill<__VA_ARGS__>) fill<__VA_ARGS__>;
template [[host_name("fill_float")]] kernel fill_t fill<float, 32>;
MAKE(half, half, 64)
template [[host_name("fill_int")]] kernel void fill<int, 32>(device int*, uint);
"""


def found(source, **settings):
    findings = analyse(source, ".metal", **settings)[1].findings
    return [(each.severity.label, each.rule, *each.holds_for) for each in findings]


def test_instantiations_go_by_their_host_names():
    table = KernelSettings(pattern="fill_*", workgroup_size=("2 * N", 1, 1))
    assert list(statuses(TEMPLATE, ".metal", kernels=(table,))) == ["fill_float", "fill_half", "fill_int"]
    assert found(TEMPLATE, kernels=(table,)) == [("error", "out-of-bounds", "fill_half")]
    assert list(statuses(TEMPLATE, ".metal", kernels=(table,), selections=(("*_int",),))) == ["fill_int"]


def test_a_bound_on_threads_is_taken_for_the_size_and_supports_no_error():
    findings = analyse(TEMPLATE, ".metal")[1].findings
    assert {(each.severity.label, each.rule) for each in findings} == {
        ("hint", "needs-configuration"),
        ("warning", "out-of-bounds"),
    }
    assert "max_total_threads_per_threadgroup" in findings[0].message


def test_a_template_that_nothing_instantiates_asks_for_its_arguments():
    alone = TEMPLATE.partition("typedef")[0]
    assert [each.name for each in analyse(alone, ".metal")[1].findings[0].missing] == ["T", "N"]
    assert statuses(alone, ".metal", values={"T": "half", "N": "32"}, workgroup_size=(64, 1, 1)) == {
        "fill<f16, 32>": "checked"
    }


def test_a_setting_names_a_type_as_metal_does():
    source = "template <typename T> kernel void k(uint t [[thread_index_in_threadgroup]]) { threadgroup T s[8]; }"
    assert list(statuses(source, ".metal", values={"T": "bfloat"}, workgroup_size=(8, 1, 1))) == ["k<bf16>"]


def test_an_instantiation_means_the_overload_that_takes_its_arguments():
    source = """
    template <typename T> kernel void k(uint t [[thread_index_in_threadgroup]]) { threadgroup T s[32]; s[t] = 1; }
    template <typename T, int N> kernel void k(uint t [[thread_index_in_threadgroup]]) { threadgroup T s[N]; s[t] = 1; }
    template [[host_name("one")]] kernel void k<float>(uint);
    template [[host_name("two")]] kernel void k<float, 16>(uint);
    """
    assert found(source, workgroup_size=(32, 1, 1)) == [("error", "out-of-bounds")]


@pytest.mark.parametrize(("values", "expected"), [({}, "warning"), ({"wide": "true"}, "error"), ({"wide": "0"}, None)])
def test_a_function_constant_is_open_until_it_is_set(values, expected):
    head = "constant bool wide [[function_constant(3)]]; constant uint step = wide ? 1 : 0;"
    source = metal("threadgroup float s[64]; s[t + step] = 1;", head)
    assert found(source, values=values) == ([(expected, "out-of-bounds")] if expected else [])


def test_the_host_gives_threadgroup_arguments_their_lengths():
    one = metal("((threadgroup float*)s)[t] = 1;", parameters="threadgroup char* s [[threadgroup(0)]]")
    assert found(one) == [("hint", "needs-configuration")]
    assert found(one, dynamic_shared_bytes=240) == [("error", "out-of-bounds")]
    assert found(one, dynamic_shared_bytes=256) == []
    two = metal("a[t] = b[t] = 1;", parameters="threadgroup float* a [[threadgroup(0)]], threadgroup float* b")
    assert found(two, values={"a.length": "256", "b.length": "128"}) == [("error", "out-of-bounds")]
    assert found(two, values={"a.length": "256", "b.length": "256"}) == []


@pytest.mark.parametrize(
    ("parameter", "use"), [("constant Sizes& p", "p.first"), ("const constant Sizes* p", "p->first")]
)
def test_a_constant_structure_is_an_argument(parameter, use):
    source = metal(f"threadgroup float s[64]; s[t + {use}] = 1;", "struct Sizes { uint first; };", parameters=parameter)
    assert found(source, values={"p.first": "1"}) == [("error", "out-of-bounds")]
    assert found(source, values={"p.first": "0"}) == []


def test_an_object_may_hold_pointers_into_both_kinds_of_memory():
    head = """struct Loader {
        threadgroup float* to; const device float* from;
        Loader(threadgroup float* s, const device float* in, uint t) thread : to(s + t), from(in + t) {}
        void load(int n) const thread { *to = from[n]; }
    };"""
    body = "threadgroup float s[64]; thread Loader loader(s, in, t); loader.load(int(in[0]));"
    body += f"{BARRIER} out[t] = s[63 - t];"
    analysis = check(metal(body, head), ".metal")
    assert (analysis.accesses, analysis.resolved) == (2, 2)


def test_a_byte_of_a_masked_word_stays_in_its_table():
    body = f"""threadgroup float table[16]; if (t < 16) table[t] = t; {BARRIER}
    uint words[2]; thread const uchar* bytes = (thread const uchar*)words;
    if (t % 3) {{ words[1] = as_type<uint>(in[t]); words[1] &= MASK; out[t] = table[bytes[5]]; }}"""
    assert statuses(metal(body), ".metal", defines={"MASK": "0x0f0f0f0f"}) == {"k": "checked"}
    assert statuses(metal(body), ".metal", defines={"MASK": "0x0f0f1f0f"}) == {"k": "partial"}


def test_other_stages_are_not_kernels_and_textures_are_data():
    source = metal(
        "threadgroup half4 s[64]; s[t] = image.read(uint2(t, image.get_height() - 1));",
        "fragment float4 shade(float4 at [[position]]) { return at; }",
        parameters="texture2d<half, access::read> image [[texture(0)]]",
    )
    assert statuses(source, ".metal") == {"k": "checked"}


@pytest.mark.parametrize("row", ["place.y", "size.y - 1 - group"])
def test_an_inferred_threadgroup_has_a_row_for_each_simd_group(row):
    source = f"""
    kernel void k(uint3 place [[thread_position_in_threadgroup]], uint3 size [[threads_per_threadgroup]],
                  uint lane [[thread_index_in_simdgroup]], uint group [[simdgroup_index_in_threadgroup]]) {{
        threadgroup float s[128];
        s[({row}) * 32 + lane] = 1;
    }}
    """
    assert [each.program.shape for each in analyse(source, ".metal")[1].kernels] == ["32x4"]


def test_an_operator_may_be_called_by_its_name():
    source = """
    struct Sum {
        int operator()(int a, int b) { return a + b; }
        int operator()(int a) { return this->operator()(a, 1); }
    };
    kernel void k(uint t [[thread_index_in_threadgroup]]) { threadgroup int s[32]; Sum next; s[next(t)] = 1; }
    """
    assert found(source, workgroup_size=(32, 1, 1)) == [("error", "out-of-bounds")]

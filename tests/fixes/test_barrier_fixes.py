import pytest

from lanewise.source.spans import apply_edits
from support import analyse, faults, fixes_of, glsl

LOOP = "for (uint i = 0; i < 4; i++) data[i] += s[(tid + i) & 63];"


def offered(source, suffix=".comp", **settings):
    engine, analysis = analyse(source, suffix, **settings)
    return fixes_of(engine, analysis, faults(analysis)[0])


def shader(body, before=""):
    return glsl(64, f"{before}\nshared float s[64];\nvoid main() {{\n{body}\n}}")


@pytest.mark.parametrize(
    ("before", "prefix"),
    [
        ("", "[[unroll]] // four taps\n"),
        ("", "[[unroll, dependency_infinite]]\n"),
        ("", "[[unroll]] /* ; */ [[dependency_length(4)]] "),
        ("#define UNROLL [[unroll]]", "UNROLL\n"),
        ("#define UNROLL", "UNROLL "),
        ("#define UNROLL(n)", "UNROLL(4)\n\n"),
        ("", "#pragma unroll\n// Why.\n"),
        ("", "#ifdef FAST\n[[unroll]]\n#else\n[[dont_unroll]]\n#endif\n"),
        ("", "#if 1\n#pragma nounroll\n#endif\n"),
    ],
)
def test_a_barrier_goes_above_all_that_belongs_to_a_loop(before, prefix):
    source = shader(f"s[tid] = 1;\n{prefix}{LOOP}", before)
    fixed = apply_edits(source, offered(source)[0].edits)
    assert fixed.replace("barrier();\n", "").replace("barrier(); ", "") == source
    assert f"s[tid] = 1;\nbarrier();\n{prefix}for" in fixed


@pytest.mark.parametrize(
    ("between", "after"), [("#ifdef OTHER\ndata[0] = 1;\n#endif\n", ""), ("#ifndef OTHER\n", "\n#endif")]
)
def test_a_barrier_stays_with_its_statement_among_conditionals(between, after):
    source = shader(f"s[tid] = 1;\n{between}{LOOP}{after}")
    assert f"{between}barrier();\n{LOOP}" in apply_edits(source, offered(source)[0].edits)


def test_a_barrier_goes_after_a_label_and_after_a_macro_that_is_a_statement():
    source = shader(f"s[tid] = 1;\nswitch (p.k) {{ case 1: FILL\n{LOOP} }}", "#define FILL barrier(); s[tid] = 2;")
    assert "FILL\nbarrier();\nfor" in apply_edits(source, offered(source)[0].edits)


RACE = "s[tid] = 1;\ndata[tid] = s[63 - tid];"


@pytest.mark.parametrize(
    "body",
    [
        "if (data[64 + tid] > 0) { RACE }",
        "if (data[64 + tid] > 0) return;\nRACE",
        "bool on = false; if (data[64 + tid] > 0) on = true; if (on) { RACE }",
        "for (uint i = 0; i < ids[tid]; i++) { RACE break; }",
    ],
)
def test_no_barrier_goes_where_each_lanes_data_decides(body):
    assert offered(shader(body.replace("RACE", RACE))) == []


@pytest.mark.parametrize(
    ("body", "caveat"),
    [
        ("if (p.flag > 0) { RACE }", ""),
        ("if (gl_WorkGroupID.x >= p.n) return;\nRACE", ""),
        ("for (uint i = 0; i < p.n; i++) { RACE barrier(); }", ""),
        ("if (data[64 + tid / 64] > 0) { RACE barrier(); }", ""),  # The author's own barrier needs it to be uniform.
        ("#ifdef DEBUG\ndata[0] = 1;\n#endif\nRACE", ""),
        ("if (tid < LIMIT) { RACE }", "all lanes must agree on the test at line"),
        ("#ifdef EDGE\nif (tid >= p.n) return;\n#endif\nRACE", "in another build"),
        ("if (CHECKED == 1 && tid >= p.n) return;\nRACE", "in another build"),
        ("if (CHECKED == 0 || tid < p.n) { RACE }", "in another build"),
        ("#ifdef EDGE\nif (tid < p.n)\n#endif\n{ RACE }", "in another build"),
        ("uint k = p.k;\n#ifdef EDGE\nk = tid;\n#endif\nif (k > 0) { RACE }", "in another build"),
    ],
)
def test_a_barrier_is_safe_only_where_all_lanes_are_sure_to_come(body, caveat):
    defaults = "#ifndef LIMIT\n#define LIMIT 64\n#define CHECKED 0\n#endif"
    [fix] = offered(shader(body.replace("RACE", RACE), defaults))
    assert caveat in fix.caveat and fix.safe == (not caveat)


@pytest.mark.parametrize(
    ("qualifier", "other", "caveat"),
    [
        ("", "", ""),
        ("__host__", "", "`turn` is not for the device alone"),
        ("", "template <int N> __global__ void never(float* d) { if (threadIdx.x < N) turn(d, d, 0); }", "also used"),
        ("", "#ifdef MORE\n__global__ void more(float* d) { if (threadIdx.x) turn(d, d, 0); }\n#endif", "also used"),
    ],
)
def test_a_barrier_in_a_helper_answers_for_all_its_callers(qualifier, other, caveat):
    source = f"""
{qualifier} __device__ void turn(float* s, float* d, int t) {{
    s[t] = d[t];
    d[t] = s[63 - t];
}}
__global__ void k(float* d) {{ __shared__ float s[64]; turn(s, d, threadIdx.x); }}
{other}
void launch(float* d) {{ k<<<1, 64>>>(d); }}"""
    [fix] = offered(source, ".cu")
    assert caveat in fix.caveat and fix.safe == (not caveat)

import pytest

COPY = """#version 450
layout(local_size_x = 64) in;
layout(push_constant) uniform P { uint n; } p;
layout(binding = 0) buffer X { float source[]; };
layout(binding = 1) buffer Y { float copy[]; };
void main() { if (gl_GlobalInvocationID.x < p.n) copy[gl_GlobalInvocationID.x] = source[gl_GlobalInvocationID.x]; }
"""
OTHER = COPY.replace("copy", "target")
RIGHT = ("--grid", "(p.n + 63) / 64", "--shape", "source=p.n", "--shape", "copy=p.n", "--computes", "copy[i]=source[i]")


def unused(result):
    return [
        (each["path"], each["line"], each["message"]) for each in result.findings if each["rule"] == "unused-setting"
    ]


def test_a_description_needs_one_kernel_of_the_run_to_take_it(check, write):
    write("a.comp", COPY)
    write("b.comp", OTHER)
    assert check(*RIGHT).status == 0
    result = check(*[word.replace("copy", "cpy") for word in RIGHT], "a.comp")
    message = "No kernel takes the launch's description: there is no buffer `cpy`. Did you mean `copy`?"
    assert (result.status, unused(result)) == (1, [("a.comp", 6, message)])


def test_a_size_that_comes_out_as_zero_is_an_error(check, write):
    write("a.comp", COPY)
    assert "`p.n` is 0, and it must be positive" in unused(check(*RIGHT, "--set", "p.n=0"))[0][2]


def test_lanewise_toml_describes_each_variant(check, write):
    write("a.comp", COPY)
    toml = '[[files]]\nmatch = "a.comp"\nshape.source = "p.n"\nvariants.one.grid = 1\nvariants.two.grid = "{}"\n'
    write("lanewise.toml", toml.format("p.n"))
    assert check().status == 0
    write("lanewise.toml", toml.format("p.n").replace("source", "sorce"))
    [(path, line, message)] = unused(check())
    assert (path, line) == ("lanewise.toml", 3) and "Did you mean `source`?" in message


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--grid", "1,,2"], "the grid lacks a size"),
        (["--grid", ""], "the grid lacks a size"),
        (["--shape", "copy"], "expected NAME=VALUE"),
        (["--shape", "copy=0"], "not a positive integer"),
        (["--shape", "copy=4:f61"], "unknown element type"),
        (["--computes", "copy[i] = "], "cannot read"),
        (["--shape", "copy=4,4", "--computes", "copy[i] = 0"], "has 2 sizes"),
    ],
)
def test_bad_text_is_a_usage_error(lanewise, write, words, message):
    write("a.comp", COPY)
    result = lanewise("check", *words)
    assert result.status == 2 and message in result.err


def test_a_host_variable_is_no_unused_setting(check, write):
    kernel = "__global__ void fill(float* x) { x[threadIdx.x] = 0; }\n"
    write("a.cu", kernel + "void launch(float* x, int n) { fill<<<1, min(n, 1024)>>>(x); }")
    assert check("--set", "n=64").findings == []

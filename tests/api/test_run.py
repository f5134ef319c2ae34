import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import lanewise
from lanewise import CannotRun, KernelFault

AXPY = """
__global__ void axpy(const float* x, float* y, const float* bias, int n, float a) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i] + (bias ? bias[i] : 0.0f);
}
"""
SHADER = """#version 450
layout(local_size_x = 32) in;
layout(push_constant) uniform P { uint n; float a; } p;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 0) buffer Same { vec4 wide[]; };
layout(binding = 1) buffer Y { uint first; float items[]; } y;
void main() { uint i = gl_GlobalInvocationID.x; if (i < p.n) y.items[i] = p.a * wide[i / 4][i % 4] + y.first; }
"""
X, Y = np.arange(40, dtype=np.float32), np.ones(40, np.float32)
ARGS = {"x": X, "y": Y, "bias": None, "n": 40, "a": 0.5}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, args, name="kernel.cu", **settings):
        (tmp_path / name).write_text(source)
        return lanewise.run(name, args=args, **{"grid": 2, "workgroup_size": 32} | settings)

    return run


def kernel(body, parameters="float* y"):
    return f"__global__ void k({parameters}) {{ const int i = blockIdx.x * 32 + threadIdx.x;\n{body}\n}}"


def test_it_gives_new_arrays_and_leaves_its_own(run):
    x, y = X.copy(), Y.copy()
    out = run(AXPY, ARGS | {"x": x, "y": y, "n": np.int32(40), "a": np.float32(0.5)}, grid=(np.int64(2),))
    assert (out["y"] == 1 + X / 2).all() and (x == X).all() and (y == 1).all()
    assert out.keys() == {"x", "y"} and not np.shares_memory(out["x"], x)


def test_an_array_is_read_in_row_major_order_whatever_its_strides_and_byte_order(run):
    x = X.reshape(5, 8).T
    out = run(AXPY, ARGS | {"x": x.astype(">f4"), "y": np.broadcast_to(np.float32(1), (8, 5)), "bias": x})
    assert out["y"].shape == (8, 5) and (out["y"] == 1 + 1.5 * x).all() and (out["x"] == x).all()


def test_small_floats_and_records(run):
    source = "struct Block { short d; char q[2]; };\n" + kernel(
        "y[i] = __nv_bfloat16(float(x[i]) * blocks[i].d + blocks[i].q[1]);",
        "const __nv_fp8_e4m3* x, const Block* blocks, __nv_bfloat16* y",
    )
    blocks = np.array([(3, [0, i]) for i in range(64)], [("d", "i2"), ("q", "i1", 2)])
    args = {"x": np.full(64, 2, ml_dtypes.float8_e4m3fn), "blocks": blocks, "y": np.zeros(64, ml_dtypes.bfloat16)}
    out = run(source, args)
    assert out["y"].dtype == ml_dtypes.bfloat16 and (out["y"] == 6 + np.arange(64)).all()
    assert (out["blocks"] == blocks).all()


def test_a_large_array_is_read_back_whole(run):
    out = run(kernel("y[i * 70000] = i;"), {"y": np.full(5_000_000, -1, np.float32)})["y"]
    assert (out[: 64 * 70000 : 70000] == np.arange(64)).all() and (out == -1).sum() == out.size - 64


def test_glsl_takes_dotted_names_or_dicts(run):
    args = {"p": {"n": 40, "a": 2.0}, "x": X, "y.items": Y, "y": {"first": np.array(7, np.uint32)}}
    assert (run(SHADER, args, "a.comp")["y.items"] == 2 * X + 7).all()
    with pytest.raises(CannotRun, match=r"holds all 4 bytes of `y.first`"):
        run(SHADER, args | {"y": {}}, "a.comp")
    with pytest.raises(CannotRun, match="are the same bytes"):
        run(SHADER, args | {"wide": X}, "a.comp")


@pytest.mark.parametrize("name", ["a.hlsl", "a.slang"])
def test_hlsl_and_slang(run, name):
    source = """StructuredBuffer<float> x; RWByteAddressBuffer y; cbuffer C { uint n; float a; };
        [numthreads(32, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
            if (id.x < n) y.Store<float>(4 * id.x, a * x[id.x]);
        }"""
    assert (run(source, {"x": X, "y": Y, "n": 40, "a": 3}, name)["y"] == 3 * X).all()


def test_the_source_fills_in_what_the_call_leaves_out_and_no_more(run):
    host = """void host(float* x, int n) {
        assert(n % 64 == 0); cudaMalloc(&x, 4);
        axpy<<<(n + 15) / 16, 16>>>(x, x, nullptr, n, 2.0f);
    }"""
    args = {"x": X, "y": Y, "bias": Y, "n": 40}
    assert (run(AXPY + host, args, grid=None, workgroup_size=None)["y"] == 2 + 2 * X).all()
    assert (run(AXPY + host, args, grid=1, workgroup_size=64)["y"] == 2 + 2 * X).all()
    described = "// lanewise: grid n / 20\n// lanewise: shape x=2,n\n// lanewise: computes y[i] = x[j,i]" + AXPY
    assert (run(described, ARGS, grid=None)["y"] == 1 + X / 2).all()


def test_one_kernel_and_one_variant_must_be_meant(run, tmp_path):
    source = "template <int N> " + kernel("y[i] = N + STEP;") + "\n__global__ void other(float* y) {}"
    source += "void host(float* y) { k<1><<<2, 32>>>(y); k<2><<<2, 32>>>(y); k<2><<<1, 64>>>(y); }"
    args = {"y": np.zeros(64, np.float32)}
    (tmp_path / "lanewise.toml").write_text("variants.a.defines.STEP = 10\nvariants.b.defines.STEP = 20")
    for settings, message in [
        ({}, "`variant=`: `a` and `b`"),
        ({"variant": "c"}, "unknown variant"),
        ({"variant": "b"}, "`kernel=`: `k<1>`, `k<2>` and `other`"),
        ({"variant": "b", "kernel": "othr"}, "did you mean `other`"),
        ({"variant": "b", "kernel": "k<2>", "workgroup_size": None}, "in several ways"),
    ]:
        with pytest.raises(CannotRun, match=message):
            run(source, args, **settings)
    assert (run(source, args, variant="b", kernel="k<2>")["y"] == 22).all()
    assert (run(source, args, variant="a", kernel="k", set={"N": 5}, defines={"STEP": 1})["y"] == 6).all()


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("y[i + 1] = 0;", "out-of-bounds"),
        ("y[threadIdx.x] = i;", "global-race"),
        ("__shared__ float s[32]; y[i] = s[threadIdx.x];", "uninitialized-read"),
        ("__shared__ float s[32]; s[threadIdx.x] = i; y[i] = s[31 - threadIdx.x];", "missing-barrier"),
    ],
)
def test_a_fault_raises_with_its_findings(run, body, rule):
    with pytest.raises(KernelFault) as caught:
        run(kernel(body), {"y": np.zeros(64, np.float32)})
    assert [(each.rule, each.line) for each in caught.value.findings] == [(rule, 2)]
    assert "kernel.cu:2:" in str(caught.value)


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        ("y[i] = clock();", {}, r"y\[0\] depends on"),
        ("y[i] = mystery(i);", {}, "mystery"),
        ("float t; if (i) t = 1; y[i] = t;", {}, "that nothing wrote"),
        ("__shared__ float s[32]; y[i] = s[threadIdx.x];", {"ignore": ["uninitialized-read"]}, "that nothing wrote"),
        ("y[i + 1] = 0; // lanewise: ignore", {}, "leaves `y`"),
        ("#error no\n", {}, "preprocessor stops"),
        ("while (y[i] == 0) {}", {"max_steps": 10_000}, "limit of 10,000 steps"),
        ("if (i < 64) y[i] = 1;", {"grid": 2**24}, "past the limit"),
        ("y[i] = 1;", {"grid": None}, "`grid=`"),
        ("y[i] = 1;", {"workgroup_size": None}, "`workgroup_size=`"),
    ],
)
def test_it_never_guesses(run, body, settings, message):
    with pytest.raises(CannotRun, match=message):
        run(kernel(body), {"y": np.zeros(64, np.float32)}, **settings)


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ({k: v for k, v in ARGS.items() if k != "a"}, CannotRun, "needs `a`"),
        ({k: v for k, v in ARGS.items() if k != "n"}, CannotRun, "needs `n`"),
        ({k: v for k, v in ARGS.items() if k != "x"}, CannotRun, "uses the buffer `x`"),
        (ARGS | {"nn": 1}, CannotRun, "Did you mean `n`"),
        (ARGS | {"yy": Y}, CannotRun, "Did you mean `y`"),
        (ARGS | {"n": 1.5}, CannotRun, "not an integer"),
        (ARGS | {"x": X.astype(float)}, CannotRun, "holds float64, and the kernel declares float32"),
        (ARGS | {"x": X[:0]}, CannotRun, "is empty"),
        (ARGS | {"x": np.broadcast_to(Y[0], 2**30)}, CannotRun, "limit for an array"),
        (ARGS | {"x": [1.0]}, TypeError, "`x` is a list"),
    ],
)
def test_wrong_arguments_are_named(run, args, error, message):
    with pytest.raises(error, match=message):
        run(AXPY, args)


@pytest.mark.parametrize("settings", [{"grid": (2, 0)}, {"workgroup_size": 0}, {"target": "gpu"}, {"ignore": ["x"]}])
def test_a_wrong_setting_is_a_value_error(run, settings):
    with pytest.raises(ValueError, match=r"grid|workgroup_size|unknown"):
        run(AXPY, ARGS, **settings)


def test_a_missing_file(tmp_path):
    with pytest.raises(CannotRun, match="cannot read"):
        lanewise.run(tmp_path / "none.cu", args={})


def test_importing_the_package_loads_nothing_else():
    code = "import sys, lanewise; assert 'numpy' not in sys.modules and not hasattr(lanewise, 'nothing')"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("kernel", "size"), [("size<float>", 4), ("size<f32>", 4), ("size<unsigned short>", 2), ("size< Wide >", 8)]
)
def test_an_instantiation_is_named_as_the_source_names_it(tmp_path, kernel, size):
    (path := tmp_path / "size.cu").write_text("""
        using Wide = long long;
        template <class T> __global__ void size(int* out) { *out = sizeof(T); }
        void host(int* p) { size<float><<<1, 1>>>(p); size<uint16_t><<<1, 1>>>(p); size<Wide><<<1, 1>>>(p); }""")
    assert lanewise.run(path, kernel=kernel, args={"out": np.zeros(1, np.int32)})["out"] == size


def test_naming_an_instantiation_makes_it(tmp_path):
    (path := tmp_path / "size.cu").write_text(
        "template <class T, int N> __global__ void size(int* out) { *out = N * sizeof(T); }"
    )
    args = {"out": np.zeros(1, np.int32)}
    assert lanewise.run(path, kernel="size<short, 5>", grid=1, workgroup_size=1, args=args)["out"] == 10

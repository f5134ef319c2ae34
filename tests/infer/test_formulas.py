"""What `inspect` says that a kernel computes. Each formula is then pinned, and must pass `check`."""

import json
import shutil
import subprocess

import pytest

from lanewise_server.cli.main import run
from lsp.test_formulas import TILES

ROW_AND_COLUMN = (
    "int m = blockIdx.y * 16 + threadIdx.y, n = blockIdx.x * 16 + threadIdx.x; if (m >= M || n >= N) return;"
)
FLAT = "int i = blockIdx.x * 256 + threadIdx.y * 16 + threadIdx.x;"
SUM = "float s = 0; for (int k = 0; k < K; k++) s += "


def kernel(body, launch="grid", sizes="M, N, K"):
    return f"""\
__global__ void f(const float* A, const float* B, float* C, int M, int N, int K, float alpha) {{ {body} }}
void launch(float* A, float* B, float* C, int M, int N, int K, float alpha, dim3 grid) {{
    f<<<{launch}, dim3(16, 16)>>>(A, B, C, {sizes}, alpha);
}}
"""


@pytest.fixture
def report(capsys):
    def report(*words):
        run([*map(str, words), "--output-format", "json"])
        return json.loads(capsys.readouterr().out)

    return report


@pytest.fixture
def inferred(tmp_path, report):
    def inferred(text, *options, name="a.cu", opener="//"):
        (path := tmp_path / name).write_text(text)
        (found,) = report("inspect", path, *options)["formulas"]
        if found["formula"]:
            lines = text.splitlines(keepends=True)
            lines.insert(found["line"] - 1, "".join(f"{opener} lanewise: {each}\n" for each in found["comments"]))
            path.write_text("".join(lines))
            checked = report("check", path, *options, "--ignore", "bank-conflict,uncoalesced-access")
            assert (checked["findings"], [each["status"] for each in checked["kernels"]]) == ([], ["checked"])
        return found

    return inferred


@pytest.mark.parametrize(
    ("body", "formula", "shapes"),
    [
        (
            f"{ROW_AND_COLUMN} {SUM} A[k * M + m] * B[n * K + k]; C[m * N + n] = s;",
            "C[m,n] = A[k,m] * B[n,k]",
            "A=K,M B=N,K C=M,N",
        ),
        (
            f"{ROW_AND_COLUMN} C[m * N + n] = A[m] * B[n] / 2 - C[m * N + n];",
            "C[m,n] = 0.5 * A[m] * B[n] - C[m,n]",
            "A=M B=N C=M,N",
        ),
        (
            f"{ROW_AND_COLUMN} C[m * K + n] = alpha * alpha * A[m * N + n] + B[n] + 1;",
            "C[m,n] = alpha * alpha * A[m,n] + B[n] + 1",
            "A=M,N B=N C=M@K,N",
        ),
        (
            f"{FLAT} if (i >= M * N) return; {SUM} A[i / N * K + k] * B[k * N + i % N]; C[i] = s;",
            "C[m,n] = A[m,k] * B[k,n]",
            "A=M,K B=K,N C=M,N",
        ),
        (f"{FLAT} if (i >= M) return; {SUM} A[i * K + k]; C[i] = s;", "C[m] = A[m,k]", "A=M,K C=M"),
        (
            f"{FLAT} for (; i < N; i += gridDim.x * 256) C[i] = alpha * A[i] + B[i];",
            "C[n] = alpha * A[n] + B[n]",
            "A=N B=N C=N",
        ),
    ],
)
def test_with_no_grid_no_shapes_and_open_arguments(inferred, body, formula, shapes):
    found = inferred(kernel(body))
    assert (found["formula"], found["comments"][-2]) == (formula, f"shape {shapes}")


def test_batches_are_an_index(inferred):
    body = f"{ROW_AND_COLUMN} int b = blockIdx.z; {SUM} A[(b * M + m) * K + k] * B[(b * K + k) * N + n];"
    found = inferred(kernel(f"{body} C[(b * M + m) * N + n] = s;", "dim3(3, 2, 5)", "20, 40, 7"))
    assert found["comments"] == ["shape A=5,M,K B=5,K,N C=5,M,N", "computes C[b,m,n] = A[b,m,k] * B[b,k,n]"]


def test_sizes_are_named_after_constants_and_factors_after_what_is_set(inferred):
    text = "#define TAPS 5\n" + kernel(
        f"{FLAT} float s = 0; for (int k = 0; k < TAPS; k++) s += A[i + k] * B[k]; C[i] = alpha * s;", "2"
    )
    assert inferred(text, "--set", "alpha=3")["comments"] == [
        "shape A=512@1,TAPS B=TAPS C=512",
        "computes C[i] = alpha * A[i,k] * B[k]",
    ]


def test_shapes_that_are_given_stand_and_show_a_wrong_pitch(inferred):
    text = kernel(f"{ROW_AND_COLUMN} {SUM} A[m * N + k] * B[k * N + n]; C[m * N + n] = s;", "dim3(1, 2)", "32, 16, 48")
    summary = inferred(text, "--shape", "A=M,K", "--shape", "B=K,N", "--shape", "C=M,N")["summary"]
    assert summary.endswith("= A[m,k] * B[k,n], but C[1,0] has A[0,16] * B[0,0] where A[1,0] * B[0,0] belongs")


def test_a_sum_that_ends_early_shows_in_the_shapes(inferred):
    body = f"{ROW_AND_COLUMN} {SUM.replace('k < K', 'k < K - 1')} A[m * K + k] * B[k * N + n]; C[m * N + n] = s;"
    summary = inferred(kernel(body, "dim3(1, 2)", "32, 16, 48"))["summary"]
    assert summary == "computes C[m,n] = A[m,k] * B[k,n] · A=M@K,47 B=47,N"


def test_a_slip_in_a_far_workgroup_is_not_passed_over(inferred):
    text = kernel(f"{ROW_AND_COLUMN} C[m * N + n] = A[n * M + m + (m == 100 && n == 200)];")
    assert "but C[100,200] has A[200,101] where A[200,100] belongs" in inferred(text)["summary"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("float a = A[i]; C[i] = a > 100 ? 100 : a;", "it compares the numbers that it loads"),
        ("C[i] = A[int(B[i])];", "what it loads decides what it accesses"),
        ("C[i] = sqrtf(A[i]);", "`C` is no sum of products that we can follow"),
        ("C[i] = A[511 - i];", "no shape can say how it reads `A`"),
        ("C[i] = A[i] / alpha;", "we found none that all of `C` follows"),
        ("C[i % 256] = A[i];", "its lanes race for `C`"),
    ],
)
def test_what_is_not_verified_is_not_stated(inferred, body, why):
    found = inferred(kernel(f"{FLAT} {body}", "2"))
    assert (found["summary"], found["formula"]) == (f"no formula: {why}", None)


def test_a_launch_that_is_sampled_says_so(tmp_path, report):
    (path := tmp_path / "a.cu").write_text(kernel(f"{FLAT} C[i] = A[i];", "1 << 16"))
    assert report("inspect", path)["formulas"][0]["summary"].endswith("in its first and last workgroups only")


def test_a_launch_that_touches_too_much_is_given_up(inferred):
    found = inferred(kernel(f"{FLAT} C[i] = A[i * 1024];", "64"))
    assert found["summary"] == "no formula: it touches more of `A` than the limit of 4,194,304 numbers"


def test_hlsl(inferred):
    text = """\
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
cbuffer Sizes { uint count; float scale; };
[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) { if (id.x < count) y[id.x] += scale * x[id.x]; }
"""
    assert inferred(text, name="a.hlsl")["formula"] == "y[i] = scale * x[i] + y[i]"


@pytest.mark.skipif(
    not (shutil.which("glslangValidator") and shutil.which("spirv-dis")), reason="needs the Vulkan tools"
)
def test_spirv_names_stay_text(tmp_path, report, capsys):
    (source := tmp_path / "a.comp").write_text(TILES)
    command = ["glslangValidator", "--target-env", "vulkan1.3", source, "-o", tmp_path / "a.spv"]
    subprocess.run(command, check=True, capture_output=True)
    text = subprocess.check_output(["spirv-dis", tmp_path / "a.spv"], text=True)
    (path := tmp_path / "a.spvasm").write_text(text.replace('"a"', '"<i>```"').replace('"Left"', '"<i>```"'))
    assert "<i>```[m,k]" in report("inspect", path)["formulas"][0]["formula"]
    run(["inspect", str(path), "--output-format", "html"])
    page = capsys.readouterr().out
    assert "&lt;i&gt;" in page
    assert "<i>" not in page

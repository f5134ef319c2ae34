"""The lens that says what a kernel computes, and the action that pins it."""

import pytest

from lsp.kit import PREAMBLE, around, codes, edited, errors
from lsp_client import RequestFailed

GEMM = """\
__global__ void gemm(const float* A, const float* B, float* C, int M, int N, int K, float alpha, float beta) {
    const int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
    if (row >= M || column >= N) return;
    float sum = 0;
    for (int k = 0; k < K; k += 1)
        sum += A[row * K + k] * B[k * N + column];
    C[row * N + column] = alpha * sum + beta * C[row * N + column];
}
void launch(float* A, float* B, float* C, int K, dim3 grid) {
    gemm<<<grid, dim3(32, 32)>>>(A, B, C, 64, 96, K, rand(), rand());
}
"""
TILES = f"""\
{PREAMBLE}layout(binding = 1) readonly buffer Left {{ uvec4 a[]; }};
layout(binding = 2) readonly buffer Right {{ uvec4 b[]; }};
layout(binding = 3) buffer Result {{ uint count; float data[]; }} c;
layout(push_constant) uniform P {{ uint M, N, K, ldb; }} p;
void main() {{
    uint m = gl_WorkGroupID.y * 16, n = gl_WorkGroupID.x * 16;
    if (m >= p.M || n >= p.N) return;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> left;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> right;
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sum;
    sum = coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0);
    for (uint k = 0; k < p.K; k += 16) {{
        coopMatLoad(left, a, (m * p.K + k) / 8, p.K / 8, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, (n * p.ldb + k) / 8, p.ldb / 8, gl_CooperativeMatrixLayoutColumnMajor);
        sum = coopMatMulAdd(left, right, sum);
    }}
    coopMatStore(sum, c.data, m * p.N + n, p.N, gl_CooperativeMatrixLayoutRowMajor);
}}
""".replace("uint count;", "uvec4 counts[2];")


def lens(client, path):
    (found,) = (each for each in client.ask("textDocument/codeLens", path) if "data" in each)
    return client.request("codeLens/resolve", found)["command"]


def run(client, command):
    """What the server then asks of the editor, or tells its user."""
    client.received.clear()
    client.request("workspace/executeCommand", {"command": command["command"], "arguments": command["arguments"]})
    (message,) = (each for each in client.received if each["method"] in ("workspace/applyEdit", "window/showMessage"))
    return message["params"]


def settled(client, path, text):
    """The kernel's status and the errors, after an edit."""
    client.change(path, text)
    (kernel,) = client.ask("lanewise/status", path)["kernels"]
    return kernel["status"], codes(errors(client.diagnostics(path)))


def test_the_lens_pins_what_it_says_and_the_next_slip_is_an_error(client, tmp_path):
    client.open(path := tmp_path / "gemm.cu", GEMM)
    command = lens(client, path)
    assert command["title"] == "computes C[m,n] = alpha * A[m,k] * B[k,n] + beta * C[m,n] · at K = 320 · grid 3x2"
    pinned = edited(GEMM, run(client, command)["edit"])
    assert pinned.removesuffix(GEMM) == (
        "// lanewise: grid (N + 31) / 32, (M + 31) / 32\n"
        "// lanewise: shape A=M,K B=K,N C=M,N\n"
        "// lanewise: computes C[m,n] = alpha * A[m,k] * B[k,n] + beta * C[m,n]\n"
    )
    assert settled(client, path, pinned) == ("checked", [])
    assert not any("data" in each for each in client.ask("textDocument/codeLens", path))
    assert settled(client, path, pinned.replace("k += 1", "k += 2")) == ("checked", ["wrong-result"])


def test_sizes_are_pinned_too_where_ragged_ones_would_fail(client, shader):
    client.open(shader, TILES)
    (action,) = client.actions(shader, around(TILES, "main"))
    assert action["title"] == "Pin the formula that `main` computes"
    pinned = edited(TILES, run(client, action["command"])["edit"])
    assert [line.removeprefix("// lanewise: ") for line in pinned.splitlines() if "lanewise" in line] == [
        "set p.K=128 p.M=256 p.N=512 p.ldb=1024",
        "grid (p.N + 15) / 16, (p.M + 15) / 16",
        "shape a=p.M,p.K:f16 b=p.N@p.ldb,p.K:f16 c.data=p.M,p.N",
        "computes c.data[m,n] = a[m,k] * b[n,k]",
    ]
    assert client.actions(shader, around(TILES, "main"))[0]["title"] == "Pin c.data[m,n] = a[m,k] * b[n,k]"
    assert settled(client, shader, pinned) == ("checked", [])
    assert settled(client, shader, pinned.replace("ColumnMajor", "RowMajor"))[1] == ["wrong-result"]


@pytest.mark.parametrize(("other", "is_pinned"), [("64, 1", False), ("32, 2", True)])
def test_comments_are_pinned_only_if_they_suit_every_instantiation(client, tmp_path, other, is_pinned):
    text = f"""\
template <int TILE, int UNUSED> __global__ void twice(const float* x, float* y) {{
    y[blockIdx.x * TILE + threadIdx.x] = 2 * x[blockIdx.x * TILE + threadIdx.x];
}}
void launch(float* x, float* y, dim3 grid) {{
    twice<32, 1><<<grid, 32>>>(x, y);
    twice<{other}><<<grid, {other[:2]}>>>(x, y);
}}
"""
    client.open(path := tmp_path / "twice.cu", text)
    answer = run(client, lens(client, path))
    assert "edit" in answer if is_pinned else answer["message"].endswith("that say so for all its 2 builds.")


def test_the_lens_says_where_the_outputs_part(client, tmp_path):
    text = GEMM.replace("B[k * N + column]", "B[k * N + (row == 9 && k == 3 ? 0 : column)]")
    client.open(path := tmp_path / "gemm.cu", text)
    command = lens(client, path)
    assert command["title"].startswith("no one formula: it begins as C[m,n] = alpha * A[m,k] * B[k,n] + beta * C[m,n]")
    assert "but C[9," in command["title"]
    assert command["command"] == ""
    assert client.actions(path, around(text, "gemm")) == []


def test_pinning_a_kernel_that_has_no_formula_says_why(client, tmp_path):
    text = GEMM.replace("alpha * sum", "expf(sum)")
    client.open(path := tmp_path / "gemm.cu", text)
    (action,) = client.actions(path, around(text, "gemm"))
    assert run(client, action["command"])["message"].startswith("`gemm` has no formula: `C` is no sum of products")


@pytest.mark.parametrize("arguments", [[], [3], [{"uri": "file:///a.cu"}]])
def test_a_command_without_a_kernel_is_refused(client, arguments):
    with pytest.raises(RequestFailed) as failure:
        client.request("workspace/executeCommand", {"command": "lanewise.pinFormula", "arguments": arguments})
    assert failure.value.code == -32602

"""Whole launches follow the quick diagnostics, and nothing waits for them that need not."""

import json
import subprocess

import pytest

from lsp.kit import CheckingClient, around, codes, errors
from lsp_client import SERVER

GEMM = """\
// lanewise: grid N / 16, M / 16
// lanewise: shape A=M,K B=K,N C=M,N
// lanewise: computes C[m,n] = A[m,k] * B[k,n]
// lanewise: set M=32 N=48 K=64
__global__ void gemm(const float* A, const float* B, float* C, float* sums, int M, int N, int K) {
    __shared__ float spare[16][16];
    const int row = blockIdx.y * 16 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < K; k++)
        sum += A[row * K + k] * B[k * N + column];
    C[row * N + column] = sum;
    // more
}
void launch(float* A, float* B, float* C, float* sums, int M, int N, int K, dim3 grid) {
    gemm<<<grid, dim3(16, 16)>>>(A, B, C, sums, M, N, K);
}
"""
WRONG = GEMM.replace("row * K", "row * N")
RACE = "spare[threadIdx.y][threadIdx.x] = sum; if (!row) sums[column] = spare[threadIdx.x][threadIdx.y];"
# Its launches take so long that no test waits for them.
SLOW = WRONG.replace("M=32 N=48 K=64", "M=512 N=384 K=1024").replace("// more", RACE)
PULLING = {"textDocument": {"diagnostic": {}}, "workspace": {"diagnostics": {"refreshSupport": True}}}


@pytest.fixture
def kernel(tmp_path):
    return tmp_path / "gemm.cu"


@pytest.fixture
def slow_kernel(kernel):
    (kernel.parent / "lanewise.toml").write_text(f"matrix.defines.UNUSED = {list(range(12))}\n")
    return kernel


def errors_published(client, kernel):
    """The codes of each publication, up to the last."""
    client.ask("lanewise/status", kernel)
    published = [codes(errors(each["diagnostics"])) for each in client.publications if each["uri"] == kernel.as_uri()]
    client.publications.clear()
    return published


def test_what_a_launch_finds_follows_stays_and_goes(client, kernel):
    client.open(kernel, WRONG)
    assert errors_published(client, kernel) == [[], ["wrong-result"]]
    client.change(kernel, "\n" + WRONG)
    assert errors_published(client, kernel) == [["wrong-result"]]
    client.change(kernel, "\n" + WRONG.replace("// more", RACE))
    assert errors_published(client, kernel) == [["wrong-result", "missing-barrier"]]
    client.change(kernel, "\n" + GEMM)
    assert errors_published(client, kernel)[-1] == []


def test_the_last_word_is_that_of_check(client, kernel):
    kernel.write_text(WRONG.replace("// more", RACE))
    client.open(kernel)
    client.ask("lanewise/status", kernel)
    run = subprocess.run([SERVER[0], "check", "--output-format", "json", kernel], capture_output=True, timeout=60)
    checked = [each["message"] for each in json.loads(run.stdout)["findings"]]
    assert [each["message"] for each in client.diagnostics(kernel)] == checked


def test_a_comment_that_suppresses_a_wrong_result_is_never_called_unused(client, kernel):
    client.open(kernel, "// lanewise: ignore-file wrong-result\n" + WRONG)
    client.ask("lanewise/status", kernel)
    assert not any("unused-suppression" in codes(each["diagnostics"]) for each in client.publications)


def test_requests_are_answered_during_a_launch_and_an_edit_abandons_it(client, slow_kernel):
    client.open(slow_kernel, SLOW)
    status = client.begin("lanewise/status", {"textDocument": {"uri": slow_kernel.as_uri()}})
    assert codes(errors(client.diagnostics(slow_kernel))) == ["missing-barrier"]
    assert "1,024 bytes" in client.hover(slow_kernel, SLOW, "spare")
    assert client.actions(slow_kernel, around(SLOW, "float sum")) == []
    assert client.ask("textDocument/documentSymbol", slow_kernel)
    assert not client.responses

    client.change(slow_kernel, GEMM)
    assert [each["status"] for each in client.result(status)["kernels"]] == ["checked"]
    assert errors(client.diagnostics(slow_kernel)) == []


def test_another_document_does_not_wait_for_a_launch(client, slow_kernel, tmp_path_factory):
    other = tmp_path_factory.mktemp("other") / "gemm.cu"
    client.open(slow_kernel, SLOW)
    client.diagnostics(slow_kernel)
    client.open(other, WRONG)
    assert client.diagnostics(other, lambda found: "wrong-result" in codes(found))
    assert "wrong-result" not in codes(client.diagnostics(slow_kernel))


def test_an_editor_that_pulls_gets_the_quick_ones_and_is_told_to_pull_again(slow_kernel):
    with CheckingClient([], PULLING) as client:
        client.open(slow_kernel, SLOW)
        assert codes(errors(client.ask("textDocument/diagnostic", slow_kernel)["items"])) == ["missing-barrier"]
        client.change(slow_kernel, WRONG)
        assert errors(client.ask("textDocument/diagnostic", slow_kernel)["items"]) == []
        client.wait(lambda: any(each.get("method") == "workspace/diagnostic/refresh" for each in client.received))
        assert codes(errors(client.ask("textDocument/diagnostic", slow_kernel)["items"])) == ["wrong-result"]


def test_an_editor_that_cannot_be_told_gets_all_at_once(kernel):
    with CheckingClient([], {"textDocument": {"diagnostic": {}}}) as client:
        client.open(kernel, WRONG)
        assert codes(errors(client.ask("textDocument/diagnostic", kernel)["items"])) == ["wrong-result"]

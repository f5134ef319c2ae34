"""In a large file, the edited kernel is shown first, and the others keep what they had."""

import pytest

from lsp.kit import at, codes

HEADS = {
    ".metal": "[[kernel, required_threads_per_threadgroup(32, 1, 1)]] void k{0}("
    "uint t [[thread_index_in_threadgroup]]) {{ threadgroup float s[32];",
    ".cu": "__global__ void k{0}() {{ __shared__ float s[32]; uint t = threadIdx.x;",
    ".hlsl": "[numthreads(32, 1, 1)] void k{0}(uint t : SV_GroupIndex) {{",
}


def source(suffix, *ends, step=0):
    """The kernels' last lines. Both of the first two call a helper."""
    head = "groupshared float s[32];" * (suffix == ".hlsl")
    kernels = [f"{HEADS[suffix].format(n)}\n{end}\n}}" for n, end in enumerate([*ends, *[""] * 160])]
    launches = "".join(f"k{n}<<<1, 32>>>();" for n in range(len(kernels)))
    tail = f"void f() {{ {launches} }}" * (suffix == ".cu")
    return "\n".join([head, f"uint moved(uint t) {{ return t + {step}; }}", *kernels, tail])


def published_after(client, path, text):
    """The lines of the errors in each publication for one edit."""
    client.publications.clear()
    client.change(path, text)
    client.ask("textDocument/codeLens", path)
    published = (each["diagnostics"] for each in client.publications)
    return [sorted(each["range"]["start"]["line"] for each in found if each["severity"] == 1) for found in published]


@pytest.mark.parametrize("suffix", HEADS)
def test_an_edit_that_breaks_two_kernels_shows_in_the_first_at_once(client, tmp_path, suffix):
    use, overrun = "s[moved(t)] = 1;", "s[t + 32] = 1;"
    client.open(path := tmp_path / f"large{suffix}", source(suffix, use, use, overrun))
    assert codes(client.diagnostics(path)) == ["out-of-bounds"]
    assert published_after(client, path, source(suffix, use, use, overrun, step=32)) == [[3, 9], [3, 6, 9]]
    assert published_after(client, path, source(suffix, use, "\n", overrun, step=32)) == [[3, 10]]
    assert published_after(client, path, source(suffix, use, "\n", "", step=32)) == [[3]]


def test_a_hover_does_not_wait_for_a_slow_analysis(client, tmp_path):
    slow = "for (uint i = 0; i < 3000; i++) { s[(t * i + i * i) % 32] = 1; __syncthreads(); }"
    text = source(".cu", "uint own = t * 3; s[own / 3] = 1;").replace("\n\n}", f"\n{slow}\n}}")
    client.open(path := tmp_path / "large.cu", text)
    hover = client.ask("textDocument/hover", path, position=at(text, "own / 3"))
    assert "93" in hover["contents"]["value"]
    assert len(client.ask("textDocument/documentSymbol", path)) > 160
    assert path.as_uri() not in client.published

"""Lowering only the edited statements finds what lowering the whole file finds."""

import random
from pathlib import Path

import pytest

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.queries.provisional_findings import in_present_texts, of_round_sizes
from lanewise.source.files import FileStore
from lsp import editing

ROOT = Path(__file__).parents[2]
SOURCES = [
    ROOT / "tests/lsp/edited" / name
    for name in ("shader.comp", "entries.hlsl", "kernels.cu", "kernels.metal", "generic.slang")
] + [ROOT / "examples" / name for name in ("blur.wgsl", "matrix.hip", "multiply.cu", "transpose.cu")]
EDITS = editing.integer, editing.operator, editing.barrier, editing.repeated_line, editing.deleted_line
KERNEL = """\
#version 450
layout(local_size_x = 64) in;
shared float s[64];
const uint STEP = 1;
uint next(uint i) { return i + STEP; }
void put(uint i) { s[i] = 0; }
void main() {
    uint lane = gl_LocalInvocationID.x % 64;
    const uint half_way = 32;
    for (uint i = 0; i < 2; i++) {
        put(lane);
        barrier();
    }
    float x = s[next(lane % half_way)];
}
"""


def found(engine, file, variants):
    analysis = in_present_texts(engine.examined(file, variants, quick=True))
    return sorted((each.rule, each.severity, each.span.key) for each in of_round_sizes(analysis.findings))


def after_edit(path, old, new):
    """The findings by amending, or None if that was refused, and those by lowering anew."""
    files = FileStore()
    engine, files.overlay[path] = Engine(files), old
    earlier = engine.lowered(files.read(path), [Settings()], keeps_steps=True)
    files.overlay[path] = new
    file = files.read(path)
    amended, fresh = engine.amended(file, earlier, lambda: False), Engine(files)
    return found(engine, file, amended) if amended else None, found(fresh, file, fresh.lowered(file, [Settings()]))


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
def test_random_edits(source):
    chance, text, compared = random.Random(source.name), source.read_text(), 0
    for _ in range(40):
        edited = chance.choice(EDITS)(text, chance)
        amended, fresh = after_edit(str(source), text, edited)
        assert amended in (None, fresh), edited
        compared += amended is not None
    assert compared >= 3


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("put(lane)", "put(lane + 1)", "out-of-bounds"),
        ("s[i] = 0", "s[i + 1] = 0", "out-of-bounds"),
        ("% 64;", "% 64 + 1;", "out-of-bounds"),
        ("barrier();", "", "missing-barrier"),
        ("barrier();", "if (lane < 3) barrier();", "divergent-barrier"),
    ],
)
def test_a_fault_that_a_statement_brings_is_found(tmp_path, old, new, rule):
    amended, fresh = after_edit(str(tmp_path / "a.comp"), KERNEL, KERNEL.replace(old, new))
    assert amended == fresh
    assert rule in [each[0] for each in amended]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("STEP = 1", "STEP = 40"),
        ("s[64]", "s[32]"),
        ("i + STEP", "i + 40"),
        ("put(lane);", "put(lane"),
        ("= 64", "= 32"),
    ],
)
def test_an_edit_that_reaches_further_is_refused(tmp_path, old, new):
    assert after_edit(str(tmp_path / "a.comp"), KERNEL, KERNEL.replace(old, new))[0] is None


def test_a_statement_is_amended_beside_what_could_not_be_followed_before(tmp_path):
    path, old = str(tmp_path / "a.comp"), KERNEL.replace("s[i] = 0", "s[i] = SCALE")
    amended, fresh = after_edit(path, old, old.replace("s[i] =", "s[i + 1] ="))
    assert amended == fresh
    assert "out-of-bounds" in [each[0] for each in amended]
    assert after_edit(path, KERNEL, old)[0] is None


def test_a_changed_constant_reaches_its_uses(tmp_path):
    amended, fresh = after_edit(str(tmp_path / "a.comp"), KERNEL, KERNEL.replace("half_way = 32", "half_way = 64"))
    assert amended in (None, fresh)
    assert "out-of-bounds" in [each[0] for each in fresh]


KERNELS = """\
template <int N> __global__ void first(float* out) {
    constexpr int LAST = N - 1;
    __shared__ char flags[16];
    __shared__ float s[N];
    flags[threadIdx.x % 16] = 0;
    s[threadIdx.x] = 0;
    __syncthreads();
    out[threadIdx.x] = s[LAST - threadIdx.x] + flags[threadIdx.x % 8];
}
__global__ void second(float* out) {
    extern __shared__ float t[];
    t[threadIdx.x + 1] = 0;
}
__global__ void unlaunched(float* out) {
    __shared__ float u[128];
    u[threadIdx.x] = 0;
}
void host(float* out) {
    first<32><<<1, 32>>>(out);
    first<64><<<1, 64>>>(out);
    second<<<1, 32, 128>>>(out);
}
"""


@pytest.mark.parametrize("suffix", [".cu", ".hip"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("s[N]", "s[32]"),
        ("flags[16]", "flags[15]"),
        ("LAST = N - 1", "LAST = N"),
        ("float t[]", "char t[]"),
        ("__shared__ float s[N];", "__shared__ float s[N], more[90000];\n    more[threadIdx.x] = 0;"),
    ],
)
def test_a_kernel_is_lowered_again_for_each_of_its_launches(tmp_path, suffix, old, new):
    path = str(tmp_path / f"a{suffix}")
    amended, fresh = after_edit(path, KERNELS, KERNELS.replace(old, new))
    assert amended == fresh
    assert [each[:2] for each in fresh] != [each[:2] for each in after_edit(path, KERNELS, KERNELS)[1]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("u[128]", "u[64]"),
        ("s[N]", "s[UNDEFINED]"),
        ("s[N];", "s[N"),
        ("32, 128", "32, 256"),
        ("second(float* out)", "second(float* out, int n)"),
    ],
)
def test_an_edit_that_bears_on_a_launch_or_cannot_be_read_is_refused(tmp_path, old, new):
    assert after_edit(str(tmp_path / "a.cu"), KERNELS, KERNELS.replace(old, new))[0] is None

"""What CUDA's front end cannot follow gives a cause, and never a number."""

import numpy as np
import pytest

import lanewise

HEAD = """
#include <algorithm>
#include <cooperative_groups.h>
#include <cub/cub.cuh>
union Word { unsigned all; struct { unsigned low : 4, high : 4; } parts; };
struct Halves { int first[2], second[2]; };
struct Partial { int set, left; __device__ Partial(int a) : set(a) {} };
struct Guard { int* count; __device__ ~Guard() { ++*count; } };
struct Base { int a; __device__ virtual int f() { return 1; } };
struct Twins { __device__ int f() const { return 1; } __device__ int f() { return 2; } };
__device__ int pick(double) { return 1; }
__device__ int early() { return pick(1); }
__device__ int pick(int) { return 2; }
struct Both : Halves, Partial {};
"""


def run(folder, body, size=32):
    path = folder / "kernel.cu"
    path.write_text(f"{HEAD}__global__ void kernel(const int* in, int* out) {{ const int t = threadIdx.x; {body} }}")
    args = {"in": np.arange(1, size + 1, dtype=np.int32), "out": np.zeros(32, np.int32)}
    return lanewise.run(path, grid=1, workgroup_size=32, args=args)["out"].tolist()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("if (in[t] == 3) __trap(); out[t] = 1;", "it calls `__trap`"),
        ("cooperative_groups::this_grid().sync(); out[t] = 1;", "a barrier across the grid"),
        ("int a = 0, b = 0; [](auto&& r) { r = 1; }(t % 2 ? a : b); out[t] = a;", "where this store goes"),
        ('asm("mov.u32 %0, %warpid;" : "=r"(out[t]));', "`%warpid`"),
        ("int a[2] = {t, 0}; std::sort(a, a + 2); out[t] = a[0];", "the call to `std::sort`"),
        ("((Word*) out)[t].parts.high = 1;", "a bit field"),
        ("Partial p(t); out[t] = p.left;", "nothing wrote"),
        ("Guard{out + t};", "the destructor of a temporary"),
        ("Base b; out[t] = b.f();", "is virtual"),
        ("Twins both; out[t] = both.f();", "which overload of `f`"),
        ("out[t] = static_cast<Partial*>((Both*) in)->set;", "its base `Partial`"),
        ("auto f = [n = t]() mutable { return n++; }; auto g = f; out[t] = f() + g();", "a `mutable` lambda"),
        ("out[t] = early();", "which overload of `pick`"),
        ("Halves h = {}; ((short*) h.first)[5] = 1; out[t] = h.second[0];", "leaves the variable or the field"),
        ("out[t] = __reduce_add_sync(0xFFFFu << (t & 16), t);", "several parts of a warp"),
        ("out[t] = __fadd_rz(in[t], 0.1f);", "`__fadd_rz`"),
        ("out[t] = tgammaf(in[t]);", "`tgammaf`"),
        ('asm("prmt.b32.f4e %0, %1, %1, %1;" : "=r"(out[t]) : "r"(t));', "the result of `prmt`"),
        ("__shared__ cub::WarpReduce<int>::TempStorage s; out[t] = cub::WarpReduce<int>(s).Sum(t);", "library"),
    ],
)
def test_it_says_what_it_cannot_compute(tmp_path, body, cause):
    with pytest.raises(lanewise.CannotRun, match=cause):
        run(tmp_path, body)


def test_a_partial_copy_reads_nothing_past_its_count(tmp_path):
    body = """
        __shared__ __align__(16) int tile[32];
        const unsigned to = __cvta_generic_to_shared(tile + 4 * t), count = 4 * min(max(10 - 4 * t, 0), 4);
        if (t < 8) asm("cp.async.ca.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(in + 4 * t), "r"(count));
        asm("cp.async.wait_all;");
        __syncthreads();
        out[t] = tile[t];"""
    assert run(tmp_path, body, size=10) == [*range(1, 11), *[0] * 22]

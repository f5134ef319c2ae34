"""What follows from the architecture that CUDA code is built for, and from how nvcc builds it."""

import pytest

from lanewise.hardware.targets import load_target
from lowered import cuda, index
from support import analyse, check, faults

TURING, HOPPER = load_target("nvidia-turing"), load_target("nvidia-hopper")


def rules(source, **settings):
    return [(each.severity.label, each.rule) for each in faults(analyse(source, ".cu", **settings)[1])]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, 90),
        ({"target": TURING}, 75),
        ({"target": TURING, "cuda_arch": "100f"}, 101),
        ({"cuda_arch": "90a"}, 93),
        ({"target": TURING, "defines": {"__CUDA_ARCH__": "800"}}, 80),
    ],
)
def test_the_macros_of_an_architecture(settings, expected):
    body = """__shared__ int s[128]; int i = __CUDA_ARCH__ / 10;
    #ifdef __CUDA_ARCH_FAMILY_SPECIFIC__
    i += 1;
    #endif
    #if defined(__CUDA_ARCH_FEAT_SM90_ALL) && __CUDA_ARCH_SPECIFIC__ == 900
    i += 2;
    #endif
    s[i] = 0;"""
    assert index(cuda(body, threads=1), ".cu", **settings) == [expected]


@pytest.mark.parametrize("settings", [{}, {"defines": {"__CUDA_ARCH__": "800"}}])
@pytest.mark.parametrize("argument", ["Size", "ns::Box<Size>::Inner", "Unnamed"])
def test_the_host_does_not_see_the_architecture(argument, settings):
    source = f"""
    #ifdef __CUDA_ARCH__
    constexpr int THREADS = 4;
    #else
    constexpr int THREADS = 8;
    #endif
    struct Size {{ int items[THREADS]; }};
    typedef struct {{ int items[THREADS]; }} Unnamed;
    namespace ns {{ template <class T> struct Box {{ struct Inner {{ T all; }}; }}; }}
    template <class T, int N> __global__ void k() {{ __shared__ T s; ((int*) &s)[threadIdx.x] = 0; }}
    void f() {{ k<{argument}, THREADS><<<1, THREADS>>>(); }}"""
    [kernel] = analyse(source, ".cu", **settings)[1].kernels
    assert (kernel.program.name[-2:], kernel.program.lanes, kernel.program.memory.shared[0].size) == ("8>", 8, 16)


@pytest.mark.parametrize(
    ("instruction", "lacks", "has"),
    [
        ("cp.async.commit_group", {"target": TURING}, {"cuda_arch": "80"}),
        ("cp.async.bulk.commit_group", {"cuda_arch": "89"}, {"cuda_arch": "90"}),
        ("wgmma.fence.sync.aligned", {"cuda_arch": "90"}, {"target": HOPPER}),
        ("wgmma.fence.sync.aligned", {"cuda_arch": "100a"}, {"cuda_arch": "90a"}),
        ("tcgen05.fence::before_thread_sync", {"cuda_arch": "120a"}, {"cuda_arch": "100f"}),
        ("{ .reg .b32 r; shfl.idx.b32 r, r, 0, 31; }", {"target": HOPPER}, {"cuda_arch": "61"}),
    ],
)
def test_an_instruction_needs_its_architecture(instruction, lacks, has):
    source = cuda(f'asm volatile("{instruction};");', threads=32)
    assert rules(source, **lacks) == [("error", "unsupported-instruction")]
    assert rules(source, **has) == rules(source) == []


ASK = "cudaFuncSetAttribute(%s, cudaFuncAttributeMaxDynamicSharedMemorySize, %s);"


@pytest.mark.parametrize(
    ("before", "is_error"),
    [
        ("", True),
        (ASK % ("k<1>", 65536), False),
        (ASK % ("(const void*) k<1>", "n"), False),
        (ASK % ("k<1>", 60000), True),
        (ASK % ("k<2>", 65536), True),
        ("cudaFuncSetAttribute(k<1>, cudaFuncAttributePreferredSharedMemoryCarveout, 100);", True),
        ("RAISE_LIMIT(k<1>);", False),
        ("auto p = k<1>; " + ASK % ("p", 65536), False),
    ],
)
def test_a_large_launch_needs_an_opt_in(before, is_error):
    source = f"""template <int N> __global__ void k() {{ extern __shared__ int s[]; s[threadIdx.x] = N; }}
    void f(int n) {{ {before} k<1><<<1, 32, 65536>>>(); }}"""
    assert rules(source) == [("error", "shared-memory-limit")] * is_error


def test_another_file_may_opt_in_for_a_kernel_that_a_header_declares():
    source = """#include "k.h"
    __global__ void k() { extern __shared__ int s[]; s[threadIdx.x] = 0; } void f() { k<<<1, 32, 65536>>>(); }"""
    assert rules(source, headers={"k.h": "__global__ void k();"}) == []


@pytest.mark.parametrize(
    ("declarations", "shift", "is_off"),
    [
        ("__shared__ float a[3]; __shared__ float b[32];", 0, True),
        ("__shared__ float a[3]; __shared__ float b[32];", 1, False),
        ("__shared__ float a[4], b[32];", 0, False),
        ("__shared__ float b[32]; __shared__ float a[3];", 0, False),
        ("__shared__ float a[3]; __shared__ __align__(16) float b[32];", 0, False),
        ("__shared__ float a[3]; __shared__ float b[32] __attribute__((aligned(16)));", 0, False),
        ("__shared__ float a[3]; alignas(sizeof(float4)) __shared__ float b[32];", 0, False),
        ("__shared__ float unused, a[4], b[32];", 0, False),
        ("__shared__ float a[3]; extern __shared__ float b[];", 0, False),
    ],
)
def test_an_array_is_as_aligned_as_nvcc_places_it(declarations, shift, is_off):
    body = f"""{declarations} int t = threadIdx.x; a[t] = data[t]; __syncthreads();
    ((float4*) (b + {shift}))[t] = make_float4(a[2 - t], 0, 0, 0);"""
    source = cuda(body, threads="3, 128")
    assert rules(source) == [("warning", "misaligned-access")] * is_off


def test_an_instruction_takes_only_its_own_kind_of_memory():
    body = """
    __shared__ __align__(16) float s[128];
    float own[4];
    unsigned address = __cvta_generic_to_shared(s + 4 * threadIdx.x);
    asm("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(address), "l"(data));
    asm("cp.async.wait_all;");
    asm("st.shared.f32 [%0], 0;" :: "l"(data + threadIdx.x)); // error invalid-address-space: `data` is in global
    data[1] = __ldg(s + 4 * threadIdx.x); // error invalid-address-space: `__ldg` takes global memory
    atomicAdd(own, 1.f); // error invalid-address-space: `own` is private
    """
    check(cuda(body), ".cu")

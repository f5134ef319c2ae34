"""What kernels take from PyTorch, CUB and the standard library."""

import pytest

from lowered import cuda, index
from support import analyse, check, faults, statuses

TORCH = "#include <torch/extension.h>\n"


def test_a_dispatch_macro_instantiates_each_type():
    source = f"""{TORCH}
    #define OURS(...) AT_DISPATCH_CASE(at::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(torch::kBFloat16, __VA_ARGS__)
    template <class T> __global__ void a(T* p) {{ at::acc_type<T, true> sum = p[0]; }}
    template <class T> __global__ void b(T* p) {{ CUDA_KERNEL_LOOP(i, 9) p[i] = 0; }}
    void f(torch::Tensor x) {{
      AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBool, x.scalar_type(), "a", ([&] {{
        a<scalar_t><<<1, C10_WARP_SIZE>>>(x.data_ptr<scalar_t>());
      }}));
      AT_DISPATCH_SWITCH(x.scalar_type(), "b", OURS([&] {{ b<<<1, 32>>>(x.data_ptr<scalar_t>()); }}));
    }}"""
    names = ["a<f32>", "a<f64>", "a<f16>", "a<bool>", "b<f32>", "b<bf16>"]
    assert statuses(source, ".cu") == dict.fromkeys(names, "checked")


def test_a_check_on_the_host_bounds_the_kernels_arguments():
    kernel = """__global__ void k(int n) { __shared__ int s[4]; s[n > 5 ? 4 : 0] = 0; }%s
    void f(int n) { %s k<<<1, 1>>>(n); }"""
    check(TORCH + kernel % (" // error out-of-bounds", ""), ".cu")
    check(TORCH + kernel % ("", 'TORCH_CHECK(n < 4, "too large");'), ".cu")


def test_an_accessor_gives_addresses_at_the_users_line():
    source = f"""{TORCH}
    __global__ void k(torch::PackedTensorAccessor32<float, 3, torch::RestrictPtrTraits> a) {{
      __shared__ float s[32];
      auto row = a[blockIdx.x][0];
      if (threadIdx.x < a.size(2)) s[threadIdx.x] = row[threadIdx.x];
      a[0][1][threadIdx.x * 32] = 0; // warning uncoalesced-access
    }}"""
    check(source, ".cu", costs=True, workgroup_size=(32, 1, 1))


@pytest.mark.parametrize(
    ("type", "use"),
    [
        ("BlockReduce<float, 128>", "x = C(storage).Reduce(x, cub::Max{})"),
        ("BlockScan<float, 128, cub::BLOCK_SCAN_WARP_SCANS>", "C(storage).InclusiveSum(x, x)"),
        ("BlockLoad<float, 128, 4, cub::BLOCK_LOAD_TRANSPOSE>", "C(storage).Load(data, items)"),
        ("BlockStore<float, 128, 4, cub::BLOCK_STORE_WARP_TRANSPOSE>", "C(storage).Store(data, items)"),
    ],
)
def test_the_storage_of_a_collective_needs_a_barrier_between_uses(type, use):
    start = f"using C = cub::{type}; __shared__ typename C::TempStorage storage; "
    start += "float x = data[threadIdx.x], items[4] = {};"
    for between, mark in (("__syncthreads();", ""), ("", " // error missing-barrier")):
        check(cuda(f"{start}\n{use}; {between}\n{use};{mark}\n", "#include <cub/cub.cuh>", 128), ".cu")


def test_a_reduction_over_fewer_threads_reads_only_what_they_wrote():
    body = "float x = cub::BlockReduce<float, 1024>().Sum(data[0]%s); data[0] = x;%s\n"
    check(cuda(body % (", blockDim.x", ""), "#include <cub/cub.cuh>", 64), ".cu")
    check(cuda(body % ("", " // error uninitialized-read"), "#include <cub/cub.cuh>", 64), ".cu")


@pytest.mark.parametrize(
    "statement",
    [
        "glm::vec3 v = glm::normalize(glm::vec3(data[0])); data[1] = v.length();",
        "data[0] = apply(fmaxf, data[0]) + std::erfcinv(data[1]) + c10::cuda::compat::tanh(data[2]);",
        "__half_raw r; r.x = 1; __nv_fp8x2_storage_t q = __nv_cvt_float_to_fp8(0.f, __NV_SATFINITE, __NV_E4M3);",
        "union { int8_t bytes[2]; int16_t both; }; both = n; data[0] = bytes[0];",
        "gpuAtomicAdd(data, WARP_SHFL_XOR(data[0], 1));",
    ],
)
def test_arithmetic_that_cannot_touch_shared_memory_hides_nothing(statement):
    before = "template <class F> __device__ float apply(F f, float x) { return f(x, x); }"
    assert statuses(cuda(f"__shared__ int s[4]; s[threadIdx.x] = 0; {statement}", before), ".cu") == {
        "kernel": "checked"
    }


def test_a_library_function_that_is_given_shared_memory_is_reported():
    assert statuses(cuda("__shared__ int s[4]; thrust::fill(s, s + 4, 0);"), ".cu") == {"kernel": "partial"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("std::numeric_limits<uint8_t>::max() - t", [255, 254, 253, 252]),
        ("cuda::ceil_div(t, 2)", [0, 1, 1, 2]),
        ("cg::inclusive_scan(cg::tiled_partition<32>(cg::this_thread_block()), t)", [0, 1, 3, 6]),
        ("cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), t, cg::greater<int>())", [3, 3, 3, 3]),
    ],
)
def test_library_functions_that_compute_indices(value, expected):
    assert index(cuda(f"__shared__ int s[256]; int t = threadIdx.x; s[{value}] = 0;"), ".cu") == expected


def test_a_scan_with_a_callback_ends_in_a_barrier_of_its_own():
    head = "#include <cub/cub.cuh>\nstruct Carry { __device__ float operator()(float sum) { return sum; } };"
    body = """using C = cub::BlockScan<float, 128, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename C::TempStorage storage; float x = data[threadIdx.x]; Carry carry;
    for (int i = 0; i < 2; i++) C(storage).InclusiveSum(x, x, carry);"""
    check(cuda(body, head, 128), ".cu")


def test_a_launch_that_chooses_among_very_many_kernels_names_them_all():
    choices = "".join(
        f"if (a == {n}) {{ if (b < 3) f = (void*)k<{2 * n}>; if (b < 2) f = (void*)k<{2 * n + 1}>; }}"
        for n in range(40)
    )
    source = f"""template <int N> __global__ void k() {{ __shared__ float s[32]; s[threadIdx.x + N / 79] = 0; }}
    void go(int a, int b) {{ void* f = (void*)k<0>; {choices} cudaLaunchKernel(f, 1, 32, nullptr, 0, 0); }}"""
    analysis = analyse(source, ".cu")[1]
    assert len(analysis.statuses) == 80 and [each.rule for each in faults(analysis)] == ["out-of-bounds"]

from support import check

LINALG = """
#include <dx/linalg.h>
using namespace dx::linalg;
template <MatrixUseEnum U, int R = 16> using Tile = Matrix<ComponentType::F16, R, 16, U, MatrixScope::Wave>;
ByteAddressBuffer input;
RWByteAddressBuffer output;
groupshared vector<half, 4> tile[64];
[numthreads(32, 1, 1)]
"""
VULKAN = """
#include <vk/khr/cooperative_matrix.h>
using Tile = vk::khr::CooperativeMatrixAccumulator<half, vk::ScopeSubgroup, 16, 16>;
static const vk::CooperativeMatrixLayout ROWS = vk::CooperativeMatrixLayoutRowMajorKHR;
RWStructuredBuffer<half> data;
groupshared vector<half, 4> tile[64];
[numthreads(32, 1, 1)]
"""


def test_linalg_counts_bytes_in_buffers_and_components_in_groupshared():
    body = """void main() {
        Tile<MatrixUse::A> a = Tile<MatrixUse::A>::Load(input, 128, 32, MatrixLayout::RowMajor);
        a.Store(tile, 0, 16, MatrixLayout::RowMajor);
        a.Store(output, 64, 32, MatrixLayout::RowMajor); // error misaligned-access: multiple of 128
        GroupMemoryBarrierWithGroupSync();
        a = Tile<MatrixUse::A>::Load(tile, 0, 32, MatrixLayout::RowMajor); // error out-of-bounds
    }"""
    check(LINALG + body, ".hlsl")


def test_a_wave_matrix_may_not_have_an_optimal_layout():
    body = """void main() {
        Tile<MatrixUse::A>::Load(input, 0, 0, MatrixLayout::MulOptimal); // error invalid-matrix-layout: `MulOptimal`
    }"""
    check(LINALG + body, ".hlsl")


def test_linalg_products_must_fit():
    body = """void main() {
        Tile<MatrixUse::A> a = Tile<MatrixUse::A>::Splat(1);
        Tile<MatrixUse::B> b = a.Cast<ComponentType::F16, MatrixUse::B, true>();
        Tile<MatrixUse::Accumulator> sums = Multiply(a, b);
        sums.MultiplyAccumulate(a, Tile<MatrixUse::B, 8>::Splat(1)); // error matrix-type-mismatch: 8 rows
        sums.InterlockedAccumulate(output, 0, 32, MatrixLayout::RowMajor);
    }"""
    check(LINALG + body, ".hlsl")


def test_vulkan_matrices_count_the_elements_of_their_memory():
    body = """void main() {
        Tile sums = Tile::Load<ROWS>(data, 8, 16);
        sums = sums + Tile::Splat(1);
        sums.Store<ROWS>(vk::GetGroupSharedAddress(tile[0]), 4);
        sums = Tile::Load<ROWS>(vk::GetGroupSharedAddress(tile[0]), 4); // error missing-barrier
        sums.Store<vk::MemoryAccessMaskNone, ROWS>(data, 0, 17); // error misaligned-access: 34 bytes
    }"""
    check(VULKAN + body, ".hlsl")

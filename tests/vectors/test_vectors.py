import pytest

from lanewise.views.vectors import explain_product, products
from support import analyse, check, faults, fix, fixes_of

NON_OPTIMAL = "warning coopvec-non-optimal-matrix-layout"
HLSL = """
#include <dx/linalg.h>
using namespace dx::linalg;
ByteAddressBuffer weights; RWByteAddressBuffer sums;
static vector<half, 16> x;
#define AS_HALF(v) MakeInterpretedVector<DATA_TYPE_FLOAT16>(v)
#define MAIN [numthreads(32, 1, 1)] void main(uint id : SV_DispatchThreadID)
"""
SLANG = """
ByteAddressBuffer weights; RWByteAddressBuffer sums;
static CoopVec<half, 16> x;
static const CoopVecComponentType F16 = CoopVecComponentType.Float16;
#define MAIN [numthreads(32, 1, 1)] void main(uint id : SV_DispatchThreadID)
"""
GLSL = """#version 450
#extension GL_NV_cooperative_vector : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer B { uint weights[]; };
const int F16 = gl_ComponentTypeFloat16NV, OPTIMAL = gl_CooperativeVectorMatrixLayoutInferencingOptimalNV;
const int ROWS = gl_CooperativeVectorMatrixLayoutRowMajorNV;
coopvecNV<float16_t, 16> x;
"""
HEADS = {".hlsl": HLSL, ".slang": SLANG, ".comp": GLSL}

# The source, with a row-major layout and its stride as `%s`; those two; and what the fix makes of them.
ROUTES = {
    "a macro and an alias": (".hlsl", """
        #define LAYOUT %s
        using Layer = MatrixRef<DATA_TYPE_FLOAT16, 16, 16, LAYOUT>;
        MAIN { Layer layer = {weights, 0, %s}; x = Mul<half>(layer, AS_HALF(x)); }""",
        ("MATRIX_LAYOUT_ROW_MAJOR", "32"), ("MATRIX_LAYOUT_MUL_OPTIMAL", "0")),
    "a template argument": (".hlsl", """
        template <MatrixLayout L>
        void apply(MatrixRef<DATA_TYPE_FLOAT16, 16, 16, L> m) { x = Mul<half>(m, AS_HALF(x)); }
        MAIN { MatrixRef<DATA_TYPE_FLOAT16, 16, 16, dx::linalg::%s> m = {weights, 0, %s}; apply(m); }""",
        ("MATRIX_LAYOUT_COLUMN_MAJOR", "16 * 2"), ("MATRIX_LAYOUT_MUL_OPTIMAL", "0")),
    "a type that is written twice": (".hlsl", """
        void apply(MatrixRef<DATA_TYPE_FLOAT16, 16, 16, %s> m) { x = Mul<half>(m, AS_HALF(x)); }
        MAIN { MatrixRef<DATA_TYPE_FLOAT16, 16, 16, %s> m = {weights, 0, %s}; apply(m); }""",
        ("MATRIX_LAYOUT_ROW_MAJOR",) * 2 + ("32",), ("MATRIX_LAYOUT_MUL_OPTIMAL",) * 2 + ("0",)),
    "the compiler's builtin": (".hlsl", """
        MAIN { __builtin_MatVecMul(x, false, x, false, 8, weights, 0, 8, 16, 16, %s, false, %s); }""",
        ("0", "32"), ("dx::linalg::MATRIX_LAYOUT_MUL_OPTIMAL", "0")),
    "a thread's matrix, in a pixel shader": (".hlsl", """
        using Layer = Matrix<ComponentType::F16, 16, 16, MatrixUse::A, MatrixScope::Thread>;
        half4 shade(Layer layer) { return Multiply<half>(layer, x)[0]; }
        half4 main() : SV_Target { return shade(Layer::Load<MatrixLayout::%s>(weights, 0, %s)); }""",
        ("RowMajor", "32"), ("MulOptimal", "0")),
    "a handle that is assigned to a field": (".hlsl", """
        using Layer = Matrix<ComponentType::F16, 16, 16, MatrixUse::A, MatrixScope::Thread>;
        struct Network { Layer first; };
        MAIN { Network n; n.first = Layer::Load<MatrixLayout::%s>(weights, 0, %s); x = Multiply<half>(n.first, x); }""",
        ("ColMajor", "32"), ("MulOptimal", "0")),
    "a shader without its size": (".hlsl", """
        void main(uint id : SV_DispatchThreadID) { MatrixVectorMul(x, x, weights, 0, 64, %s); }""",
        ("MATRIX_LAYOUT_ROW_MAJOR",), ("MATRIX_LAYOUT_INFERENCING_OPTIMAL",)),
    "the positional spelling": (".hlsl", """
        void apply(uint layout) { dx::linalg::MatrixVectorMul(x, x, weights, 4, 3, layout); }
        MAIN { apply(dx::linalg::%s); }""",
        ("MATRIX_LAYOUT_ROW_MAJOR",), ("MATRIX_LAYOUT_INFERENCING_OPTIMAL",)),
    "a positional outer product": (".hlsl", """
        MAIN { dx::linalg::OuterProductAccumulate(x, x, sums, 0, %s, 64); }""",
        ("MATRIX_LAYOUT_COLUMN_MAJOR",), ("MATRIX_LAYOUT_TRAINING_OPTIMAL",)),
    "a generic and a constexpr parameter": (".slang", """
        CoopVec<half, 16> apply(ByteAddressBuffer from, constexpr CoopVecMatrixLayout layout) {
            return coopVecMatMul<half, 16>(x, F16, from, 0, F16, layout, false, 32);
        }
        struct Network<let L : CoopVecMatrixLayout> { ByteAddressBuffer from; void run() { x = apply(from, L); } }
        MAIN { Network<CoopVecMatrixLayout.%s>(weights).run(); }""",
        ("RowMajor",), ("InferencingOptimal",)),
    "a constant in GLSL": (".comp", """
        const int LAYOUT = %s;
        void main() { coopVecMatMulNV(x, x, F16, weights, 0, F16, 16, 16, LAYOUT, false, 32); }""",
        ("gl_CooperativeVectorMatrixLayoutColumnMajorNV",), ("gl_CooperativeVectorMatrixLayoutInferencingOptimalNV",)),
}  # fmt: skip


@pytest.mark.parametrize("route", ROUTES)
def test_the_layout_is_followed_and_switched(route):
    suffix, source, before, after = ROUTES[route]
    faulty, mended = (HEADS[suffix] + source % words for words in (before, after))
    engine, analysis = analyse(faulty, suffix)
    (finding,) = faults(analysis)
    assert finding.rule == "coopvec-non-optimal-matrix-layout"
    assert f"`{after[0].rpartition('::')[2]}`" in finding.message
    assert [related.span.text for related in finding.related] == [before[0]]
    assert not fixes_of(engine, analysis, finding)[0].safe
    assert fix(faulty, suffix)[1] == mended
    check(mended, suffix)


def test_a_layout_that_only_the_simulation_knows_is_reported():
    body = f"""MAIN {{
        uint layouts[2] = {{MATRIX_LAYOUT_INFERENCING_OPTIMAL, MATRIX_LAYOUT_ROW_MAJOR}};
        for (int i = 0; i < 2; i++) MatrixMul(x, x, weights, 0, 64, layouts[i]); // {NON_OPTIMAL}: ROW_MAJOR
        MatrixMul(x, x, weights, 0, 64, weights.Load(0));
    }}"""
    check(HLSL + body, ".hlsl")


def test_the_demands_of_direct3d():
    body = """
    template <DataType T, MatrixLayout L, bool Transposed = false> using Ref = RWMatrixRef<T, 16, 16, L, Transposed>;
    static const MatrixLayout OPTIMAL = MATRIX_LAYOUT_MUL_OPTIMAL, ROWS = MATRIX_LAYOUT_ROW_MAJOR;
    MAIN {
        Ref<DATA_TYPE_FLOAT16, OPTIMAL> offset = {sums, 64, 0}; // error misaligned-access: multiple of 128
        VectorRef<DATA_TYPE_FLOAT16> bias = {weights, 32}; // error misaligned-access: multiple of 64
        MulAdd<half>(offset, AS_HALF(x), bias);
        Ref<DATA_TYPE_FLOAT16, OPTIMAL> strided = {sums, 0, 32}; // error invalid-matrix-layout: needs 0
        Mul<half>(strided, AS_HALF(x));
        Ref<DATA_TYPE_FLOAT16, ROWS, true> transposed = {sums, 0, 32};
        Mul<half>(transposed, AS_HALF(x)); // error invalid-matrix-layout: cannot be transposed
        Ref<DATA_TYPE_FLOAT16, OPTIMAL> fine = {sums, 128 * id, 0};
        Mul<half>(fine, AS_HALF(x));
        OuterProductAccumulate(x, x, fine); // error invalid-matrix-layout: MATRIX_LAYOUT_OUTER_PRODUCT_OPTIMAL
        Mul<half>(fine, AS_HALF((vector<half, 8>)x)); // error matrix-type-mismatch: 16 columns
        Mul<float>(fine, AS_HALF(x)); // hint unsupported-shape: f32 result
        VectorAccumulate(x, sums, id * 32); // error misaligned-access: 32 bytes
        MatrixRef<DATA_TYPE_FLOAT16, 2048, 16, OPTIMAL> tall = {weights, 0, 0};
        Mul<half>(tall, AS_HALF(x)); // error unsupported-shape: at most 1,024
    }"""
    check(HLSL + body, ".hlsl")


def test_thread_scope_matrices():
    body = """
    template <ComponentEnum T, int K> using Layer = Matrix<T, 16, K, MatrixUse::A, MatrixScope::Thread>;
    MAIN {
        using Bytes = Layer<ComponentType::I8, 16>;
        using Wide = Layer<ComponentType::F16, 256>;
        Bytes bytes = Bytes::Load<MatrixLayout::MulOptimal>(weights, 0, 0);
        Multiply<int>(bytes, Convert<ComponentType::I8, ComponentType::F16>(x));
        Multiply<int>(bytes, MakeInterpretedVector<ComponentType::I8>((uint2)0)); // error matrix-type-mismatch: take 4
        vector<half, 256> wide = 0;
        Wide m = Wide::Load<MatrixLayout::MulOptimal>(weights, 0, 0);
        MultiplyAdd<half>(m, wide, x); // error unsupported-shape: 4 to 128
        OuterProduct<ComponentType::F16>(x, x).InterlockedAccumulate(sums, 64); // error misaligned-access: 128
        InterlockedAccumulate(sums, 64, x);
    }"""
    check(HLSL + body, ".hlsl")


def test_the_demands_of_vulkan():
    body = f"""
    shared uint staged[256];
    void main() {{
        coopVecMatMulAddNV(x, x, F16, weights, 64, F16, weights, 16, F16, 16, 16, OPTIMAL, true, 7);
        coopVecMatMulNV(x, x, F16, weights, 32, F16, 16, 16, OPTIMAL, false, 0); // error misaligned-access: 64
        coopVecMatMulNV(x, x, F16, weights, 0, F16, 16, 16, ROWS, false, // {NON_OPTIMAL}
            16); // error invalid-matrix-layout: less than the 32 of a row
        const int FP8 = gl_ComponentTypeFloatE4M3NV;
        coopVecMatMulNV(x, x, FP8, weights, 0, FP8, 16, 16, ROWS, false, 16); // error invalid-matrix-layout: e4m3
        coopVecMatMulNV(x, x, F16, weights, 0, F16, 8, 16, OPTIMAL, false, 0); // error matrix-type-mismatch: 8 rows
        coopVecReduceSumAccumulateNV(coopvecNV<int, 4>(1), weights, 0); // error unsupported-shape: s32
        coopVecLoadNV(x, weights, 8); // error misaligned-access
        coopVecStoreNV(x, staged, gl_LocalInvocationIndex * 32);
        coopVecLoadNV(x, staged, 0); // error missing-barrier
    }}"""
    check(GLSL + body)


def test_weights_in_shared_memory_are_not_passed_over():
    body = """
    shared uint staged[256];
    void main() {
        coopVecMatMulNV(x, x, F16, staged, 0, F16, 16, 16, OPTIMAL, false, 0); // error invalid-address-space: buffer
    }"""
    check(GLSL + body)


def test_slang_pointers_take_no_offsets():
    body = f"""
    uniform half *pointer;
    MAIN {{
        x = coopVecMatMulAdd<half, 16>(x, F16, pointer, F16, pointer, F16, // {NON_OPTIMAL}
            CoopVecMatrixLayout.RowMajor, false, 40); // error misaligned-access: 40 bytes
    }}"""
    check(SLANG + body, ".slang")


def test_a_derivative_written_by_hand_is_checked_where_it_runs():
    body = """
    CoopVec<half, N> layer<let N : int>(CoopVec<half, N> v, constexpr CoopVecMatrixLayout layout) {
        return coopVecMatMul<half, N>(v, F16, weights, 0, F16, layout, false, 0);
    }
    [BackwardDerivativeOf(layer)]
    void back<let N : int>(inout DifferentialPair<CoopVec<half, N>> v, constexpr CoopVecMatrixLayout layout,
                           CoopVec<half, N>.Differential d) {
        coopVecOuterProductAccumulate(d, v.p, sums, 0, 0, layout, F16); // error invalid-matrix-layout: TrainingOptimal
    }
    [Differentiable] CoopVec<half, 16> network(CoopVec<half, 16> v) {
        return layer<16>(v, CoopVecMatrixLayout.InferencingOptimal);
    }
    MAIN { var pair = diffPair(x); bwd_diff(network)(pair, x); }"""
    check(SLANG + body, ".slang")


@pytest.mark.parametrize(
    ("layout", "expected"),
    [("ROWS", "It takes bytes 64 to 815: 16 rows of 32 bytes, 48 apart."), ("OPTIMAL", "The layout is opaque")],
)
def test_hover(layout, expected):
    source = f"{GLSL}void main() {{ coopVecMatMulNV(x, x, F16, weights, 64, F16, 16, 16, {layout}, false, 48); }}"
    _, analysis = analyse(source)
    document = explain_product(*products(analysis.kernels))
    assert document.title == "product with a 16x16 f16 matrix in `weights`"
    assert expected in " ".join(document.blocks)

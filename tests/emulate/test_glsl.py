"""What the probe shaders cannot show: what has no defined result, what an H100 lacks, and formulas."""

import numpy as np
import pytest

import lanewise
from lanewise.emulate.library import FUNCTIONS
from lanewise.ir.functions import LIBRARY
from support import GLSL_HEAD, check, glsl

WIDE = "coopmat<float, gl_ScopeWorkgroup, 32, 32, gl_MatrixUseAccumulator>"
NUMBERS = np.arange(4, dtype=np.float32)


@pytest.fixture
def run(tmp_path):
    def run(source, lanes=32, size=1024, ignore=(), **args):
        path = tmp_path / "kernel.comp"
        path.write_text(glsl(lanes, source))
        return lanewise.run(path, grid=1, ignore=ignore, args={"data": np.zeros(size, np.float32), **args})["data"]

    return run


def test_the_emulator_has_each_function_of_the_library():
    assert FUNCTIONS.keys() == LIBRARY


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("(int(tid) - 6) % 3", "a remainder of a negative number"),
        ("subgroupShuffleUp(tid, 1)", "a shuffle from outside the subgroup"),
        ("subgroupShuffleXor(tid, 32)", "a shuffle from outside the subgroup"),
        ("subgroupShuffle(tid, tid + 1)", "a shuffle from outside the subgroup"),
        ("subgroupClusteredAdd(tid, 64)", "a cluster whose size"),
        ("ids.length()", "the length of a buffer that has no shape"),
        ("subgroupPartitionNV(tid).x", "subgroupPartitionNV"),
    ],
)
def test_a_number_that_is_not_defined_is_not_guessed(run, value, cause):
    with pytest.raises(lanewise.CannotRun, match=cause):
        run(f"void main() {{ data[tid] = float({value}); }}")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("bitfieldExtract(uint16_t(n), 0, 2)", -1),
        ("bitfieldExtract(n, 0, 2)", 3),
        ("bitfieldInsert(uint8_t(0), uint8_t(n), 7, 2)", 384),
        ("abs(uint8_t(n)) * uint8_t(200)", 51000),
        ("max(float16_t(n), 4097)", 4097),
        ("dot(i64vec2(n), i64vec2(1 << 24 | 1, -1 << 24))", 255),
        ("(n == 0 ? ivec2(1) : vec2(0.5)).x", 0.5),
    ],
)
def test_arguments_are_converted_as_glslang_converts_them(run, expression, value):
    source = f"void main() {{ uint n = ids[0]; data[0] = float({expression}); }}"
    assert run(source, 1, ids=np.array([255], np.uint32))[0] == value


def test_an_element_outside_a_layout_with_no_clamp_mode_is_not_guessed(run):
    source = f"""void main() {{
        {WIDE} m;
        tensorLayoutNV<2> whole = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 32, 32);
        coopMatLoadTensorNV(m, ids, 0, sliceTensorLayoutNV(whole, ids[0], 32, 0, 32));
        coopMatStoreTensorNV(m, data, 0, whole);
    }}"""
    assert not run(source, 128, ids=np.zeros(2048, np.uint32)).any()
    with pytest.raises(lanewise.CannotRun, match="outside a layout that has no clamp mode"):
        run(source, 128, ids=np.ones(2048, np.uint32))


def test_a_branch_that_only_chooses_may_test_what_nothing_wrote(run):
    source = """shared float s[32];
    void main() {
        if (tid < 16) s[tid] = tid;
        barrier();
        float read = s[ids[tid]], chosen;
        if (read > 3) chosen = 1; else chosen = 2;
        if (tid < p.n) data[tid] = chosen;
    }"""
    given = {"ids": np.arange(32, dtype=np.uint32), "ignore": ["uninitialized-read"]}
    assert run(source, n=16, **given)[:16].tolist() == [2] * 4 + [1] * 12
    with pytest.raises(lanewise.CannotRun, match="that nothing wrote"):
        run(source, n=17, **given)


def test_each_element_of_an_array_of_blocks_is_a_buffer(run):
    source = """layout(binding = 2) buffer Parts { float v[]; } parts[2];
    void main() { data[tid] = parts[tid & 1].v[tid] + parts[1].v.length(); }"""
    assert run(source, 4, 4, **{"parts[0].v": NUMBERS, "parts[1].v": np.tile(NUMBERS, 2) * 10}).tolist() == [
        8,
        18,
        10,
        38,
    ]
    with pytest.raises(lanewise.CannotRun, match="leaves the blocks of `parts`"):
        run(source, 4, 4, **{"parts[0].v": NUMBERS[:2], "parts[1].v": NUMBERS})


def test_coordinates_transposes_and_integer_reductions(run):
    found = run(
        """#extension GL_EXT_cooperative_matrix_maintenance1 : require
        #define WHOLE coopmat<int, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
        int add(const in int one, const in int other) { return one + other; }
        void main() {
            SUMS m;
            for (int i = 0; i < m.length(); i++) m[i] = dot(coopMatGetCoordinateEXT(m, i), vec2(2, 1));
            TILE(16, 16) turned;
            coopMatTransposeEXT(turned, m);
            WHOLE totals;
            coopMatReduceEXT(totals, WHOLE(SUMS(turned)), gl_CooperativeMatrixReduceColumnEXT, add);
            coopMatStore(SUMS(totals), data, 0, 16, ROWS);
        }""",
        size=256,
    )
    rows, columns = np.indices((16, 16))
    assert (found.reshape(16, 16) == (2 * rows + columns).T.sum(0)).all()


def test_a_function_is_called_once_for_each_element_of_a_small_matrix(run):
    source = """float counted(const in uint row, const in uint column, const in float value) {
        atomicAdd(ids[0], 1);
        return row * 8 + column;
    }
    void main() {
        coopmat<float, gl_ScopeWorkgroup, 8, 8, gl_MatrixUseAccumulator> m;
        coopMatPerElementNV(m, m, counted);
        coopMatStoreTensorNV(m, data, 0, setTensorLayoutDimensionNV(createTensorLayoutNV(2), 8, 8));
        barrier();
        if (tid == 0) data[64] = atomicAdd(ids[0], 0);
    }"""
    assert run(source, 128, 65, ["unsupported-shape"], ids=np.zeros(1, np.uint32)).tolist() == list(range(65))


def test_lanes_agree_on_a_reduction_whatever_they_put_in():
    source = """float larger(const in float one, const in float other) { return max(one, other); }
    void main() {
        SUMS m = SUMS(0), most;
        m[0] = data[tid];
        coopMatReduceNV(most, m, gl_CooperativeMatrixReduceRowAndColumnNV, larger);
        if (most[0] > 0) coopMatStore(m, data, 32, 16, ROWS);
    }"""
    check(glsl(32, source))


@pytest.mark.parametrize(
    ("view", "mark"), [(", createTensorViewNV(2, false, 1, 0)", ""), ("", "// error wrong-result")]
)
def test_a_formula_is_followed_through_tensor_layouts(view, mark):
    check(f"""{GLSL_HEAD}layout(local_size_x = 128) in;
    layout(binding = 2) buffer Left {{ float16_t A[]; }};
    layout(binding = 3) buffer Right {{ float16_t B[]; }};
    #define HALVES(use) coopmat<float16_t, gl_ScopeWorkgroup, 32, 32, gl_MatrixUse##use>
    // lanewise: grid 1
    // lanewise: shape A=32,32 B=32,32 data=32,32
    // lanewise: computes data[m,n] = A[m,k] * B[n,k]
    void main() {{
        tensorLayoutNV<2> whole = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 32, 32);
        HALVES(A) a;
        HALVES(B) b;
        coopMatLoadTensorNV(a, A, 0, whole);
        coopMatLoadTensorNV(b, B, 0, whole{view}); {mark}
        coopMatStoreTensorNV(coopMatMulAdd(a, b, {WIDE}(0)), data, 0, whole);
    }}""")

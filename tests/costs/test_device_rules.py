from pathlib import Path

import pytest

from lanewise.hardware.targets import load_target
from support import GLSL_HEAD, check, glsl

STORE = "void main() { coopMatStore(SUMS(0.0), data, 0, 16, ROWS); }"


def on(target, source, **settings):
    check(
        source.replace("#extension GL_NV_cooperative_matrix2 : require", ""),
        target=target and load_target(target),
        **settings,
    )


@pytest.mark.parametrize(
    ("target", "shape", "mark"),
    [
        (None, "16, 8", ""),
        ("nvidia-hopper", "16, 8", ""),
        ("amd-rdna3", "16, 8", "// error unsupported-shape: has no 16x8 f16 A matrix; it has 16x16"),
        (None, "16, 12", "// error unsupported-shape: No known device"),
        (None, "48, 48", "// warning unsupported-shape: flexible dimensions"),
        ("nvidia-ampere", "8, 16", "// warning unsupported-shape: its list is an estimate"),
        ("nvidia-cc1.3", "16, 12", ""),
        ("lavapipe", "8, 8", ""),
        ("lavapipe", "8, 24", "// warning unsupported-shape: flexible dimensions"),
        (None, "8, 8", "// hint unsupported-shape: only `lavapipe`"),
        (None, "8, 24", "// error unsupported-shape: No known device"),
    ],
)
def test_a_type_must_be_on_the_devices_list(target, shape, mark):
    on(target, glsl(64, f"""
        void main() {{
            TILE({shape}) a; {mark}
            coopMatLoad(a, data, 0, 64, ROWS);
        }}"""))  # fmt: skip


def test_types_that_each_exist_must_also_fit_one_product():
    on("nvidia-hopper", glsl(32, """
        void main() {
            TILE(16, 8) a = TILE(16, 8)(1.0);
            coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> b;
            coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> floats;
            coopmat<int, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> integers;
            floats = coopMatMulAdd(a, b, floats);
            integers = coopMatMulAdd(a, b, integers); // error unsupported-shape: 16x8x8 product of f16 by f16 into s32
        }"""))  # fmt: skip


def test_a_shape_from_a_default_is_a_warning_that_names_the_constant():
    on("amd-rdna3", glsl(64, """
        layout(constant_id = 0) const uint TK = 8;
        void main() {
            TILE(16, TK) a; // warning unsupported-shape: TK = 8
        }"""))  # fmt: skip


@pytest.mark.parametrize(
    ("target", "size", "mark"),
    [
        (None, "local_size_x = 64", ""),
        (None, "local_size_x = 48", "// error workgroup-size: size in x is 48"),
        (None, "local_size_x = 16, local_size_y = 2", "// error workgroup-size: multiple of the subgroup size, 32"),
        (None, "local_size_x = 64, local_size_y = 32", "// error workgroup-size: 2,048 lanes"),
        ("amd-rdna3", "local_size_x = 32", "// warning workgroup-size: unless the pipeline asks for subgroups of 32"),
    ],
)
def test_a_workgroup_must_be_whole_subgroups_within_the_limit(target, size, mark):
    main = STORE.replace("SUMS(0.0)", "TILE(16, 16)(0.0)")
    on(target, f"{GLSL_HEAD}layout({size}) in; {mark}\n{main}")


@pytest.mark.parametrize(("lanes", "mark"), [(128, ""), (96, "// error workgroup-size: one of 32, 64, 128, 256")])
def test_workgroup_scope_takes_listed_sizes_only(lanes, mark):
    main = STORE.replace("SUMS", "coopmat<float, gl_ScopeWorkgroup, 64, 64, gl_MatrixUseAccumulator>").replace(
        "16", "64"
    )
    check(f"{GLSL_HEAD}layout(local_size_x = {lanes}) in; {mark}\n{main}")


@pytest.mark.parametrize(
    ("target", "floats", "mark"),
    [
        ("nvidia-hopper", 12288 - 32, ""),
        ("nvidia-hopper", 12288, "// error shared-memory-limit: 49,280 bytes, but nvidia-hopper allows 49,152"),
        ("intel-xe-hpg", 15360, "// error shared-memory-limit: intel-xe-hpg allows 49,152"),
        (None, 16384 - 32, ""),
        (None, 65536, "// error shared-memory-limit: no known device"),
    ],
)
def test_the_arrays_in_use_must_fit_together(target, floats, mark):
    on(target, glsl(32, f"""
        shared float small[32], unused[100000];
        shared float large[{floats}]; {mark}
        void main() {{ small[tid] = 0.0; large[tid] = 0.0; }}"""))  # fmt: skip


@pytest.mark.parametrize(("warps", "mark"), [(1, ""), (2, "// error workgroup-size: 48 lanes")])
def test_cuda_minds_a_partial_warp_only_if_it_takes_part(warps, mark):
    check(f"""
        using namespace nvcuda::wmma;
        __global__ void fill(float* out) {{
            fragment<accumulator, 16, 16, 16, float> sums;
            if (threadIdx.x / 32 < {warps}) fill_fragment(sums, 0.0f);
        }}
        void launch(float* out) {{ fill<<<1, 48>>>(out); }} {mark}""", ".cu")  # fmt: skip


@pytest.mark.parametrize(
    ("target", "declaration", "dynamic", "mark"),
    [
        ("nvidia-ampere", "__shared__ float s[13000]", 0, "// error shared-memory-limit: more has to be dynamic"),
        (None, "__shared__ float s[13000]", 0, "// warning shared-memory-limit: sm_90a"),
        ("nvidia-ampere", "extern __shared__ float s[]", 120_000, ""),
        ("nvidia-ada", "extern __shared__ float s[]", 120_000, "// error shared-memory-limit: allows 101,376"),
    ],
)
def test_cuda_limits_static_and_dynamic_shared_memory_apart(target, declaration, dynamic, mark):
    on(target, f"""
        __global__ void fill() {{
            {declaration}; {mark}
            s[threadIdx.x] = 0;
        }}
        void launch() {{
            cudaFuncSetAttribute(fill, cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic});
            fill<<<1, 32, {dynamic}>>>();
        }}""", suffix=".cu")  # fmt: skip


@pytest.mark.parametrize(("k", "mark"), [(128, ""), (256, "// error unsupported-shape: Direct3D allows 4 to 128")])
def test_direct3d_bounds_the_inner_size(k, mark):
    check(f"""
        using namespace dx::linalg;
        [numthreads(32, 1, 1)] void main() {{
            Matrix<ComponentType::F16, 16, {k}, MatrixUse::A, MatrixScope::Wave> a; {mark}
        }}""", ".hlsl")  # fmt: skip


@pytest.mark.parametrize(("floats", "mark"), [(10240, ""), (10241, "// warning shared-memory-limit: (an estimate)")])
def test_a_dump_leaves_workgroup_scope_unchecked_and_borrows_its_reserve(floats, mark):
    target = load_target(str(Path(__file__).parents[1] / "hardware" / "measured" / "vulkaninfo-h100.txt"))
    check(glsl(128, f"""
        shared float s[{floats}]; {mark}
        void main() {{
            s[tid] = 0.0;
            coopMatStore(coopmat<float, gl_ScopeWorkgroup, 64, 64, gl_MatrixUseAccumulator>(0.0), data, 0, 64, ROWS);
        }}"""), target=target)  # fmt: skip

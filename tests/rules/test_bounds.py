import pytest

from support import analyse, check, cuda, faults, fix, glsl, statuses


def tile_kernel(declaration, count, rows, columns, offset, stride, mark=""):
    source = f"""
        shared {declaration};
        void main() {{
            for (uint i = tid; i < {count}; i += 32) s[i] = {declaration.split()[0]}(0);
            barrier();
            TILE({rows}, {columns}) m;
            coopMatLoad(m, s, {offset}, {stride}, ROWS); {mark}
        }}"""
    return glsl(32, source)


def test_a_tight_tile_is_clean_and_resolved():
    analysis = check(tile_kernel("float16_t s[128]", 128, 16, 8, 0, 8))
    assert (analysis.resolved, analysis.accesses) == (2, 2)


def test_an_overrun_gives_the_numbers_and_the_stride_that_fits():
    message = "Row 15 of this 16x8 tile ends at element 247; `s` has 128. With stride 8 it would fit."
    source = tile_kernel("float16_t s[128]", 128, 16, 8, 0, 16, f"// error out-of-bounds: {message}")
    check(source)
    assert fix(source)[0] == ["Change the stride to 8"]


def test_a_stride_in_components_is_put_in_the_arrays_unit():
    assert fix(tile_kernel("uvec4 s[48]", 48, 16, 16, 0, 24))[0] == ["Change the stride to 3"]


def test_an_offset_one_row_too_far():
    check(tile_kernel("f16vec2 s[128]", 128, 16, 16, 8, 8, "// error out-of-bounds: element 135"))


def test_a_load_may_broadcast_one_row():
    check(tile_kernel("float16_t s[16]", 16, 16, 16, 0, 0))


def test_offsets_and_strides_are_aligned_to_a_row_or_16_bytes():
    check(tile_kernel("float16_t s[512]", 512, 16, 16, 4, 16, "// error misaligned-access: byte 8"))
    check(tile_kernel("float16_t s[512]", 512, 16, 16, 0, 20, "// error misaligned-access: next legal stride is 24"))
    check(tile_kernel("float16_t s[512]", 512, 16, 16, 8, 24))


def test_an_offset_from_an_argument_asks_for_its_value():
    analysis = check(tile_kernel("float16_t s[512]", 512, 16, 16, "p.n", 16, "// hint needs-configuration: `p.n`"))
    assert (analysis.resolved, analysis.accesses) == (1, 2)


def test_a_value_that_is_set_resolves_it():
    source = tile_kernel("float16_t s[512]", 512, 16, 16, "p.n", 16, "// error out-of-bounds: element 519")
    check(source, values={"p.n": "264"})
    check(source + "\n// lanewise: set p.n=264")


def test_an_array_that_is_too_small_is_one_finding_and_grows():
    source = glsl(64, """
        shared float s[48];
        void main() {
            s[tid] = 1; // error out-of-bounds: Lane 63 writes element 63; `s` has 48
            barrier();
            data[tid] = s[63 - tid];
        }""")  # fmt: skip
    check(source)
    assert "s[64]" in fix(source)[1]


def test_two_loads_with_one_wrong_stride_are_mended_in_turn():
    twice = "coopMatLoad(m, s, 0, 16, ROWS);\n" * 2
    source = tile_kernel("float16_t s[128]", 128, 16, 8, 0, 16).replace("coopMatLoad(m, s, 0, 16, ROWS);", twice)
    assert len(faults(analyse(source)[1])) == 1
    check(fix(fix(source)[1])[1])


def test_inner_dimensions_and_private_arrays_are_checked():
    check(glsl(32, """
        shared float s[4][16];
        void main() {
            s[0][tid] = 1; // error out-of-bounds: In lane 31, this index is 31
            float sums[4];
            for (uint i = 0; i <= 4; ++i) sums[i] = 0; // error out-of-bounds: `sums` has 4
        }"""))  # fmt: skip


def test_a_guard_keeps_lanes_in_bounds_even_beside_a_test_on_data():
    check(glsl(64, """
        shared float s[32];
        void main() {
            if (tid < 32) s[tid] = 0;
            if (data[tid] > 0.0 && tid < 32) s[tid] = 1;
            barrier();
            data[tid] = tid < 32 ? s[tid] : 0.0;
        }"""))  # fmt: skip


def test_an_unsigned_index_wraps():
    check(glsl(32, """
        shared float s[32];
        void main() {
            s[tid] = 1;
            barrier();
            if (tid - 1 < 32) data[tid] = s[tid - 1];
            data[tid] = s[int(tid) - 1]; // error out-of-bounds: element -1
        }"""))  # fmt: skip


def test_a_ring_that_is_one_slot_short():
    check(glsl(32, """
        shared float s[2 * 32];
        void main() {
            for (uint k = 0; k < p.k; k += 32) s[k / 32 % 3 * 32 + tid] = 1; // error out-of-bounds
        }"""))  # fmt: skip


def test_a_loop_that_an_argument_bounds_overruns_only_if_it_is_large():
    source = glsl(32, """
        shared float s[128];
        void main() {
            for (uint i = tid; i < p.n; i += 32) s[i] = 1; // hint out-of-bounds: `p.n` is at most 128
        }""")  # fmt: skip
    check(source)
    assert analyse(source, assume=("p.n <= 128",))[1].findings == []


def test_an_overrun_that_takes_a_huge_bound_is_a_hint():
    check(glsl(32, """
        void main() {
            uint offsets[10], level = 0;
            for (; level < p.n; ++level) offsets[level] = level; // hint out-of-bounds: `p.n`
            ids[tid] = offsets[level - 1];
        }"""))  # fmt: skip


def test_the_last_trip_of_a_long_loop_is_run():
    check(glsl(32, """
        shared float s[32];
        void main() {
            for (uint k = 0; k < 1000000; ++k) {
                s[tid + k / 999999] = 1; // error out-of-bounds: element 32
                barrier();
            }
        }"""))  # fmt: skip


def test_a_global_index_fits_only_the_first_workgroup():
    check(glsl(32, """
        shared float s[32];
        void main() {
            s[gl_GlobalInvocationID.x] = 1; // warning out-of-bounds: workgroup x = 1
        }"""))  # fmt: skip


def test_an_index_from_data_is_unresolved_and_initializes():
    check(glsl(32, """
        shared float s[32];
        void main() {
            s[ids[tid]] = 1; // hint incomplete-analysis: a value loaded from `ids`
            barrier();
            data[tid] = s[tid];
        }"""))  # fmt: skip


def test_a_default_makes_a_fault_a_warning():
    source = glsl(64, """
        layout(constant_id = 0) const uint SIZE = 32;
        shared float s[SIZE];
        void main() {
            s[tid] = 1; // warning out-of-bounds: the default SIZE = 32
        }""")  # fmt: skip
    check(source)
    check(source.replace("warning out-of-bounds: the default SIZE = 32", "error out-of-bounds"), values={"SIZE": "32"})


def test_a_tensor_layout_is_followed_to_its_last_element():
    source = """
        shared float s[16 * 24];
        void main() {
            tensorLayoutNV<2> t = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 32, 24);
            coopMatStoreTensorNV(SUMS(0.0), s, 0, sliceTensorLayoutNV(t, 0, 16, 8, 16));
            barrier();
            coopMatStoreTensorNV(SUMS(0.0), s, 0, sliceTensorLayoutNV(t, 1, 16, 8, 16)); // error out-of-bounds: 407
        }"""
    check(glsl(32, source))


def test_bounds_that_data_sets_give_no_fault():
    check(glsl(32, """
        shared float s[40], stack[6];
        void main() {
            if (tid + 32 < uint(p.scale) * 16) s[tid + 32] = 1; // hint out-of-bounds: may well rule
            uint used = 0;
            if (tid != 0) return;
            for (uint depth = 1; depth > 0; --depth) { // hint incomplete-analysis: where this loop ends
                if (ids[used] > 1) { stack[used++] = 1; ++depth; } // hint out-of-bounds: the data keeps
            }
        }"""))  # fmt: skip


def test_a_table_of_offsets_in_shared_memory_is_followed():
    check(glsl(32, """
        shared uint starts[2]; shared float s[32];
        void main() {
            if (tid < 2) starts[tid] = tid * 17;
            barrier();
            s[starts[tid / 16] + tid % 16] = 1; // error out-of-bounds: Lane 31 writes element 32
        }"""))  # fmt: skip


def test_a_rotation_by_an_argument_is_checked_against_its_modulus():
    check(glsl(64, """
        shared float s[64], t[64];
        void main() {
            s[(tid + p.k) % 64] = 1;
            t[(tid + p.k) % 65] = 1; // warning out-of-bounds: element 64
        }"""))  # fmt: skip


def test_a_guard_on_the_index_itself_is_taken_to_its_edge():
    source = """
        shared float s[32];
        void main() {
            s[tid] = 1;
            barrier();
            if (p.n < 32) data[tid] = s[p.n];
            if (p.k <= 32) data[tid] = s[p.k]; // warning out-of-bounds: element 32
        }"""
    assert check(glsl(32, source)).resolved == 3


def test_a_counter_that_wraps_is_not_extended_past_its_end():
    check(glsl(32, """
        void main() {
            uint next = 0, recent[16];
            for (uint k = 0; k < p.k; ++k) {
                recent[next++] = k;
                next &= 15;
            }
        }"""))  # fmt: skip


def test_a_radius_that_the_host_limits_is_only_a_hint():
    _, analysis = analyse(glsl(32, """
        shared float s[40];
        void main() {
            s[tid] = 0; if (tid < 8) s[32 + tid] = 0;
            barrier();
            for (uint i = 0; i <= p.n; i++) data[tid] += s[tid + i];
        }"""))  # fmt: skip
    assert [(each.rule, each.severity.label) for each in analysis.findings] == [("out-of-bounds", "hint")]


def test_a_tree_whose_height_follows_a_count_in_the_data_is_only_a_hint():
    _, analysis = analyse(glsl(64, """
        shared uint s[129];
        shared uint count;
        void main() {
            s[tid] = 0; s[tid + 64] = 0;
            if (tid == 0) count = uint(data[0]);
            barrier();
            uint offset = 1;
            for (uint d = count / 2; d > 0; d /= 2) { barrier(); if (tid < d) data[tid] = s[tid]; offset *= 2; }
            data[tid] = s[offset];
        }"""))  # fmt: skip
    assert [each.severity.label for each in analysis.findings if each.rule == "out-of-bounds"] == ["hint"]


def test_a_private_array_that_data_reorders_is_not_taken_apart_at_every_write():
    analysis = check(cuda(32, """
        int heap[100];
        for (int i = 0; i < 100; i++) heap[i] = i;
        for (int i = 0; i < 30; i++) {
            if (out[tid + i] > heap[0]) { heap[(int)out[tid] & 63] = i; heap[1] = i; }
        }
        __shared__ float s[32];
        if (heap[2] > 5) s[tid] = 0;
    """), ".cu")  # fmt: skip
    assert analysis.kernels[0].simulation.steps < 1_000


@pytest.mark.parametrize(
    ("test", "severity", "status"), [("tid", "warning", "checked"), ("tid + n", "hint", "partial")]
)
def test_a_test_that_we_cannot_compute_excuses_only_what_it_can_see(test, severity, status):
    source = cuda(32, f"""
        __shared__ float s[32];
        if (erff({test}) < 0.5f) s[tid + (n == 3 ? 32 : 0)] = 0; // {severity} out-of-bounds
    """)  # fmt: skip
    check(source, ".cu")
    assert statuses(source, ".cu") == {"kernel": status}

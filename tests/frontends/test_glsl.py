import pytest

from lanewise.frontends import dispatch
from lowered import index, request, touched
from support import analyse, check, faults, glsl


def shader(body, before=""):
    return glsl(4, f"shared uint s[256];\n{before}\nvoid main() {{ uint i = tid; {body} }}")


@pytest.mark.parametrize(
    ("before", "body", "expected"),
    [
        ("", "s[(i) * (i) + 8 / (2u) * (i)] = 1;", [0, 5, 12, 21]),
        ("", "s[uint(-7 / 2 + 3) + uint8_t(i + 255u) % 16] = 1;", [15, 0, 1, 2]),
        ("", "s[uint(i > 0 ^^ i > 2)] = 1;", [0, 1, 1, 0]),
        ("", "s[010 + 0x10u + uint(2us) + uint(1.5hf)] = 1;", [27] * 4),
        ("", "uvec3 v = uvec3(i, uvec2(10, 20)); v.zx = v.xy; s[v.x + v.z] = 1;", [10, 11, 12, 13]),
        ("", "s[any(lessThan(uvec2(i, 9), uvec2(2))) ? clamp(i, 1u, 2u) : findMSB(i) + 7] = 1;", [1, 1, 8, 8]),
        ("", "s[subgroupBallotExclusiveBitCount(subgroupBallot(i != 1))] = 1;", [0, 1, 1, 2]),
        (
            "",
            "uint h, l; umulExtended(i, 1u << 31, h, l); s[bitfieldInsert(1u, h, 2, 1) + unpack8(512u).y] = 1;",
            [3, 3, 7, 7],
        ),
        ("", "s[uint(length(vec2(3, 4) * i))] = 1;", [0, 5, 10, 15]),
        ("", "s[subgroupExclusiveAdd(i) + subgroupShuffleXor(i, 1)] = 1;", [1, 0, 4, 5]),
        ("const uint[4] table = uint[](3, 2, 1, 0);", "s[table[i] * table.length()] = 1;", [12, 8, 4, 0]),
        ("const ivec2 steps[] = {ivec2(0, 1), {2, 3}};", "s[steps[i & 1].y] = 1;", [1, 3, 1, 3]),
        ("struct P { uint a; uint b[2]; };", "P q = P(i, uint[2](5, 6)); q.b[1] += q.a; s[q.b[1]] = 1;", [6, 7, 8, 9]),
        ("uint f(uint x) { return 1; } uint f(float x) { return 2; }", "s[f(i) + 10 * f(0.5)] = 1;", [21] * 4),
        ("uint f(uint x) { if (x > 1) return 9; return x; }", "s[f(i)] = 1;", [0, 1, 9, 9]),
        ("void f(out uint a, inout uint b) { a = b++; }", "uint a = 0, b = 4; f(a, b); s[a * b] = 1;", [20] * 4),
        ("uint calls = 1; void f() { calls *= 2; }", "f(); f(); s[calls] = 1;", [4] * 4),
        ("", "uint a = 0; switch (i) { case 0: a++; case 1: a += 2; break; default: a = 9; } s[a] = 1;", [3, 2, 9, 9]),
        ("", "uint a = 0; switch (2) { case 2: if (i > 1) break; a = 5; } s[a] = 1;", [5, 5, 0, 0]),
        ("", "uint a = 0; do { if (i == 2) continue; a = i; } while (false); s[a] = 1;", [0, 1, 0, 3]),
        ("", "uint a = 0; [[unroll]] for (;; a++) { if (a < i) continue; break; } s[a] = 1;", [0, 1, 2, 3]),
        ("precision highp float; uint f(const in uint short) { return short; }", "s[f(i)] = 1;", [0, 1, 2, 3]),
    ],
)
def test_an_index_has_the_value_that_the_language_gives_it(before, body, expected):
    assert index(shader(body, before)) == expected


def test_only_the_bytes_that_are_named_are_touched():
    source = glsl(1, """
        struct Cell { vec3 a; float b[2]; };
        shared Cell cells[2];
        void main() { cells[1].a.yz = vec2(0); cells[1].b[1] += 1; cells[0].a.zx = vec2(0); }
    """)  # fmt: skip
    assert touched(source) == [
        ("store", 8, [36]),
        ("load", 4, [48]),
        ("store", 4, [48]),
        ("store", 4, [8]),
        ("store", 4, [0]),
    ]


def test_shared_blocks_alias():
    check(glsl(2, """
        shared Words { uint words[2]; };
        shared Halves { uint16_t halves[4]; } narrow;
        void main() {
            words[tid] = 1;
            ids[tid] = narrow.halves[3 - tid]; // error missing-barrier
        }
    """))  # fmt: skip


def test_a_buffer_reference_is_a_buffer_with_its_own_packing():
    source = glsl(32, """
        layout(buffer_reference) buffer Points;
        layout(buffer_reference, scalar) buffer Points { vec3 at[]; };
        layout(binding = 2) uniform Pointers { Points points; };
        void main() { points.at[tid] = vec3(0); }
    """)  # fmt: skip
    [kernel] = check(source).variants[0].kernels
    [[touch]] = kernel.simulation.touches.values()
    assert (touch.region.name, touch.address.array[:3].tolist()) == ("points", [0, 12, 24])


SPECIALIZED = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint LANES = 2;
layout(constant_id = 1) const uint STEP = 1;
shared uint s[64];
void main() { s[gl_LocalInvocationID.x * STEP + LANES] = 1; }
"""


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [2, 3]),
        ({"values": {"STEP": "4"}}, [2, 6]),
        ({"values": {"0": "3", "1": "0x2"}}, [3, 5, 7]),
        ({"values": {"LANES": "1"}}, [1]),
        ({"workgroup_size": (3, 1, 1)}, [3, 4, 5]),
    ],
)
def test_specialization_constants_are_set_by_name_or_id(settings, expected):
    assert index(SPECIALIZED, **settings) == expected


def test_a_push_constant_can_be_set():
    assert index(shader("s[i * p.n + p.k] = 1;"), values={"p.n": "2", "k": "1"}) == [1, 3, 5, 7]


def test_an_assumption_may_use_macros():
    source = glsl(32, "#define SIZE 64\nshared uint s[SIZE];\nvoid main() { if (p.n > SIZE) s[SIZE + tid] = 1; }")
    assert faults(analyse(source)[1])
    assert not faults(analyse(source, assume=("p.n <= SIZE",))[1])


def test_all_that_is_missing_is_named_in_one_finding():
    source = "#version 450\nlayout(local_size_x_id = 3) in;\nshared TYPE s[SIZE];\nvoid main() { s[0] = TYPE(f(1)); }"
    [finding] = dispatch.translate(request(source, ".comp")).findings
    assert finding.rule == "needs-configuration"
    assert {(missing.key, missing.name) for missing in finding.missing} == {
        ("set", "3"),
        *[("defines", name) for name in ("TYPE", "SIZE", "f")],
    }


def test_a_missing_header_matters_only_if_names_are_missing():
    source = glsl(1, '#include "sizes.glsl"\nshared uint s[%s];\nvoid main() { s[0] = 1; }')
    assert dispatch.translate(request(source % "4", ".comp")).findings == []
    [finding] = dispatch.translate(request(source % "SIZE", ".comp")).findings
    assert [(missing.key, missing.name) for missing in finding.missing] == [("include-dirs", "sizes.glsl")]


@pytest.mark.parametrize(
    ("barrier", "mark"),
    [
        ("subgroupBarrier()", ""),
        (
            "controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease)",
            "",
        ),
        (
            "controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease)",
            "// error missing-barrier",
        ),
        (
            "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsRelaxed)",
            "// error missing-barrier",
        ),
        ("groupMemoryBarrier()", "// error missing-barrier"),
    ],
)
def test_a_barrier_orders_what_its_arguments_say(barrier, mark):
    check(shader(f"s[i] = 1; {barrier};\nids[i] = s[3 - i]; {mark}\n"))


@pytest.mark.parametrize(
    ("extension", "spelling"),
    [
        ("GL_KHR_shader_subgroup_vote", "subgroupBarrier"),
        ("GL_KHR_memory_scope_semantics", "controlBarrier"),
        ("GL_X", ""),
    ],
)
def test_a_subgroup_barrier_is_spelled_with_what_the_file_enables(extension, spelling):
    source = f"#version 450\n#extension {extension} : enable\nlayout(local_size_x = 1) in;\nvoid main() {{}}"
    [program] = dispatch.translate(request(source, ".comp")).programs
    assert (program.dialect.subgroup_barrier or "").partition("(")[0] == spelling


def test_the_nv_spelling_counts_in_elements_of_the_array():
    check(glsl(32, """
        shared uvec4 s[31];
        void main() {
            fcoopmatNV<16, gl_ScopeSubgroup, 16, 16>[2] tiles;
            coopMatStoreNV(tiles[1], s, 0, 2, false); // error out-of-bounds
        }
    """))  # fmt: skip


def test_an_arm_that_constants_switch_off_is_not_counted():
    analysis = check(
        shader("const bool on = false; if (on) s[999] = 1; for (uint k = 0; k < 0; k++) s[k] = 1; s[i] = 1;")
    )
    assert (analysis.accesses, analysis.resolved) == (1, 1)


def test_a_per_element_function_meets_every_row():
    check(glsl(32, """
        shared float bias[15];
        float add(const in uint row, const in uint column, const in float x) {
            return x + bias[row]; // error out-of-bounds
        }
        void main() {
            if (tid < 15) bias[tid] = 0;
            barrier();
            SUMS sums = SUMS(0);
            coopMatPerElementNV(sums, sums, add);
        }
    """))  # fmt: skip


def test_a_tile_stays_inside_its_field_and_has_a_constant_layout():
    check(glsl(32, """
        struct Pair { float a[256]; float b[256]; };
        shared Pair pair;
        void main() {
            coopMatStore(SUMS(0), pair.a, 16, 16, ROWS); // error out-of-bounds
            coopMatStore(SUMS(0), data, 0, 16, int(p.flag)); // error invalid-matrix-layout
        }
    """))  # fmt: skip

import pytest
from msgspec.structs import replace

from lanewise.rules.relayout.proposals import realign
from lanewise.source.spans import apply_edits
from support import analyse, fixes_of, glsl

TRANSPOSE = """
    {declarations}
    void main() {{
        for (uint row = 0; row < 32; ++row) tile[{written}] = data[row * 32 + tid];
        barrier();
        for (uint row = 0; row < 32; ++row) data[row * 32 + tid] = tile[{read}]{more};
    }}"""


def transpose(declarations, written, read, more=""):
    return glsl(32, TRANSPOSE.format(declarations=declarations, written=written, read=read, more=more))


def fixes(source, suffix=".comp"):
    """For the first conflict: each fix, and the text that it gives, in which nothing may be found."""
    engine, analysis = analyse(source, suffix)
    conflict = next(each for each in analysis.findings if each.rule == "bank-conflict")
    found = [(fix, apply_edits(source, fix.edits)) for fix in fixes_of(engine, analysis, conflict)]
    for _, text in found:
        assert [each.message for each in analyse(text, suffix)[1].findings] == []
    return found


def changes(fix):
    return sorted({(edit.span.text, edit.text) for edit in fix.edits})


def test_two_dimensions_are_padded_or_swizzled():
    (pad, _), (swizzle, _) = fixes(transpose("shared float tile[32][32];", "row][tid", "tid][row"))
    assert (pad.title, pad.safe) == ("Pad rows of `tile` to 36: 32 to 4 wavefronts for 4 elements, +512 bytes", True)
    assert changes(pad) == [("32", "36")]
    assert swizzle.title == "Swizzle `tile` in 4-byte pieces: 32 to 4 wavefronts for 4 elements, +0 bytes"
    assert changes(swizzle) == [("row", "row ^ (tid & 31)"), ("tid", "tid ^ (row & 31)")]


def test_a_column_that_cannot_merge_is_padded_by_one():
    (pad, _), _ = fixes(
        transpose("shared float tile[32][32];", "row][tid", "tid][row").replace("< 32; ++row) data", "< 1; ++row) data")
    )
    assert pad.title == "Pad rows of `tile` to 33: 32 to 1 wavefronts, +128 bytes"


def test_no_layout_is_offered_that_costs_more_by_unmerging_other_accesses():
    source = glsl(32, """
        shared float tile[32][32];
        void main() {
            for (uint row = 0; row < 32; ++row) tile[row][tid] = data[row * 32 + tid];
            barrier();
            float sum = tile[tid][0];
            for (uint row = 0; row < ROWS_READ; ++row)
                for (uint i = 0; i < 32; ++i) sum += tile[row][i];
            data[tid] = sum;
        }""")  # fmt: skip
    # One column saves 31 wavefronts. Each row that is no longer merged loses 16.
    assert [fix.title.split()[0] for fix, _ in fixes(source.replace("ROWS_READ", "1"))] == ["Pad", "Swizzle"]
    assert fixes(source.replace("ROWS_READ", "32")) == []


def test_a_padding_whose_division_hides_the_neighbours_is_not_taken_for_merged():
    [(pad, text), *_] = fixes(glsl(32, """
        shared float line[256];
        void main() {
            for (uint i = tid; i < 256; i += 32) line[i] = data[i];
            barrier();
            float sum = 0.0;
            for (uint i = 0; i < 8; ++i) sum += line[tid * 8 + i];
            data[tid] = sum;
        }"""))  # fmt: skip
    assert "8 to 4 wavefronts for 4 elements" in pad.title and "/ 32 * 4" not in text


@pytest.mark.parametrize(
    ("definitions", "expected"),
    [
        ("const uint PITCH = 32u;", ("32u", "36u")),
        ("#define PITCH 32 // floats\n", ("32", "36")),
        ("const uint N = 32;\n#define PITCH N\n", ("N", "(N + 4)")),
        ("const uint PAD = 0;\n#define PITCH (32 + PAD)\n", ("0", "4")),
    ],
)
def test_the_constant_that_sets_the_pitch_is_edited(definitions, expected):
    source = transpose(f"{definitions} shared float tile[32 * PITCH];", "row * PITCH + tid", "tid * PITCH + row")
    (pad, _), _ = fixes(source)
    assert (changes(pad), pad.safe) == ([expected], True)


def test_a_constant_that_also_reaches_the_data_is_left_alone():
    source = transpose("const uint N = 32; shared float tile[32 * N];", "row * N + tid", "tid * N + row", " / float(N)")
    (_, text), _ = fixes(source)
    assert "N = 32; shared float tile[32 * (N + 4)]" in text
    assert "tile[tid * (N + 4) + row] / float(N)" in text


def test_a_helper_is_edited_once():
    helper = "shared float tile[1024]; uint at(uint r, uint c) { return r * 32 + c; }"
    (pad, _), (swizzle, _) = fixes(transpose(helper, "at(row, tid)", "at(tid, row)"))
    assert changes(pad) == [("1024", "1152"), ("32", "36")]
    assert changes(swizzle) == [("c", "(c ^ (r & 31))")]


def test_a_matrix_load_gets_its_new_stride_and_no_swizzle():
    [(fix, text)] = fixes(glsl(32, """
        shared float16_t tile[16 * 64];
        void main() {
            for (uint i = tid; i < 1024; i += 32) tile[i] = float16_t(data[i]);
            barrier();
            TILE(16, 16) a;
            coopMatLoad(a, tile, 16, 64, ROWS);
        }"""))  # fmt: skip
    assert fix.title == "Pad rows of `tile` to 72: 32 to 4 wavefronts (estimated), +256 bytes"
    assert "tile[i + i / 64 * 8] =" in text and "coopMatLoad(a, tile, 16, 72, ROWS)" in text


def test_an_edit_that_changes_what_a_read_sees_is_not_offered():
    # The last index spills into the next row, so the pitch is part of the meaning.
    source = transpose(
        "const uint PITCH = 32; shared float tile[32 * PITCH];",
        "row * PITCH + tid",
        "tid * PITCH + row",
        " + tile[tid + 8]",
    )
    found = fixes(source)
    assert found and all("tile[tid + 8]" not in text for _, text in found)


def test_a_read_at_an_unknown_address_rules_out_every_fix():
    assert fixes(transpose("shared float tile[32][32];", "row][tid", "tid][row", " + tile[0][ids[tid]]")) == []


def test_padding_keeps_within_the_limit():
    [(fix, _)] = fixes(transpose("shared float tile[384][32];", "row][tid", "tid][row"))
    assert fix.title.startswith("Swizzle")


def test_a_constant_that_unsimulated_code_uses_is_only_edited_unsafely_and_last():
    declarations = "#define PITCH 32\nshared float tile[32][PITCH];\n#ifdef OTHER\nconst uint STEP = PITCH;\n#endif\n"
    (pad, _), _ = fixes(transpose(declarations, "row][tid", "tid][row"))
    assert (changes(pad), pad.safe) == ([("PITCH", "PITCH + 4")], True)


LDMATRIX = """
    __device__ half* at(half* tile, int row, int chunk, int pitch) { return tile + row * pitch + chunk * 8; }
    template <int PITCH> __global__ void fragments(const uint4* source, uint4* out) {
        __shared__ __align__(16) half tile[16 * PITCH + 64];
        *reinterpret_cast<uint4*>(at(tile, threadIdx.x % 16, threadIdx.x / 16, PITCH)) = source[threadIdx.x];
        __syncthreads();
        uint4 r;
        const unsigned address = __cvta_generic_to_shared(at(tile, threadIdx.x % 16, threadIdx.x / 16, PITCH));
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "r"(address));
        out[threadIdx.x] = r;
    }
    void launch(const uint4* source, uint4* out) { fragments<64><<<1, 32>>>(source, out); }"""


def test_ldmatrix_keeps_its_rows_whole_through_a_pointer_helper():
    *_, (swizzle, text) = fixes(LDMATRIX, ".cu")
    assert swizzle.title == "Swizzle `tile` in 16-byte pieces: 32 to 4 wavefronts, +0 bytes"
    assert "tile + row * pitch + ((chunk * 8) ^ ((row & 7) << 3))" in text


def test_a_fix_must_keep_the_meaning_of_every_instantiation():
    source = """
        template <int SHIFT> __global__ void transpose(float* data) {
            __shared__ float tile[33][32];
            for (int row = 0; row < 33; ++row) tile[row][threadIdx.x] = data[row * 32 + threadIdx.x];
            __syncthreads();
            const float* line = &tile[0][0];
            data[threadIdx.x] = tile[threadIdx.x][0] + line[threadIdx.x + SHIFT];
        }
        void launch(float* data) { transpose<0><<<1, 32>>>(data); }"""
    assert fixes(source, ".cu")
    assert not fixes(source.replace("(data); }", "(data); transpose<33><<<1, 32>>>(data); }"), ".cu")


def test_rows_can_be_padded_to_an_alignment():
    engine, analysis = analyse(glsl(32, """
        shared float16_t tile[16][17];
        void main() {
            for (uint i = tid; i < 256; i += 32) tile[i / 16][i % 16] = float16_t(data[i]);
            barrier();
            TILE(16, 16) a;
            coopMatLoad(a, tile[0], 0, 17, ROWS);
        }"""))  # fmt: skip
    [kernel] = analysis.kernels
    [touch] = kernel.simulation.touches[kernel.simulation.shared_accesses[-1]]
    analysis.findings[0] = replace(analysis.findings[0], propose=lambda: realign(kernel, touch, 16))
    [fix] = fixes_of(engine, analysis, analysis.findings[0])
    assert (fix.title, changes(fix)) == ("Change the pitch of `tile` from 17 to 24: +224 bytes", [("17", "24")])


@pytest.mark.parametrize("suffix", [".hlsl", ".slang"])
def test_hlsl_and_slang_are_fixed_alike(suffix):
    (pad, _), (swizzle, _) = fixes("""
        static const uint PITCH = 32;
        RWStructuredBuffer<float> data;
        groupshared float tile[32 * PITCH];
        uint at(uint r, uint c) { return r * PITCH + c; }
        [shader("compute")] [numthreads(32, 32, 1)] void main(uint3 id : SV_GroupThreadID) {
            tile[at(id.y, id.x)] = data[id.y * 32 + id.x];
            GroupMemoryBarrierWithGroupSync();
            data[id.y * 32 + id.x] = tile[at(id.x, id.y)];
        }""", suffix)  # fmt: skip
    assert (changes(pad), pad.safe) == ([("32", "33")], True)
    assert (changes(swizzle), swizzle.safe) == ([("c", "(c ^ (r & 31))")], True)

import random

import pytest

from lanewise.config.settings import Settings
from lanewise.engine import Engine
from lanewise.hardware.targets import load_target
from lanewise.source.files import FileStore
from support import analyse, check, fix

# Each piece of syntax stands beside an overrun that is only found if the piece is read rightly.
KERNEL = """
groupshared uint[8] tile;
{top}
[shader("compute")] [numthreads(1, 1, 1)]
void main(uint lane : SV_GroupIndex) {{
    var at : uint = 0;
    {body}
    tile[at] = 0; // error out-of-bounds: element 9
}}
"""
PIECES = [
    ("", "let four = 4; var five = 5; for (var i = 0; i < 1; i++) at = four + five;"),
    ("uint plus<let N : uint, T : IInteger>(T a) where T : IArithmetic { return a + N; }", "at = plus<4>(5);"),
    ("__generic<typename T, int N = 9> T get() { return N; }", "at = get<uint>();"),
    ("struct S<let N : int> { uint a; __init(uint b) { a = b; } uint f<int M>() { return a + N + M; } }",
     "at = S<2>(3).f<4>();"),
    ("struct S { static const int N = 4; static This make() { return { 5 }; } int a; }", "at = S.make().a + S.N;"),
    ("public enum Size { Eight = 8, Nine }", "at = (uint)Size.Nine;"),
    ("namespace net.deep { struct S { uint n; } }", "net.deep.S net = { 9 }; at = net.n;"),
    ("interface I { uint f(); } struct A : I { uint f() { return 9; } } uint g(I i) { return i.f(); }", "at = g(A());"),
    ("struct S { uint a; } extension S { uint twice() { return 2 * a; } }", "S s = { 4 }; at = s.twice() + 1;"),
    ("extension<T, let N : int> vector<T, N> { T last() { return this[N - 1]; } }", "at = uint2(1, 9).last();"),
    ("struct S { uint a; property b : uint { get { return a + 1; } set { a = newValue * 2; } } }",
     "S s; s.b = 1; s.b += 1; at = s.b;"),
    ("struct S { uint a[2]; __subscript(int i) -> uint { get { return a[i]; } set { a[i] = newValue + 1; } } }",
     "S s; s[1] = 8; at = s[1];"),
    ("func add(a : uint, inout b : uint) -> uint { b += a; return b; }", "add(9, at,);"),
    ("typealias Row<T> = Array<vector<T, 2>, 2>; typealias Pair = uint[2];",
     "Row<uint> r; Pair p; at = 7 + p.getCount();"),
    ("uint[2] both() { return { 1, 9 }; }", "uint[2][3] grid; grid[2] = both(); at = grid[2][1];"),
    ("uint length<let N : int>(uint[N] items) { return N; }", "uint items[9]; at = length(items);"),
    ("uint apply(functype(uint) -> uint f) { return f(4); }", "let five = 5; at = apply((uint a) => a + five);"),
    ("uint f(uint a) { return a; } namespace n { uint f() { return f(9); } }", "at = n::f();"),
    ("", "__target_switch { case hlsl: at = 1; break; case spirv: at = 9; break; default: at = 2; }"),
    ("struct Box<T> { T item; }", "Box<Box<vector<uint, 2>>> box; box.item.item = 36 >> 2; at = box.item.item.y;"),
    ("", "let pair = makeTuple(1.0, 9u); at = pair._1;"),
    ("static uint kept; Ref<uint> place() { return kept; }", "place() = 9; at = kept;"),
]  # fmt: skip


@pytest.mark.parametrize(("top", "body"), PIECES)
def test_is_read(top, body):
    check(KERNEL.format(top=top, body=body), ".slang")


def test_half_typed_code_is_no_crash():
    generator = random.Random(1)
    for top, body in PIECES * 6:
        source = KERNEL.format(top=top, body=body)
        cut = generator.randrange(len(source))
        _, analysis = analyse(source[:cut] + source[cut + generator.choice([1, 4, 1000]) :], ".slang")
        assert analysis.resolved <= analysis.accesses


def test_a_keyword_as_a_target_is_no_crash():
    assert analyse("void f() { __target_switch { case let: break; } }", ".slang")[1].accesses == 0


def analyse_files(texts, **settings):
    files = FileStore()
    files.overlay.update(texts)
    return Engine(files).analyse(next(iter(texts)), [Settings(**settings)])


def test_modules_keep_their_macros_and_their_entry_points():
    analysis = analyse_files(
        {
            "/app/main.slang": "#define SIZE 99\nimport util.tile_store;\n"
            "[numthreads(9)] void a(uint i : SV_GroupIndex) { put(i); }",
            "/lib/util/tile-store.slang": "module tile_store;\nimport util.tile_store;\n#define SIZE 8\n"
            "groupshared uint tile[SIZE];\npublic void put(uint i) { tile[i] = 0; }\n[numthreads(64)] void b() {}",
        },
        include_dirs=("/lib",),
    )
    (finding,) = analysis.findings
    assert (finding.rule, finding.span.file.path, finding.span.line) == (
        "out-of-bounds",
        "/lib/util/tile-store.slang",
        5,
    )
    assert [kernel.program.name for kernel in analysis.variants[0].kernels] == ["a"]


def test_a_second_reading_takes_neither_the_entry_points_of_modules_nor_their_problems_again(tmp_path):
    (tmp_path / "layers.slang").write_text("import absent; [numthreads(1, 1, 1)] void theirs() {}")
    (tmp_path / "a.slang").write_text("import layers; [numthreads(1, 1, 1)] void ours() {}")
    engine = Engine(files := FileStore())
    for is_again in (False, True):
        [variant] = engine.lowered(files.read(str(tmp_path / "a.slang")), [Settings()], is_again=is_again)
        assert [each.name for each in variant.translation.entries] == ["ours"]
        assert len(variant.translation.expansion.problems) == 1


def test_a_missing_module_is_named():
    check("import layers; // hint needs-configuration: layers.slang\n[numthreads(WIDTH)] void main() {}", ".slang")


def test_a_generic_entry_point_takes_its_values_from_the_settings():
    source = "groupshared uint tile[8]; [numthreads(N)] void main<let N : int>(uint i : SV_GroupIndex) { tile[i] = 0; }"
    check(f"{source} // hint needs-configuration: --set N=", ".slang")
    check(f"{source} // error out-of-bounds", ".slang", values={"N": "9"})


def test_every_use_of_an_atomic_is_atomic():
    check(
        """
        groupshared Atomic<uint> count;
        [numthreads(64)] void main() {
            count = 0; GroupMemoryBarrierWithGroupSync();
            count++; GroupMemoryBarrierWithGroupSync();
            count += count.load(); count.max(3);
        }
        """,
        ".slang",
    )


def test_a_barrier_goes_before_the_whole_of_a_rewritten_statement():
    source = """
    groupshared float[64] tile;
    [numthreads(64)] void main(uint i : SV_GroupIndex) {
        tile[i] = 0; var other : float = tile[63 - i];
    }"""
    assert "GroupMemoryBarrierWithGroupSync(); var other" in fix(source, ".slang")[1]


MATRICES = """
using namespace linalg;
typealias Tile<let Use : CoopMatMatrixUse> = CoopMat<half, MemoryScope.Subgroup, 16, 16, Use>;
typealias Sums = Tile<CoopMatMatrixUse.MatrixAccumulator>;
static const CoopMatMatrixLayout ROWS = CoopMatMatrixLayout.RowMajor;
RWByteAddressBuffer bytes;
groupshared uint4[32] tile;
[numthreads(32)]
"""


def test_matrices_count_components_in_a_byte_address_buffer_and_elements_in_an_array():
    body = """void main() {
        let sums = Sums.Load<ROWS>(bytes, 8, 16);
        sums.Store<ROWS>(tile, 0, 2);
        sums.Store<ROWS>(bytes, 4, 16); // error misaligned-access: byte 8
        GroupMemoryBarrierWithWaveSync();
        Sums.Load<ROWS>(__getAddress(tile[1]), 2); // error out-of-bounds
    }"""
    check(MATRICES + body, ".slang")


def test_a_shape_that_only_metal_has_is_reported_only_for_a_target():
    source = MATRICES + "void main() { CoopMat<float, MemoryScope.Subgroup, 8, 8, CoopMatMatrixUse.MatrixA> a; }"
    check(source, ".slang")
    check(f"{source} // error unsupported-shape", ".slang", target=load_target("nvidia-hopper"))


def test_matrix_arithmetic_and_tensor_layouts():
    body = """void main() {
        let a = Tile<CoopMatMatrixUse.MatrixA>(1.0);
        var sums = coopMatMulAdd<half, false>(a, Sums(2.0).Transpose(), Sums(0.0));
        sums = coopMatMulAdd<half, false>(a, a, sums); // error matrix-type-mismatch: use A
        TensorLayout<2, CoopMatClampMode.Undefined> layout;
        layout.Dimension(16, 16); // error discarded-result
        sums.MapElement((uint row, uint column, half x) => x * 2).Store(bytes, 0, layout.Dimension(16, 16));
    }"""
    check(MATRICES + body, ".slang")

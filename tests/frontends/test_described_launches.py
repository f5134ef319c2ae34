"""What `grid`, `shape`, `computes`, `set` and the host's own code make of `Program.launch`."""

import pytest

import spirv_support
from lanewise.config.description import described_by
from lanewise.config.document import Options
from lanewise.frontends.dispatch import translate
from lanewise.ir import nodes as ir
from lanewise.ir.validate import violations
from lowered import request
from support import check, glsl

GEMM = """
constexpr int TILE = 16;
__host__ __device__ int cdiv(int n, int d) { return (n + d - 1) / d; }
struct Extra { float4* bias; int count; };
__global__ void gemm(const half* A, const void* B, float* C, int M, int N, int K, int lda, float alpha, Extra e) {
    A += blockIdx.x; K -= 1; alpha *= 2;
    C[threadIdx.x] = alpha * K;
}
"""
CALL = "(A, B, C, M, N, K, lda, alpha, e)"
PARAMETERS = "half* A, half* B, float* C, int M, int N, int K, int lda, float alpha, Extra e"


def spelled(expr):
    match expr:
        case ir.Const(value) | ir.Argument(value):
            return str(value)
        case ir.Convert(operand):
            return spelled(operand)
        case ir.Binary(operator, _, left, right):
            return f"({spelled(left)}{operator}{spelled(right)})"
    return expr.function.name


def listed(exprs):
    return exprs and ",".join(map(spelled, exprs))


def translated(source, suffix=".cu", values=None, workgroup_size=None, **options):
    description = described_by(Options(**options))
    settings = {"values": values or {}, "description": description, "workgroup_size": workgroup_size}
    translation = translate(request(source, suffix, **settings))
    assert [each for program in translation.programs for each in violations(program)] == []
    return translation


def program(source, suffix=".cu", **options):
    translation = translated(source, suffix, **options)
    assert ([each.message for each in translation.findings], translation.refusals) == ([], [])
    [only] = translation.programs
    return only


def views(launch):
    return {view.name: f"{listed(view.sizes)}:{view.element.name}" for view in launch.views}


def hosted(body, parameters=PARAMETERS):
    return f"{GEMM}void host({parameters}) {{ {body} }}"


def test_sizes_are_expressions_over_the_arguments_as_the_kernel_starts():
    launch = program(
        GEMM + "#define TWICE 2",
        workgroup_size=(32, 1, 1),
        values={"N": "40"},
        grid="cdiv(N, TILE), M / blockDim.x",
        shape={"A": "M@lda,K", "B": "K,N:bf16", "C": ["M", "N"], "e.bias": "e.count * TWICE"},
        computes="C[m,n] = alpha * A[m,k] * B[k,n] + K * C[m,n]",
    ).launch
    assert listed(launch.grid) == "3,(M/32),1"
    assert views(launch) == {"A": "M,K:f16", "B": "K,40:bf16", "C": "M,40:f32", "e.bias": "(e.count*2):f32"}
    assert [listed(view.pitches) for view in launch.views] == ["lda,1", None, None, None]
    assert [type(term.scalars[0][1]) for term in launch.formula.terms] == [ir.Computed, ir.Argument]
    assert launch.is_declared and launch.formula.output.view is launch.views[2]


def test_a_pitch_that_is_left_out_is_dense():
    [view] = program(GEMM, workgroup_size=(32, 1, 1), shape={"A": "2,M@lda,K"}).launch.views
    assert listed(view.pitches) == "(M*lda),lda,1"


def test_the_hosts_launch_gives_the_grid_the_allocations_and_constant_floats():
    source = hosted(
        """half *A, *B = nullptr; float* C; Extra e; int K = 8; float alpha = 0.5f;
        CHECK(cudaMalloc((void**)&A, M * K * sizeof(half)));
        cudaMalloc(&B, 64); cudaMallocManaged(&C, 4 * other); cudaMalloc(&e.bias, 16);
        gemm<<<dim3(cdiv(N, 16), M), 32>>>(A, B + 1, C, M, N, K, M, alpha, e);""",
        "int M, int N, int other",
    )
    launch = program(source).launch
    assert listed(launch.grid) == "(((N+16)-1)/16),M,1" and not launch.is_declared
    assert {region.name: spelled(size) for region, size in launch.allocations.items()} == {
        "A": "((M*8)*2)",
        "e.bias": "16",
    }
    launch = program(source, values={"N": "40", "M": "3"}, shape={"C": "lda"}, computes="C[i] = alpha").launch
    assert listed(launch.grid) == "3,3,1" and views(launch) == {"C": "3:f32"}
    assert spelled(launch.formula.terms[0].scalars[0][1]) == "0.5"
    assert program(source, grid="7").grid == (7, 1, 1)
    assert views(program(source, shape={"C": "lda"}).launch) == {"C": "M:f32"}


def test_a_launch_whose_constants_are_overridden_gives_no_sizes():
    source = hosted(
        f"const int M = 32; cudaMalloc(&C, M); gemm<<<M / 16, 32>>>{CALL};", PARAMETERS.replace("int M,", "")
    )
    assert program(source).launch.allocations
    launch = program(source, values={"M": "64"}).launch
    assert (launch.grid, launch.allocations) == (None, {})


def test_one_allocation_that_is_passed_twice_is_one_binding():
    buffers = program(hosted(f"cudaMalloc(&A, 64); B = A; gemm<<<1, 32>>>{CALL};")).memory.buffers
    assert buffers[0].binding == buffers[1].binding != buffers[2].binding


@pytest.mark.parametrize(
    "declaration",
    [
        "int n = atoi(argv[1]);",
        "const int n = argc > 1 ? atoi(argv[1]) : 2048;",
        "int n = 2048; if (argc > 1) n = atoi(argv[1]);",
        'int n; scanf("%d", &n);',
        "int n = argc; { n = std::stoi(argv[1]); }",
    ],
)
def test_set_gives_a_host_variable_that_is_known_only_at_run_time(declaration):
    launch = f"cudaMalloc(&C, 4 * n); gemm<<<cdiv(atoi(argv[2]), 2) * 0 + 1, min(n, 1024)>>>{CALL};"
    source = hosted(declaration + launch, f"int argc, char** argv, {PARAMETERS}")
    given = program(source, values={"n": "96"})
    assert given.workgroup_size == (96, 1, 1) and listed(given.launch.allocations.values()) == "384"
    assert given.launch.grid is None, "the helper's own `n` is not the one that is set"
    assert "n" in translated(source).settable.names


def test_set_gives_a_launchers_parameter_and_not_a_constant():
    source = hosted(f"int blocks = 2; gemm<<<blocks, min(n, 1024)>>>{CALL};", f"int n, {PARAMETERS}")
    given = program(source, values={"n": "64", "blocks": "5"})
    assert (given.workgroup_size, given.grid) == ((64, 1, 1), (2, 1, 1))
    assert "blocks" not in translated(source).settable.names


def test_an_argument_can_be_set_to_an_expression_of_others():
    values = {"M": "lda + TILE", "lda": "K", "alpha": "-1e-2"}
    options = {"shape": {"A": "M,lda"}, "computes": "A[i,j] = alpha"}
    launch = program(GEMM, workgroup_size=(32, 1, 1), values=values, **options).launch
    assert views(launch) == {"A": "(K+16),K:f16"} and spelled(launch.formula.terms[0].scalars[0][1]) == "-0.01"
    launched = hosted(f"gemm<<<1, 32>>>{CALL.replace('K, lda', '8, 64')};")
    assert views(program(launched, values=values, **options).launch) == {"A": "24,8:f16"}
    shader = glsl(32, "void main() { data[0] = p.n; }")
    assert views(program(shader, ".comp", values={"n": "2 * p.k"}, shape={"data": "p.n"}).launch) == {
        "data": "(2*p.k):f32"
    }


@pytest.mark.parametrize("values", [{"M": "1.5"}, {"M": "nothing"}, {"M": "N", "N": "M"}, {"M": "N +"}, {"alpha": "N"}])
def test_a_value_that_does_not_suit_its_argument_is_asked_for_again(values):
    [finding] = translated(GEMM, workgroup_size=(32, 1, 1), values=values).findings
    assert finding.rule == "needs-configuration" and "set it to one" in finding.message


def test_glsl_names_blocks_and_knows_which_share_their_bytes():
    source = glsl(
        32,
        """layout(binding = 0) buffer Wide { uvec4 wide[]; };
        layout(set = 1, binding = 0) buffer Block { uint count; f16vec2 items[]; } block;
        layout(constant_id = 0) const float SCALE = 0.5;
        void main() { wide[gl_NumWorkGroups.x] = uvec4(0); }""",
    )
    shape = {"data": "p.n", "wide": "p.n:i8", "block.items": "p.n"}
    shader = program(source, ".comp", grid=[3, "p.k"], shape=shape, computes="data[i] = SCALE * p.scale * wide[i]")
    assert shader.grid == (3, None, 1)
    assert views(shader.launch) == {"data": "p.n:f32", "wide": "p.n:s8", "block.items": "p.n:f16"}
    assert [(each.region.binding, each.offset) for each in shader.launch.views] == [
        ((0, 0), 0),
        ((0, 0), 0),
        ((1, 0), 4),
    ]
    assert listed([value for _, value in shader.launch.formula.terms[0].scalars]) == "0.5,p.scale"


def test_a_constant_grid_holds_for_the_quick_run():
    source = glsl(64, "shared uint s[64];\nvoid main() { s[gl_GlobalInvocationID.x + gl_NumWorkGroups.y - 4] = 0; }")
    check(source, description=described_by(Options(grid="1,4")))


@pytest.mark.parametrize("suffix", [".hlsl", ".slang"])
def test_hlsl_and_slang_name_structured_and_byte_address_buffers(suffix):
    source = """
        [[vk::binding(1)]] StructuredBuffer<half4> a;
        [[vk::binding(1, 0)]] ByteAddressBuffer raw;
        RWStructuredBuffer<float> c : register(u0);
        cbuffer Sizes { uint n; uint m; float alpha; };
        [numthreads(32, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { c[id.x] = a[id.x].x; }"""
    shape = {"a": "n", "raw": "m:u8", "c": "n"}
    launch = program(source, suffix, values={"m": "2*n"}, grid="n/32", shape=shape, computes="c[i] = alpha*a[i]").launch
    assert views(launch) == {"a": "n:f16", "raw": "(2*n):u8", "c": "n:f32"} and listed(launch.grid) == "(n/32),1,1"
    assert launch.views[0].region.binding == launch.views[1].region.binding == (0, 1)
    assert "end its shape with one" in translated(source, suffix, shape={"raw": "n"}).findings[0].message


def test_slang_names_pointers_parameters_and_members():
    source = """
        struct Arguments { float* x; RWStructuredBuffer<int> y; uint n; };
        ParameterBlock<Arguments> p;
        [shader("compute")] [numthreads(32, 1, 1)]
        void main(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<half> z, uniform uint k) { p.y[id.x] = 1; }"""
    shader = program(source, ".slang", shape={"p.x": "p.n", "p.y": "k", "z": "k"})
    assert views(shader.launch) == {"p.x": "p.n:f32", "p.y": "k:s32", "z": "k:f16"}
    assert [region.name for region in shader.memory.buffers].count("p.y") == 1


def spirv(names=""):
    return spirv_support.module(
        notes=f"""{names}
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 2
        OpDecorate %floats ArrayStride 4""",
        types="""
        %floats = OpTypeRuntimeArray %float
        %block = OpTypeStruct %floats
        %to_block = OpTypePointer StorageBuffer %block
        %buffer = OpVariable %to_block StorageBuffer
        %sizes = OpTypeStruct %uint %float
        %to_sizes = OpTypePointer PushConstant %sizes
        %p = OpVariable %to_sizes PushConstant""",
    )


def test_spirv_names_a_buffer_by_its_debug_name_or_its_binding():
    named = spirv('OpName %buffer ""\nOpMemberName %block 0 "x"\nOpMemberName %sizes 0 "n"\nOpMemberName %sizes 1 "a"')
    module = program(named, ".spvasm", grid="2,p.n", shape={"x": "p.n + 1"}, computes="x[i] = p.a * x[i]")
    assert (module.grid, views(module.launch)) == ((2, None, 1), {"x": "(p.n+1):f32"})
    launch = program(
        spirv(), ".spvasm", values={"push0": "8"}, shape={"binding2": "push0", "set0.binding2": "4:i8"}
    ).launch
    assert views(launch) == {"binding2": "8:f32", "set0.binding2": "4:s8"} and launch.views[0].region.binding == (0, 2)
    assert "Did you mean `binding2`?" in translated(spirv(), ".spvasm", shape={"binding3": "4"}).refusals[0].message
    assert program("; lanewise: grid 5\n" + spirv(), ".spvasm").grid == (5, 1, 1)


TWO = """
// lanewise: grid 2
// lanewise: shape x=n, 4 y=n
// lanewise: computes y[i] = x[i,j]
__device__ int helper() { return 0; }
__global__ void first(float* x, float* y, int n) {}
#if 0
// lanewise: grid 9
#endif
__global__ void second(float* x, float* z, int n) {}
"""


def test_comments_describe_the_next_kernel_and_settings_win_over_them():
    first, second = translated(TWO, workgroup_size=(32, 1, 1)).programs
    assert views(first.launch) == {"x": "n,4:f32", "y": "n:f32"} and first.launch.formula.place.line == 4
    assert not second.launch.is_declared
    first, second = translated(TWO, workgroup_size=(32, 1, 1), shape={"x": "n,8"}).programs
    assert (views(first.launch)["x"], first.grid, second.launch.is_declared) == ("n,8:f32", (2, 1, 1), True)


def test_a_description_whose_names_a_kernel_lacks_is_meant_for_another():
    translation = translated(TWO, workgroup_size=(32, 1, 1), grid=3, shape={"z": "n"})
    assert [each.grid[0] for each in translation.programs] == [2, 3]
    assert (translation.findings, translation.refusals) == ([], [])


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("grid 0", "not a positive integer"),
        ("grid p.n / 0", "divides by zero"),
        ("grid 4 - 5", "`4 - 5` is -1"),
        ("grid gl_WorkGroupID.x", "arguments and constants alone"),
        ("grid ids[0]", "arguments and constants alone"),
        ("grid p.scale", "not an integer"),
        ("grid p.nn", "no argument or constant `p.nn`. Did you mean `p.n`?"),
        ("grid k", "Did you mean `p.k`?"),
        ("grid p.n p.k", "not an expression"),
        ("shape data", "a shape is `NAME="),
        ("shape date=4", "no buffer `date`. Did you mean `data`?"),
        ("shape p.n=4", "no buffer `p.n`"),
        ("computes ids[i] = 1", "`ids` is in the formula, and has no shape"),
        ("computes data[i] = 1", "has 2 sizes"),
        ("computes data[i,j] = data[j,i]", "`j` has 8 values in `data` and 4"),
        ("computes data[i,j] = ids", "`ids` is not a number"),
    ],
)
def test_a_bad_comment_is_an_error_there(comment, message):
    source = glsl(32, f"// lanewise: shape data=4,8\n// lanewise: {comment}\nvoid main() {{}}")
    [finding] = translated(source, ".comp").findings
    assert (finding.rule, finding.span.text) == ("unused-setting", f"// lanewise: {comment}")
    assert message in finding.message


def test_a_comment_needs_a_kernel_below_it():
    check(glsl(32, "void main() {}\n// lanewise: grid 1 // error unused-setting: no kernel follows"))

"""What later stages count on finding in the IR."""

import pytest

import spirv_support
from lanewise.frontends import dispatch
from lanewise.ir import nodes as ir
from lanewise.ir.operations import MaskedExchange
from lanewise.ir.walk import walk
from lowered import cuda, index, request
from support import glsl


def program_of(source, suffix=".cu", **settings):
    [program] = dispatch.translate(request(source, suffix, **settings)).programs
    return program


def nodes_of(program, kind):
    return [node for node in walk(program.body) if isinstance(node, kind)]


def null_tests(program):
    return [node for node in nodes_of(program, ir.Unary) if node.operator == "nonnull"]


@pytest.mark.parametrize("test", ["data", "!data", "data == nullptr", "NULL != data", "data != 0", "data ? n : 0"])
def test_a_pointer_argument_is_tested_at_run_time(test):
    program = program_of(cuda(f"if ({test}) __syncthreads();"))
    [found] = null_tests(program)
    assert program.memory.find(found.operand.value).nullable


def test_a_pointer_in_a_struct_may_be_null_but_a_shared_array_is_not():
    source = """struct P { float* bias; };
    __global__ void k(P p) { __shared__ float s[4]; float* q = s; if (q && p.bias) __syncthreads(); }"""
    program = program_of(source, workgroup_size=(4, 1, 1))
    assert [program.memory.find(each.operand.value).name for each in null_tests(program)] == ["p.bias"]
    assert [each.nullable for each in (*program.memory.buffers, *program.memory.shared)] == [True, False]


@pytest.mark.parametrize(
    ("host", "values", "barriers"),
    [
        ("k<<<1, 4>>>(nullptr);", {}, 0),
        ("k<<<1, 4>>>(NULL);", {}, 0),
        ("k<<<1, 4>>>(0);", {}, 0),
        ("k<<<1, 4>>>(given);", {"bias": "0"}, 0),
        ("k<<<1, 4>>>(given);", {}, 1),
        ("float* own = nullptr; ALLOCATE(own); k<<<1, 4>>>(own);", {}, 1),
    ],
)
def test_a_null_argument_is_a_constant(host, values, barriers):
    source = f"__global__ void k(float* bias) {{ if (bias) __syncthreads(); }} void f(float* given) {{ {host} }}"
    assert len(nodes_of(program_of(source, values=values), ir.Barrier)) == barriers


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("n = __shfl_xor_sync(15, n, 1);", "__shfl_xor_sync"),
        ("n = __ballot_sync(15, n);", "__ballot_sync"),
        ("n = __match_any_sync(15, n);", "__match_any_sync"),
        ("n = __reduce_add_sync(15, n);", "__reduce_add_sync"),
        ('asm("shfl.sync.down.b32 %0, %0, 1, 31, 15;" : "+r"(n));', "shfl.sync"),
        ('asm("{ .reg .pred p; vote.sync.ballot.b32 %0, !p, 15; }" : "=r"(n));', "vote.sync"),
        ('asm("redux.sync.add.s32 %0, %0, 15;" : "+r"(n));', "redux.sync"),
    ],
)
def test_an_exchange_names_its_lanes(statement, name):
    [operation] = nodes_of(program_of(cuda(statement)), ir.Operation)
    assert (operation.subject, operation.operands[0].value) == (MaskedExchange(name), 15)


def test_the_active_mask_needs_no_check_and_a_warp_barrier_always_has_a_mask():
    program = program_of(cuda("n = __shfl_sync(__activemask(), n, 0); __syncwarp(); __syncwarp(3);"))
    assert nodes_of(program, ir.Operation) == []
    assert [each.participants.value for each in nodes_of(program, ir.Barrier)] == [0xFFFFFFFF, 3]


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("shfl.sync.bfly.b32 %0, %0, 1, 0x1f, -1", [1, 0, 3, 2]),
        ("shfl.sync.up.b32 %0, %0, 1, 0, -1", [0, 0, 1, 2]),
        ("shfl.sync.idx.b32 %0, %0, 1, 0x1e1f, -1", [1, 1, 3, 3]),
        ("redux.sync.add.s32 %0, %0, 15", [6, 6, 6, 6]),
    ],
)
def test_an_exchange_in_ptx_is_computed(instruction, expected):
    body = f'__shared__ int s[8]; int t = threadIdx.x; asm("{instruction};" : "+r"(t)); s[t] = 0;'
    assert index(cuda(body), ".cu") == expected


def test_the_grid_has_the_counts_that_the_launch_fixes():
    assert program_of("__global__ void k(int n) {} void f(int n) { k<<<dim3(n, 3), 4>>>(n); }").grid == (None, 3, 1)


@pytest.mark.parametrize(
    ("source", "suffix", "text"),
    [
        (cuda("constexpr int a = 8 / (1 / 2);"), ".cu", "8 / (1 / 2)"),
        (cuda("data[0] = A;", "constexpr int f(int d) { return 8 / d; } constexpr int A = f(0);"), ".cu", "8 / d"),
        (cuda("n %= 0;"), ".cu", "n %= 0"),
        (glsl(4, "const uint Z = 0, A = 8 / Z; shared uint s[A]; void main() { s[0] = 1; }"), ".comp", "8 / Z"),
        (spirv_support.module("%x = OpUMod %uint %lane %n0"), ".spvasm", "OpUMod"),
        (
            spirv_support.module(
                "%x = OpUMod %uint %lane %q\n%y = OpUDiv %uint %x %n0", "%q = OpSpecConstantOp %uint UDiv %n8 %n0"
            ),
            ".spvasm",
            "OpSpecConstantOp",
        ),
    ],
)
def test_a_division_by_zero_is_kept_with_its_place(source, suffix, text):
    divisions = [each for each in nodes_of(program_of(source, suffix), ir.Binary) if each.operator in "/%"]
    assert any(text in each.site.span.text for each in divisions if getattr(each.right, "value", None) == 0)

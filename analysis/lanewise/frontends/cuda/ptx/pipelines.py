"""mbarriers, bulk copies, proxy fences and the instructions of clusters."""

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import fixed
from lanewise.frontends.cuda import clusters, steps, warps
from lanewise.frontends.cuda.ptx.assembly import Assembly, not_modelled
from lanewise.frontends.cuda.ptx.syntax import Instruction
from lanewise.ir import build, pipelines
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Builtin, Expr
from lanewise.ir.pipelines import Queue
from lanewise.ir.types import S32, U32, U64

# Modes of a tensor copy that are not tiled, and what Blackwell adds.
_OTHER_MODES = ("im2col", "im2col_no_offs", "tile::gather4", "tile::scatter4", "cta_group::2", "cp_mask")


def _address(assembly: Assembly, instruction: Instruction, number: int) -> Expr:
    return storage.escape(assembly.address(instruction.operand(number)))


def _number(assembly: Assembly, instruction: Instruction, number: int) -> Expr:
    return assembly.read(instruction.operand(number), U32).expr


def mbarrier(assembly: Assembly, instruction: Instruction) -> None:
    lo, site, operation = assembly.lo, assembly.site, instruction.qualifiers[0] if instruction.qualifiers else ""
    is_relaxed = instruction.has("relaxed")
    if operation in ("arrive", "arrive_drop"):
        given = _number(assembly, instruction, 2) if len(instruction.operands) > 2 else ONE
        count, bytes = (ONE, given) if instruction.has("expect_tx") else (given, ZERO)
        token = steps.arrive(
            lo,
            site,
            _address(assembly, instruction, 1),
            count,
            bytes,
            drops=operation == "arrive_drop",
            is_relaxed=is_relaxed,
        )
        if instruction.operands[0] != "_":
            assembly.write(instruction.operands[0], token)
    elif operation in ("try_wait", "test_wait"):
        by_parity = instruction.has("parity")
        given = assembly.read(instruction.operand(2), U32 if by_parity else U64).expr
        assembly.write(
            instruction.operands[0],
            steps.wait(lo, site, _address(assembly, instruction, 1), given, by_parity=by_parity, is_relaxed=is_relaxed),
        )
    elif operation in ("expect_tx", "complete_tx"):
        operands = _address(assembly, instruction, 0), _number(assembly, instruction, 1)
        steps.emit(lo, site, pipelines.Transact, *operands, completes=operation == "complete_tx")
    elif operation == "init":
        steps.emit(lo, site, pipelines.Init, _address(assembly, instruction, 0), _number(assembly, instruction, 1))
    elif operation == "inval":
        steps.emit(lo, site, pipelines.Invalidate, _address(assembly, instruction, 0))
    else:
        not_modelled(assembly, instruction, f"`mbarrier.{operation}`")


def copy(assembly: Assembly, instruction: Instruction) -> None:
    """The forms of `cp` that are bulk, or that name an mbarrier."""
    lo, site = assembly.lo, assembly.site
    if not instruction.has("bulk"):
        steps.emit(
            lo, site, pipelines.ArriveAfterCopies, _address(assembly, instruction, 0), counts=instruction.has("noinc")
        )
    elif instruction.has("commit_group"):
        steps.emit(lo, site, pipelines.Commit, queue=Queue.STORES)
    elif instruction.has("wait_group"):
        steps.emit(lo, site, pipelines.WaitGroups, _number(assembly, instruction, 0), queue=Queue.STORES)
    elif instruction.has("prefetch"):
        return
    elif mode := instruction.among(*_OTHER_MODES, "inc", "dec"):
        not_modelled(assembly, instruction, f"a bulk copy with `.{mode}`")
    else:
        _bulk_copy(assembly, instruction)


def _bulk_copy(assembly: Assembly, instruction: Instruction) -> None:
    is_tensor, is_load = instruction.has("tensor"), instruction.has("mbarrier")
    after, reduction = 3 - is_tensor, warps.REDUCTIONS.get(instruction.among(*warps.REDUCTIONS) or "")
    completion = [_address(assembly, instruction, after)] if is_load else []
    if instruction.has("multicast"):
        clusters.require_size(assembly.lo, assembly.site)
        completion.append(_number(assembly, instruction, after + 1))
    ends = [_address(assembly, instruction, number) for number in (0, 1)]
    if not is_tensor:
        element = next(map(scalar_of, instruction.types), None)
        operands = *ends, _number(assembly, instruction, 2), *completion
        steps.emit(
            assembly.lo, assembly.site, pipelines.BulkCopy, *operands, reduction=reduction, element=element,
            is_between_blocks=not instruction.has("global"),
        )  # fmt: skip
        return
    written = instruction.operands[is_load].partition(",")[2].strip("[]{} \n").split(",")
    corner = build.make([assembly.read(each.strip(), S32).expr for each in written])
    operands = *(ends if is_load else ends[::-1]), corner, *completion
    steps.emit(assembly.lo, assembly.site, pipelines.TensorCopy, *operands, reduction=reduction)


def fence(assembly: Assembly, instruction: Instruction) -> None:
    """Others make no lane wait, and so order nothing that a barrier would not."""
    if instruction.has("proxy") and instruction.has("async") and not instruction.has("global"):
        steps.emit(assembly.lo, assembly.site, pipelines.ProxyFence)


def elect(assembly: Assembly, instruction: Instruction) -> None:
    leader, _, flag = (each.strip() for each in instruction.operand(0).partition("|"))
    warps.name_lanes(assembly.lo, assembly.site, "elect.sync", assembly.read(instruction.operand(1), U32))
    assembly.write(flag, steps.elect(assembly.lo, assembly.site))
    if leader != "_":
        assembly.write(leader, exchange(assembly.lo, "first", fixed(Builtin("lane"), U32)))


def map_address(assembly: Assembly, instruction: Instruction) -> None:
    address = assembly.read(instruction.operand(1), U64 if instruction.has("u64") else U32)
    assembly.write(
        instruction.operands[0],
        clusters.in_block(assembly.lo, assembly.site, address, _number(assembly, instruction, 2)),
    )

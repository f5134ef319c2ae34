"""Barriers, and exchanges between the lanes of a warp."""

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda import clusters, warps
from lanewise.frontends.cuda.ptx.assembly import Assembly
from lanewise.frontends.cuda.ptx.syntax import Instruction
from lanewise.ir import build
from lanewise.ir.build import ZERO, known
from lanewise.ir.nodes import Builtin, Conditional, Const, Expr
from lanewise.ir.pipelines import WARP
from lanewise.ir.types import BOOL, S32, U32, Scope

_SHUFFLES = {"idx": "shuffle", "bfly": "shuffle_xor", "up": "shuffle_up", "down": "shuffle_down"}
_LANE = build.convert(Builtin("lane"), U32, S32)


def barrier(assembly: Assembly, instruction: Instruction) -> None:
    lo, site = assembly.lo, assembly.site
    if instruction.has("cluster"):
        clusters.barrier(
            lo, assembly.site, "wait" if instruction.has("wait") else "arrive", is_relaxed=instruction.has("relaxed")
        )
    elif instruction.has("warp"):
        warps.barrier(lo, site, Scope.SUBGROUP, assembly.read(instruction.operand(0), U32).expr)
    else:
        operands = instruction.operands[1:-1] if instruction.has("red") else instruction.operands
        count = assembly.read(operands[1], U32).expr if len(operands) > 1 else None
        flag = (
            storage.snapshot(lo, assembly.read(instruction.operand(len(operands) + 1), BOOL).expr, BOOL)
            if instruction.has("red")
            else None
        )
        name = assembly.read(operands[0], U32).expr if operands else None
        warps.barrier(lo, site, Scope.WORKGROUP, count, "arrive" if instruction.has("arrive") else None, name)
        if flag is not None:
            assembly.write(
                instruction.operands[0], warps.tally(lo, instruction.among("and", "or") or "count", flag, "bar.red")
            )


def shuffle(assembly: Assembly, instruction: Instruction) -> None:
    """The last operand packs the mask of a lane's segment over a clamp."""
    _, (targets, source, *controls) = _unmasked(assembly, instruction, is_exact=True)
    if (mode := instruction.among(*_SHUFFLES)) is None or len(controls) != 2:
        assembly.unknown(instruction)
        return
    lo, (target, _, flag) = assembly.lo, (each.strip() for each in targets.partition("|"))
    given, packed = (storage.reusable(lo, assembly.read(each, S32)) for each in controls)
    width, (lane, is_inside) = _width(mode, known(packed)), _source_lane(mode, given.expr, packed.expr)
    if flag or width is None:
        is_inside = storage.snapshot(lo, is_inside, BOOL)
    if width is None:
        result = exchange(lo, "shuffle", assembly.read(source), build.choose(is_inside, lane, _LANE), Const(WARP))
    else:
        distance = build.convert(given.expr, S32, U32)
        result = exchange(lo, _SHUFFLES[mode], assembly.read(source), distance, Const(width))
    assembly.write(target, result)
    if flag:
        assembly.write(flag, Value(is_inside, BOOL))


def _width(mode: str, packed: int | None) -> int | None:
    """Where it clamps at the segment's end, as the intrinsics do."""
    width = WARP - ((packed or 0) >> 8 & 31)
    return None if packed is None or width & width - 1 or packed & width - 1 != (width - 1) * (mode != "up") else width


def _source_lane(mode: str, given: Expr, packed: Expr) -> tuple[Expr, Expr]:
    """And whether it is in range."""
    given, clamp, segment = (_bits("&", each, Const(31)) for each in (given, packed, _bits(">>", packed, Const(8))))
    first, within = _bits("&", _LANE, segment), build.unary("~", S32, segment)
    limit = _bits("|", first, _bits("&", clamp, within))
    if mode == "idx":
        lane = _bits("|", first, _bits("&", given, within))
    else:
        lane = _bits({"up": "-", "down": "+", "bfly": "^"}[mode], _LANE, given)
    return lane, _bits(">=" if mode == "up" else "<=", lane, limit)


def _bits(operator: str, left: Expr, right: Expr) -> Expr:
    return build.binary(operator, S32, left, right)


def vote(assembly: Assembly, instruction: Instruction) -> None:
    """Parts of a warp may vote at once, each under its own mask."""
    mask, operands = _unmasked(assembly, instruction, is_exact=True)
    if (mode := instruction.among("any", "all", "ballot")) is None or len(operands) != 2:
        assembly.unknown(instruction)
        return
    flag = assembly.read(operands[1], BOOL).expr
    if mask is None or known(mask) == (1 << WARP) - 1:
        assembly.write(operands[0], warps.vote(mode, flag))
        return
    votes = warps.vote("ballot", build.unary("!", BOOL, flag) if mode == "all" else flag).expr
    votes = build.binary("&", U32, votes, mask.expr)
    outcome = Value(build.binary("==" if mode == "all" else "!=", U32, votes, ZERO), BOOL)
    assembly.write(operands[0], Value(votes, U32) if mode == "ballot" else outcome)


def reduce(assembly: Assembly, instruction: Instruction) -> None:
    _, operands = _unmasked(assembly, instruction)
    mode = instruction.among(*warps.REDUCTIONS)
    if mode is None or len(operands) != 2 or not instruction.types or instruction.has("abs", "NaN"):
        assembly.unknown(instruction)
        return
    source = assembly.read(operands[1], instruction.types[-1])
    assembly.write(operands[0], exchange(assembly.lo, f"reduce_{warps.REDUCTIONS[mode]}", source))


def match(assembly: Assembly, instruction: Instruction) -> None:
    _, operands = _unmasked(assembly, instruction)
    if len(operands) != 2 or not instruction.types:
        assembly.unknown(instruction)
        return
    lo, (target, _, flag) = assembly.lo, (each.strip() for each in operands[0].partition("|"))
    value, cause = storage.reusable(lo, assembly.read(operands[1], instruction.types[-1])), "the result of `match`"
    peers, agree = warps.matched(lo, value, cause)
    if flag:
        assembly.write(flag, storage.obscured(lo, Value(agree, BOOL), cause, value, varying=True))
    result = Conditional(agree, peers, ZERO) if instruction.has("all") else peers
    assembly.write(target, storage.obscured(lo, Value(result, U32), cause, value, varying=True))


def _unmasked(
    assembly: Assembly, instruction: Instruction, *, is_exact: bool = False
) -> tuple[Value | None, list[str]]:
    """With `.sync`, the last operand is a mask. `is_exact`: the result is right whichever lanes run together."""
    instruction.operand(2 if instruction.has("sync") else 1)
    if not instruction.has("sync"):
        return None, instruction.operands
    mask = assembly.read(instruction.operands[-1], U32)
    warps.name_lanes(assembly.lo, assembly.site, f"{instruction.name}.sync", mask, is_exact=is_exact)
    return mask, instruction.operands[:-1]

"""DPP and `ds_swizzle`: shuffles whose sources a constant encodes."""

from collections.abc import Sequence

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import Intrinsic, constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.ir.nodes import Builtin, Conditional, Const, Expr, Extract

_ROW, _QUAD = 16, 4
_NO_SOURCE = -1


def _dpp_source(control: int, lane: int, wave: int) -> int | None:
    """None: no such control is known."""
    start, place, count = lane - lane % _ROW, lane % _ROW, control % _ROW
    if 0 <= control <= 0xFF:
        return _in_quad(control, lane)
    in_row = {0x100: place + count, 0x110: place - count, 0x120: (place - count) % _ROW, 0x150: count}
    in_row[0x160] = place ^ count
    if (source := in_row.get(control - count)) is not None:
        return start + source if 0 <= source < _ROW else _NO_SOURCE
    shifts = {0x130: lane + 1, 0x134: (lane + 1) % wave, 0x138: lane - 1, 0x13C: (lane - 1) % wave}
    others = {0x140: lane ^ 15, 0x141: lane ^ 7, 0x142: start - 1, 0x143: 31 if lane > 31 else _NO_SOURCE}
    source = (shifts | others).get(control)
    return _NO_SOURCE if source == wave else source


def _in_quad(control: int, lane: int) -> int:
    return lane - lane % _QUAD + (control >> 2 * (lane % _QUAD) & 3)


def _dpp(lo: Lowering, call: Call) -> Value:
    """A lane that the masks leave out keeps the old value. So does one with no source, unless a flag asks for 0."""
    first, lanes = int("update" in call.name), range(lo.subgroup_size)
    control, rows, quads, zeroes = (constant_at(lo, call, first + number) for number in range(1, 5))
    found = () if control is None else (_dpp_source(control, lane, len(lanes)) for lane in lanes)
    sources = [source for source in found if source is not None]
    if not sources or rows is None or quads is None or zeroes is None:
        return _unknown(lo, call, first)
    value = value_at(lo, call, first)
    old = value_at(lo, call, 0, value.type) if first else opaque(value.type, "a lane that DPP leaves as it was")
    old = storage.reusable(lo, old)
    moved = _moved(lo, value, [lane if source == _NO_SOURCE else source for lane, source in enumerate(sources)])
    filler = conversions.zero(value.type) if zeroes else old.expr
    result = _where([source != _NO_SOURCE for source in sources], moved, filler)
    are_written = [(rows >> lane // _ROW) & (quads >> lane % _ROW // _QUAD) & 1 for lane in lanes]
    return Value(_where(are_written, result, old.expr), value.type)


def _swizzle(lo: Lowering, call: Call) -> Value:
    """Within four lanes, or by three masks on the number of a lane among 32."""
    pattern, lanes = constant_at(lo, call, 1), range(lo.subgroup_size)
    if pattern is None or not 0 <= pattern <= 0x80FF:
        return _unknown(lo, call, 0)
    keep, put, flip = (pattern >> 5 * number & 31 for number in range(3))
    sources = [_in_quad(pattern, lane) if pattern >> 15 else lane & 32 | (lane & keep | put) ^ flip for lane in lanes]
    value = value_at(lo, call, 0)
    return Value(_moved(lo, value, sources), value.type)


def _unknown(lo: Lowering, call: Call, moved: int) -> Value:
    given = values(lo, call, moved + 1)
    return opaque(given[moved].type, f"the result of `{call.name}`", *given, varying=True)


def _by_lane(table: Sequence[int]) -> Expr:
    return Extract(Const(tuple(map(int, table))), Builtin("lane"))


def _moved(lo: Lowering, value: Value, sources: Sequence[int]) -> Expr:
    """Every lane takes part, whichever of them use the result."""
    return storage.snapshot(lo, exchange(lo, "shuffle", value, _by_lane(sources)).expr, value.type)


def _where(flags: Sequence[int], then: Expr, otherwise: Expr) -> Expr:
    return then if all(flags) else Conditional(_by_lane(flags), then, otherwise)


FUNCTIONS: dict[str, Intrinsic] = {
    **dict.fromkeys(("__builtin_amdgcn_mov_dpp", "__builtin_amdgcn_update_dpp"), _dpp),
    "__builtin_amdgcn_ds_swizzle": _swizzle,
}

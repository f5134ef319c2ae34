"""Instructions that do not move control."""

from typing import Any

from lanewise.frontends.spirv import library
from lanewise.frontends.spirv.computation import (
    LANE_SHARE,
    REPEATS_OPERANDS,
    Malformed,
    compute,
    conversion_of,
    unknown,
)
from lanewise.frontends.spirv.grammar import GLSL_SET, GRAMMAR, Op, opcodes
from lanewise.frontends.spirv.lower import matrices, places, roundings, subgroups, synchronization, tensors, vectors
from lanewise.frontends.spirv.lower.state import Handler, Lowering, Place, varying
from lanewise.frontends.spirv.module import BROKEN, Instruction
from lanewise.ir import build, inputs
from lanewise.ir.build import Typed, divides_by_zero
from lanewise.ir.nodes import FLOAT, Assume, Const, Convert, Expr, Opaque, Region, Unmodelled, Variable
from lanewise.ir.operations import Probe
from lanewise.ir.types import S64, Matrix, Pointer, Record, Scalar, Unknown, Vector

# What instructions of these classes give follows from their operands alone.
_UNIFORM_CATEGORIES = frozenset({"Arithmetic", "Bit", "Composite", "Conversion", "Relational_and_Logical"})
_UNIFORM = opcodes("Undef ImageQuerySize ImageQuerySizeLod ImageQueryLevels Image SampledImage")
_REPEATS = REPEATS_OPERANDS | library.CORE_PAIRS.keys()
# These make a matrix without other lanes' help, and those also put matrices into arrays and structures.
_PER_LANE = opcodes("CompositeInsert CompositeExtract Select Undef CopyLogical")
_MOVES = _PER_LANE | opcodes("CompositeConstruct CompositeConstructReplicateEXT")
_SPLIT_VECTORS = opcodes("CompositeConstruct Select Bitcast")


def lower_instruction(lo: Lowering, instruction: Instruction) -> None:
    opcode, type = instruction.opcode, lo.type
    if isinstance(type, Matrix):
        matrices.declare(lo, instruction.type)
    if opcode in _HANDLERS:
        _HANDLERS[opcode](lo, instruction.operands)
    elif isinstance(type, Matrix) and opcode not in _PER_LANE:
        matrices.perform(lo, instruction.operands)
    else:
        _compute(lo, instruction)
    if instruction is lo.unit.probed and _can_be_probed(lo, type):
        probed = lo.frame.operands[instruction.result] = lo.pin(places.value(lo, instruction.result))
        lo.operation(lo.site, Probe(), probed.expr)


def _can_be_probed(lo: Lowering, type: object) -> bool:
    if lo.unit.probes_variable:
        return isinstance(type, Scalar | Vector | Matrix)
    return isinstance(type, Scalar) and type.kind != "float"


def _compute(lo: Lowering, instruction: Instruction) -> None:
    opcode, type = instruction.opcode, lo.type
    if opcode not in _UNIFORM and instruction.category not in _UNIFORM_CATEGORIES:
        _not_modelled(lo, instruction.operands)
        return
    operands = [places.value(lo, each) if each.__class__ is str else each for each in instruction.operands]
    types = [type, *[each.type for each in operands if isinstance(each, Typed)]]
    expr: Expr | None = None
    what = f"the result of `{_name(lo)}`"
    if opcode not in _MOVES and any(isinstance(each, Matrix) for each in types):
        expr = varying(FLOAT if isinstance(type, Scalar) and type.kind == "float" else LANE_SHARE)
    elif not any(isinstance(each, Unknown) for each in types):
        if opcode in _REPEATS or (opcode in _SPLIT_VECTORS and _splits(opcode, types)):
            operands = [lo.pin(each) for each in operands]
        if conversion_of(opcode):
            operands = [roundings.prepared(lo, operands[0], type)]
        expr = compute(opcode, type, operands, lo.site)
        expr = expr or library.core(opcode, type, [each for each in operands if isinstance(each, Typed)], what)
    if expr is not None and divides_by_zero(expr.operand if isinstance(expr, Convert) else expr):
        lo.define_now(expr)  # Whether or not it is used.
        return
    lo.define(instruction.result, Typed(expr or unknown(type, operands, what), type))


def _splits(opcode: int, types: list[Any]) -> bool:
    """It takes a vector apart, or makes one from the pieces of a scalar."""
    return any(isinstance(each, Vector) for each in (types if opcode == Op.Bitcast else types[1:]))


def _name(lo: Lowering) -> str:
    return GRAMMAR.instructions[lo.instruction.opcode].names[0]


def _not_modelled(lo: Lowering, operands: list[Any], what: str = "", *, uniform: bool = False) -> None:
    """It may write whatever it is given a pointer to."""
    what = what or f"`{_name(lo)}`"
    given = [places.operand(lo, id) for id in operands if id.__class__ is str and lo.module[id].type]
    values = [lo.pin(each) for each in given if isinstance(each, Typed)]
    pointers = [each.expr for each in values if isinstance(each.type, Pointer)]
    exprs = tuple([each.expr for each in values])
    for target in (each for each in given if isinstance(each, Place)):
        if isinstance(target.root, Variable):
            places.store(lo, target, Typed(Opaque(exprs, f"the result of {what}", not uniform), target.type))
        elif not isinstance(target.root, Typed):
            pointers.append(places.address_of(lo, target))
    if pointers:
        lo.out.append(Unmodelled(site=lo.site, what=what, pointers=tuple(pointers)))
    if lo.instruction.result:
        cause = "loaded data" if lo.instruction.category == "Image" else f"the result of {what}"
        expr = unknown(lo.type, values, cause) if uniform else varying(cause, *exprs)
        lo.define(lo.instruction.result, Typed(expr, lo.type))


def _extended(lo: Lowering, operands: list[Any]) -> None:
    _, number, *ids = operands
    imported = lo.module.extended(lo.instruction)
    if imported != GLSL_SET:
        _not_modelled(lo, ids, f"an instruction of {imported}")
        return
    what = f"`{GRAMMAR.extended[GLSL_SET].get(number, number)}`"
    if number in library.EXTENDED_PAIRS and len(ids) == 2:  # The second result goes through a pointer.
        given, target = [lo.pin(places.value(lo, ids[0]))], places.place(lo, ids[1])
        first, second = library.pair(library.EXTENDED_PAIRS[number], [lo.type, target.type], given, what)
        places.store(lo, target, Typed(second, target.type))
        lo.define(lo.instruction.result, Typed(first, lo.type))
        return
    if any(isinstance(lo.declarations.type(lo.module[id].type), Pointer) for id in ids):
        _not_modelled(lo, ids, what, uniform=True)
        return
    given, cause = [places.value(lo, id) for id in ids], f"the result of {what}"
    given = [lo.pin(each) for each in given] if number in library.EXTENDED_PAIRS else given
    is_known = not any(isinstance(each.type, (Unknown, Matrix)) for each in given)
    expr = library.extended(number, lo.type, given, cause) if is_known else None
    lo.define(lo.instruction.result, Typed(expr or unknown(lo.type, given, cause), lo.type))


def _array_length(lo: Lowering, operands: list[Any]) -> None:
    *_, pointer, member = operands
    place = places.place(lo, pointer)
    block = lo.declarations.type(operands[0]) if len(operands) > 2 else place.type
    if not isinstance(block, Record):
        raise Malformed
    region, field = place.root if isinstance(place.root, Region) else None, block.fields[member]
    offset = None if region is None else build.binary("+", S64, places.offset_of(lo, place), Const(field.offset))
    lo.define(lo.instruction.result, Typed(inputs.length(region, offset, field.type, lo.type), lo.type))


def _texel_pointer(lo: Lowering, operands: list[Any]) -> None:
    """Images are not modelled, so an atomic on a texel touches nothing that we track."""
    lo.define(lo.instruction.result, Place(Variable("a texel", lo.type, escaped=True), lo.type))


def _assume(lo: Lowering, operands: list[Any]) -> None:
    lo.out.append(Assume(places.value(lo, operands[0]).expr))


def _expect(lo: Lowering, operands: list[Any]) -> None:
    lo.define(lo.instruction.result, places.value(lo, operands[0]))


def _broken(lo: Lowering, operands: list[Any]) -> None:
    if not lo.instruction.result and not lo.module.binary:
        raise Malformed  # It may be meant to step a counter or to merge a branch, so nothing after it can be believed.
    lo.out.append(Unmodelled(site=lo.site, what="an instruction that could not be read", anything=True, reported=True))


_HANDLERS: dict[int, Handler] = {
    **places.HANDLERS,
    **synchronization.HANDLERS,
    **subgroups.HANDLERS,
    **matrices.HANDLERS,
    **tensors.HANDLERS,
    **vectors.HANDLERS,
    **dict.fromkeys(opcodes("ArrayLength UntypedArrayLengthKHR"), _array_length),
    Op.ExtInst: _extended,
    Op.ImageTexelPointer: _texel_pointer,
    Op.AssumeTrueKHR: _assume,
    Op.ExpectKHR: _expect,
    BROKEN: _broken,
}

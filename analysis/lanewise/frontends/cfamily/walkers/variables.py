"""Declares variables and parameters, private and shared."""

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Class, Closure, Entity
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, places, storage
from lanewise.frontends.cfamily.values.operands import (
    FUNCTION_POINTER,
    Local,
    Memory,
    Operand,
    Punned,
    Value,
)
from lanewise.frontends.cfamily.walkers import (
    class_operators,
    deduction,
    destructors,
    expressions,
    inheritance,
    initializers,
    members,
    objects,
    tables,
)
from lanewise.ir import build
from lanewise.ir.layout import innermost, is_complete
from lanewise.ir.nodes import (
    Binary,
    Computed,
    Conditional,
    Const,
    Convert,
    Declare,
    Extract,
    Make,
    Opaque,
    Read,
    Region,
    Space,
    Stmt,
    Unary,
    Variable,
)
from lanewise.ir.operations import MatrixDeclared
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, Array, Matrix, Pointer, Record, Scalar, Type
from lanewise.ir.walk import walk

_FORMULA = {Computed, Const, Binary, Unary, Convert, Conditional, Make, Extract, Declare, Read}


def define(lo: Lowering, declared: Declared, *, is_global: bool = False, specifier: Node | None = None) -> Entity:
    """What the name of a variable stands for."""
    declared.is_global = is_global
    if declared.initializer is None:
        declared.type = deduction.completed(lo, declared.type, [], declared.node)
    if (special := lo.language.variable(lo, declared)) is not None:
        return special
    initializer, type = declared.initializer, declared.type
    if declared.is_reference and initializer is not None:
        is_listed = initializer.type in ("argument_list", "initializer_list") and initializer.named_child_count
        source = initializer.named_children[0] if is_listed else initializer
        return refer(lo, declared, places.chosen(lo, expressions.operand(lo, source)), lo.site(source))
    is_constant = "constexpr" in declared.qualifiers or (is_global and "const" in declared.qualifiers)
    value = None
    if initializer is not None and is_constant:
        effects, value = lo.apart(lambda: tables.initial_value(lo, type, initializer))
        value = _settled(lo, effects, value)
    elif initializer is not None:
        value = initializers.initial_value(lo, type, initializer)
    elif members.needs_construction(type):
        value = objects.fresh(lo, type, declared.node, zeroed=is_global or "static" in declared.qualifiers)
    is_literal = initializer is not None and initializer.type == "number_literal"
    if is_literal and not (is_constant or "const" in declared.qualifiers or declared.name in lo.frame.assigned):
        lo.unit.blank.add(declared.node.start_byte)
    if isinstance(matrix := innermost(type), Matrix):
        lo.operation(lo.site(specifier or declared.node), MatrixDeclared(matrix))
    return bind(lo, declared, value)


def _settled(lo: Lowering, effects: list[Stmt], value: Value) -> Value:
    """A constant such as `exp(1.0)` is left for the emulator to compute."""
    settled = evaluation.settle(effects, value)
    if not isinstance(settled.expr, Opaque) or settled.expr.operands or lo.is_host:
        return settled
    kinds = {node.__class__ for node in walk([*effects, value.expr])}
    if not kinds & {Computed, Read} or not kinds <= _FORMULA:
        return settled
    lo.out += effects
    return Value(build.hidden(value.expr, value.type, settled.expr.cause), value.type)


def bind(lo: Lowering, declared: Declared, value: Value | None) -> Operand:
    """Makes a variable, unless the name can stand for its first value."""
    place = declared.node.start_byte
    type = declared.type if value is None else value.type
    is_constant = "const" in declared.qualifiers or "constexpr" in declared.qualifiers
    if value is not None and isinstance(type, Closure):
        _note_lambda_copy(lo, value, declared.node)
    if value is not None and (build.is_plain(value.expr) or isinstance(type, Closure)):
        is_buffer = isinstance(type, Array) or (isinstance(value.expr, Const) and _has_array(type) and not lo.is_host)
        is_kept = not is_buffer and declared.name not in lo.frame.assigned
        if (is_constant or is_kept) and place not in lo.unit.doubts.assigned:
            if not is_constant and not lo.is_host:
                lo.doubts.writable.add(place)
            target = value.target and storage.pin(lo, value.target)
            assert target is None or isinstance(target, (Local, Punned))
            return Value(value.expr, type, value.region, target, value.indices, place)
    type = FUNCTION_POINTER if isinstance(type, Closure) else type
    variable = Variable(declared.name, type, read_only=is_constant)
    lo.out.append(Declare(variable, None if value is None else storage.escape(value)))
    if lo.is_host and lo.frame.callers:
        lo.declared_in[variable] = lo.frame.callers[-1]
    region = None
    if value is not None:
        region = None if place in lo.unit.doubts.multi_region else value.region
    return Local(type, variable, (), region, place, declared.defaults)


def _has_array(type: Type) -> bool:
    """So it is likely to be written through a pointer, and to learn that would take lowering again."""
    return isinstance(type, Record) and any(isinstance(part.type, Array) for part in type.fields)


def refer(lo: Lowering, declared: Declared, operand: Operand, site: Site) -> Operand:
    """Binds a reference."""
    type = declared.type
    # A number that is given for another type makes a temporary, as an `int` does for a `const dim3&`.
    is_made = isinstance(type, (Scalar, Record)) and isinstance(operand.type, Scalar)
    is_made |= type is BOOL and isinstance(operand.type, Pointer)
    is_other = isinstance(operand.type, Record | Pointer) and type is not operand.type
    if is_other and isinstance(type, Class) and not inheritance.is_base(type, operand.type):
        is_made = class_operators.is_made_from(lo, type, operand, declared.node)
    if is_made:
        destructors.note_temporary(lo, type, site)
    inheritance.note_reference(lo, operand.type, type, site)
    if "const" not in declared.qualifiers and not declared.takes_temporary:
        operand = places.chosen(lo, operand)
    if (isinstance(operand, Value) and operand.declaration is None) or (is_made and type != operand.type):
        copy = bind(lo, declared, conversions.convert(lo, places.load(lo, operand, site), type, site))
        if isinstance(copy, Local) and isinstance(operand, Value) and isinstance(operand.expr, Conditional):
            lo.copies.add(copy.variable)
        return copy
    return storage.pin(lo, operand, checked=not isinstance(operand.type, Array))


def shared(lo: Lowering, declared: Declared, key: object = None, *, size: int | None = None) -> Memory:
    """A variable in shared memory. Those with the same `key` are one region, which is as large as the largest."""
    type = declared.type
    size = type.size if size is None and is_complete(type) else size
    region = lo.region(
        key or (declared.node.start_byte, lo.scope.instances),  # Each instantiation has its own.
        lambda: Region(
            name=declared.name,
            space=Space.SHARED,
            type=type,
            size=size,
            site=lo.site(declared.node),
            dimensions=declared.dimensions,
            defaults=declared.defaults,
            initialized=declared.initializer is not None,
        ),
    )
    if region.size is not None and (size is None or size > region.size):
        region.size = size
    return places.whole(region, type, volatile="volatile" in declared.qualifiers)


def _note_lambda_copy(lo: Lowering, value: Value, node: Node) -> None:
    """All copies of a lambda share what it captured, which shows if it changes that."""
    for function in value.type.functions if isinstance(value.type, Closure) and (value.declaration or 0) > 0 else ():
        if function.name == "lambda" and "mutable" in lo.document.head(function.node, field(function.node, "body")):
            storage.halt(lo, "it cannot follow a copy of a `mutable` lambda", lo.site(node))

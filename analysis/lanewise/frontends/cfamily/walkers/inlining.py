"""Puts a function's body in place of its call."""

import re
from collections.abc import Callable

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call, Declared, Exit, Frame, Match
from lanewise.frontends.cfamily.scopes import CONSTRUCTOR, Closure, Function, Pack, Scope
from lanewise.frontends.cfamily.syntax import child_of_type, declared_name, field, inner_declarator, qualifiers
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import PastLimit, Unreadable
from lanewise.frontends.cfamily.values.operands import (
    AUTO,
    BRACES,
    NOTHING,
    Columns,
    Local,
    Memory,
    Operand,
    Reference,
    Value,
    opaque,
)
from lanewise.frontends.cfamily.walkers import (
    destructors,
    expressions,
    inheritance,
    initializers,
    objects,
    overloads,
    statements,
    typenames,
    variables,
)
from lanewise.ir import build
from lanewise.ir.nodes import Access, Assign, Block, Const, Declare, Expr, Read, Stmt, Variable
from lanewise.ir.program import Routine
from lanewise.ir.types import VOID, Array, Pointer, Record, Type, Unknown
from lanewise.ir.walk import walk

MAX_DEPTH = 40
_ALSO_ON_HOST = frozenset({"__host__", "constexpr"})

# A guess that saves lowering twice; `Doubts` catches what it misses.
_ASSIGNED = re.compile(
    rb"[;{}():e,+-](?:(?:(?<=[;{}():])|(?<=else)) ++(\w++) ++(?:\. \w+ )?(?:[-+*/%&|^]?= |<<=|>>=|\+\+|--)"
    rb"|(?<=\+\+|--) (\w+)|(?<=,) (\w++) (?:[-+]=|\+\+|--))"
)


def inline(lo: Lowering, match: Match, made: Call) -> Operand:
    """A `constexpr` function of constants is worked out, and only once: real code keeps large tables in them."""
    constants = [_as_key(item) for item in (*made.arguments, made.receiver) if item is not None]
    if None in constants or "constexpr" not in qualifiers(lo.document, match.function.node):
        return _inline(lo, match, made)
    key = match.function.node.id, match.scope.instances, *constants
    if key not in lo.unit.results:
        effects, result = lo.apart(lambda: _inline(lo, match, made))
        settled = evaluation.settle(effects, result) if isinstance(result, Value) and result is not NOTHING else None
        if settled is None or _as_key(settled) is None:
            lo.out += effects
            return result
        lo.unit.results[key] = Value(settled.expr, settled.type)
    return lo.unit.results[key]


def _as_key(operand: Operand) -> object:
    """None, unless it is a constant that points nowhere."""
    if (
        not isinstance(operand, Value)
        or not isinstance(operand.expr, Const)
        or isinstance(operand.type, (Pointer, Closure))
    ):
        return None
    return operand.expr.value, operand.type


def _inline(lo: Lowering, match: Match, made: Call) -> Operand:
    # Once a recursion has met the limit, its other branches would all meet it too.
    if lo.frame.depth >= MAX_DEPTH or match.function.node.id in lo.endless:
        lo.endless.add(match.function.node.id)
        # Legal recursion has no depth that the source could be held to, so it is not a file past a limit.
        if len(set(lo.frame.callers)) < MAX_DEPTH // 2:
            raise Unreadable(f"recursion more than {MAX_DEPTH} calls deep (a limit)")
        raise PastLimit(f"calls nested more than {MAX_DEPTH} deep")
    function = match.function
    this = function.this if function.node.type == "lambda_expression" else made.receiver
    given = [_argument(lo, match, made, number) for number in range(len(match.parameters))]
    if this is not None and function.name[0] != "~" and inheritance.is_virtual(lo, function):
        storage.halt(lo, f"it cannot follow the call to `{function.name}`, which is virtual", made.site)
    if isinstance(this, Value) and not overloads.is_const_method(lo, function):
        this = places.chosen(lo, this)
    if isinstance(this, Value) and this.declaration is None and not build.is_plain(this.expr):
        this = storage.temporary(lo, this.type, this.expr)  # A method may change it.
    this = this and storage.pin(lo, this)
    copies: list[tuple[Operand, Local, Node]] = []

    def bind() -> None:
        for number, (parameter, (operand, node)) in enumerate(zip(match.parameters, given, strict=True)):
            if function.parameters[number].type.startswith("variadic"):
                rest = zip(made.arguments[number:], made.nodes[number:], strict=True)
                lo.scope.names[parameter.name] = Pack(tuple([_pass_in_pack(lo, parameter, *each) for each in rest]))
            else:
                lo.scope.names[parameter.name] = _pass(lo, parameter, operand, node, copies)

    start = len(lo.out)
    if lo.library_call is None and lo.document.stands_in(function.node):
        with lo.inside_library(made.node):
            result = run(lo, function, match.scope, bind, this)
    else:
        result = run(lo, function, match.scope, bind, this)
    if not lo.language.has_pointers:
        _doubt_loans(lo, match, [operand for operand, _ in given], lo.out[start:])
    for place, copy, node in copies:
        if isinstance(place, Memory):
            _excuse_unused_copy(lo.out[start:], copy.variable)
        places.store(
            lo,
            place,
            conversions.convert(lo, places.load(lo, copy, lo.site(node)), place.type, lo.site(node)),
            lo.site(node),
        )
    return result


def _pass_in_pack(lo: Lowering, parameter: Declared, operand: Operand, node: Node) -> Operand:
    is_kept = parameter.is_reference or lo.is_host or operand.type is BRACES
    return storage.pin(lo, operand) if is_kept else _pass(lo, parameter, operand, node, [])


def _excuse_unused_copy(inlined: list[Stmt], copy: Variable) -> None:
    """An `inout` parameter that the function overwrites before it looks at it needs no old value."""
    first: Expr | None = None
    for statement in inlined:
        if isinstance(statement, Declare) and statement.variable is copy:
            first = statement.value
        elif any(isinstance(each, Read) and each.variable is copy for each in walk([statement])):
            return
        elif isinstance(statement, Assign) and statement.variable is copy and not statement.path:
            for each in walk([first] if first else []):
                if isinstance(each, Access):
                    each.replaces = True
            return


def _argument(lo: Lowering, match: Match, made: Call, number: int) -> tuple[Operand, Node]:
    type = match.parameters[number].type
    if number < len(made.arguments):
        operand, node = made.arguments[number], made.nodes[number]
        if operand.type is BRACES and _is_list(type) and node.named_child_count:
            items = [expressions.value(lo, item) for item in node.named_children]
            exprs = [conversions.convert(lo, item, items[0].type, lo.site(node)).expr for item in items]
            return Value(build.make(exprs), Array(items[0].type, len(items), items[0].type.size)), node
        return initializers.from_braces(lo, type, node) if operand.type is BRACES else operand, node
    default = overloads.default_argument(match.function, number)
    if default is None:
        return NOTHING, made.node
    return lo.within(match.scope, lambda: initializers.initial_value(lo, type, default)), default


def _is_list(type: Type) -> bool:
    """A `std::initializer_list`, which is passed as an array."""
    return isinstance(type, Unknown) and type.name.endswith("initializer_list")


def _pass(
    lo: Lowering, parameter: Declared, operand: Operand, node: Node, copies: list[tuple[Operand, Local, Node]]
) -> Operand:
    type, written = parameter.type, parameter.qualifiers
    if _is_list(type):
        return storage.pin(lo, operand)
    if parameter.is_reference:
        return variables.refer(lo, parameter, operand, lo.site(node))
    if isinstance(type, Array) and places.decays(lo, type):
        type = Pointer(type.element)
    elif _is_lent(lo, parameter, operand):
        return storage.pin(lo, operand)
    if "out" in written or "inout" in written:
        place, is_whole = storage.pin(lo, operand), isinstance(type, (Array, Record))
        if isinstance(place, Local) and (is_whole or place.type == type) and not _is_global(lo, place):
            return place
        is_read = "inout" in written or "in" in written or (is_whole and isinstance(place, Local))
        first = (
            conversions.convert(lo, places.load(lo, place, lo.site(node)), type, lo.site(node)).expr
            if is_read
            else None
        )
        copies.append((place, storage.temporary(lo, type, first), node))
        if is_whole and isinstance(place, Local):
            copies[-1][1].variable.name, copies[-1][1].defaults = place.variable.name, place.defaults
        return copies[-1][1]
    bound = variables.bind(
        lo, parameter, conversions.convert(lo, objects.value_of(lo, operand, type, node), type, lo.site(node))
    )
    destructors.destroy_later(lo, bound, node)
    return bound


def _is_lent(lo: Lowering, parameter: Declared, operand: Operand) -> bool:
    """No compiler copies an array, as it does a small matrix, unless the function changes it or the original."""
    is_array = isinstance(parameter.type, Array) and not isinstance(parameter.type, Columns)
    return is_array and isinstance(operand, Memory) and parameter.node.start_byte not in lo.doubts.assigned


def _doubt_loans(lo: Lowering, match: Match, given: list[Operand], inlined: list[Stmt]) -> None:
    for parameter, operand in zip(match.parameters, given, strict=True):
        is_value = (
            parameter.qualifiers.keys().isdisjoint(("out", "inout", "groupshared")) and not parameter.is_reference
        )
        if is_value and isinstance(operand, Memory) and _is_lent(lo, parameter, operand):
            accesses = (each for each in walk(inlined) if isinstance(each, Access))
            if any(each.kind != "load" and each.region is operand.region for each in accesses):
                lo.doubts.assigned.add(parameter.node.start_byte)


def _is_global(lo: Lowering, place: Local) -> bool:
    """So the function may use it by its own name too, and must not see what it writes to the parameter."""
    return any(isinstance(each, Local) and each.variable is place.variable for each in lo.variables.values())


def run(
    lo: Lowering, function: Function, outer: Scope, bind: Callable[[], None], this: Operand | None = None
) -> Operand:
    """Lowers the body in a frame of its own, after `bind` has declared the parameters."""
    body = field(function.node, "body")
    if function.node.id not in lo.routines and lo.library_call is None:
        device_only = _ALSO_ON_HOST.isdisjoint(lo.document.head(function.node, body))
        lo.routines[function.node.id] = Routine(function.name, lo.site(function.node), device_only)
    body = lo.unit.edited_bodies.get(body.id, body)
    saved = lo.out, lo.scope, lo.frame
    caller, lo.out, lo.scope = lo.out, [], Scope(outer)
    frame = Frame(Exit(lo.out), this=this, assigned=assigned_names(lo, body), depth=lo.frame.depth + 1)
    frame.callers, lo.frame = (*lo.frame.callers, function.node.id), frame
    is_entry = frame.depth == 1 and function is lo.entry
    if is_entry:
        frame.exit.label = lo.exit
    try:
        bind()
        caller += lo.out
        lo.out.clear()
        _declare_result(lo, function, frame)
        if this is not None and function.name == CONSTRUCTOR:
            objects.initialize_members(lo, this, child_of_type(function.node, "field_initializer_list"), function.node)
        statements.in_block(lo, lo.scope, lambda: statements.sequence(lo, body.named_children))
    finally:
        lo.out, lo.scope, lo.frame = saved
    if frame.variable is not None:
        caller.append(Declare(frame.variable))
    caller += [Block(frame.exit.label, frame.exit.body)] if frame.exit.used and not is_entry else frame.exit.body
    if frame.variable is not None:
        value = Value(Read(frame.variable), frame.variable.type)
        return pointers.dereference(lo, value) if frame.returns_reference else value
    if frame.result is None and frame.returns is not VOID and frame.returns is not AUTO:
        return opaque(frame.returns, f"the result of `{function.name}`", varying=True)
    return frame.result or NOTHING


def assigned_names(lo: Lowering, body: Node) -> frozenset[str]:
    seen = lo.unit.seen_assigned
    if body.start_byte not in seen:
        found = _ASSIGNED.findall(lo.document.text, body.start_byte, body.end_byte)
        seen[body.start_byte] = frozenset([b"".join(groups).decode() for groups in found])
    return seen[body.start_byte]


def _declare_result(lo: Lowering, function: Function, frame: Frame) -> None:
    trailing = function.declarator and child_of_type(function.declarator, "trailing_return_type")
    if trailing is not None:
        declared = typenames.describe(lo, trailing.named_children[0])
        frame.returns, frame.returns_reference = declared.type, declared.is_reference
        frame.returns_constant = "const" in declared.qualifiers
        return
    specifier = function.node.child_by_field_name("type")
    written = AUTO if specifier is None else typenames.specified(lo, specifier)
    frame.returns, frame.returns_reference = typenames.referent(written), isinstance(written, Reference)
    frame.returns_constant = "const" in qualifiers(lo.document, function.node)
    layer = function.node.child_by_field_name("declarator") if specifier is not None else None
    while layer is not None and layer != function.declarator and layer != declared_name(layer):
        if layer.type == "pointer_declarator":
            frame.returns = Pointer(frame.returns)
        frame.returns_reference |= layer.type == "reference_declarator"
        layer = inner_declarator(layer)

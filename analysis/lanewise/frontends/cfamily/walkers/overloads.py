"""Picks among the overloads of a function."""

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call, Declared, Match
from lanewise.frontends.cfamily.scopes import CONVERSION, Arguments, Class, Function, Pack, Scope
from lanewise.frontends.cfamily.syntax import (
    TEMPLATE_IDS,
    child_of_type,
    declared_name,
    field,
    qualifiers,
    unparenthesized,
)
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.conversions import promoted
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import AUTO, BRACES, Operand, Value
from lanewise.frontends.cfamily.walkers import inheritance, members, templates, typenames
from lanewise.frontends.parsing.respelling import NAME
from lanewise.ir.layout import scalar_of
from lanewise.ir.types import F64, S32, VOID, Array, Matrix, Pointer, Record, Scalar, Type, Unknown, Vector

POOR_FIT = 20  # From here on, a built-in of the same name is more likely meant.
_MISMATCH = 100
_PROMOTION = 0.9  # Better than any conversion, and worse than a template that fits.


def overloaded(lo: Lowering, functions: tuple[Function, ...], made: Call) -> Operand | None:
    """Inlines the function that fits best. None: none fits, or the one that does has no body."""
    return inlined(lo, choose(lo, functions, made), made)


def inlined(lo: Lowering, best: Match | None, made: Call) -> Operand | None:
    if best is None or best.function.body is None or not lo.language.inlines(lo, best.function, best.scope, made):
        return None
    if best.is_guess:
        storage.halt(lo, f"it cannot tell which overload of `{made.name}` is meant", made.site)
    return lo.inline(best, made)


def choose(lo: Lowering, functions: tuple[Function, ...], made: Call) -> Match | None:
    general = [function for function in functions if not is_specialization(function)]
    if made.template is not None and lo.language.has_pointers:
        general = [function for function in general if function.template is not None] or general
    matches = [found for function in general if (found := _candidate(lo, function, made)) is not None]
    matches = [found for found in matches if found.is_viable or len(general) == 1]
    if (best := min(matches, key=lambda found: found.cost, default=None)) is None:
        return None
    if lo.language.has_pointers and len(tied := [each for each in matches if each.cost == best.cost]) > 1:
        best = _among_equals(lo, tied)
    if best.function.template is None:
        return best
    full = templates.bound_arguments(lo, best.function.template, best.scope)
    for function in filter(is_specialization, functions):
        if (special := _specialized(lo, function, full, best, made)) is not None:
            return special
    return best


def _among_equals(lo: Lowering, tied: list[Match]) -> Match:
    """They differ in what our types lack, such as `const`. If they read alike, either will do."""
    best = min(tied, key=lambda each: is_const_method(lo, each.function))
    bodies = {
        tuple([word for word in lo.document.tokens(body) if word != "const"])
        for each in tied
        if (body := each.function.body)
    }
    best.is_guess = len(bodies) > 1 and not lo.document.stands_in(best.function.node)
    return best


def is_specialization(function: Function) -> bool:
    return function.template is not None and not function.template.named_child_count


def _specialized(lo: Lowering, function: Function, full: Arguments, best: Match, made: Call) -> Match | None:
    name = declared_name(function.declarator)
    assert function.template is not None and name is not None
    is_written = name.type in TEMPLATE_IDS
    if is_written and templates.specialization_scope(lo, function.template, name, function.scope, full) is None:
        return None
    found = _match(lo, function, Call(made.name, made.node, made.site, made.arguments, made.nodes))
    if found is None or [part.type for part in found.parameters] != [part.type for part in best.parameters]:
        return None
    return found


def _candidate(lo: Lowering, function: Function, made: Call) -> Match | None:
    """A template whose types cannot be formed, as with a false `enable_if`, is just not a candidate."""
    if function.template is None:
        return _match(lo, function, made)
    try:
        found = _match(lo, function, made)
        trailing = function.declarator and child_of_type(function.declarator, "trailing_return_type")
        result = (trailing.named_children[0] if trailing else function.node).child_by_field_name("type")
        if found is not None and result is not None and b"enable_if" in (result.text or b""):
            lo.within(found.scope, lambda: typenames.specified(lo, result))
    except Unreadable:
        return None
    return found


def _match(lo: Lowering, function: Function, made: Call) -> Match | None:
    written = function.parameters
    is_variadic = bool(written) and written[-1].type.startswith("variadic")
    if len(made.arguments) > len(written) and not is_variadic:
        return None
    if any(default_argument(function, at) is None for at in range(len(made.arguments), len(written) - is_variadic)):
        return None
    scope = Scope(function.scope)
    if function.template is not None:
        bound = templates.bind(
            lo, function.template, function.scope, made.template or (), deduced_from(lo, function, made)
        )
        if bound is None:
            return None
        scope = bound
    parameters = lo.parameters.get(function) or lo.within(scope, lambda: [_parameter(lo, node) for node in written])
    if function.template is None:
        lo.parameters[function] = parameters
    pairs = zip(parameters[: len(written) - is_variadic], made.arguments, made.nodes, strict=False)
    costs = [_fit(lo, *each) for each in pairs]
    cost = sum(costs) + (function.template is not None) / 4 + (function.body is None) / 2
    if function.template is not None:  # Of two that fit alike, the more special one: `T*` before `T` before `T...`.
        tokens = [token for node in written for token in lo.document.tokens(node)]
        cost -= (sum(token in ("*", "[", "<") for token in tokens) - is_variadic / 2) / 1000
    return Match(function, scope, parameters, cost, is_viable=max(costs, default=0) < _MISMATCH)


def _fit(lo: Lowering, parameter: Declared, argument: Operand, node: Node) -> float:
    given, wanted = argument.type, parameter.type
    if not lo.language.accepts(parameter, argument):
        return _MISMATCH
    if given is wanted and not parameter.is_reference:
        return 0
    if (
        wanted is S32
        and isinstance(given, Scalar)
        and given != S32
        and promoted(given) is S32
        and lo.language.has_pointers
    ):
        return _PROMOTION
    distance = _distance(lo, given, wanted)
    if not distance and parameter.is_reference and isinstance(given, Class) and lo.language.has_pointers:
        movable = is_movable(lo, argument, node)
        if parameter.takes_temporary:  # `T&&` may be a template's, which takes anything.
            return _PROMOTION * (movable is False)
        return _PROMOTION / 100 * (movable is True)
    return distance


def parameter_types(lo: Lowering, function: Function) -> list[Type]:
    return lo.within(function.scope, lambda: [_parameter(lo, node).type for node in function.parameters])


def signature(lo: Lowering, function: Function) -> tuple[Type, ...]:
    """The result's type, then the parameters', of a function that is not a template."""
    result = lo.within(function.scope, lambda: typenames.specified(lo, field(function.node, "type")))
    return result, *parameter_types(lo, function)


def _parameter(lo: Lowering, node: Node) -> Declared:
    if node.type.startswith("variadic"):
        return typenames.apply(lo, AUTO, node.child_by_field_name("declarator"), {}, node)
    return typenames.describe(lo, node)


def deduced_from(lo: Lowering, function: Function, made: Call) -> templates.Bindings:
    assert function.template is not None
    open_names = set(templates.parameter_names(lo.document, function.template))
    deduced: templates.Bindings = {}
    for number, (pattern, argument) in enumerate(zip(function.parameters, made.arguments, strict=False)):
        type = argument.type
        if pattern.type.startswith("variadic"):
            deduced[lo.word(field(pattern, "type"))] = Pack(tuple([item.type for item in made.arguments[number:]]))
        elif type is not BRACES:
            if isinstance(type, Array) and places.decays(lo, type) and "&" not in lo.document.tokens(pattern):
                type = Pointer(type.element)
            templates.deduce(lo, pattern, type, open_names, deduced)
    return deduced


def _distance(lo: Lowering, given: Type, wanted: Type) -> float:
    """How far an argument is from fitting a parameter."""
    if given == wanted:
        return 0
    if isinstance(given, Unknown) or isinstance(wanted, Unknown):
        return 0.5 if wanted is AUTO else 5
    if isinstance(given, (Array, Pointer)) and isinstance(wanted, (Array, Pointer)):
        inner = [side.element if isinstance(side, Array) else side.target for side in (given, wanted)]
        return 0.1 if inner[0] == inner[1] else 2 if inner[1] is VOID else 20
    one, other = scalar_of(given), scalar_of(wanted)
    if one is not None and other is not None:
        counts = [side.count if isinstance(side, Vector) else 1 for side in (given, wanted)]
        change: float = (
            (one.kind != other.kind) + (one.kind == "float") * (other.kind != "float") * 2 + (other.bits < one.bits) * 2
        )
        change = -0.25 if one != other and _is_promotion(lo, one, other) else change
        return (one != other) + change + 30 * (counts[0] != counts[1])
    if isinstance(given, Record) and isinstance(wanted, Record):
        return _record_distance(given, wanted)
    if isinstance(given, Matrix) and isinstance(wanted, Matrix):
        return 1 + sum(
            getattr(given, part) != getattr(wanted, part) for part in ("component", "rows", "columns", "use")
        )
    if isinstance(wanted, Record) and not isinstance(wanted, Class) and one is not None:
        return 8  # A built-in record, such as `dim3`, is made from numbers.
    if isinstance(given, Class) and members.methods(given, CONVERSION):
        return POOR_FIT
    return 50 if isinstance(given, Class) or isinstance(wanted, (Class, Pointer)) else _MISMATCH


def _is_promotion(lo: Lowering, given: Scalar, wanted: Scalar) -> bool:
    """It is a better fit than any other conversion."""
    if given.kind == "float":
        return wanted == F64 and (given.bits == 32 or lo.language.promotes_halves)
    return wanted == S32 and given.bits < 32


def _record_distance(given: Record, wanted: Record) -> float:
    if isinstance(given, Class) and isinstance(wanted, Class) and given.scope is wanted.scope:
        return 0
    return 3 if inheritance.is_base(wanted, given) else _MISMATCH


def is_temporary(operand: Operand) -> bool:
    return isinstance(operand, Value) and operand.declaration is None


def is_movable(lo: Lowering, operand: Operand, node: Node) -> bool | None:
    """It binds to `T&&`. None: that depends on how a template's argument was deduced."""
    node = unparenthesized(node)
    head = node.child_by_field_name("type" if node.type == "cast_expression" else "function")
    tokens = lo.document.tokens(head) if head else []
    if is_temporary(operand) or "move" in tokens or "&&" in tokens:
        return True
    return None if "forward" in tokens else False


def is_const_method(lo: Lowering, function: Function) -> bool:
    return function.declarator is not None and "const" in qualifiers(lo.document, function.declarator)


def default_argument(function: Function, number: int) -> Node | None:
    found = function.parameters[number].child_by_field_name("default_value")
    if found and found.type == "compound_literal_expression" and found.children[0].text == NAME.encode():
        return found.children[1]  # Bare braces, which a respelling has given a type.
    return found if found or function.prototype is None else default_argument(function.prototype, number)

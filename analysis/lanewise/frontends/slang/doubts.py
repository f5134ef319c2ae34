"""Where reading Slang as C++ may pick other code than the compiler does. A launch stops there, and says why."""

from functools import partial, reduce

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Class, Function, Scope
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cfamily.walkers import templates
from lanewise.frontends.hlsl.packing import has_matrix
from lanewise.frontends.hlsl.resources import Elements
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.functions import Halt
from lanewise.ir.nodes import Evaluate
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.ir.types import VOID, Scalar, Type, Vector

_COOPERATIVE = frozenset({"CoopVec", "coopVecLoad", "CoopVecMatrixLayout"})


def of_program(unit: Unit, program: Program) -> None:
    if any(each.header == '"glsl.slang"' for each in unit.document.expansion.includes):
        why = "it cannot follow the operators of the `glsl` module"
    elif any(not isinstance(region.type, Elements) and has_matrix(region.type) for region in program.memory.buffers):
        why = "it cannot tell the order of a matrix behind a pointer"
    else:
        return
    program.body.insert(0, Evaluate(build.computed(Halt(why, program.site), VOID)))


def of_conversion(lo: Lowering, value: Value, to: Type, site: Site) -> Value | None:
    source = value.type
    # We take a `CoopVec` for an ordinary vector, whose comparisons give a vector.
    is_cut = lo.is_launched and isinstance(source, Vector) and source.count > 1 and isinstance(to, Scalar)
    if is_cut and not _COOPERATIVE.isdisjoint(lo.document.source.tokens):
        storage.halt(lo, "it cannot follow a vector that is used as a number, as in comparing two `CoopVec`s", site)
    # Only an interface holds structures that have nothing to do with each other.
    if not isinstance(source, Class) or not isinstance(to, Class) or _derives(source.scope, to.scope):
        return None
    storage.halt(lo, f"it cannot follow dynamic dispatch between `{to.name}` and `{source.name}`", site)
    return Value(value.expr, to)


def _derives(scope: Scope, base: Scope) -> bool:
    return scope is base or any(_derives(each, base) for each in scope.using)


def of_overloads(lo: Lowering, overloads: tuple[Function, ...]) -> None:
    """Constraints are dropped, so functions that only they tell apart look the same."""
    heads = [_head(lo, function) for function in overloads if function.body is not None]
    if len(set(heads)) < len(heads):
        site = lo.context.site if lo.context else lo.site(overloads[0].node)
        storage.halt(lo, f"it cannot follow the choice of `{overloads[0].name}` by its constraints", site)


def _head(lo: Lowering, function: Function) -> tuple[object, ...]:
    """The types of its parameters, whatever its generic ones are called."""
    names = templates.parameter_names(lo.document, function.template) if function.template else []
    written = [node.child_by_field_name("type") or node for node in function.parameters]
    shapes = [lo.document.tokens(node.child_by_field_name("declarator") or node)[1:] for node in function.parameters]
    words = [
        word for node, shape in zip(written, shapes, strict=True) for word in (*lo.document.tokens(node), *shape, ",")
    ]
    return len(names), *[names.index(word) if word in names else word for word in words]


def of_generic(lo: Lowering, function: Function, scope: Scope, call: Call) -> None:
    if function.template is None:
        return
    if "expand" in lo.document.tokens(function.node):
        storage.halt(lo, f"it cannot follow the variadic generic `{function.name}`", call.site)
    # C++ takes a parameter's type from its first argument, and Slang from them all.
    for name in templates.parameter_names(lo.document, function.template)[len(call.template or ()) :]:
        pairs = zip(function.parameters, call.arguments, strict=False)
        given = [each for node, each in pairs if lo.word(node.child_by_field_name("type") or node) == name]
        typed = [each for each in given if not isinstance(each, Value) or each.declaration or known(each) is None]
        types = [each.type for each in typed if isinstance(each.type, Scalar)]
        if types and scope.find(name) != reduce(partial(conversions.common_scalar, lo), types):
            storage.halt(lo, f"it cannot follow the type that `{function.name}` infers for `{name}`", call.site)

"""What the host gives a kernel: buffers, arguments, push constants and specialization constants."""

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends import relations
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.values.operands import Value, fixed
from lanewise.frontends.cfamily.walkers import names
from lanewise.ir import build, inputs
from lanewise.ir.build import Typed
from lanewise.ir.nodes import Const, Expr, Opaque, Region, Space
from lanewise.ir.sites import Site
from lanewise.ir.types import U64, Array, Pointer, Scalar, Type


def buffer(lo: Lowering, name: str, type: Type, node: Node, space: Space = Space.GLOBAL) -> Region:
    """Memory that the host provides, of a size that we do not know."""
    return lo.region(
        (name, node.start_byte, lo.scope.instances),
        lambda: Region(name=name, space=space, type=type, size=None, site=lo.site(node), initialized=True),
    )


def host_input(lo: Lowering, name: str, type: Type, node: Node) -> Value:
    """A kernel's argument or a block of push constants. Its integers are `Argument`s, and its pointers buffers."""
    value = unrelated_input(lo, name, type, node)
    return replace(value, expr=relations.replaced(value.expr, related(lo)))


def related(lo: Lowering) -> dict[Expr, Expr]:
    """What stands for the inputs that are set to expressions."""

    def declared(name: str) -> Typed | None:
        found = lo.scope.find(name.partition(".")[0])
        found = found and names.resolved(lo, found)
        is_plain = isinstance(found, Value) and build.is_plain(found.expr) and not isinstance(found.expr, Opaque)
        return lo.relations.inputs.get(name) or (found if isinstance(found, Value) and is_plain else None)

    return lo.relations.resolve(declared, lo.problems)


def unrelated_input(lo: Lowering, name: str, type: Type, node: Node) -> Value:
    """Like `host_input`, but what is set to an expression waits for `related`."""

    def leaf(name: str, type: Scalar | Pointer) -> Expr:
        keys = name, name.rpartition(".")[2] if name.count(".") == 1 else name
        if isinstance(type, Scalar):
            lo.unit.asked.update(keys)
            return lo.relations.input(type, keys, lo.site(node), lo.problems)
        region = buffer(lo, name, Array(type.target, None, type.target.size), node)
        given = setting(lo, U64, lo.site(node), *keys)
        region.nullable = given is None or not given.value
        return given if given is not None and not given.value else Const(region.base)

    expr = inputs.from_host(name, type, leaf)
    return replace(fixed(expr, type), region=buffer(lo, name, type, node) if isinstance(type, Pointer) else None)


def left_at_default(lo: Lowering, declared: Declared, default: Expr) -> Value:
    """A specialization constant that nobody has set."""
    if not isinstance(default, Const):
        return fixed(Opaque((), f"specialization constant `{declared.name}`"), declared.type)
    if isinstance(default.value, int):
        lo.defaults[declared.name] = lo.site(declared.node), default.value
    return fixed(Const(default.value, frozenset({declared.name})), declared.type)


def setting(lo: Lowering, type: Scalar, site: Site, *keys: str) -> Const | None:
    """The value that the user gave under the first of these names that has one."""
    key = next(iter([key for key in keys if key and lo.given(key) is not None]), None)
    return None if key is None else relations.constant(key, lo.settings.values[key], type, site, lo.problems)

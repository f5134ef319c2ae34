"""Evaluates the expressions that settings and comments give, in the scope of a kernel that is about to start."""

from collections.abc import Iterator
from contextlib import suppress

from tree_sitter import Node

from lanewise.frontends.binding import NUMBER, Buffer, Unfit, lacks, unreadable
from lanewise.frontends.cfamily.evaluation import Evaluator
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.scopes import Entity, Lazy, Scope
from lanewise.frontends.cfamily.values import places
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Local, Memory, Operand, Value
from lanewise.frontends.cfamily.walkers import expressions, names
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.ir import build, inputs
from lanewise.ir.build import known
from lanewise.ir.functions import HostFloat
from lanewise.ir.nodes import Argument, Builtin, Computed, Const, Expr, Opaque, Space, Stmt
from lanewise.ir.types import S64, Array, Pointer, Record, Scalar, Unknown
from lanewise.ir.walk import walk


class AtStart:
    """The `describing.Names` of the C family."""

    def __init__(self, lo: Lowering) -> None:
        self.lo = lo

    def size(self, text: str) -> Expr:
        value = self.number(text)
        assert isinstance(value.type, Scalar)
        if value.type.kind == "float":
            raise Unfit(f"`{text}` is not an integer.")
        return build.convert(value.expr, value.type, S64)

    def scalar(self, text: str) -> Expr:
        expr = self.number(text).expr
        return inputs.argument(expr.name, expr.type) if isinstance(expr, Argument) else expr

    def number(self, text: str) -> Value:
        effects, operand = self._operand(text, NUMBER)
        if not isinstance(operand.type, Scalar):
            raise Unfit(f"`{text}` is not a number.", text)
        expr = self._evaluated(text, effects, operand)
        if any(isinstance(part, (Opaque, Builtin)) or _is_made_up(part) for part in walk([expr])):
            raise Unfit(f"`{text}` does not follow from the kernel's arguments and constants alone.")
        return Value(expr, operand.type)

    def buffer(self, text: str) -> Buffer:
        effects, operand = self._operand(text, "buffer")
        found, type = self.lo.language.contents(self.lo, operand, self._node(text)) or operand, operand.type
        if isinstance(type, Pointer):
            address = getattr(self._evaluated(text, effects, operand), "value", None)
            if isinstance(address, int) and (region := self.lo.memory.find(address)) is not None:
                found = Memory(type.target, region, Const(address - region.base), Const(0))
            elif address == 0:
                raise Unfit(f"`{text}` is a null pointer in this launch.", text)
        if isinstance(found, Memory) and found.region is not None and found.region.space is not Space.SHARED:
            offset = known(Value(found.offset, S64))
            if offset is not None:
                return Buffer(found.region, found.type, offset)
        raise lacks(text, "buffer", self._offered("buffer"))

    def _node(self, text: str) -> Node:
        if (node := self.lo.unit.extras.get(text)) is None:
            raise unreadable(text)
        return node

    def _operand(self, text: str, kind: str) -> tuple[list[Stmt], Operand]:
        lo, node = self.lo, self._node(text)
        try:
            effects, operand = lo.apart(lambda: expressions.operand(lo, node))
            unknown = self._take_undefined(node) or self._unknown_members(node)
        except Unreadable:
            raise unreadable(text) from None
        finally:
            self._take_undefined(node)
        if unknown:
            raise lacks(unknown[0], kind, self._offered(kind))
        return effects, operand

    def _take_undefined(self, node: Node) -> list[str]:
        """They are no fault of the kernel's."""
        problems, found = self.lo.problems, []
        for table in (problems.undefined, problems.foreign, problems.calls):
            for name in [name for name, site in table.items() if node.start_byte <= site.start < node.end_byte]:
                del table[name]
                found.append(name)
        return found

    def _unknown_members(self, node: Node) -> list[str]:
        lo = self.lo
        if node.type != "field_expression":
            return [name for child in node.named_children for name in self._unknown_members(child)]
        is_unknown = type(lo.apart(lambda: expressions.operand(lo, node))[1].type) is Unknown
        return [(node.text or b"").decode().replace(" ", "")] if is_unknown else []

    def _evaluated(self, text: str, effects: list[Stmt], operand: Operand) -> Expr:
        lo, evaluator = self.lo, _WithHostFloats()
        more, value = lo.apart(lambda: places.load(lo, operand, lo.site(self._node(text))))
        evaluator.run([*lo.prologue, *lo.out, *effects, *more])
        return evaluator.value(value.expr)

    def _offered(self, kind: str) -> Iterator[str]:
        scope: Scope | None = self.lo.scope
        while scope is not None:
            for name, entity in list(scope.names.items()):
                # To resolve all that a CUDA file declares would take long, and its buffers are parameters.
                if isinstance(entity, Lazy) and not self.lo.language.has_host_code:
                    entity = self._quietly_resolved(entity)
                if isinstance(entity, (Value, Local, Memory)):
                    yield from (each for each, role in _parts(name, entity, entity.type) if role == kind)
            scope = scope.parent

    def _quietly_resolved(self, entity: Lazy) -> Entity:
        """In a lowering of its own, so that the kernel is not charged with what it never uses."""
        with suppress(Unreadable, RecursionError):
            return names.resolved(Walker(self.lo.unit), entity)
        return entity


def _parts(name: str, operand: Operand, type: object) -> Iterator[tuple[str, str]]:
    """Its name and those of its members, each with what it is."""
    in_buffer = isinstance(operand, Memory) and operand.region is not None and operand.region.space is not Space.SHARED
    if isinstance(type, Record):
        yield from (part for field in type.fields for part in _parts(f"{name}.{field.name}", operand, field.type))
    elif isinstance(type, Pointer) or (isinstance(type, Array) and in_buffer) or getattr(type, "addressing", None):
        yield name, "buffer"
    elif isinstance(type, Scalar) and not isinstance(operand, Memory):
        yield name, NUMBER


def _is_made_up(part: object) -> bool:
    """The evaluator's own symbol for what it does not know."""
    return isinstance(part, Argument) and "#" in part.name


class _WithHostFloats(Evaluator):
    def value(self, expr: Expr) -> Expr:
        if isinstance(expr, Computed) and isinstance(expr.function, HostFloat) and isinstance(expr.type, Scalar):
            return Argument(expr.function.name, expr.type)
        return super().value(expr)

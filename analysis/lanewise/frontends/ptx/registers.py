"""The registers of a whole kernel. One that is written once is a name for its value, and any other a variable."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from functools import partial, reduce
from typing import Literal

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import Local, Operand, Punned, Value, opaque
from lanewise.frontends.cuda import copies
from lanewise.frontends.cuda.ptx.assembly import Assembly, not_modelled
from lanewise.frontends.cuda.ptx.syntax import Instruction, Line, split_address
from lanewise.frontends.cuda.tensor_maps import TENSOR_MAP
from lanewise.frontends.ptx.calls import callee_of
from lanewise.frontends.ptx.lines import Calls, Lines
from lanewise.frontends.ptx.names import kernel_names
from lanewise.frontends.ptx.parameters import Fields, Place, holding
from lanewise.frontends.ptx.probes import Probed
from lanewise.frontends.ptx.usage import Usage
from lanewise.ir import build
from lanewise.ir.build import ZERO
from lanewise.ir.nodes import Assign, Assume, Binary, Const, Expr, Leave, Read, Region, Unary, Unmodelled, Variable
from lanewise.ir.operations import Probe
from lanewise.ir.sites import Context
from lanewise.ir.types import BOOL, S64, U32, U64, Array, Pointer, Scalar, Type, Vector

_PRINTS, _FAILS = ("vprintf",), ("__assertfail", "__assert_fail")


class Registers(Assembly):
    def __init__(
        self,
        lo: KernelEmitter,
        lines: Lines,
        usage: Usage,
        fields: Fields,
        arguments: Mapping[Place, Value],
        regions: Mapping[str, Region],
        locals: Mapping[Region, Variable],
        multi_region: Set[str],
    ) -> None:
        """`locals`: what stands for local memory. `multi_region`: registers that point into several regions."""
        super().__init__(lo, lines.site(0, 0))
        self.lines, self.usage, self.fields, self.arguments, self.locals = lines, usage, fields, arguments, locals
        self.values = {name: Value(Const(region.base), U64, region) for name, region in regions.items()}
        self.variables: dict[str, Variable] = {}
        self.multi_region = set(multi_region)
        self.probed: Probed | None = None
        self._around: Context | None = None
        self._callers: dict[tuple[Calls, Context | None], Context] = {}

    def begin(self, line: Line) -> None:
        self.site = self.lines.site(line.start, line.end)
        self.lo.context = Context(self.site, self._called_from(self.lines.calls(line.start)))
        if self.probed and not self.probed.is_written:
            self._probe(self.probed, self.usage.reads.get(line, ()))

    def end(self, line: Line) -> None:
        if self.probed and self.probed.is_written:
            self._probe(self.probed, self.usage.writes[line])

    def _called_from(self, calls: Calls) -> Context | None:
        if not calls:
            return self._around
        if (key := (calls, self._around)) not in self._callers:
            site, callee = calls[-1]
            self._callers[key] = Context(site, self._called_from(calls[:-1]), callee=callee)
        return self._callers[key]

    @contextmanager
    def inside(self, kind: Literal["branch", "loop"]) -> Iterator[None]:
        outer, self._around = self._around, Context(self.site, self._around, kind)
        yield
        self._around = outer

    def register(self, name: str) -> Value | None:
        if name in self.fields.addresses:
            map = self.arguments.get(self.fields.addresses[name])
            return self._pointer(map) if map and map.type is TENSOR_MAP else opaque(U64, "the address of a parameter")
        if name not in self.values and name in self.usage.declared:
            self.multi_region.add(name)
            variable = self._variable(name, self._held(name))
            self.values[name] = Value(Read(variable), variable.type)
        return self.values.get(name)

    def assign(self, name: str, value: Value) -> None:
        if name not in self.usage.declared or name in self.fields.addresses:
            return
        if isinstance(value.expr, Read) and not self.usage.read_counts[name]:
            return  # So that an atomic whose result is dropped is seen to be.
        if name in self.usage.single:
            is_copy = isinstance(value.expr, Read) and self._is_single(value.expr.variable)
            if not is_copy and not build.is_plain(value.expr):
                value = Value(self._store(self._variable(name, value.type), value.expr), value.type, value.region)
            self.values[name] = value
            return
        region, earlier = None if name in self.multi_region else value.region, self.values.get(name)
        if earlier and earlier.region and earlier.region is not region:
            self.multi_region.add(name)
        variable = self._variable(name, self._held(name))
        self._store(variable, self._as(value, variable.type).expr)
        self.values.setdefault(name, Value(Read(variable), variable.type, region))

    def type_of(self, name: str) -> Type | None:
        if name in self.usage.floats or name not in self.usage.declared:
            return self.usage.floats.get(name)
        return self.values[name].type if name in self.values else self._held(name)

    def output(self, name: str) -> Operand | None:
        value = self.register(name)
        return Local(value.type, self.variables[name]) if value and name in self.variables else None

    def holds_data(self, text: str) -> bool:
        return not self.usage.data.isdisjoint(each.strip() for each in text.strip("{}").split(","))

    def is_used(self, name: str) -> bool:
        return name in self.usage.read_counts

    def test(self, predicate: str) -> Expr:
        """The comparison itself where it can be, since the quick run steers a loop by that."""
        name, last = predicate.removeprefix("!"), self.lo.out[-1] if self.lo.out else None
        is_own = name in self.usage.single and self.usage.read_counts[name] == 1
        if (
            is_own
            and isinstance(last, Assign)
            and last.variable is self.variables.get(name)
            and isinstance(last.value, Binary | Unary)
        ):
            self.lo.out.pop()
            self.values[name] = Value(last.value, BOOL)
        return super().test(predicate)

    def own_place(self, text: str, type: Type, space: str | None) -> Operand | None:
        if place := self.fields.place_of(text):
            return self._parameter(place, type)
        base = self.register(split_address(text)[0])
        only = next(iter(self.locals)) if space == "local" and len(self.locals) == 1 else None
        variable = self.locals.get((base and base.region) or only)  # type: ignore[arg-type]
        if variable is None:
            return None
        assert isinstance(variable.type, Array)
        offset = storage.snapshot(self.lo, build.convert(self.address(text).expr, U64, S64), S64)
        if isinstance(type, Scalar) and type.kind != "float" and type.size == variable.type.stride:
            return Local(variable.type.element, variable, (build.binary("/", S64, offset, Const(type.size)),))
        return Punned(type, variable, (), offset)

    def refuse(self, instruction: Instruction, what: str) -> None:
        lo, callee = self.lo, callee_of(instruction) if instruction.name == "call" else None
        if callee in _FAILS:
            lo.out += Assume(ZERO), Leave(lo.exit)
        elif instruction.name == "tcgen05":
            not_modelled(self, instruction, what)
        elif callee not in _PRINTS:
            what = f"the call to `{kernel_names([callee])[0]}`" if callee else f"the instruction {what}"
            lo.problems.unread.setdefault(self.site.span, what)
            is_pure = (
                callee is None and bool(instruction.types) and not any("[" in each for each in instruction.operands)
            )
            lo.out += [] if is_pure else [Unmodelled(site=self.site, what=what, anything=True, reported=True)]
            self.unknown(instruction)

    def _probe(self, probed: Probed, names: Iterable[str]) -> None:
        span, is_here = probed.span, self.site.start <= probed.span.start < self.site.end
        for value in filter(None, map(self.register, set(filter(probed.is_register, names)))) if is_here else ():
            if probed.takes_any_type or getattr(value.type, "kind", "float") != "float":
                self.lo.operation(self.lines.site(span.start, span.end), Probe(), value.expr)

    def _parameter(self, place: Place, type: Type) -> Value:
        if isinstance(type, Vector):
            starts = range(place[1], place[1] + type.size, type.element.size)
            parts = [self._as(self._parameter((place[0], at), type.element), type.element) for at in starts]
            return Value(build.make([each.expr for each in parts]), type)
        whole = self.arguments.get(place)
        if whole and whole.type.size == type.size:
            return self._pointer(whole) if isinstance(whole.type, Pointer) else self._as(whole, type)
        return self._as(Value(reduce(partial(build.binary, "|", U64), self._pieces(place, type.size)), U64), type)

    def _pieces(self, place: Place, size: int) -> Iterator[Expr]:
        """Of the fields that some bytes belong to, each moved to its place among them. Padding is zero."""
        at, is_found = 0, False
        while at < size:
            back, value = holding(self.arguments, (place[0], place[1] + at)) or (0, None)
            if value and value.type.size <= U64.size:
                bits = self._as(
                    self._as(value, U64 if value.type.size == 8 else copies.bytes_type(value.type.size)), U64
                ).expr
                bits = build.binary(">>", U64, bits, Const(8 * back)) if back else bits
                yield build.binary("<<", U64, bits, Const(8 * at)) if at else bits
            at, is_found = at + (value.type.size - back if value else 1), is_found or value is not None
        if not is_found:
            yield opaque(U32, "a part of a parameter that nothing describes").expr

    def _pointer(self, value: Value) -> Value:
        address = build.known(value)
        return Value(value.expr, U64, self.lo.memory.find(address) if address else None)

    def _held(self, name: str) -> Type:
        return self.usage.floats.get(name) or self.usage.declared[name]

    def _variable(self, name: str, type: Type) -> Variable:
        if name not in self.variables:
            self.variables[name] = Variable(name, type)
        return self.variables[name]

    def _is_single(self, variable: Variable) -> bool:
        return variable.name in self.usage.single

    def _store(self, variable: Variable, expr: Expr) -> Expr:
        self.lo.out.append(Assign(variable, expr))
        return Read(variable)

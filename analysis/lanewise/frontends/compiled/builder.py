"""Starts a kernel as its source does, and lowers its PTX in place of its body."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Scope
from lanewise.frontends.cfamily.syntax import declared_name
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Special, Value
from lanewise.frontends.compiled.matching import Compiled
from lanewise.frontends.cuda.builder import Builder, declared_parameters
from lanewise.frontends.cuda.tensor_maps import TENSOR_MAP
from lanewise.frontends.instancing import spellings
from lanewise.frontends.ptx.body import Body
from lanewise.frontends.ptx.parameters import fields_of
from lanewise.frontends.ptx.translator import DIALECT, cluster_of, lanes_limit_of
from lanewise.ir.inputs import MOST_HOST_BYTES
from lanewise.ir.layout import innermost, is_complete
from lanewise.ir.nodes import Expr, Opaque, Region
from lanewise.ir.program import Program
from lanewise.ir.types import S32, VOID, Array, BitField, Field, Pointer, Record, Scalar, Type, Vector

INSTRUCTIONS_A_STATEMENT = 4  # For the budgets, which count the source's statements.


class Offsets(Record, frozen=True, eq=False):
    """A structure that we know only by how the PTX reads it."""


class ByOffset(Special, frozen=True):
    """What the name of one stands for, so that `shape[4]` is its field at that offset. It holds the `Offsets`."""


class CompiledBuilder(Builder):
    def __init__(self, instance: Compiled, lo: Lowering, body: Body, source: Callable[[], Program | None]) -> None:
        """`source` lowers the kernel as it is written."""
        super().__init__(instance, lo)
        self._name, self._body, self._source = instance.name, body, source

    def program(self) -> Program | None:
        program = super().program()
        return program and replace(program, dialect=DIALECT, routines=[], block_may_be_foreign=False)

    def template_scope(self) -> Scope:
        self.lo.take_settings(self._name)
        self.lo.name = self._name
        self.instance.template_numbers = spellings.numbers_among(self.instance.scope.names)
        return self.instance.scope

    def lanes_limit(self) -> int | None:
        return lanes_limit_of(self._body.function)

    def cluster(self) -> tuple[int, int, int] | None:
        return cluster_of(self._body.function) or super().cluster()

    def parameters(self) -> list[Declared]:
        written = [each for node in self.kernel.parameters for each in self._declared(node)]
        compiled = self._body.function.parameters
        if len(written) != len(compiled):  # A pack that we could not count.
            written = [Declared(f"param_{at}", self.kernel.node, VOID, {}) for at in range(len(compiled))]
            self.launch = self.launch and replace(self.launch, arguments=[])
        for position, (each, own) in enumerate(zip(written, compiled, strict=True)):
            if each.is_reference or each.type.size != own.size or not _is_plain(each.type):
                each.type = self._type_in_ptx(position, each.name)
        if self.launch:
            pairs = zip(written, self.launch.arguments, strict=False)
            given: list[Expr] = [Opaque((), "") if isinstance(each.type, Offsets) else one for each, one in pairs]
            self.launch = replace(self.launch, arguments=given)
        return written

    def bind(self) -> None:
        super().bind()
        for name, value in self.values:
            if isinstance(value.type, Offsets):
                self.lo.scope.names[name] = Value(value.expr, ByOffset(name, arguments=(value.type,)))

    def lower_body(self) -> None:
        lo, body = self.lo, self._body
        arguments = {
            place: part for at, (_, value) in enumerate(self.values) for place, part in fields_of(at, value).items()
        }
        dynamic = next((each for each in body.declared_in("shared").values() if each.count is None), None)
        twin = next((each for each in self._shared_in_source if each.dynamic), None) if dynamic else None
        place = twin.site.span if twin and twin.site else self.name_span
        size, written = self.dynamic_size(twin.name if twin else dynamic.name, place) if dynamic else (None, None)
        body.lower(lo, arguments, size, self._describe)
        self.shared = {each.region: each for each in body.shared}
        for region in (each for each in self.shared if each.dynamic and written):
            region.dimensions = tuple(filter(None, [written]))
        lo.statements += len(body.usage.lines) // INSTRUCTIONS_A_STATEMENT

    def _declared(self, node: Node) -> Sequence[Declared]:
        with suppress(Unreadable):
            return list(declared_parameters(self.lo, node))
        name = declared_name(node.child_by_field_name("declarator"))
        return [Declared(self.lo.word(name) if name else "", name or node, VOID, {})]

    def _type_in_ptx(self, position: int, name: str) -> Type:
        own, types = self._body.function.parameters[position], sorted(self._body.fields.types.items())
        fields = [Field(f"[{offset}]", type, offset) for (at, offset), type in types if at == position]
        if len(fields) == 1 and fields[0].type.size == own.size:
            return fields[0].type
        # The kernel need not read every size that its launch is described with.
        texts = " ".join([*self.lo.settings.values, *self.lo.settings.values.values(), *self.lo.unit.extras])
        for offset in dict.fromkeys(map(int, re.findall(rf"\b{re.escape(name)}\[(\d{{1,9}})]", texts))):
            is_free = not any(each.offset - S32.size < offset < each.offset + each.type.size for each in fields)
            fields += [Field(f"[{offset}]", S32, offset)] if is_free and offset + S32.size <= own.size else []
        return Offsets("", tuple(fields), own.size, own.alignment)

    @cached_property
    def _shared_in_source(self) -> list[Region]:
        program = self._source()
        return program.memory.shared if program else []

    def _describe(self, region: Region) -> None:
        """PTX has only a shared variable's bytes."""
        alike = [
            each
            for each in self._shared_in_source
            if (each.dynamic if region.dynamic else (each.name, each.size) == (region.name, region.size))
        ]
        if len(alike) == 1:
            region.name, region.site = alike[0].name, alike[0].site
            region.type = alike[0].type if is_complete(innermost(alike[0].type)) else region.type


def _is_plain(type: Type) -> bool:
    """We know where each of its numbers lies."""
    if isinstance(type, Record):
        return type is TENSOR_MAP or all(_is_plain(each.type) for each in type.fields)
    if isinstance(type, Array):
        return 0 < type.size <= MOST_HOST_BYTES and _is_plain(type.element)
    return isinstance(type, Pointer | Scalar | Vector) and not isinstance(type, BitField)

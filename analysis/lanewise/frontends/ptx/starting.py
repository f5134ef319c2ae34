"""What the settings give a kernel that has no source: its parameters by their names or their positions."""

import re

from lanewise.config.settings import Passed
from lanewise.frontends import literals
from lanewise.frontends.binding import NUMBER, Buffer, lacks, size_over
from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda.tensor_maps import TENSOR_MAP
from lanewise.frontends.ptx.body import Body
from lanewise.frontends.ptx.parameters import POINTER, Place
from lanewise.frontends.relations import replaced
from lanewise.ir.build import ZERO
from lanewise.ir.nodes import Const, Expr, Region, Space
from lanewise.ir.sites import Site
from lanewise.ir.types import VOID, Array, Scalar, Type

_FIELD = re.compile(r"(.*?)(?:\[(\d{1,9})])?")


class AtStart:
    """The `describing.Names` of a kernel. A field of a structure is named by its offset, as in `param_0[16]`."""

    def __init__(self, lo: KernelEmitter, body: Body, site: Site) -> None:
        self.lo, self.site = lo, site
        self.arguments: dict[Place, Value] = {}
        self.buffers: dict[str, Buffer] = {}
        self.names: set[str] = set()
        self._parameters, self._lines = body.function.parameters, body.lines
        types, settings = dict(body.fields.types), lo.settings
        described = settings.description
        for name in [each.name for each in described.shapes] + [each.name for each in described.boxes]:
            if (place := self._place(name)) and (place not in types or types[place].size == POINTER.size):
                types[place] = POINTER
        for name in settings.values:
            if (place := self._place(name)) and place not in types:
                self.names.add(name)  # A field that the kernel does not read.
        passed = settings.call.passed if settings.call else ()
        # A tensor map that the kernel does not use is only so many bytes.
        types |= {(at, 0): types.get((at, 0), POINTER) for at in range(len(passed))}
        for place, type in sorted(types.items()):
            if place[0] < len(passed):
                self._take(place, type, passed[place[0]])
            else:
                self._declare(place, type)
        related = lo.relations.resolve(lambda name: None, lo.problems)
        for value in self.arguments.values():
            value.expr = replaced(value.expr, related)

    def size(self, text: str) -> Expr:
        return size_over(self.lo.relations.inputs, self.site, text)

    def scalar(self, text: str) -> Expr:
        if text not in self.lo.relations.inputs:
            raise lacks(text, NUMBER, self.lo.relations.inputs)
        return self.lo.relations.inputs[text].expr

    def buffer(self, text: str) -> Buffer:
        if text not in self.buffers:
            raise lacks(text, "buffer", self.buffers)
        return self.buffers[text]

    def _place(self, text: str) -> Place | None:
        name, offset = (found[1], int(found[2] or 0)) if (found := _FIELD.fullmatch(text)) else ("", 0)
        for position, each in enumerate(self._parameters):
            if name in (each.name, f"param_{position}") and offset < each.size:
                return position, offset
        return None

    def _declare(self, place: Place, type: Type) -> None:
        lo, (position, offset) = self.lo, place
        declared = self._parameters[position]
        wholes = dict.fromkeys([f"param_{position}", declared.name])
        fields = [f"{name}[{offset}]" for name in wholes]
        is_whole = offset == 0 and type.size >= declared.size
        keys = [*wholes, *fields] if is_whole else [*fields, *(() if offset else wholes)]
        if not declared.name.endswith(f"param_{position}"):  # Someone has chosen it.
            keys[:2] = keys[1::-1]
        site = self._lines.site(declared.span.start, declared.span.end)
        self.names.update(keys)
        if isinstance(type, Scalar):
            self.arguments[place] = Value(lo.relations.input(type, keys, site, lo.problems), type)
            return
        given = next((literals.setting(lo.settings.values[key]) for key in keys if key in lo.settings.values), None)
        region = self._region(keys, site)
        region.nullable = not given and type is not TENSOR_MAP
        self.arguments[place] = Value(ZERO if given == 0 else Const(region.base), type)

    def _take(self, place: Place, type: Type, passed: Passed) -> None:
        if passed.type:
            value = Value(Const(passed.value), passed.type)
        elif passed.memory is None:
            value = Value(ZERO, POINTER)
        else:
            region = self._region([passed.name], self.site, int(passed.value))
            region.binding = (passed.memory,)
            is_map = type is TENSOR_MAP  # Its view says where the tensor starts.
            value = Value(Const(region.base), type) if is_map else Value(Const(region.base + passed.value), POINTER)
        self.arguments[place] = value

    def _region(self, names: list[str], site: Site, offset: int = 0) -> Region:
        region = Region(name=names[0], space=Space.GLOBAL, type=Array(VOID, None, 0), size=None, site=site)
        region.initialized = True
        self.buffers |= dict.fromkeys(names, Buffer(self.lo.memory.add(region), region.type, offset))
        return region

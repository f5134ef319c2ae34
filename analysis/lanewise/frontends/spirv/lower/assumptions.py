"""What settings say of a module's inputs. It has no source language, so they are C's integer expressions."""

import re
from collections.abc import Iterator
from functools import cached_property

from lanewise.frontends.binding import NUMBER, Buffer, assumptions, lacks, size_over
from lanewise.frontends.spirv.grammar import Op, Storage
from lanewise.frontends.spirv.lower.places import operand
from lanewise.frontends.spirv.lower.state import Lowering, Place
from lanewise.ir.addresses import BETWEEN_BUFFERS, is_array_of_blocks
from lanewise.ir.build import Typed
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Assume, Expr, Opaque, Region
from lanewise.ir.types import Array, Pointer, Record, Scalar

_FROM_HOST = (Storage.StorageBuffer, Storage.Uniform, Storage.PushConstant)


def assumed(lo: Lowering) -> Iterator[Assume]:
    return assumptions(lo.unit.settings.assume, _numbers(lo), lo.site, lo.unit.problems)


class AtStart:
    """The `describing.Names` of a module."""

    def __init__(self, lo: Lowering) -> None:
        self.lo = lo

    def size(self, text: str) -> Expr:
        return size_over(self._numbers, self.lo.site, text)

    def scalar(self, text: str) -> Expr:
        if text not in self._numbers:
            raise lacks(text, NUMBER, self._numbers)
        return self._numbers[text].expr

    def buffer(self, text: str) -> Buffer:
        full = re.sub(r"^binding(?=\d)", "set0.binding", text)
        if full in self._buffers:
            return self._buffers[full]
        name, *block = re.split(r"\[(\d{1,2})]", full, maxsplit=1)
        found = self._buffers.get(name + "".join(block[1:]))
        if found is not None and block and is_array_of_blocks(found.region):
            return Buffer(found.region, found.type, found.offset + int(block[0]) * BETWEEN_BUFFERS)
        raise lacks(text, "buffer", [name.removeprefix("set0.") for name in self._buffers])

    @cached_property
    def _numbers(self) -> dict[str, Typed]:
        self._declare_all()
        numbers = _numbers(self.lo).items()
        return {name: each for name, each in numbers if isinstance(each.type, Scalar) and type(each.expr) is not Opaque}

    @cached_property
    def _buffers(self) -> dict[str, Buffer]:
        lo, found = self.lo, dict[str, Buffer]()
        for id, place in self._declare_all().items():
            if not isinstance(region := place.root, Region):
                continue
            block = innermost(place.type)
            fields = block.fields if isinstance(block, Record) else ()
            arrays = [field for field in fields if isinstance(field.type, Array)]
            whole = Buffer(region, arrays[0].type, arrays[0].offset) if len(arrays) == 1 else Buffer(region, block)
            prefix = "" if lo.module.names.get(id) == "" else f"{region.name}."
            found |= {prefix + field.name: Buffer(region, field.type, field.offset) for field in arrays}
            for name in (region.name, *(["set{}.binding{}".format(*region.binding)] if region.binding else [])):
                found.setdefault(name, whole)
        for region in lo.memory.buffers:
            if isinstance(region.type, Pointer):
                found[region.name] = Buffer(region, region.type.target)
        return found

    def _declare_all(self) -> dict[str, Place]:
        """Those too that the entry point never touches."""
        variables = self.lo.module.all(Op.Variable) + self.lo.module.all(Op.UntypedVariableKHR)
        places = {each.result: operand(self.lo, each.result) for each in variables if each.operands[0] in _FROM_HOST}
        return {id: place for id, place in places.items() if isinstance(place, Place)}


def _numbers(lo: Lowering) -> dict[str, Typed]:
    return lo.declarations.named_constants() | lo.relations.inputs

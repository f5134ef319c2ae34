"""The operands of instructions. Registers hold bits, whatever their types."""

import math
import re
import struct
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, reduce
from typing import Literal

from msgspec.structs import replace

from lanewise.frontends.cfamily.launching import KernelEmitter
from lanewise.frontends.cfamily.values import conversions, operators, pointers, storage
from lanewise.frontends.cfamily.values.operands import Operand, Value, fixed, opaque
from lanewise.frontends.cuda import clusters, copies, warps
from lanewise.frontends.cuda.ptx.syntax import Instruction, Line, items
from lanewise.frontends.literals import literal
from lanewise.ir import build, inputs, types
from lanewise.ir.build import known
from lanewise.ir.functions import Bits
from lanewise.ir.layout import lay_out
from lanewise.ir.nodes import (
    CLOCK,
    Builtin,
    Const,
    Expr,
    Extract,
    If,
    Unmodelled,
)
from lanewise.ir.pipelines import WARP
from lanewise.ir.sites import Site
from lanewise.ir.types import (
    BOOL,
    F32,
    U32,
    U64,
    Array,
    Matrix,
    Pointer,
    Record,
    Scalar,
    Type,
    Unknown,
    Vector,
)

_SPECIAL: dict[str, Expr] = {"%laneid": Builtin("lane"), "%warpid": Builtin("subgroup")}
_SPECIAL |= {f"%tid.{letter}": Builtin("local_id", axis) for axis, letter in enumerate("xyz")}
_LAUNCH = {"%ntid": "blockDim", "%ctaid": "blockIdx", "%nctaid": "gridDim"}
_FLOAT_BITS = re.compile(r"0([fF][0-9a-fA-F]{8}|[dD][0-9a-fA-F]{16})")
_FLOAT_FORMATS: dict[Type, str] = {types.F16: "<e", F32: "<f", types.F64: "<d"}
_REGISTER = re.compile(r"[%\w$]+")


class Assembly:
    """An `asm` statement and a file each keep their registers in their own way."""

    def __init__(self, lo: KernelEmitter, site: Site) -> None:
        self.lo = lo
        self.site = site  # Of the instruction that is being lowered.

    def register(self, name: str) -> Value | None:
        """What it holds, or what a variable's name stands for. None: it is neither."""
        raise NotImplementedError

    def assign(self, name: str, value: Value) -> None:
        raise NotImplementedError

    def type_of(self, name: str) -> Type | None:
        """What a register is known to hold."""
        raise NotImplementedError

    def output(self, name: str) -> Operand | None:
        """The variable that a register is, for an instruction that keeps it while it runs."""
        raise NotImplementedError

    def holds_data(self, text: str) -> bool:
        """Rather than a part of an address, which the quick run has to follow."""
        return True

    def is_used(self, name: str) -> bool:
        return name != "_"

    def refuse(self, instruction: Instruction, what: str) -> None:
        """One that the table lacks."""
        not_modelled(self, instruction, what)

    def begin(self, line: Line) -> None:
        """It is about to be lowered."""

    def end(self, line: Line) -> None:
        """It has been. Not for a branch."""

    def inside(self, kind: Literal["branch", "loop"]) -> AbstractContextManager[None]:
        """For the lines that the present one governs."""
        return nullcontext()

    def test(self, predicate: str) -> Expr:
        """Of a branch."""
        return self.read(predicate, BOOL).expr

    def under(self, predicate: str, lower: Callable[[], None]) -> None:
        test = self.read(predicate, BOOL).expr
        if not isinstance(test, Const):
            self.lo.out.append(If(test, self.lo.apart(lower)[0], [], self.site))
        elif test.value:
            lower()

    def carried(self, text: str, type: Type) -> Type:
        """For an instruction that only moves bits: the float that these registers hold, which spares two casts."""
        held = {self.type_of(name) for name in items(text)}
        own = held.pop() if len(held) == 1 else None
        return own if isinstance(own, Scalar) and own.kind == "float" and own.size == type.size else type

    def read(self, text: str, type: Type | None = None) -> Value:
        """A register, a number, or `{a, b}`, whose first is lowest."""
        if (value := self.register(text)) is not None:
            return value if type is None else self._as(value, type)
        if text.startswith("{") and type is not None:
            return self._joined(text, type)
        if text.startswith("!"):
            return Value(build.unary("!", BOOL, self.read(text[1:], BOOL).expr), BOOL)
        if (number := literal(text.removeprefix("-"), types.F64, True)) is not None and not _FLOAT_BITS.fullmatch(text):
            value = Value(number.expr, number.type)
            value = operators.unary(self.lo, "-", value, self.site) if text.startswith("-") else value
            if isinstance(type, Scalar) and (type.kind == "float" or _is_integer(value.type)):
                return conversions.convert(self.lo, value, type, self.site)
            value = (
                conversions.convert(self.lo, value, F32, self.site) if value.type.size > (type or U64).size else value
            )
        else:
            value = self._special(text)
        return value if type is None else self._as(value, type)

    def moved(self, text: str, written: Type, carried: Type) -> Value:
        """A number is bits of the type that the instruction names."""
        return self._as(self.register(text) or self.read(text, written), carried)

    def write(self, text: str, value: Value) -> None:
        """To a register. Each of `{a, b}` gets its share of the bytes."""
        names, held = items(text), value.type
        if len(names) == 1 and (text[0] != "{" or isinstance(held, Scalar)):
            self.assign(names[0], value)
            return
        value = self._kept(value)
        size = max(held.component.size, U32.size) if isinstance(held, Matrix) else held.size // max(len(names), 1)
        share = held.element if isinstance(held, Vector) and held.count == len(names) else copies.bytes_type(size)
        for number, name in enumerate(names):
            if name != "_":
                self.assign(name, self._part(value, number, share, name))

    def _part(self, whole: Value, number: int, share: Type, name: str) -> Value:
        held, type = whole.type, self._own_type(name, share) or share
        if _is_integer(held) and isinstance(share, Scalar) and not self.holds_data(name):
            bits = build.binary(">>", U64, self._as(whole, U64).expr, Const(number * share.bits))
            return Value(build.convert(bits, U64, share), share)
        element = (
            held.component if isinstance(held, Matrix) else held.element if isinstance(held, Vector | Array) else None
        )
        if element == type and element.size == share.size:
            return Value(Extract(whole.expr, Const(number)), type)
        offset = Const(number * share.size)
        return Value(build.computed(Bits(held), type, whole.expr, offset, cause="loaded data", varying=True), type)

    def _joined(self, text: str, type: Type) -> Value:
        names = items(text)
        if len(names) == 1 and isinstance(type, Scalar):
            return self.read(names[0], type)
        element = type.element if isinstance(type, Vector | Array) and type.count == len(names) else None
        if element and all(self._own_type(name, element) == element for name in names):
            return Value(build.make([self.read(name, element).expr for name in names]), type)
        share = copies.bytes_type(type.size // len(names)) if type.size >= len(names) else None
        parts = [self.read(name, self._own_type(name, share)) for name in names]
        if _is_integer(type) and isinstance(share, Scalar) and not self.holds_data(text):
            wide = [build.convert(self._as(each, share).expr, share, U64) for each in parts]
            raised = [build.binary("<<", U64, each, Const(at * share.bits)) for at, each in enumerate(wide)]
            return self._as(Value(reduce(partial(build.binary, "|", U64), raised), U64), type)
        fields, size, alignment = lay_out([("", each.type, 1) for each in parts], is_packed=True)
        return self._as(Value(build.make([each.expr for each in parts]), Record("", fields, size, alignment)), type)

    def unknown(self, instruction: Instruction, *, varying: bool = True, cause: str = "") -> None:
        """Gives the destinations values that we do not compute."""
        names = [name for text in instruction.operands[1:] for name in re.findall(r"[%\w$.]+", text)]
        sources = [] if varying else [self.read(name) for name in names]
        if instruction.operands and not instruction.operands[0].startswith("["):
            value = self._kept(opaque(U32, cause or f"the result of `{instruction.name}`", *sources, varying=varying))
            for name in _REGISTER.findall(instruction.operands[0]):
                self.assign(name, value)

    def address(self, text: str) -> Value:
        """`[base + offset]`."""
        base, *addends = (part.strip() for part in text.strip("[]").partition(",")[0].split("+"))
        address = self.read(base)
        address = conversions.convert(self.lo, address, Pointer(types.U8), self.site)
        for offset in addends:
            address = pointers.advance(self.lo, address, self.read(offset))
        return address

    def own_place(self, text: str, type: Type, space: str | None) -> Operand | None:
        """If the address is in the kernel's parameters, or in the lane's local memory."""
        return None

    def place(self, text: str, type: Type) -> Operand:
        return copies.pointed(self.lo, self.address(text), type, self.site)

    def _special(self, text: str) -> Value:
        if text == "WARP_SZ":
            return Value(Const(WARP), U32)
        if text == "%warpid":  # The quick run takes it for the warp's number in the block, as its users do.
            storage.halt(self.lo, "`%warpid` is the warp's place on its multiprocessor, which is not known", self.site)
        if text in _SPECIAL:
            return fixed(_SPECIAL[text], U32)
        if _FLOAT_BITS.fullmatch(text):
            return Value(Const(int(text[2:], 16)), U32 if len(text) == 10 else U64)
        cause, (name, _, axis) = f"`{text}` in PTX", text.partition(".")
        if numbers := clusters.special(self.lo, self.site, name[1:]):
            return Value(numbers[max("xyz".find(axis), 0) % len(numbers)], U32)
        if axis in ("x", "y", "z") and (sizes := warps.launch_vector(self.lo, _LAUNCH.get(name, ""))):
            number = build.extract(sizes.expr, Const("xyz".index(axis)), pure=True)
        elif name.startswith("%lanemask_") and name[-2:] in ("lt", "le", "eq", "ge", "gt"):
            number = inputs.lane_mask(name[-2:].capitalize(), 0, WARP)
        else:
            return opaque(U32, CLOCK if name.startswith(("%clock", "%globaltimer")) else cause, varying=True)
        return Value(number, U32)

    def _own_type(self, name: str, share: Type | None) -> Type | None:
        """Of a register in a list: its own where that has the right size, which spares a cast."""
        own = self.type_of(name)
        return own if own is not None and (share is None or own.size == share.size) else share

    def _kept(self, value: Value) -> Value:
        return replace(value, expr=storage.snapshot(self.lo, value.expr, value.type))

    def _as(self, value: Value, type: Type) -> Value:
        """A narrower integer is extended, as a load or a `cvt` into a wider register does."""
        if value.type is type:
            return value
        if value.type == type or (_is_integer(value.type) and _is_integer(type)):
            return conversions.convert(self.lo, value, type, self.site)
        if _is_integer(type) and 0 < value.type.size < type.size:
            return self._as(self._as(value, copies.bytes_type(value.type.size)), type)
        if _is_integer(value.type) and 0 < type.size < value.type.size:
            value = self._as(value, copies.bytes_type(type.size))
        return Value(_float_from(value, type) or build.bit_cast(value.expr, value.type, type, "a register"), type)


def _float_from(bits: Value, type: Type) -> Const | None:
    """Not a NaN, whose bits a Python float may change."""
    form, number = _FLOAT_FORMATS.get(type), known(bits)
    if form is None or number is None or not _is_integer(bits.type):
        return None
    (value,) = struct.unpack(form, (number % (1 << 8 * type.size)).to_bytes(type.size, "little"))
    return None if math.isnan(value) else Const(value)


def _is_integer(type: Type) -> bool:
    return isinstance(type, Pointer | Unknown) or (isinstance(type, Scalar) and type.kind != "float")


def not_modelled(assembly: Assembly, instruction: Instruction, what: str) -> None:
    addresses = tuple([assembly.address(text).expr for text in instruction.operands if text.startswith("[")])
    synchronizes = instruction.name in ("mbarrier", "barrier", "tcgen05", "wgmma") or instruction.has(
        "bulk", "mbarrier"
    )
    site = assembly.site
    assembly.lo.out.append(Unmodelled(site=site, what=what, pointers=addresses, synchronizes=synchronizes))
    assembly.unknown(instruction)

"""The MFMA and WMMA built-ins. Their operands are registers, whose lanes the instruction lays out."""

import re
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.library.between_lanes import exchange
from lanewise.frontends.cfamily.library.intrinsics import constant_at, value_at, values
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.values import conversions, matrices, operators, storage
from lanewise.frontends.cfamily.values.operands import Value, opaque
from lanewise.frontends.cuda import wmma
from lanewise.frontends.hip.architectures import Architecture
from lanewise.frontends.hip.types import E4M3_FNUZ, E5M2_FNUZ
from lanewise.frontends.hip.vectors import native
from lanewise.hardware.amd import Generation
from lanewise.hardware.layouts import own_cells
from lanewise.ir import build
from lanewise.ir.nodes import Builtin, Const, Expr
from lanewise.ir.operations import DiscardedResult, Unsupported
from lanewise.ir.types import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    S8,
    S16,
    S32,
    TF32,
    U4,
    U8,
    U32,
    Matrix,
    Scalar,
    Type,
    Use,
)

_NAME = re.compile(
    r"__builtin_amdgcn_(?P<kind>mfma|wmma)_(?P<sum>b?f16|[fi]32|f64)_(?P<side>4|16|32)x(?P=side)x(?P<depth>[1-9]\d?)_?"
    r"(?P<factors>b?f16(_1k)?|x?f32|f64|i8|iu[48]|(fp|bf)8_(fp|bf)8)(_tied)?(_w(?P<wave>32|64))?(?P<twelve>_gfx12)?"
)
_TYPES = {"f16": F16, "bf16": BF16, "f32": F32, "xf32": TF32, "f64": F64, "i32": S32, "i8": S8, "iu8": S8, "iu4": U4}
_BYTE_FLOATS = {"fp8": (E4M3, E4M3_FNUZ), "bf8": (E5M2, E5M2_FNUZ)}
_CDNA = Generation.CDNA1, Generation.CDNA2, Generation.CDNA3, Generation.CDNA4
# By the factors, and by how many of them a lane gives.
_HOMES = {
    ("f32", 1): _CDNA,
    ("f16", 4): _CDNA,
    ("bf16", 2): _CDNA[:2],
    ("bf16_1k", 4): _CDNA[1:],
    ("f64", 1): _CDNA[1:],
    ("xf32", 2): _CDNA[2:3],
    ("i8", 4): _CDNA[:2],
    ("i8", 8): _CDNA[2:],
    **{(f"{a}_{b}", 8): _CDNA[2:] for a in _BYTE_FLOATS for b in _BYTE_FLOATS},
    **dict.fromkeys((("f16", 8), ("bf16", 8), ("i8", 16)), _CDNA[3:]),
}
_MFMA_WAVE = 64
_RUN = 4  # Neighbouring rows of a sum that one lane holds.


class _Instruction(Struct, frozen=True):
    a: Matrix
    b: Matrix
    sum: Matrix
    wave: int
    homes: tuple[Generation, ...]
    blocks: int = 1  # Products that it makes side by side.

    def count(self, matrix: Matrix) -> int:
        """Of the elements that a lane holds."""
        if self.blocks > 1:
            return matrix.rows * matrix.columns * self.blocks // self.wave
        cells = own_cells(matrix, self.wave)
        assert cells is not None
        return int(cells.shape[1])

    @property
    def is_spaced(self) -> bool:
        """Each sum of 16 bits has a register to itself, and an argument says which half."""
        return self.homes == (Generation.RDNA3,) and self.sum.component.bits == 16

    @property
    def result(self) -> Type:
        element, count = S16 if self.sum.component == BF16 else self.sum.component, self.count(self.sum)
        return element if count == 1 else native(element, count << self.is_spaced)


def call(lo: Lowering, made: Call, architecture: Architecture) -> Value | None:
    instruction = _instruction(made.name, architecture.generation is not Generation.CDNA4)
    if instruction is None:
        return None
    if architecture.is_named and (needs := _lacking(instruction, architecture)):
        built = f"{architecture.name} with waves of {architecture.wave}" if "waves" in needs else architecture.name
        lo.operation(made.site, Unsupported(made.name, needs, built))
    if made.is_statement:
        lo.operation(made.site, DiscardedResult(made.name, None))
    result = None
    if instruction.wave == lo.subgroup_size:
        lo.possible_subgroup_sizes = (instruction.wave,)
        result = (_mfma if instruction.homes[0] in _CDNA else _wmma)(lo, made, instruction)
    return result or opaque(instruction.result, f"the result of `{made.name}`", *values(lo, made), varying=True)


@cache
def _instruction(name: str, has_early_bytes: bool) -> _Instruction | None:
    """`has_early_bytes`: an MFMA's floats of 8 bits are CDNA3's, which have another bias."""
    if (match := _NAME.fullmatch(name)) is None:
        return None
    side, depth, factors, is_mfma = int(match["side"]), int(match["depth"]), match["factors"], match["kind"] == "mfma"
    wave = int(match["wave"] or _MFMA_WAVE)
    wmma_homes = (Generation.RDNA4 if match["twelve"] else Generation.RDNA3,)
    blocks, homes = _mfma_form(side, depth, factors) if is_mfma else (1, wmma_homes)
    is_known = wave == _MFMA_WAVE if is_mfma else side == depth == 16
    if not homes or not is_known:
        return None
    names = factors.removesuffix("_1k").split("_")
    a, b = (_TYPES.get(each) or _BYTE_FLOATS[each][is_mfma and has_early_bytes] for each in (names[0], names[-1]))
    model = "cdna" if is_mfma else homes[0].lower()
    operands = zip(Use, (a, b, _TYPES[match["sum"]]), strict=True)
    first, second, total = (
        replace(wmma.operand(use, (side, side, depth), type, "registers"), layout_model=model) for use, type in operands
    )
    if blocks == 1 and any(own_cells(each, wave) is None for each in (first, second, total)):
        return None
    return _Instruction(first, second, total, wave, homes, blocks)


def _mfma_form(side: int, depth: int, factors: str) -> tuple[int, tuple[Generation, ...]]:
    """How many blocks it has, and where it exists. It has several if one block's A is too small to go round."""
    if homes := _HOMES.get((factors, side * depth // _MFMA_WAVE)):
        return 1, homes
    homes = () if factors == "f64" else _HOMES.get((factors, depth), ())
    return _MFMA_WAVE // side, _CDNA if homes and factors == "i8" else homes


def _lacking(instruction: _Instruction, architecture: Architecture) -> str:
    if architecture.generation not in (*instruction.homes, Generation.LATER):
        return " or ".join(instruction.homes)
    return "" if instruction.wave == architecture.wave else f"waves of {instruction.wave}"


def _held(lo: Lowering, made: Call, number: int, element: Scalar, count: int) -> Value | None:
    """An argument as the numbers in its registers. None: it has another size."""
    value, type = value_at(lo, made, number), native(element, count)
    if isinstance(value.type, Scalar) and (count == 1 or (value.type.kind != "float" and type.size in (4, 8))):
        word = element if count == 1 else Scalar(f"u{8 * type.size}", "uint", 8 * type.size)
        value = conversions.convert(lo, value, F32 if word == TF32 else word, made.site)
    if value.type.size != type.size:
        return None
    return storage.reusable(lo, Value(build.bit_cast(value.expr, value.type, type, matrices.CONTENTS), type))


def _operands(lo: Lowering, made: Call, instruction: _Instruction, numbers: tuple[int, int, int]) -> list[Value] | None:
    counts = [instruction.count(each) for each in (instruction.a, instruction.b, instruction.sum)]
    counts[-1] <<= instruction.is_spaced
    types = [each.component for each in (instruction.a, instruction.b, instruction.sum)]
    held = [_held(lo, made, *each) for each in zip(numbers, types, counts, strict=True)]
    return None if None in held else list(filter(None, held))


def _multiplied(lo: Lowering, made: Call, instruction: _Instruction, given: list[Value], saturates: bool) -> Expr:
    types = instruction.a, instruction.b, instruction.sum
    operands = [Value(value.expr, type) for value, type in zip(given, types, strict=True)]
    return matrices.multiply_add(lo, made.site, operands, instruction.sum, saturating=saturates).expr


def _result(instruction: _Instruction, numbers: Expr) -> Value:
    held = native(instruction.sum.component, instruction.count(instruction.sum) << instruction.is_spaced)
    return Value(build.bit_cast(numbers, held, instruction.result, matrices.CONTENTS), instruction.result)


def _mfma(lo: Lowering, made: Call, instruction: _Instruction) -> Value | None:
    """The last three arguments have some lanes take their A, or their B, from others."""
    spread, source, pattern = (constant_at(lo, made, number) for number in (3, 4, 5))
    given = _operands(lo, made, instruction, (0, 1, 2))
    if given is None or spread not in range(instruction.blocks.bit_length()) or source is None or pattern != 0:
        return None
    if instruction.blocks == 1:
        return _result(instruction, _multiplied(lo, made, instruction, given, saturates=False))
    return _result(instruction, _by_blocks(lo, made, instruction, given, 1 << (spread or 0), source))


def _by_blocks(
    lo: Lowering, made: Call, instruction: _Instruction, given: list[Value], sharing: int, source: int
) -> Expr:
    """Each lane has a whole row of one block's A, and a column of its B. `sharing` blocks take the A of one of them."""
    a, b, c = given
    side, total = instruction.a.rows, instruction.sum.component
    wide = native(total, instruction.a.columns)

    def of(operator: str, left: Expr, right: int | Expr) -> Expr:
        return build.binary(operator, U32, left, Const(right) if isinstance(right, int) else right)

    sums = []
    first_row, column = of("*", of("/", Builtin("lane"), side), _RUN), of("%", Builtin("lane"), side)
    for slot, addend in enumerate(conversions.components(lo, c, made.site)):
        row = of("+", first_row, slot // _RUN * _RUN * instruction.blocks + slot % _RUN)  # Of the blocks, stacked.
        giver = of(
            "+", of("-", row, of("%", row, side * sharing)), of("+", of("%", row, side), source % sharing * side)
        )
        left, right = (
            conversions.convert(lo, exchange(lo, "shuffle", value, lane), wide, made.site)
            for value, lane in ((a, giver), (b, of("+", of("-", row, of("%", row, side)), column)))
        )
        products = build.called("dot", total, total, [left, right], matrices.CONTENTS)
        sums.append(operators.binary(lo, "+", Value(products, total), addend, made.site).expr)
    return build.make(sums)


def _wmma(lo: Lowering, made: Call, instruction: _Instruction) -> Value | None:
    """For integers, a flag before each factor says that it is signed, and one at the end asks for saturation."""
    numbers, saturates = (0, 1, 2), False
    if instruction.sum.component == S32:
        flags = [constant_at(lo, made, number) for number in (0, 2, 5)]
        if None in flags or instruction.a.component.bits < 8:
            return None
        a, b = (
            replace(each, component=S8 if flag else U8)
            for each, flag in zip((instruction.a, instruction.b), flags, strict=False)
        )
        instruction, numbers, saturates = replace(instruction, a=a, b=b), (1, 3, 4), bool(flags[-1])
    half = constant_at(lo, made, 3) if instruction.is_spaced else 0
    if half not in (0, 1) or (given := _operands(lo, made, instruction, numbers)) is None:
        return None
    if not instruction.is_spaced:
        return _result(instruction, _multiplied(lo, made, instruction, given, saturates))
    halves = [each.expr for each in conversions.components(lo, given[-1], made.site)]
    given[-1] = Value(build.make(halves[half::2]), instruction.sum)
    sums = storage.snapshot(lo, _multiplied(lo, made, instruction, given, saturates), instruction.sum)
    halves[half::2] = [build.extract(sums, Const(slot)) for slot in range(len(halves) // 2)]
    return _result(instruction, build.make(halves))

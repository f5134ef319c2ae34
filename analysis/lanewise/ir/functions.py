"""What a `Computed` node may compute. Its result has the node's type.

A cooperative matrix is the tuple of the elements that the lane holds, in the order of `hardware.layouts`.
"""

from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.pipelines import Step
from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix, Scalar, Type
from lanewise.ir.variables import Variable


class Maths(Struct, frozen=True):
    """Component-wise, where a scalar is broadcast: an operator of `Binary`, or a name in `emulate.maths`."""

    name: str
    type: Scalar  # Of the operands.


class Bits(Struct, frozen=True):
    """(whole, offset): the bytes of a private value from a byte offset on, seen as another type."""

    holder: Type


class WithBits(Struct, frozen=True):
    """(whole, offset, part): the whole, with the part's bytes put in at the offset."""

    part: Type
    site: Site | None = None
    variable: str = ""  # Its name, if the whole is all of it.


class Rounded(Struct, frozen=True):
    """(number): converted by value, component-wise."""

    source: Scalar
    mode: str = "rn"  # As in PTX: to the nearest even, "rz", "rm" (down), "rp" (up), or "rna" (ties away from zero).
    saturating: bool = False  # To the largest finite number. A float that becomes an integer always does.


class Held(Struct, frozen=True):
    """What the variable holds. The operands are there for the quick run, which does not see the variable."""

    variable: Variable


class Address(Struct, frozen=True):
    """(offset): a pointer to a byte of a private variable."""

    variable: Variable


class ZeroFilled(Struct, frozen=True):
    """(load, count): only the load's first bytes are read, and the others are zero."""


class Agreeing(Struct, frozen=True):
    """(number): the lanes that have the same one, as a subgroup's mask, or else how many the workgroup has."""

    in_subgroup: bool


class FromLane(Struct, frozen=True):
    """(value, index): what that lane of the workgroup has."""


class Halt(Struct, frozen=True):
    """The launch cannot be followed past this. With (mask): unless that names all active lanes of the subgroup."""

    why: str  # A clause.
    site: Site


class HostFloat(Struct, frozen=True):
    """A float that the host passes and that nobody gave us. Equal names are the same value."""

    name: str


class Filled(Struct, frozen=True):
    """(scalar): a matrix that has it everywhere."""


class Recast(Struct, frozen=True):
    """(matrix): the same elements with another component type or use."""

    source: Matrix
    transposed: bool = False
    keeps_bits: bool = False  # Rather than values.


class Product(Struct, frozen=True):
    """(A, B) or (A, B, C): A * B + C."""

    inputs: tuple[Matrix, ...]
    saturating: bool = False


class VectorProduct(Struct, frozen=True):
    """(lines, vector) or (lines, vector, bias): a matrix, given as its rows or its columns, times the lane's vector."""

    types: tuple[Scalar, ...]  # Of each operand's numbers.
    columns: int
    column_major: bool


class Share(Struct, frozen=True):
    """How many elements of the matrix each lane holds."""

    matrix: Matrix


class Coordinates(Struct, frozen=True):
    """The row and the column of each element that the lane holds."""

    matrix: Matrix


class Same(Struct, frozen=True):
    """(value): itself, for what only the emulator is to look into."""


class Library(Struct, frozen=True):
    """A function of the shading languages that is more than one operator: a name in `LIBRARY`."""

    name: str
    type: Scalar  # What it computes in.
    operands: tuple[Type, ...]


class AcrossLanes(Struct, frozen=True):
    """An operator of `SubgroupOp`; or rotate(x, delta), with an optional cluster size; or clustered_OP(x, size)."""

    operator: str
    type: Scalar


class BufferLength(Struct, frozen=True):
    """How many elements fit between this address and the end of its buffer."""

    address: int
    stride: int


class PerElement(Struct, frozen=True):
    """(matrices...): the node's callback gives each element, from its row, its column and those of the matrices."""


class Reduction(Struct, frozen=True):
    """(matrix): the node's callback combines two elements."""

    source: Matrix
    mask: int  # Of `ir.operations.REDUCE_ROW` and its kin.


class Decoded(Struct, frozen=True):
    """(pointer, layout) or (pointer, layout, view): a matrix that is loaded through a tensor layout.

    The node's callback gives each element, from a pointer to its block, the block's coordinates and those within it.
    """

    block_size: int  # Bytes.


class Unclipped(Struct, frozen=True):
    """(loaded, old, view): the loaded matrix, but with the old one's elements where the view clips."""


# As GLSL defines them, in lower case. An ordinary matrix is the tuple of its columns.
LIBRARY = frozenset(
    {
        *("dot", "length", "distance", "cross", "normalize", "faceforward", "reflect", "refract"),
        *("transpose", "outerproduct", "determinant", "inverse", "min3", "max3", "mid3"),
        "product",  # Of two matrices, or of a matrix and a vector.
        "construct",  # A constructor that makes a matrix, or is given one.
        "equal",  # Of whole values: one BOOL.
        "integer_dot",  # (a, b), where a scalar is four packed bytes; or (a, b, c), whose last addition saturates.
        *("carry", "borrow"),  # What a sum and a difference lose.
        "fraction",  # Of `modf`.
        "saturated",  # It stays in its own type, and within the finite range of the one that is computed in.
        "quantized",  # SPIR-V's `OpQuantizeToF16`.
        *(f"{way}{form}" for way in ("pack", "unpack") for form in ("half2x16", "unorm2x16", "snorm2x16")),
        *(f"{way}{form}" for way in ("pack", "unpack") for form in ("unorm4x8", "snorm4x8")),
    }
)

# The two results of a function that has two, in SPIR-V's order. Both have the operands' type.
PAIRS = {
    "modf": ("fraction", "trunc"),
    "frexp": ("significand", "exponent"),
    "carrying": ("+", "carry"),
    "borrowing": ("-", "borrow"),
    "extended": ("*", "high_product"),
}

Shading: TypeAlias = Same | Library | AcrossLanes | BufferLength | PerElement | Reduction | Decoded | Unclipped
Instruction: TypeAlias = Rounded | Held | Address | ZeroFilled | Agreeing | FromLane | Halt
Function: TypeAlias = (
    Maths
    | Instruction
    | Step
    | Shading
    | Bits
    | WithBits
    | HostFloat
    | Filled
    | Recast
    | Product
    | VectorProduct
    | Share
    | Coordinates
)

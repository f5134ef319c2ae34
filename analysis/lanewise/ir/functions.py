"""What a `Computed` node may compute. Its result has the node's type.

A cooperative matrix is the tuple of the elements that the lane holds, in the order of `hardware.layouts`.
"""

from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix, Scalar, Type

if TYPE_CHECKING:
    from lanewise.ir.nodes import Variable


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


class Rounded(Struct, frozen=True):
    """(number): converted by value, component-wise."""

    source: Scalar
    mode: str = "rn"  # As in PTX: to the nearest even, "rz", "rm" (down), "rp" (up), or "rna" (ties away from zero).
    saturating: bool = False  # To the largest finite number. A float that becomes an integer always does.


class Held(Struct, frozen=True):
    """What the variable holds. The operands are there for the quick run, which does not see the variable."""

    variable: "Variable"


class Address(Struct, frozen=True):
    """(offset): a pointer to a byte of a private variable."""

    variable: "Variable"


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


Instruction: TypeAlias = Rounded | Held | Address | ZeroFilled | Agreeing | FromLane | Halt
Function: TypeAlias = (
    Maths | Instruction | Bits | WithBits | HostFloat | Filled | Recast | Product | VectorProduct | Share | Coordinates
)

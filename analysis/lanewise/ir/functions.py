"""What a `Computed` node may compute. Its result has the node's type.

A cooperative matrix is the tuple of the elements that the lane holds, in the order of `hardware.layouts`.
"""

from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.types import Matrix, Scalar, Type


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


class Share(Struct, frozen=True):
    """How many elements of the matrix each lane holds."""

    matrix: Matrix


class Coordinates(Struct, frozen=True):
    """The row and the column of each element that the lane holds."""

    matrix: Matrix


Function: TypeAlias = Maths | Bits | WithBits | HostFloat | Filled | Recast | Product | Share | Coordinates

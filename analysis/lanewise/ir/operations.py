"""Subjects of `Operation` statements."""

from typing import Literal, TypeGuard

from msgspec import Struct

from lanewise.ir.nodes import Operation
from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix, Scalar, Type, Use

REDUCE_ROW, REDUCE_COLUMN, REDUCE_2X2 = 1, 2, 4


class MatrixDeclared(Struct, frozen=True):
    matrix: Matrix


class MatrixOp(Struct, frozen=True):
    """Arithmetic on matrices. multiply-add takes A, B and, unless it starts from zero, C."""

    kind: Literal["multiply-add", "reduce", "transpose", "convert", "per-element", "componentwise", "fill", "assign"]
    inputs: tuple[Matrix, ...]
    result: Matrix
    reduce_mask: int | None = None
    saturating: bool = False
    use_changes: frozenset[tuple[Use, Use]] = frozenset()  # From and to, that the API lets this operation make.
    keeps_component: bool = False  # A transpose that may not convert.
    needs_float: bool = False
    callback: tuple[Type, ...] | None = None  # The result type, then the parameters, of the function it is given.


class DiscardedResult(Struct, frozen=True):
    """A call made as a statement, whose only effect is the changed copy that it returns."""

    function: str
    original: Site | None  # The first argument, if it can be assigned to.


class ForbiddenLayout(Struct, frozen=True):
    """A layout value that the API does not take for this operation."""

    found: str
    allowed: str


class PrivateOperand(Struct, frozen=True):
    """An instruction that takes only memory is given a variable that is private to the lane."""

    instruction: str
    variable: str


class Unsupported(Struct, frozen=True):
    """An instruction that the architecture being compiled for lacks."""

    instruction: str
    needs: str  # "sm_80 or later".
    architecture: str


class HeldAs(Struct, frozen=True):
    """A matrix is moved to or from an array of an element type that the API does not allow for it."""

    matrix: Matrix
    element: Scalar


class MaskedExchange(Struct, frozen=True):
    """A shuffle, vote, match or reduction. The one operand is the mask of the lanes that must take part."""

    name: str  # As written: "__shfl_sync", "shfl.sync".


class LeftOut(Struct, frozen=True):
    """Stands for the arm of a branch that was not lowered, since the run was not expected to enter it."""


class Probe(Struct, frozen=True):
    """The user asks what the one operand's value is."""


def is_probe(node: object) -> TypeGuard[Operation]:
    return isinstance(node, Operation) and isinstance(node.subject, Probe)

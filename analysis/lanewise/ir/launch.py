"""What is known of a whole launch. Each size is an S64 expression over constants and `Argument`s, without effects."""

from msgspec import Struct

from lanewise.ir.nodes import Expr, Region
from lanewise.ir.types import Scalar
from lanewise.source.spans import Span


class View(Struct, eq=False):
    """A buffer as an array of numbers."""

    name: str
    region: Region
    element: Scalar
    sizes: tuple[Expr, ...]  # Outermost first.
    pitches: tuple[Expr, ...] | None = None  # In elements, one for each size. None: dense and row-major.
    offset: int = 0  # Bytes from the region's start.


class Indexed(Struct, frozen=True):
    """`A[m,k]`."""

    view: View
    indices: tuple[str, ...]


class Term(Struct, frozen=True):
    """A product, summed over each index that the output lacks."""

    coefficient: float
    scalars: tuple[tuple[str, Expr], ...]  # As written, and as a `Const`, an `Argument` or a `HostFloat`.
    factors: tuple[Indexed, ...]


class Formula(Struct, frozen=True):
    text: str
    output: Indexed  # On the right, it stands for its value before the launch.
    terms: tuple[Term, ...]
    place: Span | None = None  # The comment that gives it.


class Launch(Struct, kw_only=True, eq=False):
    grid: tuple[Expr, Expr, Expr] | None = None  # Workgroups.
    views: tuple[View, ...] = ()
    allocations: dict[Region, Expr] = {}  # The bytes that the host's own code allocates.
    passed: dict[str, float] = {}  # The parameters that it or a setting fixes, which are constants in the program.
    formula: Formula | None = None
    is_declared: bool = False  # A setting or a comment gives some of it, so the user expects it to be checked.

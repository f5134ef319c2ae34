"""What the work on values needs of a lowering, and of its language."""

from collections.abc import Callable
from typing import ClassVar

from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.ir import build
from lanewise.ir.build import Builder
from lanewise.ir.layout import Packing, vector_of
from lanewise.ir.nodes import Expr, Variable
from lanewise.ir.sites import Site
from lanewise.ir.types import Scalar, Type, Vector


class Rules:
    """How a language treats values."""

    packing: ClassVar[Packing] = Packing.SCALAR  # Of variables, shared ones included.
    has_pointers: ClassVar[bool] = False  # Arrays decay to pointers, and pointers can be cast.
    promotes: ClassVar[bool] = False  # Arithmetic is done in 32 bits at least, and literals widen, as in C.
    promotes_integers: ClassVar[bool] = True  # False: of the narrow types, `promotes` holds for `bool` alone.
    keeps_vector_element: ClassVar[bool] = False  # Arithmetic on a vector is done in its element, however narrow.
    compares_components: ClassVar[bool] = False  # `==` on vectors gives a vector.
    compares_wholly: ClassVar[bool] = False  # Any comparison of vectors holds where it does for all components.
    bears_misalignment: ClassVar[bool] = False  # Its devices split an access that is not aligned to its type.
    multiplies_matrices: ClassVar[bool] = False  # `*` on ordinary matrices is their product, not component-wise.

    def vector(self, element: Scalar, count: int) -> Vector:
        return vector_of(element, count, self.packing)

    def convert(self, operand: Expr, source: Scalar, target: Scalar) -> Expr:
        return build.convert(operand, source, target)

    def operands(self, operator: str, left: Value, right: Value) -> tuple[Value, Value]:
        """As a binary operator takes them, before the usual conversions."""
        return left, right

    def reshaped(self, lo: "Emitter", value: Value, to: Type, site: Site) -> Value | None:
        """From a vector to a scalar, or to or from an array or a record, where the language has its own rule."""
        return None


class Doubts:
    """A name is first taken to keep its value, and a pointer its region. These declarations proved otherwise."""

    def __init__(self) -> None:
        self.assigned: set[int] = set()
        self.multi_region: set[int] = set()
        self.writable: set[int] = set()  # Not doubted yet, but they will be once something points into them.
        self.placed: set[object] = set()  # Kernels whose shared variables turned out to need their real addresses.

    def __len__(self) -> int:
        return len(self.assigned) + len(self.multi_region) + len(self.placed)


class Emitter(Builder):
    def __init__(self, rules: Rules, doubts: Doubts) -> None:
        super().__init__()
        self.rules = rules
        self.doubts = doubts
        self.is_host = False  # It is walking code that runs on the CPU, where unknown names are normal.
        self.any_lane = False  # As in `Access`, for what is being lowered.
        self.copies: set[Variable] = set()  # Of a choice between places, to which a reference was bound.
        self.choices: dict[Expr, Callable[[], Operand]] = {}  # For such a choice's value, what gives the place instead.
        self.touches_shared = False
        self.has_descriptors = False  # The source names `wgmma`.
        self.library_call: Site | None = None  # While the stand-in for a library's function is lowered.

    def converted_from(self, operand: Operand, to: Type, site: Site) -> Value | None:
        """By an operator that the operand's class declares."""
        raise NotImplementedError

    def constructed(self, value: Value, to: Type, site: Site) -> Value | None:
        """By a constructor, of the source's or of the language's."""
        raise NotImplementedError

    def as_relative(self, value: Value, to: Type, site: Site) -> Value | None:
        """From an object to its base, or between pointers to the two."""
        return None

    def name_at(self, site: Site) -> str:
        """The token that it begins with."""
        raise NotImplementedError

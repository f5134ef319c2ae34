"""Cooperative vectors: subjects of `Operation` statements, and what each API demands of them.

Loading or storing a vector needs no subject: it is an `Access` with an `alignment`. What is None here is not known.
"""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import TypeAlias

from msgspec import Struct

from lanewise.ir.nodes import Region
from lanewise.ir.sites import Site
from lanewise.ir.types import E4M3, E5M2, F16, F32, S8, S32, U32, Scalar


class Layout(StrEnum):
    ROW_MAJOR = "row-major"
    COLUMN_MAJOR = "column-major"
    INFERENCING = "inferencing-optimal"
    TRAINING = "training-optimal"

    @property
    def optimal(self) -> bool:
        return self in (Layout.INFERENCING, Layout.TRAINING)


class Slot(IntEnum):
    """The operation's operands, of which it has those that apply. Offsets and strides are bytes."""

    OFFSET = 0
    STRIDE = 1
    LAYOUT = 2  # A key of `VectorApi.layouts`.
    BIAS_OFFSET = 3


class Interpretation(Struct, frozen=True):
    """How the components of a vector or a matrix are to be read."""

    component: Scalar
    packed: bool = False  # Four to a 32-bit word.

    @property
    def name(self) -> str:
        return f"packed {self.component.name}" if self.packed else self.component.name


class Combination(Struct, frozen=True):
    """The types of a product. None matches any type."""

    input: Scalar | None
    interpretation: Interpretation | None
    matrix: Scalar | None
    bias: Scalar | None
    result: Scalar | None


class Demands(Struct, frozen=True, kw_only=True):
    """What a graphics API asks of every language that runs on it. Alignments are in bytes."""

    source: str
    matrix_alignment: int
    stride_alignment: int
    bias_alignment: int
    sum_alignment: int
    guaranteed: tuple[Combination, ...]  # Every device multiplies these.
    outer_product_inputs: tuple[Scalar, ...] = ()  # Empty: any that the device lists.
    sums: tuple[Scalar, ...] = ()  # What may be accumulated in memory. Empty: any that the device lists.
    results: tuple[Scalar, ...] = ()  # Of a product. Empty: any.
    zero_optimal_stride: bool = False  # Otherwise an optimal layout ignores the stride.
    fp8_needs_optimal: bool = True
    columns: range | None = None  # K.
    max_length: int | None = None  # Of a vector, as its type counts it.


class VectorApi(Struct, frozen=True, eq=False):
    layouts: dict[int, tuple[Layout, str]]  # By number, with the name that the language gives it.
    conversion: str  # The host's call that converts a matrix, as a message names it.
    demands: Demands | None  # None: only the choice of layout is checked.
    qualifier: str = ""  # What is written before a layout's name.
    transposing: frozenset[int] = frozenset()  # Layouts that also transpose.
    is_declared: bool = True  # False: the layouts' names need a header that this way of calling does not.

    def spelling(self, layout: Layout) -> str:
        return next(name for each, name in self.layouts.values() if each is layout)


class CooperativeVector(Struct, frozen=True):
    component: Scalar | None
    length: int | None


class Placed(Struct, frozen=True, kw_only=True):
    """Something in memory."""

    region: Region | None = None
    interpretation: Interpretation | None = None
    offset_site: Site | None = None

    @property
    def component(self) -> Scalar | None:
        return self.interpretation.component if self.interpretation else None


class Weights(Placed, frozen=True, kw_only=True, eq=False):
    rows: int | None = None  # M: the length of the result.
    columns: int | None = None  # K: the length of the input.
    transposed: bool = False
    stride_site: Site | None = None
    layout_site: Site | None = None  # The argument that gives the layout.
    layout_origin: Site | None = None  # Where its value was first written: a constant's initializer, say.
    # Where the layout is part of a type: every mention of that type. They can only change together.
    layout_mentions: Sequence[Site] = ()


class Product(Struct, frozen=True, kw_only=True):
    """A matrix times a vector. Operands: offset, stride, layout, and with a bias in memory, its offset."""

    api: VectorApi
    weights: Weights
    input: CooperativeVector
    interpretation: Interpretation | None
    result: CooperativeVector
    bias: Placed | None = None
    bias_length: int | None = None
    defaults: frozenset[str] = frozenset()  # Specialization constants, left at their defaults, behind these fields.


class OuterProduct(Struct, frozen=True, kw_only=True):
    """Adds the outer product of two vectors to a matrix. Operands: offset, stride, layout."""

    api: VectorApi
    weights: Weights
    left: CooperativeVector
    right: CooperativeVector
    defaults: frozenset[str] = frozenset()


class VectorSum(Struct, frozen=True, kw_only=True):
    """Adds a vector to one in memory. Operand: offset."""

    api: VectorApi
    target: Placed
    vector: CooperativeVector
    defaults: frozenset[str] = frozenset()


VectorOp: TypeAlias = Product | OuterProduct | VectorSum

_FLOAT_PRODUCTS = tuple(Combination(F16, Interpretation(each), each, F16, F16) for each in (F16, E4M3, E5M2))
_INTEGER_PRODUCTS = (
    Combination(U32, Interpretation(S8, packed=True), S8, S32, S32),
    Combination(F32, Interpretation(S8), S8, S32, S32),
)

# The Vulkan specification: "Cooperative Vectors", and VUID-RuntimeSpirv 10089 to 10101.
VULKAN = Demands(
    source="Vulkan",
    matrix_alignment=64,
    stride_alignment=16,
    bias_alignment=16,
    sum_alignment=16,
    guaranteed=(*_FLOAT_PRODUCTS, *_INTEGER_PRODUCTS, Combination(S8, Interpretation(S8), S8, S32, S32)),
    outer_product_inputs=(F16,),
    sums=(F16, F32),
    results=(F16, F32, S32, U32),
)
VULKAN_CONVERSION = "`vkConvertCooperativeVectorMatrixNV`"
VULKAN_VECTOR_ALIGNMENT = 16  # Of a vector's load or store.

# HLSL proposal 0029.
DIRECT3D = Demands(
    source="Direct3D",
    matrix_alignment=128,
    stride_alignment=16,
    bias_alignment=64,
    sum_alignment=64,
    guaranteed=(*_FLOAT_PRODUCTS, *_INTEGER_PRODUCTS),
    zero_optimal_stride=True,
    max_length=1024,
)
DIRECT3D_CONVERSION = "`ID3D12GraphicsCommandListPreview::ConvertLinearAlgebraMatrix`"

"""What is known of a device: the tables of a device file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

T = TypeVar("T")
Basis: TypeAlias = Literal["measured", "documented", "estimated"]
Api: TypeAlias = Literal["vulkan", "direct3d", "cuda", "hip", "metal"]
Family: TypeAlias = Literal["coopmat", "linalg", "wmma", "mma", "rocwmma", "simdgroup"]
Count: TypeAlias = Annotated[int, Meta(gt=0)]
SubgroupSize: TypeAlias = Literal[1, 2, 4, 8, 16, 32, 64, 128]
Component: TypeAlias = Literal[
    "f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e3m2", "e2m3", "e2m1",
    "b1", "s4", "u4", "s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64",
]  # fmt: skip
_BENEATH = {"webgpu": ("vulkan", "metal", "coopmat", "simdgroup")}  # The APIs and the matrices that it runs on.


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Figures(Table, frozen=True, kw_only=True):
    basis: Basis = "documented"
    source: str = ""

    @property
    def estimated(self) -> bool:
        return self.basis == "estimated"


class Subgroup(Figures, frozen=True, kw_only=True):
    size: SubgroupSize
    other_sizes: tuple[SubgroupSize, ...] = ()  # That a pipeline may ask for.


class Banks(Figures, frozen=True, kw_only=True):
    """Shared memory's banks, each four bytes wide."""

    count: Literal[4, 8, 16, 32, 64]
    paired_loads: bool = False  # Wide loads whose lanes agree in pairs take half the phases.
    store_count: Literal[4, 8, 16, 32, 64] | None = None  # Where stores reach fewer banks than loads.
    # The order in which a 16-byte load serves the eight runs of four lanes in each 32. Empty: their own.
    quad_order: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.quad_order and sorted(self.quad_order) != list(range(8)):
            raise ValueError("`quad-order` must list each number from 0 to 7 once")

    def serving(self, *, stores: bool) -> "Banks":
        """As one kind of instruction finds them."""
        return replace(self, count=self.store_count or self.count, quad_order=()) if stores else self


class Coalescing(Figures, frozen=True, kw_only=True):
    model: Literal["sectors", "half-warp-in-order", "half-warp-segments"] = "sectors"
    sector_bytes: Literal[16, 32, 64, 128] = 32
    line_bytes: Literal[32, 64, 128, 256] = 128


class SharedMemory(Figures, frozen=True, kw_only=True):
    bytes: Count
    static_bytes: Count | None = None  # CUDA: what may be declared with a size.
    static_can_grow: bool = False  # A build for this one architecture lifts `static_bytes`.
    reserved_bytes: Annotated[int, Meta(ge=0)] = 0  # The driver's share, with workgroup-scope matrices.
    reserved_basis: Basis | None = None  # Where it is not that of the table.


class Workgroup(Figures, frozen=True, kw_only=True):
    lanes: Count
    axes: tuple[Count, Count, Count] | None = None


class Products(Table, frozen=True, kw_only=True):
    """Multiply-adds: every shape with every A, B, C and result."""

    shapes: tuple[Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,5}x[1-9][0-9]{0,5}x[1-9][0-9]{0,5}$")], ...]  # MxNxK.
    a: tuple[Component, ...]
    b: tuple[Component, ...] = ()  # Empty: the same as A.
    c: tuple[Component, ...]
    result: tuple[Component, ...] = ()  # Empty: the same as C.
    saturating: bool = False
    flexible: bool = False  # Multiples of the shapes will do, if the host enables that.
    workgroup_lanes: tuple[Count, ...] = ()  # Not empty: workgroup scope, in workgroups of these sizes.


class Matrices(Figures, frozen=True, kw_only=True):
    products: tuple[Products, ...]
    max_dimension: Count | None = None  # Of a flexible shape.
    # It may have these, in shapes that nobody told us. "unmultiplied": types that are only loaded and stored.
    unlisted: tuple[Literal["flexible", "workgroup-scope", "unmultiplied"], ...] = ()


class Layouts(Figures, frozen=True, kw_only=True):
    """Which lane holds each element of a matrix."""

    model: Literal["nvidia", "rdna3", "rdna4", "apple"]


class Target(Table, frozen=True, kw_only=True):
    """What is None or absent is not known, and so is never the ground of a finding."""

    name: str
    description: str = ""
    # The compute capability, as in `sm_90`. It is never inherited: a file borrows figures, not its base's identity.
    cuda_arch: Annotated[int, Meta(ge=10, le=999)] | None = None
    apple_family: Count | None = None  # As in `MTLGPUFamilyApple7`. Nor is this.
    amd_arch: Annotated[str, Meta(pattern=r"^gfx[0-9a-f]{3,4}$")] | None = None  # Likewise, for HIP.
    software: bool = False  # It runs on the CPU.
    subgroup: Subgroup
    banks: Banks | None = None
    coalescing: Coalescing | None = None
    layouts: Layouts | None = None
    shared_memory: dict[Api, SharedMemory] = {}
    workgroup: dict[Api, Workgroup] = {}
    matrices: dict[Family, Matrices] = {}

    @property
    def subgroup_size(self) -> int:
        return self.subgroup.size


def figures_for(tables: Mapping[Any, T], name: str) -> T | None:
    """Of an API, or a family of matrices."""
    return next((tables[each] for each in _BENEATH.get(name, (name,)) if each in tables), None)

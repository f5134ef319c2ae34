"""What one analysis of one file is told, with every source of configuration already merged."""

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.description import Description
from lanewise.config.kernels import Extent, KernelSettings, names_kernel
from lanewise.hardware.figures import Target
from lanewise.ir.types import Scalar

VULKAN_SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)


class Passed(Struct, frozen=True):
    """What a caller passes to one parameter of a compiled kernel: a number, a pointer into some memory, or null."""

    name: str  # In the source.
    type: Scalar | None = None  # Of a number.
    value: int | float = 0  # Of a pointer, its offset in the memory.
    memory: int | None = None  # Pointers with the same one lead to the same bytes.


class Call(Struct, frozen=True):
    """The caller launches a kernel itself. The source's launch and comments only fill in what it leaves out."""

    kernel: str = ""  # With or without template arguments. Empty: any.
    passed: tuple[Passed, ...] = ()  # By position, where the kernel's file has lost the names.

    def means(self, name: str) -> bool:
        return self.kernel.replace(" ", "") in ("", name.replace(" ", ""), name.partition("<")[0])


class Settings(Struct, frozen=True, kw_only=True):
    variant: str | None = None  # The name that findings and lenses show.
    language: str | None = None  # One of `document.Language`. None: tell it from the file.
    defines: dict[str, str] = {}
    undefined: frozenset[str] = frozenset()  # Macros that the build is said to leave undefined.
    has_all_defines: bool = False  # They come from the build's own command, so any other macro is undefined.
    entry_points: tuple[str, ...] = ()  # Those of this build, where the source names its builds. Empty: all.
    include_dirs: tuple[str, ...] = ()
    prelude: tuple[str, ...] = ()  # Files read before the first line.
    # Specialization constants (by name or id), template parameters, push constants and kernel arguments.
    values: dict[str, str] = {}
    assume: tuple[str, ...] = ()  # Conditions on arguments, in the kernel's language.
    target: Target | None = None
    cuda_arch: str | None = None  # What a compile command builds for: "90", "90a", "100f".
    compiler_flags: tuple[str, ...] = ()  # That command's other harmless ones.
    ptx: str | None = None  # The path of what a compiler made of the file, to be checked in place of its kernels.
    amd_arch: str | None = None  # Likewise: "gfx942".
    workgroup_size: tuple[Extent, Extent, Extent] | None = None
    subgroup_size: int | None = None
    dynamic_shared_bytes: Extent | None = None
    description: Description = Description()  # Of the launch.
    kernels: tuple[KernelSettings, ...] = ()  # Later ones win.
    # A kernel is wanted if some pattern in each of these names it.
    selections: tuple[tuple[str, ...], ...] = ()
    passed_over: tuple[str, ...] = ()  # Patterns of the kernels that other variants stand for.
    # The shape from the target's list that is being tried. Empty: the source's own. None: they are yet to be chosen.
    matrix_shape: str | None = None
    sampled_from: int = 0  # How many variants the file has, if only some of them are analysed.
    call: Call | None = None
    follow_debug_lines: bool = True  # Place a compiled module's findings in the source that it was compiled from.

    def wants(self, kernel: str) -> bool:
        if any(names_kernel(pattern, kernel) for pattern in self.passed_over):
            return False
        return all(any(names_kernel(pattern, kernel) for pattern in patterns) for patterns in self.selections)

    def for_kernel(self, kernel: str) -> "Settings":
        """With the tables that name it laid over the file's."""
        merged = self
        for own in (each for each in self.kernels if names_kernel(each.pattern, kernel)):
            room = own.dynamic_shared_bytes
            merged = replace(
                merged,
                values=merged.values | own.values,
                assume=tuple(dict.fromkeys(merged.assume + own.assume)),
                workgroup_size=own.workgroup_size or merged.workgroup_size,
                dynamic_shared_bytes=merged.dynamic_shared_bytes if room is None else room,
                description=merged.description | own.description,
            )
        return merged

    @property
    def set_names(self) -> list[str]:
        """Under `set`, for the file or for some of its kernels."""
        return [*self.values, *(name for each in self.kernels for name in each.values)]

    @property
    def numeric_workgroup_size(self) -> tuple[int, ...] | None:
        sides = tuple([side for side in self.workgroup_size or () if isinstance(side, int)])
        return sides if len(sides) == 3 else None

    @property
    def default_subgroup_size(self) -> int:
        """The subgroup size, unless the source fixes one."""
        return self.subgroup_size or (self.target.subgroup_size if self.target else 32)

    @property
    def possible_subgroup_sizes(self) -> tuple[int, ...]:
        if self.subgroup_size:
            return (self.subgroup_size,)
        return (self.target.subgroup.size, *self.target.subgroup.other_sizes) if self.target else VULKAN_SUBGROUP_SIZES

"""What one analysis of one file is told, with every source of configuration already merged."""

from msgspec import Struct

from lanewise.config.description import Description
from lanewise.hardware.targets import Target

VULKAN_SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)


class Call(Struct, frozen=True):
    """The caller launches a kernel itself. The source's launch and comments only fill in what it leaves out."""

    kernel: str = ""  # With or without template arguments. Empty: any.

    def means(self, name: str) -> bool:
        return self.kernel.replace(" ", "") in ("", name.replace(" ", ""), name.partition("<")[0])


class Settings(Struct, frozen=True, kw_only=True):
    variant: str | None = None  # The name that findings and lenses show.
    language: str | None = None  # "glsl", "hlsl", "slang", "cuda" or "spirv". None: tell it from the file.
    defines: dict[str, str] = {}
    undefined: frozenset[str] = frozenset()  # Macros that the build is said to leave undefined.
    entry_points: tuple[str, ...] = ()  # Those of this build, where the source names its builds. Empty: all.
    include_dirs: tuple[str, ...] = ()
    prelude: tuple[str, ...] = ()  # Files read before the first line.
    # Specialization constants (by name or id), template parameters, push constants and kernel arguments.
    values: dict[str, str] = {}
    assume: tuple[str, ...] = ()  # Conditions on arguments, in the kernel's language.
    target: Target | None = None
    cuda_arch: str | None = None  # What a compile command builds for: "90", "90a", "100f".
    workgroup_size: tuple[int, int, int] | None = None
    subgroup_size: int | None = None
    dynamic_shared_bytes: int | None = None
    description: Description = Description()  # Of the launch.
    call: Call | None = None
    follow_debug_lines: bool = True  # Place a SPIR-V module's findings in the source that it was compiled from.

    @property
    def default_subgroup_size(self) -> int:
        """The subgroup size, unless the source fixes one."""
        return self.subgroup_size or (self.target.subgroup_size if self.target else 32)

    @property
    def possible_subgroup_sizes(self) -> tuple[int, ...]:
        if self.subgroup_size:
            return (self.subgroup_size,)
        return (self.target.subgroup.size, *self.target.subgroup.other_sizes) if self.target else VULKAN_SUBGROUP_SIZES

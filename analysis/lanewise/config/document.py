"""The format of lanewise.toml. These types validate it, and give its JSON schema."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from lanewise.hardware.figures import SubgroupSize

FILE_NAME = "lanewise.toml"
FORMAT_VERSION = 1

Language: TypeAlias = Literal["glsl", "hlsl", "slang", "wgsl", "metal", "cuda", "hip", "ptx", "spirv"]
Level: TypeAlias = Literal["error", "warning", "hint"]
Value: TypeAlias = str | int | float | bool
Sizes: TypeAlias = int | str | list[int | str]
_Count: TypeAlias = Annotated[int, Meta(gt=0, lt=2**31)]
_Row: TypeAlias = Value | list[Value]
Choices: TypeAlias = Annotated[list[_Row], Meta(min_length=1)] | Annotated[dict[str, _Row], Meta(min_length=1)]
_WHEN = Meta(description="Only for the builds and variants that this selects, as `matmul_*, COOPMAT=1, !MUL_MAT_ID=*`.")


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class KernelOptions(_Table, frozen=True, kw_only=True):
    """What may differ between the kernels of one build."""

    set: Annotated[
        dict[str, Value],
        Meta(description="Specialization constants (by name or id), template parameters, push constants, arguments."),
    ] = {}
    assume: Annotated[list[str], Meta(description="Conditions that the host guarantees, as `n % 16 == 0`.")] = []
    workgroup_size: Annotated[
        _Count | str | Annotated[list[_Count | str], Meta(min_length=1, max_length=3)] | None,
        Meta(description="X, or [X, Y, Z], where the source does not give it. Each may be an expression."),
    ] = None
    dynamic_shared_bytes: Annotated[
        Annotated[int, Meta(ge=0)] | str | None,
        Meta(description="The size of CUDA's `extern __shared__` memory. It may be an expression."),
    ] = None
    grid: Annotated[
        Sizes | None, Meta(description="Workgroups in X, Y and Z: expressions over arguments and constants.")
    ] = None
    shape: Annotated[
        dict[str, Sizes], Meta(description="The sizes of each buffer, outermost first: `SIZE[@PITCH],...[:TYPE]`.")
    ] = {}
    tensor_map: Annotated[
        dict[str, str], Meta(description="Each map's box, outermost first: `SIZE,...:TYPE[:SWIZZLE][:nan]`.")
    ] = {}
    cluster: Annotated[Sizes | None, Meta(description="Blocks of a cluster in X, Y and Z.")] = None
    computes: Annotated[str | None, Meta(description="What the kernel must give, as `C[m,n] = A[m,k] * B[k,n]`.")] = (
        None
    )


class Options(KernelOptions, frozen=True, kw_only=True):
    """What a build tells a kernel. Compile commands and the command line give these too."""

    language: Annotated[Language | None, Meta(description="For a file whose ending does not tell.")] = None
    defines: Annotated[dict[str, Value], Meta(description="Macros. `true` is 1; `false` leaves one undefined.")] = {}
    include_dirs: Annotated[list[str], Meta(description="Folders to search for includes.")] = []
    prelude: Annotated[list[str], Meta(description="Files read before the first line.")] = []
    target: Annotated[str | list[str] | None, Meta(description="Built-in targets or device files.")] = None
    subgroup_size: Annotated[SubgroupSize | list[SubgroupSize] | None, Meta(description="Lanes in a subgroup.")] = None
    kernels: Annotated[
        dict[str, KernelOptions], Meta(description="For one kernel, one instantiation (`reduce<128>`), or a glob.")
    ] = {}


class Build(Struct, frozen=True):
    """What a compile command gives."""

    options: Options = Options()
    architectures: tuple[str, ...] = ()  # Of CUDA, "90", "90a" or "100f"; or of HIP, "gfx942".
    names: tuple[str, ...] = ()  # After the outputs of all the commands that give this.
    flags: tuple[str, ...] = ()  # Its other harmless ones, for a compiler of the user's choice.


class Matrix(_Table, frozen=True, kw_only=True):
    """Lists of values, of which every combination is checked. Names that vary together share a key: `"BM, BN"`."""

    defines: dict[str, Choices] = {}
    set: dict[str, Choices] = {}


class Layer(Options, frozen=True, kw_only=True):
    matrix: Matrix = Matrix()


class Variant(Layer, frozen=True, kw_only=True):
    """One way in which a file is built or used."""

    when: Annotated[str, _WHEN] = ""


class Pipeline(Layer, frozen=True, kw_only=True):
    """One entry in the list that a host writes."""

    name: str = ""
    source: str = ""
    build: str = ""  # The name of a compile command.
    kernel: str = ""
    constants: list[Value] | dict[str, Value] = []  # A list gives the ids from 0 on.


class Section(Layer, frozen=True, kw_only=True):
    variants: Annotated[dict[str, Variant], Meta(description="Named builds. Each is checked.")] = {}
    select: Annotated[list[str] | None, Meta(description="Report only these rules.")] = None
    ignore: Annotated[list[str], Meta(description="Do not report these rules.")] = []
    severity: Annotated[dict[str, Level], Meta(description="The severity to report a rule with.")] = {}


class Files(Section, frozen=True, kw_only=True):
    """Settings for some files. Later entries win."""

    match: Annotated[str | list[str], Meta(description="Patterns as in .gitignore, relative to this file.")]
    when: Annotated[str, _WHEN] = ""


class Document(Section, frozen=True, kw_only=True):
    """Settings for lanewise."""

    version: Annotated[Literal[1], Meta(description="The version of this format.")] = 1
    exclude: Annotated[list[str], Meta(description="Patterns as in .gitignore, for files to leave out.")] = []
    compile_commands: Annotated[
        str | bool, Meta(description="The path of compile_commands.json. `true` looks for it; `false` uses none.")
    ] = True
    pipelines: Annotated[str | list[str], Meta(description="JSON files in which a host lists its pipelines.")] = []
    fail_on: Annotated[Level, Meta(description="The lowest severity that makes `check` fail.")] = "error"
    baseline: Annotated[str | None, Meta(description="A file of known findings, which `check` leaves out.")] = None
    files: list[Files] = []

"""The format of lanewise.toml. These types validate it, and give its JSON schema."""

from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from lanewise.hardware.targets import SubgroupSize

FILE_NAME = "lanewise.toml"
FORMAT_VERSION = 1

Language: TypeAlias = Literal["glsl", "hlsl", "slang", "cuda", "spirv"]
Level: TypeAlias = Literal["error", "warning", "hint"]
Value: TypeAlias = str | int | float | bool
Sizes: TypeAlias = int | str | list[int | str]
_Count: TypeAlias = Annotated[int, Meta(gt=0, lt=2**31)]
_Choices: TypeAlias = Annotated[list[Value], Meta(min_length=1)]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Options(_Table, frozen=True, kw_only=True):
    """What a build tells a kernel. Compile commands and the command line give these too."""

    language: Annotated[Language | None, Meta(description="For a file whose ending does not tell.")] = None
    defines: Annotated[dict[str, Value], Meta(description="Macros. `true` is 1; `false` leaves one undefined.")] = {}
    include_dirs: Annotated[list[str], Meta(description="Folders to search for includes.")] = []
    prelude: Annotated[list[str], Meta(description="Files read before the first line.")] = []
    set: Annotated[
        dict[str, Value],
        Meta(description="Specialization constants (by name or id), template parameters, push constants, arguments."),
    ] = {}
    assume: Annotated[list[str], Meta(description="Conditions that the host guarantees, as `n % 16 == 0`.")] = []
    target: Annotated[str | list[str] | None, Meta(description="Built-in targets or device files.")] = None
    workgroup_size: Annotated[
        _Count | Annotated[list[_Count], Meta(min_length=1, max_length=3)] | None,
        Meta(description="X, or [X, Y, Z], where the source does not give it."),
    ] = None
    subgroup_size: Annotated[SubgroupSize | list[SubgroupSize] | None, Meta(description="Lanes in a subgroup.")] = None
    dynamic_shared_bytes: Annotated[
        Annotated[int, Meta(ge=0)] | None, Meta(description="The size of CUDA's `extern __shared__` memory.")
    ] = None
    grid: Annotated[
        Sizes | None, Meta(description="Workgroups in X, Y and Z: expressions over arguments and constants.")
    ] = None
    shape: Annotated[
        dict[str, Sizes], Meta(description="The sizes of each buffer, outermost first: `SIZE[@PITCH],...[:TYPE]`.")
    ] = {}
    computes: Annotated[str | None, Meta(description="What the kernel must give, as `C[m,n] = A[m,k] * B[k,n]`.")] = (
        None
    )


class Matrix(_Table, frozen=True, kw_only=True):
    """Lists of values. Every combination is checked."""

    defines: dict[str, _Choices] = {}
    set: dict[str, _Choices] = {}


class Variant(Options, frozen=True, kw_only=True):
    """One way in which a file is built."""

    matrix: Matrix = Matrix()


class Section(Variant, frozen=True, kw_only=True):
    variants: Annotated[dict[str, Variant], Meta(description="Named builds. Each is checked.")] = {}
    select: Annotated[list[str] | None, Meta(description="Report only these rules.")] = None
    ignore: Annotated[list[str], Meta(description="Do not report these rules.")] = []
    severity: Annotated[dict[str, Level], Meta(description="The severity to report a rule with.")] = {}


class Files(Section, frozen=True, kw_only=True):
    """Settings for some files. Later entries win."""

    match: Annotated[str | list[str], Meta(description="Patterns as in .gitignore, relative to this file.")]


class Document(Section, frozen=True, kw_only=True):
    """Settings for lanewise."""

    version: Annotated[Literal[1], Meta(description="The version of this format.")] = 1
    exclude: Annotated[list[str], Meta(description="Patterns as in .gitignore, for files to leave out.")] = []
    compile_commands: Annotated[
        str | bool, Meta(description="The path of compile_commands.json. `true` looks for it; `false` uses none.")
    ] = True
    fail_on: Annotated[Level, Meta(description="The lowest severity that makes `check` fail.")] = "error"
    baseline: Annotated[str | None, Meta(description="A file of known findings, which `check` leaves out.")] = None
    files: list[Files] = []

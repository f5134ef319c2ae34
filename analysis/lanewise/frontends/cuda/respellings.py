"""What `tree-sitter-cuda` cannot parse, or parses the wrong way, as it is written."""

from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.parsing.respelling import (
    QUALIFIER,
    Respeller,
    Respelling,
    drop_attribute,
    drop_with_arguments,
    qualifier_with_arguments,
)

_DROPPED = words(
    """__device__ __host__ __forceinline__ __inline__ __inline __noinline__ __forceinline __restrict__ __restrict
    __grid_constant__ __managed__ __extension__ __cdecl __stdcall CUDART_CB register mutable"""
)
_DROPPED_WITH_ARGUMENTS = words("__attribute__ __declspec __cluster_dims__ __maxnreg__ __block_size__ noexcept")


def _alignment(respeller: Respeller, index: int) -> None:
    """It matters for types and fields. A variable is taken to be aligned in any case."""
    before = respeller.at(index - 1)
    if before in ("struct", "class", "union") and respeller.lift(index, index + 1) is not None:
        respeller.spellings[index] = "alignas(1)"
    elif before in (";", "{", "}"):
        qualifier_with_arguments(respeller, index)
    else:
        drop_with_arguments(respeller, index)


def _spaced_launch(respeller: Respeller, index: int) -> None:
    """`<< <grid, block >> >`, as Visual Studio formats it."""
    if respeller.at(index + 1) != "<":
        return
    for end in range(index, len(respeller.tokens)):
        if respeller.tokens[end : end + 3] == [">>", ">", "("]:
            respeller.spellings[index : index + 2], respeller.spellings[end : end + 2] = ["<<<", ""], [">>>", ""]
        if respeller.at(end) == ";":
            return


RESPELLINGS: dict[str, Respelling] = {
    **dict.fromkeys(_DROPPED, ""),
    **dict.fromkeys(_DROPPED_WITH_ARGUMENTS, drop_with_arguments),
    **dict.fromkeys(("__global__", "__shared__", "__constant__"), QUALIFIER),
    **dict.fromkeys(("__align__", "alignas"), _alignment),
    "__launch_bounds__": qualifier_with_arguments,
    "__volatile": "volatile",
    "__typeof__": "decltype",
    "[": drop_attribute,
    "<<": _spaced_launch,
}

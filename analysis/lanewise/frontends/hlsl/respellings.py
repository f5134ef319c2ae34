"""Makes plain C++ of HLSL, which is the part of `tree-sitter-hlsl` that parses reliably."""

from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.hlsl.types import is_numeric
from lanewise.frontends.parsing.respelling import (
    QUALIFIER,
    Respeller,
    Respelling,
    cast_or_operand,
    less_than_or_template,
    operator_name,
)

INFINITY = "#"

_QUALIFIERS = words("""in out inout uniform groupshared nointerpolation noperspective globallycoherent reordercoherent
    row_major column_major snorm unorm export""")
# These are qualifiers before a type, and otherwise ordinary names.
_CONTEXTUAL = words("""precise shared linear centroid sample point line triangle lineadj triangleadj vertices indices
    primitives payload center""")
# Keywords of C++ that are ordinary names here. As keywords, the types cannot begin every expression.
_NAMES = words("""bool int float double int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t size_t char
    long short signed register new delete friend virtual final override explicit mutable and or xor not compl bitand
    bitor import module requires concept try catch throw asm goto union NULL nullptr TRUE FALSE offsetof alignof
    alignas noexcept noreturn restrict""")
# These become qualifiers, with their arguments lifted. Other attributes are dropped.
_KEPT_ATTRIBUTES = frozenset(
    words("""numthreads wavesize groupsharedlimit shader outputtopology constant_id specializationconstant
    backwardderivativeof""")
)
_STATEMENT_ATTRIBUTES = frozenset(words("unroll loop fastopt allow_uav_condition branch flatten forcecase call"))
_LABELLED = frozenset({"for", "while", "do", "switch"})
_BEFORE_ATTRIBUTE = frozenset({"", ";", "{", "}", "(", ",", ":", "else", "do", "static", "inline", "export", "struct"})
_BEFORE_OTHER_COLON = frozenset({"?", "case", "default", "struct", "class", "enum", "interface", "extension"})


def _contextual(respeller: Respeller, index: int) -> None:
    is_qualifier = respeller.is_name(index + 1) and (respeller.is_name(index + 2) or respeller.at(index + 2) in "<::")
    respeller.spellings[index] = QUALIFIER if is_qualifier else respeller.at(index) + "_"


def _attribute(respeller: Respeller, index: int) -> None:
    """`[unroll]`, `[numthreads(8, 8, 1)]`, `[[vk::binding(0)]]`, `[A, B(1)]`."""
    if not _begins_attribute(respeller, index) or (closer := respeller.closer(index)) is None:
        return
    at = index
    while at <= closer:
        is_kept = respeller.at(at).lower() in _KEPT_ATTRIBUTES and respeller.at(closer + 1) != "template"
        is_kept |= respeller.at(at) == "binding" and respeller.at(closer + 1).endswith(
            ("StructuredBuffer", "AddressBuffer")
        )
        respeller.spellings[at] = QUALIFIER if is_kept else ""
        end = respeller.closer(at + 1) if respeller.at(at + 1) == "(" else None
        if end is not None and is_kept:
            respeller.lift(at, at + 1)
        elif end is not None:
            respeller.blank(at, end)
        at = (end or at) + 1


def _begins_attribute(respeller: Respeller, index: int) -> bool:
    before, name = respeller.at(index - 1), respeller.at(index + 1)
    if name == "[":
        return True
    if not name.isidentifier():
        return False
    if before in _BEFORE_ATTRIBUTE or (before == "]" and not respeller.spellings[index - 1]):
        return True
    # After `if (...)` or `template <...>`, a subscript would not be followed by a word.
    closer = respeller.closer(index) if before in (")", ">") else None
    return closer is not None and (
        respeller.is_name(closer + 1)
        or (before == ">" and respeller.at(closer + 1) == "[")
        or (respeller.at(closer + 1) in ("[", "{") and name.lower() in _STATEMENT_ATTRIBUTES | _KEPT_ATTRIBUTES)
    )


def _semantic(respeller: Respeller, index: int) -> None:
    """`: SV_GroupID`, `: register(t0)`, `: packoffset(c0)`. `entries` reads semantics from the tokens."""
    is_label = respeller.at(index + 1) in _LABELLED or respeller.at(index - 1) == "defer"
    if respeller.is_name(index + 1) and not is_label and not _has_other_meaning(respeller, index):
        closer = respeller.closer(index + 2) if respeller.at(index + 2) == "(" else None
        respeller.blank(index, closer or index + 1)


def _has_other_meaning(respeller: Respeller, colon: int) -> bool:
    depth = 0
    for index in range(colon - 1, -1, -1):
        token = respeller.tokens[index]
        depth += (token in (")", "]")) - (token in ("(", "["))
        if depth < 0 or token in (";", "{", "}") or (token == ":" and not respeller.spellings[index]):
            break
        if token == ">" and not depth and _ends_template_parameters(respeller, index):
            break
        if not depth and token in _BEFORE_OTHER_COLON:
            return True
    return False


def _ends_template_parameters(respeller: Respeller, closer: int) -> bool:
    """So that the `class` of `template <class T> T f() : SV_Target` is not taken for a declaration's."""
    return respeller.at(closer - 2) == "class"


def _constant_buffer(respeller: Respeller, index: int) -> None:
    """Its members are global names that the host sets, as they would be without it."""
    opener = index + 1
    while respeller.at(opener) not in ("{", "}", ";", "", "cbuffer", "tbuffer"):
        opener += 1
    if respeller.at(opener) == "{" and (closer := respeller.closer(opener)) is not None:
        respeller.blank(index, opener)
        respeller.blank(closer, closer + (respeller.at(closer + 1) == ";"))


def _state_block(respeller: Respeller, index: int) -> None:
    """`SamplerState s { Filter = ...; };`."""
    if respeller.at(index + 2) == "{" and (closer := respeller.closer(index + 2)) is not None:
        respeller.blank(index + 2, closer)


def _infinity(respeller: Respeller, index: int) -> None:
    """`1.#INF` becomes a name, which reads as `INFINITY`."""
    if respeller.at(index + 1).startswith("INF"):
        respeller.blank(index - 1, index + 1)
        respeller.spellings[index] = "infinity"


RESPELLINGS: dict[str, Respelling] = {
    **dict.fromkeys(_QUALIFIERS, QUALIFIER),
    **dict.fromkeys(_CONTEXTUAL, _contextual),
    **{name: name + "_" for name in _NAMES},
    **dict.fromkeys(("cbuffer", "tbuffer"), _constant_buffer),
    **dict.fromkeys(("SamplerState", "SamplerComparisonState"), _state_block),
    "discard": "return",
    "[": _attribute,
    ":": _semantic,
    "#": _infinity,
    "<": less_than_or_template,
    ")": cast_or_operand(is_numeric),
    "operator": operator_name,
}

"""What is read from a ballot, given as its four words. No operand may have effects: some are used twice."""

from collections.abc import Sequence

from lanewise.ir import build, inputs
from lanewise.ir.build import ONE, ZERO
from lanewise.ir.nodes import Const, Expr
from lanewise.ir.types import U32

_WORD_BITS = 32


def counted(words: Sequence[Expr], subgroup_size: int, relation: str | None) -> Expr:
    """Of all the lanes, or of those that stand in a relation of `inputs.lane_mask` to the lane itself."""
    total: Expr = ZERO
    for number, word in enumerate(_of_subgroup(words, subgroup_size)):
        if relation is not None:
            word = build.binary("&", U32, word, inputs.lane_mask(relation, number, subgroup_size))
        total = build.binary("+", U32, total, build.unary("popcount", U32, word))
    return total


def bit(words: Sequence[Expr], subgroup_size: int, index: Expr) -> Expr:
    word = build.extract(build.make(_of_subgroup(words, subgroup_size)), build.binary(">>", U32, index, Const(5)))
    shifted = build.binary(">>", U32, word, build.binary("&", U32, index, Const(_WORD_BITS - 1)))
    return build.binary("!=", U32, build.binary("&", U32, shifted, ONE), ZERO)


def first_bit(words: Sequence[Expr], subgroup_size: int, *, lowest: bool) -> Expr:
    found: Expr = ZERO
    numbered = list(enumerate(_of_subgroup(words, subgroup_size)))
    for number, word in numbered[::-1] if lowest else numbered:
        within = build.unary("lowest_bit" if lowest else "highest_bit", U32, word)
        place = build.binary("+", U32, within, Const(_WORD_BITS * number))
        found = build.choose(build.binary("!=", U32, word, ZERO), place, found)
    return found


def _of_subgroup(words: Sequence[Expr], subgroup_size: int) -> Sequence[Expr]:
    if subgroup_size < _WORD_BITS:
        return [build.binary("&", U32, words[0], Const((1 << subgroup_size) - 1))]
    return words[: -(-subgroup_size // _WORD_BITS)]

"""Remembers the words that macro calls gave. Where each word came from is worked out again, if anyone asks."""

from functools import partial

from msgspec import Struct

from lanewise.source import limits
from lanewise.source.expander import Expander, Reader
from lanewise.source.macros import Macro, Token, written_tokens
from lanewise.source.outline import Segment
from lanewise.source.source_map import Result

MAX_KNOWN = 4000
MAX_WORDS = 4000  # Of one.


class _Known(Struct, gc=False):
    words: list[str]
    definitions: dict[str, str]  # As written, of the macros that it met.
    others: frozenset[str]  # The words that it met and that were no macros.
    cost: int


_known: dict[tuple[str, ...], _Known] = {}


class Calls:
    """Those of one pass over a file."""

    def __init__(self, expander: Expander, macros: dict[str, Macro], budget: limits.Budget) -> None:
        self._expander, self._macros, self._budget = expander, macros, budget

    def recalled(self, segment: Segment, first: int) -> tuple[Result, int] | None:
        """What the call at this token gives, and where it ends. None: it has to be expanded."""
        macros, end = self._macros, self._end(segment, first)
        known = _known.get(_key(segment, first, end))
        if known is None or not macros.keys().isdisjoint(known.others):
            return None
        used = {}
        for name, text in known.definitions.items():
            if name not in macros or macros[name].segment.fragment.text != text:
                return None
            used[name] = macros[name]
        self._budget.spend(known.cost)
        return Result(known.words, partial(_again, segment, first, end, used)), end

    def expanded(self, name: Token, read: Reader) -> Result:
        """It is remembered if it follows from its own tokens and the definitions alone."""
        segment, first, expander, left = name.segment, name.index, self._expander, self._budget.left
        end, reads = self._end(segment, first), 0

        def counted(past_directives: bool) -> Token | None:
            nonlocal reads
            reads += 1
            return read(past_directives)

        expander.met, expander.is_repeatable = {name.text}, True
        tokens = expander.expand([name], counted)
        words = [token.text for token in tokens]
        if expander.is_repeatable and first + 1 + reads == end and len(words) <= MAX_WORDS:
            met = expander.met.union(segment.fragment.tokens[first:end])
            definitions = {each: self._macros[each].segment.fragment.text for each in met if each in self._macros}
            if len(_known) >= MAX_KNOWN:
                _known.clear()
            others = frozenset(met.difference(definitions))
            _known[_key(segment, first, end)] = _Known(words, definitions, others, left - self._budget.left)
        return Result(words, tokens)

    def _end(self, segment: Segment, first: int) -> int:
        """Past the bracket that closes its arguments, or else past its name."""
        tokens, depth = segment.fragment.tokens, 0
        if self._macros[tokens[first]].parameters is not None:
            for at in range(first + 1, min(len(tokens), first + MAX_WORDS)):
                depth += (tokens[at] == "(") - (tokens[at] == ")")
                if depth <= 0:
                    return at + 1 if at > first + 1 else first + 1
        return first + 1


def _key(segment: Segment, first: int, end: int) -> tuple[str, ...]:
    """`#` shows where there is white space."""
    return *segment.fragment.tokens[first:end], *segment.fragment.gaps[first + 1 : end]


def _again(segment: Segment, first: int, end: int, macros: dict[str, Macro]) -> list[Token]:
    expander = Expander(macros, limits.Budget(), lambda *_: None, lambda *_: None)
    return expander.expand(written_tokens(segment, first, end=end))

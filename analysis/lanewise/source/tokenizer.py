"""Splits text into the preprocessing tokens of the C family."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

# After U+FFFD, a backslash is the second byte of a Shift-JIS or GBK character, and continues nothing.
CONTINUATION = r"\\(?<!\ufffd\\)[ \t]*(?:\r\n?|\n)"
BLOCK_COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)"
RAW_STRING = r'"(?P<delimiter>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=delimiter)"|\Z)'

_CONTINUATION = re.compile(CONTINUATION)
_GAP_AND_TOKEN = re.compile(
    rf"""([\s\ufeff]*(?:(?://[^\r\n]*|{BLOCK_COMMENT})[\s\ufeff]*)*)
    ( [(),;\[\]{{}}]
    | (?:u8|[uUL])?(?: R{RAW_STRING} | "(?:[^"\\\r\n]+|\\.)*"? | '(?:[^'\\\r\n]+|\\.)*'? )
    | \.?[0-9](?:[eEpP][+-]|'?\w|\.)*
    | [\w$]+
    | <<<|>>>|<<=?|>>=?|\.\.\.|::|->|\+\+|--|&&|\|\||\^\^|\#\#|[-+*/%&|^<>=!]=
    | .
    | \Z )""",
    re.VERBOSE,
)


class Fragment:
    """A piece of text and its tokens, which are found on first use. It can outlive edits around it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def tokens(self) -> list[str]:
        return self._columns[1]

    @cached_property
    def gaps(self) -> list[str]:
        """The white space and comments before each token."""
        return self._columns[0]

    def extent(self, index: int) -> tuple[int, int]:
        """Where a token starts and ends in the text."""
        end = self._ends[index]
        return self._written_offset(end - len(self.tokens[index])), self._written_offset(end - 1) + 1

    def index_at(self, offset: int) -> int | None:
        """The token at an offset, or else the one that ends there."""
        index = bisect_right(range(len(self.tokens)), offset, key=lambda index: self.extent(index)[0]) - 1
        return index if index >= 0 and offset <= self.extent(index)[1] else None

    @cached_property
    def _columns(self) -> tuple[list[str], list[str]]:
        parts = _GAP_AND_TOKEN.split(_CONTINUATION.sub("", self.text) if "\\" in self.text else self.text)
        gaps, tokens = parts[1::4], parts[2::4]
        while tokens and not tokens[-1]:
            del gaps[-1], tokens[-1]
        return gaps, tokens

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(gap) + len(token) for gap, token in zip(self.gaps, self.tokens, strict=True)))

    @cached_property
    def _splices(self) -> tuple[list[int], list[int]]:
        """Where each line continuation was taken out, and how many characters are gone before and after each."""
        places, removed = [], [0]
        for match in _CONTINUATION.finditer(self.text):
            places.append(match.start() - removed[-1])
            removed.append(removed[-1] + len(match[0]))
        return places, removed

    def _written_offset(self, offset: int) -> int:
        places, removed = self._splices
        return offset + removed[bisect_right(places, offset)]


def is_name(token: str) -> bool:
    return token.isidentifier() or token.replace("$", "_").isidentifier()

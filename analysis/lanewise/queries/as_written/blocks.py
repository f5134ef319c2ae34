"""A file as a tree of braces. A block's statements are read only when its names are wanted."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from msgspec import Struct, structs

from lanewise.queries.as_written.names import Name
from lanewise.queries.as_written.statements import Content, Statement
from lanewise.queries.as_written.vocabulary import Vocabulary
from lanewise.queries.as_written.wgsl import WgslStatement
from lanewise.source.outline import ALTERNATIVES, OPENERS
from lanewise.source.tokenizer import BLOCK_COMMENT, CONTINUATION, RAW_STRING

MAX_DEPTH = 100
_END = "\0"
_COMMENT = rf"//(?:[^\\\r\n]+|{CONTINUATION}|\\)*|{BLOCK_COMMENT}"
# A quote after a digit is a separator.
_OPAQUE = re.compile(rf"""{_COMMENT}|R{RAW_STRING}|"(?:[^"\\\r\n]|\\.)*"?|'(?<![0-9a-fA-F]')(?:[^'\\\r\n]|\\.)*'?""")
_BRACE = re.compile(r"([{}])")
_LOOP = re.compile(r"\bfor\s*\(")
# A name, or a list of them, on the line of the closing brace: `} a, b[2]`.
_INSTANCES = re.compile(r"[ \t]*(\*[ \t]*)?[\w$]+\s*($|[,\[=])")
# Without a name after the brace, the members of these are used as if they were declared outside.
SPILLING = ("buffer", "uniform", "cbuffer", "extern")


class Run(Struct):
    """Statements between two braces. The last one is the head of `opens`."""

    text: str
    opens: "Block | None"
    is_ahead: bool  # Of the cursor.


class Block:
    def __init__(self, vocabulary: Vocabulary, parent: "Block | None" = None, before: str = "") -> None:
        self.vocabulary = vocabulary
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.runs: list[Run] = []
        self._before = before

    @cached_property
    def head(self) -> Statement:
        within = self.parent.content if self.parent else "declarations"
        return read_statement(statements(self._before)[-1], within, self.vocabulary, True)

    @cached_property
    def content(self) -> Content:
        return self.head.content if self.parent else "declarations"

    @cached_property
    def names(self) -> list[Name]:
        return self.declared(ahead=True)

    def declared(self, ahead: bool) -> list[Name]:
        """In reading order. `ahead`: those after the cursor too."""
        names: list[Name] = []
        closed = None
        for run in self.runs:
            if run.is_ahead and not ahead:
                break
            texts = statements(run.text)
            if run.opens:
                del texts[-1]
            if closed:
                names += self._after_block(closed, texts)
            for text in texts:
                names += read_statement(text, self.content, self.vocabulary).declared
            if closed := run.opens:
                has_members = closed.content not in ("code", "values")
                names += [structs.replace(name, body=closed) if has_members else name for name in closed.head.declared]
        return names

    def _after_block(self, closed: "Block", texts: list[str]) -> Iterator[Name]:
        head = closed.head
        if closed.content in ("code", "values"):
            return
        instances = texts.pop(0) if texts and _INSTANCES.match(texts[0]) else ""
        typed = f"{'typedef ' * (head.introducer == 'typedef')}type {instances}"
        for name in read_statement(typed, self.content, self.vocabulary).declared:
            yield structs.replace(name, detail="", body=closed)
        is_plain_enum = closed.content == "enumerators" and head.introducer != "enum class"
        if is_plain_enum or (not instances and (head.introducer in SPILLING or not head.declared)):
            yield from closed.names

    def follows_type(self) -> bool:
        """Whether the last thing read was the body of a type."""
        last = self.runs[-1].opens if self.runs else None
        return last is not None and last.content in ("members", "enumerators")


class Reader:
    """Takes a file's code and directives in order."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._pending = ""
        self._is_ahead = False
        self._branched_in: list[Block] = []

    def read_code(self, text: str) -> bool:
        """Whether it ends outside comments and strings."""
        *parts, last = _BRACE.split(_OPAQUE.sub(_blank, text + _END))
        for run, brace in zip(parts[::2], parts[1::2], strict=True):
            self._pending += run
            if brace == "}":
                self.flush()
                self.block = self.block.parent or self.block
            elif self.block.depth < MAX_DEPTH:
                inner = Block(self.block.vocabulary, self.block, self._pending)
                self.flush(inner)
                self.block = inner
        self._pending += last.removesuffix(_END)
        return last.endswith(_END)

    def read_directive(self, keyword: str) -> None:
        """Every branch is read, each from the block where the first began, since each may open the same brace."""
        if keyword in OPENERS:
            self._branched_in.append(self.block)
        elif keyword == "endif":
            del self._branched_in[-1:]
        elif keyword in ALTERNATIVES and self._branched_in and self._branched_in[-1] is not self.block:
            self.flush()
            self.block = self._branched_in[-1]

    def pass_cursor(self) -> tuple[Block, str]:
        """The block that the cursor is in, and its statement so far."""
        *finished, current = statements(self._pending)
        names_instance = not finished and self.block.follows_type() and not current.strip(" \t*")
        self._pending = ";".join(finished)
        self.flush()
        self._is_ahead = True
        return self.block, "type " if names_instance else current

    def flush(self, opens: Block | None = None) -> None:
        self.block.runs.append(Run(self._pending, opens, self._is_ahead))
        self._pending = ""


def statements(run: str) -> list[str]:
    """Cut at each semicolon but those in the head of a loop."""
    if "for" not in run:
        return run.split(";")
    found: list[str] = []
    for piece in run.split(";"):
        last = found[-1] if found else ""
        if "for" in last and last.count("(") > last.count(")") and last.count(";") < 2 * len(_LOOP.findall(last)):
            found[-1] += f";{piece}"
        else:
            found.append(piece)
    return found


def _blank(match: re.Match[str]) -> str:
    return " " if match[0][0] == "/" else '""'


@lru_cache(maxsize=2**15)
def read_statement(text: str, within: Content, vocabulary: Vocabulary, opens_block: bool = False) -> Statement:
    if vocabulary.language == "wgsl":
        return WgslStatement(text, within, vocabulary, opens_block)
    return Statement(text, within, vocabulary, opens_block)

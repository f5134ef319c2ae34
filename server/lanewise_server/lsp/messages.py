"""What the event loop and the analysis process say to each other: MessagePack, each message after its length."""

import struct
from typing import Any, Literal, TypeAlias

from msgspec import Struct, msgpack

from lanewise.compiling.orders import Compiler, Outcome
from lanewise.compiling.orders import Order as BuildOrder
from lanewise_server.lsp.positions import Json

LENGTH = struct.Struct("<I")
FIX_ALL = "source.fixAll.lanewise"
WRITES_SETTINGS = "quickfix.lanewise.settings"
REWRITE = "refactor.rewrite"
PIN = "lanewise.pinFormula"
SHOW = "lanewise.showPlace"

InlayHints: TypeAlias = Literal["costly", "all", "none"]


class Message(Struct, frozen=True, tag=True, array_like=True):
    def framed(self) -> bytes:
        body = msgpack.encode(self, enc_hook=str)  # Front ends have subclasses of str.
        return LENGTH.pack(len(body)) + body


# To the analysis process


class Client(Message, frozen=True):
    """What the editor supports, and what its user chose."""

    encoding: str = "utf-16"
    markdown: bool = False
    code_descriptions: bool = False
    versioned_edits: bool = False
    creates_files: bool = False
    resolves_edits: bool = False
    nested_symbols: bool = False
    companion: bool = False  # It is our own extension, which has commands and decorations for us.
    folders: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()  # A file is analysed as the first of these that it has, or else as all of its own.
    target: str | None = None
    inlay_hints: InlayHints = "costly"
    compiler: Compiler | None = None  # None: nothing is compiled.


class Snapshot(Message, frozen=True):
    uri: str
    path: str
    version: int
    text: str
    language: str | None  # As the editor has it.
    fatal: bool = False  # Analysing this text has ended earlier processes.


class Closed(Message, frozen=True):
    uri: str


class DiskChanged(Message, frozen=True):
    pass


class Query(Message, frozen=True):
    id: int
    method: str
    uri: str
    version: int | None  # The version that the positions in `params` refer to, if there are any.
    params: Json


class Withdrawn(Message, frozen=True):
    id: int


class Built(Message, frozen=True):
    """The answer to `Wanted`."""

    path: str
    stamp: bytes
    outcomes: list[Outcome]


Order: TypeAlias = Client | Snapshot | Closed | DiskChanged | Query | Withdrawn | Built

# From it


class Busy(Message, frozen=True):
    uri: str | None  # None: no longer.


class Analysed(Message, frozen=True):
    uri: str
    version: int
    language: str | None
    diagnostics: dict[str, list[Json]]  # By URI: the document's own, and those in files that it reads.
    unprompted: bool  # Something other than the document's text changed, so the editor will not ask again by itself.
    headers: list[str]  # The other files that were read, whose names can be completed.
    defines: dict[str, str]
    is_provisional: bool = False  # Slower runs are yet to be made, and another report follows.


class Answer(Message, frozen=True):
    id: int
    result: Any = None
    outdated: bool = False
    failure: str | None = None
    refusal: str | None = None  # Why what the user asked for will not be done.


class Wanted(Message, frozen=True):
    """A saved file is to be compiled, in place of any earlier text of it."""

    path: str
    stamp: bytes
    orders: list[BuildOrder]
    compiler: Compiler | None


Report: TypeAlias = Busy | Analysed | Answer | Wanted

"""Between offsets in a file and LSP positions, in any of the protocol's three encodings."""

from typing import Any, TypeAlias

from lanewise.source.spans import SourceFile, Span

Json: TypeAlias = dict[str, Any]

# The codec, and the bytes in one of its code units.
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, encoding: str) -> None:
        self.codec, self.unit = CODECS[encoding]

    def offset(self, file: SourceFile, line: int, character: int) -> int:
        """Past the end of a line or of the file is that end. Inside a character is before it."""
        if line >= len(file.line_starts):
            return len(file.text)
        before = file.line(line + 1).encode(self.codec)[: character * self.unit]
        return file.line_starts[line] + len(before.decode(self.codec, "ignore"))

    def position(self, file: SourceFile, offset: int) -> Json:
        line, column = file.position(offset)
        before = file.text[offset - column + 1 : offset]
        return {"line": line - 1, "character": len(before.encode(self.codec)) // self.unit}

    def range(self, span: Span) -> Json:
        return {"start": self.position(span.file, span.start), "end": self.position(span.file, span.end)}

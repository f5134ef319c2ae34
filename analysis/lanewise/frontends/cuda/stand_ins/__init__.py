"""Small headers of our own, which are read in place of a library's. What they do is placed at the user's call."""

import re
from functools import cache
from pathlib import Path

from lanewise.source.spans import SourceFile

_LIBRARY = re.compile(r"(torch|ATen|c10|THC|cub|cute|cutlass)/")
_FILES = {"cub": "cub.h", "cute": "cutlass.h", "cutlass": "cutlass.h"}


def standing_in_for(header: str) -> tuple[SourceFile, ...]:
    library = _LIBRARY.match(header)
    return () if library is None else (_read(_FILES.get(library[1], "torch.h")),)


@cache
def _read(name: str) -> SourceFile:
    return SourceFile(f"<{name}>", Path(__file__).with_name(name).read_text(encoding="utf-8"))

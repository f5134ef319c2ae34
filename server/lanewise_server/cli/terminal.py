"""Exit statuses, and text on its way to a terminal."""

import os
import re
import sys
from typing import TextIO

from lanewise.source.limits import FILE_BYTES

CLEAN, FINDINGS, FAILURE = 0, 1, 2

# Control characters, and those that reorder or break a line.
_UNPRINTABLE = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


class UsageError(Exception):
    """The command cannot be carried out as given."""


def complain(message: str, details: str = "") -> None:
    print(f"lanewise: error: {printable(message)}", file=sys.stderr)
    for line in details.splitlines():
        print(f"  | {printable(line)}", file=sys.stderr)


def read_standard_input() -> bytes:
    data = sys.stdin.buffer.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise UsageError(f"standard input is larger than the file size limit of {FILE_BYTES >> 20} MiB")
    return data


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text)


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def display_base(given: list[str]) -> str | None:
    """The folder that paths are shown relative to. Whoever gives absolute paths gets them back."""
    return None if given and all(map(os.path.isabs, given)) else os.getcwd()


def shown_path(path: str, base: str | None) -> str:
    """Relative to `base` if it lies under it."""
    return path.removeprefix(os.path.join(base, "")) if base else path

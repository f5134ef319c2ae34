"""The cooperative built-ins of each language, for completion, signature help and hover. Needs no analysis."""

import re
from functools import cache
from importlib import resources
from typing import Literal

from msgspec import Struct, structs, toml

from lanewise.source.spans import SourceFile
from lanewise.source.tokenizer import Fragment

# A call that began further back than this gets no help, so that the cost does not grow with the file.
LOOK_BACK_LINES = 30
PARAMETER = re.compile(r"[^,\s][^,]*")
CLOSERS = {")": "(", "]": "[", ">": "<"}


class Builtin(Struct, frozen=True, forbid_unknown_fields=True):
    about: str
    name: str = ""
    kind: Literal["function", "type", "constant"] = "function"
    signatures: tuple[str, ...] = ()  # With `@` for the name.
    parameters: dict[str, str] = {}
    only_with: str = ""  # For a name as common as `Load`: a word that the file must contain.
    namespace: str = ""  # The innermost one that it is in.
    member_of: str = ""  # The type that it cannot be named without.

    @property
    def page(self) -> str:
        """Markdown, with the signature."""
        heading = f"```text\n{self.signatures[0]}\n```" if self.signatures else f"**{self.name}**"
        return f"{heading}\n\n{self.markdown}"

    @property
    def markdown(self) -> str:
        listed = "\n".join(f"- `{name}`: {about}" for name, about in self.parameters.items())
        return f"{self.about}\n\n{listed}".rstrip()


class Call(Struct, frozen=True):
    builtin: Builtin
    argument: int  # The one being written, from 0.


def builtins(language: str | None, file: SourceFile) -> dict[str, Builtin]:
    known = _reference(language) if language else {}
    return {name: builtin for name, builtin in known.items() if builtin.only_with in file.text}


def call_at(language: str | None, file: SourceFile, offset: int) -> Call | None:
    """The innermost call of a built-in, or list of a built-in type's parameters, that is open at `offset`."""
    known = builtins(language, file)
    start = file.line_starts[max(file.position(offset)[0] - LOOK_BACK_LINES, 0)]
    opened: list[tuple[str, str, int]] = []  # Each open bracket, the name before it, and the commas since.
    previous = ""
    for token in Fragment(file.text[start:offset]).tokens:
        if token in ("(", "[") or (token == "<" and previous in known):
            opened.append((token, previous, 0))
        elif opened and CLOSERS.get(token) == opened[-1][0]:
            _, name, _ = opened.pop()
            token = name if token == ">" else token  # In `f<T>(`, the name before the parenthesis is `f`.
        elif opened and token == ",":
            opened[-1] = (*opened[-1][:2], opened[-1][2] + 1)
        elif token in (";", "{", "}"):
            opened.clear()
        previous = token
    for bracket, name, commas in reversed(opened):
        if name in known and known[name].signatures and bracket == ("<" if known[name].kind == "type" else "("):
            return Call(known[name], commas)
    return None


def parameters_of(signature: str) -> list[tuple[str, tuple[int, int]]]:
    """Each parameter's name, and where in the signature the parameter starts and ends."""
    listed = re.search(r"\((.*)\)$", signature) or re.search(r"<(.*)>$", signature)
    written = PARAMETER.finditer(signature, *listed.span(1)) if listed else ()
    return [(match[0].partition("=")[0].split()[-1], match.span()) for match in written]


@cache
def _reference(language: str) -> dict[str, Builtin]:
    """A table's key lists the names that it describes."""
    data = (resources.files(__package__) / "reference" / f"{language}.toml").read_bytes()
    return {
        name: structs.replace(entry, name=name, signatures=tuple(text.replace("@", name) for text in entry.signatures))
        for names, entry in toml.decode(data, type=dict[str, Builtin]).items()
        for name in names.split()
    }

"""Finds `// lanewise:` comments, and reads those that describe a launch."""

import re
from collections.abc import Iterable, Iterator

from lanewise.config.description import Description, parse_box, parse_cluster, parse_computes, parse_grid, parse_shape
from lanewise.config.errors import BadValue
from lanewise.source.spans import SourceFile, Span

_COMMENT = re.compile(r"(?://|/\*|;|#)[ \t]*lanewise:[ \t]*([\w-]+)((?:(?!\*/|//|--)[^\r\n])*)")
_DESCRIBING = ("grid", "shape", "computes", "tensor-map", "cluster")
_SETTINGS_ONLY = ("workgroup-size", "subgroup-size", "dynamic-shared-bytes")
_SHAPE_NAME = re.compile(r"(?:^|\s)([\w%.:\[\]]+)\s*=(?!=)")


def directives(file: SourceFile, *verbs: str) -> Iterator[re.Match[str]]:
    """Each match has the verb and the rest."""
    return (match for match in _comments(file) if match[1] in verbs)


def unusable_in(file: SourceFile) -> Iterator[tuple[Span, str]]:
    """Comments that all but describe a launch, each with what to do. Others may be prose."""
    for comment in _comments(file):
        if comment[1] in _SETTINGS_ONLY:
            yield span_of(file, comment), f"give `{comment[1]}` in lanewise.toml, or as an option."
        elif comment[1] not in _DESCRIBING:
            from difflib import get_close_matches  # Few files need it, and it takes time to load.

            for word in get_close_matches(comment[1].lower(), _DESCRIBING, 1, 0.8):
                yield span_of(file, comment), f"did you mean `{word}`?"


def is_of_c_family(comment: re.Match[str]) -> bool:
    """The others are Python's and those of SPIR-V assembly."""
    return comment[0].startswith(("//", "/*"))


def span_of(file: SourceFile, comment: re.Match[str]) -> Span:
    return Span(file, comment.start(), comment.start() + len(comment[0].rstrip()))


def descriptions_in(file: SourceFile) -> Iterator[tuple[Span, Description | BadValue]]:
    for comment in directives(file, *_DESCRIBING):
        place = span_of(file, comment)
        try:
            yield place, _description(comment[1], comment[2].strip(), place)
        except BadValue as error:
            yield place, error


def _comments(file: SourceFile) -> Iterable[re.Match[str]]:
    return _COMMENT.finditer(file.text) if "lanewise:" in file.text else ()


def _description(verb: str, text: str, place: Span) -> Description:
    if verb == "grid":
        return Description(grid=parse_grid(text, place))
    if verb == "cluster":
        return Description(cluster=parse_cluster(text, place))
    if verb == "computes":
        return Description(computes=parse_computes(text.strip('"'), place))
    before, *parts = _SHAPE_NAME.split(text)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    if verb == "tensor-map":
        if before or not parts:
            raise BadValue("a tensor map is `NAME=SIZE,SIZE:TYPE:SWIZZLE`")
        return Description(boxes=tuple([parse_box(name, box, place) for name, box in pairs]))
    if before or not parts:
        raise BadValue("a shape is `NAME=SIZE,SIZE`, with `:TYPE` after it if the declared type is not the element's")
    return Description(shapes=tuple([parse_shape(name, sizes, place) for name, sizes in pairs]))

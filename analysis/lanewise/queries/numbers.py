"""The names that a file's numbers go by."""

import re
from collections.abc import Iterator
from contextlib import suppress

from lanewise.queries.view import Checked

_NAME = re.compile(r"[A-Za-z_][\w.]*")


def names_in(checked: Checked) -> tuple[dict[str, float], dict[str, float]]:
    """The arguments that are set, and the file's constants."""
    symbols = checked.symbols_by_name
    texts = {name: macro.body for each in checked.expansions[:1] for name, macro in each.macros.items()}
    texts = {name: body for name, body in texts.items() if checked.expansions[0].macros[name].origin != "predefined"}
    texts |= {each.name: each.value for each in checked.symbols if each.value is not None and each.scope is None}
    constants = dict(_numbers(texts))
    given = {name: value for name, value in _numbers(checked.given) if name not in constants}
    for name, value in given.items():
        if any(getattr(each.type, "kind", None) == "float" for each in symbols.get(name.rpartition(".")[2], ())):
            given[name] = float(value)
    return given, constants


def _numbers(texts: dict[str, str]) -> Iterator[tuple[str, float]]:
    for name, text in texts.items():
        if _NAME.fullmatch(name):
            with suppress(ValueError):
                yield name, float(text.rstrip("fF")) if "." in text else int(text.rstrip("uUlL"), 0)

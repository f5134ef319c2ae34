"""Recognises an instantiation by the name that a caller writes for it."""

import re

from lanewise.frontends.cfamily import names, templates, typenames
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cuda import types
from lanewise.ir.types import Type

_TYPE = re.compile(r"(?P<sized>(\b(unsigned|signed|char|short|int|long)\b\s*)+)|\b[A-Za-z_][\w:]*")


def as_called(lo: Lowering, name: str) -> str:
    """`sum<float>` for our `sum<f32>`, if that is what `kernel=` asks for."""
    asked = lo.settings.call.kernel if lo.settings.call else ""
    kernel, bracket, arguments = asked.partition("<")
    ours = kernel + bracket + _TYPE.sub(lambda match: _spelled(lo, match), arguments)
    return asked if ours.replace(" ", "") == name.replace(" ", "") else name


def _spelled(lo: Lowering, match: re.Match[str]) -> str:
    if match["sized"]:
        return templates.spelled(typenames.sized(match[0].split()))
    word = match[0].rpartition("::")[2]
    found = lo.scope.find(word)
    type = names.resolved(lo, found) if found else types.built_in(Foreign(word))
    return templates.spelled(type) if isinstance(type, Type) else "" if word == "const" else word

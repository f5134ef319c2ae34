"""Recognises an instantiation by the name that a caller or a setting writes for it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from lanewise.frontends.cfamily import expressions, names, templates, typenames
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Closure, Entity, Foreign, Function, Scope
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value
from lanewise.frontends.cuda import types
from lanewise.frontends.cuda.launches import instantiated, is_known
from lanewise.ir.build import known
from lanewise.ir.types import Type

_INSTANCE = re.compile(r"\w+ *<(?: *-?[\w:]+(?: \w+)* *[,>])+", re.ASCII)
_TYPE = re.compile(r"(?P<sized>(\b(unsigned|signed|char|short|int|long)\b\s*)+)|\b[A-Za-z_][\w:]*")


def as_called(lo: Lowering, name: str) -> str:
    """`sum<float>` for our `sum<f32>`, if that is what `kernel=` asks for."""
    asked = lo.settings.call.kernel if lo.settings.call else ""
    return asked if ours(lo, asked).replace(" ", "") == name.replace(" ", "") else name


def ours(lo: Lowering, written: str) -> str:
    kernel, bracket, arguments = written.partition("<")
    return kernel + bracket + _TYPE.sub(lambda match: _spelled(lo, match), arguments)


def name_of(unit: Unit, kernel: Function, scope: Scope) -> str:
    return kernel.name if scope is kernel.scope else spelled(unit, kernel, scope.names)


def spelled(unit: Unit, kernel: Function, arguments: Mapping[str, Entity]) -> str:
    """With `?` for the arguments that are lacking."""
    parameters = templates.parameter_names(unit.document, kernel.template) if kernel.template else []
    words = [templates.spelled(arguments[name]) if name in arguments else "?" for name in parameters]
    return f"{kernel.name}<{', '.join(filter(None, words))}>" if words else kernel.name


def numbers_among(arguments: Mapping[str, Entity]) -> list[int]:
    return list(filter(None, (known(each) for each in arguments.values() if isinstance(each, Value))))


def is_wanted(unit: Unit, kernel: Function, scope: Scope) -> bool:
    """False only if that is sure before it is lowered: `set` may still change its arguments."""
    tables = unit.reception.tables
    if not unit.request.settings.selections or tables.settings_of(kernel.name).values:
        return True
    name = name_of(unit, kernel, scope)
    return (kernel.template is not None and (name == kernel.name or "?" in name)) or tables.admits(name)


def instances_among(patterns: list[str]) -> list[str]:
    return [pattern for pattern in patterns if _INSTANCE.fullmatch(pattern)]


def instantiated_by_settings(lo: Lowering, kernel: Function) -> Iterator[Scope]:
    """A table or a selection such as `reduce<128>` names an instantiation that the source may not make."""
    for pattern in instances_among(lo.unit.reception.tables.patterns):
        if pattern.partition("<")[0].strip() == kernel.name and (node := lo.unit.extras.get(pattern)) is not None:
            with suppress(Unreadable):
                closure = lo.within(kernel.scope, partial(expressions.operand, lo, node)).type
                if isinstance(closure, Closure) and closure.arguments and all(map(is_known, closure.arguments)):
                    yield from (scope for _, scope in instantiated(lo, replace(closure, functions=(kernel,)), None))


def _spelled(lo: Lowering, match: re.Match[str]) -> str:
    if match["sized"]:
        return templates.spelled(typenames.sized(match[0].split()))
    word = match[0].rpartition("::")[2]
    found = lo.scope.find(word)
    type = names.resolved(lo, found) if found else types.built_in(Foreign(word))
    return templates.spelled(type) if isinstance(type, Type) else "" if word == "const" else word

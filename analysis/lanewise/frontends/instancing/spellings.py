"""Recognises an instantiation, and its template arguments, by what a caller or a setting writes for them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from lanewise.frontends import literals
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Closure, Entity, Function, Scope
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Value, integer
from lanewise.frontends.cfamily.walkers import expressions, names, overloads, templates, typenames
from lanewise.frontends.instancing.launch import is_marked
from lanewise.ir.build import known
from lanewise.ir.nodes import Opaque
from lanewise.ir.types import VOID, Type, Unknown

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
    tables = unit.descriptions.tables
    if not unit.request.settings.selections or tables.settings_of(kernel.name).values:
        return True
    name = name_of(unit, kernel, scope)
    return (kernel.template is not None and (name == kernel.name or "?" in name)) or tables.admits(name)


def instances_among(patterns: list[str]) -> list[str]:
    return [pattern for pattern in patterns if _INSTANCE.fullmatch(pattern)]


def instantiated_by_settings(lo: Lowering, kernel: Function) -> Iterator[Scope]:
    """A table or a selection such as `reduce<128>` names an instantiation that the source may not make."""
    for pattern in instances_among(lo.unit.descriptions.tables.patterns):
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
    type = names.resolved(lo, found) if found else lo.language.plain_type(word)
    return templates.spelled(type) if isinstance(type, Type) else "" if word == "const" else word


def is_known(argument: Entity | None) -> bool:
    """Of a template's."""
    if isinstance(argument, Value):
        return not isinstance(argument.expr, Opaque)
    return argument is VOID or (argument is not None and type(argument) is not Unknown)


def instantiated(lo: Lowering, closure: Closure, made: Call | None) -> Iterator[tuple[Function, Scope]]:
    """The kernel that a name means, with as many of its template parameters bound as can be told."""
    defined = tuple([each for each in closure.functions if each.body is not None])
    functions = tuple([each for each in defined if is_marked(lo.unit, each)]) or defined
    if made is not None:
        made.template = closure.arguments
        with suppress(Unreadable):
            if (match := overloads.choose(lo, functions, made)) is not None:
                yield match.function, match.scope
                return
    fitting = [each for each in functions if made is not None and len(each.parameters) == len(made.arguments)]
    for function in (fitting or functions)[-1:]:
        scope = None
        with suppress(Unreadable):
            if function.template is not None:
                scope = templates.bind(lo, function.template, function.scope, closure.arguments or (), {}, partly=True)
        yield function, scope or function.scope


def template_setting(lo: Lowering, name: str) -> Entity | None:
    """The number or the type that the settings give a template parameter."""
    return _template_argument(lo, lo.given(name))


def template_guess(lo: Lowering, name: str) -> Entity | None:
    """For one that nothing else gives a value."""
    return _template_argument(lo, lo.unit.request.guessed_settings.get(name))


def _template_argument(lo: Lowering, text: str | None) -> Entity | None:
    if text is None:
        return None
    number = literals.setting(text)
    if isinstance(number, int):
        return integer(number)
    return lo.language.plain_type(text) or typenames.declared_type(lo, text)

"""What a library function is written with."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, reduce
from typing import Any

from lanewise.emulate import operators
from lanewise.emulate.bits import Puns
from lanewise.emulate.numbers import Noted, Number, Unsupported, Value, data_of, noted, parts, typed
from lanewise.ir.functions import Library
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.types import Array, Record, Scalar, Type, Vector


class Kit:
    """Calling it applies an operator, in the function's type unless another is given."""

    def __init__(self, puns: Puns, function: Library, result: Type) -> None:
        self.puns = puns
        self.shadow = puns.shadow
        self.name = function.name
        self.type = function.type
        self.operands = function.operands
        self.result = result
        self._operator = cache(partial(operators.operator, self.shadow))
        self._conversion = cache(partial(operators.conversion, self.shadow))

    def __call__(self, name: str, *values: Value, type: Scalar | None = None) -> Value:
        return self._operator(name, type or self.type)(*values)

    def total(self, values: Iterable[Value]) -> Value:
        return reduce(partial(self, "+"), values)

    def convert(self, value: Value, source: Scalar, target: Scalar) -> Value:
        return self._conversion(source, target)(value)

    def bits(self, value: Value, source: Type, target: Type) -> Value:
        return self.puns.read(value, source, 0, target)

    def choose(self, test: Value, then: Value, otherwise: Value) -> Value:
        if test.__class__ is tuple:
            return tuple(map(self.choose, test, parts(then, len(test)), parts(otherwise, len(test))))
        if test.__class__ is int:
            return then if test else otherwise
        return operators.choice(self.shadow, test, then, otherwise)

    def raw(self, function: Callable[..., Any], result: Scalar, value: Value) -> Value:
        """NumPy's, component by component, of the one operand in its own type."""
        if value.__class__ is tuple:
            return tuple(map(partial(self.raw, function, result), value))
        data = typed(function(typed(data_of(value), element(self.operands[0]))), result)
        data = data if data.ndim else float(data)
        return noted(data, self.shadow.of_result(self.name, [value])) if value.__class__ is Noted else data


def element(type: Type) -> Scalar:
    found = scalar_of(innermost(type)) or getattr(type, "component", None)
    if found is None:
        raise Unsupported("a function of a value that is not made of numbers")
    return found


def spread(value: Value, type: Type) -> Value:
    """With all its parts, where one number stood for them."""
    if isinstance(type, Record):
        return tuple(map(spread, parts(value, len(type.fields)), [field.type for field in type.fields]))
    if isinstance(type, Vector | Array) and type.count:
        return tuple([spread(part, type.element) for part in parts(value, type.count)])
    return value


def leaves(value: Value, type: Type) -> Iterator[tuple[Number, Scalar]]:
    """Of a value that is spread."""
    if isinstance(type, Record):
        yield from (leaf for part, field in zip(value, type.fields, strict=True) for leaf in leaves(part, field.type))
    elif isinstance(type, Vector | Array) and type.count:
        yield from (leaf for part in value for leaf in leaves(part, type.element))
    else:
        yield value, element(type)

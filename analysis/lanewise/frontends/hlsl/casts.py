"""Conversions to and from ordinary matrices, arrays and structures, which go number by number."""

from collections.abc import Iterator

from lanewise.frontends.cfamily.library.intrinsics import element_of
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Aggregate, Columns, Value, opaque
from lanewise.ir import build
from lanewise.ir.build import known
from lanewise.ir.nodes import FLOAT
from lanewise.ir.sites import Site
from lanewise.ir.types import Array, Record, Scalar, Type, Vector

MOST_NUMBERS = 1024


def matrix(lo: Emitter, type: Type, arguments: list[Value], site: Site) -> Value | None:
    """A constructor that makes an ordinary matrix, or takes one apart."""
    element, given = element_of(type), [value.type for value in arguments]
    if not any(isinstance(each, Columns) for each in (type, *given)) or given in ([], [type]):
        return None
    if element is None or not all(map(element_of, given)):
        return None
    if len(given) == 1 and isinstance(given[0], Scalar):
        return _repeated(lo, arguments[0], type, site)
    if sum(map(conversions.element_count, given)) < conversions.element_count(type):
        return opaque(type, FLOAT, *arguments)
    return Value(build.called("construct", element, type, arguments), type)


def flat(lo: Emitter, value: Value, to: Type, site: Site) -> Value | None:
    """The target takes the first numbers of the source. One number fills it."""
    source, count = value.type, conversions.element_count(to)
    if not all(isinstance(each, Scalar | Vector | Array | Aggregate) for each in (source, to)) or known(value) == 0:
        return None
    if element_of(source) and element_of(to):
        return matrix(lo, to, [value], site)
    if isinstance(source, Array) and isinstance(to, Array) and source.element == to.element:
        is_whole = to.count in (None, source.count) or source.count is None
        if is_whole:
            return None
    if not 0 < count <= MOST_NUMBERS or conversions.element_count(source) > MOST_NUMBERS:
        return None if not count else opaque(to, "a cast of a large value", value)
    if isinstance(source, Scalar):
        return _repeated(lo, value, to, site)
    numbers = conversions.leaves(lo, value, site)
    return _built(lo, to, iter(numbers), site) if len(numbers) >= count else opaque(to, "a cast that lacks numbers")


def _repeated(lo: Emitter, number: Value, type: Type, site: Site) -> Value:
    return _built(lo, type, iter([storage.reusable(lo, number)] * conversions.element_count(type)), site)


def _built(lo: Emitter, type: Type, numbers: Iterator[Value], site: Site) -> Value:
    if not isinstance(type, Array | Vector | Record):
        return conversions.convert(lo, next(numbers), type, site)
    parts = [] if getattr(type, "count", 0) is None else conversions.part_types(type)
    return Value(build.make([_built(lo, part, numbers, site).expr for part in parts]), type)

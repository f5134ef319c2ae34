"""Typed buffers and textures. The shape that a launch gives one says how large it is, and its type the format.

A read outside gives zero and a write outside is dropped, as Direct3D defines it. Shaders count on both.
"""

from collections.abc import Callable
from functools import partial, reduce

from msgspec import Struct
from msgspec.structs import replace

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.values import conversions, places, storage
from lanewise.frontends.cfamily.values.operands import Local, Memory, Proxy, Value, opaque
from lanewise.ir import build, weights
from lanewise.ir.build import ONE, ZERO, known
from lanewise.ir.launch import View
from lanewise.ir.layout import scalar_of
from lanewise.ir.nodes import Conditional, Const, Do, Evaluate, Expr, If, Region
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S64, U32, Array, Scalar, Type, Vector

_MISSING_CHANNELS = (0, 0, 0, 1)


class Format(Struct):
    view: View
    channels: int
    sizes: list[Expr]  # Of texels, from x on.
    pitches: list[Expr]  # In numbers.


class Texel(Proxy):
    place: Memory | None  # Of the one number that an atomic operation can change.
    inside: Expr


def view_of(lo: Lowering, region: Region | None) -> View | None:
    return next((view for view in lo.launch.views if view.region is region), None)


def pitches_of(view: View) -> list[Expr]:
    inner = (view.sizes[axis + 1 :] for axis in range(len(view.sizes)))
    return list(view.pitches or [reduce(partial(build.binary, "*", S64), (ONE, *sizes)) for sizes in inner])


def numbers_in(view: View) -> Expr:
    return build.binary("*", S64, view.sizes[0], pitches_of(view)[0])


def format_of(view: View, element: Type, axes: int) -> Format | str:
    """A buffer has no axes, and as many channels as it declares. A string says what is wrong."""
    declared, sizes, pitches = scalar_of(element), list(view.sizes), pitches_of(view)
    if declared is None or (declared.kind == "float") != (view.element.kind == "float"):
        return f"`{view.name}` in a format of {view.element.name}, as normalised formats are not modelled"
    if view.element.bits <= declared.bits and isinstance(view.region.type, Array):
        view.region.type = replace(view.region.type, element=view.element, stride=view.element.size)
    if not axes:
        channels = element.count if isinstance(element, Vector) else 1
        return Format(view, channels, [build.binary("/", S64, numbers_in(view), Const(channels))], [Const(channels)])
    last = known(Value(sizes[-1], S64)) if known(Value(pitches[-1], S64)) == 1 else None
    channels = 1 if len(sizes) == axes else last or 0
    if len(sizes) - axes not in (0, 1) or not 1 <= channels <= 4:
        return f"`{view.name}`, whose shape must have {axes} sizes, and may end with up to 4 channels"
    return Format(view, channels, sizes[:axes][::-1], pitches[:axes][::-1])


def texel(lo: Lowering, region: Region, type: Type, axes: int, coordinates: list[Value], site: Site) -> Proxy:
    view = view_of(lo, region)
    format = format_of(view, type, axes) if view else f"`{region.name}`, which has no shape"
    if isinstance(format, str):
        return _unfollowed(lo, type, format, site, is_output=view is not None)
    return _followed(lo, format, type, coordinates, site)


def one_of(lo: Lowering, choices: list[tuple[Expr, Proxy]], type: Type, site: Site) -> Proxy:
    """The texel whose test holds."""

    def read() -> Value:
        found = opaque(type, "a texture or a typed buffer that has no shape", varying=True).expr
        for test, each in choices:
            effects, value = lo.apart(each.read)
            found = Conditional(test, Do(effects, value.expr), found)
        return Value(found, type)

    def write(value: Value) -> None:
        value = storage.reusable(lo, value)
        for test, each in choices:
            lo.out.append(If(test, lo.apart(partial(each.write, value))[0], []))

    return Proxy(type, read, write, partial(_channel, lo, read, write, site))


def _followed(lo: Lowering, format: Format, type: Type, coordinates: list[Value], site: Site) -> Texel:
    view = format.view
    inside: Expr = ONE
    offset: Expr = ZERO
    for coordinate, size, pitch in zip(coordinates, format.sizes, format.pitches, strict=True):
        at = storage.snapshot(lo, build.convert(conversions.convert(lo, coordinate, U32, site).expr, U32, S64), S64)
        inside = build.binary("&", BOOL, inside, build.binary("<", S64, at, size))
        offset = build.binary("+", S64, offset, build.binary("*", S64, at, pitch))
    offset = build.binary("*", S64, offset, Const(view.element.size))
    held, declared = lo.language.vector(view.element, format.channels), scalar_of(type)
    assert declared is not None
    place, count = Memory(held, view.region, offset, offset), getattr(type, "count", 1)

    def read() -> Value:
        access = places.access(lo, "load", place, site)
        access.any_lane = True
        loaded = Value(Conditional(inside, access, conversions.zero(held)), held)
        channels = [conversions.convert(lo, each, declared, site) for each in conversions.components(lo, loaded, site)]
        parts = [each.expr for each in channels] + [
            Const(build.converted(each, declared)) for each in _MISSING_CHANNELS[format.channels :]
        ]
        return Value(build.make(parts[:count]) if isinstance(type, Vector) else parts[0], type)

    def write(value: Value) -> None:
        if count < format.channels:
            storage.halt(lo, f"it cannot follow a store of fewer channels than `{view.name}` has", site)
            return storage.discard(lo, value)
        value = conversions.convert(
            lo, storage.reusable(lo, value), lo.language.vector(declared, format.channels), site
        )
        stored = storage.snapshot(lo, _narrowed(value, declared, view.element), held)
        access = places.access(lo, "store", place, site, stored)
        access.any_lane = True
        return lo.out.append(If(inside, [Evaluate(access)], []))

    is_word = format.channels == 1 and view.element.bits == declared.bits
    word = Memory(declared, view.region, offset, offset) if is_word else None
    return Texel(type, read, write, partial(_channel, lo, read, write, site), word, inside)


def atomically(lo: Lowering, texel: Proxy, change: Callable[[Memory], Value], site: Site) -> Value:
    """The old value, which outside is not defined."""
    old = opaque(texel.type, "an atomic operation outside its resource", varying=True)
    if not isinstance(texel, Texel) or (place := texel.place) is None:
        storage.halt(lo, "it cannot follow an atomic operation on this resource", site)
        return old
    outer, lo.any_lane = lo.any_lane, True
    effects, found = lo.apart(lambda: change(place))
    lo.any_lane = outer
    return Value(storage.snapshot(lo, Conditional(texel.inside, Do(effects, found.expr), old.expr), old.type), old.type)


def _unfollowed(lo: Lowering, type: Type, what: str, site: Site, *, is_output: bool) -> Proxy:
    """`is_output`: the launch looks at its contents, so that a store cannot be left out."""

    def read() -> Value:
        return opaque(type, what, varying=True)

    def write(value: Value) -> None:
        storage.give_away(lo, value)
        if is_output:
            storage.halt(lo, f"it cannot follow a store to {what}", site)

    return Proxy(type, read, write, partial(_channel, lo, read, write, site))


def _narrowed(value: Value, source: Scalar, target: Scalar) -> Expr:
    """Integers saturate."""
    if source.kind == "bool" or source.bits == target.bits:
        return build.convert(value.expr, source, target)
    return weights.fitted(value, source, target)


def _channel(
    lo: Lowering, read: Callable[[], Value], write: Callable[[Value], None], site: Site, index: Expr, type: Type
) -> Proxy:
    """A texel is only ever written whole."""
    index = storage.snapshot(lo, index, S64)

    def read_part() -> Value:
        return Value(build.extract(read().expr, index), type)

    def write_part(value: Value) -> None:
        old = read()
        whole = storage.temporary(lo, old.type, old.expr)
        places.store(lo, Local(type, whole.variable, (index,)), value, site)
        write(places.load(lo, whole, site))

    return Proxy(type, read_part, write_part, partial(_channel, lo, read_part, write_part, site))

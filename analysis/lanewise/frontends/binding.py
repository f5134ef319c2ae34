"""Binds a launch's description to the names that one kernel has, in any language."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.description import Box, Computes, Description, Shape
from lanewise.config.errors import BadValue
from lanewise.config.kernels import Extent
from lanewise.findings import Missing
from lanewise.frontends import integers
from lanewise.frontends.problems import Problems
from lanewise.ir import build
from lanewise.ir.build import ONE, Typed
from lanewise.ir.launch import Encoding, Formula, Indexed, Launch, Term, View, dense
from lanewise.ir.layout import element_of
from lanewise.ir.nodes import Assume, Binary, Const, Expr, Region
from lanewise.ir.pipelines import MAX_CLUSTER
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, Type
from lanewise.ir.walk import walk
from lanewise.source.spans import Span

NUMBER = "argument or constant"
MAX_GROUPS = 2**31 - 1


class Unfit(Exception):
    """A description does not suit a kernel."""

    def __init__(self, clause: str, lacking: str = "") -> None:
        super().__init__(clause, lacking)
        self.clause = clause
        self.lacking = lacking  # The name that the kernel does not have, so that it may be meant for another.
        self.key = ""  # As in lanewise.toml: "grid", "computes", or the name of a shape.
        self.place: Span | None = None


class Buffer(Struct, frozen=True):
    region: Region
    type: Type  # Of what lies there.
    offset: int = 0


class Names(Protocol):
    """What a kernel's names mean as it starts. Each method may raise `Unfit`."""

    def size(self, text: str) -> Expr: ...

    def scalar(self, text: str) -> Expr: ...

    def buffer(self, text: str) -> Buffer: ...


class Binder:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.progress = 0
        self.maps: dict[Region, Encoding] = {}

    def launch(self, description: Description, own: Launch) -> Launch:
        grid, views, formula = own.grid, dict[str, View](), None
        self.maps, cluster = dict(own.maps), own.cluster
        elements = {box.name: box.element for box in description.boxes}
        for shape in description.shapes:
            with self._part(shape.name, shape.place):
                views[shape.name] = self._view(replace(shape, element=shape.element or elements.get(shape.name)))
        for box in description.boxes:
            with self._part(box.name, box.place):
                region = self.names.buffer(box.name).region
                self.maps[region] = self._encoding(box, region, views.get(box.name))
        if description.cluster:
            with self._part("cluster", description.cluster.place):
                cluster = self._cluster(description.cluster.sizes)
        if description.computes:
            with self._part("computes", description.computes.place):
                views |= self._mapped_views(description.computes, views)
                formula = self._formula(description, description.computes, views)
        if description.grid:
            with self._part("grid", description.grid.place):
                x, y, z, *_ = *[self._size(text, MAX_GROUPS) for text in description.grid.sizes], ONE, ONE
                grid = x, y, z
        for view in views.values():
            view.region.nullable = False
        for region, encoding in self.maps.items():
            encoding.attach(region)
        return replace(
            own,
            grid=grid,
            views=tuple(views.values()),
            formula=formula,
            maps=self.maps,
            cluster=cluster,
            is_declared=bool(description.grid or views),
        )

    @contextmanager
    def _part(self, key: str, place: Span | None) -> Iterator[None]:
        try:
            yield
        except Unfit as unfit:
            unfit.key, unfit.place = key, place
            raise
        self.progress += 1

    def _size(self, text: str, most: int | None = None) -> Expr:
        size = self.names.size(text)
        if (number := _number(size)) is not None and number <= 0:
            raise Unfit(f"`{text}` is {number}, and it must be positive.")
        if number is not None and most is not None and number > most:
            raise Unfit(f"`{text}` is {number:,}, and a grid's side is at most {most:,}.")
        if any(isinstance(part, Binary) and build.divides_by_zero(part) for part in walk([size])):
            raise Unfit(f"`{text}` divides by zero.")
        return size

    def _view(self, shape: Shape) -> View:
        buffer = self.names.buffer(shape.name)
        self.progress += 1
        sizes = [self._size(text) for text in shape.sizes]
        pitches: list[Expr] = []
        inside: Expr = ONE
        for size, written in zip(sizes[::-1], shape.pitches[::-1], strict=True):
            pitches.insert(0, self._size(written) if written else inside)
            inside = build.binary("*", S64, size, pitches[0])
        if (
            element := shape.element or element_of(buffer.region.type if buffer.region in self.maps else buffer.type)
        ) is None:
            raise Unfit(f"`{shape.name}` is not declared as one type of number: end its shape with one, as `:f16`.")
        given = tuple(pitches) if any(shape.pitches) else None
        return View(shape.name, buffer.region, element, tuple(sizes), given, buffer.offset)

    def _encoding(self, box: Box, region: Region, view: View | None) -> Encoding:
        """Sizes that no shape gives stay open, and the tensor is then dense."""
        if region.site is None:
            raise Unfit(f"`{box.name}` is not a tensor map.")
        sides = [constant_extent(text, self.names.size, 1) for text in box.sizes[::-1]]
        if view is None or len(view.sizes) != len(sides):
            sizes, strides = dense(region, box.element, [None] * len(sides), [None] * len(sides))
        elif view.pitches and _number(view.pitches[-1]) != 1:
            raise Unfit(f"`{box.name}` is a tensor map, so the last pitch of its shape must be 1.")
        else:
            pitches = [build.binary("*", S64, each, Const(box.element.size)) for each in (view.pitches or ())[-2::-1]]
            sizes, strides = dense(region, box.element, view.sizes[::-1], pitches or [None] * len(sides))
        return Encoding(
            site=region.site, element=box.element, sizes=sizes, strides=strides, box=tuple(sides),
            steps=(ONE,) * len(sides), swizzle=box.swizzle, fills_nan=box.fills_nan,
        )  # fmt: skip

    def _cluster(self, sizes: Sequence[str]) -> tuple[int, int, int]:
        x, y, z, *_ = *[_number(constant_extent(text, self.names.size, 1)) or 1 for text in sizes], 1, 1
        if x * y * z > MAX_CLUSTER:
            raise Unfit(f"a cluster of {x * y * z:,} blocks is past our limit of {MAX_CLUSTER}.")
        return x, y, z

    def _mapped_views(self, computes: Computes, shaped: dict[str, View]) -> dict[str, View]:
        """A tensor map has a shape of its own."""
        views = {}
        for named in (each for each in computes.equation.buffers if each.name not in shaped):
            if encoding := self.maps.get(region := self.names.buffer(named.name).region):
                views[named.name] = encoding.view(named.name, region)
                if len(named.indices) != len(encoding.sizes):
                    raise Unfit(
                        f"`{named.name}` is a map of rank {len(encoding.sizes)}: index it so, or give it a shape."
                    )
        return views

    def _formula(self, description: Description, computes: Computes, views: dict[str, View]) -> Formula:
        equation = computes.equation
        for name in (buffer.name for buffer in equation.buffers if buffer.name not in views):
            self.names.buffer(name)
            raise Unfit(f"`{name}` is in the formula, and has no shape: give it one with `shape`.")
        try:
            description.check_ranks()
        except BadValue as error:
            raise Unfit(f"{error.message}.") from None
        terms = [
            Term(
                term.coefficient,
                tuple([(name, self.names.scalar(name)) for name in term.scalars]),
                tuple([Indexed(views[factor.name], factor.indices) for factor in term.factors]),
            )
            for term in equation.terms
        ]
        output = Indexed(views[equation.output.name], equation.output.indices)
        for term in terms:
            _check_extents([output, *term.factors])
        return Formula(equation.text, output, tuple(terms), computes.place)


def lacks(name: str, kind: str, offered: Iterable[str]) -> Unfit:
    from difflib import get_close_matches

    names = {other.lower(): other for other in sorted(offered) if other != name}
    members = [other for other in names if other.endswith(f".{name.lower()}")]
    nearest = members or get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    advice = f" Did you mean `{names[nearest[0]]}`?" if nearest else ""
    return Unfit(f"there is no {kind} `{name}`.{advice}", name)


def size_over(numbers: Mapping[str, Typed], site: Site, text: str) -> Expr:
    """For a module that has no source language: one of C's integer expressions. Raises `Unfit`."""
    try:
        return integers.evaluate(text, numbers.get, site)
    except integers.UnknownName as error:
        name = str(error)
        raise (Unfit(f"`{name}` is not an integer.") if name in numbers else lacks(name, NUMBER, numbers)) from None
    except ValueError:
        raise unreadable(text) from None


def assumptions(texts: Iterable[str], numbers: Mapping[str, Typed], site: Site, problems: Problems) -> Iterator[Assume]:
    """Likewise."""
    for text in texts:
        try:
            yield Assume(integers.truth(integers.evaluate(text, numbers.get, site)))
        except integers.UnknownName:
            continue  # It is meant for another entry point.
        except ValueError:
            problems.refuse_assumption(text, site.span)


def constant_extent(extent: Extent, size: Callable[[str], Expr], least: int) -> Const:
    """A side of a workgroup, or a count of bytes. Raises `Unfit`."""
    if isinstance(extent, int):
        return Const(extent)
    value = size(extent)
    if not isinstance(value, Const) or not isinstance(value.value, int):
        raise Unfit(f"`{extent}` is not a constant.")
    if not least <= value.value <= MAX_GROUPS:
        raise Unfit(f"`{extent}` is {value.value:,}, which is no size.")
    return value


def refuse_extent(problems: Problems, key: str, kernel: str, place: Span, unfit: Unfit) -> None:
    clause = f"`{kernel}` cannot use its `{key}`: {unfit.clause}".removesuffix(".")
    problems.needs[Missing(key, "the expression", kernel=kernel)] = place, clause


def unreadable(text: str) -> Unfit:
    return Unfit(f"`{text}` is not an expression that can be read.")


def fixed_grid(launch: Launch) -> tuple[int | None, int | None, int | None]:
    x, y, z = map(_number, launch.grid) if launch.grid else (None, None, None)
    return x, y, z


def _check_extents(factors: list[Indexed]) -> None:
    extents: dict[str, tuple[int, str]] = {}
    for factor in factors:
        for index, size in zip(factor.indices, map(_number, factor.view.sizes), strict=True):
            if size is not None and (first := extents.setdefault(index, (size, factor.view.name)))[0] != size:
                both = f"{first[0]} values in `{first[1]}` and {size} in `{factor.view.name}`"
                raise Unfit(f"the formula's index `{index}` has {both}.")


def _number(size: Expr) -> int | None:
    return size.value if isinstance(size, Const) and isinstance(size.value, int) else None

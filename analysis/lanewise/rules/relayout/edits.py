"""The ways to write a padding or a swizzle into the source, neatest first."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from lanewise.findings import Basis
from lanewise.ir.nodes import Access, If, Loop, Space, Tile
from lanewise.ir.sites import Site
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.relayout.products import Product, products
from lanewise.rules.relayout.search import Array, Padding, Swizzle
from lanewise.simulate.lanes import active, spread
from lanewise.source import scanning
from lanewise.source.spans import Edit, Occupied, Span

MAX_CONSTANTS = 3


class Rewrite(Struct, frozen=True):
    edits: tuple[Edit, ...]
    basis: Basis = Basis.SIMULATION
    of_constant: bool = False
    caveat: str = ""


class Rewriter:
    def __init__(self, array: Array, for_speed: bool) -> None:
        assert array.region.site
        declaration = array.region.site.span
        self._for_speed = for_speed
        self._array = array
        self._sources = array.kernel.sources
        self._rank = len(array.strides)
        name = next(scanning.mentions(array.region.name, [declaration]), declaration)
        self._dimensions = scanning.subscripts(name) or _editable(array.region.dimensions)
        uses = scanning.mentions(array.region.name, scanning.scope_of(name, self._sources))
        self._uses = [use for use in uses if not scanning.statement_before(use).endswith(".")]
        self.rewrites = cache(self._rewrites)

    def _rewrites(self, layout: Padding | Swizzle) -> list[Rewrite]:
        found = self._paddings(layout) if isinstance(layout, Padding) else self._swizzles(layout)
        assumed = any(touch.assumed for touches in self._array.touches.values() for touch in touches)
        caveat = "its addresses were checked only for the arguments that we chose"
        return [
            replace(each, caveat=caveat) if assumed and each.basis is Basis.SIMULATION else each
            for each in dict.fromkeys(found)
            if each.edits
        ]

    def _paddings(self, padding: Padding) -> Iterator[Rewrite]:
        yield from (Rewrite((edit,), of_constant=True) for edit in self._constant_edits(padding))
        if not self._dimensions or not self._as_declared(padding) or (self._rank == 1 and self._array.region.dynamic):
            return
        strides = [_added(span, padding.pad * rows * 8 // unit) for span, unit, rows in self._tile_strides(padding)]
        if self._rank > 1:
            widened = _added(self._dimensions[-1], padding.pad // self._array.element_bytes)
            yield _rewrite([widened, *strides], Basis.DECLARATION if self._by_subscripts_alone() else Basis.SIMULATION)
            return
        factors = [edit for product in self._products(padding) if (edit := self._scaled_factor(product, padding))]
        if factors:
            # What steps by no whole rows, such as a loop that fills the array, walks it as one line.
            linear = [self._spread_index(span, padding) for span in self._linear_indices(padding)]
            if any(scanning.directive_at(edit.span) for edit in factors):
                # The macro that holds the factor may give the array its length too.
                yield _rewrite([*strides, *factors, *linear])
            yield _rewrite([self._longer(padding, factors + strides), *strides, *factors, *linear])
        if self._too_slow_to_divide(padding):
            return
        indices = [spans[-1] for spans in self._subscripts()] + self._tile_offsets(self._array.touches)
        spread_out = [self._spread_index(span, padding) for span in indices]
        yield _rewrite([self._longer(padding, strides), *strides, *spread_out])

    def _swizzles(self, swizzle: Swizzle) -> Iterator[Rewrite]:
        element = self._array.element_bytes
        if self._rank == 1 or not self._as_declared(swizzle):
            edits = [edit for product in self._products(swizzle) if (edit := _swizzled_sum(product, swizzle))]
            linear = [_swizzled([span], swizzle, element) for span in self._linear_indices(swizzle) if self._rank == 1]
            yield _rewrite([*edits, *linear] if edits else [])
        if self._as_declared(swizzle) and not self._too_slow_to_divide(swizzle):
            edits = [_swizzled(spans, swizzle, element) for spans in self._subscripts() if spans[-2:][0].text != "0"]
            yield _rewrite(edits)

    def _too_slow_to_divide(self, layout: Padding | Swizzle) -> bool:
        """A true division in every subscript could cost more than the conflict does."""
        return self._for_speed and self._rank == 1 and (layout.pitch // self._array.element_bytes).bit_count() > 1

    def _as_declared(self, layout: Padding | Swizzle) -> bool:
        """Whether its rows are the array's own, if the array has any."""
        return self._rank == 1 or layout.pitch == self._array.strides[-2]

    # A constant or macro that sets the pitch

    def _constant_edits(self, padding: Padding) -> Iterator[Edit]:
        element = self._array.element_bytes
        pitches = [(span, element) for span in self._dimensions[-1:] if self._rank > 1 and self._as_declared(padding)]
        pitches += [(span, unit // 8) for span, unit, rows in self._tile_strides(padding) if rows == 1 and unit >= 8]
        for product in self._products(padding):
            if product.step == padding.pitch and (factor := _factor(product)):
                pitches.append((factor, product.unit))
        found: dict[Span, int] = {}
        for span, unit in {(span.text, unit): (span, unit) for span, unit in pitches}.values():
            for value in self._addends(span, []):
                found.setdefault(value, unit)
        for value, unit in list(found.items())[:MAX_CONSTANTS]:
            if padding.pad % unit == 0:
                yield scanning.increased(value, padding.pad // unit)

    def _addends(self, sum: Span, names: list[str]) -> Iterator[Span]:
        """Definitions that pass an increase on to this sum. `PAD` before `BK + PAD`."""
        last = re.search(r"(?:^|\+)[\s(]*([A-Za-z_]\w*)[\s)]*$", sum.text)
        if (
            last
            and last[1] not in names
            and last[1] not in self._array.kernel.once(_steering_names)
            and len(names) < MAX_CONSTANTS
        ):
            for value in scanning.definitions(last[1], sum, self._sources)[:2]:
                if "+" in value.text:
                    yield from self._addends(value, [*names, last[1]])
                yield value

    # Edits where the array is used

    def _products(self, layout: Padding | Swizzle) -> list[Product]:
        flow = self._array.kernel.dataflow
        return list(dict.fromkeys(each for node in self._array.touches for each in products(flow, node, layout.pitch)))

    def _scaled_factor(self, product: Product, padding: Padding) -> Edit | None:
        factor = _factor(product)
        if factor is None or padding.pad % product.unit:
            return None
        if product.step > padding.pitch:
            return Edit(factor, _scaled(factor.text, padding.pitch // product.unit, padding.pad // product.unit))
        return Edit(factor, scanning.grouped(scanning.plus(factor.text, padding.pad // product.unit)))

    def _longer(self, padding: Padding, pitches: list[Edit]) -> Edit:
        """The length of a flat array: by the edit of its pitch, if the length names that too."""
        length, element = self._dimensions[-1], self._array.element_bytes
        for side in reversed(scanning.operands(length) or ()):
            if same := next((edit for edit in pitches if edit.span.text == side.text), None):
                return Edit(side, scanning.grouped(same.text))
        rows, rest = divmod(self._array.region.size or 0, padding.pitch)
        if rest:
            return _added(length, (rows + 1) * padding.pad // element)
        return Edit(length, _scaled(length.text, padding.pitch // element, padding.pad // element))

    def _spread_index(self, index: Span, padding: Padding) -> Edit:
        pitch, pad = (each // self._array.element_bytes for each in (padding.pitch, padding.pad))
        if literal := scanning.LITERAL.fullmatch(index.text):
            return _added(index, int(literal[1]) // pitch * pad)
        whole = scanning.grouped(index.text)
        return Edit(index, f"{whole} + {whole} / {pitch}" + (f" * {pad}" if pad > 1 else ""))

    def _linear_indices(self, layout: Padding | Swizzle) -> list[Span]:
        """The indices of accesses that reach past the first row without multiplying by the pitch."""
        array, lanes = self._array, self._array.model.lanes
        nodes = [
            node
            for node, touches in array.touches.items()
            if not products(array.kernel.dataflow, node, layout.pitch)
            and any((spread(each.address, lanes)[active(each.mask, lanes)] >= layout.pitch).any() for each in touches)
        ]
        return _editable(node.indices[-1] for node in nodes if node.indices) + self._tile_offsets(nodes)

    def _tile_offsets(self, nodes: Iterable[Access]) -> list[Span]:
        return _editable(node.shape.offset_site for node in nodes if isinstance(node.shape, Tile) and not node.indices)

    def _tile_strides(self, padding: Padding) -> Iterator[tuple[Span, int, int]]:
        """Each written stride that is whole rows, with its unit in bits and the number of rows."""
        for node, (touch, *_) in self._array.touches.items():
            rows, rest = divmod(touch.stride, padding.pitch) if isinstance(touch.stride, int) else (0, 0)
            if isinstance(node.shape, Tile) and rows > 0 and not rest:
                yield from ((span, node.shape.unit, rows) for span in _editable([node.shape.stride_site]))

    def _subscripts(self) -> list[list[Span]]:
        """Every full set of subscripts on the array: under its own name, simulated or not, and under other names."""
        found = [scanning.subscripts(use)[: self._rank] for use in self._uses]
        found += [_editable(node.indices)[: self._rank] for node in self._array.touches]
        return list({spans[-1].key: spans for spans in found if len(spans) == self._rank}.values())

    def _by_subscripts_alone(self) -> bool:
        """Whether every use, simulated or not, names one element and does not take its address."""
        return not any(node.shape for node in self._array.touches) and all(
            len(scanning.subscripts(use)) >= self._rank and not _is_addressed(use) for use in self._uses
        )


def _steering_names(kernel: Kernel) -> set[str]:
    """Those written in a test or a buffer's index. Changing one would change more than a layout."""
    nodes = kernel.dataflow.nodes
    sites = [node.site for node in nodes if isinstance(node, If | Loop) and node.site]
    buffers = (node for node in nodes if isinstance(node, Access) and node.region and node.region.space is Space.GLOBAL)
    sites += (site for node in buffers for site in node.indices)
    return {name for site in set(sites) for name in scanning.NAME.findall(scanning.code_in(site.span))}


def _is_addressed(use: Span) -> bool:
    """By `&`, by a reference that is bound to it, or perhaps by a macro."""
    return bool(re.search(r"(&|&\s*\w+\s*=|\b[A-Z][A-Z\d_]+\s*\()[\s(]*\Z", scanning.statement_before(use)))


def _rewrite(edits: list[Edit], basis: Basis = Basis.SIMULATION) -> Rewrite:
    """Of edits that overlap, as those of a function inlined twice do, the first is kept."""
    kept = Occupied()
    return Rewrite(tuple([edit for edit in edits if edit.text != edit.span.text and kept.take(edit.span)]), basis)


def _editable(sites: Iterable[Site | None]) -> list[Span]:
    return [span for site in sites if site and (span := site.editable)]


def _factor(product: Product) -> Span | None:
    span = product.site.editable if product.site else None
    sides = span and scanning.operands(span)
    return sides[0 if product.factor_first else 1] if sides else None


def _added(span: Span, amount: int) -> Edit:
    return Edit(span, scanning.plus(span.text, amount))


def _scaled(length: str, pitch: int, pad: int) -> str:
    """A whole number of rows, once they are padded."""
    if literal := scanning.LITERAL.fullmatch(length):
        return scanning.plus(length, int(literal[1]) // pitch * pad)
    return f"({scanning.grouped(length)} / {pitch} * {pitch + pad})"


def _swizzled(subscripts: list[Span], swizzle: Swizzle, element: int) -> Edit:
    column = subscripts[-1]
    if len(subscripts) > 1:
        return _xor(
            column, scanning.grouped(subscripts[-2].text), 1 << swizzle.shift, swizzle.mask, swizzle.unit // element
        )
    divisor = swizzle.pitch // element << swizzle.shift
    return _xor(column, scanning.grouped(column.text), divisor, swizzle.mask, swizzle.unit // element)


def _swizzled_sum(product: Product, swizzle: Swizzle) -> Edit | None:
    """In `row * PITCH + column`."""
    span = product.site.editable if product.site else None
    if span is None or product.step != swizzle.pitch or swizzle.unit % product.unit:
        return None
    sides, column = scanning.operands(span), scanning.addend(span)
    if not sides or not column:
        return None
    row = scanning.grouped(sides[product.factor_first].text)
    edit = _xor(column, row, 1 << swizzle.shift, swizzle.mask, swizzle.unit // product.unit)
    return Edit(column, f"({edit.text})")


def _xor(column: Span, row: str, divisor: int, mask: int, scale: int) -> Edit:
    if divisor > 1:
        row = f"({row} >> {divisor.bit_length() - 1})" if divisor.bit_count() == 1 else f"({row} / {divisor})"
    key = f"({row} & {mask})" if scale == 1 else f"(({row} & {mask}) << {scale.bit_length() - 1})"
    return Edit(column, f"{scanning.grouped(column.text)} ^ {key}")

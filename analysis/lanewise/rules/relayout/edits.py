"""The ways to write a padding or a swizzle into the source, neatest first."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from lanewise.ir.nodes import Access, Assign, Declare, Tile
from lanewise.ir.sites import Site
from lanewise.rules.relayout import text
from lanewise.rules.relayout.dataflow import Product
from lanewise.rules.relayout.search import Padding, Search, Swizzle
from lanewise.simulate.lanes import active, spread
from lanewise.source.spans import Edit, Span

MAX_CONSTANTS = 3
MAX_DEFINITIONS = 32


class Rewrite(Struct, frozen=True):
    edits: tuple[Edit, ...]
    safe: bool  # False: code that was not simulated may depend on the old layout.


class Rewriter:
    def __init__(self, search: Search, declaration: Span, for_speed: bool) -> None:
        self._for_speed = for_speed
        self._search = search
        self._sources = search.kernel.sources
        self._rank = len(search.strides)
        name = next(text.mentions(search.region.name, [declaration]), declaration)
        self._name = name
        self._dimensions = text.subscripts(name) or _editable(search.region.dimensions)
        self._uses = list(text.mentions(search.region.name, text.scope_of(name, self._sources)))

    def rewrites(self, layout: Padding | Swizzle) -> list[Rewrite]:
        found = self._paddings(layout) if isinstance(layout, Padding) else self._swizzles(layout)
        return sorted(dict.fromkeys(each for each in found if each.edits), key=lambda rewrite: not rewrite.safe)

    def _paddings(self, padding: Padding) -> Iterator[Rewrite]:
        yield from self._constant_edits(padding)
        if not self._dimensions or not self._as_declared(padding) or (self._rank == 1 and self._search.region.dynamic):
            return
        strides = [_added(span, padding.pad * rows * 8 // unit) for span, unit, rows in self._tile_strides(padding)]
        if self._rank > 1:
            widened = _added(self._dimensions[-1], padding.pad // self._search.element_bytes)
            yield _rewrite([widened, *strides], self._all_seen(but_subscripts=True))
            return
        factors = [edit for product in self._products(padding) if (edit := self._scaled_factor(product, padding))]
        if factors:
            # What steps by no whole rows, such as a loop that fills the array, walks it as one line.
            linear = [self._spread_index(span, padding) for span in self._linear_indices(padding)]
            if any(edit.span.file.line(edit.span.line).lstrip().startswith("#") for edit in factors):
                # The macro that holds the factor may give the array its length too.
                yield _rewrite([*strides, *factors, *linear], self._all_seen())
            yield _rewrite([self._longer(padding, factors + strides), *strides, *factors, *linear], self._all_seen())
        if self._too_slow_to_divide(padding):
            return
        indices = [spans[-1] for spans in self._subscripts()] + self._tile_offsets(self._search.touches)
        spread_out = [self._spread_index(span, padding) for span in indices]
        yield _rewrite([self._longer(padding, strides), *strides, *spread_out], self._all_seen(but_subscripts=True))

    def _swizzles(self, swizzle: Swizzle) -> Iterator[Rewrite]:
        element = self._search.element_bytes
        if self._rank == 1 or not self._as_declared(swizzle):
            edits = [edit for product in self._products(swizzle) if (edit := _swizzled_sum(product, swizzle))]
            linear = [_swizzled([span], swizzle, element) for span in self._linear_indices(swizzle) if self._rank == 1]
            yield _rewrite([*edits, *linear] if edits else [], self._all_seen())
        if self._as_declared(swizzle) and not self._too_slow_to_divide(swizzle):
            edits = [_swizzled(spans, swizzle, element) for spans in self._subscripts() if spans[-2:][0].text != "0"]
            yield _rewrite(edits, self._all_seen(but_subscripts=True))

    def _too_slow_to_divide(self, layout: Padding | Swizzle) -> bool:
        """A true division in every subscript could cost more than the conflict does."""
        return self._for_speed and self._rank == 1 and (layout.pitch // self._search.element_bytes).bit_count() > 1

    def _as_declared(self, layout: Padding | Swizzle) -> bool:
        """Whether its rows are the array's own, if the array has any."""
        return self._rank == 1 or layout.pitch == self._search.strides[-2]

    # A constant or macro that sets the pitch

    def _constant_edits(self, padding: Padding) -> Iterator[Rewrite]:
        element = self._search.element_bytes
        pitches = [(span, element) for span in self._dimensions[-1:] if self._rank > 1 and self._as_declared(padding)]
        pitches += [(span, unit // 8) for span, unit, rows in self._tile_strides(padding) if rows == 1 and unit >= 8]
        for product in self._products(padding):
            if product.step == padding.pitch and (factor := _factor(product)):
                pitches.append((factor, product.unit))
        found: dict[Span, tuple[list[str], int]] = {}
        for span, unit in pitches:
            for names, value in self._addends(span, []):
                found.setdefault(value, (names, unit))
        for value, (names, unit) in list(found.items())[:MAX_CONSTANTS]:
            if padding.pad % unit == 0:
                line = value.file.line(value.line)
                total = text.plus(value.text, padding.pad // unit)
                edit = Edit(value, text.grouped(total) if line.lstrip().startswith("#") else total)
                yield Rewrite((edit,), "constant_id" not in line and all(map(self._constant_seen, names)))

    def _addends(self, sum: Span, names: list[str]) -> Iterator[tuple[list[str], Span]]:
        """Definitions that pass an increase on to this sum, and the names on the way. `PAD` before `BK + PAD`."""
        last = re.search(r"(?:^|\+)[\s(]*([A-Za-z_]\w*)[\s)]*$", sum.text)
        if last and last[1] not in names and len(names) < MAX_CONSTANTS:
            for value in text.definitions(last[1], sum, self._sources)[:2]:
                path = [*names, last[1]]
                added = "+" in value.text
                if added:
                    yield from self._addends(value, path)
                yield path, value

    def _constant_seen(self, name: str) -> bool:
        scope = [
            span
            for value in text.definitions(name, self._name, self._sources)[:1]
            for span in text.scope_of(value, self._sources)
        ]
        return all(
            (use.file.path, use.line) in self._seen_lines and "static_assert" not in text.statement_before(use)
            for use in text.mentions(name, scope)
        )

    # Edits where the array is used

    def _products(self, layout: Padding | Swizzle) -> list[Product]:
        flow = self._search.dataflow
        return list(dict.fromkeys(each for node in self._search.touches for each in flow.products(node, layout.pitch)))

    def _scaled_factor(self, product: Product, padding: Padding) -> Edit | None:
        factor = _factor(product)
        if factor is None or padding.pad % product.unit:
            return None
        if product.step > padding.pitch:
            return Edit(factor, _scaled(factor.text, padding.pitch // product.unit, padding.pad // product.unit))
        return Edit(factor, text.grouped(text.plus(factor.text, padding.pad // product.unit)))

    def _longer(self, padding: Padding, pitches: list[Edit]) -> Edit:
        """The length of a flat array: by the edit of its pitch, if the length names that too."""
        length, element = self._dimensions[-1], self._search.element_bytes
        for side in reversed(text.operands(length) or ()):
            if same := next((edit for edit in pitches if edit.span.text == side.text), None):
                return Edit(side, text.grouped(same.text))
        rows, rest = divmod(self._search.region.size or 0, padding.pitch)
        if rest:
            return _added(length, (rows + 1) * padding.pad // element)
        return Edit(length, _scaled(length.text, padding.pitch // element, padding.pad // element))

    def _spread_index(self, index: Span, padding: Padding) -> Edit:
        pitch, pad = (each // self._search.element_bytes for each in (padding.pitch, padding.pad))
        if literal := text.LITERAL.fullmatch(index.text):
            return _added(index, int(literal[1]) // pitch * pad)
        whole = text.grouped(index.text)
        return Edit(index, f"{whole} + {whole} / {pitch}" + (f" * {pad}" if pad > 1 else ""))

    def _linear_indices(self, layout: Padding | Swizzle) -> list[Span]:
        """The indices of accesses that reach past the first row without multiplying by the pitch."""
        search, lanes = self._search, self._search.model.lanes
        nodes = [
            node
            for node, touches in search.touches.items()
            if not search.dataflow.products(node, layout.pitch)
            and any((spread(each.address, lanes)[active(each.mask, lanes)] >= layout.pitch).any() for each in touches)
        ]
        return _editable(node.indices[-1] for node in nodes if node.indices) + self._tile_offsets(nodes)

    def _tile_offsets(self, nodes: Iterable[Access]) -> list[Span]:
        return _editable(node.shape.offset_site for node in nodes if isinstance(node.shape, Tile) and not node.indices)

    def _tile_strides(self, padding: Padding) -> Iterator[tuple[Span, int, int]]:
        """Each written stride that is whole rows, with its unit in bits and the number of rows."""
        for node, (touch, *_) in self._search.touches.items():
            rows, rest = divmod(touch.stride, padding.pitch) if isinstance(touch.stride, int) else (0, 0)
            if isinstance(node.shape, Tile) and rows > 0 and not rest:
                yield from ((span, node.shape.unit, rows) for span in _editable([node.shape.stride_site]))

    def _subscripts(self) -> list[list[Span]]:
        """Every full set of subscripts on the array: under its own name, simulated or not, and under other names."""
        found = [text.subscripts(use)[: self._rank] for use in self._uses]
        found += [_editable(node.indices)[: self._rank] for node in self._search.touches]
        return list({spans[-1].key: spans for spans in found if len(spans) == self._rank}.values())

    # What was not simulated

    def _all_seen(self, but_subscripts: bool = False) -> bool:
        """Whether every use of the array was simulated, or else is a plain element that the edit keeps right."""

        variables = {node.variable.name for node in self._search.dataflow.nodes if isinstance(node, Declare | Assign)}

        def plain(use: Span) -> bool:
            # An element's address may be used to reach others, so it has to go to a variable that was followed.
            statement = text.statement_before(use)
            addressed = statement.rstrip("( \t").endswith("&")
            assigned = re.search(r"(\w+)\s*=", statement)
            followed = bool(assigned and assigned[1] in variables)
            return len(text.subscripts(use)) >= self._rank and (followed or not addressed)

        unseen = [use for use in self._uses if (use.file.path, use.line) not in self._seen_lines]
        return all(but_subscripts and plain(use) for use in unseen)

    @cached_property
    def _seen_lines(self) -> set[tuple[str, int]]:
        """The lines that the program was made from, and those of the definitions that its shared arrays rest on."""
        regions = self._search.kernel.program.memory.shared
        sites = {site for region in regions for site in (region.site, *region.dimensions) if site}
        spans = [site.span for site in sites]
        spans += self._definitions_behind(spans)
        for node in self._search.dataflow.nodes:
            if isinstance(node, Access) and node.context and node.context.kind == "simple":
                sites.add(node.context.site)
            if site := getattr(node, "site", None):
                sites.add(site)
        spans += [span for site in sites for span in (site.span, site.editable) if span]
        return {
            (span.file.path, line) for span in spans for line in range(span.line, span.file.position(span.end)[0] + 1)
        }

    def _definitions_behind(self, spans: list[Span]) -> list[Span]:
        found: list[Span] = []
        names: set[str] = set()
        stack = list(spans)
        while stack and len(found) < MAX_DEFINITIONS:
            span = stack.pop()
            for name in sorted(set(text.NAME.findall(span.text)) - names):
                names.add(name)
                values = text.definitions(name, span, self._sources)[:1]
                found += values
                stack += values
        return found


def _rewrite(edits: list[Edit], safe: bool) -> Rewrite:
    """Of edits that overlap, as those of a function inlined twice do, the first is kept."""
    kept: list[Edit] = []
    for edit in edits:
        path, start, end = edit.span.key
        clear = all(each.span.file.path != path or each.span.end <= start or end <= each.span.start for each in kept)
        if clear and edit.text != edit.span.text:
            kept.append(edit)
    return Rewrite(tuple(kept), safe)


def _editable(sites: Iterable[Site | None]) -> list[Span]:
    return [span for site in sites if site and (span := site.editable)]


def _factor(product: Product) -> Span | None:
    span = product.site.editable if product.site else None
    sides = span and text.operands(span)
    return sides[0 if product.factor_first else 1] if sides else None


def _added(span: Span, amount: int) -> Edit:
    return Edit(span, text.plus(span.text, amount))


def _scaled(length: str, pitch: int, pad: int) -> str:
    """A whole number of rows, once they are padded."""
    if literal := text.LITERAL.fullmatch(length):
        return text.plus(length, int(literal[1]) // pitch * pad)
    return f"({text.grouped(length)} / {pitch} * {pitch + pad})"


def _swizzled(subscripts: list[Span], swizzle: Swizzle, element: int) -> Edit:
    column = subscripts[-1]
    if len(subscripts) > 1:
        return _xor(
            column, text.grouped(subscripts[-2].text), 1 << swizzle.shift, swizzle.mask, swizzle.unit // element
        )
    divisor = swizzle.pitch // element << swizzle.shift
    return _xor(column, text.grouped(column.text), divisor, swizzle.mask, swizzle.unit // element)


def _swizzled_sum(product: Product, swizzle: Swizzle) -> Edit | None:
    """In `row * PITCH + column`."""
    span = product.site.editable if product.site else None
    if span is None or product.step != swizzle.pitch or swizzle.unit % product.unit:
        return None
    sides, column = text.operands(span), text.addend(span)
    if not sides or not column:
        return None
    row = text.grouped(sides[product.factor_first].text)
    edit = _xor(column, row, 1 << swizzle.shift, swizzle.mask, swizzle.unit // product.unit)
    return Edit(column, f"({edit.text})")


def _xor(column: Span, row: str, divisor: int, mask: int, scale: int) -> Edit:
    if divisor > 1:
        row = f"({row} >> {divisor.bit_length() - 1})" if divisor.bit_count() == 1 else f"({row} / {divisor})"
    key = f"({row} & {mask})" if scale == 1 else f"(({row} & {mask}) << {scale.bit_length() - 1})"
    return Edit(column, f"{text.grouped(column.text)} ^ {key}")

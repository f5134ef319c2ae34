"""The descriptors that a `wgmma` is given, decoded."""

from collections.abc import Iterator, Mapping, Sequence

from lanewise.emulate.pipelines.record import Source, Spot
from lanewise.hardware.descriptors import DEPTH_BYTES, ROWS, Descriptor, decoded
from lanewise.ir.pipelines import WarpgroupProduct
from lanewise.rules.core.wording import plural
from lanewise.rules.launches.pipelines.reports import Reporter
from lanewise.source.spans import Span
from lanewise.views.document import Block, Document, Table, unquoted
from lanewise.views.lines import place_of
from lanewise.views.swizzles import chunk_map, swizzle_name

MAX_LATER = 3
_UNITS = "In bytes. Addresses follow our layout of shared memory, which the compiler may shift."


def product_title(step: WarpgroupProduct) -> str:
    shape = f"{ROWS}x{step.columns}x{DEPTH_BYTES // step.a.size}"
    return f"{shape} wgmma: {step.a.name} x {step.b.name} + {step.sum.name}"


def explain_wgmma(reporter: Reporter, nodes: Sequence[Source]) -> Document | None:
    """`nodes` share a place, and the first that ran speaks for them. None: none did."""
    recorded = reporter.record.descriptors
    if (node := next((each for each in nodes if (each, "B") in recorded), None)) is None:
        return None
    step = _step(node)
    given = {name: found for (each, name), found in recorded.items() if each is node}
    firsts = {name: next(iter(given[name].items())) for name in sorted(given)}
    blocks: list[Block] = ["A comes from registers."] * ("A" not in given)
    blocks.append(_fields(reporter, f"As it first runs. {_UNITS}", step, firsts))
    blocks += filter(None, (_later(name, list(given[name])) for name in firsts))
    for name, (descriptor, _) in firsts.items():
        blocks += _tile(step, name, descriptor)
    return Document(product_title(step), blocks)


def explain_descriptor(reporter: Reporter, here: Span, title: str, bits: int) -> Document | None:
    """None: no `wgmma` was given this one, nor one that only starts elsewhere."""
    descriptor = decoded(bits)
    uses = [
        (abs(each.start - descriptor.start), node, name, each, spot)
        for (node, name), found in reporter.record.descriptors.items()
        for each, spot in found.items()
        if _layout(each) == _layout(descriptor) != (0, 0, 0, 0)
    ]
    if not uses:
        return None
    distance, node, name, nearest, spot = min(uses, key=lambda use: use[0])
    offset = spot.offset + descriptor.start - nearest.start
    own = Spot(spot.region, offset, spot.rank) if 0 <= offset < (spot.region.size or 0) or not distance else None
    given = "with another start, it is" if distance else "it is"
    words = f"`{bits:#018x}`: {given} {name} of the `wgmma` at {place_of(reporter.site(node).span, here)}."
    fields = _fields(reporter, _UNITS, _step(node), {name: (descriptor, own)})
    return Document(f"{title}: a wgmma descriptor", [words, fields, *_tile(_step(node), name, descriptor)])


def _layout(descriptor: Descriptor) -> tuple[int, ...]:
    return descriptor.leading, descriptor.stride, descriptor.base_offset, descriptor.swizzle


def _step(node: Source) -> WarpgroupProduct:
    step = getattr(node, "function", None)
    assert isinstance(step, WarpgroupProduct)
    return step


def _fields(
    reporter: Reporter, caption: str, step: WarpgroupProduct, operands: Mapping[str, tuple[Descriptor, Spot | None]]
) -> Table:
    columns = [["start", "lies at", "leading offset", "stride offset", "base offset", "swizzle", "major"]]
    for name, (descriptor, spot) in operands.items():
        is_transposed = step.transposed[name == "B"]
        columns.append(
            [
                f"{descriptor.start:,}",
                unquoted(reporter.spot(spot)) if spot else "no array",
                f"{descriptor.leading:,}" + " (not used)" * (bool(descriptor.swizzle) and not is_transposed),
                f"{descriptor.stride:,}",
                str(descriptor.base_offset),
                swizzle_name(descriptor.swizzle),
                "MN"[name == "B"] if is_transposed else "K",
            ]
        )
    return Table(caption, ["", *operands], [list(row) for row in zip(*columns, strict=True)], is_prose=True, leads=True)


def _later(name: str, descriptors: list[Descriptor]) -> str:
    first, *later = descriptors
    if not later:
        return ""
    steps = ", ".join(f"{each.start - first.start:+,}" for each in later[:MAX_LATER]) + ", ..." * (
        len(later) > MAX_LATER
    )
    differ = " Some differ in more than their start." * any(_layout(each) != _layout(first) for each in later)
    return f"{name} has {plural(len(later), 'more descriptor')}, starting {steps} bytes from its first.{differ}"


def _tile(step: WarpgroupProduct, name: str, descriptor: Descriptor) -> Iterator[Block]:
    count, line, element = (ROWS, "m", step.a) if name == "A" else (step.columns, "n", step.b)
    is_transposed = step.transposed[name == "B"]
    axes = ("k", line) if is_transposed else (line, "k")
    return chunk_map(name, axes, descriptor.chunks(count, transposed=is_transposed), element.size)

"""What a barrier orders, and what that statement leaves out."""

from collections.abc import Iterable, Iterator

from lanewise.infer.orders import Orders, Pair, Side
from lanewise.ir import nodes as ir
from lanewise.ir.build import ZERO
from lanewise.ir.pipelines import BulkCopy, TensorCopy
from lanewise.ir.types import Scope
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural, scope_noun
from lanewise.source.spans import Span
from lanewise.views.document import Block, Document, Table, code, unquoted
from lanewise.views.lines import line_of, place_of

MAX_NAMED = 3
BRIEF_PAIRS = 6


def barrier_title(kernel: Kernel, node: ir.Node) -> str:
    if not isinstance(node, ir.Barrier):
        return "cluster barrier" if hasattr(getattr(node, "function", None), "half") else "mbarrier wait"
    is_named = node.waits is Scope.WORKGROUP and (node.participants or getattr(node.name or ZERO, "value", None) != 0)
    kind = "named barrier" if is_named else f"{scope_noun(node.waits, kernel.program)} barrier"
    return kind + {None: "", "arrive": ": arrival", "wait": ": wait"}[node.half]


def explain_barrier(kernel: Kernel, node: ir.Node, span: Span, orders: Orders, *, is_checked: bool) -> Document:
    pairs = sorted(dict.fromkeys(orders.pairs), key=lambda pair: (pair.earlier.span.key, pair.later.span.key))
    needed = [pair for pair in pairs if not pair.others]
    fewest = 1 if needed else min((len(pair.others) for pair in pairs if pair.others), default=0)
    spared = [pair for pair in pairs if pair.others and len(pair.others) == fewest]
    blocks: list[Block] = [_verdict(orders, needed, spared, span)]
    if orders.breach and not needed:
        blocks.append(f"But without it, {place_of(orders.breach[0], span)} is at fault: {orders.breach[1]}")
    lanes = " For each, one lane and one element as an example." * orders.has_examples
    if needed:
        blocks.append(_table(f"Without it, these race.{lanes}", needed, span))
    for others in dict.fromkeys(pair.others for pair in spared):
        alike = [pair for pair in spared if pair.others == others]
        blocks.append(_table(f"Also ordered by {_barriers(others, span)}.{lanes * (not needed)}", alike, span))
    if caveats := " ".join(_caveats(kernel, node, orders, is_checked=is_checked, is_needed=bool(needed))):
        blocks.append(caveats)
    badge = f"orders {plural(len(_rows(needed, span)) // 2, 'pair')}" if needed else ""
    return Document(barrier_title(kernel, node), blocks, badge=badge)


def _verdict(orders: Orders, needed: list[Pair], spared: list[Pair], here: Span) -> str:
    if not orders.was_reached:
        return "No run reached it."
    if needed:
        return f"It orders {plural(len(_rows(needed, here)) // 2, 'pair')} of accesses that nothing else does."
    if spared:
        return "Each pair of accesses that we saw it order, another barrier orders too."
    return "It orders no accesses that we saw."


def _table(caption: str, pairs: list[Pair], here: Span) -> Table:
    return Table(
        caption,
        ["", "line", "who", "does"],
        _rows(pairs, here),
        brief=2 * BRIEF_PAIRS + 2,
        is_prose=True,
        leads=True,
        is_paired=True,
    )


def _rows(pairs: list[Pair], here: Span) -> list[list[str]]:
    """Two for each. The accesses of one line read the same."""

    def row(when: str, side: Side, array: str) -> tuple[str, ...]:
        return when, line_of(side.span, here), unquoted(side.who), f"{side.verb} {unquoted(array)}"

    both = ((row("first", pair.earlier, pair.array), row("then", pair.later, pair.array)) for pair in pairs)
    return [list(each) for two in dict.fromkeys(both) for each in two]


def _barriers(spans: Iterable[Span], here: Span) -> str:
    places = list(dict.fromkeys(place_of(each, here) for each in spans))
    return f"the barrier{'s' * (len(places) > 1)} at {', '.join(places)}"


def _caveats(kernel: Kernel, node: ir.Node, orders: Orders, *, is_checked: bool, is_needed: bool) -> Iterator[str]:
    if isinstance(node, ir.Barrier) and node.orders is Scope.LANE and not orders.pairs:
        yield "Its own semantics do not cover shared memory."
    if orders.has_races:
        yield "Some accesses on either side of it race all the same."
    if orders.is_cut_short:
        yield "We did not follow the kernel to its end, so it may order more."
    if not kernel.is_pipelined and (open_ := [each for each in kernel.simulation.unresolved if _is_shared(each)]):
        count = len({each.site for each in open_})
        yield f"It may also order {count:,} shared access{'es' * (count > 1)} that we could not resolve."
    elif not is_checked:
        yield f"{code(kernel.program.name)} is not fully checked, so it may order more."
    if names := _buffers_at_stake(kernel, is_needed=is_needed):
        yield f"Only shared memory is compared: it may also order accesses to {', '.join(names[:MAX_NAMED])}."


def _is_shared(node: ir.Access) -> bool:
    return node.region is None or node.region.space is ir.Space.SHARED


def _buffers_at_stake(kernel: Kernel, *, is_needed: bool) -> list[str]:
    """Those that are written, since any other may be the same memory. If it is needed anyway, only those also read."""
    accesses = [node for node in kernel.dataflow.nodes if isinstance(node, ir.Access)]
    outside = [node for node in accesses if node.region is None or node.region.space is not ir.Space.SHARED]
    read = {node.region for node in outside if node.kind != "store"}
    written = (node.region for node in outside if node.kind != "load" and (node.region in read or not is_needed))
    names = [code(region.name) if region else "global memory" for region in written]
    copies = (
        node for node in kernel.dataflow.nodes if isinstance(getattr(node, "function", None), BulkCopy | TensorCopy)
    )
    return list(dict.fromkeys(names)) or ["global memory"] * (not is_needed and any(copies))

"""What the text of a pipeline tells before it runs."""

from collections.abc import Iterator, Mapping
from itertools import islice

from lanewise.emulate.setups import Setup
from lanewise.emulate.storage import Buffer
from lanewise.ir import nodes as ir
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.layout import element_of
from lanewise.ir.pipelines import BulkCopy, Step, TensorCopy, Wait
from lanewise.ir.types import U8, Scope
from lanewise.ir.walk import walk


def retrying_loops(flow: Dataflow) -> dict[ir.Loop, ir.Node]:
    """Those that only try one wait again, each with that wait, which can simply block."""
    found = {}
    for loop in flow.all_of(ir.Loop):
        parts = [loop.condition, *loop.body, *loop.step]
        effects = list(islice(filter(_orders, walk(parts)), 2))
        if len(effects) == 1 and isinstance(getattr(effects[0], "function", None), Wait):
            tests = [loop.condition, *(node.condition for node in walk(parts) if isinstance(node, ir.If))]
            if effects[0] in flow.sources(tests):
                found[loop] = effects[0]
    return found


def synchronising_loops(flow: Dataflow) -> list[ir.Loop]:
    """Those that do more than to retry one wait."""
    retried = set(flow.once(retrying_loops).values())
    return [loop for loop in flow.all_of(ir.Loop) if _synchronises(loop, retried)]


def _synchronises(loop: ir.Loop, retried: set[ir.Node]) -> bool:
    inside = walk([loop.condition, *loop.body, *loop.step])
    found = list(islice((node for node in inside if _orders(node) and not isinstance(node, ir.Access)), 2))
    return len(found) > 1 or not retried.issuperset(found)


def _orders(node: ir.Node) -> bool:
    if isinstance(node, ir.Access):
        return node.region is not None and node.region.space is ir.Space.SHARED
    if isinstance(node, ir.Barrier):
        return node.waits is not Scope.LANE
    return isinstance(getattr(node, "function", None), Step)


def least_units(setup: Setup, flow: Dataflow) -> dict[ir.Region, int]:
    """For each buffer that copies may move, the size of its numbers. Shared memory may get any of them."""
    space = setup.program.memory
    sizes = {
        region: (element_of(region.type) or U8).size for region in _buffers_of(setup, flow, only_stores=False) if region
    }
    sizes |= {region: each.element.size for region, each in setup.maps.items()}
    sizes |= {
        region: min(each.view.element.size for each in views) for region in sizes if (views := setup.views_of(region))
    }
    return sizes | dict.fromkeys(space.shared, min(sizes.values(), default=8))


def copied_to(setup: Setup, flow: Dataflow) -> set[ir.Region | None]:
    """None: any."""
    return set(_buffers_of(setup, flow, only_stores=True))


def map_stores(setup: Setup, flow: Dataflow) -> set[ir.Region]:
    """The buffers in which the kernel makes tensor maps of its own."""
    copies = (node for node in flow.all_of(ir.Computed) if isinstance(node.function, TensorCopy))
    holders = {region for node in copies for region in _buffers_behind(setup, flow, node.operands[1])} - {*setup.maps}
    stores = (node for node in flow.all_of(ir.Access) if node.kind == "store" and holders)
    targets = ([node.region] if node.region else _buffers_behind(setup, flow, node.address) for node in stores)
    return holders & {region for each in targets for region in each}


def _buffers_of(setup: Setup, flow: Dataflow, *, only_stores: bool) -> Iterator[ir.Region | None]:
    if map_stores(setup, flow):  # Such a map may lead to any.
        yield from setup.program.memory.buffers
    for node in flow.all_of(ir.Computed):
        if isinstance(node.function, BulkCopy | TensorCopy):
            is_store = len(node.operands) == 3
            if is_store or not only_stores:
                end = node.operands[not (is_store and isinstance(node.function, BulkCopy))]
                yield from _buffers_behind(setup, flow, end) or (None,)


def _buffers_behind(setup: Setup, flow: Dataflow, pointer: ir.Expr) -> list[ir.Region]:
    numbers = (each.value for each in flow.sources([pointer]) if isinstance(each, ir.Const))
    regions = [setup.program.memory.find(each) for each in numbers if isinstance(each, int)]
    return [each for each in regions if each and each.space is not ir.Space.SHARED]


def unread_outputs(buffers: Mapping[ir.Region, Buffer], flow: Dataflow) -> set[ir.Region]:
    """Those that the kernel only writes, and that have no size to overrun."""
    read = {node.region for node in flow.all_of(ir.Access) if node.kind != "store"}
    known = {buffers[region] for region in read if region and region in buffers}
    return (
        set()
        if None in read
        else {region for region, each in buffers.items() if each.size is None and each not in known}
    )

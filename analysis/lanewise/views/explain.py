"""Everything that there is to say about one access."""

from collections.abc import Iterator

from lanewise.hardware.targets import default_target
from lanewise.ir.nodes import Rows, Space, TensorTile, Tile
from lanewise.memory.costs import Merge
from lanewise.rules.core.wording import plural
from lanewise.rules.evidence.costly import reportable
from lanewise.simulate.trace import Touch
from lanewise.views import matrices, traffic
from lanewise.views.accesses import AccessView
from lanewise.views.document import Block, Comparison, Document, code


def explain_access(view: AccessView, with_remedy: bool = False) -> Document:
    """`with_remedy` searches for the best padding or swizzle of a conflict, and draws it."""
    blocks = list(_blocks(view, view.touch, with_remedy)) if view.touch else []
    if unresolved := view.kernel.simulation.unresolved.get(view.node):
        reason = f"its address depends on {unresolved.cause}" if unresolved.reached else unresolved.cause
        remedy = f" Set {', '.join(map(code, unresolved.arguments))}." if unresolved.arguments else ""
        blocks.insert(0, f"{'Partly resolved' if view.touch else 'Not resolved'}: {reason}.{remedy}")
    line, column = view.span.file.position(view.span.start)
    return Document(
        _title(view),
        blocks or ["No simulated lane reached it."],
        place=f"{view.span.file.path}:{line}:{column}",
        source=view.span.text,
        badge=view.label or "",
        alarming=bool(view.cost and reportable(view.cost) and (view.space is Space.SHARED or not view.node.shape)),
        lanes=view.model.subgroup_size,
    )


def _title(view: AccessView) -> str:
    node, shape = view.node, view.node.shape
    loads = node.kind == "load"
    if isinstance(shape, Tile | TensorTile):
        what = f"{shape.matrix.rows}x{shape.matrix.columns} {shape.matrix.component.name} tile {node.kind}"
    elif isinstance(shape, Rows):
        what = f"{'ld' if loads else 'st'}matrix.x{shape.matrices}{'.trans' if shape.transposed else ''}"
    else:
        what = f"{node.type.size}-byte {'asynchronous copy' if node.asynchronous else node.kind}"
    name = code(view.region.name) if view.region else "memory"
    return f"{what} {'from' if loads else 'to'} {view.space.value} {name}"


def _blocks(view: AccessView, touch: Touch, with_remedy: bool) -> Iterator[Block]:
    shape = view.node.shape
    if isinstance(shape, Tile):
        yield from matrices.tile_footprint(view, touch, shape)
    elif isinstance(shape, TensorTile):
        yield "It is addressed through a tensor layout, and the driver decides how lanes share the work."
    yield _cost(view, touch)
    if view.cost and view.space is Space.SHARED:
        drawings = traffic.bank_drawings(view, touch, view.cost)
        remedy = _remedy(view, touch) if with_remedy and touch.fits and reportable(view.cost) else None
        yield remedy or drawings[0]
        yield from drawings[1:]
        if not isinstance(shape, Tile):
            yield from traffic.bank_tables(view, touch, view.cost)
    elif view.cost:
        yield from traffic.sectors(view, touch, view.cost)
    if isinstance(shape, Tile):
        yield from matrices.fragment(view.kernel, shape.matrix)
    elif isinstance(shape, Rows):
        yield from matrices.matrix_rows(shape, view.node.kind == "load")


def _cost(view: AccessView, touch: Touch) -> str:
    cost, program = view.cost, view.kernel.program
    device = code((view.kernel.target or default_target(view.kernel.program.dialect.api)).name)
    if cost is None:
        return f"Its cost on {device} is not known."
    figure = plural(cost.actual, "wavefront" if view.space is Space.SHARED else "sector")
    verdict = "the ideal" if cost.actual == cost.ideal else f"{cost.times} times the ideal {cost.ideal}"
    bound = "At least" if view.node.asynchronous else "An estimated" if view.model.estimated(touch) else "Costs"
    sentences = [f"{bound} {figure} on {device}: {verdict}."]
    if view.model.is_from_documents(touch):
        sentences.append("Its banks and phases are documented, not measured.")
    if cost.merge:
        sentences.append(_together(view, cost.merge))
    if program.lanes > program.subgroup_size:
        sentences.append(f"Shown for {program.dialect.subgroup_noun} {cost.subgroup}; none pays more.")
    if touch.supposed:
        sentences.append(f"This takes {', '.join(map(code, touch.supposed))} as large and aligned.")
    if touch.maybe is not None:
        sentences.append("Data may leave some of these lanes idle.")
    return " ".join(sentences)


def _together(view: AccessView, merge: Merge) -> str:
    accesses = f"That is for {merge.count} neighbouring {view.node.kind}s"
    if view.space is Space.SHARED:
        return f"{accesses}, which the compiler can merge into one of {merge.width} bytes."
    return f"{accesses} together, of {merge.bytes} bytes a lane: the cache moves a sector once."


def _remedy(view: AccessView, touch: Touch) -> Comparison | None:
    from lanewise.rules.relayout.proposals import action, saving
    from lanewise.rules.relayout.search import Search

    search = Search(view.kernel, touch)
    options = search.options()
    if not options or view.cost is None:
        return None
    best = options[0]
    result = f"{saving(view.cost, best.cost)}, {best.added_bytes:+,} bytes"
    before = traffic.bank_drawings(view, touch, view.cost, "Now")[0]
    after = traffic.bank_drawings(view, best.touch, best.cost, "After")[0]
    return Comparison(f"{action(search, best.layout)}: {result}", [before, after])

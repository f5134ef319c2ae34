"""Where a matrix lies in memory, which lanes hold it, and which devices have it."""

from collections.abc import Callable, Iterator
from itertools import groupby

from msgspec.structs import replace

from lanewise.hardware import shapes
from lanewise.hardware.layouts import Layout, ldmatrix_layout, matrix_layout
from lanewise.hardware.shapes import Support
from lanewise.hardware.targets import default_target, known_targets, load_target
from lanewise.hardware.wording import number_ranges
from lanewise.ir.nodes import Rows, Tile
from lanewise.ir.operations import MatrixOp
from lanewise.ir.types import Matrix
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural
from lanewise.simulate.geometry import tile_lines
from lanewise.simulate.lanes import active, spread
from lanewise.simulate.trace import Touch
from lanewise.views.accesses import AccessView
from lanewise.views.document import Block, Cell, Document, Drawing, Table, code

MAX_LISTED_LINES = 256
_DEFINED = {"mma": "as PTX defines it", "registers": "as AMD documents it"}  # By a matrix's family.


def explain_matrix(matrix: Matrix, kernel: Kernel | None = None) -> Document:
    """Which devices have a matrix type. With a kernel, also which of its lanes hold each element."""
    own = kernel.target if kernel else None
    whole = (load_target(each.name) for each in known_targets())  # With a software device's flexible shapes.
    groups: dict[Support, list[str]] = {}
    for target in {each.name: each for each in (*filter(None, [own]), *whole)}.values():
        if listed := shapes.listed(target, matrix.family):
            name = code(target.name) + ("?" if listed.estimated else "")
            groups.setdefault(shapes.type_support(listed, matrix), []).append(name)
    headings = {
        Support.YES: "Available on",
        Support.FLEXIBLE: "With flexible dimensions on",
        Support.UNKNOWN: "Perhaps on",
        Support.NO: "Not on",
    }
    blocks: list[Block] = [f"{words} {', '.join(groups[key])}." for key, words in headings.items() if key in groups]
    if any(name.endswith("?") for names in groups.values() for name in names):
        blocks.append("A question mark means that the device's list is an estimate.")
    if not groups:
        blocks.append("Which devices have it is not known.")
    if kernel:
        blocks += fragment(kernel, matrix)
    return Document(shapes.describe(matrix), blocks, lanes=kernel.program.subgroup_size if kernel else 0)


def explain_product(kernel: Kernel, product: MatrixOp) -> Document:
    """The fragments of a multiply-add: which lane holds each element of A, of B, and of C and the result."""
    a, b, *_ = product.inputs
    blocks: list[Block] = []
    for matrix in (a, b, product.result):
        blocks += fragment(kernel, matrix, f"the {shapes.describe(replace(matrix, product=None))}", brief=10)
    return Document(f"{a.rows}x{b.columns}x{a.columns} multiply-add", blocks, lanes=kernel.program.subgroup_size)


def tile_footprint(view: AccessView, touch: Touch, tile: Tile) -> Iterator[Block]:
    """The elements and bytes of each row, what the stride skips, and the alignment. What is wrong comes first."""
    offset, stride = _placement(view, touch, view.cost.subgroup if view.cost else None)
    element = max(view.node.type.size, 1)
    noun, (lines, size) = "column" if tile.column_major else "row", tile_lines(tile)
    if stride > size:
        between = f"skips {plural((stride - size) // element, 'element')} ({stride - size:,} bytes) after each"
    elif stride == size:
        between = "skips nothing"
    else:
        between = f"makes {noun}s overlap by {size - stride} bytes" if stride else f"makes every {noun} the same"
    first, last = offset // element, (offset + (lines - 1) * stride + size - 1) // element
    total = f"; the array has {touch.region.size // element:,}" if touch.region.size else ""
    extent = (
        f"{noun.capitalize()}-major: {plural(lines, noun)} of {size} bytes. Stride {8 * stride // tile.unit} "
        f"({stride:,} bytes) {between}. It spans elements {first:,} to {last:,}{total}."
    )
    needs = (("offset", offset, view.node.alignment), ("stride", stride, tile.stride_alignment))
    verdicts = "; ".join(
        f"the {name}, {value:,} bytes, is {'not ' if value % need.bytes else ''}a multiple of {need.bytes}"
        for name, value, need in needs
        if need
    )
    is_misaligned = any(need and value % need.bytes for _, value, need in needs)
    alignment = [f"{'Misaligned' if is_misaligned else 'Aligned'}: {verdicts}."] if verdicts else []
    words = [*alignment, extent] if is_misaligned else [extent, *alignment]
    rows = []
    for line in range(min(lines, MAX_LISTED_LINES)):
        start, end = offset + line * stride, offset + line * stride + size - 1
        outside = touch.region.size is not None and not 0 <= start <= end < touch.region.size
        rows.append(
            [str(line), f"{start // element}-{end // element}", f"{start}-{end}", "outside the array" * outside]
        )
    first_outside = next((line for line, row in enumerate(rows) if row[-1]), None)
    table = Table("", [noun, "elements", "bytes", ""], rows, brief=5, notable=first_outside)
    blocks: list[Block] = [*words, table] if first_outside is None else [table, *words]
    yield from blocks


def fragment(kernel: Kernel, matrix: Matrix, name: str = "", brief: int = 16) -> Iterator[Block]:
    """Which lane holds each element."""
    layout = layout_of(kernel, matrix)
    if layout is None:
        yield "Which lane holds each element is up to the driver, and not known for this device and type."
        return
    basis = {
        "measured": "observed, not promised",
        "estimated": "an estimate",
        "documented": _DEFINED.get(matrix.family, "in the instruction; the driver may differ"),
    }[layout.basis]
    yield from _holders(f"The lane that holds each element{name and f' of {name}'} ({basis})", layout, brief)


def matrix_rows(rows: Rows, loads: bool) -> Iterator[Block]:
    """For `ldmatrix` and `stmatrix`."""
    yield (
        f"Lanes 0-{8 * rows.matrices - 1} each give the address of the row with their number. "
        f"Rows 8j to 8j+7 are matrix j, which is served on its own and "
        f"{'lands in' if loads else 'comes from'} register j of every lane."
    )
    verb = "receives" if loads else "supplies"
    yield from _holders(f"The lane that {verb} each element", ldmatrix_layout(rows.matrices, rows.transposed), 10)


def holders_by_offset(
    view: AccessView, touch: Touch, tile: Tile, subgroup: int, width: int
) -> Callable[[int, int], tuple[str, tuple[int, ...]]]:
    """For a piece of a tile: its row (or column), and the lanes that hold its elements."""
    start, stride = _placement(view, touch, subgroup)
    layout = layout_of(view.kernel, tile.matrix)
    holders = layout.holders() if layout else {}
    bits = tile.matrix.component.bits

    def owner(_: int, offset: int) -> tuple[str, tuple[int, ...]]:
        line, within = divmod(offset - start, stride) if stride else (0, offset - start)
        cells = ((line, along) for along in range(8 * within // bits, 8 * (within + width) // bits))
        lanes = {lane for a, b in cells for lane in holders.get((b, a) if tile.column_major else (a, b), ())}
        return f"{'c' if tile.column_major else 'r'}{line}", tuple(lanes)

    return owner


def layout_of(kernel: Kernel, matrix: Matrix) -> Layout | None:
    layouts = (kernel.target or default_target(kernel.program.dialect.api)).layouts
    return matrix_layout(layouts, matrix, kernel.program.subgroup_size)


def _placement(view: AccessView, touch: Touch, subgroup: int | None) -> tuple[int, int]:
    """The offset and the stride, in bytes, that one subgroup passes. None: the first that takes part."""
    lanes = view.model.lanes
    members = active(touch.mask, lanes)
    lane = members[members >= (subgroup or 0) * view.model.subgroup_size][0]
    return int(spread(touch.address, lanes)[lane]), int(spread(touch.stride, lanes)[lane])


def _holders(caption: str, layout: Layout, brief: int) -> Iterator[Block]:
    holders = layout.holders()
    height, width = (int(size) + 1 for size in layout.cells.max(axis=(0, 1)))
    cells = [
        Cell(row, column, str(lanes[0]), tuple(lanes), 1, "shaded" if lanes[0] & 1 else "plain", note)
        for (row, column), lanes in holders.items()
        for note in [f"row {row}, column {column}: lane {number_ranges(lanes)}"]
    ]
    yield Drawing(caption, [str(row) for row in range(height)], [str(column) for column in range(width)], cells)
    # Neighbouring columns that the same lanes hold are shown as one.
    runs = [
        (list(columns), lanes)
        for lanes, columns in groupby(range(width), lambda column: [holders[row, column][0] for row in range(height)])
    ]
    copies = max(map(len, holders.values()))
    if copies > 1:
        caption += f"; every {len(layout.cells) // copies}th lane after it has a copy"
    rows = [[str(row), *(str(lanes[row]) for _, lanes in runs)] for row in range(height)]
    yield Table(f"{caption}:", ["row\\col", *(number_ranges(columns) for columns, _ in runs)], rows, brief)

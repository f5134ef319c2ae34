"""How an access meets the banks of shared memory, or the sectors of global memory."""

from collections import Counter
from collections.abc import Callable, Iterator

from lanewise.hardware import banks, coalescing
from lanewise.hardware.banks import WORD_BYTES, Phase
from lanewise.hardware.figures import Banks
from lanewise.hardware.wording import number_ranges
from lanewise.ir.nodes import Rows, Tile
from lanewise.memory.costs import Cost
from lanewise.rules.core.wording import plural
from lanewise.simulate.trace import Touch
from lanewise.views.accesses import AccessView
from lanewise.views.document import Block, Cell, Drawing, Table, Tone
from lanewise.views.matrices import holders_by_offset

MAX_DRAWN_PHASES = 8
MAX_DRAWN_LINES = 64

# From a lane of an instruction and its offset: a label, and the lanes whose data that is.
Owner = Callable[[int, int], tuple[str, tuple[int, ...]]]


def bank_tables(view: AccessView, touch: Touch, cost: Cost) -> Iterator[Block]:
    rules = _banks_for(view, touch)
    requests = view.model.requests(touch, cost)
    phases = view.model.phases(touch, cost)
    unit = "matrix" if isinstance(touch.node.shape, Rows) else "phase"
    if len(phases) > 1 or cost.actual > cost.ideal:
        rows = [
            [str(number), number_ranges(phase.offsets), str(phase.wavefronts), _collision(phase)]
            for number, phase in enumerate(phases)
        ]
        yield Table("", [unit, "lanes", "wavefronts", "conflict"], rows)
    words = -(-requests.width // WORD_BYTES)
    rows = [
        [str(number), str(lane), _bytes(offset, requests.width), number_ranges(range(bank, bank + words))]
        for number, phase in enumerate(phases)
        for lane, offset in phase.offsets.items()
        for bank in [banks.bank_of(rules, offset)]
    ]
    yield Table("What each lane asks for:", [unit, "lane", "bytes", "banks" if words > 1 else "bank"], rows, brief=10)


def _banks_for(view: AccessView, touch: Touch) -> Banks:
    assert view.model.banks
    return view.model.banks.serving(stores=touch.node.kind != "load")


def bank_drawings(view: AccessView, touch: Touch, cost: Cost, name: str = "Shared memory") -> list[Drawing]:
    """One for each phase, the worst first. A column with two cells in it is a conflict."""
    rules, shape = _banks_for(view, touch), touch.node.shape
    requests = view.model.requests(touch, cost)
    phases = view.model.phases(touch, cost)
    owner: Owner = _lane_itself
    if isinstance(shape, Tile):
        owner = holders_by_offset(view, touch, shape, cost.subgroup, requests.width)
    order = sorted(range(len(phases)), key=lambda number: -phases[number].wavefronts)[:MAX_DRAWN_PHASES]
    drawings = []
    for number in order:
        phase = phases[number]
        place = f"phase {number}, " if len(phases) > 1 else ""
        title = f"{name}: {place}{plural(phase.wavefronts, 'wavefront')} (banks across, bytes down)"
        rows, cells = _bank_cells(phase, rules.count, requests.width, owner)
        drawings.append(Drawing(title, rows, [str(bank) for bank in range(rules.count)], cells, number != order[0]))
    return drawings


def sectors(view: AccessView, touch: Touch, cost: Cost) -> Iterator[Block]:
    rules = view.model.coalescing
    assert rules
    request = view.model.requests(touch, cost)
    moved = coalescing.transactions(rules, request)
    used, total = int(coalescing.used_bytes(request)[0]), cost.actual * rules.sector_bytes
    lines = sorted({each.offset // rules.line_bytes for each in moved})
    by_sector = rules.model == "sectors"
    extent = (
        f"{plural(len(lines), 'line')} of {rules.line_bytes} bytes" if by_sector else plural(len(moved), "transaction")
    )
    yield f"It uses {used:,} of the {total:,} bytes that it moves ({used / total:.0%}), in {extent}."
    if touch.node.shape is not None:
        return
    offsets = request.offsets[0].tolist()
    rows, cells = [], []
    for each in moved:
        asked = {offsets[lane] + byte - each.offset for lane in each.lanes for byte in range(request.width)}
        share = sum(0 <= byte < each.size for byte in asked)
        line, column = divmod(each.offset, rules.line_bytes)
        # The pieces of neighbouring accesses stand in further columns.
        owners = tuple(sorted({column % view.model.subgroup_size for column in each.lanes}))
        lanes = number_ranges(owners)
        rows.append([_bytes(each.offset, each.size), str(line), f"{share} of {each.size}", lanes])
        if lines.index(line) < MAX_DRAWN_LINES:
            place = lines.index(line), column // 4
            note = f"lanes {lanes} use {share} of {each.size} bytes"
            wasteful = 2 * share <= each.size and cost.excessive
            label = f"{share}/{each.size}"
            cells.append(Cell(*place, label, owners, each.size // 4, "conflict" if wasteful else "plain", note))
    labels = [str(line * rules.line_bytes) for line in lines[:MAX_DRAWN_LINES]]
    columns = [str(at) if at % rules.sector_bytes == 0 else "" for at in range(0, rules.line_bytes, 4)]
    yield Drawing("Global memory by line: bytes used of bytes moved", labels, columns, cells)
    yield Table("Each sector:" if by_sector else "Each transaction:", ["bytes", "line", "used", "lanes"], rows)


def _lane_itself(lane: int, offset: int) -> tuple[str, tuple[int, ...]]:
    return str(lane), (lane,)


def _bank_cells(phase: Phase, count: int, width: int, owner: Owner) -> tuple[list[str], list[Cell]]:
    words: dict[int, list[tuple[str, tuple[int, ...]]]] = {}
    for lane, offset in phase.offsets.items():
        words.setdefault(offset // WORD_BYTES, []).append(owner(lane, offset))
    rows = sorted({word // count for word in words})
    demand = Counter(word % count for word in words)
    cells = []
    for word, owners in words.items():
        row, bank = divmod(word, count)
        lanes = tuple(sorted({lane for _, each in owners for lane in each}))
        note = f"byte {word * WORD_BYTES}, bank {bank}: lane{'s' if len(lanes) > 1 else ''} {number_ranges(lanes)}"
        tone: Tone = "conflict" if demand[bank] > 1 else "plain"
        cells.append(Cell(rows.index(row), bank, owners[0][0], lanes, -(-width // WORD_BYTES), tone, note))
    return [str(row * count * WORD_BYTES) for row in rows], cells


def _collision(phase: Phase) -> str:
    return f"lanes {number_ranges(phase.colliding)} in bank {phase.bank}" if phase.wavefronts > 1 else "none"


def _bytes(offset: int, size: int) -> str:
    return f"{offset}-{offset + size - 1}" if size > 1 else str(offset)

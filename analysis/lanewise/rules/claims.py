"""How much a witness may claim: an error, or a warning that names the values it takes."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from lanewise.findings import Severity
from lanewise.ir.nodes import Access, Checked, Node, Tile
from lanewise.rules.kernel import Kernel
from lanewise.simulate.trace import Event, Run

MAX_NAMED_VALUES = 4


class Claim(Struct, frozen=True):
    severity: Severity
    proviso: str = ""  # Ends the message.


def claim_for(kernel: Kernel, nodes: Sequence[Node], runs: Sequence[Run], events: Iterable[Event] = ()) -> Claim:
    """`runs` show the fault, which involves `nodes`; `events` are its witnesses."""
    reaching = kernel.runs_with(*nodes)
    events = list(events)
    provisos = []
    if not any(run.round for run in runs) and (any(run.round for run in reaching) or len(reaching) > len(runs)):
        chosen = min((run.chosen for run in runs), key=len)
        provisos.append(f"This takes {_values(chosen)}." if chosen else "This takes sizes that are not round.")
    if any(getattr(event, "maybe", None) is not None for event in events):
        provisos.append("This takes data that lets the lanes in.")
    if any(getattr(event, "assumed", False) for event in events):
        provisos.append("This takes the values that we chose for the arguments in its address.")
    defaults = frozenset().union(*(_defaults_of(kernel, node) for node in nodes))
    return claim_with(kernel, defaults, provisos)


def claim_for_events(kernel: Kernel, node: Node, faulty: Sequence[Event]) -> tuple[Event, Claim]:
    """The strongest witness among faulty executions of one node, and its claim."""
    runs = {run: event for event in reversed(faulty) for run in kernel.runs_with(event)}
    best = max(runs, key=lambda run: (run.round, -len(run.chosen)))
    return runs[best], claim_for(kernel, [node], list(runs), [runs[best]])


def claim_with(kernel: Kernel, defaults: frozenset[str], provisos: Sequence[str] = ()) -> Claim:
    """For a fault that rests on these specialization constants' defaults."""
    known = kernel.program.defaults
    if values := {name: known[name][1] for name in sorted(defaults) if name in known}:
        provisos = [*provisos, f"This takes the default{'s' * (len(values) > 1)} {_values(values)}."]
    return Claim(Severity.WARNING, " " + " ".join(provisos)) if provisos else Claim(Severity.ERROR)


def _defaults_of(kernel: Kernel, node: Node) -> frozenset[str]:
    defaults = kernel.simulation.defaults_behind(node)
    if isinstance(node, Checked):
        return defaults | node.defaults
    if isinstance(node, Access) and isinstance(node.shape, Tile):
        return defaults | node.shape.matrix.defaults
    return defaults


def _values(values: dict[str, int]) -> str:
    data = [name for name in values if " " in name and not name.startswith("workgroup")]
    parts = [f"{name} = {value}" for name, value in values.items() if name not in data]
    parts += ["particular data"] if data else []
    return ", ".join(parts[:MAX_NAMED_VALUES]) + (" and others" if len(parts) > MAX_NAMED_VALUES else "")

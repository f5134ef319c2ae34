"""How much a witness may claim: an error, or a warning that names the values it takes."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, structs

from lanewise.findings import Finding, Related, Severity
from lanewise.ir.nodes import Access, Checked, Node, Tile
from lanewise.rules.kernel import Kernel
from lanewise.simulate.trace import Event, Run

MAX_NAMED_VALUES = 3


class Claim(Struct, frozen=True):
    severity: Severity
    proviso: str = ""  # Ends the message.


def claim_for(
    kernel: Kernel,
    nodes: Sequence[Node],
    runs: Sequence[Run],
    events: Iterable[Event] = (),
    causes: Sequence[Node] = (),
) -> Claim:
    """`runs` show the fault, which involves `nodes`; `events` are its witnesses, and `causes` failed to prevent it."""
    reaching = kernel.runs_with(*nodes)
    events = list(events)
    provisos = []
    behind = [name for node in (*causes, *nodes) for name in _settings_behind(kernel, node)]
    # Two accesses that race do so at any size that reaches both. Where lanes are missing, the edge may be the cause.
    at_edge = len(nodes) == 1 and (not events or any(getattr(event, "mask", 1) != 1 for event in events))
    # A trace holds an index check only where it fails, so there we cannot tell which runs reach it.
    inherent = len(reaching) <= len(runs) and not (at_edge and all(run.ragged for run in runs))
    inherent &= not isinstance(nodes[0], Checked)
    if not any(run.round for run in runs) and (any(run.round for run in reaching) or not inherent):
        chosen = min((run.chosen for run in runs), key=len)
        # One run tries many things at once.
        chosen = {name: chosen[name] for name in (*behind, *filter(_is_ours, chosen)) if name in chosen} or chosen
        provisos.append(f"This takes {_values(chosen)}." if chosen else "This takes sizes that are not round.")
    elif spared := [run for run in reaching if run not in runs and kernel.simulation.switches & run.chosen.keys()]:
        names = [name for name in behind if name in kernel.simulation.switches and name in spared[0].chosen]
        if names:
            provisos.append(f"This takes particular values of `{names[0]}`, unlike {spared[0].chosen[names[0]]}.")
            # An argument that names a lane: our round value named none.
            if spared[0].ragged and any(run.round for run in runs):
                return Claim(Severity.HINT, f" {provisos[0]}")
    if any(getattr(event, "maybe", None) is not None for event in events):
        provisos.append("This takes data that lets the lanes in.")
    if any(getattr(event, "assumed", False) for event in events):
        provisos.append("This takes the values that we chose for the arguments in its address.")
    return claim_with(kernel, frozenset(behind), provisos)


def claim_for_events(kernel: Kernel, node: Node, faulty: Sequence[Event]) -> tuple[Event, Claim]:
    """The strongest witness among faulty executions of one node, and its claim."""
    runs = {run: event for event in reversed(faulty) for run in kernel.runs_with(event)}
    best = max(runs, key=lambda run: run.plainness)
    return runs[best], claim_for(kernel, [node], list(runs), [runs[best]])


def claim_with(kernel: Kernel, defaults: frozenset[str], provisos: Sequence[str] = ()) -> Claim:
    """For a fault that rests on these specialization constants' defaults."""
    known = kernel.program.defaults
    if values := {name: known[name][1] for name in sorted(defaults) if name in known}:
        provisos = [*provisos, f"This takes the default{'s' * (len(values) > 1)} {_values(values)}."]
    return Claim(Severity.WARNING, " " + " ".join(provisos)) if provisos else Claim(Severity.ERROR)


def one_for_each_cause(findings: Iterable[tuple[object, Finding]]) -> Iterator[Finding]:
    """The first of the most severe, with the others as its related places."""
    groups: dict[object, list[Finding]] = {}
    for cause, finding in findings:
        groups.setdefault(cause, []).append(finding)
    for group in groups.values():
        first = max(group, key=lambda finding: finding.severity)
        others = {each.span.line: each for each in group[::-1] if each.span.line != first.span.line}
        echoes = tuple(Related(each.span, each.message) for each in reversed(others.values()))
        yield structs.replace(first, related=(*first.related, *echoes), echoes=tuple(each.span for each in echoes))


def _settings_behind(kernel: Kernel, node: Node) -> list[str]:
    names = kernel.simulation.settings_behind(node)
    if isinstance(node, Checked):
        return [*names, *node.defaults]
    if isinstance(node, Access) and isinstance(node.shape, Tile):
        return [*names, *node.shape.matrix.defaults]
    return names


def _is_ours(name: str) -> bool:
    """It describes data or the launch, where an argument's name is as the user wrote it."""
    return " " in name


def is_data(name: str) -> bool:
    return _is_ours(name) and not name.startswith("workgroup")


def _values(values: dict[str, int]) -> str:
    data = list(filter(is_data, values))
    parts = [f"{name} = {value}" for name, value in values.items() if name not in data]
    parts += ["particular data"] if data else []
    return ", ".join(parts[:MAX_NAMED_VALUES]) + (", among other values" if len(parts) > MAX_NAMED_VALUES else "")

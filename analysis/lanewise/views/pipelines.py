"""A pipeline: its warp roles against its stages, each wait with what releases it, and where it sticks."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from msgspec import Struct

from lanewise.emulate.pipelines.record import MAX_WAITS, Awaited, Contribution, Source, Spot, Who
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import WARP, BulkCopy, ClusterBarrier, TensorCopy, Wait, WarpgroupProduct
from lanewise.rules.core.wording import plural, ranges, sentence
from lanewise.rules.deadlock import shortage, stuck, waiting
from lanewise.rules.launches.pipelines.reports import Reporter
from lanewise.views.document import Block, Chart, Document, Entry, Table, unquoted
from lanewise.views.lines import line_of, place_of

MAX_STAGES, LAST_STAGES = 17, 3
MAX_STUCK = 3
BRIEF_ROWS = 32
_DEFINING = Wait, ir.Barrier, ClusterBarrier, WarpgroupProduct  # Warps that run the same of these have one role.
_DOINGS: dict[type, str] = {BulkCopy: "copies", TensorCopy: "copies", WarpgroupProduct: "wgmma"}


class _Stage(Struct, eq=False):
    """A phase of an mbarrier, or a round of another barrier."""

    waits: list[Awaited] = []
    stuck: list[Awaited] = []

    @property
    def last(self) -> Awaited:
        return (self.stuck or self.waits)[-1]


def explain_pipeline(title: str, reporter: Reporter) -> Document:
    return _Pipeline(reporter).document(title)


class _Pipeline:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter, self.record = reporter, reporter.record
        self.here = reporter.kernel.program.site.span
        self.roles = self._roles()
        self.stuck = stuck(self.record.deadlock) if self.record.deadlock else []
        self.waits = [wait for wait in self.record.waits if not wait.who.rank]

    def document(self, title: str) -> Document:
        blocks: list[Block] = [self._summary(), *self._ending()]
        if stages := self._stages():
            blocks += [self._chart(stages), self._table()]
        return Document(title, blocks, badge="deadlock" * bool(self.stuck), alarming=bool(self.stuck))

    def _roles(self) -> dict[tuple[int, ...], list[str]]:
        """The lanes of each, and what it does."""
        lanes, found = self.reporter.kernel.program.lanes, dict[frozenset[Source], tuple[list[int], set[str]]]()
        for first in range(0, lanes, WARP):
            ran = [
                node for bits, nodes in self.record.roles.items() if bits >> first & (1 << WARP) - 1 for node in nodes
            ]
            steps = {node: getattr(node, "function", node) for node in ran}
            key = frozenset(node for node, step in steps.items() if isinstance(step, _DEFINING))
            members, doings = found.setdefault(key, ([], set()))
            members += range(first, min(first + WARP, lanes))
            doings.update(_DOINGS[type(step)] for step in steps.values() if type(step) in _DOINGS)
        return {tuple(members): sorted(doings) for members, doings in found.values()}

    def _summary(self) -> str:
        roles = [
            self._lanes(Who(0, lanes)) + f" ({', '.join(doings)})" * bool(doings)
            for lanes, doings in self.roles.items()
        ]
        shown = "the first block of a cluster" if self.reporter.has_blocks else "the first block"
        reduced = " Its sizes are smaller than the host's." * self.reporter.trial.is_reduced
        return f"{plural(len(roles), 'role')} in {shown}: {'; '.join(roles)}.{self.reporter.trial.sizes()}{reduced}"

    def _ending(self) -> Iterator[str]:
        outcome = self.reporter.trial.outcome
        if self.stuck:
            clauses = [
                f"At {self._place(wait.node)}, {waiting(self.reporter, wait)}, {shortage(wait)}."
                for wait in self.stuck[:MAX_STUCK]
            ]
            yield " ".join(["It deadlocks.", *clauses])
            if self.record.clusters > 1:
                yield "That is in a later block than the one whose other waits are shown."
        elif outcome and outcome.stop:
            yield "The run stopped before the kernel's end, so later waits are missing."
        elif not self.waits:
            yield "No warp waits for an mbarrier or for another warp."
        if len(self.record.waits) >= MAX_WAITS:
            yield f"Only the first {MAX_WAITS} waits were kept."

    def _stages(self) -> list[_Stage]:
        """In the order in which they were first seen to end. Those that never do come last."""
        found: dict[object, _Stage] = {}
        for wait in self.waits:
            found.setdefault((wait.barrier, wait.phase, 0), _Stage()).waits.append(wait)
        for wait in self.stuck:
            found.setdefault((wait.barrier, wait.phase, wait.who.rank, "stuck"), _Stage()).stuck.append(wait)
        return list(found.values())

    def _chart(self, stages: list[_Stage]) -> Chart:
        kept = LAST_STAGES + sum(bool(stage.stuck) for stage in stages)
        left_out = len(stages) - MAX_STAGES - kept
        shown = [*stages[:MAX_STAGES], None, *stages[-kept:]] if left_out > 1 else [*stages]
        entries = [(at, *each) for at, stage in enumerate(shown) if stage for each in self._entries(stage)]
        rows = sorted({role for _, role, _ in entries}, key=lambda role: (role.rank, role.lanes))
        cells: dict[tuple[int, int], list[Entry]] = {}
        for column, role, entry in entries:
            cells.setdefault((rows.index(role), column), []).append(entry)
        return Chart(
            "Roles against stages, in an order that the stages can end in. Outlined: a wait. Filled: what releases it."
            " Each has its line on the right.",
            [(self._lanes(role), ", ".join(self.roles[role.lanes])) for role in rows],
            [self._heading(stage.last) if stage else ("...", f"{left_out} more") for stage in shown],
            cells,
        )

    def _entries(self, stage: _Stage) -> Iterator[tuple[Who, Entry]]:
        for lanes in self.roles:
            waits, given = [*stage.waits, *stage.stuck], stage.last.contributions
            for rank in sorted({each.who.rank for each in waits} | {each.who.rank for each in given}):
                role = Who(rank, lanes)
                for part in _joined(filter(None, (_share(each, role) for each in given))):
                    note = f"{self._lanes(part.who)}, {unquoted(self._place(part.node))}"
                    for text in self._contributed(stage.last, part):
                        yield role, Entry(text, self._line(part.node), "release", note)
                for part in _joined(filter(None, (_share(Contribution(each.node, each.who), role) for each in waits))):
                    note = f"{self._lanes(part.who)}, {unquoted(self._place(part.node))}"
                    if stage.stuck:
                        yield role, Entry("stuck", self._line(part.node), "stuck", note)
                        yield role, Entry(_lack(stage.last), "", "stuck", sentence(shortage(stage.last)))
                    else:
                        verb = "passes" if stage.last.phase < 0 else "waits"
                        yield role, Entry(verb, self._line(part.node), "wait", note)

    def _heading(self, wait: Awaited) -> tuple[str, str]:
        if not isinstance(wait.barrier, Spot):
            return self._barrier(wait), f"round {wait.phase}"
        return self._barrier(wait), "fresh" if wait.phase < 0 else f"phase {wait.phase}"

    def _table(self) -> Table:
        """The stages that one place waits for, and that the same things release, share their rows."""
        groups: dict[object, list[Awaited]] = {}
        for number, wait in enumerate([*self.stuck, *self.waits]):
            released = tuple(sorted(self._releases(wait)))
            groups.setdefault((number < len(self.stuck), self._line(wait.node), released), []).append(wait)
        rows: list[list[str]] = []
        for waits in groups.values():
            first, is_stuck = waits[0], any(waits[0] is each for each in self.stuck)
            who = Who(first.who.rank, tuple(sorted({lane for wait in waits for lane in wait.who.lanes})))
            names = list(dict.fromkeys(map(self._barrier, waits)))
            phases = ranges(sorted({wait.phase for wait in waits}))
            noun = "phase" if isinstance(first.barrier, Spot) else "round"
            left = [
                f"{self._lanes(who)}, {unquoted(self._place(first.node))}",
                "  " + names[0] + f" and {len(names) - 1} more" * (len(names) > 1),
                *[f"  {noun}{'s' * (not phases.isdigit())} {phases}"] * (first.phase >= 0),
            ]
            right = [*[f"NEVER: {_lack(first)}"] * is_stuck, *self._releases(first)]
            if first.phase < 0:
                right = ["nothing: a fresh mbarrier passes this parity"]
            rows += map(list, zip_longest(left, right, fillvalue=""))
        return Table("Each wait, and what releases it.", ["wait", "released by"], rows, BRIEF_ROWS, is_prose=True)

    def _releases(self, wait: Awaited) -> list[str]:
        return [
            f"{self._lanes(part.who)}, {unquoted(self._place(part.node))}: {text}"
            for part in _joined(wait.contributions)
            for text in self._contributed(wait, part)
        ]

    def _contributed(self, wait: Awaited, part: Contribution) -> list[str]:
        is_copy = isinstance(getattr(part.node, "function", None), BulkCopy | TensorCopy)
        gifts = [
            (part.arrivals, plural(part.arrivals, "arrival" if isinstance(wait.barrier, Spot) else "thread")),
            (part.expects, f"expects {part.expects:,} B"),
            (part.brings, f"{'copies' if is_copy else 'completes'} {part.brings:,} B"),
        ]
        return [text for count, text in gifts if count] or ["its cp.async"]

    def _barrier(self, wait: Awaited) -> str:
        name = self.reporter.spot(wait.barrier) if isinstance(wait.barrier, Spot) else self.reporter.barrier(wait)
        return unquoted(name.removeprefix("the "))

    def _lanes(self, who: Who) -> str:
        return self.reporter.lanes(who).removesuffix(" of block 0")

    def _place(self, node: Source) -> str:
        return place_of(self.reporter.site(node).span, self.here)

    def _line(self, node: Source) -> str:
        return line_of(self.reporter.site(node).span, self.here)


def _lack(wait: Awaited) -> str:
    if wait.arrivals < wait.count:
        return f"{wait.arrivals:,} of {wait.count:,} come"
    return f"{wait.brought_bytes:,} of {wait.expected_bytes:,} B"


def _share(part: Contribution, role: Who) -> Contribution | None:
    """What the lanes of one role give of it."""
    lanes = tuple(sorted(set(part.who.lanes).intersection(role.lanes)))
    if part.who.rank != role.rank or not lanes:
        return None
    counts = (count * len(lanes) // len(part.who.lanes) for count in (part.arrivals, part.expects, part.brings))
    return Contribution(part.node, Who(role.rank, lanes), *counts)


def _joined(parts: Iterable[Contribution]) -> list[Contribution]:
    """One for each instruction and block."""
    groups: dict[tuple[Source, int], list[Contribution]] = {}
    for part in parts:
        groups.setdefault((part.node, part.who.rank), []).append(part)
    return [
        Contribution(
            node,
            Who(rank, tuple(sorted({lane for each in alike for lane in each.who.lanes}))),
            sum(each.arrivals for each in alike),
            sum(each.expects for each in alike),
            sum(each.brings for each in alike),
        )
        for (node, rank), alike in groups.items()
    ]

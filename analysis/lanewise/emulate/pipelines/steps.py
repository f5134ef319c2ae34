"""Turns the instructions of a pipeline into closures, and runs a cluster with them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from lanewise.emulate import privates
from lanewise.emulate.compiler import Compiler
from lanewise.emulate.faults import Stop
from lanewise.emulate.machine import Code, Machine
from lanewise.emulate.numbers import Noted, Value, parts, select, typed
from lanewise.emulate.pipelines.barriers import Barriers
from lanewise.emulate.pipelines.cluster import Cluster
from lanewise.emulate.pipelines.copies import Copies
from lanewise.emulate.pipelines.ends import ELSEWHERE
from lanewise.emulate.pipelines.mbarriers import Mbarriers
from lanewise.emulate.pipelines.memory import ClusterMemory
from lanewise.emulate.pipelines.overwrites import suspects
from lanewise.emulate.pipelines.products import Products
from lanewise.emulate.pipelines.record import RELAXED, Deadlock, Fatal, Record, Source
from lanewise.emulate.pipelines.survey import (
    copied_to,
    least_units,
    map_stores,
    retrying_loops,
    synchronising_loops,
    unread_outputs,
)
from lanewise.emulate.pipelines.tasks import Tasks
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.pipelines.unknowns import is_unknown, set_by
from lanewise.emulate.setups import Setup
from lanewise.ir import nodes as ir
from lanewise.ir import pipelines as steps
from lanewise.ir.dataflow import Dataflow
from lanewise.ir.types import S32, U64, Scope
from lanewise.ir.walk import walk

Handler = Callable[..., Value]  # Given the node, the active lanes and the operands.


class Pipeline:
    def __init__(self, setup: Setup, machine: Machine, flow: Dataflow, storage: Callable[..., Any]) -> None:
        """`storage` makes the parts of a memory."""
        self.setup = setup
        self.machine = machine
        self.record = Record()
        self.memory = memory = ClusterMemory(machine, *storage(least_units(setup, flow), copied_to(setup, flow)))
        functions = [node.function for node in flow.all_of(ir.Computed)]
        has_products = any(isinstance(each, steps.WarpgroupProduct) for each in functions)
        roles = machine.index[0] // steps.WARPGROUP * has_products if setup.roles is None else setup.roles
        self.tasks = memory.tasks = Tasks(machine, roles, may_split_warps=not flow.once(_joins_warps))
        memory.has_remote_addresses = any(isinstance(each, steps.InBlock) for each in functions)
        self._map_stores = map_stores(setup, flow)
        memory.ignored = unread_outputs(memory.buffers, flow) - self._map_stores if setup.is_sample else set()
        retrying = flow.once(retrying_loops)
        self._retried, machine.timeouts = set(retrying.values()), set(walk(list(retrying)))
        self._suspects = flow.once(suspects)
        self._synchronising = set(flow.once(synchronising_loops))
        self._busy: Counter[object] = Counter()  # The steps that each task has taken.
        machine.on_meeting, machine.passes_over = self._meet, self.passes_over

    def run(self, body: Callable[[], None]) -> None:
        """For the cluster that the machine has begun."""
        self.memory.blocks = len(self.machine.groups)
        self.machine.lanes_together = self.memory.blocks * self.machine.lanes
        self.record.clusters += 1
        cluster = self.cluster = Cluster(
            self.machine, self.memory, self.tasks, self.record, is_sample=self.setup.is_sample
        )
        cluster.ignore(self.setup.ignored_barriers)
        self.mbarriers, self.barriers = Mbarriers(cluster), Barriers(cluster)
        self.copies = Copies(cluster, self.mbarriers, self.setup.maps, self._map_stores)
        self.products = Products(cluster, self.setup.maps)
        if waits := [stall.describe() for stall in self.tasks.run(body) if stall.describe]:
            self.record.deadlock = Deadlock(tuple(waits), all(map(self.barriers.lacks_only_exited, waits)))
            raise Fatal("its warps wait for ever")
        cluster.visits.check([self.tasks.teams.of(rank, None) for rank in range(self.memory.blocks)])

    def compile(self, compiler: Compiler, node: Source | ir.CommitCopies | ir.WaitCopies) -> Code:
        if isinstance(node, ir.CommitCopies):
            return lambda: self.cluster.copies.commit(self.tasks.active())
        if isinstance(node, ir.WaitCopies):
            pending = compiler.value(node.pending)
            return lambda: self._each(self.cluster.copies.wait, node, self.tasks.active(), pending())
        self._privates, machine, tasks, record = compiler.privates, self.machine, self.tasks, self.record
        handler, operands = self._handler(node)
        codes, is_wait = list(map(compiler.value, operands)), isinstance(getattr(node, "function", None), steps.Wait)
        is_relaxed = isinstance(node, ir.Computed) and getattr(node.function, "is_relaxed", False)

        def run() -> Value:
            values = [code() for code in codes]
            if machine.mask is False:
                return 0
            team = tasks.active()
            record.reached.add(node)
            self._busy[tasks.current] += 1
            if record.clusters == 1 and not team.rank:
                record.roles.setdefault(team.bits, set()).add(node)
            if is_relaxed:
                self._note_relaxed(node, team)
            if not is_wait:
                tasks.current.tried.clear()
            return handler(node, team, *values)

        return run

    def _note_relaxed(self, node: Any, team: Team) -> None:
        """That of a cluster mostly follows the `init`s, for which it is enough."""
        if isinstance(node.function, steps.ClusterBarrier):
            self.cluster.visits.relaxed[team.rank] = node
        else:
            self.record.unchecked[node] = RELAXED

    def counting(self, loop: ir.Loop, start: Code, body: Code) -> tuple[Code, Code]:
        """The same, but that they note how many trips a loop makes, if it synchronises."""
        if loop not in self._synchronising:
            return start, body
        trips, busy_trips, record = dict[object, int](), dict[object, int](), self.record
        schedule = self.setup.schedule
        most = schedule.most_trips if schedule and loop in schedule.loops else inf

        def begin() -> None:
            trips[self.tasks.current] = busy_trips[self.tasks.current] = 0
            record.trips.setdefault(loop, 0)
            start()

        def trip() -> None:
            task = self.tasks.current
            trips[task] += 1
            if trips[task] > most:
                raise Stop("the data that we made up does not end this loop", loop.site, loop)
            record.trips[loop] = max(record.trips[loop], trips[task])
            before = self._busy[task]
            body()
            busy_trips[task] += self._busy[task] > before
            record.busy_trips[loop] = max(record.busy_trips.get(loop, 0), busy_trips[task])

        return begin, trip

    def watching(self, node: ir.Assign, slot: int, assign: Code) -> Code:
        """The same, but that it tells of a write to the registers of a `wgmma`."""
        slots = self.machine.slots

        def run() -> None:
            old = slots[slot]
            assign()
            if self.machine.mask is not False:
                self.products.note_write(self.tasks.active(), node.variable.name, old, slots[slot])

        return run if self.watches(node) else assign

    def watches(self, node: ir.Assign) -> bool:
        return node in self._suspects

    def ignores(self, node: Source) -> bool:
        return self.setup.ignored_barriers is not None and node in self.setup.ignored_barriers.nodes

    def passes_over(self, value: Value) -> bool:
        """It would only say where in a buffer something is."""
        return self.setup.is_sample and is_unknown(self.machine, value)

    def skipping(self, compiler: Compiler, node: ir.If, branch: Callable[[Value], None]) -> Callable[[Value], None]:
        """What goes on from a test. If that is unknown and its arms only compute, so is what they set."""
        variables = cache(lambda: set_by([*node.then, *node.otherwise]))

        def run(test: Value) -> None:
            if not self.passes_over(test) or (changed := variables()) is None:
                return branch(self.machine.certain(test, "this test", node))
            for slot in map(compiler.slot, changed):
                self.machine.slots[slot] = select(
                    self.tasks.active().flags, Noted(0, int(np.max(test.note))), self.machine.slots[slot]
                )
            return None

        return run

    def _handler(self, node: Source) -> tuple[Handler, Sequence[ir.Expr]]:
        if isinstance(node, ir.Barrier):
            if node.half and node.participants is None:
                return lambda node, team: self.barriers.split(node, team, "block", node.half), ()
            return self._named, [node.name or ir.Const(0), *filter(None, [node.participants])]
        assert isinstance(node, ir.Computed)
        return _HANDLERS[node.function.__class__].__get__(self), node.operands

    def _meet(self) -> None:
        if self.machine.mask is not False:
            self.cluster.clocks.meet(self.tasks.active())

    def _each(self, function: Callable[..., Any], node: Any, team: Team, *numbers: Value) -> Value:
        """Calls it for each part of the team that has the same numbers, and gives each lane its part's result."""
        result = None
        for part, *values in list(self.cluster.by_value(node, team, *numbers)):
            own = int(function(part, *values) or 0)
            result = own if result is None else select(part.flags, own, result)
        return result

    def _named(self, node: ir.Barrier, team: Team, name: Value, *count: Value) -> None:
        alike = self.cluster.by_value(node, team, name, *count)
        waits = [wait for part, id, *given in alike for wait in self.barriers.arrive(node, part, id, *given or [None])]
        for wait in waits if node.half is None else ():
            wait()

    def _init(self, node: Any, team: Team, *numbers: Value) -> Value:
        return self._each(partial(self.mbarriers.init, node), node, team, *numbers)

    def _invalidate(self, node: Any, team: Team, address: Value) -> Value:
        return self._each(partial(self.mbarriers.invalidate, node), node, team, address)

    def _arrive(self, node: Any, team: Team, *numbers: Value) -> Value:
        return self._each(partial(self.mbarriers.arrive, node, drops=node.function.drops), node, team, *numbers)

    def _transact(self, node: Any, team: Team, *numbers: Value) -> Value:
        return self._each(
            partial(self.mbarriers.transact, node, completes=node.function.completes), node, team, *numbers
        )

    def _arrive_after_copies(self, node: Any, team: Team, address: Value) -> Value:
        return self._each(
            partial(self.mbarriers.arrive_after_copies, node, counts=node.function.counts), node, team, address
        )

    def _wait(self, node: Any, team: Team, *numbers: Value) -> Value:
        blocks = node.function.blocks or node in self._retried
        passed = self._each(
            partial(self.mbarriers.wait, node, by_parity=node.function.by_parity, blocks=blocks), node, team, *numbers
        )
        self.machine.meet(Scope.WORKGROUP)
        return passed if passed.__class__ is int else passed != 0

    def _bulk_copy(self, node: Any, team: Team, *numbers: Value) -> None:
        far = int(len(numbers) > 3)
        if self.passes_over(numbers[far]):
            numbers = (*numbers[:far], ELSEWHERE, *numbers[far + 1 :])
        for lane, *values in self.cluster.by_lane(node, team, *numbers):
            self.copies.linear(node, lane, *values)

    def _tensor_copy(
        self, node: Any, team: Team, address: Value, map: Value, corner: Value, *completion: Value
    ) -> None:
        rank = len(corner)
        corner = 0 if self.passes_over(corner) else corner
        pointers = typed(self.machine.certain(map, "this tensor map", node), U64)
        if np.count_nonzero(pointers >= privates.FIRST):
            map = self._privates.move(
                ir.Access(site=node.function.site, context=None, kind="load", region=None, address=node, type=U64),
                np.atleast_2d(pointers).astype(np.int64),
                None,
            )
        for lane, at, handle, *rest in self.cluster.by_lane(
            node, team, address, map, *parts(corner, rank), *completion
        ):
            self.copies.tensor(node, lane, at, handle, [int(typed(each, S32)) for each in rest[:rank]], *rest[rank:])

    def _commit(self, node: Any, team: Team) -> None:
        if node.function.queue is steps.Queue.STORES:
            return self.cluster.stores.commit(team)
        self._meet()
        return self.products.commit(team)

    def _wait_groups(self, node: Any, team: Team, pending: Value) -> Value:
        if node.function.queue is steps.Queue.STORES:
            return self._each(self.cluster.stores.wait, node, team, pending)
        self._meet()
        return self._each(self.products.wait, node, team, pending)

    def _register_fence(self, node: Any, team: Team) -> None:
        self._meet()
        self.products.fence(team)

    def _in_block(self, node: Any, team: Team, address: Value, rank: Value) -> Value:
        def mapped(part: Team, address: int, rank: int) -> int:
            if (spot := self.memory.spot(address)) is None or not 0 <= spot.offset <= steps.WINDOW:
                raise Stop("it cannot follow this address into another block", node.function.site, node)
            return (
                spot.region.base
                + spot.offset
                + ((rank if 0 <= rank < self.memory.blocks else steps.MAX_CLUSTER) + 1 << steps.RANK_SHIFT)
            )

        return self._each(mapped, node, team, address, rank)


_HANDLERS: dict[type, Callable[..., Value]] = {
    steps.Init: Pipeline._init,
    steps.Invalidate: Pipeline._invalidate,
    steps.Arrive: Pipeline._arrive,
    steps.Transact: Pipeline._transact,
    steps.ArriveAfterCopies: Pipeline._arrive_after_copies,
    steps.Wait: Pipeline._wait,
    steps.BulkCopy: Pipeline._bulk_copy,
    steps.TensorCopy: Pipeline._tensor_copy,
    steps.Commit: Pipeline._commit,
    steps.WaitGroups: Pipeline._wait_groups,
    steps.RegisterFence: Pipeline._register_fence,
    steps.InBlock: Pipeline._in_block,
    steps.ProxyFence: lambda self, node, team: self.cluster.clocks.fence(team),
    steps.Converge: lambda self, node, team: self._meet(),
    steps.WarpgroupProduct: lambda self, *given: self.products.multiply(*given),
    steps.ClusterBarrier: lambda self, node, team: self.barriers.split(node, team, "cluster", node.function.half),
}


def _joins_warps(flow: Dataflow) -> bool:
    return bool(flow.all_of(ir.SubgroupOp)) or any(node.waits is Scope.SUBGROUP for node in flow.all_of(ir.Barrier))

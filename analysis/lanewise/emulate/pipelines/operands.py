"""The operands that `wgmma` reads from shared memory: where they are, and what they are ordered after."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
from msgspec import Struct

from lanewise.emulate.numbers import Array, Number, rearranged
from lanewise.emulate.pipelines import tiles
from lanewise.emulate.pipelines.cluster import Cluster
from lanewise.emulate.pipelines.marks import Marks
from lanewise.emulate.pipelines.memory import has_notes, read_chunks
from lanewise.emulate.pipelines.record import Agent, Breach, Excuse, Kind, Party, Spot
from lanewise.emulate.pipelines.tasks import who
from lanewise.emulate.pipelines.teams import Team
from lanewise.emulate.setups import Mapped
from lanewise.hardware.descriptors import ROWS, Descriptor, decoded
from lanewise.hardware.tensor_maps import CHUNK
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import WINDOW, WarpgroupProduct
from lanewise.ir.types import Scalar


class Operand(Struct, eq=False):
    name: str
    descriptor: Descriptor
    is_transposed: bool
    spot: Spot
    marks: Marks
    chunks: Array

    @property
    def has_notes(self) -> bool:
        return has_notes(self.marks.storage, self.chunks)

    def matrix(self, type: Scalar) -> Number:
        """By A's rows or B's columns, and by k."""
        number = rearranged(
            read_chunks(self.marks.storage, self.chunks, type), lambda each: each.reshape(len(each), -1)
        )
        return rearranged(number, np.transpose) if self.is_transposed else number


class Operands:
    def __init__(self, cluster: Cluster, maps: Mapping[ir.Region, Mapped]) -> None:
        self.cluster = cluster
        self.clocks, self.watch, self.record = cluster.clocks, cluster.watch, cluster.record
        self.maps = list(maps.values())
        self.at = cache(
            partial(_located, cluster)
        )  # A bound method would keep the cluster's memory until a collection.
        self._judged: set[tuple[int, int, bool, bytes]] = set()

    def read(self, node: ir.Computed, team: Team, operands: list[Operand], agent: int) -> None:
        """Each warp reads all of B and its own rows of A, once it has issued the instruction."""
        views, party = self.clocks.views_of(team), Party(node, Agent.PRODUCT, False)
        common = views[0][1] if len(views) == 1 else np.minimum.reduce([known for _, known in views])
        for operand in operands:
            if not self.watch.is_ordered(operand.marks, operand.chunks, common):
                self._check_each_warp(node, team, operand)
            self.watch.note(operand.marks, party, operand.chunks, agent)
            self._judge(node, operand)

    def _check_each_warp(self, node: ir.Computed, team: Team, operand: Operand) -> None:
        shares = np.split(operand.chunks, len(team.warps), int(operand.is_transposed)) if operand.name == "A" else None
        together = self.clocks.release(team)
        for number, warp in enumerate(team.warps.tolist()):
            own, chunks = self.cluster.tasks.teams.warp(team, warp), shares[number] if shares else operand.chunks
            party = Party(node, Agent.PRODUCT, False, who(own))
            self.watch.check(operand.marks, party, chunks, together)
            self.watch.check(operand.marks, party, chunks, self.clocks.release(own), Excuse.WARPGROUP)

    def _judge(self, node: ir.Computed, operand: Operand) -> None:
        descriptor, found = operand.descriptor, operand.marks.origins.take(operand.chunks)
        if (key := (descriptor.stride, descriptor.leading, operand.is_transposed, found.tobytes())) in self._judged:
            return
        self._judged.add(key)
        if (number := tiles.map_number(found)) is None:
            return
        mapped = self.maps[number]
        if clause := tiles.disorder(found, operand.chunks, mapped.map, descriptor):
            copy = self.watch.party(int(operand.marks.bulk_stores[operand.chunks.flat[0]])).node
            text = f"Operand {operand.name} at {{spot}} is no box of `{mapped.name}`: {clause}."
            unless = "" if mapped.map.swizzle else "That is right only if the tensor itself is stored in that order."
            related = ((copy, "the box is copied here"),)
            self.record.note(Breach(Kind.SCRAMBLED, node, text, None, operand.spot, related, unless))


def _located(cluster: Cluster, node: ir.Computed, team: Team, name: str, bits: int) -> Operand:
    step, descriptor = node.function, decoded(bits)
    assert isinstance(step, WarpgroupProduct)
    spot = cluster.shared(node, team, descriptor.start, f"the start of {name}", CHUNK)
    count, transposed = (ROWS, step.transposed[0]) if name == "A" else (step.columns, step.transposed[1])
    offsets = descriptor.chunks(count, transposed=transposed) - (spot.region.base & WINDOW)
    cluster.require_inside(node, team, spot, offsets, CHUNK, f"the descriptor of {name}")
    cluster.record.descriptors.setdefault((node, name), {}).setdefault(descriptor, spot)
    marks = cluster.memory.marks_of(spot.region)
    return Operand(name, descriptor, transposed, spot, marks, (offsets + team.rank * marks.storage.pitch) // CHUNK)

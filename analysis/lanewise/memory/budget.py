"""How much shared memory a kernel takes, and how much of that and how many lanes it may."""

from collections.abc import Iterable

from msgspec import Struct

from lanewise.explore.coverage import Simulation
from lanewise.hardware.figures import SharedMemory, Target, Workgroup, figures_for
from lanewise.ir.nodes import Region
from lanewise.ir.program import Program

DIRECT3D_BYTES = 32768
DIRECT3D = Workgroup(lanes=1024, axes=(1024, 1024, 64), source="Direct3D 11.3 functional specification")


class Limit(Struct, frozen=True):
    bytes: int
    owner: str  # "nvidia-hopper", "Direct3D".
    estimated: bool = False


def used_regions(simulation: Simulation) -> list[Region]:
    """A compiler drops the shared variables that nothing uses, so they take no room."""
    declared = simulation.program.memory.shared
    used = {node.region for node in simulation.shared_accesses if node.region}
    for node in simulation.shared_accesses:
        if node.region is None:
            used.update(touch.region for touch in simulation.touches.get(node, ()))
    return [region for region in declared if region in used]


def shared_bytes(regions: list[Region]) -> int:
    """Without the padding between them, which depends on an order that the compiler chooses."""
    return sum(region.size or 0 for region in regions)


def static_limit(program: Program, target: Target) -> SharedMemory | None:
    """The figures, if they hold static arrays to less than the whole."""
    figures = figures_for(target.shared_memory, program.dialect.api)
    return figures if figures and figures.static_bytes else None


def workgroup_limits(program: Program, targets: Iterable[Target]) -> Iterable[tuple[Workgroup, str | None]]:
    """Each with its owner, if that is the API and not a device."""
    if program.dialect.api == "direct3d":
        return [(DIRECT3D, "Direct3D")]
    return ((limit, None) for target in targets if (limit := figures_for(target.workgroup, program.dialect.api)))


def shared_limit(program: Program, target: Target, workgroup_matrices: bool = False) -> Limit | None:
    if program.dialect.api == "direct3d" or program.shared_limit is not None:
        owner = "Direct3D" if program.dialect.api == "direct3d" else "the language"
        return Limit(DIRECT3D_BYTES if program.shared_limit is None else program.shared_limit, owner)
    figures = figures_for(target.shared_memory, program.dialect.api)
    if figures is None:
        return None
    estimated = figures.estimated or (workgroup_matrices and figures.reserved_basis == "estimated")
    return Limit(figures.bytes - (figures.reserved_bytes if workgroup_matrices else 0), target.name, estimated)

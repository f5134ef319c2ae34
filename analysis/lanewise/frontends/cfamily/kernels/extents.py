"""Evaluates the sizes that the settings give, which may be expressions over template parameters and constants."""

from lanewise.config.kernels import Extent
from lanewise.frontends.binding import Unfit, constant_extent, refuse_extent
from lanewise.frontends.cfamily.kernels.starting import AtStart
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.ir.nodes import Const


def workgroup_size(lo: Lowering) -> tuple[Const, ...] | None:
    """In the scope of the entry point. None: the settings give none that this kernel can use."""
    if lo.given_size is None and lo.settings.workgroup_size:
        lo.given_size = ()  # A constant in it may itself follow the workgroup's size.
        sides = [_evaluated(lo, "workgroup-size", side, least=1) for side in lo.settings.workgroup_size]
        lo.given_size = () if None in sides else tuple(filter(None, sides))
    return lo.given_size or None


def dynamic_shared_bytes(lo: Lowering) -> int | None:
    """As the kernel starts, so that it may also follow arguments that have values."""
    given = lo.settings.dynamic_shared_bytes
    size = None if given is None else _evaluated(lo, "dynamic-shared-bytes", given, least=0)
    return size.value if size is not None and isinstance(size.value, int) else None


def _evaluated(lo: Lowering, key: str, extent: Extent, *, least: int) -> Const | None:
    try:
        return constant_extent(extent, AtStart(lo).size, least)
    except Unfit as unfit:
        assert lo.entry is not None
        place = lo.site(lo.entry.declarator or lo.entry.node).span
        refuse_extent(lo.problems, key, lo.name or lo.entry.name, place, unfit)
        return None

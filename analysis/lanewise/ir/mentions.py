"""Probes a name in a copy of a program, so that the source need not be lowered again to ask for its value."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanewise.ir import nodes as ir
from lanewise.ir.operations import Probe
from lanewise.ir.program import Program
from lanewise.ir.sites import Site


class Mention(Struct):
    site: Site
    value: ir.Expr  # It has no effects.
    neighbour: ir.Stmt
    is_after: bool  # It is evaluated after that statement, and not just before it.


def with_probes(program: Program, mentions: Sequence[Mention]) -> Program | None:
    """None: it has none of them among its statements."""
    beside: dict[ir.Stmt, list[Mention]] = {}
    for mention in mentions:
        beside.setdefault(mention.neighbour, []).append(mention)
    body = _probed(program.body, beside)
    return None if body is program.body else replace(program, body=body)


def _probed(body: list[ir.Stmt], beside: dict[ir.Stmt, list[Mention]]) -> list[ir.Stmt]:
    """The same list, if nothing in it changes."""
    copy: list[ir.Stmt] = []
    for node in body:
        parts = {name: _probed(getattr(node, name), beside) for name in _BODIES.get(type(node), ())}
        own = replace(node, **parts) if any(part is not getattr(node, name) for name, part in parts.items()) else node
        if node in beside:
            copy += [*_probes(beside[node], is_after=False), own, *_probes(beside[node], is_after=True)]
        else:
            copy.append(own)
    return body if copy == body else copy


def _probes(mentions: list[Mention], *, is_after: bool) -> list[ir.Operation]:
    wanted = (each for each in mentions if each.is_after is is_after)
    return [ir.Operation(site=each.site, context=None, subject=Probe(), operands=(each.value,)) for each in wanted]


_BODIES: dict[type, tuple[str, ...]] = {
    ir.If: ("then", "otherwise"),
    ir.Block: ("body",),
    ir.Loop: ("start", "body", "step"),
}

"""Probes a name in a copy of a program, so that the source need not be lowered again to ask for its value."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from lanewise.ir import nodes as ir
from lanewise.ir.operations import Probe
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.ir.splicing import Replacements, spliced


class Mention(Struct):
    site: Site
    value: ir.Expr  # It has no effects.
    neighbour: ir.Stmt
    is_after: bool  # It is evaluated after that statement, and not just before it.


def with_probes(program: Program, mentions: Sequence[Mention]) -> Program | None:
    """None: it has none of them among its statements."""
    replacements: Replacements = {}
    for each in mentions:
        probe = ir.Operation(site=each.site, context=None, subject=Probe(), operands=(each.value,))
        around = replacements.setdefault(each.neighbour, [each.neighbour])
        around.insert(len(around) if each.is_after else around.index(each.neighbour), probe)
    body = spliced(program.body, replacements)
    return None if body is program.body else replace(program, body=body)

"""Lowers an edited kernel again, whole, with the declarations and the launches that the file had before the edit.

That spares the parse of the rest, the host's code and the other kernels. It is for first findings only.
"""

from tree_sitter import Node

from lanewise.frontends.cfamily.amending import Edit, refuse_new_problems, scratch_unit
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.parsing.document import Document
from lanewise.ir.program import Program


def relowered(unit: Unit, programs: list[Program], edit: Edit) -> list[Program] | None:
    """None: the edit is not confined to a kernel's body, or there is no host code to spare. Raises `Unfollowed`."""
    if not unit.language.has_host_code:
        return None
    lowerings = {each: unit.lowerings[each.exit] for each in programs}
    edited = {each: body for each, lo in lowerings.items() if (body := _body_around(lo, edit))}
    if not edited or not all(map(_is_settled_outside, edited)):
        return None
    old = next(iter(edited.values()))
    first, last = unit.document.token_range(old)
    parsed = unit.document.with_statements(edit.source, first + 1, last - 1 + edit.growth)
    if parsed is None:
        return None
    made = [_again(lowerings[each], old, *parsed) if each in edited else each for each in programs]
    return None if None in made else list(filter(None, made))


def _body_around(lo: Lowering, edit: Edit) -> Node | None:
    if lo.entry is None or (body := lo.entry.body) is None:
        return None
    first, last = lo.document.token_range(body)
    return body if first < edit.start and edit.end < last else None


def _is_settled_outside(program: Program) -> bool:
    """Otherwise its block or its arrays' addresses were worked out from the old body."""
    return not program.is_block_inferred and not program.memory.windows


def _again(lo: Lowering, old: Node, document: Document, new: Node) -> Program | None:
    unit = scratch_unit(lo.unit, document)
    unit.edited_bodies[old.id] = new
    attempt = lo.attempt_in(unit)
    refuse_new_problems(attempt.problems, lo.problems)
    return attempt.program if attempt.program and _is_settled_outside(attempt.program) else None

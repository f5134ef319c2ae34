"""Copies a program's statements, with some exchanged for others."""

from typing import TypeAlias

from msgspec.structs import replace

from lanewise.ir import nodes as ir
from lanewise.ir.walk import BODIES

Replacements: TypeAlias = dict[ir.Stmt, list[ir.Stmt]]


def spliced(body: list[ir.Stmt], replacements: Replacements) -> list[ir.Stmt]:
    """The same list, if nothing in it changes. What stays among the replacements is in an expression, or nowhere.

    A statement may stand among those that replace it.
    """
    copy: list[ir.Stmt] = []
    for node in body:
        own = node
        for name in BODIES.get(node.__class__, ()) if replacements else ():
            if (part := spliced(getattr(node, name), replacements)) is not getattr(node, name):
                own = replace(own, **{name: part})
        if node in replacements:
            copy += [own if each is node else each for each in replacements.pop(node)]
        else:
            copy.append(own)
    return body if copy == body else copy

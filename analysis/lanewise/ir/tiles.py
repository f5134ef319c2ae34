"""How far a tile reaches."""

from lanewise.ir.nodes import Binary, Checked, Const, Convert, Evaluate, Expr, Stmt, Tile
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, U32, Array, Type


def within_member(tile: Tile, offset: Expr, member: Array, name: str, site: Site) -> list[Stmt]:
    """Checks that a tile ends inside the array that it starts `offset` bytes into. No operand may have effects."""
    element: Type = member
    while isinstance(element, Array):
        element = element.element
    if not member.size or not element.size:
        return []
    matrix = tile.matrix
    lines, length = (matrix.columns, matrix.rows) if tile.column_major else (matrix.rows, matrix.columns)
    bits = Binary("*", S64, Convert(tile.stride, U32, S64), Const((lines - 1) * tile.unit))
    bits = Binary("+", S64, bits, Binary("*", S64, offset, Const(8)))
    last = Binary("+", S64, bits, Const(max(length * matrix.component.bits - 1, 0)))
    index = Binary("/", S64, last, Const(8 * element.size))
    return [Evaluate(Checked(index, member.size // element.size, name, site))]

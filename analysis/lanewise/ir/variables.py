"""The nodes that `functions` needs too. All others take them from `nodes`."""

from msgspec import Struct

from lanewise.ir.types import Type


class Node(Struct, eq=False):
    pass


class Variable(Node):
    """Private to each lane."""

    name: str
    type: Type
    escaped: int = 0  # How often its address went where the front end cannot follow. Then reads give unknown values.
    read_only: bool = False
    seems_varying: bool = False  # As in `Region`.

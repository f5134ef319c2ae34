"""Makes a variable of each field of a private record, so that a slice keeps only the fields that matter.

C++ kernels hold offsets, pointers and tiles of data in one object.
"""

from typing import Any

from lanewise.ir import build
from lanewise.ir import nodes as ir
from lanewise.ir.functions import Held
from lanewise.ir.operations import is_probe
from lanewise.ir.types import Record
from lanewise.ir.walk import walk

_LEAVES = frozenset({ir.Const, ir.Builtin, ir.Argument, ir.Region, ir.Variable, ir.Label, ir.Leave, ir.Callback})


def split_records(body: list[ir.Stmt]) -> list[ir.Stmt]:
    """The nodes are changed in place."""
    records, whole = set(), set()
    for node in walk(body):
        if isinstance(node, ir.Declare) and _can_split(node.variable):
            records.add(node.variable)
        elif isinstance(node, ir.Computed) and isinstance(node.function, Held):
            whole.add(node.function.variable)
        elif is_probe(node):
            whole.update(each.variable for each in node.operands if isinstance(each, ir.Read))
    return _Splitter(whole).statements(body) if records - whole else body


def _can_split(variable: ir.Variable) -> bool:
    type = variable.type
    return (
        isinstance(type, Record) and bool(type.fields) and not variable.escaped and not getattr(type, "is_union", False)
    )


class _Splitter:
    def __init__(self, whole: set[ir.Variable]) -> None:
        self._whole = whole
        self._fields: dict[ir.Variable, list[ir.Variable]] = {}
        self._gathered: set[ir.Expr] = set()  # Reads of all the fields, of which any one may be taken alone.
        self._done: dict[ir.Node, Any] = {}

    def statements(self, body: list[ir.Stmt]) -> list[ir.Stmt]:
        out: list[ir.Stmt] = []
        for statement in map(self._node, body):
            if isinstance(statement, ir.Declare):
                self._declare(statement.variable, statement.value, out)
            elif isinstance(statement, ir.Assign):
                self._assign(statement.variable, statement.path, statement.value, out)
            else:
                out.append(statement)
        return out

    def _fields_of(self, variable: ir.Variable) -> list[ir.Variable]:
        """None, unless it is split."""
        if variable not in self._fields:
            is_split = variable not in self._whole and _can_split(variable)
            self._fields[variable] = [
                ir.Variable(variable.name and f"{variable.name}.{field.name}", field.type)
                for field in (variable.type.fields if is_split and isinstance(variable.type, Record) else ())
            ]
        return self._fields[variable]

    def _read(self, variable: ir.Variable) -> ir.Expr:
        if not (fields := self._fields_of(variable)):
            return ir.Read(variable)
        self._gathered.add(made := ir.Make(tuple(map(self._read, fields))))
        return made

    def _declare(self, variable: ir.Variable, value: ir.Expr | None, out: list[ir.Stmt]) -> None:
        if not (fields := self._fields_of(variable)):
            out.append(ir.Declare(variable, value))
            return
        parts = [None] * len(fields) if value is None else self._parts(variable, value, out)
        for field, part in zip(fields, parts, strict=True):
            self._declare(field, part, out)

    def _parts(self, variable: ir.Variable, value: ir.Expr, out: list[ir.Stmt]) -> list[ir.Expr]:
        count = len(self._fields_of(variable))
        if isinstance(value, ir.Make) and len(value.items) == count:
            return list(value.items)
        if isinstance(value, ir.Const) and isinstance(value.value, tuple) and len(value.value) == count:
            return [ir.Const(each, value.defaults) for each in value.value]
        out.append(ir.Declare(holder := ir.Variable("", variable.type), value))
        return [ir.Extract(ir.Read(holder), ir.Const(number)) for number in range(count)]

    def _assign(self, variable: ir.Variable, path: tuple[ir.Expr, ...], value: ir.Expr, out: list[ir.Stmt]) -> None:
        fields = self._fields_of(variable)
        if not fields:
            out.append(ir.Assign(variable, value, path))
        elif path:
            assert isinstance(path[0], ir.Const) and isinstance(path[0].value, int)
            self._assign(fields[path[0].value], path[1:], value, out)
        else:  # The value may read the fields that it replaces.
            self._declare(new := ir.Variable("", variable.type), value, out)
            for field, part in zip(fields, self._fields_of(new), strict=True):
                self._assign(field, (), self._read(part), out)

    def _node(self, node: Any) -> Any:
        kind = node.__class__
        if kind is ir.Read:
            return self._read(node.variable) if self._fields_of(node.variable) else node
        if kind is tuple:
            return tuple(map(self._node, node))
        if kind is list:
            return self.statements(node)
        if kind in _LEAVES or not isinstance(node, ir.Node):
            return node
        if node not in self._done:
            for name in node.__struct_fields__:
                setattr(node, name, self._node(getattr(node, name)))
            self._done[node] = self._field(node) if isinstance(node, ir.Extract) else node
        return self._done[node]

    def _field(self, node: ir.Extract) -> ir.Expr:
        return build.extract(node.whole, node.index, pure=True) if node.whole in self._gathered else node

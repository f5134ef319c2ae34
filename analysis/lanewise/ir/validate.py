"""Checks what `ir.nodes` promises of a program. The tests run it on all that the front ends make; a check does not."""

from collections.abc import Iterable

from lanewise.ir import nodes as ir
from lanewise.ir.arithmetic import BINARY, COMPARISONS, DIVISIONS, FLOAT_BINARY, FLOAT_UNARY, UNARY
from lanewise.ir.build import divides_by_zero
from lanewise.ir.program import Program
from lanewise.ir.walk import children

_ON_FLOATS = {*FLOAT_BINARY, *COMPARISONS}
_ONLY_ONCE = (ir.Access, ir.Do, ir.Declare, ir.Block, ir.Loop, ir.Barrier, ir.Operation)


def violations(program: Program) -> list[str]:
    validator = _Validator(program)
    validator.scope(program.body)
    return list(dict.fromkeys(validator.found))


class _Validator:
    def __init__(self, program: Program) -> None:
        self.found: list[str] = []
        self.regions = {*program.memory.shared, *program.memory.buffers}
        self.alive: set[ir.Variable | ir.Label] = {program.exit}
        self.begun: list[ir.Variable | ir.Label] = []  # Those of `alive` that end, innermost last.
        self.seen: set[ir.Node] = set()

    def scope(self, nodes: Iterable[ir.Node], label: ir.Label | None = None) -> None:
        outer = len(self.begun)
        if label is not None:
            self.begin(label, "a label")
        for node in nodes:
            self.visit(node)
        self.alive.difference_update(self.begun[outer:])
        del self.begun[outer:]

    def begin(self, name: ir.Variable | ir.Label, what: str) -> None:
        if name in self.alive:
            self.found.append(f"{what} begins again while it lives")
        self.alive.add(name)
        self.begun.append(name)

    def visit(self, node: ir.Node) -> None:
        if isinstance(node, ir.If):
            self.visit(node.condition)
            self.scope(node.then)
            self.scope(node.otherwise)
        elif isinstance(node, ir.Block | ir.Loop):
            self.scope(children(node), node.label)
        else:
            for child in children(node):
                self.visit(child)
        if isinstance(node, ir.Computed) and node.callback:
            self.callback(node.callback)
        if isinstance(node, ir.Declare):
            self.begin(node.variable, f"`{node.variable.name}`")
        if isinstance(node, _ONLY_ONCE) and node in self.seen:
            self.found.append(f"one `{type(node).__name__}` stands in two places")
        self.seen.add(node)
        if (fault := self.fault(node)) is not None:
            self.found.append(fault)

    def callback(self, callback: ir.Callback) -> None:
        """It may share its statements with a block that is only for the quick run."""
        seen, self.seen = self.seen, set()
        self.scope([*map(ir.Declare, callback.parameters), *callback.body, callback.result])
        self.seen = seen

    def fault(self, node: ir.Node) -> str | None:
        match node:
            case ir.Read(variable) | ir.Assign(variable) if variable not in self.alive:
                return f"`{variable.name}` is used outside its life"
            case ir.Leave(label) if label not in self.alive:
                return "a `Leave` names no construct around it"
            case ir.Access(region=ir.Region() as region) if region not in self.regions:
                return f"`{region.name}` is not in the program's memory"
            case ir.Access(kind="load", value=ir.Node()):
                return "a load has a value to store"
            case ir.Unary(operator, type) if operator not in (FLOAT_UNARY if type.kind == "float" else UNARY):
                return f"there is no unary `{operator}` on {type.name}"
            case ir.Binary(operator, type) if operator not in (_ON_FLOATS if type.kind == "float" else BINARY):
                return f"there is no `{operator}` on {type.name}"
            case ir.Binary(operator, type, _, right, None) if operator in DIVISIONS and type.kind != "float":
                is_safe = isinstance(right, ir.Const) and not divides_by_zero(node)
                return None if is_safe else "a division that may be by zero has no site"
        return None

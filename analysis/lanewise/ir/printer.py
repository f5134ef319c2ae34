"""A program as text, for people who work on a front end. Nothing reads it back."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import assert_never

from lanewise.ir import nodes as ir
from lanewise.ir.program import Program
from lanewise.ir.types import Array, Matrix, Pointer, Type, Vector
from lanewise.ir.walk import children, shape_operands

_INDENT = "  "


def listing(program: Program) -> str:
    printer = _Printer()
    printer.names[program.exit] = "exit"
    size = "x".join(map(str, program.workgroup_size)) if program.workgroup_size_known else "?"
    lines = [f"program {program.name}: workgroup {size}, subgroup {program.subgroup_size}"]
    for region in program.memory.shared + program.memory.buffers:
        lines.append(f"{region.space} {printer.name(region, region.name)}: {_type(region.type)} at {region.base:#x}")
    for statement in program.body:
        lines += printer.statement(statement)
    return "\n".join(lines) + "\n"


def _type(type: Type) -> str:
    match type:
        case Vector():
            return f"{type.element.name}x{type.count}"
        case Array():
            return f"[{'?' if type.count is None else type.count}]{_type(type.element)}"
        case Pointer():
            return f"*{_type(type.target)}"
        case Matrix():
            return f"matrix<{type.component.name}, {type.rows}, {type.columns}>"
    return type.name


class _Printer:
    def __init__(self) -> None:
        self.names: dict[ir.Node, str] = {}
        self.uses: Counter[str] = Counter()

    def name(self, node: ir.Node, given: str) -> str:
        """Inlining gives many variables one name, so all but the first get a number."""
        if node not in self.names:
            self.uses[given] += 1
            self.names[node] = given if given and self.uses[given] == 1 else f"{given}%{self.uses[given]}"
        return self.names[node]

    def variable(self, variable: ir.Variable) -> str:
        return self.name(variable, variable.name)

    def indented(self, head: str, body: Iterable[ir.Stmt]) -> list[str]:
        return [f"{head}:", *[_INDENT + line for statement in body for line in self.statement(statement)]]

    def statement(self, node: ir.Stmt) -> Iterator[str]:
        match node:
            case ir.Declare(variable, value):
                start = "" if value is None else f" = {self.expr(value)}"
                yield f"var {self.variable(variable)}: {_type(variable.type)}{start}"
            case ir.Assign(variable, value, path):
                steps = "".join(f"[{self.expr(step)}]" for step in path)
                yield f"{self.variable(variable)}{steps} = {self.expr(value)}"
            case ir.Evaluate(value):
                yield self.expr(value)
            case ir.If(condition, then, otherwise):
                yield from self.indented(f"if {self.expr(condition)}", then)
                yield from self.indented("else", otherwise) if otherwise else ()
            case ir.Block(label, body):
                yield from self.indented(self.name(label, "block"), body)
            case ir.Loop():
                yield from self.loop(node)
            case ir.Leave(label):
                yield f"leave {self.name(label, 'nowhere')}"
            case ir.Barrier():
                scopes = f"waits {node.waits.name.lower()}, orders {node.orders.name.lower()}"
                yield self.call(f"{node.half or 'barrier'}<{scopes}>", node)
            case ir.Operation():
                yield self.call(type(node.subject).__name__, node)
            case ir.Unmodelled():
                yield self.call(f"unmodelled<{node.what}>", node)
            case ir.CommitCopies() | ir.WaitCopies() | ir.Assume():
                yield self.call(type(node).__name__, node)
            case _:
                assert_never(node)

    def loop(self, node: ir.Loop) -> Iterator[str]:
        yield from self.indented(self.name(node.label, "loop"), node.start)
        test = f"{'while' if node.test_first else 'once, then while'} {self.expr(node.condition)}"
        for line in self.indented(test, node.body) + (self.indented("step", node.step) if node.step else []):
            yield _INDENT + line

    def call(self, head: str, node: ir.Node) -> str:
        return f"{head}({', '.join(map(self.expr, children(node)))})"

    def expr(self, node: ir.Expr) -> str:
        match node:
            case ir.Const(value):
                return str(value)
            case ir.Read(variable):
                return self.variable(variable)
            case ir.Builtin(name, axis):
                return f"@{name}.{'xyz'[axis]}" if name in ("local_id", "group_id", "group_count") else f"@{name}"
            case ir.Argument(name):
                return f"${name}"
            case ir.Binary(operator, type, left, right):
                return f"({self.expr(left)} {operator}{type.name} {self.expr(right)})"
            case ir.Unary() | ir.SubgroupOp():
                return self.call(f"{node.operator}<{node.type.name}>", node)
            case ir.Convert():
                return self.call(node.target.name, node)
            case ir.Conditional(condition, then, otherwise):
                return f"({self.expr(condition)} ? {self.expr(then)} : {self.expr(otherwise)})"
            case ir.Make():
                return self.call("", node)
            case ir.Extract(whole, index):
                return f"{self.expr(whole)}[{self.expr(index)}]"
            case ir.Checked():
                return self.call(f"below<{node.count}>", node)
            case ir.Opaque():
                return self.call(f"{'varying' if node.varying else 'unknown'}<{node.cause}>", node)
            case ir.TensorOp():
                return self.call(node.operator, node)
            case ir.Access():
                return self.access(node)
            case ir.Do(body, result):
                lines = [line.strip() for statement in body for line in self.statement(statement)]
                return f"do {{ {'; '.join([*lines, self.expr(result)])} }}"
            case _:
                assert_never(node)

    def access(self, node: ir.Access) -> str:
        shape = f", {type(node.shape).__name__}" if node.shape else ""
        region = self.name(node.region, node.region.name) if node.region else "*"
        text = f"{node.kind}<{_type(node.type)}{shape}> {region}[{self.expr(node.address)}]"
        text += "".join(f" by {self.expr(operand)}" for operand in shape_operands(node))
        return text if node.value is None else f"{text} <- {self.expr(node.value)}"

"""Where the operands of matrix products come from, and where their results go."""

from lanewise.ir import nodes as ir
from lanewise.ir.functions import Product
from lanewise.ir.operations import MatrixOp
from lanewise.rules.core.kernel import Kernel


def products(kernel: Kernel) -> dict[ir.Computed, ir.Operation]:
    """The live ones, each with the operation that a front end puts before it."""
    live = {each for each in kernel.operations(MatrixOp) if getattr(each.subject, "kind", "") == "multiply-add"}
    found: dict[ir.Computed, ir.Operation] = {}
    pending: list[ir.Operation] = []
    for node in kernel.dataflow.nodes if live else ():
        if isinstance(node, ir.Operation) and getattr(node.subject, "kind", "") == "multiply-add":
            pending.append(node)
        elif isinstance(node, ir.Computed) and isinstance(node.function, Product) and pending:
            found[node] = pending.pop()
    return {node: operation for node, operation in found.items() if operation in live}


def never_written(kernel: Kernel) -> dict[ir.Variable, ir.Operation]:
    """Each accumulator that nothing but products of real operands ever writes, with the first of them."""
    found: dict[ir.Variable, ir.Operation] = {}
    for product, operation in kernel.once(products).items():
        variables = list(map(_variable_of, product.operands))
        blank = [bool(each and each.name and kernel.once(_is_blank, each)) for each in variables]
        if blank == [False, False, True] and variables[2]:
            found.setdefault(variables[2], operation)
    return found


def _variable_of(expr: ir.Expr) -> ir.Variable | None:
    while isinstance(expr, ir.Extract):
        expr = expr.whole
    return expr.variable if isinstance(expr, ir.Read) else None


def _is_blank(kernel: Kernel, variable: ir.Variable) -> bool:
    """Whatever it is given is a sum that began with what it held at first."""
    pending, seen = [variable], {variable}
    while pending:
        each = pending.pop()
        if each.escaped:
            return False
        for write in kernel.dataflow.writes[each]:
            value = write.value
            while isinstance(value, ir.Computed) and isinstance(value.function, Product) and len(value.operands) == 3:
                value = value.operands[2]
            if value is not None and (source := _variable_of(value)) not in seen:
                if source is None:
                    return False
                seen.add(source)
                pending.append(source)
    return True

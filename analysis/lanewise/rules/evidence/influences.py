"""The arguments and loads that an instruction or a loop depends on, where the quick run has sliced it away."""

from collections.abc import Iterable, Sequence

from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import BulkCopy, TensorCopy, WarpgroupProduct
from lanewise.ir.types import BOOL
from lanewise.ir.walk import children, walk
from lanewise.rules.core.kernel import Kernel


def deciding(kernel: Kernel, node: ir.Node) -> list[ir.Node]:
    """Whether it runs."""
    return kernel.behind(kernel.once(_statements).get(node, node))


def feeding(kernel: Kernel, node: ir.Node, *, in_buffers: bool = True) -> list[ir.Node]:
    """Its addresses and counts, and not the numbers that it moves. `in_buffers`: a copy's place there counts too."""
    return _inputs(kernel, operands_feeding(node, in_buffers=in_buffers))


def operands_feeding(node: ir.Node, *, in_buffers: bool) -> Sequence[ir.Node]:
    operands = children(node)
    match node:
        case ir.Access():
            operands = (node.address,)
        case ir.Computed(function=WarpgroupProduct()):
            operands = tuple([each for each in operands[1:3] if not isinstance(each, ir.Make)])
        case ir.Computed(function=TensorCopy()) if not in_buffers:
            operands = operands[0], *operands[3:]
        case ir.Computed(function=BulkCopy()) if not in_buffers:
            operands = operands[len(operands) == 3], *operands[2:]
    return operands


def bounding(kernel: Kernel, loop: ir.Loop) -> list[ir.Node]:
    """Its trips."""
    return _inputs(kernel, tests_of(kernel, loop))


def striding(kernel: Kernel, loop: ir.Loop) -> list[ir.Node]:
    """What a trip adds to its counter. The larger they are, the fewer trips it makes."""
    read = kernel.dataflow.sources(tests_of(kernel, loop))
    steps = [each for each in walk([*loop.body, *loop.step]) if isinstance(each, ir.Assign) and each in read]
    return _inputs(kernel, [added for step in steps for added in _added(step.variable, step.value)])


def _added(counter: ir.Variable, value: ir.Expr) -> list[ir.Expr]:
    match value:
        case ir.Convert():
            return _added(counter, value.operand)
        case ir.Binary(operator="+") if any(getattr(each, "variable", None) is counter for each in walk([value])):
            sides = value.left, value.right
            return [
                side for side in sides if all(getattr(each, "variable", None) is not counter for each in walk([side]))
            ]
    return []


def guarding(kernel: Kernel, loop: ir.Loop) -> list[ir.Node]:
    """What a trip does."""
    return _inputs(kernel, [each.condition for each in walk(loop.body) if isinstance(each, ir.If)])


def tests_of(kernel: Kernel, loop: ir.Loop) -> list[ir.Node]:
    """Its own, those of the branches that leave it, and those that decide what the calls in these return."""
    return kernel.once(_tests_of, loop)


def _tests_of(kernel: Kernel, loop: ir.Loop) -> list[ir.Node]:
    tests: list[ir.Node] = [loop.condition, *_tests_before(loop.body, loop.label)]
    read = kernel.dataflow.sources(tests)
    for call in (each for each in walk([loop.condition, *loop.body]) if isinstance(each, ir.Block)):
        if any(each in read and each.variable.type == BOOL for each in walk(call.body) if isinstance(each, ir.Assign)):
            tests += _tests_before(call.body, call.label)
    return tests


def _tests_before(body: list[ir.Stmt], label: ir.Label) -> list[ir.Expr]:
    branches = (each for each in walk(body) if isinstance(each, ir.If))
    return [
        each.condition
        for each in branches
        if any(getattr(end, "label", None) is label for end in (*each.then, *each.otherwise))
    ]


def _inputs(kernel: Kernel, roots: Iterable[ir.Node]) -> list[ir.Node]:
    return [each for each in kernel.dataflow.sources(roots) if isinstance(each, ir.Argument | ir.Access)]


def _statements(kernel: Kernel) -> dict[ir.Node, ir.Node]:
    """By the values that they evaluate."""
    return {
        each.value: each for each in kernel.dataflow.nodes if isinstance(each, ir.Declare | ir.Evaluate) and each.value
    }

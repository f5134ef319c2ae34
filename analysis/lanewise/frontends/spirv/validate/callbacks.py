"""Functions that a matrix instruction calls for its elements. They are part of the call graph."""

from collections.abc import Iterator

from lanewise.frontends.spirv.grammar import Op, opcodes
from lanewise.frontends.spirv.module import NAME, Id, Instruction, Module
from lanewise.frontends.spirv.validate.check import Check

CALLERS = opcodes("CooperativeMatrixReduceEXT CooperativeMatrixPerElementOpEXT CooperativeMatrixLoadTensorNV")
# Besides the classes Group and Non-Uniform, these need other invocations to run them too.
_TANGLED = CALLERS | opcodes(
    "ControlBarrier ControlBarrierArriveEXT ControlBarrierWaitEXT CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR "
    "CooperativeMatrixMulAddKHR CooperativeMatrixStoreTensorNV CooperativeMatrixConvertUseEXT "
    "CooperativeMatrixTransposeNV"
)


def check_callbacks(check: Check) -> None:
    module = check.module
    for place, callback in _called(module, check.instruction):
        reached = list(_reachable(module, callback))
        if check.instruction in reached:
            check.fail(place, f"`{callback}` leads back to this instruction, and a shader cannot recurse")
        elif tangled := next(filter(_is_tangled, reached), None):
            name = module.span(tangled, NAME).text
            message = (
                f"`{callback}` runs for single elements, so it cannot use `{name}`, which involves other invocations"
            )
            check.fail(place, message, other=tangled)


def _called(module: Module, instruction: Instruction) -> Iterator[tuple[int, Id]]:
    if instruction.opcode in CALLERS or instruction.opcode == Op.FunctionCall:
        yield from ((place, id) for place, id in instruction.ids() if id in module.functions)


def _reachable(module: Module, function: Id) -> Iterator[Instruction]:
    waiting, seen = [function], {function}
    while waiting:
        for instruction in module.functions[waiting.pop()]:
            yield instruction
            for _, callee in _called(module, instruction):
                if callee not in seen:
                    seen.add(callee)
                    waiting.append(callee)


def _is_tangled(instruction: Instruction) -> bool:
    return instruction.opcode in _TANGLED or instruction.category in ("Group", "Non-Uniform")

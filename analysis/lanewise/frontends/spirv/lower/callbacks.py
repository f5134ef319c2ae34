"""Functions that an instruction on matrices gives to the driver to call."""

from collections.abc import Callable, Sequence
from functools import partial

from lanewise.frontends.spirv.grammar import Op, opcodes
from lanewise.frontends.spirv.lower import places, tensors
from lanewise.frontends.spirv.lower.state import Lowering, Operand, varying
from lanewise.frontends.spirv.module import Id
from lanewise.ir.build import Typed
from lanewise.ir.nodes import HOLDER, Block, Callback, Expr, Label, Read, Variable
from lanewise.ir.types import Matrix

CALLERS = opcodes("CooperativeMatrixPerElementOpEXT CooperativeMatrixReduceEXT CooperativeMatrixLoadTensorNV")


def lower(lo: Lowering, inline: Callable[[Id, Sequence[Operand]], Expr]) -> Callback | None:
    instruction, operands = lo.instruction, lo.instruction.operands
    is_per_element = instruction.opcode == Op.CooperativeMatrixPerElementOpEXT
    function = operands[2] if instruction.opcode == Op.CooperativeMatrixReduceEXT else tensors.decoder_of(instruction)
    function = operands[1] if is_per_element else function
    may_be_run = lo.unit.descriptions.has_grid
    if function not in lo.module.functions or instruction in lo.unit.faulty or not (is_per_element or may_be_run):
        return None
    lo.flush()
    types = [lo.declarations.type(lo.module[id].type) for id in lo.unit.function(function).parameters]
    extras = [places.value(lo, id) for id in operands[2:]] if is_per_element else []
    # What the driver does not pass is the same for every element.
    given = [None] * (len(types) - len(extras)) + [None if isinstance(each.type, Matrix) else each for each in extras]
    if is_per_element:  # The quick run sees one call: which lane gets which element is up to the driver.
        some = [each or Typed(varying(HOLDER), type) for each, type in zip(given, types, strict=True)]
        lo.out.append(Block(Label(), lo.apart(partial(inline, function, some))[0], is_for_quick_run=True))
    if not may_be_run:
        return None
    parameters = {at: Variable("", type) for at, type in enumerate(types) if given[at] is None}
    lo.temporaries.update(parameters.values())
    arguments = [each or Typed(Read(parameters[at]), types[at]) for at, each in enumerate(given)]
    return Callback(tuple(parameters.values()), *lo.apart(partial(inline, function, arguments)))

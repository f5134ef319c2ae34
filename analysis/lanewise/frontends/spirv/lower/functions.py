"""What lowering needs to know of a function before it starts: its blocks, and how often each id is used."""

from collections import Counter

from msgspec import Struct

from lanewise.frontends.spirv.computation import Malformed
from lanewise.frontends.spirv.grammar import Op, opcodes
from lanewise.frontends.spirv.module import Id, Instruction, Module

CHAINS = opcodes("AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain")
_MERGES = opcodes("SelectionMerge LoopMerge")
_SILENT = opcodes("Line NoLine Nop LifetimeStart LifetimeStop")


class BasicBlock(Struct, eq=False):
    label: Id
    phis: list[Instruction] = []
    body: list[Instruction] = []  # Its terminator comes last.
    merge: Instruction | None = None


class Function:
    def __init__(self, module: Module, id: Id) -> None:
        self.parameters: list[Id] = []
        self.blocks: dict[Id, BasicBlock] = {}
        self.uses: Counter[Id] = Counter()
        # Used once, in the block that defines them, so they can stand inside the expression that uses them.
        self.foldable: set[Id] = set()
        # For each edge, what it gives each phi of its target: an id, or a Boolean that taking the edge implies.
        self.copies: dict[tuple[Id, Id], list[tuple[Instruction, Id | bool]]] = {}
        self._module = module
        self._split(module.functions[id])
        self._count_uses()
        takers = (each for each in module.functions[id] if each.opcode in (Op.VectorShuffle, Op.CompositeExtract))
        self.taken_apart = {source for each in takers for source in each.operands[:2]}

    def _split(self, instructions: list[Instruction]) -> None:
        block = None
        for instruction in instructions:
            opcode = instruction.opcode
            if opcode in _SILENT or (opcode == Op.ExtInst and self._is_non_semantic(instruction)):
                continue
            if opcode == Op.Label:
                block = self.blocks[instruction.result] = BasicBlock(instruction.result)
            elif opcode == Op.FunctionParameter:
                self.parameters.append(instruction.result)
            elif block is None:
                raise Malformed
            elif opcode == Op.Phi:
                block.phis.append(instruction)
            elif opcode in _MERGES:
                block.merge = instruction
            else:
                block.body.append(instruction)

    def _is_non_semantic(self, instruction: Instruction) -> bool:
        return self._module.extended(instruction).startswith(("NonSemantic.", "OpenCL.DebugInfo", "DebugInfo"))

    def _count_uses(self) -> None:
        used: dict[Id, list[Id]] = {
            label: [each for instruction in block.body for each in instruction.operands if each.__class__ is str]
            for label, block in self.blocks.items()
        }
        for label, block in self.blocks.items():
            for phi in block.phis:
                for value, source in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                    implied = self._implied(self.blocks[source], label, value)
                    self.copies.setdefault((source, label), []).append((phi, value if implied is None else implied))
                    if implied is None:
                        used[source].append(value)
        for ids in used.values():
            self.uses.update(ids)
        for label, block in self.blocks.items():
            local = {id for id in used[label] if self.uses[id] == 1}
            self.foldable |= local.intersection([each.result for each in (*block.phis, *block.body)])

    def _implied(self, source: BasicBlock, target: Id, value: Id) -> bool | None:
        """`a && b` and `a || b` arrive as a branch on `a`, and a phi that is given `a` again."""
        branch = source.body[-1]
        if branch.opcode != Op.BranchConditional or branch.operands[1] == branch.operands[2]:
            return None
        condition, taken = self._module[branch.operands[0]], bool(branch.operands[1] == target)
        if condition.result == value:
            return taken
        return not taken if condition.opcode == Op.LogicalNot and condition.operands[0] == value else None


def written_once(module: Module) -> set[Id]:
    """The private variables that a single `OpStore` or initializer sets as a whole, and nothing else can change."""
    roots = {each.result: each.result for each in module.all(Op.Variable) + module.all(Op.FunctionParameter)}
    writes: Counter[Id] = Counter(each.result for each in module.all(Op.Variable) if len(each.operands) > 1)
    passed: list[tuple[Id, Id]] = []
    for body in module.functions.values():
        for instruction in body:
            opcode, operands = instruction.opcode, instruction.operands
            if opcode == Op.Load or roots.keys().isdisjoint(operands):
                continue
            if opcode in CHAINS and operands[0] in roots:
                roots[instruction.result] = roots[operands[0]]
            elif opcode == Op.Store and operands[1] not in roots:
                writes[roots[operands[0]]] += 1 if roots[operands[0]] == operands[0] else 2
            elif opcode == Op.FunctionCall:
                callee = module.functions.get(operands[0], [])
                parameters = (each.result for each in callee if each.opcode == Op.FunctionParameter)
                passed += [(roots[id], to) for id, to in zip(operands[1:], parameters, strict=False) if id in roots]
            elif opcode != Op.ExtInst or not module.extended(instruction).startswith("NonSemantic."):
                writes.update({roots[id]: 2 for id in operands if id in roots})
    while changed := [root for root, parameter in passed if writes[parameter] and writes[root] < 2]:
        writes.update(dict.fromkeys(changed, 2))
    return {id for id, count in writes.items() if count == 1}

"""GLSL as the shared lowering sees it."""

import re
from functools import partial

import tree_sitter_glsl
from tree_sitter import Node

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Function, Scope
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.frontends.cfamily.walkers import host_inputs, variables
from lanewise.frontends.glsl import builtins, maths, matrices, tensors, types, vectors
from lanewise.frontends.glsl.interface import Interface
from lanewise.frontends.glsl.respellings import RESPELLINGS
from lanewise.frontends.parsing.document import parser_for
from lanewise.ir.build import ONE
from lanewise.ir.layout import Packing
from lanewise.ir.nodes import Const
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import Matrix, Type

_OTHER_STAGE = re.compile(r"\.(vert|frag|geom|tes[ce]|r(gen|chit|ahit|miss|int|call))(\.glsl)?$", re.IGNORECASE)
_PER_LANE = frozenset(
    {"in", "out", "attribute", "varying", "taskPayloadSharedEXT", "rayPayloadInEXT", "hitAttributeEXT"}
)
_COOPERATIVE = matrices.FUNCTIONS | tensors.FUNCTIONS | vectors.FUNCTIONS
_CONTROL_BARRIER = (
    "controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);"
)


class Glsl(Language):
    name = "glsl"
    parser = parser_for(tree_sitter_glsl.language())
    respellings = RESPELLINGS
    macros = {"VULKAN": "100", "GL_core_profile": "1"}  # noqa: RUF012
    packing = Packing.STD430
    multiplies_matrices = True
    promotes_halves = True
    entry_marks = frozenset({"main"})

    def __init__(self) -> None:
        self.interface = Interface()

    def entries(self, unit: Unit) -> list[Attempt]:
        main = next((function for function in unit.functions if function.name == "main"), None)
        return [] if main is None else [entry.attempt(unit, main, partial(self._program, main))]

    def _program(self, main: Function, lo: Lowering) -> Program | None:
        lo.workgroup_size, size_site = self.interface.workgroup_size(lo)
        if size_site is None and lo.settings.workgroup_size is None:
            if _OTHER_STAGE.search(lo.unit.request.file.path):
                lo.workgroup_size = Const(lo.subgroup_size), ONE, ONE
            else:
                clause = "the shader has no `local_size_x`: give its workgroup's size with --workgroup-size"
                lo.problems.needs[Missing("workgroup-size")] = lo.site(main.declarator or main.node).span, clause
        return entry.program(lo, main, _dialect(types.extensions(lo)), size_site=size_site)

    def declare_global(self, unit: Unit, node: Node, scope: Scope) -> bool:
        return self.interface.declare(unit, node, scope)

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        if name.path == "coopvecNV":
            return vectors.vector_type(lo, node)
        return types.built_in(lo, name.path, node)

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return vectors.constant(lo, name.path, node) or builtins.variable(lo, name.path)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        if call.receiver is not None:
            return builtins.length(lo, call) if call.name == "length" else None
        function = _COOPERATIVE.get(call.name) or builtins.function(call.name)
        return function and function(lo, call)

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        written = declared.qualifiers
        if "shared" in written:
            return variables.shared(lo, declared)
        if "const" in written:
            return self.interface.specialization_constant(lo, declared) if "layout" in written else None
        if "uniform" in written:
            return host_inputs.host_input(lo, declared.name, declared.type, declared.node)
        return storage.untracked(declared.type) if written.keys() & _PER_LANE else None

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, Matrix):
            return matrices.construct(lo, type, arguments, lo.site(node))
        return maths.construct(type, arguments)


def _dialect(extensions: set[str]) -> Dialect:
    """Every subgroup extension enables the basic one."""
    subgroup_barrier = None
    if any(name.startswith("GL_KHR_shader_subgroup_") for name in extensions):
        subgroup_barrier = "subgroupBarrier();"
    elif "GL_KHR_memory_scope_semantics" in extensions:
        subgroup_barrier = _CONTROL_BARRIER
    return Dialect(workgroup_barrier="barrier();", subgroup_barrier=subgroup_barrier)

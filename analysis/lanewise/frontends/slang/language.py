"""Slang as the shared lowering sees it. It is rewritten into HLSL with templates, and parsed as that."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared
from lanewise.frontends.cfamily.scopes import Class, Entity, Foreign, Function, Scope
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.frontends.cfamily.walkers import variables
from lanewise.frontends.cfamily.walkers.expression_forms import HANDLERS
from lanewise.frontends.hlsl import entries, maths
from lanewise.frontends.hlsl.language import GROUP_BARRIER, Hlsl
from lanewise.frontends.hlsl.respellings import RESPELLINGS
from lanewise.frontends.parsing.respelling import QUALIFIER
from lanewise.frontends.parsing.tokens import Tokens
from lanewise.frontends.parsing.words import Rewritten
from lanewise.frontends.slang import (
    builtins,
    declarations,
    derivatives,
    doubts,
    jumps,
    matrices,
    members,
    shorthand,
    vectors,
)
from lanewise.frontends.slang.modules import Linker
from lanewise.frontends.translation import Request
from lanewise.ir.program import Dialect
from lanewise.ir.sites import Site
from lanewise.ir.types import Matrix, Type
from lanewise.source.preprocessor import Expansion
from lanewise.source.spans import SourceFile

_DIALECT = Dialect(workgroup_barrier=GROUP_BARRIER, subgroup_noun="wave")


def _change(lo: Lowering, node: Node) -> Operand:
    assert isinstance(lo.language, Slang)
    special = members.change(lo, node) if lo.language.has_special_stores else None
    return special or HANDLERS[node.type](lo, node)


class _Linked(Rewritten):
    """With the modules that it imports."""

    def __init__(self, request: Request, expansion: Expansion, expand: Callable[[SourceFile], Expansion]) -> None:
        self.own_files = set(expansion.sources)  # Those whose entry points are analysed.
        words = Linker(request, expansion, expand).words(expansion)
        self.has_special_stores = "set" in words or "Atomic" in words
        super().__init__(expansion, shorthand.expanded(declarations.declarations(shorthand.plain(words))))


class Slang(Hlsl):
    name = "slang"
    respellings = {**RESPELLINGS, "extension": "struct", "goto": "goto", "__var": QUALIFIER}  # noqa: RUF012
    macros = {"__SLANG__": "1", "__SLANG_COMPILER__": "1", "__HLSL_VERSION": "2018"}  # noqa: RUF012
    expressions = dict.fromkeys(("assignment_expression", "update_expression"), _change)
    statements = {"labeled_statement": jumps.labelled}  # noqa: RUF012

    def __init__(self) -> None:
        self.extensions: list[members.Extension] = []
        self.has_special_stores = False
        self.is_differentiating = False

    def rewrite(self, request: Request, expansion: Expansion, expand: Callable[[SourceFile], Expansion]) -> Tokens:
        return _Linked(request, expansion, expand)

    def entries(self, unit: Unit) -> list[Attempt]:
        source = unit.document.source
        assert isinstance(source, _Linked)
        self.has_special_stores = source.has_special_stores
        own = [each for each in unit.functions if unit.document.site(each.node).span.file in source.own_files]
        found = entries.attempts(unit, own, _DIALECT, has_vectors="CoopVecMatrixLayout" in source.tokens)
        for program in (each.program for each in found if each.program and each.program.launch.grid):
            doubts.of_program(unit, program)
        return found

    def declare_global(self, unit: Unit, node: Node, scope: Scope) -> bool:
        extension = members.extension(unit, node, scope)
        self.extensions += [extension] if extension else []
        return extension is not None or super().declare_global(unit, node, scope)

    def library_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return builtins.built_in_type(lo, name, node) or matrices.matrix_type(lo, name)

    def library_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return builtins.constant(lo, name, node) or members.read_property(lo, lo.frame.this, name.path, node)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        if call.receiver is None and call.owner is None and (result := members.outer_overload(lo, call)):
            return result
        if call.name == "f32tof16":  # Only Direct3D promises to round toward zero.
            return maths.to_half(truncates=False)(lo, call)
        return members.extension_method(lo, call, self.extensions) or super().builtin_call(lo, call)

    def library_call(self, lo: Lowering, call: Call) -> Operand | None:
        if call.receiver is not None and isinstance(call.receiver.type, members.Atomic):
            return members.atomic(lo, call)
        if call.name in ("bwd_diff", "fwd_diff"):
            return self._differentiating(call.name == "bwd_diff", partial(derivatives.run_primal, lo, call))
        return builtins.function(lo, call) or matrices.call(lo, call) or vectors.call(lo, call)

    def inlines(self, lo: Lowering, function: Function, scope: Scope, call: Call) -> bool:
        if self.is_differentiating:
            self._differentiating(False, partial(derivatives.run_backward, lo, function, call))
        if lo.is_launched:
            doubts.of_generic(lo, function, scope, call)
        return True

    def callable(self, lo: Lowering, overloads: tuple[Function, ...]) -> tuple[Function, ...]:
        if lo.is_launched:
            doubts.of_overloads(lo, overloads)
        return overloads

    def reshaped(self, lo: Emitter, value: Value, to: Type, site: Site) -> Value | None:
        assert isinstance(lo, Lowering)
        return doubts.of_conversion(lo, value, to, site) or super().reshaped(lo, value, to, site)

    def _differentiating(self, backward: bool, lower: Callable[[], Operand | None]) -> Operand | None:
        outer, self.is_differentiating = self.is_differentiating, backward
        try:
            return lower()
        finally:
            self.is_differentiating = outer

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        tensor = matrices.new_tensor(declared.type) if declared.initializer is None else None
        return variables.bind(lo, declared, tensor) if tensor else super().variable(lo, declared)

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, Matrix):
            return matrices.construct(lo, type, arguments, lo.site(node))
        if isinstance(type, Class) and (
            made := members.extension_constructor(lo, type, arguments, node, self.extensions)
        ):
            return made
        built = builtins.optional(lo, type, arguments, lo.site(node)) if arguments else matrices.new_tensor(type)
        return built or super().construct(lo, type, arguments, node)

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        return members.read_property(lo, operand, name, node) or super().member(lo, operand, name, node)

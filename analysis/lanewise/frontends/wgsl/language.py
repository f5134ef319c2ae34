"""WGSL as the shared lowering sees it. It is rewritten into the order of C, and parsed with GLSL's grammar."""

from collections.abc import Callable
from functools import partial

from tree_sitter import Node

from lanewise.frontends.cfamily.library import intrinsics
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Lazy, Scope
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import projections, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import AUTO, NOTHING, Columns, Operand, Proxy, Value
from lanewise.frontends.cfamily.walkers import initializers
from lanewise.frontends.glsl.language import Glsl
from lanewise.frontends.parsing.tokens import Tokens
from lanewise.frontends.parsing.words import Rewritten, words_of
from lanewise.frontends.translation import Request
from lanewise.frontends.wgsl import builtins, control, entries, matrices, numbers, pointers, types, variables
from lanewise.frontends.wgsl.respellings import RESPELLINGS
from lanewise.frontends.wgsl.rewriting import as_c
from lanewise.ir.layout import Packing
from lanewise.ir.nodes import Expr
from lanewise.ir.sites import Site
from lanewise.ir.types import Array, Matrix, Scalar, Type
from lanewise.source.preprocessor import Expansion
from lanewise.source.spans import SourceFile


class Wgsl(Language):
    name = "wgsl"
    parser = Glsl.parser
    respellings = RESPELLINGS
    packing = Packing.STD430
    compares_components = True
    multiplies_matrices = True
    settings_override_source = True  # As in ggml's preprocessor. WGSL has none of its own.
    entry_marks = frozenset({"compute"})
    expressions = {  # noqa: RUF012
        "number_literal": lambda lo, node: numbers.number(lo.word(node)),
        "pointer_expression": pointers.expression,
    }
    statements = {"while_statement": control.loop, "compound_statement": control.block}  # noqa: RUF012

    def rewrite(self, request: Request, expansion: Expansion, expand: Callable[[SourceFile], Expansion]) -> Tokens:
        return Rewritten(expansion, as_c(words_of(expansion)))

    def entries(self, unit: Unit) -> list[Attempt]:
        return entries.attempts(unit)

    def declare_global(self, unit: Unit, node: Node, scope: Scope) -> bool:
        if node.type == "struct_specifier":
            scope.names[unit.document.word(field(node, "name"))] = Lazy(partial(types.structure, node=node), scope)
        return node.type == "struct_specifier"

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return types.built_in(lo, name.path, node) or matrices.matrix_type(lo, name.path, node)

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        if name.path != "_":
            return None
        return Proxy(AUTO, lambda: NOTHING, partial(storage.discard, lo), lambda index, type: NOTHING)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        if types.is_inferred(call.name):
            given = intrinsics.values(lo, call)
            return initializers.construct(lo, types.inferred(lo, call, given), [*given], call.nodes, call.node)
        function = matrices.FUNCTIONS.get(call.name) or builtins.function(call.name)
        return function and function(lo, call)

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        return variables.variable(lo, declared)

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if not arguments:
            return types.zero(lo, type)
        if isinstance(type, Matrix):
            return matrices.filled(lo, type, arguments[0], lo.site(node))
        return types.columns(lo, type, arguments, lo.site(node)) if isinstance(type, Columns) else None

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        place = pointers.target(operand)
        return place and projections.member(lo, place, name, lo.site(node))

    def subscript(self, lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
        place = pointers.target(operand)
        return place and projections.element(lo, place, index, lo.site(node), lo.site(node.named_children[-1]))

    def operands(self, operator: str, left: Value, right: Value) -> tuple[Value, Value]:
        return numbers.operands(operator, left, right)

    def convert(self, operand: Expr, source: Scalar, target: Scalar) -> Expr:
        return numbers.converted(operand, source, target)

    def reshaped(self, lo: Emitter, value: Value, to: Type, site: Site) -> Value | None:
        element = numbers.element_in(to) if isinstance(to, Array) and isinstance(value.type, Array) else None
        return None if element is None else Value(numbers.as_element(value, element).expr, to)

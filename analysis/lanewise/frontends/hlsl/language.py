"""HLSL as the shared lowering sees it."""

import re
from collections.abc import Callable, Mapping
from typing import ClassVar

import tree_sitter_hlsl
from tree_sitter import Node

from lanewise.config.settings import Settings
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared, Exit
from lanewise.frontends.cfamily.scopes import Entity, Foreign, Scope, TemplateArgument
from lanewise.frontends.cfamily.syntax import declared_name, field
from lanewise.frontends.cfamily.values import conversions, places, projections, storage
from lanewise.frontends.cfamily.values.emitter import Emitter
from lanewise.frontends.cfamily.values.operands import Columns, Local, Operand, Swizzle, Value, fixed, integer, opaque
from lanewise.frontends.cfamily.walkers import control, expressions, host_inputs, namespaces, variables
from lanewise.frontends.hlsl import builtins, casts, entries, handles, matrices, resources, types, unity, vectors
from lanewise.frontends.hlsl.resources import Resource
from lanewise.frontends.hlsl.respellings import RESPELLINGS
from lanewise.frontends.parsing.document import parser_for
from lanewise.frontends.translation import Request
from lanewise.ir.build import known
from lanewise.ir.layout import innermost, scalar_of
from lanewise.ir.program import Dialect
from lanewise.ir.sites import Site
from lanewise.ir.types import Array, Matrix, Scalar, Type, Vector

GROUP_BARRIER = "GroupMemoryBarrierWithGroupSync();"
_ENTRY_OF_MATRIX = re.compile(r"_m([0-3])([0-3])|_([1-4])([1-4])")
_HEAPS = ("ResourceDescriptorHeap", "SamplerDescriptorHeap")


def _for_loop(lo: Lowering, node: Node) -> Exit | None:
    """Before HLSL 2021 the counter outlives its loop, and the next loop may set it again without declaring it."""
    outer, own = lo.scope, Scope(lo.scope)
    exit = lo.within(own, lambda: control.loop(lo, node))
    for name, counter in own.names.items():
        if isinstance(counter, Local) and outer.find(name) is None:
            outer.names[name] = storage.temporary(
                lo, counter.type, opaque(counter.type, "a finished loop's counter").expr
            )
    return exit


class Hlsl(Language):
    name = "hlsl"
    parser = parser_for(tree_sitter_hlsl.language())
    respellings = RESPELLINGS
    macros = {  # noqa: RUF012
        "__HLSL_VERSION": "2021",
        "__hlsl_dx_compiler": "1",
        "__SHADER_TARGET_MAJOR": "6",
        "__SHADER_TARGET_MINOR": "10",
        types.SIXTEEN_BIT: "1",
    }
    built_in_headers = re.compile(r"dx/(linalg|coopvec)\.h|linalg\.h|vk/(spirv|khr/cooperative_matrix)\.h")
    promotes = True
    promotes_integers = False
    compares_components = True
    entry_marks = frozenset({"numthreads", "NumThreads"})
    shared_mark = "groupshared"
    statements: ClassVar[Mapping[str, Callable[[Lowering, Node], Exit | None]]] = {"for_statement": _for_loop}

    def predefined(self, settings: Settings) -> Mapping[str, str]:
        return {**self.macros, **unity.macros(settings)} if settings.entry_points else self.macros

    def include_roots(self, request: Request) -> Mapping[str, str]:
        return unity.include_roots(request) if request.settings.entry_points else {}

    def entries(self, unit: Unit) -> list[Attempt]:
        words = set(unit.document.source.tokens)
        api = "vulkan" if "khr" in words and "vk" in words else "direct3d"
        dialect = Dialect(workgroup_barrier=GROUP_BARRIER, subgroup_noun="wave", api=api)
        return entries.attempts(unit, unit.functions, dialect, has_vectors=not words.isdisjoint(vectors.PRODUCTS))

    def declare_global(self, unit: Unit, node: Node, scope: Scope) -> bool:
        """In `ConstantBuffer<Camera> Camera;` the variable hides the structure, but not from its own type."""
        name = declared_name(node.child_by_field_name("declarator")) if node.type == "declaration" else None
        word = unit.document.word(name) if name else ""
        if word not in scope.names or word not in unit.document.tokens(field(node, "type"))[1:]:
            return False
        own = Scope(scope)
        namespaces.declare(unit, node, own)
        own.names[word], scope.names[word] = scope.names[word], own.names.get(word, scope.names[word])
        return True

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return types.numeric(lo, name) or resources.resource_type(lo, name) or self.library_type(lo, name, node)

    def library_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        """The `library_` hooks give what HLSL has from its headers. Slang has others."""
        return matrices.matrix_type(lo, name) or handles.handle_type(lo, name)

    def template_arguments(self, type: Type) -> tuple[TemplateArgument, ...]:
        if isinstance(type, Vector):
            return type.element, integer(type.count)
        if isinstance(type, Columns) and isinstance(type.element, Vector):
            return type.element.element, integer(type.count or 0), integer(type.element.count)
        if isinstance(type, Array):
            return type.element, integer(type.count or 0)
        if isinstance(type, Matrix):
            return matrices.template_arguments(type)
        if isinstance(type, handles.Handle):
            return type.template_arguments()
        return (type.element,) if isinstance(type, Resource) else ()

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        if name.path in _HEAPS:
            return resources.host_input(lo, name.path, resources.DATA, node)
        return builtins.constant(name.path) or self.library_value(lo, name, node)

    def library_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return handles.enumerator(lo, name, node) or matrices.enumerator(name)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        receiver = call.receiver
        if receiver is not None and isinstance(receiver.type, Resource):
            return resources.method(lo, call, receiver, receiver.type)
        if receiver is None and call.owner is None and (function := builtins.function(call.name)):
            return function(lo, call)
        return self.library_call(lo, call)

    def library_call(self, lo: Lowering, call: Call) -> Operand | None:
        return matrices.call(lo, call) or vectors.call(lo, call)

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        written, type = declared.qualifiers, declared.type
        if "groupshared" in written:
            return variables.shared(lo, declared)
        if not declared.is_global:
            return None
        if written.keys() & {"constant_id", "SpecializationConstant"} or {"extern", "const"} <= written.keys():
            return _specialization_constant(lo, declared)
        is_constant = declared.initializer is not None and ("const" in written or "constexpr" in written)
        if "static" in written or is_constant:
            return None
        value = resources.host_input(lo, declared.name, type, declared.node)
        numbers = [known(expressions.constant(lo, item)) for item in written.get("binding", ())]
        if value.region is not None and numbers and None not in numbers:
            value.region.binding = (*numbers, 0)[1], numbers[0]
        return value

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, handles.Handle):
            return handles.construct(lo, type, arguments, node)
        return casts.matrix(lo, type, arguments, lo.site(node))

    def reshaped(self, lo: Emitter, value: Value, to: Type, site: Site) -> Value | None:
        return casts.flat(lo, value, to, site)

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        type = operand.type
        if isinstance(type, Resource):  # `texture.mips[0][xy]`, the fields of a ray.
            return storage.untracked(resources.DATA)
        named = _ENTRY_OF_MATRIX.findall(name) if isinstance(type, Columns) else []
        element = scalar_of(innermost(type))
        if not named or element is None:
            return None
        matrix = storage.pin(lo, operand) if len(named) > 1 else operand
        cells = [[int(digit) - (not name.startswith("_m")) for digit in "".join(entry)] for entry in named]
        items = [
            places.component(
                lo, projections.element(lo, matrix, integer(row), lo.site(node), lo.site(node)), column, lo.site(node)
            )
            for row, column in cells
        ]
        return items[0] if len(items) == 1 else Swizzle(self.vector(element, len(items)), matrix, (), tuple(items))

    def contents(self, lo: Lowering, operand: Operand, node: Node) -> Operand | None:
        return resources.contents(lo, operand, node)

    def subscript(self, lo: Lowering, operand: Operand, index: Value, node: Node) -> Operand | None:
        return resources.subscript(lo, operand, index, node)


def _specialization_constant(lo: Lowering, declared: Declared) -> Value | None:
    type, name, initializer = declared.type, declared.name, declared.initializer
    if not isinstance(type, Scalar):
        return None
    ids = [str(known(expressions.constant(lo, item))) for item in declared.qualifiers.get("constant_id", ())]
    if (value := host_inputs.setting(lo, type, lo.site(declared.node), name, *ids)) is not None:
        return fixed(value, type)
    if initializer is None:
        return host_inputs.host_input(lo, name, type, declared.node)
    default = conversions.convert(lo, expressions.constant(lo, initializer), type, lo.site(initializer)).expr
    return host_inputs.left_at_default(lo, declared, default)

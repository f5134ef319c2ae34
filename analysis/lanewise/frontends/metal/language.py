"""Metal as the shared lowering sees it."""

import re
from functools import partial
from typing import ClassVar

from tree_sitter import Node

from lanewise.frontends.cfamily import evaluation
from lanewise.frontends.cfamily.library import traits
from lanewise.frontends.cfamily.lowering import Language, Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Call, Declared
from lanewise.frontends.cfamily.scopes import Entity, Foreign, TemplateArgument
from lanewise.frontends.cfamily.values.operands import Columns, Memory, Operand, Value, integer
from lanewise.frontends.cfamily.walkers import host_inputs, initializers, variables
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.cuda.language import Cuda
from lanewise.frontends.glsl.maths import construct as construct_matrix
from lanewise.frontends.instancing import budget, spellings
from lanewise.frontends.instancing.budget import Uses
from lanewise.frontends.metal import attributes, builder, builtins, kernels, matrices, products, tensors, types
from lanewise.frontends.metal.respellings import RESPELLINGS, SIZE_ATTRIBUTES
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Const, Space
from lanewise.ir.types import Matrix, Pointer, Scalar, Type, Vector

_SPACES = {"threadgroup": Space.SHARED, "device": Space.GLOBAL, "constant": Space.CONSTANT, "thread": None}


class Metal(Language):
    name = "metal"
    parser = Cuda.parser
    respellings = RESPELLINGS
    macros: ClassVar = {
        "__METAL__": "1",
        "__METAL_VERSION__": "400",
        "__cplusplus": "201703L",
        "__cpp_variable_templates": "201304L",
        "__HAVE_BFLOAT__": "1",
        "__HAVE_TENSOR__": "1",
        "METAL_FUNC": "inline",
        "NULL": "nullptr",
    }
    built_in_headers = re.compile(r"metal_(?!\w*\.)\w+|simd/\w+\.h|MetalPerformancePrimitives/[\w/]+\.h")
    has_pointers = promotes = compares_components = multiplies_matrices = keeps_vector_element = True
    bears_misalignment = True
    entry_marks = frozenset({kernels.MARK})
    shared_mark = "threadgroup"
    bound_mark = SIZE_ATTRIBUTES[0]
    expressions: ClassVar = {"subscript_expression": builtins.subscript}

    def named_instances(self, patterns: list[str]) -> list[str]:
        return spellings.instances_among(patterns)

    def entries(self, unit: Unit) -> list[Attempt]:
        found = kernels.instances(unit)
        if any("<" in pattern for pattern in unit.descriptions.tables.patterns):
            unit.descriptions.tables.respell(partial(spellings.ours, Walker(unit)))
        for instance in found:
            instance.is_alone = len(found) == 1
        return budget.attempts(unit, found, Uses([], [], {}), builder.program)

    def vector(self, element: Scalar, count: int) -> Vector:
        return types.vector(element, count)

    def plain_type(self, name: str) -> Type | None:
        return types.built_in(Foreign(name))

    def builtin_type(self, lo: Lowering, name: Foreign, node: Node) -> Type | None:
        return (
            types.built_in(name)
            or matrices.built_in_type(name)
            or tensors.built_in_type(name)
            or products.built_in_type(name)
        )

    def template_arguments(self, type: Type) -> tuple[TemplateArgument, ...]:
        match type:
            case Columns(Vector(element, rows), columns):
                return element, integer(columns or 0), integer(rows)
            case Matrix():
                return type.component, integer(type.columns), integer(type.rows)
            case Vector():
                return type.element, integer(type.count)
        return traits.arguments_of(type)

    def builtin_value(self, lo: Lowering, name: Foreign, node: Node) -> Operand | None:
        return builtins.value(name)

    def builtin_call(self, lo: Lowering, call: Call) -> Operand | None:
        return builtins.call(lo, call)

    def has_exact_overload(self, call: Call) -> bool:
        return builtins.has_exact_overload(call)

    def accepts(self, parameter: Declared, argument: Operand) -> bool:
        """Overloads may differ only in their address spaces."""
        space = next((word for word in _SPACES if word in parameter.qualifiers), None)
        if space is None or not (parameter.is_reference or isinstance(parameter.type, Pointer)):
            return True
        if parameter.is_reference and not isinstance(parameter.type, Pointer) and not isinstance(argument, Memory):
            return space in ("thread", "constant")
        if isinstance(argument, Value) and argument.target is not None:
            return space in ("thread", "constant")
        region = getattr(argument, "region", None)
        is_loaded = isinstance(argument, Memory) and isinstance(argument.type, Pointer)
        is_copied = parameter.is_reference and "const" in parameter.qualifiers and space == "thread"
        return region is None or is_loaded or is_copied or region.space is _SPACES[space]

    def variable(self, lo: Lowering, declared: Declared) -> Entity | None:
        if declared.is_reference:
            return None
        if "threadgroup" in declared.qualifiers and not isinstance(innermost(declared.type), Pointer):
            return variables.shared(lo, declared)
        return _constant(lo, declared) if declared.is_global and "constant" in declared.qualifiers else None

    def construct(self, lo: Lowering, type: Type, arguments: list[Value], node: Node) -> Value | None:
        if isinstance(type, traits.IntegralConstant):
            return integer(type.number, type)
        if type is products.DESCRIPTOR and [each.type for each in arguments] != [type]:
            return products.descriptor(lo, arguments, lo.site(node))
        if isinstance(type, Matrix) and len(arguments) == 1 and isinstance(arguments[0].type, Scalar):
            return matrices.diagonal(lo, type, arguments[0], lo.site(node))
        is_address = any(isinstance(each, Pointer) for each in (type, *[value.type for value in arguments]))
        return tensors.construct(lo, type, arguments, node) or (
            None if is_address else construct_matrix(type, arguments)
        )

    def contents(self, lo: Lowering, operand: Operand, node: Node) -> Operand | None:
        return tensors.buffer(lo, lo.word(node), operand.type) if isinstance(operand.type, tensors.Tensor) else None

    def member(self, lo: Lowering, operand: Operand, name: str, node: Node) -> Operand | None:
        return builtins.value(Foreign(name, owner=operand.type)) if name == "value" else None


def _constant(lo: Lowering, declared: Declared) -> Entity | None:
    """A function constant has no default, so it is an argument until it is set. Other constants may follow from it."""
    initializer, declared.qualifiers["const"] = declared.initializer, []
    if "function_constant" in attributes.around(lo.document, declared.node):
        return host_inputs.host_input(lo, declared.name, declared.type, declared.node)
    if initializer is None or "constexpr" in declared.qualifiers:
        return None
    effects, value = lo.apart(lambda: initializers.initial_value(lo, declared.type, initializer))
    if isinstance((settled := evaluation.settle(effects, value)).expr, Const):
        return variables.bind(lo, declared, settled)
    lo.out += effects
    return variables.bind(lo, declared, value)

"""What a shader gets from outside: blocks, specialization constants and its workgroup's size."""

from functools import partial

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.findings import Missing
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Entity, Lazy, Scope
from lanewise.frontends.cfamily.syntax import declared_name, field, qualifiers
from lanewise.frontends.cfamily.values import conversions, places, projections, storage
from lanewise.frontends.cfamily.values.operands import Operand, Value, fixed, opaque
from lanewise.frontends.cfamily.walkers import classes, expressions, host_inputs, names, typenames, variables
from lanewise.frontends.glsl import blocks
from lanewise.frontends.glsl.blocks import layout
from lanewise.ir.addresses import BETWEEN_BUFFERS
from lanewise.ir.build import ONE, known
from lanewise.ir.nodes import Const, Expr, Opaque
from lanewise.ir.sites import Site
from lanewise.ir.types import U32, Array, Pointer, Scalar

AXES = "xyz"


class Interface:
    def __init__(self) -> None:
        self.sizes: list[Node] = []  # The items of each `layout(...) in;`.
        self.buffers: list[Node] = []  # Those of each `layout(...) buffer;` so far.
        self.constants: dict[str, list[Node]] = {}  # The layout of each name that may be a specialization constant.

    def declare(self, unit: Unit, node: Node, scope: Scope) -> bool:
        """True for a block, and for a layout that declares nothing."""
        document = unit.document
        if node.type != "declaration" or scope is not unit.globals or node.children[0].type != "type_qualifier":
            return False
        written, specifier = qualifiers(document, node), field(node, "type")
        name = declared_name(node.child_by_field_name("declarator"))
        if "const" in written and "layout" in written and name is not None:
            self.constants[document.word(name)] = written["layout"]
        if document.word(specifier):
            return False
        if specifier.type == "struct_specifier":
            inherited = {"layout": self.buffers + written.get("layout", [])} if "buffer" in written else {}
            _declare_block(unit, node, written | inherited, scope)
        elif "buffer" in written and not any(
            document.word(item) == "buffer_reference" for item in written.get("layout", ())
        ):
            self.buffers += written.get("layout", ())
        elif "in" in written:
            self.sizes += written.get("layout", ())
        return True

    def workgroup_size(self, lo: Lowering) -> tuple[tuple[Expr, ...], Site | None]:
        """A size that the source fixes stands; the settings give one that it leaves to the host."""
        items = layout(lo, self.sizes)
        first = next((item for item in self.sizes if lo.word(item).startswith("local_size")), None)
        sizes = tuple([self._size(lo, items, number, first is not None) for number in range(3)])
        return sizes, first and lo.site(first.child_by_field_name("right") or first)

    def _size(self, lo: Lowering, items: dict[str, Node | None], axis: int, is_declared: bool) -> Expr:
        written, identifier = (items.get(f"local_size_{AXES[axis]}{suffix}") for suffix in ("", "_id"))
        size = written and conversions.convert(lo, expressions.size(lo, written), U32, lo.site(written)).expr
        if identifier is None and is_declared:
            return size or ONE
        if identifier is None:
            return given[axis] if (given := extents.workgroup_size(lo)) else Opaque((), "the workgroup's size")
        number = known(expressions.constant(lo, identifier))
        twin = next((name for name, other in self.constants.items() if _identifier(lo, other) == number), None)
        if (chosen := host_inputs.setting(lo, U32, lo.site(identifier), str(number), twin or "")) is not None:
            return chosen
        if (given := extents.workgroup_size(lo)) is not None:
            return given[axis]
        if twin is not None and isinstance(found := names.resolved(lo, lo.unit.globals.names[twin]), Value):
            return found.expr
        if isinstance(size, Const) and isinstance(size.value, int) and written is not None:
            lo.defaults[str(number)] = lo.site(written), size.value
            return Const(size.value, frozenset({str(number)}))
        if (guess := lo.unit.request.guessed_settings.get(str(number))) is not None:
            return Const(int(guess))
        lo.unset[str(number)] = "number"
        clause = f"the workgroup's size is specialization constant {number}: give it with `--set {number}=N`"
        lo.problems.needs[Missing("set", str(number), note="The workgroup's size.")] = lo.site(identifier).span, clause
        return Opaque((), "the workgroup's size")

    def specialization_constant(self, lo: Lowering, declared: Declared) -> Value | None:
        number, type = _identifier(lo, declared.qualifiers["layout"]), declared.type
        if number is None or not isinstance(type, Scalar) or declared.initializer is None:
            return None
        value = host_inputs.setting(lo, type, lo.site(declared.node), declared.name, str(number)) or self._as_size(
            lo, number
        )
        if value is not None:
            return fixed(value, type)
        default = conversions.convert(
            lo, expressions.constant(lo, declared.initializer), type, lo.site(declared.node)
        ).expr
        return host_inputs.left_at_default(lo, declared, default)

    def _as_size(self, lo: Lowering, number: int) -> Const | None:
        """A constant that has the same id as a side of the workgroup follows the size in the settings."""
        items = layout(lo, self.sizes)
        for axis in range(3) if lo.settings.workgroup_size else ():
            written = items.get(f"local_size_{AXES[axis]}_id")
            if written is not None and known(expressions.constant(lo, written)) == number:
                return given[axis] if (given := extents.workgroup_size(lo)) else None
        return None


def _identifier(lo: Lowering, items: list[Node]) -> int | None:
    written = layout(lo, items).get("constant_id")
    return None if written is None else known(expressions.constant(lo, written))


def _declare_block(unit: Unit, node: Node, written: dict[str, list[Node]], scope: Scope) -> None:
    word, specifier = unit.document.word, field(node, "type")
    block = Lazy(partial(_block, node, written), scope)
    instance = declared_name(field(node, "declarator"))
    if any(word(item) == "buffer_reference" for item in written.get("layout", ())):
        scope.names[word(field(specifier, "name"))] = block
        if instance is not None and word(instance):
            scope.names[word(instance)] = Lazy(partial(_reference, block, instance), scope)
    elif instance is not None and word(instance):
        scope.names[word(instance)] = block
    else:
        for member in field(specifier, "body").named_children:
            for name in filter(None, map(declared_name, member.children_by_field_name("declarator"))):
                scope.names[word(name)] = Lazy(partial(_member, block, name), scope)


def _reference(block: Lazy, name: Node, lo: Lowering) -> Entity:
    type = names.resolved(lo, block)
    assert isinstance(type, Pointer)
    return storage.temporary(lo, type, host_inputs.host_input(lo, lo.word(name), type, name).expr)


def _member(block: Lazy, name: Node, lo: Lowering) -> Entity:
    whole = names.as_operand(lo, names.resolved(lo, block), name)
    return projections.member(lo, whole, lo.word(name), lo.site(name))


def _block(node: Node, written: dict[str, list[Node]], lo: Lowering) -> Operand | Pointer:
    specifier, items = field(node, "type"), layout(lo, written.get("layout", []))
    record = classes.define(lo, specifier, lo.scope)
    packed = record if "uniform" in written else blocks.laid_out(lo, record, specifier, written.get("layout", []))
    if "buffer_reference" in items:
        return blocks.reference(lo, packed, items)
    declared = typenames.apply(lo, packed, field(node, "declarator"), written, node)
    if not declared.name:
        declared.node = field(specifier, "name")
    if "uniform" in written:
        return host_inputs.host_input(lo, declared.name, declared.type, declared.node)
    declared.name = declared.name or (record.fields[0].name if len(record.fields) == 1 else record.name)
    if "shared" in written:
        return variables.shared(lo, declared, "the shared blocks, which all begin at one address")
    if "buffer" not in written:
        return opaque(declared.type, "an input of the stage", varying=True)
    type = replace(declared.type, stride=BETWEEN_BUFFERS) if isinstance(declared.type, Array) else declared.type
    region = host_inputs.buffer(lo, declared.name, type, declared.node)
    numbers = {key: known(expressions.constant(lo, item)) for key in ("set", "binding") if (item := items.get(key))}
    if "binding" in numbers and None not in numbers.values():
        region.binding = numbers.get("set", 0), numbers["binding"]
    return places.whole(region, type)

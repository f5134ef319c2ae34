"""What a lambda takes from around it."""

from itertools import pairwise

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Declared
from lanewise.frontends.cfamily.scopes import Closure, Function, Scope
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import storage
from lanewise.frontends.cfamily.values.operands import AUTO, Local, Memory, Operand, Punned, Value, fixed
from lanewise.frontends.cfamily.walkers import copying, destructors, expressions, objects, variables
from lanewise.ir.build import ONE


def closure(lo: Lowering, node: Node) -> Value:
    """What it captures by value is copied now."""
    listed, scope = field(node, "captures"), Scope(lo.scope)
    tokens = lo.document.tokens(listed)
    by_reference = {name for sign, name in pairwise(tokens) if sign == "&"}
    by_value = [lo.word(child) for child in listed.named_children if child.type == "identifier"]
    used = {name: None for sign, name in pairwise(lo.document.tokens(field(node, "body"))) if sign not in (".", "->")}
    for child in (each for each in listed.named_children if each.type == "lambda_capture_initializer"):
        name, source = field(child, "left"), field(child, "right")
        declared, given = Declared(lo.word(name), name, AUTO, {}), expressions.operand(lo, source)
        scope.names[declared.name] = (
            storage.pin(lo, given)
            if lo.word(child) == "&"
            else variables.bind(lo, declared, objects.value_of(lo, given, AUTO, source))
        )
    for word in used:  # They keep their meanings, whatever the block declares later.
        if word not in scope.names and (found := lo.scope.find(word)) is not None:
            is_copied = word not in by_reference and ("=" in tokens[1:2] or word in by_value)
            if is_copied and isinstance(found, Operand) and _needs_copy(lo, word, found):
                found = _copy(lo, word, found, listed)
            scope.names[word] = found
    this = lo.frame.this
    if this is not None and ("*", "this") in pairwise(tokens):
        this = _copy(lo, "this", this, listed)
    declarator, template = (node.child_by_field_name(role) for role in ("declarator", "template_parameters"))
    return fixed(ONE, Closure("lambda", functions=(Function("lambda", node, declarator, scope, template, this),)))


def _needs_copy(lo: Lowering, name: str, found: Operand) -> bool:
    if lo.is_host:  # A copy of what the host leaves open would no longer be known to equal it.
        return isinstance(found, Local) and not found.path and name in lo.frame.assigned
    if isinstance(found, Memory):  # A shared variable is not captured, but what a reference names is.
        region = found.region
        return region is None or (region.name != name and not region.dynamic) or found.through_pointer
    is_changing = isinstance(found, Punned) or (isinstance(found, Local) and not found.variable.read_only)
    return is_changing or copying.is_custom(lo, found.type)


def _copy(lo: Lowering, name: str, found: Operand, node: Node) -> Local:
    destructors.note_temporary(lo, found.type, lo.site(node))
    copy = storage.temporary(lo, found.type, objects.copied(lo, found, node).expr)
    copy.variable.name = name
    return replace(copy, region=found.region, declaration=found.declaration) if isinstance(found, Local) else copy

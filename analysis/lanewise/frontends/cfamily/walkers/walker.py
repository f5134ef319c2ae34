"""Ties the walkers together: through it, the lower ones and the conversions of values call back up."""

from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.frontends.cfamily.walkers import (
    class_operators,
    classes,
    expression_forms,
    inheritance,
    initializers,
    inlining,
    instantiation,
    members,
    objects,
    statement_forms,
    typenames,
)
from lanewise.ir.sites import Site
from lanewise.ir.types import Pointer, Record, Type, Unknown


class Walker(Lowering):
    specified = typenames.specified
    define_class = classes.define
    template_argument = instantiation.argument
    instantiate = instantiation.instantiate
    initial_value = initializers.initial_value
    inline = inlining.inline

    def __init__(self, unit: Unit) -> None:
        super().__init__(unit, expression_forms.HANDLERS, statement_forms.HANDLERS)

    def converted_from(self, operand: Operand, to: Type, site: Site) -> Value | None:
        assert isinstance(operand.type, Class)
        return class_operators.converted(self, operand, operand.type, to, self.document.node_at(site))

    def constructed(self, value: Value, to: Type, site: Site) -> Value | None:
        node = self.document.node_at(site)
        if not isinstance(to, Class):
            return self.language.construct(self, to, [value], node)
        if isinstance(value.type, Unknown) or not members.has_constructor(to):
            return None
        if isinstance(value.type, Record | Pointer) and not class_operators.is_made_from(self, to, value, node):
            return None
        return objects.construct(self, to, [value], [node], node)

    def as_relative(self, value: Value, to: Type, site: Site) -> Value | None:
        return inheritance.converted(self, value, to, site)

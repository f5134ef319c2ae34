"""Lets a conversion call back up into the syntax, where a class declares how it is made."""

from lanewise.frontends.cfamily import classes, inheritance, objects
from lanewise.frontends.cfamily.scopes import Class
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.values.operands import Operand, Value
from lanewise.ir.sites import Site
from lanewise.ir.types import Pointer, Record, Type, Unknown


class Walker(Lowering):
    def converted_from(self, operand: Operand, to: Type, site: Site) -> Value | None:
        assert isinstance(operand.type, Class)
        return classes.converted(self, operand, operand.type, to, self.document.node_at(site))

    def constructed(self, value: Value, to: Type, site: Site) -> Value | None:
        node = self.document.node_at(site)
        if not isinstance(to, Class):
            return self.language.construct(self, to, [value], node)
        if isinstance(value.type, Unknown) or not classes.has_constructor(to):
            return None
        if isinstance(value.type, Record | Pointer) and not classes.is_made_from(self, to, value, node):
            return None
        return objects.construct(self, to, [value], [node], node)

    def as_relative(self, value: Value, to: Type, site: Site) -> Value | None:
        return inheritance.converted(self, value, to, site)

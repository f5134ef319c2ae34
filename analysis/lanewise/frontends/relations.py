"""Gives the host's scalars what `set` says: a number, or for an integer an expression of others, as in `lda=K`."""

from collections.abc import Callable, Mapping, Sequence

from lanewise.findings import Missing
from lanewise.frontends import integers, literals
from lanewise.frontends.problems import Problems
from lanewise.ir import build, inputs
from lanewise.ir.build import Typed
from lanewise.ir.nodes import Argument, Const, Convert, Expr, Make
from lanewise.ir.sites import Site
from lanewise.ir.types import S64, Scalar


class Relations:
    """One that is set to an expression starts as an open one, since those that it follows may be declared after it."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.inputs: dict[str, Typed] = {}  # The scalars that the host passes, by each name that settings may use.
        self.waiting: dict[Expr, tuple[str, Site]] = {}  # With the name that is set, and where it is declared.
        self._values = values

    def input(self, type: Scalar, keys: Sequence[str], site: Site, problems: Problems) -> Expr:
        """The first of `keys` is its full name."""
        expr = inputs.argument(keys[0], type)
        if key := next((key for key in keys if key in self._values), None):
            if isinstance(expr, Argument) and literals.setting(self._values[key]) is None:
                self.waiting[expr] = key, site
            else:
                expr = constant(key, self._values[key], type, site, problems) or expr
        self.inputs |= dict.fromkeys(keys, Typed(expr, type))
        return expr

    def resolve(self, constants: Callable[[str], Typed | None], problems: Problems) -> dict[Expr, Expr]:
        """What stands for each argument that waits."""
        waiting, self.waiting, found = self.waiting, {}, dict[Expr, Expr]()
        begun: set[Expr] = set()

        def meaning(name: str) -> Typed | None:
            known = self.inputs.get(name) or constants(name)
            return known and Typed(settled(known.expr), known.type)

        def settled(argument: Expr) -> Expr:
            if argument in waiting and argument not in found:
                if argument in begun:
                    raise ValueError
                begun.add(argument)
                key, site = waiting[argument]
                assert isinstance(argument, Argument)
                value = integers.evaluate(self._values[key], meaning, site)
                if isinstance(value, Convert) and value.source == argument.type:
                    found[argument] = value.operand
                else:
                    found[argument] = build.convert(value, S64, argument.type)
            return found.get(argument, argument)

        for argument, (key, site) in waiting.items():
            try:
                settled(argument)
            except (ValueError, integers.UnknownName):
                refuse(problems, key, self._values[key], site, "a number, or an expression over other arguments")
        self.replace(found)
        return found

    def replace(self, replacements: Mapping[Expr, Expr]) -> None:
        for known in self.inputs.values():
            known.expr = replacements.get(known.expr, known.expr)


def replaced(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    """In a value that the host passes."""
    if isinstance(expr, Make) and replacements:
        return Make(tuple([replaced(item, replacements) for item in expr.items]))
    return replacements.get(expr, expr)


def constant(key: str, text: str, type: Scalar, site: Site, problems: Problems) -> Const | None:
    number = literals.setting(text)
    if number is None or (type.kind != "float" and number % 1 != 0):
        refuse(problems, key, text, site, "a number" if number is None else "an integer")
        return None
    return Const(build.converted(number, type))


def refuse(problems: Problems, key: str, text: str, site: Site, wanted: str = "a number") -> None:
    problems.needs[Missing("set", key)] = site.span, f"`{key}` is set to `{text}`, which is not {wanted}: set it to one"

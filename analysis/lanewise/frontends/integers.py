"""C's integer expressions over named values, for settings that no language's own parser reads."""

from collections.abc import Callable

from lanewise.frontends.literals import setting
from lanewise.ir import build
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.build import ONE, ZERO, Typed
from lanewise.ir.nodes import Const, Convert, Expr
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S64, Scalar
from lanewise.source.conditions import PRECEDENCE
from lanewise.source.tokenizer import Fragment


class UnknownName(Exception):
    """Its message is the name, which stands for no integer."""


def evaluate(text: str, names: Callable[[str], Typed | None], site: Site) -> Expr:
    """An S64, so that no sum or product of arguments wraps. Raises `UnknownName`, or `ValueError` for bad syntax."""
    try:
        return _Parser(text, names, site).whole()
    except (IndexError, RecursionError):
        raise ValueError(text) from None


def truth(value: Expr) -> Expr:
    return value.operand if isinstance(value, Convert) and value.source == BOOL else build.convert(value, S64, BOOL)


class _Parser:
    def __init__(self, text: str, names: Callable[[str], Typed | None], site: Site) -> None:
        self._pending, self._names, self._site = Fragment(text).tokens[::-1], names, site

    def whole(self) -> Expr:
        value = self._binary(1)
        if self._pending:
            raise ValueError
        return value

    def _binary(self, lowest: int) -> Expr:
        left = self._unary()
        while self._pending and (level := PRECEDENCE.get(self._pending[-1], 0)) >= lowest:
            sign = self._pending.pop()
            right = self._binary(level + 1)
            if sign in ("&&", "||"):
                sides = (truth(right), ZERO) if sign == "&&" else (ONE, truth(right))
                left = _number(build.choose(truth(left), *sides))
            elif sign == "^^":
                left = _number(build.binary("!=", BOOL, truth(left), truth(right)))
            else:
                left = build.binary(sign, S64, left, right, self._site)
                left = _number(left) if sign in COMPARISONS else left
        return left

    def _unary(self) -> Expr:
        token = self._pending.pop()
        if token == "(":
            inner = self._binary(1)
            if self._pending.pop() != ")":
                raise ValueError
            return inner
        if token in ("!", "-", "~"):
            operand = self._unary()
            return _number(build.unary("!", BOOL, truth(operand))) if token == "!" else build.unary(token, S64, operand)
        if isinstance(number := setting(token), int):
            return Const(number)
        if not token.isidentifier():
            raise ValueError
        while self._pending[-1:] in (["."], ["["]):
            token += "".join(self._pending.pop() for _ in range(2 + (self._pending[-1] == "[")))
        found = self._names(token)
        if found is None or not isinstance(found.type, Scalar) or found.type.kind == "float":
            raise UnknownName(token)
        return build.convert(found.expr, found.type, S64)


def _number(test: Expr) -> Expr:
    return build.convert(test, BOOL, S64)

"""The conditions under `assume`. A module has no source language, so they are C's integer expressions."""

from collections.abc import Iterator, Mapping

from lanewise.frontends.literals import setting
from lanewise.frontends.spirv.lower.state import Lowering
from lanewise.ir import build
from lanewise.ir.arithmetic import COMPARISONS
from lanewise.ir.build import ONE, ZERO, Typed
from lanewise.ir.nodes import Assume, Const, Convert, Expr
from lanewise.ir.types import BOOL, S64, Scalar
from lanewise.source.conditions import PRECEDENCE
from lanewise.source.tokenizer import Fragment


class _Foreign(Exception):
    """It names nothing of this entry point, so it is meant for another."""


def assumptions(lo: Lowering) -> Iterator[Assume]:
    constants = {lo.module.name(id): value for id, value in lo.declarations.constants.items() if id in lo.module.names}
    for text in lo.unit.settings.assume:
        try:
            yield Assume(_truth(_Parser(text, constants | lo.inputs, lo).whole()))
        except _Foreign:
            continue
        except (ValueError, IndexError, RecursionError):
            lo.unit.problems.refuse_assumption(text, lo.site.span)


class _Parser:
    """Every value is an S64, so that no sum or product of arguments wraps."""

    def __init__(self, text: str, names: Mapping[str, Typed], lo: Lowering) -> None:
        self._pending, self._names, self._site = Fragment(text).tokens[::-1], names, lo.site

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
                sides = (_truth(right), ZERO) if sign == "&&" else (ONE, _truth(right))
                left = _number(build.choose(_truth(left), *sides))
            elif sign == "^^":
                left = _number(build.binary("!=", BOOL, _truth(left), _truth(right)))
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
            return (
                _number(build.unary("!", BOOL, _truth(operand))) if token == "!" else build.unary(token, S64, operand)
            )
        if isinstance(number := setting(token), int):
            return Const(number)
        if not token.isidentifier():
            raise ValueError
        while self._pending[-1:] in (["."], ["["]):
            token += "".join(self._pending.pop() for _ in range(2 + (self._pending[-1] == "[")))
        if token not in self._names or not isinstance(type := self._names[token].type, Scalar) or type.kind == "float":
            raise _Foreign
        return build.convert(self._names[token].expr, type, S64)


def _number(test: Expr) -> Expr:
    return build.convert(test, BOOL, S64)


def _truth(value: Expr) -> Expr:
    return value.operand if isinstance(value, Convert) and value.source == BOOL else build.convert(value, S64, BOOL)

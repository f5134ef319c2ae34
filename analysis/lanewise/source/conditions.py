"""Evaluates the expression of an `#if`, once its macros are expanded."""

import operator
import re
from collections.abc import Callable, Container, Sequence

from msgspec import Struct

from lanewise.source import limits
from lanewise.source.macros import Malformed
from lanewise.source.tokenizer import is_name

HAS_INCLUDE = "__has_include"

_BITS = 64
_LEVELS = ("||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_WORDS = {"and": "&&", "or": "||", "not": "!", "true": "1", "false": "0"}
_ESCAPES = {"n": 10, "t": 9, "r": 13, "0": 0}
_ARITHMETIC = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


class Verdict(Struct, frozen=True):
    holds: bool
    undefined: tuple[str, ...]  # The names it looked at that are not macros.
    undefined_values: tuple[str, ...]  # Those of them that were taken as 0.


class _Integer(Struct, frozen=True):
    value: int
    unsigned: bool = False


def evaluate(tokens: Sequence[str], macros: Container[str], has_include: Callable[[str], bool]) -> Verdict:
    parser = _Parser(tokens, macros, has_include)
    holds = parser.conditional(live=True).value != 0
    if parser.pending:
        raise Malformed(f"unexpected `{parser.pending[-1]}` in the condition")
    return Verdict(holds, tuple(parser.undefined), tuple(parser.undefined_values))


class _Parser:
    """Precedence climbing. `live` is false in an operand that `&&`, `||` or `?:` passes over."""

    def __init__(self, tokens: Sequence[str], macros: Container[str], has_include: Callable[[str], bool]) -> None:
        self.pending = [_WORDS.get(token, token) for token in reversed(tokens)]
        self.undefined: list[str] = []
        self.undefined_values: list[str] = []
        self._macros = macros
        self._has_include = has_include
        self._nesting = 0

    def conditional(self, live: bool) -> _Integer:
        test = self._binary(1, live)
        if not self._accept("?"):
            return test
        then = self._nested(self.conditional, live and test.value != 0)
        self._expect(":")
        otherwise = self._nested(self.conditional, live and test.value == 0)
        return _wrap((then if test.value else otherwise).value, then.unsigned or otherwise.unsigned)

    def _binary(self, lowest: int, live: bool) -> _Integer:
        left = self._unary(live)
        while self.pending and (level := PRECEDENCE.get(self.pending[-1], 0)) >= lowest:
            symbol = self.pending.pop()
            decided = symbol == ("||" if left.value else "&&")
            right = self._nested(lambda live: self._binary(level + 1, live), live and not decided)
            left = _apply(symbol, left, right, live)
        return left

    def _unary(self, live: bool) -> _Integer:
        token = self._take()
        if token == "(":
            inner = self._nested(self.conditional, live)
            self._expect(")")
            return inner
        if token in ("!", "-", "+", "~"):
            operand = self._nested(self._unary, live)
            if token == "!":
                return _Integer(int(not operand.value))
            return _wrap({"-": -operand.value, "+": operand.value, "~": ~operand.value}[token], operand.unsigned)
        return _Integer(int(self._name(token, live))) if is_name(token) else _literal(token)

    def _name(self, name: str, live: bool) -> bool:
        if name == "defined":
            name = self._bracketed() if self._accept("(") else self._take()
            if not is_name(name):
                raise Malformed("`defined` needs a name")
            if name in self._macros or name == HAS_INCLUDE:
                return True
        else:
            # A call of an unknown name is `__has_feature(...)` or the like, or a macro from a missing header.
            argument = self._bracketed() if self._accept("(") else ""
            if name == HAS_INCLUDE:
                return self._has_include(argument)
            if live:
                self.undefined_values.append(name)
        if live:
            self.undefined.append(name)
        return False

    def _bracketed(self) -> str:
        tokens = []
        depth = 1
        while depth:
            tokens.append(self._take())
            depth += (tokens[-1] == "(") - (tokens[-1] == ")")
        return "".join(tokens[:-1])

    def _nested(self, parse: Callable[[bool], _Integer], live: bool) -> _Integer:
        if self._nesting >= limits.CONDITION_NESTING:
            raise limits.LimitExceeded(f"a condition is nested past the limit of {limits.CONDITION_NESTING}")
        self._nesting += 1
        value = parse(live)
        self._nesting -= 1
        return value

    def _take(self) -> str:
        if not self.pending:
            raise Malformed("the condition ends too early")
        return self.pending.pop()

    def _accept(self, token: str) -> bool:
        return self.pending[-1:] == [token] and bool(self.pending.pop())

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise Malformed(f"the condition lacks a `{token}`")


def _apply(symbol: str, left: _Integer, right: _Integer, live: bool) -> _Integer:
    if symbol in ("||", "^^", "&&"):
        return _Integer(_ARITHMETIC[symbol[0]](int(left.value != 0), int(right.value != 0)))
    if symbol in ("<<", ">>"):
        count = min(abs(right.value), _BITS)
        leftwards = (symbol == "<<") == (right.value >= 0)
        return _wrap(left.value << count if leftwards else left.value >> count, left.unsigned)
    unsigned = left.unsigned or right.unsigned
    a, b = _wrap(left.value, unsigned).value, _wrap(right.value, unsigned).value
    if symbol in _COMPARISONS:
        return _Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol in _ARITHMETIC:
        return _wrap(_ARITHMETIC[symbol](a, b), unsigned)
    if b == 0:
        if live:
            raise Malformed("the condition divides by zero")
        return _Integer(0, unsigned)
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return _wrap(quotient if symbol == "/" else a - quotient * b, unsigned)


def _literal(token: str) -> _Integer:
    if token[0] == "'" and (character := re.fullmatch(r"'(\\?)(.)'", token)):
        return _Integer(_ESCAPES.get(character[2], ord(character[2])) if character[1] else ord(character[2]))
    digits = token.replace("'", "").rstrip("uUlL")
    try:
        value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    except ValueError:
        raise Malformed(f"`{token}` is not an integer") from None
    return _wrap(value, "u" in token.lower() or value >= 2 ** (_BITS - 1))


def _wrap(value: int, unsigned: bool) -> _Integer:
    lowest = 0 if unsigned else -(2 ** (_BITS - 1))
    return _Integer((value - lowest) % 2**_BITS + lowest, unsigned)

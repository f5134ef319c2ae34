"""Reads `C[m,n] = alpha * A[m,k] * B[k,n] + C[m,n]` as a sum of products. It is parsed, and never executed."""

import ast
import math
import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.errors import BadValue

MAX_TERMS = 64
MAX_CHARACTERS = 1000
_WORD = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[fF]?|(?P<name>[A-Za-z_]\w*(?:(?:\.|::)[A-Za-z_]\w*)*)|(?P<odd>[#;\\])"
)
_FORM = "a formula is `OUTPUT[INDICES] =` and then a sum of products, as in `C[m,n] = A[m,k] * B[k,n]`"


class Subscripted(Struct, frozen=True):
    name: str
    indices: tuple[str, ...]


class Product(Struct, frozen=True):
    coefficient: float = 1.0
    scalars: tuple[str, ...] = ()
    factors: tuple[Subscripted, ...] = ()


class Equation(Struct, frozen=True):
    text: str
    output: Subscripted
    terms: tuple[Product, ...]

    @property
    def buffers(self) -> list[Subscripted]:
        return [self.output, *(factor for term in self.terms for factor in term.factors)]


@lru_cache(maxsize=64)  # The editor reads a file's comments again at each keystroke.
def parse_formula(text: str) -> Equation:
    text = " ".join(text.split())
    if len(text) > MAX_CHARACTERS:
        raise BadValue(f"the formula is longer than the limit of {MAX_CHARACTERS} characters")
    try:
        return _Reader(text).equation()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BadValue(f"cannot read `{text}`: {_FORM}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._names: dict[str, str] = {}

    def equation(self) -> Equation:
        match ast.parse(_WORD.sub(self._for_python, self._text)).body:
            case [ast.Assign([ast.Subscript() as left], right)]:
                output, terms = self._subscripted(left), self._sum(right)
            case [ast.AugAssign(ast.Subscript() as left, ast.Add(), right)]:
                output, terms = self._subscripted(left), self._sum(right) + self._sum(left)
            case _:
                raise SyntaxError
        if len(set(output.indices)) < len(output.indices):
            raise BadValue(f"the indices of the output `{output.name}` must differ")
        if not all(math.isfinite(term.coefficient) for term in terms):
            raise BadValue(f"a number in `{self._text}` is too large")
        return Equation(self._text, output, tuple(terms))

    def _for_python(self, word: re.Match[str]) -> str:
        """A kernel's names may be Python's keywords, as `in` is."""
        if word["odd"]:
            raise SyntaxError
        if word["number"]:
            return f"{word['number']} "
        key = f"_{len(self._names)}"
        self._names[key] = word["name"]
        return key

    def _sum(self, node: ast.expr) -> list[Product]:
        match node:
            case ast.Constant(int(number) | float(number)):
                return [Product(float(str(number)))]
            case ast.Name(key):
                return [Product(scalars=(self._name(key),))]
            case ast.Subscript():
                return [Product(factors=(self._subscripted(node),))]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return _scaled(self._sum(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return self._sum(left) + _scaled(self._sum(right), -1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(left, ast.Mult(), right):
                return _distributed(self._sum(left), self._sum(right))
            case ast.BinOp(left, ast.Div(), ast.Constant(int(number) | float(number))) if number:
                return _scaled(self._sum(left), 1 / number)
        raise BadValue(f"cannot read `{self._text}`: a formula has only +, -, * and division by a number")

    def _subscripted(self, node: ast.Subscript) -> Subscripted:
        if not isinstance(node.value, ast.Name):
            raise SyntaxError
        name, items = self._name(node.value.id), node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        indices = [self._name(item.id) if isinstance(item, ast.Name) else "" for item in items]
        if not indices or not all(map(str.isidentifier, indices)):
            raise BadValue(f"each index of `{name}` in the formula must be a plain name, as in `{name}[m,k]`")
        return Subscripted(name, tuple(indices))

    def _name(self, key: str) -> str:
        if key not in self._names:
            raise SyntaxError
        return self._names[key]


def _scaled(terms: list[Product], by: float) -> list[Product]:
    return [replace(term, coefficient=term.coefficient * by) for term in terms]


def _distributed(lefts: list[Product], rights: list[Product]) -> list[Product]:
    if len(lefts) * len(rights) > MAX_TERMS:
        raise BadValue(f"the formula has more terms than the limit of {MAX_TERMS}")
    return [
        Product(one.coefficient * other.coefficient, one.scalars + other.scalars, one.factors + other.factors)
        for one in lefts
        for other in rights
    ]

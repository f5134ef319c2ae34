"""Spells numbers as the arguments and constants that have their values."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import combinations, combinations_with_replacement
from math import isclose, prod

_OUTER, _SUMMED = "mnbcdefgh", "kljopqrstuvwxyz"


class Names:
    def __init__(self, chosen: Mapping[str, float], given: Mapping[str, float], constants: Mapping[str, float]) -> None:
        """Of arguments with one value, the shorter name is the likelier size. Constants share values too often."""
        values = list(constants.values())
        unique = {name: value for name, value in constants.items() if values.count(value) == 1}
        self.arguments = dict(
            sorted({**given, **chosen}.items(), key=lambda item: (item[0] not in chosen, len(item[0])))
        )
        self.values = self.arguments | {name: value for name, value in unique.items() if name not in self.arguments}

    @property
    def integers(self) -> list[int]:
        return [value for value in self.values.values() if isinstance(value, int) and value > 1]

    def size(self, value: int, taken: Iterable[str] = ()) -> str:
        """A name that is not `taken`, if there is a choice."""
        alike = [name for name, other in self.values.items() if other == value > 1 and isinstance(other, int)]
        sizes = {name: other for name, other in self.arguments.items() if isinstance(other, int) and other > 1}
        products = (" * ".join(pair) for pair in combinations(sizes, 2) if sizes[pair[0]] * sizes[pair[1]] == value)
        return next(iter([*(name for name in alike if name not in taken), *alike, *products]), str(value))

    def factors(self, scale: float) -> tuple[float, tuple[str, ...]]:
        """As a number and the float arguments that it is multiplied by."""
        floats = {name: value for name, value in self.arguments.items() if isinstance(value, float)}
        values = list(floats.values())
        telling = [name for name, value in floats.items() if abs(value) not in (0, 1) and values.count(value) == 1]
        choices = (names for count in range(3) for names in combinations_with_replacement(telling, count))
        found = [(_rounded(scale / prod(floats[name] for name in names)), names) for names in choices]
        return min(
            found, key=lambda each: (abs(each[0]) != 1, len(f"{abs(each[0]):g}"), abs(each[0]) > 8, len(each[1]))
        )


def letters(outer: Sequence[str], summed: Sequence[str], buffers: Set[str]) -> list[str]:
    """An index for each of these sizes: its own letter, if it is named by one."""
    own = [size.rpartition(".")[2].lower() for size in (*outer, *summed)]
    own = [name if len(name) == 1 and name.isalpha() and own.count(name) == 1 else "" for name in own]
    usual = "i" if len(outer) == 1 else _OUTER[2 : len(outer)] + _OUTER[:2]
    for at in (at for at, name in enumerate(own) if not name):
        spare = (*(usual[at:] + usual if at < len(outer) else ""), *_SUMMED, f"k{at}")
        own[at] = next(name for name in spare if name not in own and name not in buffers)
    return own


def _rounded(number: float) -> float:
    """A float of 32 bits, say, stands for the shortest decimal that is near it."""
    return next(
        short for digits in range(1, 18) if isclose(short := float(f"{number:.{digits}g}"), number, rel_tol=2e-7)
    )

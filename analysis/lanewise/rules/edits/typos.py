"""The single edits that most often mend a wrong result. Each is a guess, which the formula then has to bear out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations, islice

from lanewise.findings import Fix
from lanewise.ir import nodes as ir
from lanewise.ir.operations import MatrixDeclared, MatrixOp
from lanewise.rules.core.kernel import Kernel
from lanewise.source import scanning
from lanewise.source.spans import Edit, Span

GUESS = "a guess at what was meant, with which the formula holds"
MAX_SWAPS, MAX_RENAMINGS = 8, 16
NEARBY_LINES = 3
MAX_DEPTH = 4

# As the APIs spell them, in names such as `wmma::mem_row_major` and `gl_CooperativeMatrixLayoutRowMajor`.
_LAYOUTS = {"row_major": ("col_major",), "RowMajor": ("ColumnMajor", "ColMajor")}
_LAYOUTS |= {other: (name,) for name, others in _LAYOUTS.items() for other in others}
_FLAG = re.compile("|".join(_LAYOUTS))
_PATH = r"[A-Za-z_]\w*(?:(?:\.|->)[A-Za-z_]\w*)*"
_TOKEN = re.compile(rf"{_PATH}|\w+|\S")
_VALUE = re.compile(
    rf"(?<![\w.:#])(?<!->){_PATH}(?![\w.:]|\s*\(|\s*\*\s*\)|[ \t]+[*&]?\w)"
)  # No type, and no function.
_GIVEN = re.compile(r"\s*[-+*^]?=(?!=)([^;]*;(?:(?<=0;)[^;{}]*;[^;{}]*\))?)")  # With a loop's bound and step.
_WINDOWS = (2, 0), (1, 1), (0, 2), (4, 1), (1, 4)  # Tokens before and after.
_REGISTER = re.compile(r"(\w+(?:\[[^\[\]]*\])*?)\[(\d+)\](?!\s*\[)")


def guesses(kernel: Kernel, suspects: Sequence[ir.Access]) -> Iterator[Fix]:
    """`suspects`: the accesses that moved the wrong element, the likeliest first."""
    yield from _other_layouts(kernel, suspects)
    yield from islice(_swapped_registers(kernel, suspects), MAX_SWAPS)
    yield from islice(_other_sizes(kernel, suspects), MAX_RENAMINGS)


def _other_layouts(kernel: Kernel, suspects: Sequence[ir.Access]) -> Iterator[Fix]:
    for node in suspects:
        if not isinstance(tile := node.shape, ir.Tile):
            continue
        declarations = (
            each for each in kernel.operations(MatrixDeclared) if each.subject == MatrixDeclared(tile.matrix)
        )
        nearest = sorted(declarations, key=lambda each: abs(each.site.start - node.site.start))[:2]
        for name in _matches(scanning.NAME, [node.site.span, *(each.site.span for each in nearest)]):
            for text in _opposites(kernel, name):
                yield Fix(f"Change `{name.text}` to `{text}`", (Edit(name, text),), GUESS)


def _opposites(kernel: Kernel, name: Span) -> Iterator[str]:
    """Of a layout flag. For one behind a macro or a constant, another such name comes first."""
    meanings = [name] if _FLAG.search(name.text) else scanning.definitions(name.text, name, kernel.sources)[:1]
    for meaning in meanings:
        flag = _FLAG.search(meaning.text)
        for text in [meaning.text.replace(flag[0], other) for other in _LAYOUTS[flag[0]]] if flag else ():
            alias = re.search(rf"(\w+)[ \t=]+{re.escape(text)}\b", scanning.code_of(meaning.file))
            yield alias[1] if alias and meaning is not name else text


def _swapped_registers(kernel: Kernel, suspects: Sequence[ir.Access]) -> Iterator[Fix]:
    """Among the lines that fill them, and the operands of the products that the lanes' own registers go into."""
    products = [each for each in kernel.operations(MatrixOp) if _takes_registers(each.subject)]
    places = [_lines_around(each.site.span) for each in suspects[:1] if not isinstance(each.shape, ir.Tile)]
    sites = [*(each.site for each in suspects), *(each.site for each in products)]
    places += dict.fromkeys(scanning.statement_at(site.span) for site in sites)
    pairs: dict[tuple[Span, Span], None] = {}
    for place in places if products else ():
        found = [(match[1], Span(place.file, *match.span(2))) for match in _finds(_REGISTER, place)]
        pairs |= {(a, b): None for (one, a), (other, b) in combinations(found, 2) if one == other and a.text != b.text}
    # Neighbours are the easiest to mix up, and most of all where they stand out of order.
    for one, other in sorted(pairs, key=lambda pair: int(pair[0].text) < int(pair[1].text)):
        name = next(match[1] for match in _finds(_REGISTER, scanning.statement_at(one)) if match.start(2) == one.start)
        title = f"Swap `{name}[{one.text}]` and `{name}[{other.text}]`"
        yield Fix(title, (Edit(one, other.text), Edit(other, one.text)), GUESS)


def _takes_registers(operation: object) -> bool:
    return isinstance(operation, MatrixOp) and operation.result.family == "mma"


def _other_sizes(kernel: Kernel, suspects: Sequence[ir.Access]) -> Iterator[Fix]:
    """A name that is part of an address, replaced by another that the kernel has."""
    flow, no_numbers = kernel.dataflow, _no_numbers(kernel)
    bodies = [routine.site.span for routine in kernel.program.routines]
    variables = {each.name for each in flow.writes if not each.read_only}
    names = {each.text for each in _matches(_VALUE, bodies)} - no_numbers
    habits, ranked = _Habits(bodies), dict[Edit, float]()
    for rank, node in enumerate(suspects):
        for use, depth in _behind(node.site.span, bodies).items():
            alike = (name for name in names - {use.text} if (name in variables) == (use.text in variables))
            for name in sorted(alike) if use.text in names else ():
                score = _likeness(use.text, name) + habits.gain(use, name) - 0.1 * rank - 0.03 * depth
                ranked.setdefault(Edit(use, name), score - 0.15 * (name in variables))
    for edit in sorted(ranked, key=ranked.__getitem__, reverse=True):
        yield Fix(f"Change `{edit.span.text}` to `{edit.text}` on line {edit.span.line}", (edit,), GUESS)


def _behind(access: Span, bodies: list[Span]) -> dict[Span, int]:
    """The names in an access and in what they are given, with how many steps away each is. Folding lost them."""
    found = dict.fromkeys(_matches(_VALUE, [access]), 0)
    for depth in range(1, MAX_DEPTH):
        for name in sorted({use.text for use, at in found.items() if at == depth - 1}):
            for mention in scanning.mentions(name, bodies):
                if value := _GIVEN.match(scanning.code_of(mention.file), mention.end):
                    found = dict.fromkeys(_matches(_VALUE, [Span(mention.file, *value.span(1))]), depth) | found
    return found


class _Habits:
    """Kernels repeat themselves, so a slip tends to be the one place where a name has these neighbours."""

    def __init__(self, bodies: list[Span]) -> None:
        tokens = _matches(_TOKEN, bodies)
        self._numbers = {token: number for number, token in enumerate(tokens)}
        self._texts = [token.text for token in tokens]
        self._seen = Counter(key for at, text in enumerate(self._texts) for key in self._contexts(at, text))

    def gain(self, use: Span, name: str) -> float:
        if (at := self._numbers.get(use)) is None:
            return 0
        pairs = zip(self._contexts(at, name), self._contexts(at, use.text), strict=True)
        return sum((self._seen[new] > 0) - (self._seen[old] > 1) for new, old in pairs) / len(_WINDOWS) / 2

    def _contexts(self, at: int, text: str) -> Iterator[tuple[object, ...]]:
        texts = self._texts
        return ((left, *texts[at - left : at], text, *texts[at + 1 : at + 1 + right]) for left, right in _WINDOWS)


def _no_numbers(kernel: Kernel) -> set[str]:
    """The names of memory, pointers and matrices."""
    memory = kernel.program.memory
    variables = (each for each in kernel.dataflow.writes if getattr(each.type, "kind", "") not in ("int", "uint"))
    return {each.name for each in variables} | {each.name for each in (*memory.shared, *memory.buffers)}


def _likeness(one: str, other: str) -> float:
    """`M` and `K` are as easily mixed up as `WMMA_M` and `WMMA_K`."""
    if len(one) == len(other) and one.isupper() == other.isupper() and sum(map(str.__ne__, one, other)) == 1:
        return 1.0
    return 0.9 * SequenceMatcher(None, one, other).ratio()


def _lines_around(span: Span) -> Span:
    starts = span.file.line_starts
    last = span.line + NEARBY_LINES
    return Span(
        span.file, starts[max(span.line - 1 - NEARBY_LINES, 0)], starts[last] if last < len(starts) else span.end
    )


def _finds(pattern: re.Pattern[str], span: Span) -> Iterator[re.Match[str]]:
    return pattern.finditer(scanning.code_of(span.file), span.start, span.end)


def _matches(pattern: re.Pattern[str], spans: Iterable[Span]) -> list[Span]:
    return list(dict.fromkeys(Span(span.file, *match.span()) for span in spans for match in _finds(pattern, span)))

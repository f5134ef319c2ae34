"""Lowers only some statements again, into the programs that were made: those that an edit changed, or that are probed.

An edit's tokens are parsed after the old text, so all that was declared in it can be used as it stands. What the rest
of the program took from the old statements is not looked at again, so the result is for first findings only.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.kernels import mentions
from lanewise.frontends.cfamily.lowering import Lowering, Passage, Unit
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.scopes import Entity, Scope
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Local, Memory, Value
from lanewise.frontends.cfamily.walkers import statements
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.parsing.tokens import Tokens
from lanewise.frontends.problems import Problems
from lanewise.frontends.translation import Request
from lanewise.ir.nodes import Const, Declare, Read, Stmt
from lanewise.ir.program import Program
from lanewise.ir.splicing import Replacements, spliced
from lanewise.ir.types import VOID
from lanewise.source.changes import changed_part
from lanewise.source.preprocessor import Expansion

T = TypeVar("T")
MAX_TOKENS = 2000  # With more, it is as quick to lower the file.


class _Spreads(Exception):
    """The edit bears on more than these statements."""


class Unfollowed(Exception):
    """The edit brings code that cannot be followed, so lowering more around it would not help."""


_FAILURES = _Spreads, Unreadable, statements.TooLarge


class Edit(Struct):
    source: Tokens  # All of them, as they are now.
    start: int  # Of those that are gone.
    end: int
    growth: int


class _Stretch(Struct):
    """Some statements of a block, one after the other."""

    block: Node
    numbers: range
    tokens: range
    passages: list[Passage] = []  # Each time that the block was lowered.

    def extend_to_end(self, document: Document) -> None:
        self.numbers = range(self.numbers.start, self.block.named_child_count)
        self.tokens = range(self.tokens.start, document.token_range(self.block)[1] - 1)

    def declared(self, passage: Passage) -> dict[str, Entity]:
        counts = [count for _, count in passage.marks[self.numbers.start : self.numbers.stop + 1]]
        return dict(list(passage.scope.names.items())[counts[0] : counts[-1]]) if counts else {}

    def later(self, document: Document) -> set[str]:
        """The tokens of the rest of the block."""
        return set(document.source.tokens[self.tokens.stop : document.token_range(self.block)[1]])

    def names_memory_for_later(self, document: Document) -> bool:
        """As a shared array does. No new one can take its place."""
        declared = (each for passage in self.passages for each in self.declared(passage).items())
        names = {name for name, entity in declared if isinstance(entity, Memory)}
        return bool(names) and not names.isdisjoint(self.later(document))


def edit_of(unit: Unit, programs: list[Program], expansion: Expansion, source: Tokens) -> Edit | None:
    """None: more than tokens has changed, or the programs' lowerings were not kept."""
    if _directions(expansion) != _directions(unit.document.expansion):
        return None
    if not all(each.exit in unit.lowerings for each in programs):
        return None
    start, end, new_end = changed_part(unit.document.source.tokens, source.tokens)
    return Edit(source, start, end, new_end - end)


def amended(unit: Unit, programs: list[Program], edit: Edit) -> list[Program] | None:
    """None: the edit is not confined to some statements of a function. Raises `Unfollowed`."""
    document = unit.document
    for stretch in _lowered_stretches(unit, edit.start, edit.end, MAX_TOKENS - max(edit.growth, 0)):
        if stretch.names_memory_for_later(document):
            continue
        if parsed := document.with_statements(edit.source, stretch.tokens.start, stretch.tokens.stop + edit.growth):
            other, block = parsed
            with suppress(*_FAILURES):
                return list(map(_Amendment(unit, unit.request, stretch, other, block.named_children).of, programs))
    return None


def probed(unit: Unit, request: Request, program: Program) -> Program | None:
    """With the request's probe: the same program, if it has nothing of that place. None: it takes a new lowering."""
    document = unit.document
    ranges = [document.token_range(leaf) for leaf in document.nodes_at(*request.probe)] if request.probe else []
    if not ranges or program.exit not in unit.lowerings:
        return None
    start, end = min(ranges)[0], max(ranges)[1]
    for stretch in _lowered_stretches(unit, start, end, MAX_TOKENS):
        name = document.source.tokens[start]
        if request.probes_variable and any(name in stretch.declared(each) for each in stretch.passages):
            stretch.extend_to_end(document)  # What it holds may show only where it is first read.
        nodes = stretch.block.named_children[stretch.numbers.start : stretch.numbers.stop]
        with suppress(*_FAILURES, Unfollowed):
            return _Amendment(unit, request, stretch, document, nodes).of(program)
    return None


def refuse_new_problems(problems: Problems, known: Problems) -> None:
    if (said := {each.message for each in problems.reasons()}) and said - {each.message for each in known.reasons()}:
        raise Unfollowed


def _directions(expansion: Expansion) -> object:
    return [each.text for each in expansion.directives], [each.message for each in expansion.problems]


def _lowered_stretches(unit: Unit, start: int, end: int, most_tokens: int) -> Iterator[_Stretch]:
    for stretch in _stretches_around(unit.document, start, end):
        stretch.passages = unit.passages.get(stretch.block.named_children[0].id, [])
        if len(stretch.tokens) > most_tokens or any(each.lo.is_host for each in stretch.passages):
            return
        if stretch.passages:
            yield stretch


def _stretches_around(document: Document, start: int, end: int) -> Iterator[_Stretch]:
    """The statements that hold some tokens, in each block around them. The innermost comes first."""
    node = document.node_around(start, end)
    while node is not None:
        first, last = document.token_range(node)
        if node.type == "compound_statement" and node.named_child_count and first < start and end < last:
            edges = [first + 1, *(document.token_range(each)[1] for each in node.named_children[:-1]), last - 1]
            low = max(at for at, edge in enumerate(edges[:-1]) if edge <= start)
            high = next(at for at, edge in enumerate(edges) if edge >= end and at > low)
            yield _Stretch(node, range(low, high), range(edges[low], edges[high]))
        node = node.parent


class _Amendment:
    def __init__(self, unit: Unit, request: Request, stretch: _Stretch, document: Document, nodes: list[Node]) -> None:
        """`nodes`, of that document, stand for the stretch's statements."""
        self._unit = unit
        self._request = request
        self._stretch = stretch
        self._document = document
        self._nodes = nodes
        old = unit.document.source.tokens[stretch.tokens.start : stretch.tokens.stop]
        self._returns = "return" in old or any("return" in document.tokens(each) for each in nodes)
        self._later = stretch.later(unit.document)

    def of(self, program: Program) -> Program:
        lo = self._unit.lowerings[program.exit]
        own, known = [each for each in self._stretch.passages if each.lo is lo], lo.problems
        if not own:
            return program
        with _resumed(lo, self._request, self._document):
            replacements: Replacements = {}
            for passage in own:
                made = self._replacements(passage)
                if not replacements.keys().isdisjoint(made):
                    raise _Spreads
                replacements |= made
            body = spliced(program.body, replacements)
            refuse_new_problems(lo.problems, known)
            if replacements or lo.memory.shared != program.memory.shared:
                raise _Spreads
            routines = list(lo.routines.values())
            return replace(program, body=lo.prologue + body, memory=lo.memory, routines=routines)

    def _replacements(self, passage: Passage) -> Replacements:
        numbers = self._stretch.numbers
        if numbers.stop >= len(passage.marks) or (self._returns and passage.frame.returns is not VOID):
            raise _Spreads
        (first, known), (end, _) = passage.marks[numbers.start], passage.marks[numbers.stop]
        scope = _scope_at(passage, known)
        made = _lowered(passage, scope, self._nodes)
        old, new = self._stretch.declared(passage), dict(list(scope.names.items())[known:])
        for name in self._later & (old.keys() | new.keys()):
            made += _handed_over(old.get(name), new.get(name))
        gone, beside = passage.out[first:end], passage.out[max(first - 1, 0) :][:1]
        if gone:
            return {each: made if each is gone[0] else [] for each in gone}
        if made and not beside:
            raise _Spreads
        return {each: [each, *made] if first else [*made, each] for each in beside if made}


@contextmanager
def _resumed(lo: Lowering, request: Request, document: Document) -> Iterator[None]:
    """It is itself used again, since what it has bound may call back into it. It is left as it was."""
    before, unit = vars(lo), scratch_unit(lo.unit, document)
    lo.__dict__ = vars(_with_own_tables(lo))
    lo.unit, lo.memory, lo.problems, lo.prologue = unit, _with_own_tables(lo.memory), Problems(), []
    lo.doubts, lo.document = unit.doubts, document
    unit.request, unit.probed = request, mentions.probed_nodes(document, request)
    lo.word, lo.site = document.word, document.site
    lo.keeps_steps = False
    doubts = len(lo.doubts)
    try:
        yield
        if len(lo.doubts) > doubts:
            raise _Spreads
    finally:
        lo.__dict__ = before


def scratch_unit(unit: Unit, document: Document) -> Unit:
    """A copy that reads another document, and whose changes leave the kept one as it was."""
    other = _with_own_tables(unit)
    other.document, other.doubts = document, _with_own_tables(unit.doubts)
    return other


def _with_own_tables(owner: T) -> T:
    other = copy(owner)
    vars(other).update({name: each.copy() for name, each in vars(owner).items() if type(each) in (dict, list, set)})
    return other


def _scope_at(passage: Passage, known: int) -> Scope:
    """Without the names that its function declares later."""
    counts = passage.counts | {passage.scope: known}

    def cut(scope: Scope) -> Scope:
        if scope not in counts:
            return scope
        if scope.cleanups:
            raise _Spreads
        other = copy(scope)
        other.names = dict(list(scope.names.items())[: counts[scope]])
        other.parent = scope.parent and cut(scope.parent)
        return other

    return cut(passage.scope)


def _lowered(passage: Passage, scope: Scope, nodes: list[Node]) -> list[Stmt]:
    lo, frame = passage.lo, passage.frame
    exits = {each: Exit([], each.label) for each in (frame.exit, *passage.breaks, *passage.continues)}
    breaks, continues = ([exits[each] for each in some] for some in (passage.breaks, passage.continues))
    lo.frame = replace(frame, exit=exits[frame.exit], blocks=[], breaks=breaks, continues=continues, labels={})
    lo.out, lo.scope, lo.context = [], scope, passage.context
    is_left = statements.sequence(lo, nodes) is not None
    # Only the end of a kernel is there to go to without having been asked for.
    has_new_jump = any(new.used and not old.used and old.label is not lo.exit for old, new in exits.items())
    if is_left or has_new_jump or scope.cleanups:
        raise _Spreads
    return lo.out


def _handed_over(old: Entity | None, new: Entity | None) -> list[Stmt]:
    """What makes a name that the later statements use mean the new thing."""
    match old, new:
        case Local(type, variable, (), region), Local(path=()) if (type, region) == (new.type, new.region):
            return [Declare(variable, Read(new.variable))]
        case Value(Const() as one, type), Value(Const() as other) if type == new.type:
            if (one.value, one.defaults) == (other.value, other.defaults):
                return []
    raise _Spreads

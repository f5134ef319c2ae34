"""Lowers only the statements that an edit changed, into the programs of the text before it.

Their tokens are parsed after that text, so all that was declared in it can be used as it stands. What the rest of the
program took from the old statements is not looked at again, so the result is for first findings only.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import TypeVar

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering, Passage, Unit
from lanewise.frontends.cfamily.records import Exit
from lanewise.frontends.cfamily.scopes import Entity, Scope
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Local, Value
from lanewise.frontends.cfamily.walkers import statements
from lanewise.frontends.parsing.document import Document
from lanewise.frontends.problems import Problems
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


def amended(unit: Unit, programs: list[Program], expansion: Expansion) -> list[Program] | None:
    """None: the edit is not confined to some statements of a function."""
    document = unit.document
    if document.source is not document.expansion or _directions(expansion) != _directions(document.expansion):
        return None
    if not all(each.exit in unit.lowerings for each in programs):
        return None
    start, end, new_end = changed_part(document.source.tokens, expansion.tokens)
    for block, numbers, tokens in _runs_around(document, start, end):
        if len(tokens) + max(new_end - end, 0) > MAX_TOKENS:
            break
        passages = unit.passages.get(block.named_children[0].id, [])
        if any(each.lo.is_host for each in passages):
            break
        if not passages:
            continue
        parsed = document.with_statements(expansion, tokens.start, tokens.stop + new_end - end)
        try:
            if parsed:
                later = document.source.tokens[tokens.stop : document.token_range(block)[1]]
                amendment = _Amendment(*parsed, numbers, document.source.tokens[tokens.start : tokens.stop], later)
                return [amendment.of(each, unit.lowerings[each.exit], passages) for each in programs]
        except (_Spreads, Unreadable, statements.TooLarge):
            continue
    return None


def _directions(expansion: Expansion) -> object:
    return [each.text for each in expansion.directives], [each.message for each in expansion.problems]


def _runs_around(document: Document, start: int, end: int) -> Iterator[tuple[Node, range, range]]:
    """Each block around some tokens, innermost first, with the numbers and tokens of its statements that hold them."""
    node = document.node_around(start, end)
    while node is not None:
        first, last = document.token_range(node)
        if node.type == "compound_statement" and node.named_child_count and first < start and end < last:
            edges = [first + 1, *(document.token_range(each)[1] for each in node.named_children[:-1]), last - 1]
            low = max(at for at, edge in enumerate(edges[:-1]) if edge <= start)
            high = next(at for at, edge in enumerate(edges) if edge >= end and at > low)
            yield node, range(low, high), range(edges[low], edges[high])
        node = node.parent


class _Amendment:
    def __init__(self, document: Document, nodes: list[Node], numbers: range, old: list[str], later: list[str]) -> None:
        """`nodes` stand for a block's statements with these numbers, whose tokens were `old`. `later` follow them."""
        self._document = document
        self._nodes = nodes
        self._numbers = numbers
        self._returns = "return" in old or any("return" in document.tokens(each) for each in nodes)
        self._later = set(later)

    def of(self, program: Program, lo: Lowering, passages: list[Passage]) -> Program:
        own = [each for each in passages if each.lo is lo]
        if not own:
            return program
        with _resumed(lo, self._document):
            replacements: Replacements = {}
            for passage in own:
                made = self._replacements(passage)
                if not replacements.keys().isdisjoint(made):
                    raise _Spreads
                replacements |= made
            body = spliced(program.body, replacements)
            if replacements or lo.memory.shared != program.memory.shared or lo.problems.reasons():
                raise _Spreads
            routines = list(lo.routines.values())
            return replace(program, body=lo.prologue + body, memory=lo.memory, routines=routines)

    def _replacements(self, passage: Passage) -> Replacements:
        if self._numbers.stop >= len(passage.marks) or (self._returns and passage.frame.returns is not VOID):
            raise _Spreads
        (first, known), (end, declared) = passage.marks[self._numbers.start], passage.marks[self._numbers.stop]
        scope = _scope_at(passage, known)
        made = _lowered(passage, scope, self._nodes)
        old, new = (
            dict(list(each.names.items())[known:stop]) for each, stop in ((passage.scope, declared), (scope, None))
        )
        for name in self._later & (old.keys() | new.keys()):
            made += _handed_over(old.get(name), new.get(name))
        gone, beside = passage.out[first:end], passage.out[max(first - 1, 0) :][:1]
        if gone:
            return {each: made if each is gone[0] else [] for each in gone}
        if made and not beside:
            raise _Spreads
        return {each: [each, *made] if first else [*made, each] for each in beside if made}


@contextmanager
def _resumed(lo: Lowering, document: Document) -> Iterator[None]:
    """It is itself used again, since what it has bound may call back into it. It is left as it was."""
    before, unit = vars(lo), _with_own_tables(lo.unit)
    lo.__dict__ = vars(_with_own_tables(lo))
    lo.unit, lo.memory, lo.problems, lo.prologue = unit, _with_own_tables(lo.memory), Problems(), []
    lo.doubts = unit.doubts = _with_own_tables(lo.doubts)
    lo.document = unit.document = document
    lo.word, lo.site = document.word, document.site
    lo.keeps_steps = False
    doubts = len(lo.doubts)
    try:
        yield
        if len(lo.doubts) > doubts:
            raise _Spreads
    finally:
        lo.__dict__ = before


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
        case Value(Const(value, defaults), type), Value(Const() as other) if (value, defaults, type) == (
            other.value,
            other.defaults,
            new.type,
        ):
            return []
    raise _Spreads

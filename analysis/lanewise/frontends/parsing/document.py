"""The syntax tree of a file's expansion, and the way back from its bytes to the tokens."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import accumulate, compress

from tree_sitter import Language, Node, Parser, Tree

from lanewise.frontends.parsing.recovery import repair
from lanewise.frontends.parsing.respelling import Respeller, Respelling, respell
from lanewise.frontends.parsing.tokens import Joined, Tokens
from lanewise.ir.sites import Site
from lanewise.source.changes import changed_part
from lanewise.source.preprocessor import Expansion
from lanewise.source.remembering import Remembering
from lanewise.source.spans import Span


class Document(Remembering):
    """An `ir.sites.Locator` over the bytes of the parsed text.

    The text is one piece for each token, joined by spaces. Lifted lists follow it, each as `int _ = _(...);`.
    """

    def __init__(
        self,
        expansion: Expansion,
        source: Tokens,
        parser: Parser,
        table: Mapping[str, Respelling],
        memory: dict[str, object],
        extras: Sequence[list[str]] = (),
        is_hurried: bool = False,
    ) -> None:
        """`extras` are the tokens of expressions from outside the file, which are parsed along with it.

        `is_hurried`: haste matters more than to say the same of a syntax error whatever the order of edits.
        """
        self.expansion = expansion
        self.source = source
        self._parser, self._table = parser, table
        self.worked_out: dict[object, object] = {}  # What follows from the text alone, whatever the settings.
        self._spans: dict[tuple[int, int], Span] = {}
        self._extras = [(tokens, respell(tokens, table).spellings) for tokens in extras]
        respeller = respell(source.tokens, table)
        self._write(respeller)
        self.tree = _reparse(parser, self.text, memory)
        # Token ranges that did not parse and were taken out.
        self.unreadable: list[tuple[int, int]] = []
        if self.tree.root_node.has_error:
            # Recovery depends on the old tree, and what we say must not depend on the order of edits.
            root = (self.tree if is_hurried else parser.parse(self.text)).root_node
            parse = partial(_reparse, parser, memory=memory.copy()) if is_hurried else parser.parse
            # The parser may put the blame far from the fault, so failing that, whole declarations are suspect.
            for suspects in (errors(root), [node for node in root.children if node.has_error or root.is_error]):
                if not self._repair(respeller, suspects, parser, parse).root_node.has_error:
                    break
        self.root = self.tree.root_node

    def _repair(
        self, respeller: Respeller, suspects: Iterable[Node], parser: Parser, parse: Callable[[bytes], Tree]
    ) -> Tree:
        if self._written is not respeller:
            self._write(respeller)
        faults = [self._tokens(node.start_byte, node.end_byte) for node in suspects]
        repaired = respeller.copy()
        self.unreadable = repair(repaired, faults, parser, self._indentation)
        self._write(repaired)
        self.tree = parse(self.text)
        return self.tree

    def _indentation(self, token: int) -> int | None:
        span = self.source.span(token, token + 1)
        line, column = span.file.position(span.start)
        before = span.file.line(line)[: column - 1]
        return None if before.strip("} \t") else len(before) - len(before.lstrip())

    def _write(self, respeller: Respeller) -> None:
        self._written = respeller
        tokens, pieces = respeller.tokens, respeller.spellings.copy()
        self._origins = list(range(len(tokens)))
        for before, text in respeller.insertions.items():
            if before:
                pieces[before - 1] += " " + text
        self._lifts: dict[tuple[int, str], list[int]] = {}
        # Inner lists first, so that they are gone from the lists around them.
        for owner, opener, closer in sorted(respeller.lifts, key=lambda lift: -lift[1]):
            self._lifts.setdefault((owner, tokens[opener]), []).insert(0, len(pieces))
            inner_closer = "> " if tokens[closer] == ">>" else ""
            pieces += ["int _ = _ (", *pieces[opener + 1 : closer], inner_closer + ") ;"]
            self._origins += range(opener, closer + 1)
            pieces[opener : closer + 1] = [""] * (closer - opener) + [respeller.insertions.get(closer + 1, "")]
        words = tokens + [tokens[at] for at in self._origins[len(tokens) :]]
        self._extra_pieces = []
        for written, spellings in self._extras:
            self._extra_pieces.append(len(pieces))
            pieces += ["int _ = _ (", *spellings, ") ;"]
            words += ["", *written, ""]
            self._origins += [0] * (len(written) + 2)
        self.text = " ".join(pieces).encode("ascii", "replace")
        self._starts = list(accumulate([len(piece) + 1 for piece in pieces], initial=0))
        self._end = self._starts[len(tokens)]
        self.words = dict(zip(self._starts, words, strict=False))

    def with_statements(self, edited: Tokens, first: int, end: int) -> "tuple[Document, Node] | None":
        """A copy whose text goes on with some statements of an edited one, and their block. None: they do not parse."""
        respeller = respell(["{", *edited.tokens[first:end], "}"], self._table, self._written)
        respeller.spellings[0] = "void _ ( ) {"
        other = copy(self)
        other._extras, other._spans, other._answers, other.worked_out = [], {}, {}, {}
        other._write(respeller)
        byte, piece, token = self._starts[-1], len(self._origins), len(self.source.tokens) + first - 1
        other.source, other.text = Joined(self.source, edited), self.text + b" " + other.text
        other._starts = self._starts[:-1] + [byte + each for each in other._starts]
        other._origins = self._origins + [token + each for each in other._origins]
        other.words = self.words | {byte + start: word for start, word in other.words.items()}
        other._lifts = self._lifts | {
            (token + owner, bracket): [piece + each for each in pieces]
            for (owner, bracket), pieces in other._lifts.items()
        }
        body_end, other._end = byte + other._end - 1, self._end
        other.root = _reparse(self._parser, other.text, {"tree": (self._parser, self.text, self.tree)}).root_node
        closer = other.root.descendant_for_byte_range(body_end - 1, body_end)
        body = closer and closer.parent
        if other.root.has_error or body is None or body.start_byte != other.text.index(b"{", byte):
            return None
        return other, body

    def declarations(self) -> list[Node]:
        return [node for node in self.root.named_children if node.start_byte < self._end]

    def word(self, node: Node) -> str:
        """The token that a node begins with, as it was written; empty for text that we inserted."""
        return self.words.get(node.start_byte, "")

    def tokens(self, node: Node) -> list[str]:
        first, end = self._tokens(node.start_byte, node.end_byte)
        return self.source.tokens[first:end]

    def tokens_between(self, start: int, end: int) -> list[str]:
        return self.source.tokens[slice(*self._tokens(start, end))]

    def head(self, node: Node, body: Node) -> list[str]:
        """The tokens of a definition up to its body, with any before it that are not parsed, like `__host__`."""
        first, end = self._tokens(node.start_byte, body.start_byte)
        while first and self._starts[first] - self._starts[first - 1] == 1:
            first -= 1
        return self.source.tokens[first:end]

    def unreadable_with(self, name: str) -> Span | None:
        """The first place that was taken out and that has this token."""
        found = self._unreadable_by_token.get(name)
        return found and self.source.span(*found)

    @cached_property
    def _unreadable_by_token(self) -> dict[str, tuple[int, int]]:
        return {token: each for each in reversed(self.unreadable) for token in self.source.tokens[slice(*each)]}

    def stands_in(self, node: Node) -> bool:
        """It is in a file of our own that is read in place of a library's header."""
        if not self.expansion.stand_ins:
            return False
        return self.span(node.start_byte, node.start_byte + 1).file in self.expansion.stand_ins

    def site(self, node: Node) -> Site:
        return Site(self, node.start_byte, node.end_byte)

    def node_at(self, site: Site) -> Node:
        return self.root.descendant_for_byte_range(site.start, site.end) or self.root

    def node_around(self, first: int, end: int) -> Node | None:
        """The smallest that holds these tokens."""
        return self.root.descendant_for_byte_range(self._starts[first], self._starts[end])

    def spelling(self, node: Node) -> Span | None:
        """Where a node's first token is written, which may be the body of a macro."""
        return self.source.spelling(self._tokens(node.start_byte, node.end_byte)[0])

    def lifted(self, owner: Node, bracket: str) -> list[list[Node]]:
        """The items of each list in such brackets that was lifted from the token that `owner` begins with."""
        if not self._lifts:
            return []
        token = self._origins[bisect_right(self._starts, owner.start_byte) - 1]
        return [self._items(piece) for piece in self._lifts.get((token, bracket), ())]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.source.tokens)

    @cached_property
    def has_goto(self) -> bool:
        return b"goto " in self.text

    def extras(self) -> list[Node | None]:
        """None for one that is not an expression."""
        return [items[0] if len(items := self._items(piece)) == 1 else None for piece in self._extra_pieces]

    def _items(self, piece: int) -> list[Node]:
        opener = self._starts[piece + 1] - 2
        node = self.root.named_descendant_for_byte_range(opener, opener + 1)
        return node.named_children if node is not None and node.type == "argument_list" and not node.has_error else []

    def faults(self) -> list[tuple[int, int]]:
        """The ranges of tokens that did not parse."""
        left = [self.token_range(node) for node in errors(self.root) if node.start_byte < self._end]
        return sorted(self.unreadable + left)

    def token_range(self, extent: Node | Site) -> tuple[int, int]:
        return self._tokens(*extent.byte_range) if isinstance(extent, Node) else self._tokens(extent.start, extent.end)

    def nodes_at(self, path: str, offset: int) -> list[Node]:
        """The leaves that the text at a place in a file became: several, for an argument of a macro."""
        return self.once(Document._nodes_at, path, offset)

    def _nodes_at(self, path: str, offset: int) -> list[Node]:
        wanted = set(self.source.indices_at(path, offset))
        starts = compress(self._starts, map(wanted.__contains__, self._origins)) if wanted else ()
        return list(filter(None, (self.root.descendant_for_byte_range(start, start + 1) for start in starts)))

    def span(self, start: int, end: int) -> Span:
        if (span := self._spans.get((start, end))) is None:
            span = self._spans[start, end] = self.source.span(*self._tokens(start, end))
        return span

    def editable(self, start: int, end: int) -> Span | None:
        return self.source.editable(*self._tokens(start, end))

    def _tokens(self, start: int, end: int) -> tuple[int, int]:
        last_piece = len(self._origins) - 1
        if last_piece < 0:
            return 0, 0
        if start < self._end:
            end = min(end, self._end)  # An error may run on into the lifted lists.
        first = self._origins[min(bisect_left(self._starts, start), last_piece)]
        last = max(first, self._origins[min(max(bisect_left(self._starts, end) - 1, 0), last_piece)])
        return first, last + 1


def parser_for(grammar: object) -> Parser:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Some grammars' wheels give an integer, not a capsule.
        return Parser(Language(grammar))


def errors(root: Node) -> Iterator[Node]:
    """The outermost nodes that are wrong or missing, in order."""
    pending = [root]
    while pending:
        node = pending.pop()
        faulty = [child for child in node.children if child.has_error]
        if node.is_error or (node.has_error and not faulty):
            yield node
        else:
            pending += reversed(faulty)


def _reparse(parser: Parser, text: bytes, memory: dict[str, object]) -> Tree:
    """Parses only what lies between the first and the last byte that changed since the last time."""
    match memory.get("tree"):
        case (known, bytes(old), Tree() as kept) if known is parser:
            start, old_end, new_end = changed_part(old, text)
            edited = kept.copy()
            edited.edit(start, old_end, new_end, (0, start), (0, old_end), (0, new_end))
            tree = parser.parse(text, edited)
        case _:
            tree = parser.parse(text)
    memory["tree"] = parser, text, tree
    return tree

"""What each mention of a name means, in one file and all that it includes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from lanewise.frontends.dispatch import CPP_LANGUAGES
from lanewise.queries.as_written.names import Path
from lanewise.queries.as_written.statements import Statement
from lanewise.queries.as_written.vocabulary import vocabulary
from lanewise.queries.names.declarations import (
    POINTER_MARKS,
    Declaration,
    content_of,
    declaration_at,
    head_of,
    namespaces_around,
    statement_around,
    statement_at,
)
from lanewise.queries.names.streams import Place, Stream, Text, are_exclusive
from lanewise.source.spans import SourceFile
from lanewise.source.tokenizer import is_name

_SWIZZLE = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[stpq]{1,4}|length|Load|Store")
_MAX_DEPTH = 12  # Of aliases, bases and chains of members.

Body = tuple[Stream, int]  # Of a type, by its closing brace.


class Binding(Struct, frozen=True):
    declarations: tuple[Declaration, ...] = ()
    is_certain: bool = True  # Otherwise it is one of these or something else, and the text does not tell.
    is_foreign: bool = False  # It is a member or a keyword of something that the project does not declare.


class Owners(Struct, frozen=True):
    """The types whose members an expression has."""

    bodies: frozenset[Body] = frozenset()
    is_open: bool = False  # It may have another type: a template's parameter, say.
    has_foreign: bool = False  # A type of the language or a library is part of it.

    def __or__(self, other: "Owners") -> "Owners":
        return Owners(self.bodies | other.bodies, self.is_open or other.is_open, self.has_foreign or other.has_foreign)


_OPEN, _FOREIGN = Owners(is_open=True), Owners(has_foreign=True)


class Unit:
    def __init__(
        self,
        files: list[SourceFile],
        language: str,
        inclusions: dict[str, list[Place]],
        text_of: Callable[[SourceFile], Text],
    ) -> None:
        """The entry file comes first. `inclusions`: where each file is included inside braces."""
        self._text_of = text_of
        self.files = files
        self.language = language
        self.words = vocabulary(language)
        self._inclusions = inclusions
        self._places: dict[str, list[Place]] = {}
        self._declarations: dict[str, list[Declaration]] = {}
        self._is_value: dict[str, bool] = {}
        self._owners: dict[Declaration, Owners] = {}

    def places(self, name: str) -> list[Place]:
        if name not in self._places:
            texts = (self._text_of(file) for file in self.files if name in file.text)
            self._places[name] = [place for text in texts for place in text.places(name)]
        return self._places[name]

    def declarations(self, name: str) -> list[Declaration]:
        if name not in self._declarations:
            found = (self._declared_at(place) for place in self.places(name) if not _is_selected(place))
            self._declarations[name] = [each for each in found if each and each.reach != "key"]
        return self._declarations[name]

    def macros(self, name: str) -> list[Stream]:
        return [place.stream for place in self.places(name) if place.stream.macro and place.index == 0]

    @cached_property
    def pasting_macros(self) -> list[Stream]:
        texts = (self._text_of(file) for file in self.files if "##" in file.text)
        return [stream for text in texts for stream in text.directives if stream.macro and "##" in stream.tokens]

    def binding(self, place: Place, depth: int = 0) -> Binding:
        named, macro = self.declarations(place.text), place.stream.macro
        if not named:
            return Binding(is_foreign=_is_selected(place))
        if macro and place.index and place.text in (macro.parameters or ()):
            return Binding(tuple(each for each in named if each.scope == (place.stream, len(place.stream.tokens) + 1)))
        found = self._in_the_language(place, named, depth)
        is_call = place.moved(1).text == "(" or place.stream.keyword != "<code>" or place.moved(1).text in (",", ")")
        macros = [each for each in named if each.kind == "macro" and (is_call or _is_object_like(each))]
        is_local = any(each.reach != "global" for each in found.declarations)
        if not macros or (is_local and not any(map(_is_object_like, macros))):
            return found
        return Binding(tuple(dict.fromkeys([*found.declarations, *macros])))

    def is_inserted(self, stream: Stream) -> bool:
        """Whether it may end up inside a block."""
        return stream.site is not None or stream.file.path in self._inclusions

    def overridden(self, member: Declaration) -> list[Declaration]:
        """Its namesakes in the bases of its type."""
        stream = member.place.stream
        owners = self._of_statement(
            head_of(stream, stream.brace_around(member.place.index), self.words), member.place, 0
        )
        return self._members(member.place.text, owners)

    def _declared_at(self, place: Place) -> Declaration | None:
        """`a * b` declares nothing if `a` is a value."""
        found = declaration_at(place, self.words)
        if not found or place.moved(-1).text not in POINTER_MARKS or not is_name(left := place.moved(-2).text):
            return found
        if left not in self._is_value:
            named = list(filter(None, (declaration_at(each, self.words) for each in self.places(left))))
            self._is_value[left] = bool(named) and not any(map(_may_be_a_type, named))
        return None if self._is_value[left] else found

    def _in_the_language(self, place: Place, named: list[Declaration], depth: int) -> Binding:
        if place.stream.site and not place.stream.macro and place.stream.keyword != "pragma":
            return Binding(tuple(each for each in named if each.reach == "global"))
        if _is_selected(place):
            return self._selected(place, depth)
        if own := self._declared_at(place):
            return Binding(is_foreign=True) if own.reach == "key" else Binding(self._with_twins(own))
        if self._is_initialized(place) and (members := self._members(place.text, self._around(place, depth))):
            return Binding(tuple(members))
        if place.moved(-1).text == "[" and place.moved(1).text == "]" and place.moved(2).text.startswith('"'):
            return Binding(is_foreign=True)  # An operand of `asm`.
        return self._visible(place.text, place, depth)

    def _with_twins(self, own: Declaration) -> tuple[Declaration, ...]:
        """Overloads, prototypes, and those in other arms."""
        named = self.declarations(own.place.text)
        is_global = own.reach == "global"
        return tuple(each for each in named if each.reach == own.reach and (is_global or each.scope == own.scope))

    def _visible(self, name: str, origin: Place, depth: int) -> Binding:
        """A macro's body is looked up wherever it is used, and so on through other macros."""
        everywhere = [each for each in self.declarations(name) if each.reach == "global" and each.kind != "macro"]
        found: list[Declaration] = []
        sites, seen, is_unbound_somewhere = [origin], set[Stream](), False
        for site in sites:
            nearby, is_settled = self._nearby(name, site, depth)
            found += nearby
            if is_settled:
                continue
            if not (outer := self._sites_of(site.stream)):
                found += everywhere
                is_unbound_somewhere |= not (everywhere or nearby) and site is not origin
            elif site.stream not in seen:
                seen.add(site.stream)
                sites += outer
        return Binding(tuple(dict.fromkeys(found)), is_certain=not (found and is_unbound_somewhere))

    def _nearby(self, name: str, site: Place, depth: int) -> tuple[list[Declaration], bool]:
        """Locals and members, from the innermost scope outwards. Also whether no `#if` can take them all away."""
        named, stream, arms = self.declarations(name), site.stream, site.arms
        own = [each for each in named if each.place.stream is stream and each.place.index <= site.index <= each.end]
        own = [each for each in own if each.reach == "local" and each.start <= site.index]
        found: list[Declaration] = []
        for each in sorted(own, key=lambda each: -each.place.index):
            if not are_exclusive(each.place.arms, arms):
                found += self._with_twins(each)
                if stream.is_sure_of_one({twin.place.arms for twin in own if twin.end == each.end}, arms):
                    return found, True
        has_members = any(each.reach == "member" for each in named)
        members = self._members(name, self._around(site, depth)) if has_members else []
        return [*found, *members], bool(members)

    def _sites_of(self, stream: Stream) -> list[Place]:
        """Where its text ends up: at each use of a macro, or where a file is included in a block."""
        if stream.macro:
            uses = self.places(stream.macro.name)
            return [each for each in uses if not each.stream.site or (each.stream.macro and each.index)]
        return [stream.site] if stream.site else self._inclusions.get(stream.file.path, [])

    def _selected(self, place: Place, depth: int) -> Binding:
        """After `.`, `->` or `::`."""
        name, named = place.text, self.declarations(place.text)
        owner = _operand_before(place.moved(-1))
        qualifiers = self.binding(owner, depth + 1).declarations if owner and depth < _MAX_DEPTH else ()
        if owner and owner.text == name and place.moved(-1).text == "::":  # A constructor.
            return Binding(qualifiers)
        is_scope = place.moved(-1).text == "::"
        if is_scope and not owner:
            return Binding(tuple(each for each in named if each.reach == "global"))
        if owner and any(each.kind == "namespace" for each in qualifiers):
            return self._in_namespace(name, owner.text, qualifiers)
        members = [each for each in named if each.reach == "member"]
        owners = self._of_operand(owner, qualifiers, depth) if named else _FOREIGN
        if own := self._members(name, owners):
            return Binding(tuple(own), not (owners.has_foreign and self.language in CPP_LANGUAGES))
        if owners.bodies and (spilled := self._enumerators(name, owners)):
            return Binding(spilled)
        # A type of ours that seems to lack the member may have been misread.
        if not members or (owners.has_foreign and not owners.is_open):
            return Binding(is_foreign=True)
        is_alone = len({each.scope for each in members}) == 1 and not _SWIZZLE.fullmatch(name)
        return Binding(tuple(members), is_certain=is_alone and self.language not in CPP_LANGUAGES)

    def _in_namespace(self, name: str, written: str, namespaces: tuple[Declaration, ...]) -> Binding:
        """An alias may stand for a library's."""
        spellings = {written, *(path[-1] for each in namespaces for path in each.types)}
        named = [each for each in self.declarations(name) if each.reach == "global"]
        if inside := [each for each in named if spellings.intersection(namespaces_around(each.place, self.words))]:
            return Binding(tuple(inside))
        is_ours = any(each.body is not None for spelling in spellings for each in self.declarations(spelling))
        return Binding(tuple(named), is_certain=False) if is_ours and named else Binding(is_foreign=True)

    def _enumerators(self, name: str, owners: Owners) -> tuple[Declaration, ...]:
        """Those of a plain `enum` may still be named through it."""
        braces = ((each, each.place.stream.brace_around(each.place.index)) for each in self.declarations(name))
        return tuple(
            each for each, brace in braces if (each.place.stream, each.place.stream.end_of(brace)) in owners.bodies
        )

    def _members(self, name: str, owners: Owners) -> list[Declaration]:
        return [each for each in self.declarations(name) if each.reach == "member" and each.scope in owners.bodies]

    def _of_operand(self, operand: Place | None, declarations: tuple[Declaration, ...], depth: int) -> Owners:
        if operand is None or depth >= _MAX_DEPTH:
            return _OPEN
        if operand.text == "this":
            return self._around(operand, depth)
        return self._of_all(declarations, depth) if declarations else _unbound(operand.text)

    def _of_all(self, declarations: Iterable[Declaration], depth: int) -> Owners:
        owners = Owners()
        for each in declarations:
            if each not in self._owners:
                self._owners[each] = Owners()  # Ends a cycle.
                self._owners[each] = self._of_declaration(each, depth + 1) if depth < _MAX_DEPTH else _OPEN
            owners |= self._owners[each]
        return owners

    def _of_declaration(self, declaration: Declaration, depth: int) -> Owners:
        place, stream = declaration.place, declaration.place.stream
        if declaration.kind == "macro":
            names = [token for token in stream.tokens[1:] if is_name(token)]
            is_alias = _is_object_like(declaration) and len(names) == 1
            return self._of_paths([(names[0],)], place, depth) if is_alias else _OPEN
        owners = self._of_paths([path for path in declaration.types if path != ("type",)], place.moved(-1), depth)
        if declaration.body is not None and content_of(stream, declaration.body, self.words) in (
            "members",
            "enumerators",
        ):
            return Owners(owners.bodies | {(stream, stream.end_of(declaration.body))}, owners.is_open)
        is_forward = declaration.kind == "type" and declaration.reach != "local"
        return owners if declaration.types or is_forward else _OPEN

    def _of_paths(self, paths: Iterable[Path], site: Place, depth: int) -> Owners:
        owners = Owners()
        for first, *rest in paths:
            found: Iterable[Declaration] = self._named(first, site, depth)
            for name in rest:
                is_namespace = any(each.kind == "namespace" for each in found)
                outer = self._of_all(found, depth)
                owners |= _OPEN if outer.is_open and not is_namespace else Owners()
                found = self._named(name, site, depth) if is_namespace else self._members(name, outer)
            owners |= self._of_all(found, depth) if found else _unbound(first)
        return owners

    def _named(self, name: str, site: Place, depth: int) -> list[Declaration]:
        macros = [each for each in self.declarations(name) if each.kind == "macro"]
        return [*macros, *(self._visible(name, site, depth + 1).declarations if depth < _MAX_DEPTH else ())]

    def _around(self, site: Place, depth: int) -> Owners:
        """The types whose members can be named here without an object."""
        stream, owners = site.stream, Owners()
        if depth >= _MAX_DEPTH // 2 or not site.text:
            return owners
        owners |= self._of_statement(statement_at(site, self.words), site, depth)
        brace = site.index
        while (brace := stream.brace_around(brace)) >= 0:
            owners |= self._of_statement(head_of(stream, brace, self.words), Place(stream, brace), depth)
            owners |= Owners(frozenset({(stream, stream.end_of(brace))}))
        return owners

    def _of_statement(self, statement: Statement, site: Place, depth: int) -> Owners:
        paths = [path for name in statement.inner if name.text == "this" for path in name.types]
        named = (each for *_, last in paths for each in self.declarations(last) if each.kind == "type")
        return self._of_all(named, depth)

    def _is_initialized(self, place: Place) -> bool:
        """In a constructor's list: `A(int n) : n(n)`."""
        if place.moved(-1).text not in (":", ",") or place.moved(1).text not in ("(", "{"):
            return False
        stream, (start, _) = place.stream, statement_around(place, self.words)
        before = stream.tokens[start : place.index]
        is_outermost = stream.parent(place.index) == (brace := stream.brace_around(place.index))
        return is_outermost and content_of(stream, brace, self.words) != "code" and (":" in before or before == [","])


def _is_selected(place: Place) -> bool:
    before = place.moved(-1).text
    parameters = place.stream.partners.get(place.index - 2, 0) if before == "->" else 0
    return before in (".", "->", "::") and place.stream.at(parameters - 2) != "fn"  # That arrow leads to a type.


def _is_object_like(declaration: Declaration) -> bool:
    macro = declaration.place.stream.macro
    return macro is not None and macro.parameters is None


def _may_be_a_type(declaration: Declaration) -> bool:
    stream = declaration.place.stream
    if stream.macro:  # It, or its parameter.
        return declaration.place.index > 0 or is_name(stream.at(1))
    return declaration.kind == "type"


def _unbound(name: str) -> Owners:
    """A name in capitals that nothing declares is likely a macro of the build's, and so may be any type."""
    return _OPEN if name.isupper() or name in ("auto", "let", "var", "decltype") else _FOREIGN


def _operand_before(accessor: Place) -> Place | None:
    """The name that an accessor applies to, past subscripts, arguments and a template's."""
    stream, index = accessor.stream, accessor.index - 1
    while stream.at(index) in ("]", ")") and stream.partners.get(index, index) < index:
        index = stream.partners[index] - 1
    if stream.at(index) == ">":
        opener = next(_angle_openers(stream, index), 0)
        index = opener - 1 if not stream.at(opener - 1).endswith("_cast") else -1
    token = stream.at(index)
    return Place(stream, index) if is_name(token) and token not in ("return", "else") else None


def _angle_openers(stream: Stream, closer: int) -> Iterator[int]:
    depth = 0
    for index in range(closer, -1, -1):
        if (token := stream.tokens[index]) in (";", "{", "}"):
            return
        depth += {">": 1, ">>": 2, "<": -1}.get(token, 0)
        if depth == 0:
            yield index

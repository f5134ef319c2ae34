"""What one statement declares, told from its shape alone. It may be cut short anywhere."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, TypeAlias

from lanewise.queries.as_written.brackets import Item, at, is_group, is_word, nest, open_levels, paths, split
from lanewise.queries.as_written.names import Kind, Name, Path
from lanewise.queries.as_written.vocabulary import Vocabulary
from lanewise.source.tokenizer import Fragment

# What a pair of braces holds. A file holds declarations.
Content: TypeAlias = Literal["declarations", "members", "enumerators", "code", "values"]

MAX_DETAIL = 100  # Characters.
_CONDITIONS = ("if", "for", "while", "switch")
_WITH_ARGUMENTS = ("layout", "alignas", "__align__", "__attribute__", "__launch_bounds__")
_INFERRED = (("auto",), ("let",), ("var",), ("func",))


class Statement:
    def __init__(self, text: str, within: Content, vocabulary: Vocabulary, opens_block: bool) -> None:
        self.declared: list[Name] = []
        self.inner: list[Name] = []  # Seen only by the rest of the statement and its block: parameters, say.
        self.new_words: set[str] = set()  # Words that refer to nothing in scope: new names, attributes, semantics.
        self.type_words: set[str] = set()  # Words where only a type can stand.
        self.introducer = ""
        self._within = within
        self._vocabulary = vocabulary
        self._opens_block = opens_block
        self._detail = " ".join(text.split())[:MAX_DETAIL]

        tokens = self._tokens(text)
        items = nest(tokens)
        is_list = within == "values" or at(tokens, len(tokens) - 1) in ("=", ",", "(", "return")
        self.content: Content = "values" if is_list else "code"  # Of its block.
        if within == "enumerators":
            self.declared = [self._name(name, "constant") for part in split(items, ",") if is_word(name := at(part, 0))]
        elif within != "values":
            self.declared = self._declaration(self._after_prefixes(items), is_certain=within != "code")
        levels = list(open_levels(items))
        self.innermost = levels[-1]  # What the last bracket that is still open holds.
        for level in levels:
            self._read_lambdas(level)

    def _tokens(self, text: str) -> list[str]:
        return Fragment(text).tokens

    def _after_prefixes(self, items: list[Item]) -> list[Item]:
        """Passes over attributes, labels, conditions and the heads of loops and templates."""
        index = 0
        while True:
            first, second = at(items, index), at(items, index + 1)
            if is_group(first, "["):
                attribute = at(first.items, 0)
                self._note_keys(attribute.items if is_group(attribute, "[") else first.items)
                index += 1
            elif first in ("else", "do") or (first, second) == ("if", "constexpr"):
                index += 1
            elif first in (*_CONDITIONS, "constexpr") and is_group(second, "("):
                if first == "for":
                    self.inner += self._declaration(split(second.items, ";")[0], is_certain=False)
                index += 2
            elif first == "template" and is_group(second, "<"):
                self._read_parameters(second.items, are_generic=True)
                index += 2
            elif ":" in items[index:] and (first == "case" or (is_word(first) and second == ":")):
                index = items.index(":", index) + 1
            elif first == "extern" and second == '""':
                self.introducer, self.content = "extern", "declarations"
                index += 2
            else:
                return items[index:]

    def _declaration(self, items: list[Item], is_certain: bool, is_parameter: bool = False) -> list[Name]:
        """`is_certain`: no expression could stand here."""
        marks, words, rest = self._head(items)
        if introducer := next((mark for mark in marks if mark in self._vocabulary.introducers), None):
            if introducer == "using" and "namespace" in marks:
                return [Name("", "using", types=tuple(paths(word))) for word in words]
            if len(words) < 2 or (self._opens_block and not is_group(at(rest, 0), "(") and not is_parameter):
                return self._introduced(introducer, marks, words, rest, is_parameter)
        if words and (is_certain or marks):
            self.type_words.add(paths(words[0])[0][0])
        arguments = at(rest, 0)
        is_function = is_group(arguments, "(") and not is_parameter and (is_certain or self._opens_block)
        if words and is_function and is_group(arguments, "("):
            self._read_signature(words, arguments.items)
        if len(words) < (1 if is_parameter and at(rest, 0) == ":" else 2):
            return []

        kind: Kind = "field" if self._within == "members" and not is_parameter else "variable"
        kind = "constant" if "constexpr" in marks or ("const" in marks and self._within == "declarations") else kind
        kind = "type" if "typedef" in marks else "function" if is_function else "variable" if is_parameter else kind
        types = [path for word in words[:-1] for path in paths(word)]
        first, *others = split(rest, ",")
        before_value = list(takewhile(lambda item: item != "=", first))
        if not types or types[-1] in _INFERRED:
            types = paths([item for item in first if item != "->"])
        elif ":" in before_value and self._vocabulary.language in ("hlsl", "slang"):
            self._note_keys(before_value[before_value.index(":") + 1 :])
        own = paths(words[-1])[0]
        names = list(own) if len(own) == 1 else []  # `A::f` is declared elsewhere.
        if not is_function:
            names += [path[0] for part in others for word in self._head(["type", *part])[1][1:] for path in paths(word)]
        return [self._name(name, kind, types) for name in names]

    def _head(self, items: list[Item]) -> tuple[list[str], list[list[Item]], list[Item]]:
        """A declaration's qualifiers and introducers, its types followed by its first name, and what is left."""
        vocabulary = self._vocabulary
        joiners = ("::", ".") if vocabulary.language == "slang" else ("::",)
        marks: list[str] = []
        words: list[list[Item]] = []
        for index, item in enumerate(items):
            previous = at(items, index - 1)
            if is_group(item, "(") and previous in _WITH_ARGUMENTS:
                self._note_keys(item.items if previous == "layout" else [])
            elif words and (item in joiners or previous in joiners or is_group(item, "<")):
                words[-1].append(item)
            elif isinstance(item, str) and (item in vocabulary.qualifiers or item in vocabulary.introducers):
                marks.append(item)
            elif is_word(item) and item not in vocabulary.keywords:
                words.append([item])
            elif item not in ("*", "&", "&&", "...") or not (words or marks):
                return marks, words, items[index:]
        return marks, words, []

    def _introduced(
        self, introducer: str, marks: list[str], words: list[list[Item]], rest: list[Item], is_parameter: bool
    ) -> list[Name]:
        """A type, an alias, a namespace or a block of buffer variables."""
        own = paths(words[-1])[0] if words else ()
        types = paths(rest)
        if self._opens_block and not is_parameter:
            self.introducer = "typedef" if "typedef" in marks else introducer
            self.introducer = "enum class" if introducer == "enum" and marks[-1] != "enum" else self.introducer
            self.content = "enumerators" if introducer == "enum" else "members"
            self.content = "declarations" if introducer == "namespace" else self.content
            self.inner += _inside(own) if own else []
        for item in words[-1] if words else ():
            if is_group(item, "<") and self._vocabulary.language == "slang":
                self._read_parameters(item.items, are_generic=True)
        kind: Kind = "namespace" if introducer == "namespace" else "type"
        if introducer == "using" and len(own) > 1:
            return [Name(own[-1], kind, self._detail, (own,))]
        return [self._name(name, kind, types) for name in own[-1:]]

    def _read_signature(self, words: list[list[Item]], parameters: list[Item]) -> None:
        own = paths(words[-1])[0]
        self.inner += _inside(own[:-1]) if len(own) > 1 else []
        if is_group(generics := words[-1][-1], "<") and self._vocabulary.language == "slang":
            self._read_parameters(generics.items, are_generic=True)
        self._read_parameters(parameters, is_certain=len(words) > 1)  # With one word, it may be a macro's call.

    def _read_parameters(self, items: list[Item], are_generic: bool = False, is_certain: bool = True) -> None:
        for part in split(items, ","):
            first, second = at(part, 0), at(part, 1)
            if are_generic and first == "typename" and is_word(second):
                self.inner.append(self._name(second, "type"))
            elif are_generic and self._vocabulary.language == "slang" and is_word(first) and not is_word(second):
                self.inner.append(self._name(first, "type", paths(part[1:])))
            else:
                self.inner += self._declaration(part, is_certain, is_parameter=True)

    def _read_lambdas(self, items: list[Item]) -> None:
        for before, captures, parameters in zip(["", *items], items, items[1:], strict=False):
            if before in ("", "=", ",", "return") and is_group(captures, "[") and is_group(parameters, "("):
                self._read_parameters(parameters.items)
                self.content = "code"

    def _note_keys(self, items: list[Item]) -> None:
        self.new_words.update(key for part in split(items, ",") if is_word(key := at(part, 0)))

    def _name(self, text: str, kind: Kind, types: Sequence[Path] = ()) -> Name:
        self.new_words.add(text)
        return Name(text, kind, self._detail, tuple(types))


def _inside(owner: Path) -> list[Name]:
    """What a type's own code sees."""
    return [Name("", "using", types=(owner,)), Name("this", "using", types=(owner,))]

"""What a statement of WGSL declares. A keyword begins each declaration, and the type follows the name."""

from lanewise.queries.as_written.brackets import Group, Item, at, is_group, is_word, paths, split
from lanewise.queries.as_written.names import Kind, Name
from lanewise.queries.as_written.statements import Statement

_KINDS: dict[str, Kind] = {"var": "variable", "let": "variable", "const": "constant", "override": "constant"}
_KINDS |= {"fn": "function", "struct": "type", "alias": "type"}
_TAKE_KEYWORDS = ("builtin", "interpolate", "diagnostic")


class WgslStatement(Statement):
    def _tokens(self, text: str) -> list[str]:
        return [":" if token == "->" else token for token in super()._tokens(text)]

    def _declaration(self, items: list[Item], is_certain: bool, is_parameter: bool = False) -> list[Name]:
        self._note_roles(items)
        if self._within == "members":
            return [name for part in split(items, ",") for name in self._typed_name(part, "field")]
        keyword, *rest = self._after_attributes(items) or [""]
        if not isinstance(keyword, str) or keyword not in _KINDS:
            return []
        rest = rest[is_group(at(rest, 0), "<") :]
        if keyword == "struct" and self._opens_block:
            self.introducer, self.content = keyword, "members"
        if keyword == "fn" and is_group(parameters := at(rest, 1), "("):
            self.inner += [name for part in split(parameters.items, ",") for name in self._typed_name(part, "variable")]
        return self._typed_name(rest, _KINDS[keyword])

    def _typed_name(self, items: list[Item], kind: Kind) -> list[Name]:
        """Without a type, it has that of its value."""
        name, *rest = self._after_attributes(items) or [""]
        written, *value = split(rest, "=")
        written = self._after_attributes(split(written, ":")[-1]) if ":" in written else []
        self.type_words.update(filter(is_word, written[:1]))
        return [self._name(name, kind, paths(written or (value[0] if value else [])))] if is_word(name) else []

    def _after_attributes(self, items: list[Item]) -> list[Item]:
        while at(items, 0) == "@":
            name, arguments = at(items, 1), at(items, 2)
            self._note_keys([name])
            if is_group(arguments, "(") and name in _TAKE_KEYWORDS:
                self._note_keys(arguments.items)
            items = items[2 + is_group(arguments, "(") :]
        return items

    def _note_roles(self, items: list[Item]) -> None:
        """The `A` of `coop_mat8x8<f32, A>`, which a buffer may well be named too."""
        for before, item in zip(["", *items], items, strict=False):
            if isinstance(item, Group) and is_word(before) and before.startswith("coop_mat"):
                self._note_keys(split(item.items, ",")[-1] if "," in item.items else [])
            elif isinstance(item, Group):
                self._note_roles(item.items)

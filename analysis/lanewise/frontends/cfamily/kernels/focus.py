"""Which functions an edit bears on, by the names in their text. It only chooses what to check first."""

from functools import cache

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Unit


def names_reaching(unit: Unit, path: str, offset: int) -> list[str]:
    """The function or class around a place, and then those that name it, up to the nearest entry points."""
    document = unit.document
    words = cache(lambda node: set(document.tokens(node)))
    named = [(each.name, each.node) for each in unit.functions]
    named += [(document.word(name), node) for node, _ in unit.classes if (name := node.child_by_field_name("name"))]

    def holds(node: Node) -> bool:
        span = document.site(node).span
        return span.file.path == path and span.start <= offset <= span.end

    def is_entry(node: Node) -> bool:
        return not unit.language.entry_marks.isdisjoint(document.head(node, node.child_by_field_name("body") or node))

    found: dict[str, None] = {}
    ring = [(name, node) for name, node in named if holds(node)]
    while ring:
        found |= {name: None for name, _ in ring}
        if any(is_entry(node) for _, node in ring):
            break
        ring = [(name, node) for name, node in named if name not in found and not words(node).isdisjoint(found)]
    return list(found)

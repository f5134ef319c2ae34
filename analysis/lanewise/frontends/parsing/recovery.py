"""Confines a syntax error to its statement.

Left to itself, the parser may give up on a whole function for one open bracket. So each statement near an error is
parsed alone, and those that fail are replaced by a placeholder that the lowering knows.
"""

from collections.abc import Callable, Iterator

from tree_sitter import Parser

from lanewise.frontends.parsing.respelling import Respeller

UNREADABLE = "__unreadable"
Range = tuple[int, int]  # Of tokens.
_MAX_INNER_DEPTH = 16

# What a statement, or the head of a block, may need around it to be a whole program.
_SURROUNDINGS = {
    ";": ("void _(){%s}", "%s", "void _(){if(_);%s}", "struct _{%s};", "struct _{}%s", "void _(){do{}%s}"),
    "{": ("void _(){%s}}", "%s}", "%s};", "void _(){if(_);%s}}", "struct _{%s}};", "void _(){%s}while(_);}"),
}
_BEFORE_INITIALIZER = frozenset({"=", ",", "(", "return", "[", "{"})
_BLOCK_HEADS = frozenset({"if", "else", "for", "while", "switch"})


def repair(
    respeller: Respeller, faults: list[Range], parser: Parser, indentation: Callable[[int], int | None]
) -> list[Range]:
    """Changes the spellings, and returns where. `indentation` is that of a token's line, if the token begins it."""
    pieces = respeller.spellings.copy()
    for _, opener, closer in respeller.lifts:
        pieces[opener : closer + 1] = [""] * (closer + 1 - opener)
    written = pieces.copy()
    for before, text in respeller.insertions.items():
        written[before - 1] += " " + text
    suspect = bytearray(len(pieces) + 2)
    for first, end in faults:
        suspect[max(first - 1, 0) : end + 1] = b"\1" * (end + 1 - max(first - 1, 0))

    statements = list(_statements(pieces))
    unclosed = sum((pieces[end - 1] == "{") - (pieces[first] == "}") for first, end in statements)
    changed: list[Range] = []
    blocks: list[Range] = []  # The heads of those that are open.
    for first, end in statements:
        while unclosed > 0 and blocks and _ends_before(pieces, blocks[-1][0], first, indentation):
            unclosed -= 1
            changed.append(blocks.pop())
            respeller.insert(first, f"{respeller.insertions.get(first, '')} }}")
        opens_block = pieces[end - 1] == "{"
        if pieces[first] == "}" and blocks:
            blocks.pop()
        elif pieces[first] == "}":
            changed.append((first, end))
            respeller.blank(first, first)
        elif any(suspect[first:end]) and not _parses(" ".join(written[first:end]), pieces[end - 1], parser):
            changed.append((first, end))
            _replace(respeller, first, end, opens_block=opens_block, at_top=not blocks)
        blocks += [(first, end)] * opens_block
    if blocks:
        changed.append(blocks[-1])
        respeller.insert(len(pieces), f"{UNREADABLE} ;" + " }" * len(blocks))
    return changed


def _ends_before(pieces: list[str], head: int, statement: int, indentation: Callable[[int], int | None]) -> bool:
    """Where a brace is missing, a block is taken to end where its indentation does."""
    if pieces[head] in ("namespace", "extern") or pieces[statement] in ("case", "default", "public", "private"):
        return False
    outer, inner = indentation(head), indentation(statement)
    if outer is None or inner is None:
        return False
    return inner < outer if pieces[statement] == "}" else inner <= outer


def _replace(respeller: Respeller, first: int, end: int, *, opens_block: bool, at_top: bool) -> None:
    is_branch = respeller.at(first) == "if" and respeller.at(end) == "else"
    respeller.blank(first, end - 1)
    respeller.lifts = [lift for lift in respeller.lifts if not first <= lift[1] < end]
    for index in range(first + 1, end + 1):
        respeller.insertions.pop(index, None)
    if at_top:
        opening, closing = f"void {UNREADABLE} (", ") {" if opens_block else ") ;"
    elif opens_block or is_branch:
        opening, closing = f"if ( {UNREADABLE}", ") {" if opens_block else ") ;"
    else:
        opening, closing = UNREADABLE, ";"
    respeller.spellings[first] = opening
    respeller.spellings[end - 1] += " " + closing


def _parses(text: str, last: str, parser: Parser) -> bool:
    candidates = (surrounding % text for surrounding in _SURROUNDINGS.get(last, ()))
    return any(not parser.parse(candidate.encode("ascii", "replace")).root_node.has_error for candidate in candidates)


def _statements(pieces: list[str]) -> Iterator[Range]:
    """Cuts after each `;` and the `{` of a block, and around its `}`."""
    first, previous, separators, skip_to = None, "", 0, 0
    for index, piece in enumerate(pieces):
        if not piece or index < skip_to:
            continue
        if first is None:
            first, previous, separators = index, "", 0
        if piece == "for":
            separators = _separators(pieces, index)
        elif piece == "{" and (closer := _end_of_inner_braces(pieces, first, index, previous)):
            skip_to = closer + 1
        elif piece == ";" and separators:
            separators -= 1
        elif piece in (";", "{", "}"):
            if piece == "}" and first < index:
                yield first, index
                first = index
            yield first, index + 1
            first = None
        previous = piece
    if first is not None:
        yield first, len(pieces)


def _separators(pieces: list[str], keyword: int) -> int:
    """The semicolons in the head of a `for`; none if the head is not closed."""
    depth = count = 0
    for index in range(keyword + 1, len(pieces)):
        depth += (pieces[index] == "(") - (pieces[index] == ")")
        count += pieces[index] == ";"
        if count > 2 or not depth:
            break
    return 0 if depth else count


def _end_of_inner_braces(pieces: list[str], first: int, opener: int, previous: str) -> int | None:
    """Where braces end that are part of a statement: an initializer, an enumeration, the body of a lambda."""
    head = pieces[first:opener]
    is_inner = previous in _BEFORE_INITIALIZER or "enum" in head
    is_lambda = "[" in head and pieces[first] not in _BLOCK_HEADS and ("=" in head or head.count("(") > head.count(")"))
    depth, has_statements = 0, False
    for index in range(opener, len(pieces)):
        piece = pieces[index]
        depth += (piece == "{") - (piece == "}")
        has_statements |= piece == ";"
        if (has_statements and not is_lambda) or depth > _MAX_INNER_DEPTH:
            return None
        if not depth:
            continues = pieces[index + 1 : index + 2] in ([";"], [","], [")"])
            return index if is_inner or (continues and previous) else None
    return None

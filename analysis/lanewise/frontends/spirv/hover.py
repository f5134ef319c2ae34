"""What hovering over SPIR-V assembly shows, as Markdown."""

from collections.abc import Iterable, Mapping

from lanewise.frontends.spirv.declarations import MATRIX_TYPES, Declarations
from lanewise.frontends.spirv.grammar import GRAMMAR, OPCODES, Entry, Op, enumerant_name, enumerants
from lanewise.frontends.spirv.module import Instruction
from lanewise.frontends.spirv.navigation import origin, word_at
from lanewise.frontends.spirv.reading import from_text
from lanewise.frontends.spirv.spelling import extensions_of
from lanewise.ir.operations import REDUCE_2X2, REDUCE_COLUMN, REDUCE_ROW
from lanewise.ir.types import Matrix
from lanewise.source.spans import SourceFile, Span

# Rows and columns of a reduction's table, before and after the gap.
_FIRST_SHOWN, _LAST_SHOWN = 3, 1


def hover(file: SourceFile, offset: int, values: Mapping[str, str]) -> tuple[Span, str] | None:
    """The word at this offset, and what to say of it. `values` are those of `Settings`."""
    module = from_text(file)
    found = word_at(module, offset)
    if found is None:
        return None
    instruction, word = found
    declarations = Declarations(module, values)
    if word.text in module.definitions:
        instruction = module[word.text]
        paragraphs = _id(declarations, instruction)
    elif word.text in OPCODES:
        paragraphs = _instruction(word.text) + _matrix(declarations, instruction.result)
    else:
        paragraphs = _enumerants(instruction, word.text)
    if paragraphs and instruction.opcode == Op.CooperativeMatrixReduceEXT:
        paragraphs += _reduction(declarations, instruction)
    return (word, "\n\n".join(paragraphs)) if paragraphs else None


def _instruction(name: str) -> list[str]:
    opcode = OPCODES[name]
    entry = GRAMMAR.instructions[opcode]
    operands = [role.label + role.quantifier for role in entry.operands if role.kind != "IdResult"]
    facts = _facts(entry, name, "Capability", extensions_of(entry))
    return [f"**{name}**, opcode {opcode}", "\n".join([f"- Operands: {', '.join(operands) or 'none'}", *facts])]


def _enumerants(instruction: Instruction, word: str) -> list[str]:
    paragraphs = []
    for kind in dict.fromkeys(role.kind for role in instruction.roles if role.kind in GRAMMAR.enumerations):
        for name in word.split("|"):
            if (number := enumerants(kind).get(name)) is not None:
                entry = GRAMMAR.enumerations[kind][number]
                is_capability = kind == "Capability"
                extensions = entry.extensions if is_capability else extensions_of(entry)
                facts = _facts(entry, name, "Implies" if is_capability else "Capability", extensions)
                paragraphs.append("\n".join([f"**{name}**, {kind} {number}", *facts]))
    return paragraphs


def _facts(entry: Entry, name: str, capabilities: str, extensions: Iterable[str]) -> list[str]:
    rows = (
        ("Also spelled", [other for other in entry.names if other != name], ", "),
        (capabilities, entry.capabilities, ", " if capabilities == "Implies" else " or "),
        ("Extension", extensions, " or "),
    )
    return [f"- {title}: {joint.join(f'`{each}`' for each in names)}" for title, names, joint in rows if names]


def _id(declarations: Declarations, definition: Instruction) -> list[str]:
    id = definition.result
    words = " ".join(word.text for word in declarations.module.words(definition))
    # Indented, as the text is the user's and could close a fence.
    paragraphs = ["    " + " ".join(words[:200].split())]
    if number := declarations.number(id):
        source = origin(declarations, definition)
        paragraphs.append(f"Value: {number.value}" + (f" ({source})" if source else ""))
    elif matrix := _matrix(declarations, definition.type or id):
        paragraphs += matrix
    elif (definition.type or id) in declarations.types:
        paragraphs.append(f"Type: {declarations.describe(definition.type or id)}")
    return paragraphs


def _matrix(declarations: Declarations, id: str) -> list[str]:
    declaration = declarations.module[id]
    if declaration.opcode not in MATRIX_TYPES:
        return []
    scope = declarations.number(declaration.operands[1])
    text = f"**{declarations.describe(id)}**" + (f", {enumerant_name('Scope', scope.value)} scope" if scope else "")
    type = declarations.type(id)
    return [text + (", with specialization constants at their defaults" if getattr(type, "defaults", ()) else "")]


def _reduction(declarations: Declarations, instruction: Instruction) -> list[str]:
    result = declarations.type(instruction.type)
    matrix = declarations.type(declarations.module[instruction.operands[0]].type)
    mask = instruction.operands[1]
    if not isinstance(result, Matrix) or not isinstance(matrix, Matrix):
        return []
    if mask not in (REDUCE_ROW, REDUCE_COLUMN, REDUCE_ROW | REDUCE_COLUMN, REDUCE_2X2):
        return []

    def inputs(row: int | None, column: int | None) -> str:
        if row is None or column is None:
            return "…"
        if mask == REDUCE_2X2:
            return f"{2 * row}..{2 * row + 1}, {2 * column}..{2 * column + 1}"
        rows = f"0..{matrix.rows - 1}" if mask & REDUCE_COLUMN else row
        return f"{rows}, {f'0..{matrix.columns - 1}' if mask & REDUCE_ROW else column}"

    columns = _shown(result.columns)
    table = [
        ["row", *("…" if column is None else f"column {column}" for column in columns)],
        ["---"] * (len(columns) + 1),
    ]
    table += [
        ["…" if row is None else f"**{row}**", *(inputs(row, column) for column in columns)]
        for row in _shown(result.rows)
    ]
    heading = (
        f"Each element of the {result.rows}x{result.columns} result combines these rows and columns "
        f"of the {matrix.rows}x{matrix.columns} input:"
    )
    return [heading, "\n".join(f"| {' | '.join(cells)} |" for cells in table)]


def _shown(count: int) -> list[int | None]:
    if count <= _FIRST_SHOWN + _LAST_SHOWN + 1:
        return list(range(count))
    return [*range(_FIRST_SHOWN), None, *range(count - _LAST_SHOWN, count)]

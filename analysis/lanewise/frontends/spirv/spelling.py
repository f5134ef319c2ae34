"""Finds names that belong to another vendor's extension than the one that the module declares."""

import re
from collections.abc import Iterator

from lanewise.findings import Basis, Finding, Fix, Proposal, Severity
from lanewise.frontends.spirv.grammar import GRAMMAR, Entry, Op, enumerants
from lanewise.frontends.spirv.module import NAME, Instruction, Module
from lanewise.source.spans import Edit, Span


def check_spelling(module: Module) -> Iterator[Finding]:
    """A binary records numbers alone."""
    if module.binary:
        return
    capabilities = GRAMMAR.enumerations["Capability"]
    for instruction in module.all(Op.Capability):
        if entry := capabilities.get(instruction.operands[0]):
            yield from _check(module, [instruction], 0, entry, entry.extensions)
    for opcode, entry in GRAMMAR.instructions.items():
        if len(entry.names) > 1:
            yield from _check(module, module.all(opcode), NAME, entry, extensions_of(entry))


def extensions_of(entry: Entry) -> tuple[str, ...]:
    """Most instructions name no extension themselves, but their capabilities do."""
    capabilities, numbers = GRAMMAR.enumerations["Capability"], enumerants("Capability")
    implied = [extension for name in entry.capabilities for extension in capabilities[numbers[name]].extensions]
    return tuple(dict.fromkeys([*entry.extensions, *implied]))


def _check(
    module: Module, instructions: list[Instruction], place: int, entry: Entry, extensions: tuple[str, ...]
) -> Iterator[Finding]:
    declared = {extension.split("_")[1]: extension for extension in extensions if extension in module.extensions}
    fitting = [name for name in entry.names if _vendor(name) in declared]
    if not fitting:
        return
    for instruction in instructions:
        span = module.span(instruction, place)
        # A name without a vendor is the core specification's, which goes with anything.
        if span.text in entry.names and span.text not in fitting and _vendor(span.text):
            yield _finding(span, fitting[0], declared[_vendor(fitting[0])])


def _vendor(name: str) -> str:
    suffix = re.search(r"[A-Z]{2,}$", name)
    return suffix[0] if suffix else ""


def _finding(span: Span, name: str, extension: str) -> Finding:
    message = f"`{span.text}` is another name for `{name}`, which is the spelling of this module's {extension}."
    proposal = Proposal(
        Fix(f"Write `{name}`", (Edit(span, name),)), Basis.SPELLING, kind="name", claims=frozenset([span])
    )
    return Finding("renamed-spirv-name", Severity.HINT, message, span, propose=lambda: [proposal])

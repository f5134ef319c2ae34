"""Fixes for the counts of an mbarrier: the bytes that a phase expects, and the arrivals that it needs."""

import re
from collections.abc import Iterable, Iterator

from lanewise.emulate.pipelines.record import Awaited, Source
from lanewise.findings import Fix, Proposal
from lanewise.ir.pipelines import WARP, WARPGROUP
from lanewise.rules.launches.pipelines.reports import Reporter
from lanewise.source.scanning import LITERAL, code_of, grouped, operands_of_call
from lanewise.source.spans import Edit, Span

_ASM = re.compile(r"\s*(?:asm|__asm__|__asm)\b")
_IN_PTX = re.compile(r"\],\s*(\d+)\s*;")


def for_phase(reporter: Reporter, phase: Awaited, *, is_stuck: bool) -> Iterator[Proposal]:
    """`is_stuck`: all that will come has. Otherwise the run ended early, so there may be more."""
    expecting = [each for each in phase.contributions if each.expects]
    if expecting and not (is_stuck and phase.arrivals < phase.count):
        boxes = [map.box_bytes for maps in reporter.record.boxes.values() for _, map in maps]
        later = [phase.brought_bytes + each for each in boxes] + [sum(boxes), 2 * phase.expected_bytes]
        own = expecting[0]
        lanes = sum(len(each.who.lanes) for each in expecting if each.node is own.node)
        old = own.expects // len(own.who.lanes)
        for total in dict.fromkeys([phase.brought_bytes, *([] if is_stuck else later)]):
            change, rest = divmod(total - phase.expected_bytes, lanes)
            if change and not rest and old + change > 0:
                caveat = "a guess that the copies are right, and the count is not"
                yield from _replacing(reporter, own.node, old, old + change, f"Expect {old + change:,} bytes", caveat)
    if phase.init is not None:
        for count in dict.fromkeys([phase.arrivals] if is_stuck else _larger_counts(reporter, phase)):
            if count not in (0, phase.count):
                caveat = "a guess that the arrivals are right, and the count is not"
                yield from _replacing(reporter, phase.init, phase.count, count, f"Count {count:,} arrivals", caveat)


def _larger_counts(reporter: Reporter, phase: Awaited) -> Iterable[int]:
    """The usual ones: every lane, warp or warpgroup of a role, with or without one lane that expects the bytes."""
    arriving = {each.node for each in phase.contributions if each.arrivals}
    lanes = 0
    for role, nodes in reporter.record.roles.items():
        lanes |= 0 if arriving.isdisjoint(nodes) else role
    everyone = reporter.kernel.program.lanes
    counts = [lanes.bit_count(), 2 * phase.count, phase.count + 1, lanes.bit_count() + 1, everyone]
    counts += [everyone // WARP, everyone // WARP - 1, everyone // WARPGROUP]
    return (count for count in counts if count > phase.count)


def _replacing(reporter: Reporter, node: Source, old: int, new: int, title: str, caveat: str) -> Iterator[Proposal]:
    """Which operand is the count shows when the edit is tried. A multiple still suits other tiles."""
    if (statement := reporter.site(node).editable) is None:
        return
    for operand in _operands(statement):
        literal = LITERAL.fullmatch(operand.text)
        if literal and int(literal[1]) != old:
            continue
        texts = [str(new) + (literal[2] if literal else "")]
        if not literal and not new % old:
            texts.insert(0, f"{new // old} * {_as_factor(operand.text)}")
        elif not literal and not old % new:
            texts.insert(0, f"{_as_factor(operand.text)} / {old // new}")
        for text in texts:
            yield Proposal(Fix(title, (Edit(operand, text),), caveat), family="count")


def _as_factor(text: str) -> str:
    is_product = not re.search(r"[-+/%<>&|^?]", re.sub(r"\([^()]*\)", "", text))
    return text if is_product else grouped(text)


def _operands(statement: Span) -> list[Span]:
    """The last two that may be numbers: the arguments of a call, or the inputs of an `asm` and a number in its text."""
    file, code = statement.file, code_of(statement.file)
    if _ASM.match(code, statement.start):
        starts = [match.end() for match in re.compile(r'"[rnl]"').finditer(file.text, statement.start, statement.end)]
        written = [Span(file, *m.span(1)) for m in _IN_PTX.finditer(file.text, statement.start, statement.end)]
    else:
        starts, written = [code.find("(", statement.start, statement.end)], []
    found = [each for at in starts if at >= 0 for each in operands_of_call(Span(file, at, at))]
    return written + [each for each in found[::-1] if each.text and "&" not in each.text][:2]

"""An `asm` statement. Barriers and waits are followed, and what other instructions compute is unknown."""

import re

from tree_sitter import Node

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import places, storage
from lanewise.frontends.cfamily.values.operands import NOTHING, Value, opaque
from lanewise.frontends.cfamily.walkers import expressions
from lanewise.frontends.cuda.ptx.inline import code_of
from lanewise.frontends.hip import barriers
from lanewise.ir.nodes import Unmodelled

_BARRIER = re.compile(r"s_barrier(_wait\b.*)?")
_LDS_WAIT = re.compile(r"s_waitcnt\b.*\blgkmcnt\((0|%\d+)\).*|s_waitcnt\s+0|s_wait_\w*dscnt\s+(0x)?0")
_IDLE = re.compile(r"s_(wait|nop|setprio|sleep|barrier_signal|clause|delay_alu|icache_inv)")
_IN_REGISTERS = re.compile(
    r"v_(?!cmpx)|ds_(b?permute|swizzle)|s_(mov|add|sub|mul|lsh|and|or|mem\w*time|getreg)(?!.*exec)"
)
_IN_BUFFERS = re.compile(r"(global|buffer|s)_(load|store|atomic|wb|inv|buffer_load)(?!.*lds)")


def lower(lo: Lowering, node: Node) -> Value:
    site, lines = lo.site(node), [line.partition(";")[0].strip() for line in code_of(lo, node).splitlines()]
    results = [(storage.pin(lo, expressions.operand(lo, each)), each) for each in _operands(node, "output_operands")]
    inputs = [storage.reusable(lo, expressions.value(lo, each)) for each in _operands(node, "input_operands")]
    computed = ""
    for line in filter(None, lines):
        name = f"the instruction `{line.split()[0]}`"
        if _BARRIER.fullmatch(line):
            barriers.wait_for_waves(lo, site)
        elif _LDS_WAIT.fullmatch(line):
            barriers.fence(lo, site)
        elif not _IDLE.match(line):
            computed = name
            if _IN_BUFFERS.match(line):
                storage.halt(lo, f"it cannot follow {name}", site)
            elif not _IN_REGISTERS.match(line):
                lo.problems.unread.setdefault(site.span, name)
                lo.out.append(Unmodelled(site=site, what=name, anything=True, reported=True))
    for place, written in results if computed else ():
        places.store(lo, place, opaque(place.type, computed, *inputs, varying=True), lo.site(written))
    return NOTHING


def _operands(node: Node, role: str) -> list[Node]:
    listed = node.child_by_field_name(role)
    return [field(item, "value") for item in listed.named_children] if listed else []

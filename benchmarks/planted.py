"""Plants faults in real kernels, behind ordinary constructs, and counts those that pass for clean.

python benchmarks/planted.py FOLDER... [--each N] [--seed S] [--list] [-j N]

Each fault hangs on inputs of its own, so the host can always bring it about. A barrier is only skipped where dropping
it outright is reported, since some are spare.
"""

import argparse
import os
import random
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from msgspec import Struct

from corpus import faults_of
from lanewise.config.resolver import Resolver
from lanewise.engine import Analysis, Engine
from lanewise.engine.status import Status
from lanewise.frontends.dispatch import HEADER_SUFFIXES, language_of
from lanewise.ir.nodes import Barrier, Space
from lanewise.ir.types import Scope
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import RULE_NAMES
from lanewise.simulate.trace import Arrival, Touch
from lanewise.source.files import FileStore
from lanewise.source.spans import Edit, Span, apply_edits
from lanewise_server.cli.discovery import Discovery

HELPERS = """
{fn} bool planted_is(int wanted) {{ if (planted_mode != wanted) return false; return planted_size > 0; }}
{fn} bool planted_switch() {{ switch (planted_mode) {{ case 1: break; case 6: return true; }} return false; }}
{fn} bool planted_late(int at) {{ bool is = false; for (int q = 0; q < 700; q++) if (q == at) is = true; return is; }}
{fn} int planted_count() {{ int n = 0; for (int q = 0; q < 12; q++) if (planted_data[q] == 7) n++; return n; }}
"""
INPUTS = {
    "cuda": "__constant__ int planted_mode, planted_size; __device__ int planted_data[1024], *planted_out;",
    "glsl": "layout(set = 7, binding = 0) uniform Planted { int planted_mode; int planted_size; };\n"
    "layout(set = 7, binding = 1) buffer PlantedData { int planted_data[]; };",
    "hlsl": "cbuffer Planted { int planted_mode; int planted_size; }; StructuredBuffer<int> planted_data;",
}
LANE = {"cuda": "threadIdx.x", "glsl": "gl_LocalInvocationIndex", "hlsl": "WaveGetLaneIndex()"}
CONSTRUCTS = {
    "a mode": "planted_mode == 3",
    "a flag": "(planted_mode & 24) == 8",
    "a range": "planted_size > 40 && planted_size < 44",
    "a ragged size": "planted_size % 16 == 5",
    "two arguments": "planted_mode == 2 && planted_size < planted_mode * 8",
    "a helper": "planted_is(5)",
    "a switch": "planted_switch()",
    "a long loop": "planted_late(699)",
    "data": "planted_data[3] < 0",
    "a count of data": "planted_count() > 10",
}
OWN_CONSTRUCTS = {"cuda": {"a null pointer": "planted_out == nullptr"}}


class Plant(Struct, frozen=True):
    fault: str
    construct: str
    edit: Edit
    control: Edit | None = None  # Must be reported, for this to be a fault.


class Outcome(Struct, frozen=True):
    fault: str
    construct: str
    place: str
    verdict: str  # "found", "not checked" or "missed".


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--each", type=int, default=3, metavar="N", help="faults for each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--list", action="store_true", help="name each fault that was not found")
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="files at once (default: one a core)")
    arguments = parser.parse_args()
    discovery = Discovery(Resolver(FileStore(), RULE_NAMES))
    paths = sorted(path for folder in arguments.folders for path in discovery.walk(os.path.abspath(folder)))
    paths = [path for path in paths if not path.lower().endswith(tuple(HEADER_SUFFIXES))]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = [
            each for some in pool.map(partial(plant_in, arguments.each, arguments.seed), paths) for each in some
        ]
    print("| Fault or construct | Planted | Found | Missed, in a kernel not `checked` | Missed |\n|---|" + "---:|" * 4)
    for name in (*sorted({each.fault for each in outcomes}), *sorted({each.construct for each in outcomes}), "All"):
        counts = Counter(each.verdict for each in outcomes if name in (each.fault, each.construct, "All"))
        print(f"| {name} | {counts.total()} | {counts['found']} | {counts['not checked']} | {counts['missed']} |")
    for each in outcomes if arguments.list else ():
        if each.verdict != "found":
            print(f"{each.verdict}: {each.place}: {each.fault}, behind {each.construct}")


def plant_in(most: int, seed: int, path: str) -> list[Outcome]:
    files = FileStore()
    settings = Resolver(files, RULE_NAMES).resolve(path).settings
    analysis = Engine(files).analyse(path, settings)
    if faults_of(analysis) or not analysis.kernels:
        return []
    rng = random.Random(f"{seed} {os.path.basename(path)}")
    language = (language_of(path, analysis.file.text) or "").replace("slang", "hlsl")

    def with_edit(edit: Edit) -> Analysis:
        return Engine(files.with_text(edited(analysis, language, edit))).analyse(path, settings)

    plants = {
        (each.fault, each.edit.span.key): each
        for kernel in analysis.kernels
        for each in plants_in(kernel, language, rng)
    }
    outcomes: list[Outcome] = []
    for plant in rng.sample(list(plants.values()), min(len(plants), 2 * most)):
        if len(outcomes) < most and (plant.control is None or faults_of(with_edit(plant.control))):
            span, planted = plant.edit.span, with_edit(plant.edit)
            verdict = (
                "found" if faults_of(planted) else "missed" if is_checked(analysis, planted, span) else "not checked"
            )
            outcomes.append(
                Outcome(plant.fault, plant.construct, f"{os.path.relpath(span.file.path)}:{span.line}", verdict)
            )
    return outcomes


def plants_in(kernel: Kernel, language: str, rng: random.Random) -> Iterator[Plant]:
    constructs = [*CONSTRUCTS.items(), *OWN_CONSTRUCTS.get(language, {}).items()]
    for event in kernel.events:
        construct, test = rng.choice(constructs)
        if isinstance(event, Arrival) and event.mask == 1 and (span := call_of(event.node)):
            call, lane = span.text.rstrip(";"), LANE[language]
            yield Plant("a skipped barrier", construct, Edit(span, f"if (!({test})) {call};"), Edit(span, ";"))
            if kernel.program.workgroup_size[0] >= 8:
                some = [(construct, f"{test} && {lane} < 4")] * 3 + [
                    ("each lane's own data", f"planted_data[{lane}] > 0")
                ]
                construct, test = rng.choice(some)
                yield Plant("a divergent barrier", construct, Edit(span, f"if ({test}) {call};\n{call};"))
        elif isinstance(event, Touch) and (span := first_index(event)):
            yield Plant("an overrun", construct, Edit(span, f"({span.text}) + ({test} ? {event.region.size} : 0)"))


def first_index(touch: Touch) -> Span | None:
    is_judged = touch.region.space is Space.SHARED and touch.region.size and not touch.assumed
    return touch.node.indices[0].editable if is_judged and touch.node.indices else None


def call_of(barrier: Barrier) -> Span | None:
    """A workgroup barrier that is a statement of its own."""
    context = barrier.context
    span = context.site.editable if context and context.in_braces and barrier.waits is Scope.WORKGROUP else None
    return span if span and re.fullmatch(r"[\w.:]+\(\w*\);", span.text) else None


def edited(analysis: Analysis, language: str, edit: Edit) -> dict[str, str]:
    """The texts with the edit, and with the planted inputs declared after the main file's `#version`."""
    main, file = analysis.file, edit.span.file
    texts = {main.path: main.text, file.path: apply_edits(file.text, [edit])}
    version = re.search(r"^\s*#\s*version.*\n", texts[main.path], re.MULTILINE)
    at, helpers = version.end() if version else 0, HELPERS.format(fn="__device__" if language == "cuda" else "")
    texts[main.path] = f"{texts[main.path][:at]}{INPUTS[language]}{helpers}{texts[main.path][at:]}"
    return texts


def is_checked(before: Analysis, after: Analysis, span: Span) -> bool:
    """Whether a kernel that ran the planted line now claims to be checked."""
    names = {
        kernel.program.name
        for kernel in before.kernels
        if any(each.node.site.span.line == span.line for each in kernel.events if isinstance(each, Arrival | Touch))
    }
    return any(row.status is Status.CHECKED and row.name in names for row in after.statuses)


if __name__ == "__main__":
    main()

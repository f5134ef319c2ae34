"""Counts the kernels that the emulator runs to the end, and ranks what stops the rest.

python benchmarks/emulated.py FOLDER... [--list]

Each definition that the quick run could run gets two workgroups, with the quick run's round values for its arguments.
"""

import argparse
import os
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from msgspec.structs import replace

from lanewise.config.resolver import Resolver
from lanewise.emulate.faults import Tainted
from lanewise.emulate.launch import emulate
from lanewise.emulate.setups import Setup
from lanewise.emulate.shadows import Flaw
from lanewise.engine import Engine
from lanewise.explore import sizes
from lanewise.frontends.dispatch import HEADER_SUFFIXES
from lanewise.ir.build import ONE
from lanewise.ir.launch import Launch
from lanewise.ir.nodes import Argument, Const
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.registry import RULE_NAMES
from lanewise.source.files import FileStore
from lanewise_server.cli.discovery import Discovery

STEPS = 1_000_000
LACKING = "a macro, a header or a setting is missing, or some of its source could not be read"
COMPUTED = "runs to the end, and computes all that it stores"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--list", action="store_true", help="name each kernel that is not computed")
    arguments = parser.parse_args()
    found = (
        path
        for each in arguments.folders
        for path in Discovery(Resolver(FileStore(), RULE_NAMES)).walk(os.path.abspath(each))
    )
    paths = sorted(path for path in found if not path.lower().endswith(tuple(HEADER_SUFFIXES)))
    with ProcessPoolExecutor() as pool:
        endings = {place: ending for results in pool.map(measure, paths) for place, ending in results.items()}
    if arguments.list:
        print(*(f"{place}: {ending}" for place, ending in endings.items() if ending != COMPUTED), sep="\n")
    ended = sum(ending.startswith("runs to the end") for ending in endings.values())
    print(f"{ended} of {len(endings)} kernels run to the end\n\n| Outcome | Kernels |\n|---|---:|")
    for ending, count in Counter(re.sub("`.*?`", "...", each) for each in endings.values()).most_common(25):
        print(f"| {ending} | {count} |")


def measure(path: str) -> dict[str, str]:
    files = FileStore()
    analysis = Engine(files).begin(path, Resolver(files, RULE_NAMES).resolve(path).settings[:1])
    spans = ((kernel.program.site.span, kernel) for kernel in analysis.kernels[::-1] if kernel.simulation.runs)
    firsts = {f"{os.path.relpath(span.file.path)}:{span.line}": kernel for span, kernel in spans}
    lacking = {each.program for variant in analysis.variants for each in variant.translation.entries if each.reasons}
    endings = ((place, kernel, ending_of(kernel)) for place, kernel in firsts.items())
    return {
        place: LACKING if each != COMPUTED and kernel.program in lacking else each for place, kernel, each in endings
    }


def ending_of(kernel: Kernel) -> str:
    runner, old = kernel.simulation.runner, kernel.program
    assert runner is not None
    first, *others = old.grid
    grid = Const(first or 2), *[Const(size) if size else ONE for size in others]
    program = replace(old, launch=Launch(grid=grid))
    given = {source.name: value for source, value in runner.base.chosen.items() if isinstance(value, int)}
    names = (node.name for node in kernel.dataflow.nodes if isinstance(node, Argument))
    values = next(sizes.choices(program))[0].arguments | dict.fromkeys(names, runner.base.size) | given
    outcome = emulate(Setup(program, values), STEPS, only=[(x, 0, 0) for x in range(min(first or 2, 2))])
    if outcome.stop:
        return f"stops: {outcome.stop.why}"
    unknown = (each.doubt for each in outcome.faults if isinstance(each, Tainted) and each.doubt.flaw <= Flaw.OPEN)
    return next((f"runs to the end, but stores what depends on {each.cause}" for each in unknown), COMPUTED)


if __name__ == "__main__":
    main()

"""A value that the build or the host supplies is needed to check this kernel.

## Why it matters
Real shaders get their types from `-D`, their tile sizes from specialization constants whose defaults are placeholders,
and their workgroup size from the host. Faults found with made-up values would be noise, so we say once what to supply:
on the command line (`-D`, `-I`, `--set`, `--workgroup-size`), in `lanewise.toml`, or in a comment.

## Example
```glsl
#version 450
layout(local_size_x_id = 0) in;
shared uint values[64];
void main() {
    values[gl_LocalInvocationIndex] = 0;
}
```
Give the value:
```glsl
#version 450
// lanewise: set 0=64
layout(local_size_x_id = 0) in;
shared uint values[64];
void main() {
    values[gl_LocalInvocationIndex] = 0;
}
```

## Limits
A default counts as a placeholder if it gives a matrix that no known device has, an empty array, or a workgroup of one
lane. The kernel is then not run. A default of 0, or an undefined macro, is asked for where it turns off a loop or all
shared memory; the rest of the kernel is checked. So is the arm of an `#if` chain that takes none, if all its arms use a
shared array, or one does and nothing else writes that array.

A CUDA block, a template argument, a header's folder, or a macro that sizes shared arrays may be inferred: the hint
then gives the value, the kernel is `partial`, and no error rests on it.

## Source
The Vulkan specification, "Specialization Constants".
"""

from collections.abc import Iterator

from lanewise.explore.coverage import Simulation
from lanewise.findings import Finding, Missing, Related
from lanewise.hardware.shapes import describe, supported_anywhere
from lanewise.ir.nodes import Binary, Const, Do, Expr, Loop, Operation
from lanewise.ir.operations import MatrixDeclared
from lanewise.ir.sites import Site
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import plural

RULE = "needs-configuration"


def check(kernel: Kernel) -> Iterator[Finding]:
    yield from _loose_addresses(kernel.simulation)
    if kernel.program.zero_defaults(kernel.program.defaults):
        yield from _loops_without_trips(kernel)


def _loops_without_trips(kernel: Kernel) -> Iterator[Finding]:
    program = kernel.program
    tests = [(each.test, each.defaults) for each in program.dropped if each.test is not None]
    for node in kernel.dataflow.nodes:
        if isinstance(node, Loop) and node.test_first and (bound := _bound(node.condition)) and bound.value == 0:
            tests.append((node.site or program.site, bound.defaults))
    for site, defaults in tests:
        if names := program.zero_defaults(defaults):
            message = f"The default of {_listed(names)} is 0, which turns off this loop. {_how(names)}"
            yield graded(RULE, message, site.span, [Notice()], missing=(Missing("set", name) for name in names))


def _bound(condition: Expr) -> Const | None:
    match condition.result if isinstance(condition, Do) else condition:
        case Binary("<", _, _, Const() as bound) | Binary(">", _, Const() as bound):
            return bound
    return None


def _loose_addresses(simulation: Simulation) -> Iterator[Finding]:
    loose = {
        node: why.arguments
        for node in simulation.shared_accesses
        if (why := simulation.unresolved.get(node)) and why.arguments
    }
    if loose:
        names = sorted({name for arguments in loose.values() for name in arguments})
        first, *others = dict.fromkeys(node.site.span for node in loose)
        message = f"This shared address depends on {_listed(names)}, so it was not checked. {_how(names)}"
        related = tuple(Related(span, "so does this one") for span in others)
        yield graded(RULE, message, first, [Notice()], related=related, missing=(Missing("set", n) for n in names))


def placeholders(outline: Simulation) -> Finding | None:
    """Asks for the constants whose defaults plainly stand in for real values. The kernel is then not simulated."""
    program = outline.program
    signs: dict[str, tuple[Site | None, frozenset[str]]] = {}
    if program.lanes <= 1 and program.workgroup_size_defaults:
        signs[f"a workgroup of {plural(program.lanes, 'lane')}"] = (None, program.workgroup_size_defaults)
    for region in program.memory.shared:
        if region.size == 0 and region.defaults and any(node.region is region for node in outline.shared_accesses):
            signs[f"an empty `{region.name}`"] = (region.site, region.defaults)
    for node in outline.live:
        if isinstance(node, Operation) and isinstance(node.subject, MatrixDeclared):
            matrix = node.subject.matrix
            if matrix.defaults and not supported_anywhere(matrix):
                signs[f"a {describe(matrix)}, which no known device has"] = (node.site, matrix.defaults)
    if not signs:
        return None
    plain = {name for _, defaults in signs.values() for name in defaults}
    names = [*sorted(plain), *sorted(name for name in program.defaults if name not in plain)]
    site = next((program.defaults[name][0] for name in names if name in program.defaults), program.site)
    doubt = "defaults of {} look like placeholders: they give"
    if len(plain) == 1:
        doubt = "default of {} looks like a placeholder: it gives"
    message = (
        f"The {doubt.format(_listed(sorted(plain)))} {next(iter(signs))}. Nothing was checked. {_how(sorted(plain))}"
    )
    return graded(
        RULE,
        message,
        site.span,
        [Notice()],
        related=(Related(where.span, sign) for sign, (where, _) in signs.items() if where),
        missing=tuple(Missing("set", name, str(program.defaults.get(name, (0, ""))[1])) for name in names),
    )


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _how(names: list[str]) -> str:
    return (
        f"Give the host's value{'s' * (len(names) > 1)} with `--set {names[0]}=...`, or under `set` in lanewise.toml."
    )

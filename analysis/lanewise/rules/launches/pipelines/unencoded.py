"""Asks for the tensor maps that a kernel copies through, where their host is not in sight."""

from lanewise.findings import Finding, Missing
from lanewise.ir import nodes as ir
from lanewise.ir.pipelines import TensorCopy
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel

_SIDES = "CUBES", "BLOCKS", "PLANES", "ROWS", "COLUMNS"


def request(kernel: Kernel) -> Finding | None:
    program, ranks = kernel.program, dict[ir.Region, int]()
    for node in kernel.dataflow.nodes:
        if isinstance(node, ir.Computed) and isinstance(node.function, TensorCopy):
            _, handle, corner, *_ = node.operands
            for source in kernel.dataflow.sources([handle]):
                address = source.value if isinstance(source, ir.Const) else None
                region = program.memory.find(address) if isinstance(address, int) else None
                if region and region.base == address and region not in program.launch.maps:
                    ranks.setdefault(region, len(getattr(corner, "items", getattr(corner, "value", ()))))
    if not ranks:
        return None
    forms = {region.name: f"{','.join(_SIDES[-rank:])}:TYPE:SWIZZLE" for region, rank in ranks.items()}
    first, names = next(iter(forms)), ", ".join(f"`{name}`" for name in forms)
    message = (
        f"The synchronisation of `{program.name}` was not checked, since nothing here encodes {names}. Give each map's"
        f" box, element and swizzle with --tensor-map, as `{first}={forms[first]}`."
    )
    note = "The box, outermost first; the element; none, 32B, 64B or 128B."
    missing = (
        Missing("tensor-map", name, form, note, kernel=program.name.partition("<")[0]) for name, form in forms.items()
    )
    return graded("needs-configuration", message, program.site.span, [Notice()], missing=missing)

"""`uninitialized-read`, for what nothing wrote and that ends up in a buffer."""

from collections.abc import Iterator

from lanewise.emulate.faults import Tainted
from lanewise.emulate.shadows import Flaw
from lanewise.findings import Finding, Related
from lanewise.ir.layout import innermost
from lanewise.ir.nodes import Access, Assign, Declare
from lanewise.ir.types import Matrix
from lanewise.rules.core.circumstances import fault
from lanewise.rules.core.grading import Avoidable, one_for_each_cause
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.trials import Trial
from lanewise.rules.evidence.products import never_written
from lanewise.rules.launches.grounds import is_steered_by_data, premises_of

RULE = "uninitialized-read"


def in_launch(kernel: Kernel, trial: Trial) -> Iterator[Finding]:
    if trial.outcome and trial.outcome.pipeline and trial.outcome.pipeline.is_faulty:
        return
    unwritten = (each for each in trial.faults(Tainted) if each.doubt.flaw is Flaw.UNWRITTEN)
    yield from one_for_each_cause(found for each in unwritten for found in _findings(kernel, trial, each))


def _findings(kernel: Kernel, trial: Trial, tainted: Tainted) -> Iterator[tuple[object, Finding]]:
    source, store, place = tainted.doubt.node, tainted.node, trial.place(tainted.region, tainted.offset)
    premises = premises_of(kernel, trial, [store])
    if isinstance(source, Access):
        accesses = (each for each in kernel.dataflow.nodes if isinstance(each, Access) and each.kind != "load")
        fillers = [each for each in accesses if source.region is None or each.region in (source.region, None)]
        if not is_steered_by_data(kernel, trial, source, store, *fillers):
            array = f"`{source.region.name}`" if source.region else "shared memory"
            message = f"Nothing wrote part of {array} that this reads, and it reaches {place}.{trial.sizes()}"
            related = [Related(store.site.span, f"{place} is written here")]
            yield source.region, fault(kernel, RULE, message, [source], premises, related=related)
    elif isinstance(source, Declare) and source.variable not in kernel.once(never_written):
        writes = [each for each in kernel.dataflow.writes[source.variable] if isinstance(each, Assign)]
        formula = kernel.program.launch.formula
        is_output = formula is not None and formula.output.view in (
            each.view for each in trial.views_of(tainted.region)
        )
        if not is_output and not isinstance(innermost(source.variable.type), Matrix):
            premises.append(Avoidable("The host may well ignore that part."))
        if not is_steered_by_data(kernel, trial, store, *writes):
            message = f"What this stores in {place} comes from a part of {tainted.doubt.cause} that nothing wrote."
            yield source, fault(kernel, RULE, message + trial.sizes(), [store], premises)

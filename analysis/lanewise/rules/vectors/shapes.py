"""Lengths and component types of cooperative vectors."""

from collections.abc import Iterator

from msgspec.structs import astuple

from lanewise.findings import Finding
from lanewise.ir.types import Scalar
from lanewise.ir.vectors import Combination, CooperativeVector, Demands, OuterProduct, Product, VectorOp, VectorSum
from lanewise.rules.core.grading import Notice, graded
from lanewise.rules.core.kernel import Kernel
from lanewise.rules.core.wording import sentence
from lanewise.rules.vectors.uses import Use, uses

PACKED = 4


def matrix_type_mismatch(kernel: Kernel) -> Iterator[Finding]:
    for use in uses(kernel):
        if use.subject.api.demands is not None and (problems := list(_mismatches(use.subject))):
            yield _finding(use, "matrix-type-mismatch", problems)


def unsupported_shape(kernel: Kernel) -> Iterator[Finding]:
    for use in uses(kernel):
        subject, demands = use.subject, use.subject.api.demands
        if demands is None or any(_mismatches(subject)):
            continue
        if problems := list(_excesses(use, demands)):
            yield _finding(use, "unsupported-shape", problems)
        elif isinstance(subject, Product) and not _is_guaranteed(_combination(subject), demands):
            message = (
                f"{demands.source} does not guarantee a product of {_words(_combination(subject))}. "
                "The host has to ask whether the device has it."
            )
            yield graded("unsupported-shape", message, use.node.site.span, [Notice()])


def _finding(use: Use, rule: str, problems: list[str]) -> Finding:
    return graded(rule, f"{sentence('; '.join(problems))}.", use.node.site.span, use.premises)


def _mismatches(subject: VectorOp) -> Iterator[str]:
    if isinstance(subject, VectorSum):
        return
    weights = subject.weights
    if weights.interpretation is not None and weights.interpretation.packed:
        yield "a matrix cannot have a packed type"
    if isinstance(subject, OuterProduct):
        left, right = subject.left.component, subject.right.component
        if left is not None and right is not None and left != right:
            yield f"the vectors have different components, {left.name} and {right.name}"
        yield from _length("the first vector", subject.left.length, weights.rows, "rows")
        yield from _length("the second vector", subject.right.length, weights.columns, "columns")
        return
    if subject.bias is not None and subject.bias.interpretation is not None and subject.bias.interpretation.packed:
        yield "a bias cannot have a packed type"
    yield from _length("the result", subject.result.length, weights.rows, "rows")
    yield from _length("the bias", subject.bias_length, weights.rows, "rows")
    if subject.interpretation is not None and subject.interpretation.packed:
        yield from _packed_input(subject.input, weights.columns)
    elif subject.interpretation is not None:
        yield from _length("the input", subject.input.length, weights.columns, "columns")


def _length(what: str, length: int | None, wanted: int | None, side: str) -> Iterator[str]:
    if length is not None and wanted is not None and length != wanted:
        yield f"{what} has {length} components, but the matrix has {wanted} {side}"


def _packed_input(vector: CooperativeVector, columns: int | None) -> Iterator[str]:
    component = vector.component
    if component is not None and (component.bits != 32 or component.kind == "float"):
        yield f"a packed input is a vector of 32-bit words, not of {component.name}"
    elif vector.length is not None and columns is not None and vector.length != (words := -(-columns // PACKED)):
        yield f"the packed input has {vector.length} words, but the matrix's {columns} columns take {words}"


def _excesses(use: Use, demands: Demands) -> Iterator[str]:
    subject = use.subject
    if isinstance(subject, Product):
        vectors = [subject.input, subject.result]
        yield from _outside("a product's result", subject.result.component, demands.results, demands)
        columns, allowed = subject.weights.columns, demands.columns
        if columns is not None and allowed is not None and columns not in allowed:
            yield f"the matrix has {columns} columns; {demands.source} takes {allowed[0]} to {allowed[-1]}"
    elif isinstance(subject, OuterProduct):
        vectors = [subject.left, subject.right]
        yield from _outside("an outer product's input", subject.left.component, demands.outer_product_inputs, demands)
        yield from _outside("the accumulated matrix", subject.weights.component, demands.sums, demands)
    else:
        vectors = [subject.vector]
        yield from _outside("the accumulated vector", subject.vector.component, demands.sums, demands)
    longest = max(vector.length or 0 for vector in vectors)
    if demands.max_length is not None and longest > demands.max_length:
        yield f"a vector has {longest:,} components; {demands.source} takes at most {demands.max_length:,}"


def _outside(what: str, found: Scalar | None, allowed: tuple[Scalar, ...], demands: Demands) -> Iterator[str]:
    if found is not None and allowed and found not in allowed:
        yield f"{what} is {found.name}; {demands.source} takes only {' or '.join(each.name for each in allowed)}"


def _combination(product: Product) -> Combination:
    return Combination(
        product.input.component,
        product.interpretation,
        product.weights.component,
        product.bias.component if product.bias else None,
        product.result.component,
    )


def _is_guaranteed(found: Combination, demands: Demands) -> bool:
    return any(
        all(None in pair or pair[0] == pair[1] for pair in zip(astuple(found), astuple(each), strict=True))
        for each in demands.guaranteed
    )


def _words(combination: Combination) -> str:
    patterns = "{} input", "read as {}", "{} matrix", "{} bias", "{} result"
    return ", ".join(each.format(part.name) for each, part in zip(patterns, astuple(combination), strict=True) if part)

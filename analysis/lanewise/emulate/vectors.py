"""The product of a matrix and each lane's own vector."""

from collections.abc import Callable

import numpy as np

from lanewise.emulate.matrices import multiplied
from lanewise.emulate.numbers import Value, parts, rearranged, stack, unstack
from lanewise.emulate.shadows import Shadow
from lanewise.ir.functions import VectorProduct
from lanewise.ir.nodes import Computed
from lanewise.ir.types import Vector


def product(shadow: Shadow, node: Computed, function: VectorProduct) -> Callable[..., Value]:
    result, (weight, *types) = node.type, function.types
    assert isinstance(result, Vector)
    counts = function.columns, result.count
    count, length = counts if function.column_major else counts[::-1]

    def run(lines: Value, *vectors: Value) -> Value:
        numbers = stack([number for line in parts(lines, count) for number in parts(line, length)], weight)
        matrix = rearranged(numbers, lambda flat: flat.reshape(*flat.shape[:2], count, length))
        matrix = rearranged(matrix, np.matrix_transpose) if function.column_major else matrix
        stacked = map(stack, map(parts, vectors, counts), types)
        columns = [rearranged(each, lambda flat: flat[..., None]) for each in stacked]
        return unstack(rearranged(multiplied(shadow, [matrix, *columns], result.element), lambda all: all[..., 0]))

    return run

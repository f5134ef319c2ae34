"""What the rules about alignment, layouts, types and shapes say of cooperative vectors."""

from lanewise.rules.vectors.alignment import misaligned_access
from lanewise.rules.vectors.layouts import invalid_matrix_layout
from lanewise.rules.vectors.shapes import matrix_type_mismatch, unsupported_shape

CHECKS = {
    "misaligned-access": misaligned_access,
    "invalid-matrix-layout": invalid_matrix_layout,
    "matrix-type-mismatch": matrix_type_mismatch,
    "unsupported-shape": unsupported_shape,
}

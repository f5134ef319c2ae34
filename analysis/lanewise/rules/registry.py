"""The rules by name."""

COST_RULES = ("bank-conflict", "uncoalesced-access")
COVERAGE_RULES = ("needs-configuration", "incomplete-analysis")
# Their findings come from a front end or from the engine, not from a kernel.
PAGE_ONLY_RULES = ("invalid-ptx", "invalid-spirv", "renamed-spirv-name", "unused-setting", "unused-suppression")
PIPELINE_RULES = ("deadlock", "barrier-protocol", "missing-proxy-fence", "scrambled-tile")
LAUNCH_RULES = (
    "wrong-result",
    "unwritten-output",
    "global-race",
    "index-overflow",
    *PIPELINE_RULES,
)  # See `dispatch.launches`.
TENSOR_MAP_RULE = "invalid-tensor-map"
VECTOR_LAYOUT_RULE = "coopvec-non-optimal-matrix-layout"
RULE_NAMES = (
    "out-of-bounds",
    "misaligned-access",
    "overlapping-store",
    "uninitialized-read",
    "missing-barrier",
    "missing-async-wait",
    "divergent-barrier",
    "divergent-matrix-op",
    "matrix-type-mismatch",
    "invalid-address-space",
    "unsupported-shape",
    "unsupported-instruction",
    "workgroup-size",
    "shared-memory-limit",
    "invalid-matrix-layout",
    "discarded-result",
    "division-by-zero",
    "endless-loop",
    *LAUNCH_RULES,
    TENSOR_MAP_RULE,
    *COST_RULES,
    VECTOR_LAYOUT_RULE,
    *COVERAGE_RULES,
    *PAGE_ONLY_RULES,
)
# For an edit's first findings: one run cannot say what is left unchecked, nor a part of a program what is never used.
FIRST_RULES = tuple(name for name in RULE_NAMES if name not in (*COVERAGE_RULES, "discarded-result"))

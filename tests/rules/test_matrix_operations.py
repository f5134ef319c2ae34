from support import check, fix, glsl


def test_only_a_subgroup_matrix_may_take_its_offset_from_the_subgroup():
    check(glsl(64, """
        void main() {
            SUMS m;
            coopmat<float, gl_ScopeWorkgroup, 32, 32, gl_MatrixUseAccumulator> w;
            coopMatLoad(m, data, p.n + gl_SubgroupID * 256, 16, ROWS);
            coopMatLoad(w, data, gl_SubgroupID * 256, 32, ROWS); // error divergent-matrix-op: lane 32 passes 256
        }"""))  # fmt: skip


def test_lanes_that_skip_several_operations_are_one_finding():
    check(glsl(64, """
        void main() {
            SUMS m = SUMS(0.0);
            if (gl_SubgroupID == 1) coopMatLoad(m, data, 0, 16, ROWS);
            if (tid < 16) {
                m = m + m; // error divergent-matrix-op: lane 16 does not
                coopMatStore(m, data, 0, 16, ROWS);
            }
            if (tid < 16) m[0] = 1.0;
        }"""))  # fmt: skip


def test_a_fill_value_must_be_uniform():
    check(glsl(32, """
        void main() {
            SUMS a = SUMS(p.scale), b = SUMS(data[tid]);
            SUMS c = SUMS(tid); // error divergent-matrix-op
        }"""))  # fmt: skip


def test_reductions_and_transposes_keep_their_shapes():
    check(glsl(32, """
        float add(const in float a, const in float b) { return a + b; }
        void main() {
            SUMS m = SUMS(0.0), r;
            coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> narrow;
            coopMatReduceNV(narrow, m, gl_CooperativeMatrixReduceRowNV, add);
            coopMatReduceNV(narrow, m, gl_CooperativeMatrixReduceColumnNV, add); // error matrix-type-mismatch: 16 col
            coopMatReduceNV(r, m, gl_CooperativeMatrixReduce2x2NV, add); // error matrix-type-mismatch: is 8x8
            coopMatTransposeNV(r, m); // error matrix-type-mismatch: cannot turn use accumulator
        }"""))  # fmt: skip


def test_a_dropped_layout_is_assigned_back():
    source = glsl(32, """
        void main() {
            tensorLayoutNV<2> t = createTensorLayoutNV(2);
            setTensorLayoutDimensionNV(t, 64, 64); // error discarded-result
        }""")  # fmt: skip
    check(source)
    assert "t = setTensorLayoutDimensionNV" in fix(source)[1]


def test_placeholder_shapes_ask_for_values_and_give_no_faults():
    analysis = check(glsl(32, """
        layout(constant_id = 0) const uint M = 1; // hint needs-configuration: `M`
        shared float16_t s[4];
        void main() {
            TILE(M, 16) m;
            coopMatLoad(m, s, 0, 16, ROWS);
        }"""))  # fmt: skip
    assert (analysis.resolved, analysis.accesses) == (0, 1)
    assert [missing.name for missing in analysis.findings[0].missing] == ["M"]

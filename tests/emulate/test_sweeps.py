"""A loop whose trips are run at once gives the very numbers that it does trip by trip."""

import numpy as np
import pytest

import lanewise
from lanewise.emulate import sweeps

KERNEL = """
__global__ void kernel(const float* in, float* out) {{
    __shared__ float tile[32][32];
    const int t = threadIdx.x;
    float r[16], s = in[t];
    int i = 0, n = t;
    for (int k = 0; k < 16; k++) r[k] = k - t;
    float* own = tile[t];
    for (int k = 0; k != 32; k++) own[k] = in[k + t];
    if (t % 3) {{ {} }}
    for (int k = 0; k != 16; k++) out[t * 18 + k] += r[k] + own[k] * own[k + 16];
    out[t * 18 + 16] = s;
    out[t * 18 + 17] = i + n;
}}
"""
AT_ONCE = [
    "for (i = 0; i < 16; i++) s += in[i];",
    "for (int k = 0; k < 16; k++) s += r[k] * in[t + k];",
    "for (int k = 1; k < 30; k += 3) { const float x = in[k]; s = fmaf(x, x, s); n ^= k * t; }",
    "for (int k = 0; k < 16; k++) s = in[k] - s;",
    "for (int k = 2; k < 14; k++) r[k] = r[k] * s + expf(in[k * 2]);",
    "for (int k = 0; k < 16; k++) r[15 - k] += in[t];",
    "for (int k = 0; k < 16; k++) { own[k] = expf(own[k] - in[t]); s += own[k]; }",
    "for (int k = 0; k < 16; k++) { float x = in[k + t]; x *= x; if (x > s) s = x; }",
    "for (int k = 0; k < 16; k++) out[t * 18 + k] += in[k];",
    "for (int k = 0; k < 16; k++) { float d = t; for (int j = 0; j < 9; j++) d += r[j] * in[j + k]; own[k] = d; }",
]
TRIP_BY_TRIP = [
    "for (int k = 1; k < 16; k++) r[k] += r[k - 1];",
    "for (int k = 0; k < 16; k++) r[k / 2] += in[k];",
    "for (int k = 0; k < 16; k++) { r[k] = in[k]; s += r[k]; }",
    "for (int k = 0; k < 16; k++) { s += in[k]; r[k] = s; }",
    "for (int k = 0; k < 16; k++) s += s * in[k];",
    "for (int k = 0; k < 16; k++) s += r[(k + t) % 16];",
    "for (int k = 0; k < t; k++) s += in[k];",
    "for (int k = 0; k < n; k++) n -= 1;",
    "for (int k = 1; k < 16; k++) own[k] += own[k - 1];",
    "for (int k = 0; k < 16; k++) own[k / 2] += in[k];",
    "for (int k = 0; k < 16; k++) { s += own[3]; own[k] = k; }",
    "for (int k = 0; k < 16; k++) own[k] = in[own[k] > 0];",
    "for (int k = 0; k < 16; k++) { float d = 0; for (int j = 0; j < 4; j++) d += own[j]; own[k] = d; }",
    "for (int k = 0; k < 16; k++) for (int j = 0; j < 4; j++) s = s * in[j] + k;",
    "for (int k = 0; k < 16; k++) if (in[k] > s) { s = in[k]; n = k; }",
]


@pytest.mark.parametrize("loop", AT_ONCE + TRIP_BY_TRIP)
def test_a_sweep_changes_no_number(loop, tmp_path, monkeypatch):
    (path := tmp_path / "kernel.cu").write_text(KERNEL.format(loop))
    args = {"in": np.random.default_rng(0).standard_normal(64, np.float32), "out": np.zeros((32, 18), np.float32)}
    run, swept = sweeps.Sweep.run, []
    monkeypatch.setattr(sweeps.Sweep, "run", lambda sweep: run(sweep) and not swept.append(sweep.outer))
    quick = lanewise.run(path, grid=1, workgroup_size=32, args=args)["out"]
    assert swept.count(None) == (loop in AT_ONCE)
    monkeypatch.setattr(sweeps, "MOST_LANES", 0)
    assert (quick == lanewise.run(path, grid=1, workgroup_size=32, args=args)["out"]).all()

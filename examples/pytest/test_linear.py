"""Holds a CUDA kernel to NumPy, with no GPU: `pytest examples/pytest`."""

from pathlib import Path

import numpy as np
import pytest

import lanewise

KERNEL = Path(__file__).with_name("linear.cu")


def launch(m, n, k):
    random = np.random.default_rng(0)
    x, w = (random.standard_normal((rows, k)).astype(np.float16) for rows in (m, n))
    args = {"X": x, "W": w, "Y": np.zeros((m, n), np.float32), "N": n, "K": k, "scale": 0.125}
    return lanewise.run(KERNEL, grid=((n + 15) // 16, (m + 15) // 16), workgroup_size=32, args=args)


@pytest.mark.parametrize(("m", "n", "k"), [(16, 16, 16), (128, 48, 96)])
def test_it_agrees_with_numpy(m, n, k):
    out = launch(m, n, k)
    expected = np.maximum(0.125 * out["X"].astype(float) @ out["W"].astype(float).T, 0)
    np.testing.assert_allclose(out["Y"], expected, atol=1e-5)


def test_it_has_no_guard_for_ragged_rows():
    with pytest.raises(lanewise.KernelFault, match="out-of-bounds"):
        launch(20, 16, 16)

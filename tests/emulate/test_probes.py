"""CUDA's intrinsics and PTX, against what a GPU wrote for the same kernels: see scripts/record_probes.py."""

import re
from pathlib import Path

import numpy as np
import pytest

import lanewise

FOLDER = Path(__file__).with_name("probes")
PROBES = {
    name: (path, int(lanes))
    for path in sorted(FOLDER.glob("*.cu"))
    for name, lanes in re.findall(r"PROBE\((\w+), (\d+)\)", path.read_text())
}


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_writes_what_it_did_on_a_gpu(name):
    path, lanes = PROBES[name]
    with np.load(FOLDER / "recorded.npz") as recorded:
        inputs = {each: recorded[each] for each in ("words", "floats")}
        exact, near = recorded[f"{name}.exact"], recorded[f"{name}.near"]
    outputs = {"exact": np.zeros_like(exact), "near": np.zeros_like(near), "lines": np.zeros(len(exact), np.int32)}
    out = lanewise.run(path, kernel=name, grid=1, workgroup_size=lanes, args=inputs | outputs)
    # The 16-bit functions and `tanh.approx` are good to about 11 bits.
    is_wrong = (out["exact"] != exact) | ~np.isclose(out["near"], near, rtol=2e-3, atol=2e-6)
    wrong = [
        f"{path.name}:{out['lines'][row]} row {row} lane {lane}: {out['exact'][row, lane]:#x} and"
        f" {out['near'][row, lane]}, for {exact[row, lane]:#x} and {near[row, lane]}"
        for row in np.flatnonzero(is_wrong.any(1))
        for lane in [is_wrong[row].argmax()]
    ]
    assert not wrong, "\n".join(wrong)
    assert out["lines"].all()

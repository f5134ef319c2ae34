"""Runs the probes of tests/emulate/probes on a GPU, and records what they write. It needs nvcc, CuPy and sm_90.

python scripts/record_probes.py [FOLDER]
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

MOST_ROWS = 256
EDGES = [0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 3e-8, 6e-8, -1e-5, 0.001, 0.5, -0.5, 1.5, 2.5, 127.5, -128.5, 255.5]
EDGES += [448, 465, -500, 2049, 2051, 57344, 65504, 65519, 65520, -70000, 16777215, 2147483648, -3e9, 5e9, 3.4e38]


def main() -> None:
    import cupy  # type: ignore[import-not-found]

    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "tests/emulate/probes"
    recorded: dict[str, Any] = inputs()
    given = [cupy.asarray(each) for each in recorded.values()]
    with tempfile.TemporaryDirectory() as temporary:
        for source in sorted(folder.glob("*.cu")):
            built = f"{temporary}/{source.stem}.cubin"
            subprocess.run(["nvcc", "-arch=sm_90", "-w", "-cubin", "-o", built, source], check=True)
            module = cupy.RawModule(path=built)
            for name, lanes in re.findall(r"PROBE\((\w+), (\d+)\)", source.read_text()):
                exact, near = (cupy.zeros((MOST_ROWS, int(lanes)), type) for type in (np.uint32, np.float32))
                lines = cupy.zeros(MOST_ROWS, np.int32)
                module.get_function(name)((1,), (int(lanes),), (*given, exact, near, lines))
                count = int(cupy.count_nonzero(lines))
                recorded |= {f"{name}.exact": exact[:count].get(), f"{name}.near": near[:count].get()}
    recorded["device"] = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    np.savez_compressed(folder / "recorded.npz", **recorded)


def inputs() -> dict[str, Any]:
    random = np.random.default_rng(0)
    words = random.integers(1 << 32, size=(3, 128), dtype=np.uint32)
    words[0, :6] = 0, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x80808080, 0x7F7F8000
    words[1, :8] = 0, 1, 0xFFFFFFFF, 0x7FFFFFFF, 0x80017F80, 0x01FF8000, *words[0, 6:8]
    floats = random.uniform(-8, 8, (4, 128)).astype(np.float32)
    floats[0, :8] = 0.5, -0.5, 1.5, 2.5, -2.5, 3, 1 + 2**-11, 1 + 2**-8
    floats[3] = np.tile(EDGES, 4)
    return {"words": words.ravel(), "floats": floats.ravel()}


if __name__ == "__main__":
    main()

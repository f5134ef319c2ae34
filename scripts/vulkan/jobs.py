"""Writes the jobs that dispatch.c runs, and records what the emulator's probe shaders gave on a GPU.

python scripts/vulkan/jobs.py write DIRECTORY
for job in DIRECTORY/*.job; do ./dispatch $job ${job%.job}.result; done    # Where the GPU is.
python scripts/vulkan/jobs.py record DIRECTORY
"""

import struct
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PUSH = 0xFFFFFFFF  # As the holder of an address.


def job(
    code: bytes,
    grid: Sequence[int],
    buffers: Mapping[int, NDArray[Any]],
    *,
    push: bytes = b"",
    constants: Mapping[int, float] | None = None,
    uniform: Collection[int] = (),
    addresses: Sequence[tuple[int, int, int]] = (),
) -> bytes:
    """`buffers` are by binding. An address is its holder, its offset there and its target, counting buffers from 0."""
    pairs = b"".join(
        struct.pack("<If" if isinstance(v, float) else "<Ii", id, v) for id, v in (constants or {}).items()
    )
    parts = [_words(*[*grid, 1, 1][:3]), _blob(code), _blob(pairs), _blob(push), _words(len(buffers))]
    parts += [_words(binding, binding in uniform) + _blob(array.tobytes()) for binding, array in buffers.items()]
    return b"".join([*parts, _words(len(addresses)), *[_words(*each) for each in addresses]])


def results(data: bytes, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    starts = np.cumsum([0, *[array.nbytes for array in arrays.values()]]).tolist()
    pairs = zip(arrays.items(), starts, strict=False)
    return {name: np.frombuffer(data, each.dtype, each.size, at).reshape(each.shape) for (name, each), at in pairs}


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _blob(data: bytes) -> bytes:
    return _words(len(data)) + data


def main(action: str, directory: Path) -> None:
    sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
    import probing

    for probe in probing.PROBES:
        arrays, stem = probing.arrays(probe), directory / probe.stem
        if action == "write":
            code, buffers = probing.compiled(probe, directory).read_bytes(), dict(enumerate(arrays.values()))
            addresses = [(PUSH, 0, list(arrays).index("p.far"))]
            stem.with_suffix(".job").write_bytes(job(code, [1], buffers, push=bytes(8), addresses=addresses))
        elif stem.with_suffix(".result").exists():
            found = results(stem.with_suffix(".result").read_bytes(), arrays)
            np.savez_compressed(probe.with_suffix(".npz"), reals=found["reals"], words=found["words"])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

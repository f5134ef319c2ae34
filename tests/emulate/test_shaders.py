"""Our own shaders, as GLSL and as SPIR-V, against what an H100 gave for them: see scripts/vulkan/jobs.py."""

import shutil
import subprocess

import numpy as np
import pytest

import lanewise
from probing import PROBES, arrays, compiled

# Vulkan lets a device's `asin` or `mod` be off by this much. What must be exact is shown as words.
TOLERANCE = 3e-4


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


def optimised(probe, directory):
    binary = compiled(probe, directory)
    subprocess.run(
        ["spirv-opt", "-O", "--preserve-bindings", "--preserve-interface", binary, "-o", binary], check=True, timeout=60
    )
    return binary


def disassembled(probe, directory):
    text = directory / "probe.spvasm"
    subprocess.run(["spirv-dis", compiled(probe, directory), "-o", text], check=True, timeout=60)
    return text


@pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe.stem)
@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda probe, directory: probe, id="glsl"),
        pytest.param(compiled, id="spirv", marks=needs("glslangValidator")),
        pytest.param(optimised, id="optimised", marks=[needs("glslangValidator"), needs("spirv-opt")]),
        pytest.param(disassembled, id="assembly", marks=[needs("glslangValidator"), needs("spirv-dis")]),
    ],
)
def test_each_line_gives_what_a_gpu_gives(probe, form, tmp_path):
    found = lanewise.run(form(probe, tmp_path), grid=1, args=arrays(probe))
    with np.load(probe.with_suffix(".npz")) as device:
        is_right = np.isclose(found["reals"], device["reals"], TOLERANCE, TOLERANCE) & (
            found["words"] == device["words"]
        )
    lines = probe.read_text().split("\n")
    assert [f"{number}: {lines[number - 1].strip()}" for number in np.flatnonzero(~is_right.all(1))] == []

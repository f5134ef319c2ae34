"""Seeded kernels with faults. After `--fix` each still compiles, in every build, and a second `--fix` does nothing."""

import random
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("glslangValidator"), reason="needs glslang")

HEAD = """#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Arguments { uint n; } p;
#define tid gl_LocalInvocationIndex
#ifdef OTHER
#define UNROLL [[unroll]]
#else
#define UNROLL
#endif
"""
PITCHES = [
    "#define P {}",
    "const uint P = {};",
    "#ifndef P\n#define P {}\n#endif",
    "const uint PAD = 0;\n#define P ({} + PAD)",
    "layout(constant_id = 0) const uint P = {};",
]
PREFIXES = [
    *("", "[[unroll]] ", "[[unroll]] // all\n", "[[unroll, dependency_infinite]]\n", "UNROLL\n", "UNROLL /* ; */ "),
    *("#pragma unroll\n", "#ifdef OTHER\n[[dont_unroll]]\n#endif\n", "// A note.\n"),
]
AROUND = [
    *["{}"] * 4,
    "if (p.n > 3) {{\n{}\n}}",
    "if (data[tid] > 0) {{\n{}\n}}",
    "for (uint k = 0; k < p.n; k++) {{\n{}\n}}",
    "switch (p.n) {{ case 1:\n{}\nbreak; default: break; }}",
    "#ifdef OTHER\nif (p.n > tid) return;\n#endif\n{}",
]
EXTRAS = [
    *[""] * 4,
    "data[0] /= s{n}.length();",
    "const tensorLayoutNV<2> t{n} = createTensorLayoutNV(2); setTensorLayoutDimensionNV(t{n}, 8, 8);",
]
BUILDS = [[], ["-DOTHER"]]


def phase(rng, n):
    """An array, and code that turns it round, now and then without its barrier or past its end."""
    rows = rng.choice([32, 32, 32, 31])
    flat = rng.random() < 0.5
    at = f"s{n}[{{}} * P + {{}}]" if flat else f"s{n}[{{}}][{{}}]"
    loop = "for (uint i = 0; i < 32; i++)"
    store = f"{rng.choice(PREFIXES)}{loop} {at.format('i', 'tid')} = data[i * 32 + tid];"
    read = rng.choice([("tid", "i"), ("i", "(31 - tid)")])
    load = f"{rng.choice(PREFIXES)}{loop}\n    data[i * 32 + tid] = {at.format(*read)};"
    if rng.random() < 0.2:
        load = f"if (p.n > 1)\n{load}"
    lines = [store, *["barrier();"] * (rng.random() < 0.4), load, rng.choice(EXTRAS).format(n=n)]
    return f"shared float s{n}[{rows}{' * ' if flat else ']['}P];", rng.choice(AROUND).format("\n".join(lines))


def kernel(rng):
    arrays, bodies = zip(*(phase(rng, n) for n in range(rng.randint(1, 2))), strict=True)
    pitch = rng.choice(PITCHES).format(rng.choice([32, 32, 36]))
    return "\n".join([HEAD + pitch, *arrays, "void main() {", *bodies, "}\n"])


def complaints(path):
    command = ["glslangValidator", "-V", "--target-env", "vulkan1.3", "-o", path.with_suffix(".out"), path]
    runs = (subprocess.run([*command, *build], capture_output=True, text=True) for build in BUILDS)
    return "".join(run.stdout for run in runs if run.returncode)


def errors(check, *words):
    return {each["rule"] for each in check(*words).findings if each["severity"] == "error"}


@pytest.mark.parametrize("seed", range(30))
def test_a_fixed_kernel_compiles_and_stays_fixed(check, write, seed):
    unsafe = ["--unsafe-fixes"] * (seed % 3 == 0)
    path = write("a.comp", kernel(random.Random(seed)))
    others = [["-DOTHER"], ["-DP=64"], ["--subgroup-size", "8"]][:: 1 if "#ifndef P" in path.read_text() else 2]
    before = [errors(check, *words) for words in others]
    check("--fix", *unsafe)
    fixed = path.read_text()
    assert complaints(path) == "", fixed
    assert (check("--fix", *unsafe).report["fixed"], path.read_text()) == (0, fixed)
    if not unsafe:
        assert all(errors(check, *words) <= known for words, known in zip(others, before, strict=True)), fixed


def test_the_generated_kernels_get_fixes_of_each_kind(check, write):
    for seed in range(30):
        write(f"{seed}.comp", kernel(random.Random(seed)))
    safe = {fix["title"].split()[0] for each in check().findings for fix in each["fixes"] if fix["safe"]}
    assert {"Insert", "Pad", "Swizzle"} <= safe

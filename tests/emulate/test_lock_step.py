"""Random kernels, whose lanes go their own ways, against the same program run one lane at a time."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import lanewise
from lanewise.emulate.launch import emulate
from lanewise.emulate.provenance import Provenance
from lanewise.emulate.setups import Setup
from lanewise.simulate.geometry import runs
from support import analyse

LANES, GROUPS = 40, 3
NAMES = ("a", "b", "c")
ARITHMETIC = ("+", "-", "*", "^", "&", "|")


class Writer:
    """Writes each piece in C and in Python. All numbers are unsigned."""

    def __init__(self, random):
        self.random = random
        self.count = 0

    def expression(self, names, depth=2):
        random = self.random
        kind = random.choice(
            ("name", "name", "number") + ("binary", "binary", "small", "element", "choice") * bool(depth)
        )
        if kind in ("name", "number"):
            text = random.choice(names) if kind == "name" else str(random.choice((0, 1, 2, 7, 4294967295)))
            return text + "u" * (kind == "number"), text
        (x, px), (y, py) = self.expression(names, depth - 1), self.expression(names, depth - 1)
        if kind == "binary":
            sign = random.choice(ARITHMETIC)
            return f"({x} {sign} {y})", f"(({px} {sign} {py}) % 2**32)"
        if kind == "small":
            sign = random.choice(("/", "%", ">>"))
            return f"({x} {sign} ({y} % 5u + 1u))", f"({px} {sign.replace('/', '//')} ({py} % 5 + 1))"
        if kind == "element":
            return f"r[{x} % 4u]", f"r[{px} % 4]"
        test, ptest = self.test(names)
        return f"({test} ? {x} : {y})", f"({px} if {ptest} else {py})"

    def test(self, names):
        (x, px), modulus = self.expression(names, 1), self.random.choice((2, 3))
        return f"{x} % {modulus}u == 0u", f"{px} % {modulus} == 0"

    def block(self, names, depth, in_loop):
        names, c, python = list(names), [], []
        for _ in range(self.random.randint(1, 4)):
            more_c, more_python = self.statement(names, depth, in_loop)
            c.append(more_c)
            python += more_python
        return f"{{ {' '.join(c)} }}", [f"    {line}" for line in python]

    def statement(self, names, depth, in_loop):
        kinds = ["assign", "element", "declare", "leave"] + ["if", "if", "loop"] * bool(depth)
        kind, (x, px), (test, ptest) = self.random.choice(kinds), self.expression(names), self.test(names)
        self.count += 1
        if kind == "assign":
            name = self.random.choice([each for each in names if each[0] not in "itg"])
            return f"{name} = {x};", [f"{name} = {px}"]
        if kind == "element":
            y, py = self.expression(names, 1)
            return f"r[{y} % 4u] = {x};", [f"r[{py} % 4] = {px}"]
        if kind == "declare":
            names.append(name := f"v{self.count}")
            return f"unsigned {name} = {x};", [f"{name} = {px}"]
        if kind == "leave":
            word = self.random.choice(("break", "continue", "return") if in_loop else ("return",))
            return f"if ({test}) {word}{f' {x}' * (word == 'return')};", [
                f"if {ptest}: {word}{f' {px}' * (word == 'return')}"
            ]
        if kind == "if":
            (then, pthen), (other, pother) = (self.block(names, depth - 1, in_loop) for _ in range(2))
            return f"if ({test}) {then} else {other}", [f"if {ptest}:", *pthen, "else:", *pother]
        counter = f"i{self.count}"
        body, pbody = self.block([*names, counter], depth - 1, True)
        head = f"for (unsigned {counter} = 0, end = {x} % 4u; {counter} < end; {counter}++)"
        return f"{head} {body}", [f"for {counter} in range({px} % 4):", *pbody]


def program(random):
    body, python = Writer(random).block([*NAMES, "t", "g"], 3, False)
    result = "a + 3 * b + 5 * c + r[0] + 7 * r[1] + 11 * r[2] + 13 * r[3]"
    function = f"""
        __device__ unsigned f(unsigned t, unsigned g) {{
            unsigned a = t, b = g, c = 9, r[4] = {{1, t, 3, 4}};
            {body}
            return {result};
        }}"""
    space = {}
    exec(
        "\n".join(
            ["def f(t, g):", "    a, b, c, r = t, g, 9, [1, t, 3, 4]", *python, f"    return ({result}) % 2**32"]
        ),
        space,
    )
    return function, space["f"]


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_each_lane_gets_what_it_would_alone(tmp_path_factory, random):
    function, reference = program(random)
    path = tmp_path_factory.mktemp("lanes") / "kernel.cu"
    path.write_text(f"""{function}
        __global__ void k(unsigned* out) {{ out[blockIdx.x * {LANES} + threadIdx.x] = f(threadIdx.x, blockIdx.x); }}""")
    out = lanewise.run(path, grid=GROUPS, workgroup_size=LANES, args={"out": np.zeros((GROUPS, LANES), np.uint32)})
    assert out["out"].tolist() == [[reference(t, g) for t in range(LANES)] for g in range(GROUPS)]


class Addresses(Provenance):
    def moved(self, node, region, offsets, number, type, mask):
        if region.name == "s":
            self.offsets = np.broadcast_to(offsets, (1, 64, 1))[0, :LANES, 0].tolist()


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_the_quick_run_and_the_emulator_touch_the_same_addresses(random):
    source = f"""{program(random)[0]}
        __global__ void k() {{ __shared__ int s[1021]; s[f(threadIdx.x, 0) % 1021] = 1; }}
        void launch() {{ k<<<1, {LANES}>>>(); }}"""
    (kernel,) = analyse(source, ".cu")[1].kernels
    (touches,) = kernel.simulation.touches.values()
    shadow = Addresses()
    assert emulate(Setup(kernel.program, {}), 1e6, shadow=shadow).stop is None
    assert shadow.offsets == runs(touches[0], kernel.program)[1][:, 0].tolist()

"""Generated kernels, run by the simulator on all lanes at once and by a plain interpreter one lane at a time."""

import contextlib
import random

import pytest

from lanewise.simulate.lanes import spread
from lanewise.simulate.trace import Touch
from support import analyse, glsl

LANES, SIZE = 48, 509
GROUP = "gl_WorkGroupID.x"
VARIABLES = ("a", "b", "c")


class Jump(Exception):
    pass


def signed(value):
    return (value + 2**31) % 2**32 - 2**31


def truncated(left, right):
    return abs(left) // right * (-1 if left < 0 else 1)


# How each is written, and what it means on 32-bit unsigned values.
OPERATORS = {
    "({} + {})": lambda x, y: x + y,
    "({} - {})": lambda x, y: x - y,
    "({} * {})": lambda x, y: x * y,
    "({} ^ {})": lambda x, y: x ^ y,
    "({} & {})": lambda x, y: x & y,
    "({} | {})": lambda x, y: x | y,
    "({} / ({} % 7u + 1u))": lambda x, y: x // (y % 7 + 1),
    "({} % ({} % 13u + 1u))": lambda x, y: x % (y % 13 + 1),
    "({} << ({} % 32u))": lambda x, y: x << y % 32,
    "({} >> ({} % 32u))": lambda x, y: x >> y % 32,
    "uint(int({}) >> ({} % 32u))": lambda x, y: signed(x) >> y % 32,
    "uint(int({}) / int({} % 7u + 1u))": lambda x, y: truncated(signed(x), y % 7 + 1),
    "uint(int({}) < int({}))": lambda x, y: signed(x) < signed(y),
    "min({}, {})": min,
    "uint(max(int({}), int({})))": lambda x, y: max(signed(x), signed(y)),
    "uint((uint64_t({}) - uint64_t({})) / 1000003ul)": lambda x, y: (x - y) % 2**64 // 1000003,
    "(uint(uint8_t({})) + uint(int16_t({})))": lambda x, y: x % 256 + (y + 2**15) % 2**16 - 2**15,
    "uvec2({}, {}).yx[tid % 2u]": None,
}


class Generator:
    """Each method gives GLSL text, and a function that does the same to one lane's variables."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = []
        self.arguments = []

    def expression(self, depth):
        if depth == 0 or self.random.random() < 0.2:
            name = self.random.choice(["tid", "tid", *self.arguments, *VARIABLES, *self.counters, None, None])
            number = self.random.choice([0, 1, 2, 3, 8, 17, 31, 40, 2**31, 2**32 - 1])
            return (name, lambda lane: lane[name]) if name else (f"{number}u", lambda lane: number)
        form, function = self.random.choice(list(OPERATORS.items()))
        (left, first), (right, second) = self.expression(depth - 1), self.expression(depth - 1)
        if function is None:
            return form.format(left, right), lambda lane: (second, first)[lane["tid"] % 2](lane)
        return form.format(left, right), lambda lane: function(first(lane), second(lane)) % 2**32

    def condition(self):
        (left, first), (right, second) = self.expression(2), self.expression(1)
        if self.random.random() < 0.3:
            return f"{left} % 3u == 0u || {right} > 20u", lambda lane: first(lane) % 3 == 0 or second(lane) > 20
        return f"{left} < {right}", lambda lane: first(lane) < second(lane)

    def block(self, depth):
        texts, actions = zip(*(self.statement(depth) for _ in range(self.random.randint(1, 4))), strict=True)
        return "{ " + " ".join(texts) + " }\n", lambda lane: [action(lane) for action in actions]

    def statement(self, depth):
        kind = self.random.choice(["assign", "assign", "read", "read", *(["if", "loop", "jump"] if depth else [])])
        # An address that follows from an argument would be left unresolved, by design.
        self.arguments = [GROUP] if kind == "read" else []
        text, value = self.expression(3)
        self.arguments = [GROUP, "p.n"]
        if kind == "assign":
            name = self.random.choice(VARIABLES)
            return f"{name} = {text};", lambda lane: lane.update({name: value(lane)})
        if kind == "read":
            return f"data[0] = s[{text} % {SIZE}u];", lambda lane: lane["read"].append(value(lane) % SIZE * 4)
        if kind == "loop":
            return self.loop(depth)
        test, holds = self.condition()
        if kind == "if":
            (then, first), (otherwise, second) = self.block(depth - 1), self.block(depth - 1)
            return f"if ({test}) {then} else {otherwise}", lambda lane: (first if holds(lane) else second)(lane)
        word = self.random.choice(["return", *(["break", "continue"] * 2 if self.counters else [])])

        def jump(lane):
            if holds(lane):
                raise Jump(word)

        return f"if ({test}) {word};", jump

    def loop(self, depth):
        name, modulus = f"i{len(self.counters)}", self.random.randint(1, 3)
        self.counters.append(name)
        body, action = self.block(depth - 1)
        self.counters.pop()

        def run(lane):
            for value in range(lane["tid"] % modulus, 4):
                lane[name] = value
                try:
                    action(lane)
                except Jump as jump:
                    if jump.args == ("return",):
                        raise
                    if jump.args == ("break",):
                        break

        return f"for (uint {name} = tid % {modulus}u; {name} < 4u; ++{name}) {body}", run


@pytest.mark.parametrize("seed", range(150))
def test_every_lane_reads_what_it_would_read_alone(seed):
    generator = Generator(seed)
    texts, actions = zip(*(generator.block(3) for _ in range(3)), strict=True)
    source = f"shared float s[{SIZE}]; void main() {{ uint a = tid, b = 5u, c = 3u * tid; {''.join(texts)} }}"
    simulation = analyse(glsl(LANES, source))[1].variants[0].kernels[0].simulation
    assert simulation.runs
    for run in simulation.runs:
        touches = [event for event in run.events if isinstance(event, Touch)]
        columns = [(spread(touch.mask, LANES), spread(touch.address, LANES)) for touch in touches]
        chosen = {source.name: value for source, value in run.world.chosen.items()}
        arguments = {"p.n": chosen.get("p.n", run.world.size), GROUP: chosen.get("workgroup x", 0)}
        for tid in range(LANES):
            lane = {"tid": tid, **arguments, "a": tid, "b": 5, "c": 3 * tid, "read": []}
            with contextlib.suppress(Jump):
                for action in actions:
                    action(lane)
            assert [address[tid] for mask, address in columns if mask[tid]] == lane["read"], (tid, source)

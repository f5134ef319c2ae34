import random

import pytest

from lanewise.explore.solver import Condition, Solver, Want
from lanewise.ir.types import S64
from lanewise.simulate.algebra import Algebra
from lanewise.simulate.lanes import spread
from lanewise.simulate.terms import Origin
from lanewise.simulate.trace import Guard
from lanewise.simulate.world import World

LANES = 64


class Bench:
    def __init__(self):
        self.algebra = Algebra(LANES)
        self.solver = Solver(self.algebra)
        self.n, self.k = (self.algebra.input(name, Origin.ARGUMENT, (0, 2**31 - 1)) for name in "nk")
        self.lane = self.algebra.index
        self.start = World(1024, {})

    def __call__(self, left, operator, right):
        return self.algebra.binary(operator, S64)[left, right]

    def solve(self, test, want=Want.SOME_PASS, guard=None, keep=()):
        return self.solver.solve(Condition(test, want, guard), self.start, keep)


@pytest.fixture
def b():
    return Bench()


def test_a_world_that_meets_the_condition_is_kept(b):
    assert b.solve(b(b.n, ">", 5)) is b.start


def test_the_starting_world_is_never_changed(b):
    assert b.solve(b(b.n, "==", 77))[b.n] == 77
    assert b.start.chosen == {} and b.start[b.n] == 1024


def test_a_round_size_is_preferred(b):
    assert b.solve(b(b.n, "<", 1000))[b.n] % 256 == 0


def test_an_edge_cuts_through_a_subgroup(b):
    test = b(b.lane, "<", b.n)
    passed = spread(b.solve(test, Want.BOTH)[test], LANES).sum()
    assert 0 < passed < LANES and passed % 32


def test_the_guards_on_the_way_still_pass(b):
    world = b.solve(b(b.n, "<", 100), guard=Guard(b(b.n, ">", 97), True, None))
    assert world[b.n] in (98, 99)


def test_other_conditions_are_kept(b):
    kept = Condition(b(b.n, "==", 1024), Want.ALL_PASS)
    world = b.solve(b(b.n, ">", b.k), keep=[kept])
    assert world[b.n] == 1024 > world[b.k]


def test_assumptions_hold_in_every_answer(b):
    b.solver.assumptions["even"] = Condition(b(b(b.n, "%", 2), "==", 0), Want.ALL_PASS)
    assert b.solve(b(b.n, "==", 77)) is None


@pytest.mark.parametrize("operator, constant", [("<", 0), ("==", 2**40)])
def test_an_input_keeps_to_its_type(b, operator, constant):
    assert b.solve(b(b.n, operator, constant)) is None


def test_no_answer_divides_by_zero(b):
    assert b.solve(b(b(b(b.n, "/", b.k), "*", b.k), ">", b.n)) is None


def test_linear_tests_are_solved_and_every_answer_is_right():
    rng = random.Random(12)
    for _ in range(200):
        b, factor, offset, secret = Bench(), rng.randint(1, 9), rng.randint(0, 50), rng.randint(1, 3000)
        operator = rng.choice(["==", "<=", ">="])
        world = b.solve(b(b(b(b.n, "*", factor), "+", offset), operator, secret * factor + offset))
        assert {"==": world[b.n] == secret, "<=": world[b.n] <= secret, ">=": world[b.n] >= secret}[operator]

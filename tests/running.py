"""Runs a test's own shader through `lanewise.run`."""

import numpy as np

import lanewise


def run(folder, name, source, *, grid=1, settings=None, **args):
    (folder / name).write_text(source)
    return lanewise.run(folder / name, grid=grid, args=args, **settings or {})


def small(*shape, dtype=np.float32):
    """Integers, so that sums of their products are exact."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def same(found, expected):
    np.testing.assert_array_equal(found, expected)

"""Whole NumPy programs, plain and fused, in which Python has to run on each call."""

import copy

import numpy as np

import erased as er


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4


def periodic(u, steps):
    for _ in range(steps):
        u = u + 0.1 * (sum(np.roll(u, n, axis) for n in (1, -1) for axis in (0, 1)) - 4 * u)
    return u


def long_formula(u, steps):
    total = u
    for k in range(steps):
        total = np.maximum(total * u + k, u) * 0.5
    return ((total - u) ** 2).sum(0)


def shortest_paths(lengths, steps):
    for k in range(steps):
        np.minimum(lengths, lengths[:, k, None] + lengths[k], out=lengths)


def threshold(u, steps):
    level = u.mean()
    for _ in range(steps):
        above = u > level
        level = float(u[above].mean() + u[~above].mean()) / 2
    return level


def running_mean(u, steps):
    """Nothing to gain."""
    for row in u[:steps]:
        for n in range(1, len(row)):
            row[n] += (row[n - 1] - row[n]) / 2


class Programs:
    params = (
        ["smooth", "periodic", "long_formula", "shortest_paths", "threshold", "running_mean"],
        ["numpy", "erased"],
    )
    param_names = ["program", "library"]

    def setup(self, name, library):
        self.plain, self.u = globals()[name], np.random.default_rng(0).random((800, 800))
        self.wrap = er.fuse if library == "erased" else copy.copy
        self.function = self.wrap(self.plain)
        self.function(self.u, 20)

    def time_later_call(self, *_):
        self.function(self.u, 20)

    def time_new_function(self, *_):
        self.wrap(self.plain)(self.u, 20)

    def peakmem_call(self, *_):
        self.function(self.u, 20)

"""Runs drawn programs plain and fused, and compares their results and all their memory.

`python tests/fusing/differential.py FIRST COUNT` runs that many seeds, and shows each that differs.
"""

import collections
import contextlib
import random
import sys
import types
import warnings
from unittest import mock

import numpy as np
from drawn_source import PRELUDE, Source

import erased as er
from erased.fusing.session import Session

CALLS = 4
# A library, which erased must not look into, and which needs real arrays.
LIBRARY = types.ModuleType("some_library")
LIBRARY.__file__ = "site-packages/some_library.py"
sys.modules[LIBRARY.__name__] = LIBRARY
LIBRARY_SOURCE = compile(
    """
kept = []
def identity(x):
    assert type(x).__name__ == "ndarray"
    return x
def increment(x):
    identity(x)[...] += 1
def keep(x):
    kept.append(identity(x))
def increment_kept():
    for x in kept:
        increment(x)
    kept.clear()
""",
    LIBRARY.__file__,
    "exec",
)
PRELUDE_CODE = compile(PRELUDE, "<prelude>", "exec")


class World:
    """A program, with arguments and outside arrays that are views of one pool, and may overlap."""

    def __init__(self, source, code, seed):
        self.source, self.draws, n = source, random.Random(seed), source.n
        self.rng = np.random.default_rng(seed)
        self.pools = [np.zeros((2 * n, 2 * n), source.dtype) for _ in range(8)]
        self.library = types.ModuleType(LIBRARY.__name__)
        exec(LIBRARY_SOURCE, vars(self.library))
        self.scope = {"__name__": "drawn", "KEPT": [], "foreign": self.library}
        self.scope.update(RNG=np.random.default_rng(seed), OUTSIDE="outside" in source.features)
        exec(PRELUDE_CODE, self.scope)
        exec(code, self.scope)
        self.layouts = [self.draws.randrange(8) for _ in self.pools]
        self.function = self.scope["make"](self.view(0, 0))

    def view(self, number, sharing):
        draws, n = self.draws, self.source.n
        pool = self.pools[draws.randrange(8) if draws.random() < sharing else number]
        start = draws.randrange(2)
        dense = pool.ravel()[start : start + n * n].reshape(n, n)
        others = [dense.T, pool[start : start + n, :n], pool[start::2, ::-2]]
        return [*[dense] * 5, *others][self.layouts[number]]

    def arguments(self):
        """Changes the data and the outside state too."""
        draws, sharing = self.draws, self.draws.choice([0, 0, 0.3])
        for pool in self.pools:
            pool[...] = self.rng.integers(0, 20, pool.shape)
        a, b, u, v, g, h, w = (self.view(number, sharing) for number in range(1, 8))
        self.scope.update(G=g, H=h, TABLE={"w": w}, SCALE=draws.choice([1, 1, 2]))
        self.library.kept.clear()
        k, s = draws.randrange(4), draws.randrange(5)
        s = float(s) if self.source.dtype[0] == "f" else s
        b = a if draws.random() < sharing else b
        return a, b, {"u": u}, self.scope["Thing"](v), k, s, self.rng.permutation(len(a))

    def run(self, function):
        """All that can be seen after a call, before and after a write to each of its results."""
        arguments = self.arguments()
        try:
            results = function(*arguments)
        except er.ProgramError:
            raise
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            results = [type(error).__name__, str(error)]
        state = [arguments[2], vars(arguments[3]), *map(self.scope.get, ("H", "TABLE", "KEPT"))]
        seen = [described([results, state, self.pools])]
        for result in results:
            if isinstance(result, np.ndarray) and result.ndim and result.flags.writeable:
                result[...] += result.dtype.type(1)
        return [*seen, described([results, state, self.pools])]


def described(thing):
    kind = type(thing)
    if kind in (list, tuple, dict):
        return kind, [described(x) for x in (thing.items() if kind is dict else thing)]
    if kind is np.ndarray or issubclass(kind, np.generic):
        return thing.dtype, thing.shape, (thing + thing.dtype.type(0)).tobytes()  # with no -0.0
    return kind, thing


def outcome(seed):
    """How the program ran, or else raises `AssertionError`."""
    source, draws = Source(seed), random.Random(seed)
    code = compile(source.text, "<drawn>", "exec")
    plain, fused = World(source, code, seed), World(source, code, seed)
    is_strict = source.features <= {"writes", "masks", "picks", "loops"} and draws.random() < 0.3
    function = er.fuse(fused.function, strict=is_strict)
    tuning = {"least_elements": draws.choice([1, 1, source.n + 1, 4096]), "least_gain": -np.inf}
    how = "strict" if is_strict else "one plan"

    def counted(self, *args):
        nonlocal how
        how = "in segments"
        return run_python(self, *args)

    run_python = type(function)._run_python
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(Session, **tuning))
        stack.enter_context(mock.patch.object(type(function), "_run_python", counted))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for call in range(CALLS):
            expected = plain.run(plain.function)
            try:
                got = fused.run(function)
            except er.ProgramError:
                assert is_strict, f"seed {seed} was refused:\n{source.text}"
                return "strict, and refused"
            # A strict function gives copies where NumPy would give views.
            assert got[: 2 - is_strict] == expected[: 2 - is_strict], (
                f"seed {seed} differs in call {call}:\n{source.text}"
            )
    return how


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    tally = collections.Counter()
    for seed in range(first, first + count):
        try:
            tally[outcome(seed)] += 1
        except Exception as error:
            tally["wrong"] += 1
            print(seed, type(error).__name__, error, flush=True)
    print(dict(tally))
    sys.exit(tally["wrong"] > 0)

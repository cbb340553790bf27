"""Runs drawn programs plain and fused, and compares their results, types, strides and memory.

Most run as under `ERASED_FUSE=check`.

`python tests/fusing/differential.py FIRST COUNT` runs that many seeds, and shows each that differs.
"""

import random
import types
import warnings

import numpy as np
from comparing import run_seeds
from drawn_source import PRELUDE, Source
from support import fuse_mode, with_source

import erased as er
from erased._kernels.fusing.ledger import ops_put_off

CALLS = 4
# A library with no source, which erased cannot see into.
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
def total(x):
    return x.astype("i8").sum()
def apply(function, *args):
    return function(*args)
def drain(items):
    return [total(x) for x in items]
""",
    "<library>",
    "exec",
)
PRELUDE_CODE = with_source(PRELUDE)


class World:
    """A program, with arguments and outside arrays that are views of one pool, and may overlap."""

    def __init__(self, source, code, seed):
        self.source, self.draws, n = source, random.Random(seed), source.n
        self.rng = np.random.default_rng(seed)
        self.pools = [np.zeros((2 * n, 2 * n), source.dtype) for _ in range(8)]
        self.library = types.ModuleType("library")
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

    def run(self, function, is_strict):
        """All that can be seen after a call, before and after a write to each of its results."""
        arguments = self.arguments()
        try:
            results = function(*arguments)
        except er.ProgramError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
            results = [type(error).__name__, str(error)]
        state = [arguments[2], vars(arguments[3]), *map(self.scope.get, ("H", "TABLE", "KEPT"))]
        seen = [described([results, state, self.pools], is_strict)]
        for result in results:
            if isinstance(result, np.ndarray) and result.ndim and result.flags.writeable:
                result[...] += result.dtype.type(1)
        return [*seen, described([results, state, self.pools], is_strict)]


def described(thing, is_strict):
    kind = type(thing)
    if kind in (list, tuple, dict):
        return kind, [described(x, is_strict) for x in (thing.items() if kind is dict else thing)]
    if kind is np.ndarray or issubclass(kind, np.generic):
        form = None if is_strict else (kind, thing.strides, thing.flags.writeable)
        return form, thing.dtype, thing.shape, (thing + thing.dtype.type(0)).tobytes()  # no -0.0
    return kind, thing


def outcome(seed):
    """How the program ran, or else raises `AssertionError`."""
    source, draws = Source(seed), random.Random(seed)
    code = with_source(source.text)
    plain, fused = World(source, code, seed), World(source, code, seed)
    is_strict = source.features <= {"writes", "masks", "picks", "loops"} and draws.random() < 0.3
    function, before = er.fuse(fused.function, strict=is_strict), ops_put_off()
    mode = "on" if source.n > 64 and draws.random() < 0.7 else "check"
    with fuse_mode(mode), warnings.catch_warnings(action="ignore"):
        for call in range(CALLS):
            expected = plain.run(plain.function, is_strict)
            try:
                got = fused.run(function, is_strict)
            except er.ProgramError:
                assert is_strict, f"seed {seed} was refused:\n{source.text}"
                return "strict, and refused"
            # A strict function gives copies where NumPy would give views.
            assert got[: 2 - is_strict] == expected[: 2 - is_strict], (
                f"seed {seed} differs in call {call}:\n{source.text}"
            )
        if is_strict or ops_put_off() == before:
            return "strict" if is_strict else "nothing put off"
        is_skipped = isinstance(function._try(fused.arguments(), {}), er.Plan)
        return "one plan" if is_skipped else "in segments"


if __name__ == "__main__":
    run_seeds(outcome)

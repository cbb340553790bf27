"""Runs a function plain and fused, and compares all that can be seen of the two calls."""

import collections
import sys
import traceback
import warnings

import numpy as np
from support import fuse_mode

import erased as er
from erased._kernels.fusing.ledger import ops_put_off

SIZE = 40_000


class Cases(list):
    """A decorator that lists functions."""

    def __call__(self, function):
        self.append(function)
        return function


def described(thing, depth=0):
    kind = type(thing)
    if depth < 6 and isinstance(thing, list | tuple | dict | set):
        entries = thing.items() if isinstance(thing, dict) else thing
        return kind.__name__, [described(x, depth + 1) for x in entries]
    if isinstance(thing, np.ndarray | np.generic):
        values = repr(thing.tolist()) if thing.dtype.hasobject else thing.tobytes()
        return kind, thing.dtype, thing.shape, thing.strides, thing.flags.writeable, values
    return kind.__name__, repr(thing) if depth < 6 else None


def is_skipped(function, *arguments):
    return function.explain(*arguments).startswith("Python is skipped")


def outcome(function, arguments):
    try:
        result = function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        result = type(error), str(error), [(x.filename, x.lineno, x.name) for x in frames]
    return described(result), described(arguments)


def assert_like_plain(function, make_arguments=lambda: (np.arange(float(SIZE)),)):
    """Bit for bit, over three calls in each mode. Returns how many ops were put off."""
    before = ops_put_off()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", er.FuseWarning)
        expected = outcome(function, make_arguments())
        for mode in ("on", "check"):
            with fuse_mode(mode):
                fused = er.fuse(function)
                for call in range(3):
                    assert outcome(fused, make_arguments()) == expected, (mode, call)
    return ops_put_off() - before


def run_seeds(outcome):
    """The command line of a fuzzer, which takes the first seed and a count."""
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

"""Public things go by `erased.X` in pickles, reprs and tracebacks, wherever their code lives."""

import sys
from typing import TypeVar

Thing = TypeVar("Thing")

# Release 0.1.0's pickles name these modules, which have moved, for things that `erased` has. The
# other modules that they name still hold their things, and tests/test_pickles.py keeps that so.
_MOVED = "_kernels.context _kernels.layout _kernels.plan plans.specs program.fuse program.tracing"
sys.modules.update({f"erased.{old}": sys.modules["erased"] for old in _MOVED.split()})


def public(thing: Thing) -> Thing:
    """Give a function, or a class and its methods, their public module."""
    for name in vars(thing) if isinstance(thing, type) else ():
        if not name.startswith("_") and callable(getattr(thing, name)):
            public(getattr(thing, name))
    thing.__module__ = "erased"
    return thing

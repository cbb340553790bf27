"""Makes public objects appear as `erased.X` in pickles, reprs and tracebacks."""

import sys
from typing import TypeVar

Thing = TypeVar("Thing")

# Pickles from release 0.1.0 refer to these modules, which do not exist. `erased` exports what they
# held, so they are aliased to it. tests/test_pickles.py checks the other modules that pickles name.
_MOVED = """_kernels.context _kernels.layout _kernels.plan plans.specs program.dims program.fuse
program.tracing"""
sys.modules.update({f"erased.{old}": sys.modules["erased"] for old in _MOVED.split()})


def public(thing: Thing) -> Thing:
    """Set `__module__` to "erased" on a function, or on a class and its public methods."""
    for name in vars(thing) if isinstance(thing, type) else ():
        if not name.startswith("_") and callable(getattr(thing, name)):
            public(getattr(thing, name))
    thing.__module__ = "erased"
    return thing

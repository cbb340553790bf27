"""Every operation, eagerly, with NumPy's values and dtypes.

Each takes array-likes, `out=` and `ctx=`. `out` must have the result's dtype and shape, may overlap
an input, and is returned. Otherwise the result is a new ndarray. Plans are cached.
"""

# Each op is one function, its rule, in the file of its topic. tools/write_tables.py keeps their
# signatures in __init__.pyi. These modules may import `graph` and `plans`.

from erased.ops import (  # noqa: F401
    arithmetic,
    creation,
    indexing,
    joins,
    ordering,
    products,
    reductions,
    shapes,
    windows,
)
from erased.ops.definition import FUNCTIONS as _FUNCTIONS
from erased.ops.definition import call as call

__all__ = sorted([*_FUNCTIONS, "call"])
globals().update(_FUNCTIONS)

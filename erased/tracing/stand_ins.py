"""What the rules of `functions/` may ask of a stand-in for an array, and the tables that they fill.

A `Traced` has no data, and a fused function's `Lazy` can get its own. Rules serve both, through
`erased.ops`, NumPy's own functions, and these methods:

| Method | Gives |
|---|---|
| `_lift(operand)` | Any operand as a stand-in, with a dtype of its own |
| `_copied(order)` | Its values now, in NumPy's `order`, or laid out like another array |
| `_reshaped(shape, order, flattens)` | NumPy's reshape, or its ravel |
| `_overwrite(value)` | Nothing: `self[...] = value`, of the same dtype and shape |
| `_is_same(other)` | Whether the two are sure to be equal |
| `_version()` | Something that is equal to an earlier one only if the values still are |
| `_lend()` | The ndarray, or a refusal |

A rule writes last, so one that raises has changed nothing.
"""

from collections.abc import Callable
from typing import Any

from erased._kernels.lazy.held import Selection, StandIn

__all__ = ["Selection", "StandIn"]

# By NumPy's names. A function of a submodule has a dotted one, such as "linalg.norm".
FUNCTIONS: dict[str, Callable[..., Any]] = {}
UFUNCS: dict[str, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}
# Functions that take no array to dispatch on. Their rules take any stand-in first.
CREATORS: dict[str, Callable[..., Any]] = {}
VIEWS: set[str] = set()  # functions and methods that give only views of their first argument


def as_result(result: Any) -> Any:
    """A new value, which NumPy would make a scalar if it is 0-d."""
    return result._as_scalar() if isinstance(result, StandIn) and not result.ndim else result


def like_source(result: Any, source: Any) -> Any:
    """A new value that is a scalar if `source` is."""
    return as_result(result) if source._is_scalar else result

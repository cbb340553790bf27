"""Base classes of the stand-ins for arrays, and the tables that the rules in `functions/` fill.

A rule works through `erased.ops`, NumPy's own functions, and these methods of a `Traced`:

| Method | Gives |
|---|---|
| `_lift(operand)` | Any operand as a stand-in, with a dtype of its own |
| `_copied(order)` | A copy of its current values, in NumPy's `order` or like another array |
| `_reshaped(shape, order, flattens)` | NumPy's reshape, or its ravel |
| `_overwrite(value)` | Nothing: `self[...] = value`, of the same dtype and shape |
| `_is_same(other)` | Whether the two are sure to be equal |

A rule does any write as its last step, so a rule that raises has changed nothing.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from erased.tracing.recorder import untraceable


class StandIn:
    """The base class of what a traced function receives in place of an array."""

    _is_scalar = False

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _as_scalar(self) -> Any:
        """Mark this 0-d stand-in as a NumPy scalar rather than an array, and return it."""
        self._is_scalar = True
        return self


class Selection:
    """The base class of a traced `a[mask]`, whose length is unknown. It handles any op on it."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        """Raise the error for a use that needs its length."""
        raise untraceable(
            "indexing by a mask, whose result's shape depends on data,", "use np.where"
        )


# The rules, keyed by NumPy's names. A submodule's function has a dotted name, like "linalg.norm".
FUNCTIONS: dict[str, Callable[..., Any]] = {}
UFUNCS: dict[str, Callable[..., Any]] = {}
METHODS: dict[str, Callable[..., Any]] = {}
# Functions such as np.zeros, which have no array to dispatch on. Their rules take an extra first
# argument, `anchor`: any stand-in, which identifies the trace.
CREATORS: dict[str, Callable[..., Any]] = {}
VIEWS: set[str] = set()  # functions and methods that give only views of their first argument


def as_result(result: Any) -> Any:
    """Return `result`, marked as a scalar if it is 0-d, as NumPy's new results are."""
    return result._as_scalar() if isinstance(result, StandIn) and not result.ndim else result


def like_source(result: Any, source: Any) -> Any:
    """Return `result`, marked as a scalar if it is 0-d and `source` is a scalar."""
    return as_result(result) if source._is_scalar else result

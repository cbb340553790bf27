"""The bases of the stand-ins for arrays, and the tables that the rules of `functions/` fill.

A rule works through `erased.ops`, NumPy's own functions, and these methods of a `Traced`:

| Method | Gives |
|---|---|
| `_lift(operand)` | Any operand as a stand-in, with a dtype of its own |
| `_copied(order)` | Its values now, in NumPy's `order`, or laid out like another array |
| `_reshaped(shape, order, flattens)` | NumPy's reshape, or its ravel |
| `_overwrite(value)` | Nothing: `self[...] = value`, of the same dtype and shape |
| `_is_same(other)` | Whether the two are sure to be equal |

A rule writes last, so one that raises has changed nothing.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from erased.tracing.recorder import untraceable


class StandIn:
    """What a traced function has in the place of an array."""

    _is_scalar = False

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _as_scalar(self) -> Any:
        """Itself, as the scalar that NumPy would make of a 0-d result."""
        self._is_scalar = True
        return self


class Selection:
    """What a mask picks from a stand-in. It takes over any op that it is in."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        """Raise the error for a use that needs its length."""
        raise untraceable(
            "indexing by a mask, whose result's shape depends on data,", "use np.where"
        )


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

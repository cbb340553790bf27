"""Sorting."""

from erased.graph import ordering, views
from erased.graph.values import Value
from erased.ops.definition import op


def _along(x: Value, axis: int | None) -> tuple[Value, int]:
    return (views.reshaped(x, (x.size,)), 0) if axis is None else (x, axis)


@op()
def sort(x: Value, axis: int | None = -1, descending: bool = False) -> Value:
    """`x`, sorted along `axis`. NaN is larger than everything, and equal items keep their order.
    An `axis` of None flattens.

    Raises `UnsupportedOpError` for complex numbers.

    >>> ops.sort([2.0, np.nan, 1.0], descending=True)
    array([nan,  2.,  1.])
    """
    return ordering.sort(*_along(x, axis), descending, False, "sort")


@op()
def argsort(x: Value, axis: int | None = -1, descending: bool = False) -> Value:
    """The int64 indices that sort `x` along `axis`. Ties keep their order, in either direction.
    An `axis` of None flattens.

    Raises `UnsupportedOpError` for complex numbers.

    >>> ops.argsort([5, 7, 5], descending=True)
    array([1, 0, 2])
    """
    return ordering.sort(*_along(x, axis), descending, True, "argsort")


@op()
def top_k(x: Value, k: int, axis: int = -1) -> tuple[Value, Value]:
    """The `k` largest along `axis`, largest first, and their indices. Of ties the first is taken.

    Raises `ShapeError` if the axis has fewer than `k`.

    >>> ops.top_k([5, 7, 5, 1], 2)
    (array([7, 5]), array([1, 0]))
    """
    return ordering.top_k(x, k, axis, "top_k")

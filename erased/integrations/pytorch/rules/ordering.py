"""Sorting. Where torch leaves the order of ties open, the first comes first."""

from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.use import Declined, Use, along, is_float, rule


@rule("sort sort.stable")
def _sort(_: Use, x: Any, dim: int = -1, descending: bool = False, stable: Any = None) -> Any:
    return (ops.sort(x, dim, descending), ops.argsort(x, dim, descending)) if x.ndim else (x, 0)


@rule("topk")
def _top_k(
    use: Use, x: Any, k: int, dim: int = -1, largest: bool = True, is_sorted: bool = True
) -> Any:
    if not is_sorted:
        raise Declined("its order is torch's own")
    if not x.ndim:
        return x, 0
    if largest:
        return ops.top_k(x, k, dim)
    # NaN is the largest, so it must come last even after infinity.
    if is_float(use.dtype):
        indices = along(ops.argsort(x, dim), dim, 0, k)
    else:
        indices = ops.top_k(~x, k, dim)[1]
    return ops.take_along_axis(x, indices, dim), indices

"""Views, tensor creation, joins and padding."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from erased import ops
from erased.integrations.pytorch.rules.use import (
    INT64,
    Declined,
    Use,
    along,
    axes_of,
    broadcast,
    cast,
    is_float,
    least,
    most,
    rule,
)


@rule("view _unsafe_view _reshape_alias squeeze squeeze.dim squeeze.dims unsqueeze alias detach")
def _reshape(use: Use, x: Any, *_: Any) -> Any:
    return x if x.shape == use.shape else ops.reshape(x, use.shape)


rule("expand")(lambda _, x, *_size, **_options: x)
rule("permute")(lambda _, x, dims: ops.transpose(x, dims))
rule("t")(lambda _, x: ops.transpose(x, None))
rule("flip")(lambda _, x, dims: ops.reverse(x, axes_of(x, dims)) if dims else x)
rule("tril")(lambda _, x, diagonal=0: ops.tril(x, diagonal))
rule("triu")(lambda _, x, diagonal=0: ops.triu(x, diagonal))
rule("stack")(lambda use, xs, dim=0: ops.stack([cast(x, use.dtype) for x in xs], dim))


@rule("transpose.int")
def _transpose(_: Use, x: Any, first: int, second: int) -> Any:
    order = list(range(x.ndim))
    if order:
        order[first], order[second] = order[second], order[first]
    return ops.transpose(x, order)


def _bounds(extent: int, start: int | None, end: int | None, step: int) -> tuple[int, int, int]:
    start, end = [
        default if n is None else least(most(n - least(most(n, -1), 0) * extent, 0), extent)
        for n, default in ((start, 0), (end, extent))
    ]
    return start, most(start, end), 1 if step == 1 else min(step, max(1, extent))


@rule("slice.Tensor")
def _slice(_: Use, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    return along(x, dim, *_bounds(x.shape[dim], start, end, step))


@rule("select.int")
def _select(use: Use, x: Any, dim: int, index: int) -> Any:
    index %= x.shape[dim]
    return ops.reshape(along(x, dim, index, index + 1), use.shape)


@rule("split.Tensor split_with_sizes")
def _split(use: Use, x: Any, _sizes: Any, dim: int = 0) -> Any:
    ends = itertools.accumulate([shape[dim] for shape in use.shapes], initial=0)
    return [along(x, dim, *pair) for pair in itertools.pairwise(ends)]


@rule("unbind.int")
def _unbind(use: Use, x: Any, dim: int = 0) -> Any:
    return [_select(use, x, dim, index) for index in range(x.shape[dim])]


@rule("cat")
def _concatenate(use: Use, xs: Sequence[Any], dim: int = 0) -> Any:
    """Join the non-empty tensors. torch allows an empty vector alongside any shape."""
    xs = [cast(x, use.dtype) for x in xs if x.size]
    return 0 if not xs else xs[0] if len(xs) == 1 else ops.concatenate(xs, dim)


@rule("constant_pad_nd")
def _pad(use: Use, x: Any, pairs: Sequence[int], value: Any = 0) -> Any:
    """Pad with a constant. `pairs` lists (before, after) widths, starting from the last axis."""
    pairs = [*pairs, *[0] * (2 * x.ndim - len(pairs))]
    sides = zip(pairs[::2], pairs[1::2], strict=True)
    if any(x.shape[-1 - n] + least(a, 0) + least(b, 0) < 0 for n, (a, b) in enumerate(sides)):
        raise Declined("it crops more than there is")
    return ops.pad(x, cast(value, use.dtype), pairs[::2][::-1], pairs[1::2][::-1])


def _with_axis(x: Any, dim: int) -> Any:
    dim %= x.ndim + 1
    return ops.reshape(x, (*x.shape[:dim], 1, *x.shape[dim:]))


@rule("slice_scatter")
def _slice_scatter(
    use: Use, x: Any, part: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Any:
    part = cast(part, use.dtype)
    if step != 1:
        key = x.shape, dim, start, end, step
        ones = broadcast(use.builder, cast(1, use.dtype), part.shape)
        is_inside, spread = (_slice_backward(use, y, *key) for y in (ones, part))
        return ops.select(is_inside != 0, spread, x) if part.size else x
    starts = [0] * x.ndim
    starts[dim] = _bounds(x.shape[dim], start, end, step)[0]
    return ops.dynamic_update_slice(x, part, starts)


@rule("select_scatter")
def _select_scatter(use: Use, x: Any, part: Any, dim: int, index: int) -> Any:
    if not -x.shape[dim] <= index < x.shape[dim]:  # which a later call may be, if it is symbolic
        raise Declined("its index is out of range")
    return _slice_scatter(use, x, _with_axis(part, dim), dim, index)


@rule("slice_backward")
def _slice_backward(
    use: Use, grad: Any, shape: Any, dim: int, start: Any, end: Any, step: int
) -> Any:
    if not grad.size:
        return 0
    low, high, between = ([0] * grad.ndim for _ in range(3))
    low[dim], _, step = _bounds(shape[dim], start, end, step)
    high[dim], between[dim] = shape[dim] - low[dim] - (grad.shape[dim] - 1) * step - 1, step - 1
    return ops.pad(grad, cast(0, use.dtype), low, high, between)


@rule("select_backward")
def _select_backward(use: Use, grad: Any, shape: Any, dim: int, index: int) -> Any:
    return _slice_backward(use, _with_axis(grad, dim), shape, dim, index, shape[dim], 1)


rule("zero zeros zeros_like new_zeros")(lambda *_, **_options: 0)
rule("ones ones_like new_ones")(lambda *_, **_options: 1)
rule("scalar_tensor full full_like new_full fill.Scalar fill.Tensor")(
    lambda *args, **_options: args[-1]
)


@rule("arange arange.start arange.start_step")
def _arange(use: Use, *bounds: Any, **_options: Any) -> Any:
    start, step = bounds[0] if bounds[1:] else 0, bounds[2] if bounds[2:] else 1
    if not is_float(use.dtype) and float in map(type, use.args[::2]):
        raise Declined("it counts integers by a float")
    dtype = np.dtype("float64") if is_float(use.dtype) else INT64
    counts = use.builder.call("arange", n=use.shape[0], dtype=dtype)
    return (counts if type(step) is int and step == 1 else counts * step) + start

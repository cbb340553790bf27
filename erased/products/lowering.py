"""Lowering a contraction: to erased's own product kernel, and to BLAS where that is as good."""

import math

from erased._kernels.dot.blas_step import WithinBudget
from erased.dtypes import dtype_named, name_of
from erased.layout import View, dense_layout, memory_order
from erased.op_table import signless_dtype, working_dtype
from erased.primitives.arena import CACHE_LINE
from erased.primitives.assembly import fill_with, move
from erased.primitives.base import Allocate, Steps
from erased.primitives.reduction import Reduce
from erased.products.blas import blas_steps
from erased.products.contraction import (
    BATCH,
    COLUMNS,
    DEPTH,
    ROWS,
    A,
    Axis,
    B,
    C,
    Joint,
    merged,
    size_of,
)
from erased.products.panels import Panels, suits_panels
from erased.products.tiles import ProductTiling
from erased.products.vectorisation import Lanes, best_lanes

_SHARED_RESULTS = 1 << 15  # threads cannot share fewer, so they share a long depth instead
_PARTS, _PART_PRODUCTS = 32, 1 << 15  # into at most so many, of at least so many multiplications
_LONG_DEPTH = 1024
_PARTIAL_RATIO = 16  # of the factors' elements to the partial results'


def _loop_dtype(dest: View) -> str:
    """Bytes multiply as shorts, whose low byte is the same."""
    kind = signless_dtype(working_dtype(name_of(dest.dtype)))
    return "uint16" if kind == "uint8" else kind


def _lanes(joint: Joint, kinds: tuple[str, ...]) -> Lanes:
    return best_lanes(joint, dtype_named(_loop_dtype(joint.views[C])).itemsize, kinds)


def _whole(lanes: Lanes) -> Steps:
    dtype = _loop_dtype(lanes.joint.views[C])
    step = (Panels if suits_panels(lanes, dtype) else ProductTiling)(lanes, dtype).fitted()
    assert step, "the smallest tile is one vector"
    return [step]


def _in_parts(joint: Joint, depth: Axis, lanes: int, parts: int, allocate: Allocate) -> Steps:
    """Splits one axis of the depth into `parts`, and each of those among `lanes`. Their sums go to
    scratch, with one more for what is left over, and a reduction adds them up."""
    kept, others = (
        [x for x in joint.axes if x.kind != DEPTH],
        [x for x in joint.of_kind(DEPTH) if x is not depth],
    )
    turns = depth.extent // (parts * lanes)
    done = turns * parts * lanes
    dest = joint.view(C, kept)
    shape = (parts + (done < depth.extent), *dest.shape, lanes)
    order = [0, *[n + 1 for n in memory_order([dest], dest.shape)], len(shape) - 1]
    sums = allocate(dense_layout(dtype_named(working_dtype(name_of(dest.dtype))), shape, order))
    axes = others + [x.into(n) for x, n in zip(kept, sums.strides[1:], strict=False)]

    def along(extent: int, step: int, in_sums: int) -> Axis:
        return Axis(extent, (depth.strides[A] * step, depth.strides[B] * step, in_sums))

    lane = along(lanes, 1, sums.itemsize)
    split = [along(turns, lanes, 0), along(parts, turns * lanes, sums.strides[0])]
    first = Joint(
        (joint.views[A], joint.views[B], sums),
        axes + [x for x in split if x.extent > 1],
        joint.conj,
    )
    if lanes > 1:
        first = first._replace(axes=[*first.axes, lane])
        first = first if first.size(B) >= first.size(A) else first.swapped()
        steps = _whole(Lanes(_lanes(joint, (DEPTH,)).cost, first, BATCH, first.axes[-1:]))
    else:
        steps = _whole(_lanes(first, (ROWS, BATCH)))
    if done < depth.extent:
        a, b = (joint.views[n].restrided((), (), done * depth.strides[n]) for n in (A, B))
        last = sums.sliced(0, parts, 1)
        rest = Joint((a, b, last), merged([*axes, along(depth.extent - done, 1, 0)]), joint.conj)
        steps += (fill_with(last) if lanes > 1 else []) + _whole(_lanes(rest, (ROWS, BATCH)))
    total = Reduce(dest.dtype, dest.shape, "sum", (0, len(shape) - 1))
    return steps + total.lower([dest], [sums], allocate)


def _own_steps(joint: Joint, allocate: Allocate) -> Steps:
    products, best = size_of(joint.axes), _lanes(joint, (ROWS, BATCH, DEPTH))
    depths = best.axes if best.kind == DEPTH else joint.of_kind(DEPTH)
    depth = max(depths, key=lambda axis: axis.extent, default=None)
    lanes = (
        CACHE_LINE // dtype_named(_loop_dtype(joint.views[C])).itemsize if best.kind == DEPTH else 1
    )
    if depth and lanes > 1 and joint.size(C) == 1 and depth.extent >= _LONG_DEPTH:
        lanes *= 2  # two sums hide each other's latency, as several results would
    results = lanes * joint.size(C)
    room = min(_SHARED_RESULTS, (joint.size(A) + joint.size(B)) // _PARTIAL_RATIO) // results
    most = math.isqrt(depth.extent // lanes) if depth else 1
    parts = max(1, min(_PARTS, products // _PART_PRODUCTS, room, most))
    if not depth or parts * lanes == 1 or joint.is_tiny:
        return _whole(best)
    return _in_parts(best.joint if best.kind == DEPTH else joint, depth, lanes, parts, allocate)


def _meets(dest: View, source: View) -> bool:
    """Whether their ranges of bytes do."""
    lows = [
        x.offset + sum([(n - 1) * min(0, step) for n, step in zip(x.shape, x.strides, strict=True)])
        for x in (dest, source)
    ]
    return dest.buffer == source.buffer and -dest.span() < lows[0] - lows[1] < source.span()


def _in_place(joint: Joint) -> Steps | None:
    """For a result that replaces `a`, with its columns where the depth was, as a gate's does."""
    a, _, dest = joint.views
    depth, columns = (
        [(x.extent, x.strides) for x in merged(Axis(x.extent, (x.strides[n], 0, 0)) for x in axes)]
        for n, axes in ((A, joint.of_kind(DEPTH)), (C, joint.of_kind(COLUMNS)))
    )
    others = joint.of_kind(ROWS) + joint.of_kind(BATCH)
    if (a.offset, a.dtype, depth) != (dest.offset, dest.dtype, columns) or any(
        x.strides[A] != x.strides[C] for x in others
    ):
        return None
    lanes = best_lanes(joint, dtype_named(_loop_dtype(dest)).itemsize, (ROWS, BATCH), swaps=False)
    step = ProductTiling(lanes, _loop_dtype(dest), in_place=True).fitted()
    return [step] if step else None


def lower_joint(joint: Joint, allocate: Allocate, suits_blas: bool) -> Steps:
    """Nothing is empty. The result may lie over either factor."""
    joint = joint._replace(axes=merged(joint.axes))
    a, b, dest = (joint.view(n, joint.axes) for n in (A, B, C))
    if not (met := [_meets(dest, a), _meets(dest, b)]).count(True):
        own = _own_steps(joint, allocate)
        blas = suits_blas and blas_steps(joint, allocate)
        return [WithinBudget(blas, own)] if blas else own
    if met.count(True) == 1 and (steps := _in_place(joint if met[A] else joint.swapped())):
        return steps
    kept = [x for x in joint.axes if x.kind != DEPTH]
    dest = joint.view(C, kept)
    room = allocate(dense_layout(dest.dtype, dest.shape, memory_order([dest], dest.shape)))
    axes = [x.into(n) for x, n in zip(kept, room.strides, strict=True)]
    aside = Joint((joint.views[A], joint.views[B], room), axes + joint.of_kind(DEPTH), joint.conj)
    return lower_joint(aside, allocate, suits_blas) + move(dest, room)

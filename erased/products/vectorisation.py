"""Chooses which axes of a contraction its vectors run along."""

from collections.abc import Iterator
from typing import NamedTuple

from erased._kernels.dot.product_step import HAS_NARROW_LOOPS, LEAST_LANE_BYTES
from erased.primitives.arena import CACHE_LINE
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
    in_order_of,
    size_of,
)

_LONG_RUN_BYTES = 128  # repays a turn of the loop, so it need not be packed with others
_LEAST_DEPTH = 64  # that repays adding up the lanes afterwards
# In nanoseconds, for a vector: to multiply and add it in each kind of loop, and to store it. And to
# start on a strip of them.
_SHARED_COST, _PAIRED_COST, _NARROW_COST, _STORE_COST, _STRIP_COST = 0.18, 0.35, 0.5, 0.4, 3.0
# To pack a byte of a run, to start a run, and to transpose a byte and an element.
_COPY_COST, _RUN_COST, _TRANSPOSE_COST, _ELEMENT_COST = 0.015, 0.6, 0.03, 0.04
_LANE_SUM_COST = 8.0  # for each result


class Lanes(NamedTuple):
    """`axes`, innermost first, are of one `kind`. For rows, b is shared by all the lanes."""

    cost: float
    joint: Joint
    kind: str
    axes: list[Axis]


def run_length(axes: list[Axis], operand: int, itemsize: int) -> int:
    """How many elements of an operand follow each other along the first of these axes."""
    length = 1
    for axis in axes:
        if axis.strides[operand] != length * itemsize:
            break
        length *= axis.extent
    return length


def is_narrow(kind: str, lane_bytes: int) -> bool:
    """Whether a loop with masks takes these lanes, however few."""
    return HAS_NARROW_LOOPS and kind == ROWS and lane_bytes <= CACHE_LINE


def _cost(joint: Joint, kind: str, axes: list[Axis], itemsize: int) -> float:
    lanes, results = size_of(axes), joint.size(C)
    vectors = -(-lanes * itemsize // LEAST_LANE_BYTES) / lanes  # for each element
    parts = 1 + (joint.views[C].dtype.kind == "c")
    each = _SHARED_COST if kind == ROWS else _PAIRED_COST
    each = _NARROW_COST if is_narrow(kind, lanes * itemsize) else each
    cost = size_of(joint.axes) * vectors * parts * each
    if kind == DEPTH:
        cost += results * _LANE_SUM_COST
    else:
        strips = results / size_of(joint.of_kind(COLUMNS)) * max(1 / lanes, vectors / 4)
        cost += results * vectors * parts * _STORE_COST + strips * _STRIP_COST
    is_short = lanes * itemsize < LEAST_LANE_BYTES and not is_narrow(kind, lanes * itemsize)
    for operand in {ROWS: (A, C), DEPTH: (A, B), BATCH: (A, B, C)}[kind]:
        width = joint.views[operand].itemsize
        run = run_length(axes, operand, width)
        if run < lanes or is_short:
            copying = width * _COPY_COST + _RUN_COST / run
            transposing = width * _TRANSPOSE_COST + _ELEMENT_COST
            cost += min(copying, transposing) * max(joint.size(operand), lanes)
    return cost


def _options(joint: Joint, kind: str, leaders: tuple[int, ...], itemsize: int) -> Iterator[Lanes]:
    """In each leader's order: all the axes of a kind, and those that make a long run of it."""
    seen: list[list[Axis]] = []
    for leader in leaders:
        axes = in_order_of(leader, joint.of_kind(kind))
        run = run_length(axes, leader, joint.views[leader].itemsize)
        within = [x for n, x in enumerate(axes) if size_of(axes[: n + 1]) <= run]
        if kind == DEPTH:
            each = [x for x in [within[:1], axes[:1]] if size_of(x) >= _LEAST_DEPTH]
        else:
            each = [within, axes] if run * itemsize >= _LONG_RUN_BYTES else [axes]
        for option in each:
            if option not in seen:
                seen.append(option)
                yield Lanes(_cost(joint, kind, option, itemsize), joint, kind, option)


def best_lanes(joint: Joint, itemsize: int, kinds: tuple[str, ...], swaps: bool = True) -> Lanes:
    """Of these kinds, for a loop on items of this size. The factors change places if it `swaps`.

    A tiny product takes only loops that round each multiplication.
    """
    options = [
        option
        for kind, way, leaders in [
            (ROWS, joint, (A, C)), (ROWS, joint.swapped(), (A, C)), (BATCH, joint, (A, B, C)),
            (DEPTH, joint, (A, B)),
        ]
        if kind in kinds and (swaps or way is joint)
        for option in _options(way, kind, leaders, itemsize)
        if kind == BATCH or not joint.is_tiny or is_narrow(kind, size_of(option.axes) * itemsize)
    ]  # fmt: skip
    return min(options, key=lambda option: option.cost)

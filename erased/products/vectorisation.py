"""Chooses which axes of a contraction to vectorise, by estimating the time of each choice."""

from collections.abc import Iterator
from typing import NamedTuple

from erased._kernels.dot.product_step import HAS_NARROW_LOOPS, LEAST_LANE_BYTES
from erased.primitives.arena import CACHE_LINE
from erased.products.contraction import (
    BATCH,
    A,
    Axis,
    B,
    C,
    Contraction,
    K,
    M,
    N,
    in_order_of,
    size_of,
)

_LONG_RUN_BYTES = 128  # so long a run is vectorised alone, without packing other axes with it
_MIN_K_TO_VECTORISE = 64  # below this, the final horizontal sum costs more than it saves
# Nanoseconds to multiply and add a vector in each kind of loop, to store it, and to start a strip.
_SHARED_COST, _PAIRED_COST, _NARROW_COST, _STORE_COST, _STRIP_COST = 0.18, 0.35, 0.5, 0.4, 3.0
# Nanoseconds to pack a byte of a run, to start a run, and to transpose a byte and an element.
_COPY_COST, _RUN_COST, _TRANSPOSE_COST, _ELEMENT_COST = 0.015, 0.6, 0.03, 0.04
_HORIZONTAL_SUM_COST = 8.0  # nanoseconds for each result


class Vectorisation(NamedTuple):
    """A choice of `axes` of one `kind`, innermost first, for the vectors to run along.

    Along M, each element of b is broadcast. To vectorise N, `product` has its factors swapped.
    """

    cost: float
    product: Contraction
    kind: str
    axes: list[Axis]


def run_length(axes: list[Axis], operand: int, itemsize: int) -> int:
    """Return how many elements of an operand follow each other along the first of these axes."""
    length = 1
    for axis in axes:
        if axis.strides[operand] != length * itemsize:
            break
        length *= axis.extent
    return length


def is_narrow(kind: str, vector_bytes: int) -> bool:
    """Return whether the masked loop takes these vectorised axes, which fill one vector at most."""
    return HAS_NARROW_LOOPS and kind == M and vector_bytes <= CACHE_LINE


def _cost(product: Contraction, kind: str, axes: list[Axis], itemsize: int) -> float:
    length, results = size_of(axes), product.size(C)
    vectors = -(-length * itemsize // LEAST_LANE_BYTES) / length  # for each element
    parts = 1 + (product.views[C].dtype.kind == "c")
    each = _SHARED_COST if kind == M else _PAIRED_COST
    each = _NARROW_COST if is_narrow(kind, length * itemsize) else each
    cost = size_of(product.axes) * vectors * parts * each
    if kind == K:
        cost += results * _HORIZONTAL_SUM_COST
    else:
        strips = results / size_of(product.of_kind(N)) * max(1 / length, vectors / 4)
        cost += results * vectors * parts * _STORE_COST + strips * _STRIP_COST
    is_short = length * itemsize < LEAST_LANE_BYTES and not is_narrow(kind, length * itemsize)
    for operand in {M: (A, C), K: (A, B), BATCH: (A, B, C)}[kind]:
        width = product.views[operand].itemsize
        run = run_length(axes, operand, width)
        if run < length or is_short:
            copying = width * _COPY_COST + _RUN_COST / run
            transposing = width * _TRANSPOSE_COST + _ELEMENT_COST
            cost += min(copying, transposing) * max(product.size(operand), length)
    return cost


def _options(
    product: Contraction, kind: str, leaders: tuple[int, ...], itemsize: int
) -> Iterator[Vectorisation]:
    """Yield, in the memory order of each of the `leaders`, all the axes of a kind, and just those
    along which that operand has a long contiguous run."""
    seen: list[list[Axis]] = []
    for leader in leaders:
        axes = in_order_of(leader, product.of_kind(kind))
        run = run_length(axes, leader, product.views[leader].itemsize)
        within = [x for n, x in enumerate(axes) if size_of(axes[: n + 1]) <= run]
        if kind == K:
            each = [x for x in [within[:1], axes[:1]] if size_of(x) >= _MIN_K_TO_VECTORISE]
        else:
            each = [within, axes] if run * itemsize >= _LONG_RUN_BYTES else [axes]
        for option in each:
            if option not in seen:
                seen.append(option)
                yield Vectorisation(_cost(product, kind, option, itemsize), product, kind, option)


def best_vectorisation(
    product: Contraction, itemsize: int, kinds: tuple[str, ...], swaps: bool = True
) -> Vectorisation:
    """Return the cheapest choice among these `kinds`. It exchanges the factors only if `swaps`.

    A tiny product takes only the loops that have no fused multiply-add.
    """
    options = [
        option
        for kind, way, leaders in [
            (M, product, (A, C)), (M, product.swapped(), (A, C)), (BATCH, product, (A, B, C)),
            (K, product, (A, B)),
        ]
        if kind in kinds and (swaps or way is product)
        for option in _options(way, kind, leaders, itemsize)
        if kind == BATCH or not product.is_tiny or is_narrow(kind, size_of(option.axes) * itemsize)
    ]  # fmt: skip
    return min(options, key=lambda option: option.cost)

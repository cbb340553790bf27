"""Plans a contraction's steps: on erased's own kernel, and on BLAS where that is as good."""

import contextlib
import math
from typing import NamedTuple

from erased._kernels.dot.blas_step import WithinBudget
from erased._kernels.dot.product_step import ProductStep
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
    A,
    Axis,
    B,
    C,
    Contraction,
    K,
    M,
    N,
    merged,
    size_of,
)
from erased.products.panels import Panels, suits_panels
from erased.products.tiles import ProductTiling
from erased.products.vectorisation import Vectorisation, best_vectorisation

_SHARED_RESULTS = 1 << 15  # threads cannot share fewer results, so they share a long K instead
_PARTS, _PART_PRODUCTS = 32, 1 << 15  # K has at most so many parts, of so many multiplications each
_LONG_K = 1024
_PARTIAL_RATIO = 16  # the factors have at least this many times the elements of the partial sums


class Summation(NamedTuple):
    """The choices that decide a product's bits. A tile of a product takes them from the whole.

    K is split into `parts` for threads, and each part among SIMD `lanes`. The inner loop adds up
    `k_tile` terms at a time; zero leaves that to the tiling.
    """

    kind: str  # of the vectorised axes
    parts: int
    lanes: int
    k_tile: int = 0


def _loop_dtype(product: Contraction) -> str:
    """Return the dtype of the inner loop. Bytes multiply as shorts, whose low byte is the same."""
    kind = signless_dtype(working_dtype(name_of(product.views[C].dtype)))
    return "uint16" if kind == "uint8" else kind


def _vectorised(product: Contraction, *kinds: str, swaps: bool = True) -> Vectorisation:
    return best_vectorisation(product, dtype_named(_loop_dtype(product)).itemsize, kinds, swaps)


def _product_step(choice: Vectorisation, k_tile: int = 0) -> ProductStep:
    dtype = _loop_dtype(choice.product)
    step = (Panels if suits_panels(choice, dtype) else ProductTiling)(choice, dtype).fitted(k_tile)
    assert step, "the smallest tile is one vector"
    return step


def _split_k(product: Contraction, k: Axis, summation: Summation, allocate: Allocate) -> Steps:
    """Plan a product whose axis `k` is split. The partial sums go to scratch, with one more for
    what is left over, and a reduction adds them up."""
    _, parts, lanes, k_tile = summation
    kept = [x for x in product.axes if x.kind != K]
    turns = k.extent // (parts * lanes)
    done = turns * parts * lanes
    dest = product.view(C, kept)
    shape = (parts + (done < k.extent), *dest.shape, lanes)
    order = [0, *[n + 1 for n in memory_order([dest], dest.shape)], len(shape) - 1]
    sums = allocate(dense_layout(dtype_named(working_dtype(name_of(dest.dtype))), shape, order))
    axes = [x for x in product.of_kind(K) if x is not k]
    axes += [x.into(n) for x, n in zip(kept, sums.strides[1:], strict=False)]

    def along(extent: int, step: int, in_sums: int) -> Axis:
        return Axis(extent, (k.strides[A] * step, k.strides[B] * step, in_sums))

    split = [along(turns, lanes, 0), along(parts, turns * lanes, sums.strides[0])]
    views = product.views[A], product.views[B], sums
    first = Contraction(views, axes + [x for x in split if x.extent > 1], product.conj)
    if lanes > 1:
        first = first._replace(axes=[*first.axes, along(lanes, 1, sums.itemsize)])
        first = first if first.size(B) >= first.size(A) else first.swapped()
        choice = Vectorisation(_vectorised(product, K).cost, first, BATCH, first.axes[-1:])
    else:
        choice = _vectorised(first, M, BATCH)
    steps: Steps = [_product_step(choice, k_tile)]
    if done < k.extent:
        a, b = (product.views[n].restrided((), (), done * k.strides[n]) for n in (A, B))
        last, axes = sums.sliced(0, parts, 1), merged([*axes, along(k.extent - done, 1, 0)])
        steps += fill_with(last) if lanes > 1 else []
        rest = Contraction((a, b, last), axes, product.conj)
        steps.append(_product_step(_vectorised(rest, M, BATCH)))
    total = Reduce(dest.dtype, dest.shape, "sum", (0, len(shape) - 1))
    return steps + total.lower([dest], [sums], allocate)


def _choose_summation(product: Contraction, kind: str, k: int) -> Summation:
    """Split a K axis of extent `k` where the results are too few to keep threads and lanes busy."""
    lanes = CACHE_LINE // dtype_named(_loop_dtype(product)).itemsize if kind == K else 1
    if lanes > 1 and product.size(C) == 1 and k >= _LONG_K:
        lanes *= 2  # two sums hide each other's latency, as several results would
    partial_sums = min(_SHARED_RESULTS, (product.size(A) + product.size(B)) // _PARTIAL_RATIO)
    parts = min(
        _PARTS, size_of(product.axes) // _PART_PRODUCTS, math.isqrt(k // lanes),
        partial_sums // (lanes * product.size(C)),
    )  # fmt: skip
    return Summation(kind, 1 if product.is_tiny else max(1, parts), lanes)


def own_steps(
    product: Contraction, allocate: Allocate, pinned: Summation | None = None
) -> tuple[Steps, Summation]:
    """Plan a product, whose axes are merged, on erased's own kernel. Also return how it sums."""
    best = _vectorised(product, M, BATCH, K)
    if pinned and pinned.kind != best.kind:
        with contextlib.suppress(ValueError):  # the tile has no axis of that kind to vectorise
            best = _vectorised(product, pinned.kind)
    k_axes = best.axes if best.kind == K else product.of_kind(K)
    k = max(k_axes, key=lambda axis: axis.extent, default=None)
    if not pinned or pinned.kind != best.kind:
        pinned = _choose_summation(product, best.kind, k.extent if k else 1)
    if k and 1 < pinned.parts * pinned.lanes <= k.extent:
        steps = _split_k(best.product if best.kind == K else product, k, pinned, allocate)
    else:
        steps = [_product_step(best, pinned.k_tile)]
    assert isinstance(steps[0], ProductStep)
    return steps, pinned._replace(k_tile=max([n for _, n in steps[0].k_axes], default=0))


def _meets(dest: View, source: View) -> bool:
    """Return whether two views' ranges of bytes overlap."""
    lows = [
        x.offset + sum([(n - 1) * min(0, step) for n, step in zip(x.shape, x.strides, strict=True)])
        for x in (dest, source)
    ]
    return dest.buffer == source.buffer and -dest.span() < lows[0] - lows[1] < source.span()


def _in_place(product: Contraction) -> Steps | None:
    """Plan a product whose result replaces `a`, with N where K was, as a quantum gate's does.
    Return None for any other overlap."""
    a, _, dest = product.views
    k, n = (
        [(x.extent, x.strides) for x in merged(Axis(x.extent, (x.strides[o], 0, 0)) for x in axes)]
        for o, axes in ((A, product.of_kind(K)), (C, product.of_kind(N)))
    )
    is_moved = any(x.strides[A] != x.strides[C] for x in product.axes if x.kind in (M, BATCH))
    if is_moved or (a.offset, a.dtype, k) != (dest.offset, dest.dtype, n):
        return None
    choice = _vectorised(product, M, BATCH, swaps=False)
    step = ProductTiling(choice, _loop_dtype(product), in_place=True).fitted()
    return [step] if step else None


def lower_contraction(
    product: Contraction, allocate: Allocate, suits_blas: bool, pinned: Summation | None
) -> Steps:
    """Plan a product whose axes are merged, and not empty. The result may lie over a factor."""
    a, b, dest = (product.view(n, product.axes) for n in (A, B, C))
    if not any(met := [_meets(dest, a), _meets(dest, b)]):
        own, _ = own_steps(product, allocate, pinned)
        blas = suits_blas and blas_steps(product, allocate)
        return [WithinBudget(blas, own)] if blas else own
    if not all(met) and (steps := _in_place(product if met[A] else product.swapped())):
        return steps
    kept = [x for x in product.axes if x.kind != K]
    dest = product.view(C, kept)
    scratch = allocate(dense_layout(dest.dtype, dest.shape, memory_order([dest], dest.shape)))
    axes = [x.into(n) for x, n in zip(kept, scratch.strides, strict=True)] + product.of_kind(K)
    apart = Contraction((product.views[A], product.views[B], scratch), merged(axes), product.conj)
    return lower_contraction(apart, allocate, suits_blas, pinned) + move(dest, scratch)

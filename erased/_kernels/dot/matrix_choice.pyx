"""Decides whether the matrix kernel takes a product, with which loop, and which factor is `a`."""

cimport cython
from libc.math cimport ceil
from libc.stdlib cimport llabs

import functools

from erased._kernels.dot.contraction cimport A, B, BATCH, C, K, M, N, Axis, first_places, kind_of
from erased._kernels.dot.panels cimport is_frozen
from erased._kernels.runtime.machine cimport optional_loop
from erased._kernels.runtime.view cimport View

from erased._kernels.runtime.machine import loop_module
from erased.dtypes import dtype_named, name_of
from erased.op_table import INEXACT

cdef enum:
    LEAST_WORK = 1 << 15  # multiplications, below which the general kernel is quicker to plan
    # One vector at any level, so that no level takes another loop.
    WIDEST_VECTOR = 64, LEAST_M = 16
    FROZEN_THIN_N = 4, ROWS_N = 8, THIN_N = 12  # the most columns for which each loop is tried
    LEAST_RUN = 32  # elements that a loop reads in place, one after another
    LEAST_K = 16, LEAST_SIDE = 32, LONG_K = 64  # the general kernel is tuned for skinnier products
    NEAR_STEP = 512, FEW_LANES = 256  # `b` is read in place at such steps, for so short an M
    REPACKED_M = 192, REPACKED_N = 480  # each factor is packed again for so much of the other

# Nanoseconds for each byte that is multiplied, copied, transposed, or read from beyond L2.
cdef double MULTIPLY_COST = 0.005, COPY_COST = 0.03, TRANSPOSE_COST = 0.075, READ_COST = 0.03
cdef double PANEL_READ_COST = 0.01  # which the multiplications partly hide
cdef tuple WIDENED = ("float16", "bfloat16", "int8", "uint8")
cdef tuple PAIRED_INTEGERS = ("int8", "uint8", "int16")


@functools.cache
def _geometry():
    return loop_module("matrix").GEOMETRY


cdef tuple geometry():
    return _geometry()


@functools.cache
def types_for(a, b, str sums, bint is_wide):
    """Return what a loop can read of `a` in place or None, the dtype of the terms, and how many
    make an item; or None if the kernel has no such loops. A wide loop widens nothing itself."""
    a, b = name_of(a), name_of(b)
    if is_wide and a == b == "int8" and sums == "uint32":
        if optional_loop("panel extension int8_quads") != NULL:
            return "int8_quads", a, 4
    if sums == "uint32" and a in PAIRED_INTEGERS and b in PAIRED_INTEGERS:
        return "int16_pairs" if is_wide else "int8_pairs" if a == "int8" else None, "int16", 2
    if is_wide and a == b == "bfloat16" and sums == "float32":
        if optional_loop("panel extension bfloat16_pairs") != NULL:
            return "bfloat16_pairs", a, 2
    if sums not in INEXACT:
        return None
    is_widened = sums == "float32" and a in WIDENED
    return sums if is_wide or a == sums else a if is_widened else None, sums, 1


@cython.final
@cython.no_gc
cdef class MatrixChoice:
    """A loop, and the roles of a product's axes in it."""


cdef bint has_windows(Contraction product, int factor) except -1:
    """Return whether a factor's elements repeat, as those of a convolution's windows do."""
    cdef double span = 1
    for axis in product.axes[:product.rank]:
        span += <double>(axis.extent - 1) * llabs(axis.strides[factor]) / product.width(factor)
    return span < product.size(factor)


cdef Places k_order(Contraction product) except *:
    """Order K by the factor that is most likely to be read in place. That is the same whichever
    comes first, and so are the bits."""
    ranks = [
        (not is_frozen(<View>product.views[x]), has_windows(product, x), product.size(x))
        for x in range(2)
    ]
    return product.in_order_of(ranks[1] > ranks[0], product.of_kind(K))


cdef MatrixChoice candidate(Contraction product, Places k_axes, int m, int loop):
    """Return a choice and its cost, or None if that loop cannot take these axes."""
    cdef View a = product.views[A], b = product.views[B], c = product.views[C]
    types = types_for(a.dtype, b.dtype, product.loop_dtype, loop == PANEL or loop == PAIRED)
    if types is None or types[0] is None:
        return None
    cdef MatrixChoice choice = MatrixChoice.__new__(MatrixChoice)
    choice.items, choice.terms, choice.pair = types[0], dtype_named(types[1]), types[2]
    choice.sums = dtype_named("int32" if choice.terms.kind == "i" else product.loop_dtype)
    choice.product, choice.loop, choice.m, choice.k_axes = product, loop, m, k_axes
    choice.n_axes = product.in_order_of(C, product.of_kind(N))
    choice.is_frozen = is_frozen(a) and loop != ROWS

    cdef Axis along = product.axes[m], inner = product.axes[k_axes.at[0]]
    cdef double n = product.size_of(choice.n_axes), lanes = geometry()[0] // product.itemsize
    cdef double work = product.size_of(first_places(product.rank)), size = product.itemsize
    cdef bint is_plain = b.dtype == choice.terms, is_run = inner.strides[1] == b.itemsize
    if loop == ROWS and (
        inner.strides[0] != a.itemsize or inner.extent * size < WIDEST_VECTOR * choice.pair
    ):
        return None
    if loop == THIN and not choice.is_frozen and (
        along.strides[0] != a.itemsize or along.extent * size < WIDEST_VECTOR or choice.pair > 1
        or not inner.strides[0]
    ):
        return None
    if loop == PAIRED and not (
        is_plain and b.dtype.kind == "f" and along.strides[1] == b.itemsize
        and not along.extent % <int>lanes
    ):
        return None
    if choice.pair > 1 or loop == ROWS:
        is_whole = loop == ROWS or not inner.extent % choice.pair
        choice.packs_b = not (is_plain and is_run and is_whole)
    else:
        is_near = llabs(inner.strides[1]) <= NEAR_STEP and along.extent * size <= FEW_LANES
        choice.packs_b = not (is_plain and (is_run or is_near or loop != PANEL))

    cdef double vectors = ceil(along.extent / lanes), own = size / choice.pair
    cdef double each = MULTIPLY_COST * own * (1 + (choice.sums.kind == "c"))
    if loop == THIN or loop == ROWS:
        choice.cost = work * max(each * 1.3, READ_COST * a.itemsize / n)
    else:
        choice.cost = work * each * max(vectors, 1.4) * lanes / along.extent * max(1, 5 / n)
        packing = COPY_COST if along.strides[0] == a.itemsize else TRANSPOSE_COST
        packing = packing * (not choice.is_frozen) + PANEL_READ_COST
        choice.cost += work / min(n, <int>REPACKED_N) * own * packing
    if choice.packs_b or loop == PANEL:
        packing = PANEL_READ_COST if not choice.packs_b else COPY_COST if is_run else TRANSPOSE_COST
        choice.cost += work / min(along.extent, <int>REPACKED_M) * own * packing
    if along.strides[2] != c.itemsize:
        choice.cost += product.size(C) * size * TRANSPOSE_COST
    return choice


cdef bint suits(Contraction product, Places k_axes, int m, int loop) except -1:
    """Return whether a loop is worth trying, by the product's extents."""
    cdef double length = product.axes[m].extent, k = product.size_of(k_axes)
    cdef double n = product.size_of(product.of_kind(N))
    cdef double others = product.size_of(product.of_kind(M))
    cdef bint is_fixed = is_frozen(<View>product.views[A])
    cdef bint is_integer = product.loop_dtype[0] == "u"
    if loop == PAIRED:
        return others == 1 and n >= LEAST_SIDE and k >= 4
    if loop == ROWS:
        is_long = product.axes[k_axes.at[0]].extent >= LEAST_RUN
        return n <= (ROWS_N if is_long else 1) and length >= 4 and not is_fixed
    if loop == THIN and is_fixed:
        return n <= FROZEN_THIN_N and length >= LEAST_M and k >= LEAST_K
    if loop == THIN and n == 1 and others == length:  # a matrix times a vector
        return True
    if loop == THIN:
        return n <= THIN_N and length >= LEAST_RUN and (k > LEAST_K or has_windows(product, A))
    if min(length, n) <= FROZEN_THIN_N:
        return is_integer and k >= LONG_K and length >= LEAST_M
    if is_fixed or is_integer or has_windows(product, B):
        return 2 * k >= LEAST_K
    return k >= LEAST_K and (min(length, n) >= LEAST_SIDE or min(k, max(length, n)) >= LONG_K)


cdef MatrixChoice choose_matrix(Contraction product, int loop):
    cdef MatrixChoice choice, best = None
    cdef Contraction side
    cdef int place, tried
    if not product.of_kind(K).count or not (
        loop or product.size_of(first_places(product.rank)) >= LEAST_WORK
    ):
        return None
    # A product that is told to use its own loop must use it in its own way, to keep its bits.
    if loop and (choice := choose_matrix(product, ANY_LOOP)) is not None and choice.loop == loop:
        return choice
    cdef Places k_axes = k_order(product)
    for side in (product, product.swapped()):
        for place in range(side.rank):
            for tried in (
                (PANEL, THIN, ROWS) if kind_of(&side.axes[place]) == M
                else (PAIRED,) if kind_of(&side.axes[place]) == BATCH else ()
            ):
                if tried == loop if loop else suits(side, k_axes, place, tried):
                    choice = candidate(side, k_axes, place, tried)
                    if choice is not None and (best is None or choice.cost < best.cost):
                        best = choice
    if best is not None:
        best.k_labels = tuple([product.axes[x].label for x in k_axes.at[:k_axes.count]])
    return best

"""Chooses which axes of a contraction to vectorise, by estimating the time of each choice."""

cimport cython
from libc.math cimport ceil

from erased._kernels.dot.contraction cimport B, BATCH, C, K, M, N, first_places
from erased._kernels.runtime.loop_types cimport CACHE_LINE

from erased._kernels.runtime.machine import SIMD_LEVEL

cdef enum:
    LONG_RUN_BYTES = 128  # so long a run is vectorised alone, without packing other axes with it
    MIN_K_TO_VECTORISE = 64  # below this, the final horizontal sum costs more than it saves

# Nanoseconds to multiply and add a vector in each kind of loop, to store it, and to start a strip.
cdef double SHARED_COST = 0.18, PAIRED_COST = 0.35, NARROW_COST = 0.5
cdef double STORE_COST = 0.4, STRIP_COST = 3.0
# Nanoseconds to pack a byte of a run, to start a run, and to transpose a byte and an element.
cdef double COPY_COST = 0.015, RUN_COST = 0.6, TRANSPOSE_COST = 0.03, ELEMENT_COST = 0.04
cdef double HORIZONTAL_SUM_COST = 8.0  # nanoseconds for each result

has_narrow_loops = SIMD_LEVEL == "x86-64-v4"
least_vector_bytes = CACHE_LINE if has_narrow_loops else CACHE_LINE // 2


@cython.final
@cython.no_gc
cdef class Vectorisation:
    """A choice of `axes` of one `kind` for the vectors to run along.

    Along M, each element of b is broadcast. To vectorise N, `product` has its factors swapped.
    """


cdef bint is_narrow(Kind kind, double vector_bytes) noexcept:
    """Return whether the masked loop takes these vectorised axes, which fill one vector at most."""
    return has_narrow_loops and kind == M and vector_bytes <= CACHE_LINE


cdef inline bint has_axes_of(Kind kind, int operand) noexcept:
    return not ((kind == M and operand == B) or (kind == K and operand == C))


cdef double cost_of(Contraction product, Kind kind, Places axes) noexcept:
    cdef double length = product.size_of(axes), results = product.size(C), run, width
    cdef double vectors = ceil(length * product.itemsize / least_vector_bytes) / length
    cdef double parts = 2 if product.loop_dtype[0] == "c" else 1
    cdef bint narrow = is_narrow(kind, length * product.itemsize)
    cdef double each = NARROW_COST if narrow else SHARED_COST if kind == M else PAIRED_COST
    cdef double cost = product.size_of(first_places(product.rank)) * vectors * parts * each
    if kind == K:
        cost += results * HORIZONTAL_SUM_COST
    else:
        strips = results / product.size_of(product.of_kind(N)) * max(1 / length, vectors / 4)
        cost += results * vectors * parts * STORE_COST + strips * STRIP_COST
    cdef bint is_short = length * product.itemsize < least_vector_bytes and not narrow
    for operand in range(3):
        width = product.width(operand)
        run = product.run_length(axes, operand, product.width(operand))
        if has_axes_of(kind, operand) and (run < length or is_short):
            packing = min(width * COPY_COST + RUN_COST / run, width * TRANSPOSE_COST + ELEMENT_COST)
            packing = max(packing, RUN_COST) if is_short else packing  # item by item
            cost += packing * max(<double>product.size(operand), length)
    return cost


cdef int consider(Vectorisation best, Contraction product, Kind kind, Places axes) except -1:
    """Keep a choice if it is the cheapest so far. A tiny product takes no loop that uses FMA."""
    narrow = is_narrow(kind, product.size_of(axes) * product.itemsize)
    if kind == BATCH or narrow or not product.is_tiny():
        cost = cost_of(product, kind, axes)
        if best.product is None or cost < best.cost:
            best.cost, best.product, best.kind, best.axes = cost, product, kind, axes
    return 0


cdef int consider_kind(Vectorisation best, Contraction product, Kind kind) except -1:
    """In each operand's memory order, try all the axes of a kind, and just those along which that
    operand has a long contiguous run. Of K, try only the innermost."""
    cdef Places axes, within
    cdef Py_ssize_t run
    for operand in range(3):
        if not has_axes_of(kind, operand):
            continue
        axes = within = product.in_order_of(operand, product.of_kind(kind))
        run = product.run_length(axes, operand, product.width(operand))
        if kind == K:
            axes.count = min(axes.count, 1)
            if product.size_of(axes) < MIN_K_TO_VECTORISE:
                continue
        elif run * product.itemsize >= LONG_RUN_BYTES:
            while product.size_of(within) > run:
                within.count -= 1
            consider(best, product, kind, within)
        consider(best, product, kind, axes)
    return 0


cdef Vectorisation best_vectorisation(Contraction product, int kinds, bint swaps=True):
    cdef Vectorisation best = Vectorisation.__new__(Vectorisation)
    if kinds >> M & 1:
        consider_kind(best, product, M)
        if swaps:
            consider_kind(best, product.swapped(), M)
    if kinds >> BATCH & 1:
        consider_kind(best, product, BATCH)
    if kinds >> K & 1:
        consider_kind(best, product, K)
    return best if best.product is not None else None

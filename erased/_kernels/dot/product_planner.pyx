"""Plans a product's steps, on the matrix kernel where that suits and else on the general one."""

from libc.math cimport sqrt

import functools

import numpy as np

from erased._kernels.dot.contraction cimport (
    A, B, BATCH, C, K, M, N, Axis, Contraction, Kind, Places, first_places, kind_of, new_contraction
)
from erased._kernels.dot.matrix_choice cimport ANY_LOOP, ROWS, THIN, MatrixChoice, choose_matrix
from erased._kernels.dot.matrix_tiles cimport matrix_step
from erased._kernels.dot.product_step cimport ProductStep
from erased._kernels.dot.product_tiles cimport tiled_product
from erased._kernels.dot.short_product cimport short_product
from erased._kernels.dot.small_matrices cimport small_matrices
from erased._kernels.dot.vectorisation cimport Vectorisation, best_vectorisation
from erased._kernels.move.move_step cimport MoveStep
from erased._kernels.reduce.reduce_step cimport ReduceStep
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.step cimport Step, in_turn
from erased._kernels.runtime.view cimport View

from erased._kernels.python.layout import constant_view, dense_layout, memory_order
from erased.dtypes import dtype_named, name_of
from erased.formulas.loops import conversion_loops
from erased.op_table import signless_dtype, working_dtype

cdef enum:
    SHARED_RESULTS = 1 << 15  # threads cannot share fewer results, so they share a long K instead
    MAX_PARTS = 32, PART_PRODUCTS = 1 << 15  # K's parts, and the least multiplications in each
    LONG_K = 1024
    PARTIAL_RATIO = 16  # the factors have at least this many times the elements of the partial sums
    FEW_SUMS = 4096, FEW_ROWS = 64, FEW_MATRICES = 4  # for which the matrix kernel splits K
    NOT_K = 1 << M | 1 << BATCH

# The choices that decide a product's bits. A tile of a product takes them from the whole.
cdef struct Summation:
    int loop  # of the matrix kernel; or ANY_LOOP, for the general one
    Kind kind  # of the vectorised axes
    Py_ssize_t parts  # into which K is split, for threads; or 0, if nothing is chosen yet
    Py_ssize_t lanes  # among which each part is split
    Py_ssize_t k_tile  # how many terms the inner loop adds up at a time


@functools.cache
def partial_sums(dtype):
    """Return the partial sums' dtype, its zero, the loop that adds them, and the conversions."""
    working = working_dtype(name_of(dtype))
    zero, stores = np.zeros((), dtype_named(working)), conversion_loops(working, name_of(dtype))
    return zero.dtype, constant_view(zero), f"sum {signless_dtype(working)}", stores


cdef Contraction into(Contraction product, View result, tuple strides, int skipped):
    """Return the product with another result, whose `strides` are for the axes that are not K.
    The K axis `skipped` is left out."""
    cdef Contraction other = product.on((product.views[A], product.views[B], result))
    cdef Places k_axes = product.of_kind(K), kept = product.of_kind(K, True)
    cdef Axis* axes = product.axes
    for place in k_axes.at[:k_axes.count]:
        if place != skipped:
            other.append(axes[place].extent, axes[place].strides[0], axes[place].strides[1], 0)
    for index in range(kept.count):
        axis = axes[kept.at[index]]
        other.append(axis.extent, axis.strides[0], axis.strides[1], strides[index])
    return other


cdef Step on_matrix(Contraction product, int loop):
    cdef MatrixChoice choice = choose_matrix(product, loop) if loop else None
    return None if choice is None else matrix_step(choice, None)


cdef list split_k(double cost, Contraction product, int place, Summation how, allocate):
    """Plan a product whose K axis at `place` is split. The partial sums go to scratch, with one
    more for what is left over, and a reduction adds them up."""
    cdef Py_ssize_t extent = product.axes[place].extent, lanes = how.lanes
    cdef Py_ssize_t a = product.axes[place].strides[0], b = product.axes[place].strides[1]
    cdef Py_ssize_t turns = extent // (how.parts * lanes), part = turns * lanes
    cdef Py_ssize_t done = part * how.parts
    cdef View dest = product.view(C, product.of_kind(K, True))
    dtype, zero, loop, stores = partial_sums(dest.dtype)
    shape = (how.parts + (done < extent), *dest.shape, lanes)
    order = [0, *[n + 1 for n in memory_order([dest], dest.shape)], len(shape) - 1]
    cdef View sums = allocate(dense_layout(dtype, shape, order)), last
    cdef Contraction first = into(product, sums, sums.strides[1:], place), rest
    cdef Vectorisation choice = Vectorisation.__new__(Vectorisation)
    first.append(turns, a * lanes, b * lanes, 0)
    first.append(how.parts, a * part, b * part, sums.strides[0])
    first.append(lanes, a, b, sums.itemsize)
    if lanes > 1:
        choice.product = first if first.size(B) >= first.size(A) else first.swapped()
        choice.cost, choice.kind = cost, BATCH
        choice.axes.count, choice.axes.at[0] = 1, first.rank - 1
        steps = [tiled_product(choice, how.k_tile)]
    else:
        step = on_matrix(first, how.loop)
        steps = [step or tiled_product(best_vectorisation(first, NOT_K), how.k_tile)]
    if done < extent:
        last = sums.sliced(0, how.parts, 1)
        rest = into(product, last, sums.strides[1:], place)
        rest.views = (
            product.views[A].restrided((), (), done * a),
            product.views[B].restrided((), (), done * b), last,
        )
        rest.append(extent - done, a, b, 0)
        rest.merge()
        steps += [MoveStep(last, zero)] if lanes > 1 else []
        steps.append(tiled_product(best_vectorisation(rest, NOT_K), 0))
    dest = dest.restrided((1, *dest.shape, 1), (0, *dest.strides, 0))
    return steps + [ReduceStep(loop, loop, sums.itemsize, dest, sums, [], stores)]


cdef Summation choose_summation(Contraction product, Kind kind, Py_ssize_t k) noexcept:
    """Split a K axis of extent `k` where the results are too few to keep threads and lanes busy."""
    cdef Py_ssize_t lanes = CACHE_LINE // product.itemsize if kind == K else 1
    if lanes > 1 and product.size(C) == 1 and k >= LONG_K:
        lanes *= 2  # two sums hide each other's latency, as several results would
    cdef double sums = min(
        <double>SHARED_RESULTS, (<double>product.size(A) + product.size(B)) / PARTIAL_RATIO
    )
    cdef double parts = min(
        <double>MAX_PARTS, product.size_of(first_places(product.rank)) / PART_PRODUCTS,
        sqrt(k // lanes), sums / lanes / product.size(C),
    )
    parts = 1 if product.is_tiny() else max(1, parts)
    return Summation(ANY_LOOP, kind, <Py_ssize_t>parts, lanes, 0)


cdef list matrix_steps(MatrixChoice choice, allocate, Summation* how, finish):
    """Plan a choice, or return None. Where it has too few results for threads, K is split."""
    cdef Contraction product = choice.product
    cdef int outer = choice.k_axes.at[choice.k_axes.count - 1]
    cdef Py_ssize_t k = product.axes[outer].extent, results = product.size(C)
    if not how.parts:
        how[0] = choose_summation(product, M, k)
        is_few = (
            results < product.axes[choice.m].extent * product.size_of(choice.n_axes) * FEW_MATRICES
            if choice.loop == THIN
            else results < (<int>FEW_ROWS if choice.loop == ROWS else <int>FEW_SUMS)
        )
        how.loop = choice.loop
        is_split = is_few and not choice.is_frozen
        how.parts = 1 << (<object>how.parts).bit_length() - 1 if is_split else 1
    if 1 < how.parts <= k:  # a tile may have another outer axis than the whole has
        return None if finish else split_k(choice.cost, product, outer, how[0], allocate)
    step = matrix_step(choice, finish)
    return None if step is None else [step]


cdef list own_steps(Contraction product, allocate, Summation* how):
    """Plan a product. Follow `how` if it can, and set it to what is done."""
    cdef Step small = None if how.parts else small_matrices(product) or short_product(product)
    if small is not None:
        return [small]
    cdef MatrixChoice choice = (
        choose_matrix(product, how.loop) if how.loop or not how.parts else None
    )
    if choice is not None and (steps := matrix_steps(choice, allocate, how, None)):
        return steps
    how.parts *= not how.loop
    cdef Vectorisation best = best_vectorisation(product, NOT_K | 1 << K)
    cdef int longest = -1
    cdef Py_ssize_t k = 1
    if how.parts and how.kind != best.kind:
        best = best_vectorisation(product, 1 << how.kind) or best
    cdef Places k_axes = best.axes if best.kind == K else product.of_kind(K)
    for place in k_axes.at[:k_axes.count]:
        if product.axes[place].extent > k:
            longest, k = place, product.axes[place].extent
    if not how.parts or how.kind != best.kind:
        how[0] = choose_summation(product, best.kind, k)
    if 1 < how.parts * how.lanes <= k:
        steps = split_k(best.cost, product, longest, how[0], allocate)
    else:
        steps = [tiled_product(best, how.k_tile)]
    how.k_tile = (<ProductStep>steps[0]).nest.tile(0)
    return steps


cdef bint meets(Contraction product, int factor) except -1:
    """Return whether the ranges of bytes of a factor and of the result overlap."""
    cdef View dest = product.views[C], source = product.views[factor]
    if dest.buffer != source.buffer:
        return False
    cdef Py_ssize_t low = dest.c_offset - source.c_offset, high = low + dest.itemsize
    low -= source.itemsize
    for axis in product.axes[:product.rank]:
        low += (axis.extent - 1) * (min(0, axis.strides[2]) - max(0, axis.strides[factor]))
        high += (axis.extent - 1) * (max(0, axis.strides[2]) - min(0, axis.strides[factor]))
    return low < 0 < high


cdef list runs_of(Contraction product, Kind kind, int operand):
    """Return an operand's extents and strides along the axes of one kind, merged."""
    cdef Contraction alone = product.on(product.views)
    for axis in product.axes[:product.rank]:
        alone.append(axis.extent if kind_of(&axis) == kind else 1, axis.strides[operand], 0, 0)
    alone.merge()
    return [(axis.extent, axis.strides[0]) for axis in alone.axes[:alone.rank]]


cdef Step in_place(Contraction product):
    """Plan a product whose result replaces `a`, with N where K was, as a quantum gate's does.
    Return None for any other overlap."""
    cdef View a = product.views[A], dest = product.views[C]
    for axis in product.axes[:product.rank]:
        if kind_of(&axis) in (M, BATCH) and axis.strides[0] != axis.strides[2]:
            return None
    if (a.offset, a.dtype, runs_of(product, K, A)) != (
        dest.offset, dest.dtype, runs_of(product, N, C)
    ):
        return None
    return tiled_product(best_vectorisation(product, NOT_K, False), 0, True)


cdef Step planned(Contraction product, allocate, Summation* how):
    cdef bint meets_a = meets(product, A), meets_b = meets(product, B)
    if not (meets_a or meets_b):
        return in_turn(own_steps(product, allocate, how))
    if meets_a != meets_b and (step := in_place(product if meets_a else product.swapped())):
        return step
    cdef View dest = product.view(C, product.of_kind(K, True))
    order = memory_order([dest], dest.shape)
    cdef View apart = allocate(dense_layout(dest.dtype, dest.shape, order))
    product = into(product, apart, apart.strides, -1)
    product.merge()
    return in_turn([planned(product, allocate, how), MoveStep(dest, apart)])


def plan_product(tuple views, tuple labels, tuple conj, allocate, dict summation):
    """Return the step that multiplies two `views` into the third, which may lie over either.

    Nothing is empty. `summation` is None, or what `summation_of` gave for a larger product.
    """
    cdef Summation how = Summation(ANY_LOOP, M, 0, 0, 0)
    if summation is not None:
        how = summation
    cdef Step step = planned(new_contraction(views, labels, conj), allocate, &how)
    step.borrows = bool(allocate.borrowed)
    return step


def plan_finished(tuple views, tuple labels, tuple conj, epilogue, dict summation):
    """Return a step that runs an `Epilogue` on each tile of the result, or None if that cannot be
    done. `summation` is what `summation_of` gave for the product alone."""
    cdef Summation how = summation
    cdef MatrixChoice choice = (
        choose_matrix(new_contraction(views, labels, conj), how.loop) if how.loop else None
    )
    steps = None if choice is None else matrix_steps(choice, None, &how, epilogue)
    return steps and steps[0]


def summation_of(tuple views, tuple labels, tuple conj, allocate):
    """Return how a product would be summed."""
    cdef Summation how = Summation(ANY_LOOP, M, 0, 0, 0)
    own_steps(new_contraction(views, labels, conj), allocate, &how)
    return how

"""Chooses the matrix kernel's tile, and plans the packing of its factors and the storing of its
sums. A tile's K decides the bits, and so follows from the product alone.

In the panel loop a few columns of `b` stay in L1, while the panels of `a` pass from L2.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport ceil
from libc.stdlib cimport llabs

import functools

import numpy as np

from erased._kernels.dot.contraction cimport A, B, C, Contraction, Places, add, first_places, has
from erased._kernels.dot.matrix_choice cimport PAIRED, PANEL, ROWS, THIN, geometry
from erased._kernels.dot.matrix_step cimport IN_PLACE, TileSteps
from erased._kernels.dot.panels cimport Panels, as_halves, new_panels
from erased._kernels.dot.product_step cimport list_offsets
from erased._kernels.move.move_step cimport MoveStep
from erased._kernels.runtime.context cimport ambient_threads
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.matrix_types cimport MatrixLoop, MatrixTile
from erased._kernels.runtime.nest cimport MAX_AXES, Nest, blank_nest, ceil_div, round_up
from erased._kernels.runtime.pool cimport KERNEL_BYTES
from erased._kernels.runtime.product_types cimport Offsets
from erased._kernels.runtime.step cimport Step
from erased._kernels.runtime.tables cimport new_table
from erased._kernels.runtime.view cimport ARENA, FIRST_OPERAND, MAX_BUFFERS, View

from erased._kernels.dot.product_step import signs_for
from erased._kernels.elementwise.elementwise_planner import assembler_of, plan_elementwise
from erased._kernels.python.layout import constant_view
from erased.dtypes import name_of
from erased.formulas.ir import FormulaBuilder
from erased.formulas.passes import optimise

cdef enum:
    K_BYTES = 1536  # of a column in one tile. Twice this is 3% faster, but rounds visibly worse
    LEAST_K = 256
    STREAMS = 8  # rows of a matrix that the thin loop reads at once
    APART_BYTES = 512  # rows that are nearer than this make one stream
    FAR_TERMS = 1 << 16
    FROZEN_K = 1024, ROWS_K = 8192
    A_BYTES = 160 << 10, PACKED_B_A_BYTES = 300 << 10  # a block of `a`; more repays packing `b`
    MAX_M = 512
    NEAR_SUMS_BYTES = 48 << 10, FAR_SUMS_BYTES = 192 << 10  # if K is one tile, and if it is more
    MAX_N = 480, PACKED_B_N = 240, COLUMNS = 6, LEAST_N = 24
    THIN_SUMS_BYTES = 16 << 10, ROWS_BYTES = 128 << 10
    STREAM_AHEAD = 768
    UNITS_FOR_A_THREAD = 4, UNIT_COST = 8000  # nanoseconds

cdef double BALANCE = 0.96  # the least share of the threads' time that tiles should fill
cdef tuple LOOP_NAMES = ("", "panel", "paired", "thin", "rows")
cdef View ZERO = constant_view(np.zeros((), np.uint8))


@functools.cache
def converter(source, target):
    builder = FormulaBuilder([name_of(source)])
    return assembler_of(optimise(builder.finish([builder.convert(0, name_of(target))])))


cdef Step copying(View dest, View source):
    """Return a step that copies or converts, within a tile."""
    if dest.dtype == source.dtype:
        return MoveStep(dest, source, 0, False)
    return plan_elementwise(converter(source.dtype, dest.dtype), dest.shape, [dest], [source], True)


cdef View area(Py_ssize_t start, dtype, tuple shape, tuple strides):
    cdef View view = ZERO.moved(ARENA, start).retyped(dtype).restrided(shape, strides)
    view.owner = None
    return view


cdef Step clearing(Py_ssize_t start, Py_ssize_t size):
    return MoveStep(area(start, ZERO.dtype, (size,), (1,)), ZERO, 0, False)


cdef Places between(int first, int stop) noexcept:
    cdef Places places = first_places(0)
    for place in range(first, stop):
        add(&places, place)
    return places


cdef MatrixStep matrix_step(MatrixChoice choice, finish):
    cdef MatrixTiling tiling = MatrixTiling.__new__(MatrixTiling)
    tiling.start(choice, finish)
    for shrink in (1, 2, 4, 16):
        tiling.choose(shrink)
        if (step := tiling.step()) is not None:
            return step
    return None


@cython.final
cdef class MatrixTiling:
    """The nest's axes are K, N, M and the batch, each innermost first."""

    cdef MatrixChoice choice
    cdef Nest nest
    cdef list views
    cdef object finish
    cdef int k_rank, m
    cdef Py_ssize_t vector_bytes, lanes, panel_lanes, size  # the last is that of a sum
    cdef Py_ssize_t frozen_step  # from panel to panel
    cdef bint has_panels, packs_a, stores
    cdef Py_ssize_t areas[4]  # for a, b, c, and `a` before it is converted
    cdef Py_ssize_t used

    cdef int start(self, MatrixChoice choice, finish) except -1:
        cdef Contraction product = choice.product
        cdef Places order = choice.k_axes
        cdef View view, c = product.views[C]
        cdef int place, axis
        cdef Py_ssize_t steps[MAX_BUFFERS]
        self.choice, self.finish, self.size = choice, finish, choice.sums.itemsize
        self.vector_bytes, self.panel_lanes = geometry()
        self.lanes = self.vector_bytes // self.size
        self.panel_lanes *= self.lanes
        for place in choice.n_axes.at[:choice.n_axes.count]:
            add(&order, place)
        self.k_rank, self.m = choice.k_axes.count, order.count
        add(&order, choice.m)
        for place in range(product.rank):
            if not has(&order, place):
                add(&order, place)
        self.views = [*product.views[:2], *([c] if finish is None else finish.views)]
        self.nest = blank_nest(product.rank, len(self.views))
        for axis in range(product.rank):
            strides = list(product.axes[order.at[axis]].strides)
            if finish is not None:  # the result is in no memory, and its strides name its axes
                named = c.strides.index(strides[C]) if strides[C] else None
                strides[C:] = [0 if named is None else view.strides[named] for view in finish.views]
            for place, stride in enumerate(strides):
                steps[place] = stride
            self.nest.set_axis(axis, product.axes[order.at[axis]].extent, steps)
        self.has_panels = choice.is_frozen or choice.loop == PANEL or choice.loop == PAIRED
        self.packs_a = self.has_panels and not (
            choice.is_frozen and (choice.loop == THIN or self.views[A].dtype == choice.terms)
        )
        if choice.is_frozen:
            self.freeze()
        self.stores = finish is not None or not (
            c.itemsize == self.size == self.nest.stride(self.m, C)
            and not (self.has_panels and self.nest.extent(self.m) % self.lanes)
        )
        return 0

    cdef int freeze(self) except -1:
        """Make `a` its panels."""
        cdef Nest nest = self.nest
        cdef list axes = [x for x in range(self.m + 1, nest.rank) if nest.stride(x, A)]
        axes += [*reversed(range(self.k_rank)), self.m]
        cdef View a = self.views[A]
        cdef int shrink = 1
        if self.choice.loop == THIN and self.choice.items == "float32" and (halves := as_halves(a)):
            (self.choice.items, a), shrink = halves, 2
        cdef Panels panels = new_panels(
            a.restrided(
                tuple([nest.extent(x) for x in axes]),
                tuple([nest.stride(x, A) // shrink for x in axes]),
            ), self.k_rank, self.panel_lanes, self.choice.pair,
        )
        self.views[A], self.frozen_step = panels.frozen(), panels.panel_step
        for axis, stride in zip(axes, panels.strides):
            nest.set_stride(axis, A, stride)
        return 0

    cdef Py_ssize_t grow(self, int first, int stop, Py_ssize_t goal, Py_ssize_t unit) noexcept:
        """Cut some axes into nearly equal runs of up to `goal` elements, and return their length.
        Only one axis is cut, and its length is a multiple of `unit` if it is the first."""
        cdef Py_ssize_t length = 1
        for axis in range(first, stop):
            self.nest.set_tile(axis, 1)
        for axis in range(first, stop):
            length *= self.nest.grow(axis, max(1, goal // length // unit) * unit, unit)
            if self.nest.tile(axis) < self.nest.extent(axis):
                break
            unit = 1
        return length

    cdef int choose(self, int shrink) except -1:
        cdef Nest nest = self.nest
        cdef MatrixChoice choice = self.choice
        cdef Py_ssize_t k, m, n = MAX_N, unit = self.panel_lanes, own = self.size // choice.pair
        cdef Py_ssize_t columns = <Py_ssize_t>choice.product.size_of(choice.n_axes)
        if choice.loop == ROWS:
            k, unit = self.grow(0, self.k_rank, ROWS_K, CACHE_LINE), 4
            while 0 < nest.extent(0) % nest.tile(0) < CACHE_LINE:  # each run fills a vector
                nest.set_tile(0, k := nest.tile(0) + CACHE_LINE)
            m = max(16, ROWS_BYTES // (k * self.views[A].itemsize))
        elif choice.loop == THIN and choice.is_frozen:
            self.grow(0, self.k_rank, FROZEN_K, 2)
            m = 16 * self.lanes
        elif choice.loop == THIN:
            is_far = columns * choice.product.size(A) > FAR_TERMS
            is_apart = is_far and llabs(nest.stride(0, A)) > APART_BYTES
            self.grow(0, self.k_rank, <int>STREAMS if is_apart else <int>FROZEN_K, 1)
            m = THIN_SUMS_BYTES // self.size // min(columns, 4)
        else:
            k = self.grow(0, self.k_rank, max(<int>LEAST_K, K_BYTES // own), 8)
            m = (<int>PACKED_B_A_BYTES if choice.packs_b else <int>A_BYTES) // (k * own)
            m = self.grow(self.m, self.m + 1, min(<int>MAX_M, m) // shrink, unit)
            is_whole = k == choice.product.size_of(choice.k_axes)
            self.stores |= not is_whole  # threads that add in place would fight over cache lines
            n = (<int>NEAR_SUMS_BYTES if is_whole else <int>FAR_SUMS_BYTES) // (m * self.size)
            n = min(max(n, <int>LEAST_N), <int>PACKED_B_N if choice.packs_b else <int>MAX_N)
            n //= shrink
        m = self.grow(self.m, self.m + 1, round_up(m, unit), unit)
        n = self.grow(self.k_rank, self.m, n, COLUMNS)
        # Cut further, until each thread has a few tiles, and an equal number.
        cdef Py_ssize_t threads = ambient_threads(), units
        while True:
            units = <Py_ssize_t>self.units()
            is_even = units >= UNITS_FOR_A_THREAD * threads * (
                1 if self.units(True) >= BALANCE * round_up(units, threads) else 4
            )
            if threads == 1 or is_even or choice.cost < 2 * units * UNIT_COST:
                break
            if units >= threads and not units % threads and self.packs_a and choice.loop == PANEL:
                break
            if n > max(m, <int>LEAST_N) and m <= (4 if choice.is_frozen else 2) * unit:
                n = self.grow(self.k_rank, self.m, n - max(<int>COLUMNS, n // 8), COLUMNS)
            elif m > 2 * max(unit, self.panel_lanes):
                m = self.grow(self.m, self.m + 1, m - max(unit, m // 8), unit)
            elif n > LEAST_N:
                n = self.grow(self.k_rank, self.m, n - max(<int>COLUMNS, n // 8), COLUMNS)
            else:
                break
        cdef bint steps_back = choice.loop == THIN and not self.has_panels
        while steps_back and 0 < nest.extent(self.m) % m < self.lanes:
            nest.set_tile(self.m, m := min(m + unit, nest.extent(self.m)))  # to step back within
        return 0

    cdef double units(self, bint by_size=False) noexcept:
        """Count the tiles of the result. A ragged one may count `by_size`."""
        cdef double units = 1, count
        for axis in range(self.k_rank, self.nest.rank):
            count = <double>self.nest.extent(axis) / self.nest.tile(axis)
            units *= count if by_size else ceil(count)
        return units

    cdef View tile_view(self, int operand, list axes, list lengths):
        """Return an operand's tile along some axes, outermost first, in its own buffer."""
        cdef View view = self.views[operand].moved(FIRST_OPERAND + operand, 0).restrided(
            tuple([lengths[x] for x in axes]), tuple([self.nest.stride(x, operand) for x in axes])
        )
        view.reach = 0
        return view

    cdef Py_ssize_t reserve(self, int number, Py_ssize_t size) noexcept:
        """Return where an area starts. The first tile is the largest, and so places each."""
        if self.areas[number] == IN_PLACE:
            self.areas[number] = self.used = (self.used - size) // CACHE_LINE * CACHE_LINE
        return self.areas[number]

    cdef tuple pack_a(self, MatrixTile* tile, list lengths):
        cdef View source = self.tile_view(A, [*reversed(range(self.k_rank)), self.m], lengths)
        cdef Panels panels = new_panels(source, self.k_rank, self.panel_lanes, self.choice.pair)
        terms, steps = self.choice.terms, []
        cdef Py_ssize_t length = panels.panel_step // source.itemsize
        cdef Py_ssize_t count = panels.nbytes // panels.panel_step
        tile.panel_step = length * terms.itemsize
        cdef Py_ssize_t start = self.reserve(A, count * tile.panel_step), first = start
        if self.choice.is_frozen:
            source = source.restrided((count, length), (self.frozen_step, source.itemsize))
        else:
            first = start if source.dtype == terms else self.reserve(3, panels.nbytes)
            if lengths[0] % self.choice.pair:
                steps.append(clearing(first, panels.nbytes))
            elif lengths[self.m] % self.lanes:  # what lay in the idle lanes could be subnormal
                steps.append(clearing(first + (count - 1) * panels.panel_step, panels.panel_step))
            strides = panels.panel_step, source.itemsize
            source = area(first, source.dtype, (count, length), strides)
            steps += [MoveStep(dest, piece, 0, False) for dest, piece in panels.moves(source)]
        if source.dtype != terms:
            dest = area(start, terms, (count, length), (tile.panel_step, terms.itemsize))
            steps.append(copying(dest, source))
        return tuple(steps)

    cdef tuple pack_b(self, list lengths, list strides):
        """Put each column's terms side by side, and set the `strides` of that block."""
        cdef Py_ssize_t size = self.choice.terms.itemsize
        cdef bint is_odd = self.choice.loop != ROWS and lengths[0] % self.choice.pair
        for axis in range(self.m):
            if axis == self.k_rank:  # an odd number of lines, so that columns share no cache set
                size = round_up(size, CACHE_LINE) | CACHE_LINE
            strides[axis] = size
            size *= round_up(lengths[axis], self.choice.pair if is_odd and not axis else 1)
        cdef list axes = [*reversed(range(self.m))]
        cdef View source = self.tile_view(B, axes, lengths)
        cdef View dest = area(
            self.reserve(B, size), self.choice.terms, source.shape, tuple(strides[::-1])
        )
        return (clearing(dest.offset, size),) * is_odd + (copying(dest, source),)

    cdef tuple store(self, list lengths, list strides):
        """Return the step that takes the sums from their block, and set that block's `strides`."""
        cdef Py_ssize_t size = round_up(lengths[self.m], self.lanes) * self.size
        for axis in range(self.k_rank, self.m):
            strides[axis], size = size, size * lengths[axis]
        cdef list axes = [*reversed(range(self.k_rank, self.m)), self.m]
        cdef list views = [self.tile_view(n, axes, lengths) for n in range(<int>C, len(self.views))]
        cdef View sums = area(
            self.reserve(C, size), self.choice.sums, views[0].shape,
            (*[strides[x] for x in axes if x != self.m], self.size),
        )
        if self.finish is None:
            return (copying(views[0], sums),)
        return (self.finish.plan(sums, views),)

    cdef TileSteps tile_steps(self, list lengths):
        cdef Nest nest = self.nest
        cdef MatrixChoice choice = self.choice
        cdef TileSteps steps = TileSteps.__new__(TileSteps)
        cdef MatrixTile* tile = &steps.tile
        cdef Offsets strides[MAX_AXES]
        cdef list a = [nest.stride(x, A) for x in range(self.m)]
        cdef list b = [nest.stride(x, B) for x in range(self.m)]
        cdef list c = [nest.stride(x, C) for x in range(self.m)]
        cdef Py_ssize_t stored = self.views[A].itemsize, m = lengths[self.m]
        cdef Py_ssize_t run = lengths[0], first = 1
        tile.panel_step = self.frozen_step or self.panel_lanes * stored
        steps.packs_a = self.pack_a(tile, lengths) if self.packs_a else ()
        steps.packs_b = self.pack_b(lengths, b) if choice.packs_b else ()
        steps.finish = self.store(lengths, c) if self.stores else ()
        if choice.loop != ROWS:
            run = round_up(run, choice.pair)
        while first < self.k_rank and b[first] == run * b[0] and (
            self.has_panels or a[first] == run * a[0]
        ):
            run, first = run * lengths[first], first + 1
        signs = signs_for(choice.product.loop_dtype, choice.product.conj)
        steps.tables, tile.signs = [signs], signs
        for axis in range(self.m):
            strides[axis] = Offsets(a[axis], b[axis], c[axis])
        tile.runs = list_offsets(
            steps.tables, between(first, self.k_rank), lengths, strides, &tile.run_count
        )
        tile.columns = list_offsets(
            steps.tables, between(self.k_rank, self.m), lengths, strides, &tile.column_count
        )
        if choice.loop == ROWS:
            tile.count, tile.a_step = m, nest.stride(self.m, A)
            tile.run_length = run * choice.terms.itemsize
            return steps
        tile.count, tile.run_length = ceil_div(m, self.lanes), run // choice.pair
        tile.a_step, tile.b_step = a[0] * choice.pair, b[0] * choice.pair
        tile.overlap = 0 if self.has_panels else -m & (self.lanes - 1)
        tile.a_ahead = STREAM_AHEAD * (choice.loop == THIN and llabs(a[0]) >= CACHE_LINE)
        return steps

    cdef MatrixStep step(self):
        cdef Nest nest = self.nest
        cdef MatrixChoice choice = self.choice
        cdef MatrixStep step = MatrixStep.__new__(MatrixStep)
        cdef TileSteps steps
        cdef View view
        cdef Py_ssize_t needed = 0
        self.areas, self.used = [IN_PLACE] * 4, KERNEL_BYTES
        step.tile_steps = [self.tile_steps(lengths) for lengths in nest.tile_shapes()]
        for variant, steps in enumerate(step.tile_steps):
            step.variants[<int>variant] = <PyObject*>steps
            for inner in steps.packs_a + steps.packs_b + steps.finish:
                needed = max(needed, (<Step>inner).workspace_bytes())
        if needed > self.used:
            return None
        step.nest, step.views, step.ragged = nest, self.views, nest.ragged_axes()
        step.areas, step.places = [self.areas[x] for x in range(3)], new_table(len(self.views), 2)
        for number, view in enumerate(self.views):
            step.places[<int>number, 0], step.places[<int>number, 1] = view.buffer, view.c_offset
        step.units = <Py_ssize_t>self.units()
        step.fetches_next = choice.loop == PANEL and not self.packs_a
        step.k_tiles, steps = nest.tile_count() // step.units, step.tile_steps[0]
        step.cost = choice.cost + step.units * sum([x.cost for x in steps.finish])
        step.name = f"{LOOP_NAMES[choice.loop]} extension {choice.items}"
        if choice.pair == 1 or optional_loop(step.name) == NULL:
            step.name = f"{LOOP_NAMES[choice.loop]} matrix {choice.items}"
        step.loop = <MatrixLoop>find_loop(step.name)
        k_axes = [(nest.extent(axis), nest.tile(axis)) for axis in range(self.k_rank)]
        step.order = choice.loop == ROWS, choice.pair, k_axes, choice.k_labels
        return step

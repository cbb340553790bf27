"""Chooses the tile, the packed operands, the block and the prefetches of an element-wise step."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdlib cimport llabs

import functools

from erased._kernels.move.packer cimport new_packer
from erased._kernels.elementwise.bytecode cimport Bytecode, assemble
from erased._kernels.elementwise.gaps cimport tile_across_gaps
from erased._kernels.elementwise.elementwise_step cimport (
    FAR_BLOCK_BYTES, MAX_FETCHES, ElementwiseStep, LoopOperand
)
from erased._kernels.runtime.view cimport ARENA, View
from erased._kernels.runtime.loop_types cimport CACHE_LINE, BlockLoop
from erased._kernels.runtime.machine cimport find_loop, is_far, tuning
from erased._kernels.runtime.nest cimport MAX_AXES, MAX_RAGGED, Nest, ceil_div, new_nest, round_up

from erased.codegen import stages
from erased.codegen.stages import Setting, is_all_emitted

cdef enum:
    KEPT_FORMULAS = 256
    BLOCK_BYTES = 28672  # all registers and operands of a block: most of L1
    MAX_BLOCK = 1024  # longer blocks save no more dispatch
    MAX_NARROW_BYTES = 4096  # a block of narrow items may be longer, up to these bytes
    MIN_BLOCK = 128  # below this, dispatch costs more than spilling to L2
    REGISTER_LIMIT = 1 << 18  # of the workspace, for registers
    # An operand whose runs are shorter than MIN_LINE_BYTES is packed. An interpreted formula with
    # more than OPS_FOR_PACKING ops for each operand raises that in proportion, up to the maximum.
    MIN_LINE_BYTES = 256
    LEAST_LINE_BYTES = 48  # where packing is slow
    OPS_FOR_PACKING = 3
    MAX_PACKED_LINE_BYTES = 4096
    SHORT_LINE_BYTES = 1024  # on a shorter line, a loop's call costs much beside its work
    STREAMED_LINE_BYTES = 4096  # on a shorter one, too many stores would not be whole cache lines
    MAX_STEP = 4  # items, between the elements of an input that machine code reads in place
    PACK_BYTES = 24576  # all packed operands of a tile, where their orders agree
    REPACKED_BYTES = 8 * PACK_BYTES  # so much work repays packing a repeated row
    CROSSED_PACK_BYTES = 1 << 18  # the same where their orders conflict, so that runs stay long
    FAR_TILE_BYTES = 49152  # all operands of a tile that is prefetched whole
    NEAR_FETCH_BYTES = 2048  # how far ahead to prefetch along a line
    STAGED_BYTES = 8192  # of an output whose short lines are streamed together
    NARROWEST_STREAMED = 2  # times narrower than an input
    MAX_RUN = 256  # elements in each of the orders that conflict; longer runs gain nothing
    MIN_TILE = 2048  # elements; a smaller tile spends too long on its set-up
    MAX_TILE = 32768  # elements; larger tiles would be too few for threads to share
    STENCIL_INPUTS = 3
    BANDS_IN_CACHE = 8
    SHARED_TILES = 16  # a job that threads could share has at least this many

cdef double BYTE_COST = 0.015, ADDITION_COST = 0.012  # nanoseconds for each byte
cdef int SHORT_LINES = stages.SHORT_LINES, MEDIUM_LINES = stages.MEDIUM_LINES
cdef int LONG_LINES = stages.LONG_LINES


cdef bint is_beyond_l2(View view) except -1:
    cdef Py_ssize_t span = view.itemsize
    for axis in range(len(view.shape)):
        span += (<Py_ssize_t>view.shape[axis] - 1) * llabs(view.strides[axis])
    return (view.reach or span) > tuning.cache_bytes


@cython.final
cdef class Assembler:
    """A legal formula, and its register programs: one for each way that its operands have lain."""

    cdef object formula, is_all_emitted
    cdef dict programs
    cdef double weight  # of its operations, in additions
    cdef Py_ssize_t length

    def __init__(self, formula):
        self.formula, self.programs, self.weight = formula, {}, formula.weight
        self.length = len(formula.code) - len(formula.inputs)

    cdef Bytecode program(self, tuple setting):
        if (program := self.programs.get(setting)) is None:
            program = self.programs[setting] = assemble(self.formula, Setting(*setting))
        return program

    cdef bint takes_steps(self) except -1:
        """Return whether the formula can all be machine code."""
        if self.is_all_emitted is None:
            self.is_all_emitted = self.length > 0 and is_all_emitted(self.formula)
        return self.is_all_emitted


assembler_of = functools.lru_cache(KEPT_FORMULAS)(Assembler)


cdef double traffic_of(list views) except -1:
    """Return the bytes that these views move. Those of one buffer and size count once."""
    cdef View view
    cdef double total = 0
    for view in views:
        total += view.reach or <Py_ssize_t>view.size * view.itemsize
    if not is_far(total, True):
        return total
    distinct = {(view.buffer, view.size): view for view in views}.values()
    return sum([view.reach or view.size * view.itemsize for view in distinct])


cdef bint starts_like_any(View view, list others) noexcept:
    for other in others:
        if (<View>other).buffer == view.buffer and (<View>other).c_offset == view.c_offset:
            return True
    return False


def plan_elementwise(
    Assembler formula, tuple shape, list outputs, list inputs, bint cached=False, bint feeds=False,
    list unread=None,
):
    """Return a step that evaluates a formula over `shape`, which is not empty.

    `inputs` has a view for each of the formula's. A `cached` result is about to be read again, so
    it is not streamed. A step that `feeds` a reduction goes through its first output in order.
    An output counts as in place if it is an input or among the `unread` views, since a call may
    pass such a view as another input too.
    """
    cdef View view
    cdef list views = outputs + [view.broadcast(shape) for view in inputs]
    cdef ElementwisePlanner planner = ElementwisePlanner.__new__(ElementwisePlanner)
    cdef ElementwiseStep step = planner.start(shape, views, len(outputs))
    cdef double weight = formula.weight
    cdef list sources = inputs + unread if unread else inputs
    # Streaming paces the prefetches by the result, and so starves inputs that are much wider.
    planner.far = not cached and is_far(traffic_of(outputs + inputs), planner.jumps()) and (
        not outputs or NARROWEST_STREAMED * step.operands[0].itemsize >= planner.widest
    )

    cdef double cost = planner.element_bytes * BYTE_COST + weight * planner.widest * ADDITION_COST
    cdef double work = weight * planner.widest * ADDITION_COST
    cdef bint is_tiled = False
    cdef Py_ssize_t elements = step.nest.size
    for view in outputs + inputs:
        is_tiled |= view.reach > tuning.cache_bytes
        elements = max(elements, view.reach // view.itemsize)
    cdef int emits = (elements >= tuning.least_emitted) + (not tuning.least_emitted)
    planner.takes_steps = emits and formula.takes_steps()
    planner.least_line = (<int>MIN_LINE_BYTES if planner.takes_steps else min(
        <int>MAX_PACKED_LINE_BYTES,
        MIN_LINE_BYTES * max(1, formula.length // (OPS_FOR_PACKING * max(1, len(views)))),
    )) // planner.widest
    if planner.takes_steps and planner.is_slow_to_pack():
        planner.least_line = LEAST_LINE_BYTES // planner.widest
    if planner.has_only_repeated_rows() and (planner.far or formula.length <= OPS_FOR_PACKING):
        planner.least_line = max(planner.least_line, (
            <int>STREAMED_LINE_BYTES if planner.far else <int>SHORT_LINE_BYTES
        ) // planner.widest)
    packed = planner.tile_with_gaps(work) if not feeds and planner.prefers_gaps() else None
    if packed is None:
        packed = planner.choose_tile(<Py_ssize_t>(tuning.thread_cost / cost))
    cdef bint is_staged = (
        not feeds and planner.can_stage(packed) and not starts_like_any(outputs[0], sources)
    )
    if is_staged:
        step.flush = <BlockLoop>find_loop("stream 1")
        step.pack_bytes = round_up(step.nest.tile_size() * step.operands[0].itemsize, CACHE_LINE)
    step.cost = (cost + planner.make_packers(packed)) * step.nest.size
    step.units, step.ragged = step.nest.tile_count(), step.nest.ragged_axes()
    step.has_prefixes = not (planner.crosses or step.gapped_length)
    step.in_order = feeds and not (planner.crosses or step.output_pack_bytes)
    planner.choose_bands()
    step.one_line = step.nest.rank == 1 and not (packed or planner.far)

    cdef tuple deferred = tuple([
        "copy" if starts_like_any(outputs[output], sources)
        else "stream" if planner.far and output not in packed and not is_staged else None
        for output in range(step.outputs)
    ])
    step.streams_rows = "stream" in deferred and planner.line_kind() != LONG_LINES
    streams = planner.streams(views)
    cdef list accesses = []
    for operand in range(step.operand_count):
        has_rows = emits and not step.operands[operand].step and any(views[operand].strides)
        is_fetched = emits and operand not in packed and not is_staged and (
            operand in streams if operand >= step.outputs else is_beyond_l2(views[operand])
        )
        accesses.append((step.operands[operand].step, bool(has_rows), bool(is_fetched)))
    sizes = tuple([view.itemsize for view in inputs])
    line = MEDIUM_LINES if is_staged else planner.line_kind()  # those rows come a few at a time
    setting = (emits, line, is_tiled) if emits else ()
    step.program = formula.program((sizes, tuple(accesses), deferred, *setting))
    step.block = planner.choose_block()
    if step.program.least_block and not is_staged:  # machine code prefetches what it reads in place
        streams = [n for n in streams if n in packed]
    if planner.far:
        planner.plan_fetches(streams)
    elif step.outputs and step.program.register_count and step.program.whole is None:
        step.leading = planner.choose_leading(inputs)
    return step


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class ElementwisePlanner:
    cdef ElementwiseStep step
    cdef Nest nest
    cdef LoopOperand* operands
    cdef Py_ssize_t widest, element_bytes  # of one operand, and of all
    cdef Py_ssize_t least_line  # elements; an operand with shorter runs is packed
    cdef bint far  # whether the operands are beyond the caches
    cdef bint takes_steps  # whether all of the formula is to be machine code
    cdef bint crosses  # whether a tile has runs in several operands' orders
    cdef bint fetches_along  # a tile is one long line, and it is prefetched just ahead of its use

    cdef ElementwiseStep start(self, tuple shape, list views, int outputs):
        cdef View view
        cdef ElementwiseStep step = ElementwiseStep.__new__(ElementwiseStep)
        memory = bytearray(len(views) * sizeof(LoopOperand))
        self.step, step.owners = step, [views, memory]
        self.operands = step.operands = <LoopOperand*><char*>memory
        self.nest = step.nest = new_nest(
            shape, [view.strides for view in views] or [(0,) * len(shape)]
        )
        self.nest.simplify(0)
        step.outputs, step.operand_count = outputs, len(views)
        self.element_bytes, self.widest = not views, 1
        for index in range(step.operand_count):
            view = views[index]
            self.operands[index] = LoopOperand(
                view.buffer, view.c_offset, view.itemsize, 0, NULL, 0
            )
            if index == 0 or any(view.strides):  # a scalar costs nothing for each element
                self.element_bytes += view.itemsize
                self.widest = max(self.widest, view.itemsize)
        return step

    cdef bint jumps(self) noexcept:
        """Return whether some operand's neighbours along a line are in different cache lines."""
        for operand in range(self.step.operand_count):
            if llabs(self.nest.stride(0, operand)) >= CACHE_LINE:
                return True
        return False

    cdef int run_rank(self, int operand) noexcept:
        """Return along how many inner axes of a tile `operand` is contiguous, or constant."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t expected = self.operands[operand].itemsize
        if nest.stride(0, operand) == 0 or self.is_stepped(operand):
            expected = nest.stride(0, operand)
        for axis in range(nest.rank):
            if nest.stride(axis, operand) != expected and nest.size > 1:
                return axis
            if nest.tile(axis) < nest.extent(axis):
                return axis + 1
            expected *= nest.extent(axis)
        return nest.rank

    cdef list find_packed(self):
        """Set the line for the current tile, and return the operands that do not run along it."""
        cdef Py_ssize_t length, enough = min(self.least_line, self.nest.tile_size())
        cdef int operand, rank
        cdef list packed = []
        self.step.line_rank = self.nest.rank
        for operand in range(self.step.operand_count):
            rank, length = self.run_rank(operand), 1
            for axis in range(rank):
                length *= self.nest.tile(axis)
            if rank == 0 or length < enough:
                packed.append(operand)
            else:
                self.step.line_rank = min(self.step.line_rank, rank)
        return packed

    cdef list tile_with_gaps(self, double element_cost):
        """Try a tile that runs through the gaps between rows, and return the packed operands.

        A check has no outputs, and must not see what lies in a gap.
        """
        cdef int output, operand, outputs = self.step.outputs
        if not outputs or self.nest.size < MIN_BLOCK:
            return None
        for output in range(outputs):  # another thread may be writing there
            buffer = self.operands[output].buffer
            for operand in range(outputs, self.step.operand_count if buffer != ARENA else 0):
                if self.operands[operand].buffer == buffer:
                    return None
        return tile_across_gaps(self.step, element_cost)

    cdef int line_kind(self) noexcept:
        cdef Py_ssize_t line = self.widest
        for axis in range(self.step.line_rank):
            line *= self.nest.tile(axis)
        if line >= STREAMED_LINE_BYTES:
            return LONG_LINES
        has_rows = self.step.line_rank < self.nest.rank
        return SHORT_LINES if has_rows and line <= SHORT_LINE_BYTES else MEDIUM_LINES

    cdef bint can_stage(self, list packed) except -1:
        """Return whether a tile of the one output is a run of short lines, to be streamed."""
        cdef Nest nest = self.nest
        cdef ElementwiseStep step = self.step
        if not self.far or step.outputs != 1 or self.crosses or step.gapped_length or 0 in packed:
            return False
        cdef Py_ssize_t run = 1
        for axis in range(min(self.run_rank(0), step.line_rank + 1)):
            run *= nest.tile(axis)
        return (
            run == nest.tile_size() and nest.stride(0, 0) == self.operands[0].itemsize
            and run * self.operands[0].itemsize <= CROSSED_PACK_BYTES
            and self.line_kind() != LONG_LINES
        )

    cdef bint is_stepped(self, int operand) noexcept:
        """Return whether an input is reversed or has small gaps, and machine code can read it."""
        cdef Py_ssize_t stride = self.nest.stride(0, operand)
        cdef Py_ssize_t size = self.operands[operand].itemsize
        return self.takes_steps and operand >= self.step.outputs and not stride % size and (
            stride == -size or size < stride <= MAX_STEP * size
        ) and not self.is_crossed(operand)

    cdef bint is_slow_to_pack(self) noexcept:
        """Return whether an input is stepped, or has one number for each row, or whether there are
        as many as a stencil has."""
        cdef Nest nest = self.nest
        for operand in range(self.step.operand_count):
            if self.is_stepped(operand) or (
                not self.far and nest.rank > 1 and nest.stride(1, operand)
                and not nest.stride(0, operand)
            ):
                return True
        return self.step.operand_count - self.step.outputs > 2 * STENCIL_INPUTS

    cdef bint has_only_repeated_rows(self) noexcept:
        """Return whether every operand that breaks the line is one row, repeated for many tiles.

        Such an operand is packed once for all of those.
        """
        cdef Nest nest = self.nest
        if nest.rank < 2 or nest.extent(0) * nest.extent(1) * self.widest < REPACKED_BYTES:
            return False
        for operand in range(self.step.operand_count):
            if nest.stride(1, operand) not in (0, nest.stride(0, operand) * nest.extent(0)):
                return False
        return True

    cdef bint prefers_gaps(self) noexcept:
        """Machine code takes steps and short rows as they are, and only very short rows not."""
        for operand in range(self.step.operand_count):
            if self.is_stepped(operand):
                return False
        return not self.takes_steps or self.nest.extent(0) < self.least_line

    cdef list choose_tile(self, Py_ssize_t share):
        """Set the tile, and return the packed operands. `share` is the fewest elements that are
        worth giving to a thread."""
        cdef Nest nest = self.nest
        cdef list crossed = [
            operand for operand in range(self.step.operand_count) if self.is_crossed(operand)
        ]
        cdef Py_ssize_t largest = FAR_TILE_BYTES // self.element_bytes if self.far else MAX_TILE
        self.fetches_along = (
            self.far and not crossed and nest.extent(0) * self.widest >= 2 * NEAR_FETCH_BYTES
        )
        if self.fetches_along:
            nest.grow(0, MAX_TILE, CACHE_LINE)
        elif self.far and not crossed:
            nest.fill_tile(max(<int>MIN_BLOCK, STAGED_BYTES // self.widest))
        else:
            nest.fill_tile(max(<int>MIN_TILE, min(max(nest.size // SHARED_TILES, share), largest)))
        packed = self.find_packed()
        if not packed:
            return packed
        self.fetches_along = False
        # A smaller tile can shorten other operands' runs, so budget until the set is stable.
        cdef Py_ssize_t budgeted = 0, needed
        while True:
            needed = sum([self.operands[<int>operand].itemsize for operand in packed])
            if needed <= budgeted:
                return packed
            budgeted = needed
            capacity = min(2 * max(largest, <int>MIN_BLOCK), CROSSED_PACK_BYTES // needed)
            self.crosses = bool(crossed) and self.tile_crossed(crossed, capacity)
            if not self.crosses:
                nest.reset_tile()
                nest.fill_tile(min(capacity, max(PACK_BYTES // needed, <int>MIN_BLOCK)))
            packed = self.find_packed()

    cdef bint is_crossed(self, int operand) noexcept:
        """Return whether `operand`'s memory order differs from the nest's."""
        cdef Py_ssize_t stride, previous = 0
        for axis in range(self.nest.rank):
            stride = llabs(self.nest.stride(axis, operand))
            if 0 < stride < previous:
                return True
            previous = stride or previous
        return False

    cdef bint tile_crossed(self, list crossed, Py_ssize_t capacity) except -1:
        """Give every memory order the longest run that fits."""
        cdef Nest nest = self.nest
        cdef int axes[MAX_AXES]
        cdef Py_ssize_t run = MAX_RUN
        cdef int skew = 1 if self.far else 2  # from cache, short reads cost less than short lines
        capacity = min(capacity, <int>MAX_TILE)
        while run > 1:
            nest.reset_tile()
            for operand in [0] + crossed:
                nest.order_by(operand, axes)
                length = run * skew if operand == 0 else max(2, run // 2 // skew)
                nest.grow_run(axes, nest.rank, length)
            if nest.tile_size() <= capacity:
                nest.fill_tile(min(capacity, max(<int>MIN_TILE, nest.tile_size())))
                if bin(nest.ragged_axes()).count("1") <= MAX_RAGGED:
                    return True
            run //= 2
        return False

    cdef int choose_bands(self) except -1:
        """Cut a stencil's wide planes into bands that stay in L2, as each is read several times.

        A stencil is recognised by inputs of equal strides, as each may have a buffer of its own.
        """
        cdef Nest nest = self.nest
        cdef ElementwiseStep step = self.step
        if nest.rank < 3 or nest.tile(1) == nest.extent(1) or nest.tile(2) > 1:
            return 0
        cdef list planes = [nest.stride(2, x) for x in range(step.outputs, step.operand_count)]
        cdef Py_ssize_t plane = max(planes, key=planes.count, default=0)
        cdef Py_ssize_t bands = ceil_div(llabs(plane), max(1, tuning.cache_bytes // BANDS_IN_CACHE))
        if planes.count(plane) >= STENCIL_INPUTS and bands > 1:
            step.plane_tiles = (
                ceil_div(nest.extent(0), nest.tile(0)) * ceil_div(nest.extent(1), nest.tile(1))
            )
            step.band_tiles = ceil_div(step.plane_tiles, bands)
        return 0

    cdef double make_packers(self, list packed) except -1:
        """Make the packers, and return the time that packing takes for each element."""
        cdef ElementwiseStep step = self.step
        cdef double cost = 0
        cdef LoopOperand* operand
        cdef Py_ssize_t length = step.gapped_length or self.nest.tile_size()
        for index in range(step.operand_count):
            operand = &self.operands[index]
            if index in packed or index < step.outputs or self.nest.stride(0, index):
                operand.step = operand.itemsize
            if index not in packed and not step.gapped_length and self.is_stepped(index):
                operand.step = self.nest.stride(0, index)
            if index in packed:
                axes = list(range(self.nest.rank))
                packer = new_packer(
                    self.nest, index, operand.itemsize, axes, index < step.outputs, (),
                    [step.pitches[axis] for axis in axes] if step.gapped_length else None,
                )
                step.owners.append(packer)
                operand.packer, operand.pack = <PyObject*>packer, step.pack_bytes
                step.pack_bytes += round_up(length * operand.itemsize, CACHE_LINE) + CACHE_LINE
                cost += packer.cost
            if index < step.outputs:
                step.output_pack_bytes = step.pack_bytes
        return cost

    cdef Py_ssize_t choose_block(self) noexcept:
        cdef Py_ssize_t registers = self.step.program.register_bytes
        cdef Py_ssize_t block = max(<int>MAX_BLOCK, MAX_NARROW_BYTES // self.widest)
        if self.far and self.step.flush == NULL:
            block = max(<int>MIN_BLOCK, FAR_BLOCK_BYTES // self.operands[0].itemsize)
        elif registers == 0 and self.step.program.staged_length == self.step.program.cell_count + 1:
            return MAX_TILE
        cdef Py_ssize_t least = MIN_BLOCK << bool(self.step.program.least_block)
        while block > least and block * (registers + self.element_bytes) > BLOCK_BYTES:
            block //= 2
        while block * registers > REGISTER_LIMIT:
            block //= 2
        return block

    cdef int choose_leading(self, list inputs) except -1:
        cdef View view
        cdef int operand
        for operand, view in enumerate(inputs, self.step.outputs):
            if (
                self.operands[operand].packer == NULL and self.nest.stride(0, operand)
                and (view.reach or view.size * view.itemsize) > tuning.cache_bytes
            ):
                return operand
        return 0

    cdef list streams(self, list views):
        """Return the inputs to prefetch, which are those larger than L2. Of a stencil's shifted
        views only the foremost counts, since the others follow it through memory."""
        cdef View view
        cdef list found = [
            operand for operand in range(self.step.outputs, len(views))
            if is_beyond_l2(views[operand])
        ]
        return found if len(found) < 2 else [
            operand for operand, view in [(n, views[n]) for n in found] if not any([
                (other.buffer, other.strides) == (view.buffer, view.strides)
                and 0 < (other.offset - view.offset or operand - n) < tuning.cache_bytes
                for n, other in [(n, views[n]) for n in found]
            ])
        ][:MAX_FETCHES]

    cdef int plan_fetches(self, list streams) except -1:
        cdef ElementwiseStep step = self.step
        cdef int index, operand
        step.fetch_lead, step.fetch_count = NEAR_FETCH_BYTES * self.fetches_along, len(streams)
        for index, operand in enumerate(streams):
            step.fetched[index] = operand
            step.owners.append(self.nest.footprint(
                &step.footprints[index], operand, self.operands[operand].itemsize
            ))
        return 0

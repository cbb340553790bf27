"""The element-wise kernel: a register program, run on blocks that stay in L1.

A tile is a stack of lines. An operand that is contiguous or constant along a line is used where it
lies; any other is packed, a tile at a time. A line is cut into blocks.
"""

cimport cython
from libc.stdlib cimport labs
from cpython.ref cimport PyObject

from erased._kernels.blocks cimport Port, open_port
from erased._kernels.bytecode cimport (
    CELL_BYTES, COLUMNS, FIRST, FOURTH, LOOP, SECOND, TARGET, THIRD, Bytecode, assemble
)
from erased._kernels.layout cimport View
from erased._kernels.loops.fetch cimport Fetch, Lookahead, fetch_from
from erased._kernels.loops.interface cimport CACHE_LINE, BlockLoop, More
from erased._kernels.machine cimport tuning
from erased._kernels.nest cimport MAX_AXES, MAX_RAGGED, Cursor, Nest, new_nest, round_up
from erased._kernels.step cimport OK, Call, Step
from erased._kernels.tables cimport new_table

cdef enum:
    BLOCK_BYTES = 24576  # all registers and operands of a block: most of L1
    MAX_BLOCK = 1024
    MIN_BLOCK = 128  # below this, dispatch costs more than spilling to L2
    REGISTER_LIMIT = 1 << 18
    MIN_LINE_BYTES = 256  # an operand with shorter runs is packed
    PACK_BYTES = 24576  # all packed operands of a tile, where their orders agree
    CROSSED_PACK_BYTES = 1 << 18  # and where they conflict, so that runs stay long
    FAR_TILE_BYTES = 49152  # all operands of a tile that is prefetched whole
    NEAR_FETCH_BYTES = 2048  # how far ahead to prefetch along a line
    FAR_BLOCK_BYTES = 1024  # short turns between reading and streaming keep both going
    MAX_FETCHES = 8
    MAX_RUN = 256
    MIN_TILE = 2048
    MAX_TILE = 32768
    ALIGNED_LINE_BYTES = 4096  # a longer line repays a short first block that aligns its output

cdef enum:  # the columns of ElementwiseStep.operands
    BUFFER
    OFFSET
    ITEMSIZE
    STEP  # from one element of a line to the next
    PORT
    PACK  # where a packed operand's tile lies
    OPERAND_COLUMNS

cdef double BYTE_COST = 0.015, ADDITION_COST = 0.012  # nanoseconds for each byte


# What a thread keeps for each operand.
cdef struct Track:
    char* tile
    char* line
    Py_ssize_t step
    const char* packed_from  # the source and variant that the pack holds now
    int variant


cdef inline int perform(
    const Py_ssize_t* instruction, char** slots, Py_ssize_t count, More* more
) noexcept nogil:
    more.fourth = slots[instruction[<int>FOURTH]]
    return (<BlockLoop>instruction[<int>LOOP])(
        slots[instruction[<int>TARGET]], slots[instruction[<int>FIRST]],
        slots[instruction[<int>SECOND]], slots[instruction[<int>THIRD]], count, more,
    )


@cython.final
cdef class ElementwiseStep(Step):
    """Evaluates `code` (see `assemble`) over `shape`, which is not empty.

    `weight` is its time for an element, in additions. `in_place` lists outputs that alias an input.
    """

    cdef Nest nest
    cdef Bytecode program
    cdef Py_ssize_t[:, ::1] operands
    cdef list ports, owners
    cdef int outputs, line_rank
    cdef unsigned long long ragged
    cdef Py_ssize_t block, pack_bytes
    cdef bint far  # whether the operands are beyond the caches, so that tiles are prefetched
    cdef bint fetches_along  # a tile is one long line, and it is prefetched just ahead of its use
    cdef bint one_line  # the whole job, as small ones mostly are, so there is no tile to walk
    cdef Fetch footprints[MAX_FETCHES]
    cdef int fetched[MAX_FETCHES]  # the operands
    cdef int fetch_count
    cdef int leading  # an input beyond L2, whose next block slow loops prefetch; or 0

    def __init__(
        self, tuple shape, list outputs, list inputs, list code, list results, double weight,
        in_place=(), bint cached=False,
    ):
        cdef View view
        cdef list views = outputs + [view.broadcast(shape) for view in inputs]
        cdef Py_ssize_t element_bytes = not views, widest = 1, traffic = 0
        self.owners, self.outputs = [views, code], len(outputs)
        self.nest = new_nest(shape, [view.strides for view in views] or [(0,) * len(shape)])
        self.nest.simplify(0)
        self.operands = new_table(len(views), OPERAND_COLUMNS)
        for index, view in enumerate(views):
            self.operands[index, <int>BUFFER] = view.buffer
            self.operands[index, <int>OFFSET] = view.offset
            self.operands[index, <int>ITEMSIZE] = view.itemsize
            if index == 0 or any(view.strides):  # a scalar costs nothing for each element
                element_bytes += view.itemsize
                widest = max(widest, view.itemsize)
        for view in {(view.buffer, view.size): view for view in outputs + inputs}.values():
            traffic += min(view.size * view.itemsize, tuning.stream_bytes + 1)

        self.far = traffic > tuning.stream_bytes and not cached
        cdef double cost = element_bytes * BYTE_COST + weight * widest * ADDITION_COST
        packed = self.choose_tile(widest, element_bytes, <Py_ssize_t>(tuning.thread_cost / cost))
        if self.far:
            self.plan_fetches(views)
        self.cost = (cost + self.open_ports(packed)) * self.nest.size
        self.units, self.ragged = self.nest.tile_count(), self.nest.ragged_axes()

        deferred = [
            "copy" if output in in_place
            else "stream" if self.far and output not in packed else None
            for output in range(self.outputs)
        ]
        self.program = assemble(
            code, [view.itemsize for view in inputs],
            [self.operands[index, <int>STEP] == 0 for index in range(self.outputs, len(views))],
            results, deferred,
        )
        self.one_line = self.units == self.nest.rank == 1 and not (packed or self.far)
        self.block = self.choose_block(element_bytes)
        if self.outputs and not self.far and self.program.register_count:
            for index in reversed(range(self.outputs, len(views))):
                view = views[index]
                if index not in packed and self.nest.stride(0, index) and (
                    inputs[index - self.outputs].size * view.itemsize > tuning.cache_bytes
                ):
                    self.leading = index

    cdef int plan_fetches(self, list views) except -1:
        cdef View view
        for operand in range(self.outputs, len(views)):
            view = views[operand]
            spanned = sum([labs(step) * (n - 1) for step, n in zip(view.strides, view.shape)])
            # Of a stencil's shifted views, only the one in front meets new memory.
            leads = not any([
                (other.buffer, other.strides) == (view.buffer, view.strides)
                and 0 < (other.offset - view.offset or operand - n) < tuning.cache_bytes
                for n, other in enumerate(views) if n >= self.outputs
            ])
            if leads and spanned > tuning.cache_bytes and self.fetch_count < MAX_FETCHES:
                self.fetched[self.fetch_count] = operand
                self.owners.append(
                    self.nest.footprint(&self.footprints[self.fetch_count], operand, view.itemsize)
                )
                self.fetch_count += 1
        return 0

    cdef Py_ssize_t choose_block(self, Py_ssize_t element_bytes) noexcept:
        cdef Py_ssize_t registers = self.program.register_bytes, block = MAX_BLOCK
        if self.far:
            block = min(
                block, max(<int>MIN_BLOCK, FAR_BLOCK_BYTES // self.operands[0, <int>ITEMSIZE])
            )
        elif registers == 0 and self.program.length == self.program.cell_count + 1:
            return MAX_TILE
        while block > MIN_BLOCK and block * (registers + element_bytes) > BLOCK_BYTES:
            block //= 2
        while block * registers > REGISTER_LIMIT:
            block //= 2
        return block

    cdef int run_rank(self, int operand) noexcept:
        """For how many inner axes of a tile `operand` is contiguous, or constant."""
        cdef Nest nest = self.nest
        cdef Py_ssize_t expected = self.operands[operand, <int>ITEMSIZE]
        if nest.stride(0, operand) == 0:
            expected = 0
        for axis in range(nest.rank):
            if nest.stride(axis, operand) != expected and nest.size > 1:
                return axis
            if nest.tile(axis) < nest.extent(axis):
                return axis + 1
            expected *= nest.extent(axis)
        return nest.rank

    cdef list find_packed(self, Py_ssize_t widest):
        """Sets the line for the current tile, and lists the operands that do not run along it."""
        cdef Py_ssize_t length, enough = min(MIN_LINE_BYTES // widest, self.nest.tile_size())
        cdef int operand, rank
        cdef list packed = []
        self.line_rank = self.nest.rank
        for operand in range(self.operands.shape[0]):
            rank, length = self.run_rank(operand), 1
            for axis in range(rank):
                length *= self.nest.tile(axis)
            if rank == 0 or length < enough:
                packed.append(operand)
            else:
                self.line_rank = min(self.line_rank, rank)
        return packed

    cdef list choose_tile(self, Py_ssize_t widest, Py_ssize_t element_bytes, Py_ssize_t share):
        """No thread would be given fewer elements than `share`."""
        cdef Nest nest = self.nest
        cdef list crossed = [
            operand for operand in range(self.operands.shape[0]) if self.is_crossed(operand)
        ]
        cdef Py_ssize_t largest = FAR_TILE_BYTES // element_bytes if self.far else MAX_TILE
        self.fetches_along = (
            self.far and not crossed and nest.extent(0) * widest >= 2 * NEAR_FETCH_BYTES
        )
        if self.fetches_along:
            nest.grow(0, MAX_TILE, CACHE_LINE)
        elif self.far and not crossed:
            nest.fill_tile(max(<int>MIN_BLOCK, 2 * NEAR_FETCH_BYTES // widest))
        else:
            nest.fill_tile(max(<int>MIN_TILE, min(max(nest.size // 16, share), largest)))
        packed = self.find_packed(widest)
        if not packed:
            return packed
        self.fetches_along = False
        # A smaller tile can shorten other operands' runs, so budget until the set is stable.
        cdef Py_ssize_t budgeted = 0, needed
        while True:
            needed = sum([self.operands[<int>operand, <int>ITEMSIZE] for operand in packed])
            if needed <= budgeted:
                return packed
            budgeted = needed
            capacity = min(2 * max(largest, <int>MIN_BLOCK), CROSSED_PACK_BYTES // needed)
            if not (crossed and self.tile_crossed(crossed, capacity)):
                nest.reset_tile()
                nest.fill_tile(min(capacity, max(PACK_BYTES // needed, <int>MIN_BLOCK)))
            packed = self.find_packed(widest)

    cdef bint is_crossed(self, int operand) noexcept:
        """Whether `operand`'s memory order differs from the nest's."""
        cdef Py_ssize_t stride, previous = 0
        for axis in range(self.nest.rank):
            stride = labs(self.nest.stride(axis, operand))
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

    cdef double open_ports(self, list packed) except -1:
        """Returns the time that packing takes for each element."""
        cdef double cost = 0
        cdef Py_ssize_t itemsize
        cdef int operand
        self.ports = []
        for operand in range(self.operands.shape[0]):
            itemsize = self.operands[operand, <int>ITEMSIZE]
            if operand in packed or operand < self.outputs or self.nest.stride(0, operand):
                self.operands[operand, <int>STEP] = itemsize
            if operand in packed:
                port = open_port(
                    self.nest, operand, itemsize, list(range(self.nest.rank)),
                    operand < self.outputs
                )
                self.ports.append((operand, port))
                self.operands[operand, <int>PORT] = <Py_ssize_t><PyObject*>port
                self.operands[operand, <int>PACK] = self.pack_bytes
                self.pack_bytes += (
                    round_up(self.nest.tile_size() * itemsize, CACHE_LINE) + CACHE_LINE
                )
                cost += port.cost
        return cost

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef int operand, index, status = OK, count = self.operands.shape[0]
        cdef int constants = self.program.constant_count, registers = self.program.register_count
        cdef int cell_count = self.program.cell_count
        cdef Cursor cursor, ahead
        cdef Py_ssize_t _tile
        cdef char* register_file = workspace + self.pack_bytes
        cdef char* cells = (
            register_file + round_up(self.block * self.program.register_bytes, CACHE_LINE)
        )
        cdef Track* tracks = <Track*>(cells + cell_count * CELL_BYTES)
        cdef char** slots = <char**>(tracks + count)
        cdef Fetch fetches[MAX_FETCHES]
        cdef Lookahead lookahead
        cdef More more = More(NULL, call.lookahead, &fetches[0], self.fetch_count)
        if self.leading:
            more.ahead = &lookahead
        for index in range(constants):
            slots[count + index] = <char*>self.program.places[index]
        for index in range(cell_count):
            slots[count + constants + index] = cells + index * CELL_BYTES
        for index in range(constants + cell_count, constants + cell_count + registers):
            slots[count + index] = register_file + self.program.places[index] * self.block
        for operand in range(count):
            tracks[operand].packed_from = NULL
            tracks[operand].step = self.operands[operand, <int>STEP]

        if self.one_line:
            for operand in range(count):
                tracks[operand].line = <char*>(
                    <size_t>call.buffers[self.operands[operand, <int>BUFFER]]
                    + self.operands[operand, <int>OFFSET] + self.nest.origin(operand)
                )
            return self.run_line(tracks, slots, self.nest.size, &more)

        self.nest.seek(&cursor, first)
        self.nest.seek(&ahead, first + (not self.fetches_along) if self.far else 0)
        for _tile in range(first, stop):
            if self.far:
                for index in range(self.fetch_count):
                    fetches[index] = fetch_from(
                        self.footprints[index],
                        self.locate(call.buffers, &ahead, self.fetched[index])
                        + NEAR_FETCH_BYTES * self.fetches_along,
                    )
                self.nest.advance(&ahead)
            status = self.run_tile(call.buffers, &cursor, tracks, slots, workspace, &more)
            if status:
                break
            self.nest.advance(&cursor)
        return status

    cdef inline char* locate(self, char** buffers, Cursor* cursor, int operand) noexcept nogil:
        return <char*>(
            <size_t>buffers[self.operands[operand, <int>BUFFER]]
            + self.operands[operand, <int>OFFSET] + self.nest.offset(cursor, operand)
        )

    cdef inline int run_tile(
        self, char** buffers, Cursor* cursor, Track* tracks, char** slots, char* packs, More* more
    ) noexcept nogil:
        cdef int operand, axis, status, count = self.operands.shape[0]
        cdef int variant = self.nest.variant(cursor, self.ragged) if self.pack_bytes else 0
        cdef Py_ssize_t line = 1
        cdef Py_ssize_t index[MAX_AXES]
        cdef Track* track
        cdef PyObject* port
        for axis in range(self.line_rank):
            line *= self.nest.length(cursor, axis)
        for axis in range(self.line_rank, self.nest.rank):
            index[axis] = 0
        for operand in range(count):
            track, port = &tracks[operand], <PyObject*>self.operands[operand, <int>PORT]
            track.line = track.tile = self.locate(buffers, cursor, operand)
            if port == NULL:
                continue
            track.line = packs + self.operands[operand, <int>PACK]
            if operand >= self.outputs and (
                track.packed_from != track.tile or track.variant != variant
            ):  # a broadcast operand's tile is often the one before
                if (<Port>port).load(track.tile, variant, 0, track.line, 0) == track.line:
                    track.packed_from, track.variant = track.tile, variant
                else:
                    track.line = track.tile

        while True:
            status = self.run_line(tracks, slots, line, more)
            if status:
                return status
            if not self.next_line(cursor, index, tracks, line):
                break
        for operand in range(self.outputs if self.pack_bytes else 0):
            port = <PyObject*>self.operands[operand, <int>PORT]
            if port != NULL:
                (<Port>port).store(
                    tracks[operand].tile, packs + self.operands[operand, <int>PACK], variant,
                    0, NULL, 0,
                )
        return OK

    cdef inline bint next_line(
        self, Cursor* cursor, Py_ssize_t* index, Track* tracks, Py_ssize_t line
    ) noexcept nogil:
        cdef int axis, operand, count = self.operands.shape[0]
        cdef Py_ssize_t steps
        for axis in range(self.line_rank, self.nest.rank):
            index[axis] += 1
            steps = 1 if index[axis] < self.nest.length(cursor, axis) else 1 - index[axis]
            for operand in range(count):
                if not self.operands[operand, <int>PORT]:
                    tracks[operand].line += steps * self.nest.stride(axis, operand)
                elif steps == 1:
                    tracks[operand].line += line * tracks[operand].step
            if steps == 1:
                return True
            index[axis] = 0
        return False

    cdef inline int run_line(
        self, Track* tracks, char** slots, Py_ssize_t line, More* more
    ) noexcept nogil:
        cdef int operand, status, count = self.operands.shape[0]
        cdef Py_ssize_t length = min(self.block, line), lead
        cdef const Py_ssize_t* body = &self.program.table[0, 0]
        cdef const Py_ssize_t* end = body + self.program.length * COLUMNS
        cdef const Py_ssize_t* instruction
        for operand in range(count):
            slots[operand] = tracks[operand].line
        for _cell in range(self.program.cell_count):
            status = perform(body, slots, 1, more)
            if status:
                return status
            body += COLUMNS
        if self.outputs and line * tracks[0].step >= ALIGNED_LINE_BYTES:
            lead = -<Py_ssize_t>tracks[0].line & (CACHE_LINE - 1)
            if lead >= tracks[0].step:
                length = min(length, <int>lead // <int>tracks[0].step)
        while True:
            if self.leading:
                more.ahead[0] = Lookahead(
                    <size_t>slots[self.leading] + length * tracks[self.leading].step,
                    <size_t>slots[0], length * tracks[self.leading].step,
                )
            instruction = body
            while instruction < end:
                status = perform(instruction, slots, length, more)
                if status:
                    return status
                instruction += COLUMNS
            line -= length
            if line == 0:
                return OK
            for operand in range(count):
                slots[operand] += length * tracks[operand].step
            length = min(self.block, line)

    def describe(self):
        names = self.program.names
        listing = ", ".join(names[:12]) + (f", ... {len(names)} in all" if len(names) > 12 else "")
        packs = "".join([
            f", operand {operand} {(<Port>port).describe()}" for operand, port in self.ports
        ])
        return (
            f"element-wise [{listing}]: {self.nest.describe()}, blocks of {self.block}, "
            f"{self.program.register_count} registers{packs}"
        )

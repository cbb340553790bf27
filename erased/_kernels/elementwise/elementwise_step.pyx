"""The element-wise kernel: a register program, run on blocks that stay in L1.

A tile is a stack of sheets, a sheet is a stack of lines, and a line is cut into blocks. An operand
that is contiguous or constant along a line is used where it lies; any other is packed, a tile at a
time.
"""

cimport cython
from libc.string cimport memset

from erased._kernels.move.packer cimport Packer
from erased._kernels.elementwise.bytecode cimport (
    CELL_BYTES, COLUMNS, FIRST, FOURTH, LOOP, SECOND, TARGET, THIRD
)
from erased._kernels.runtime.fetch cimport Lookahead, fetch_from
from erased._kernels.runtime.loop_types cimport ACCUMULATOR_BYTES, CACHE_LINE, BlockLoop, More
from erased._kernels.runtime.nest cimport MAX_AXES, Cursor, round_up
from erased._kernels.runtime.step cimport OK, Call

cdef enum:
    ALIGNED_LINE_BYTES = 4096  # a longer line repays a short first block that aligns its output
    LISTED_LOOPS = 12  # by `explain`


@cython.final
cdef class ElementwiseStep(Step):
    """Runs a formula's register program over a nest. `plan_elementwise` makes one."""

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Fetch fetches[MAX_FETCHES]
        cdef Frame frame
        cdef Cursor cursor, ahead
        cdef Py_ssize_t unit
        cdef int operand, status
        lay_out(self, &frame, call, workspace)
        frame.more.fetches, frame.more.fetch_count = &fetches[0], self.fetch_count
        if self.one_line:
            first, stop = first * self.nest.tile(0), min(stop * self.nest.tile(0), self.nest.size)
            for operand in range(self.operand_count):
                frame.slots[operand] = (
                    start_of(self, &frame, operand) + self.nest.origin(operand)
                    + first * self.operands[operand].step
                )
            return run_sheet(self, &frame, 1, stop - first)

        seek(self, &cursor, first)
        if self.fetch_count:
            seek(self, &ahead, first + (not self.fetch_lead))
        for unit in range(first, stop):
            for index in range(self.fetch_count):
                operand = self.fetched[index]
                fetches[index] = fetch_from(
                    self.footprints[index],
                    start_of(self, &frame, operand) + self.nest.offset(&ahead, operand)
                    + self.fetch_lead,
                )
            if self.fetch_count:
                advance(self, &ahead, unit + 1 + (not self.fetch_lead))
            status = run_tile(self, &frame, &cursor)
            if status:
                return status
            advance(self, &cursor, unit + 1)
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        """Return the bytes that `lay_out` divides up."""
        cdef Bytecode program = self.program
        return (
            self.pack_bytes + program.spill_count * ACCUMULATOR_BYTES
            + round_up(self.block * program.register_bytes, CACHE_LINE)
            + (self.operand_count + len(program.places) + program.spill_count)
            * (sizeof(Track) + sizeof(char*) + CELL_BYTES)
        )

    def describe(self):
        names = self.program.names
        listing = ", ".join(names[:LISTED_LOOPS])
        if len(names) > LISTED_LOOPS:
            listing += f", ... {len(names)} in all"
        packs = "".join([
            f", operand {operand} {(<Packer>self.operands[operand].packer).describe()}"
            for operand in range(self.operand_count) if self.operands[operand].packer != NULL
        ])
        return (
            f"element-wise [{listing}]: {self.nest.describe()}, blocks of {self.block}, "
            f"{self.program.register_count} registers{', in bands' * bool(self.band_tiles)}"
            f"{', across gaps' * bool(self.gapped_length)}{packs}"
        )


cdef void seek(ElementwiseStep step, Cursor* cursor, Py_ssize_t unit) noexcept nogil:
    """Go to a unit's tile. With bands, one band is finished in every plane before the next."""
    if not step.band_tiles:
        step.nest.seek(cursor, unit)
        return
    cdef Py_ssize_t planes = step.nest.extent(2), within = unit % (step.plane_tiles * planes)
    cdef Py_ssize_t start = within // (step.band_tiles * planes) * step.band_tiles
    cdef Py_ssize_t band = min(step.band_tiles, step.plane_tiles - start)
    cdef Py_ssize_t place = within - start * planes
    step.nest.seek(cursor, unit - within + place // band * step.plane_tiles + start + place % band)


cdef inline void advance(ElementwiseStep step, Cursor* cursor, Py_ssize_t unit) noexcept nogil:
    if step.band_tiles:
        seek(step, cursor, unit)
    else:
        step.nest.advance(cursor)


cdef void lay_out(ElementwiseStep step, Frame* frame, Call* call, char* workspace) noexcept nogil:
    """Divide the workspace into packed operands, spills, registers, cells, tracks and slots."""
    cdef int index, constants = step.program.constant_count, cell_count = step.program.cell_count
    cdef char* spills = workspace + step.pack_bytes
    cdef char* registers = spills + step.program.spill_count * ACCUMULATOR_BYTES
    cdef char* cells = registers + round_up(step.block * step.program.register_bytes, CACHE_LINE)
    frame.packs, frame.tracks = workspace, <Track*>(cells + cell_count * CELL_BYTES)
    frame.slots = <char**>(frame.tracks + step.operand_count)
    frame.buffers = call.buffers
    frame.more = More(NULL, call.lookahead, NULL, 0, frame.slots)
    if step.leading:
        frame.more.ahead = &frame.lookahead
    cdef char** values = frame.slots + step.operand_count
    for index in range(constants):
        values[index] = <char*>step.program.places[index]
    for index in range(cell_count):
        values[constants + index] = cells + index * CELL_BYTES
    cdef int first_register = constants + cell_count
    for index in range(first_register, first_register + step.program.register_count):
        values[index] = registers + step.program.places[index] * step.block
    for index in range(step.program.spill_count):
        values[first_register + step.program.register_count + index] = (
            spills + index * ACCUMULATOR_BYTES
        )
    if step.gapped_length and step.pack_bytes > step.output_pack_bytes:
        # What lay in the gaps could be subnormal, and so slow.
        memset(workspace + step.output_pack_bytes, 0, step.pack_bytes - step.output_pack_bytes)
    for index in range(step.operand_count):
        frame.tracks[index].packed_from = NULL
        frame.tracks[index].step = step.operands[index].step


cdef char* packed_input(
    ElementwiseStep step, Frame* frame, int operand, const char* tile, int variant
) noexcept nogil:
    cdef Track* track = &frame.tracks[operand]
    cdef char* pack = frame.packs + step.operands[operand].pack
    if track.packed_from == tile and track.variant == variant:  # as a broadcast one often is
        return pack
    if (<Packer>step.operands[operand].packer).load(tile, variant, 0, pack, 0) != pack:
        return <char*>tile
    track.packed_from, track.variant = tile, variant
    return pack


cdef inline int run_tile(ElementwiseStep step, Frame* frame, Cursor* cursor) noexcept nogil:
    cdef int operand, axis, status, row_axis = step.line_rank
    cdef int variant = step.nest.variant(cursor, step.ragged) if step.pack_bytes else 0
    cdef bint has_rows = row_axis < step.nest.rank
    cdef Py_ssize_t line = 1, rows = step.nest.length(cursor, row_axis) if has_rows else 1
    cdef Py_ssize_t index[MAX_AXES]
    cdef LoopOperand* place
    cdef Track* track
    for axis in range(row_axis):
        if step.gapped_length:
            line += (step.nest.length(cursor, axis) - 1) * step.pitches[axis]
        else:
            line *= step.nest.length(cursor, axis)
    for axis in range(row_axis + 1, step.nest.rank):
        index[axis] = 0
    for operand in range(step.operand_count):
        place, track = &step.operands[operand], &frame.tracks[operand]
        track.tile = start_of(step, frame, operand) + step.nest.offset(cursor, operand)
        track.sheet = track.tile
        if place.packer == NULL:
            track.pitch = step.nest.stride(row_axis, operand) if has_rows else 0
            continue
        track.sheet, track.pitch = frame.packs + place.pack, line * track.step
        if operand >= step.outputs:
            track.sheet = packed_input(step, frame, operand, track.tile, variant)

    while True:
        for operand in range(step.operand_count):
            frame.slots[operand] = frame.tracks[operand].sheet
        status = run_sheet(step, frame, rows, line)
        if status:
            return status
        if not next_sheet(step, frame.tracks, cursor, index, rows):
            break
    for operand in range(step.outputs if step.pack_bytes else 0):
        place = &step.operands[operand]
        if place.packer != NULL:
            (<Packer>place.packer).store(
                frame.tracks[operand].tile, frame.packs + place.pack, variant, 0, NULL, 0
            )
    return OK


cdef inline bint next_sheet(
    ElementwiseStep step, Track* tracks, Cursor* cursor, Py_ssize_t* index, Py_ssize_t rows
) noexcept nogil:
    cdef int axis, operand
    cdef Py_ssize_t moved
    for axis in range(step.line_rank + 1, step.nest.rank):
        index[axis] += 1
        moved = 1 if index[axis] < step.nest.length(cursor, axis) else 1 - index[axis]
        for operand in range(step.operand_count if moved else 0):
            if step.operands[operand].packer == NULL:
                tracks[operand].sheet += moved * step.nest.stride(axis, operand)
            elif moved == 1:
                tracks[operand].sheet += rows * tracks[operand].pitch
        if moved == 1:
            return True
        index[axis] = 0
    return False


cdef int run_sheet(
    ElementwiseStep step, Frame* frame, Py_ssize_t rows, Py_ssize_t line
) noexcept nogil:
    cdef const Py_ssize_t* cells = &step.program.table[0, 0]
    cdef const Py_ssize_t* body = cells + step.program.cell_count * COLUMNS
    cdef const Py_ssize_t* end = cells + step.program.length * COLUMNS
    cdef const Track* tracks = frame.tracks
    cdef char** slots = frame.slots
    cdef int operand, status, count = step.operand_count
    cdef bint aligns = step.outputs and line * tracks[0].step >= ALIGNED_LINE_BYTES
    cdef Py_ssize_t length, done, lead, ahead
    while True:
        status = perform(cells, body, frame, 1)
        length, done = min(step.block, line), 0
        if aligns:
            lead = -<Py_ssize_t>slots[0] & (CACHE_LINE - 1)
            if lead >= tracks[0].step:
                length = min(length, <int>(lead + step.least_block_bytes) // <int>tracks[0].step)
        while status == OK:
            if step.leading:
                ahead = length * tracks[step.leading].step
                frame.more.ahead[0] = Lookahead(
                    <size_t>slots[step.leading] + ahead, <size_t>slots[0], ahead
                )
            status = perform(body, end, frame, length)
            if done + length == line:
                break
            for operand in range(count):
                slots[operand] += length * tracks[operand].step
            done += length
            length = min(step.block, line - done)
        rows -= 1
        if status or rows == 0:
            return status
        for operand in range(count):
            slots[operand] += tracks[operand].pitch - done * tracks[operand].step


cdef inline int perform(
    const Py_ssize_t* instruction, const Py_ssize_t* end, Frame* frame, Py_ssize_t count
) noexcept nogil:
    cdef char** slots = frame.slots
    cdef int status
    while instruction < end:
        frame.more.fourth = slots[instruction[<int>FOURTH]]
        status = (<BlockLoop>instruction[<int>LOOP])(
            slots[instruction[<int>TARGET]], slots[instruction[<int>FIRST]],
            slots[instruction[<int>SECOND]], slots[instruction[<int>THIRD]], count, &frame.more,
        )
        if status:
            return status
        instruction += COLUMNS
    return OK

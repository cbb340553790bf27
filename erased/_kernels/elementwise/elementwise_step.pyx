"""The element-wise kernel: machine code, or a register program on blocks that stay in L1.

A tile is a stack of sheets, a sheet is a stack of lines, and a line is cut into blocks. An operand
that is contiguous or constant along a line is used where it lies, and so is an input with a small
step if machine code reads it. Any other is packed, a tile at a time.
"""

cimport cython
from libc.string cimport memset

from erased._kernels.move.packer cimport Packer
from erased._kernels.elementwise.bytecode cimport (
    CELL_BYTES, COLUMNS, FIRST, LOOP, SECOND, TARGET, THIRD
)
from erased._kernels.elementwise.machine_code cimport PITCH, words_of
from erased._kernels.runtime.fetch cimport Lookahead, fetch_from
from erased._kernels.runtime.loop_types cimport CACHE_LINE, BlockLoop, More
from erased._kernels.runtime.nest cimport MAX_AXES, Cursor, round_up
from erased._kernels.runtime.processor cimport prefetch
from erased._kernels.runtime.step cimport OK, Call

cdef enum:
    ALIGNED_LINE_BYTES = 4096  # a longer line repays a short first block that aligns its output
    ROWS_AHEAD = 3  # streaming this many lines takes about as long as a cache miss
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
            self.pack_bytes + program.scratch_bytes + CACHE_LINE
            + round_up(self.block * program.register_bytes, CACHE_LINE)
            + (self.operand_count + len(program.places))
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
        blocks = "" if self.program.whole is not None else (
            f", interpreted in blocks of {self.block}, {self.program.register_count} registers"
        )
        return (
            f"element-wise [{listing}]: {self.nest.describe()}{blocks}"
            f"{', in bands' * bool(self.band_tiles)}"
            f"{', across gaps' * bool(self.gapped_length)}{packs}"
            f"{', staged and streamed' * (self.flush != NULL)}"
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
    """Divide the workspace into packed operands, the machine code's scratch, registers,
    cells, tracks and slots."""
    cdef int index, constants = step.program.constant_count, cell_count = step.program.cell_count
    cdef char* scratch = workspace + step.pack_bytes
    cdef char* registers = scratch + round_up(step.program.scratch_bytes, CACHE_LINE)
    cdef char* cells = registers + round_up(step.block * step.program.register_bytes, CACHE_LINE)
    frame.packs, frame.tracks = workspace, <Track*>(cells + cell_count * CELL_BYTES)
    frame.slots = <char**>(frame.tracks + step.operand_count)
    frame.buffers = call.buffers
    frame.more = More(call.lookahead, NULL, 0, frame.slots, scratch)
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
    if step.gapped_length and step.pack_bytes > step.output_pack_bytes:
        # What lay in the gaps could be subnormal, and so slow.
        memset(workspace + step.output_pack_bytes, 0, step.pack_bytes - step.output_pack_bytes)
    for index in range(step.operand_count):
        frame.tracks[index].packed_from, frame.tracks[index].pitch = NULL, 0
        frame.tracks[index].step = step.operands[index].step


cdef char* packed_input(
    ElementwiseStep step, Frame* frame, int operand, const char* tile, int variant
) noexcept nogil:
    cdef Track* track = &frame.tracks[operand]
    cdef char* pack = frame.packs + step.operands[operand].pack
    if track.packed_from == tile and (  # as a broadcast one often is
        track.variant == variant or (step.has_prefixes and not track.variant)
    ):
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
        if place.packer == NULL and (operand or step.flush == NULL):
            track.pitch = step.nest.stride(row_axis, operand) if has_rows else 0
            continue
        track.sheet, track.pitch = frame.packs + place.pack, line * track.step
        if operand >= step.outputs:
            track.sheet = packed_input(step, frame, operand, track.tile, variant)

    while True:
        for operand in range(step.operand_count):
            frame.slots[operand] = frame.tracks[operand].sheet
        if step.flush != NULL:
            return stream_sheet(step, frame, rows, line)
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


cdef int stream_sheet(
    ElementwiseStep step, Frame* frame, Py_ssize_t rows, Py_ssize_t line
) noexcept nogil:
    """Make a few rows at a time in the output's pack, and stream the cache lines that they fill."""
    cdef Track* out = frame.tracks
    cdef Py_ssize_t turn = max(1, FAR_BLOCK_BYTES // out.pitch), row = 0, sent = 0, made
    cdef int status = OK
    while row < rows and status == OK:
        for operand in range(step.operand_count):
            frame.slots[operand] = frame.tracks[operand].sheet + row * frame.tracks[operand].pitch
        status = run_sheet(step, frame, min(turn, rows - row), line)
        row = min(row + turn, rows)
        made = row * out.pitch
        if row < rows:
            made = max(sent, made - <Py_ssize_t>(<size_t>(out.tile + made) % CACHE_LINE))
        step.flush(out.tile + sent, out.sheet + sent, NULL, NULL, made - sent, &frame.more)
        sent = made
    return status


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
    if step.program.whole is None or line < step.program.least_block:
        return interpret(step, frame, rows, line)
    cdef const Py_ssize_t* cells = &step.program.table[0, 0]
    cdef Py_ssize_t index, slot, together = rows
    cdef Py_ssize_t rest = line % step.program.least_block if step.program.whole.in_place else 0
    for index in range(step.program.cell_inputs.shape[0]):
        together = 1 if frame.tracks[step.program.cell_inputs[index]].pitch else together
    for index in range(step.program.whole.slots.shape[0] if together > 1 else 0):
        slot = step.program.whole.slots[index]
        words_of(&frame.more, index)[<int>PITCH] = (
            frame.tracks[slot].pitch if slot < step.operand_count else 0
        )
    while rows:
        perform(cells, cells + step.program.cell_count * COLUMNS, frame, 1)
        if step.program.whole.run(&frame.more, together, line - rest):
            return interpret(step, frame, rows, line)
        if rest:
            move_slots(step, frame, 0, line - rest)
            interpret(step, frame, together, rest)
            move_slots(step, frame, 0, rest - line)  # which matters only row by row
        move_slots(step, frame, 1, 0)
        rows -= together
    return OK


cdef inline void move_slots(
    ElementwiseStep step, Frame* frame, Py_ssize_t rows, Py_ssize_t elements
) noexcept nogil:
    cdef const Track* tracks = frame.tracks
    cdef char** slots = frame.slots
    for operand in range(step.operand_count):
        slots[operand] += rows * tracks[operand].pitch + elements * tracks[operand].step


cdef int interpret(
    ElementwiseStep step, Frame* frame, Py_ssize_t rows, Py_ssize_t line
) noexcept nogil:
    """Run the program block by block. The slots are left at the last row's last block."""
    cdef const Py_ssize_t* cells = &step.program.table[0, 0]
    cdef const Py_ssize_t* body = cells + step.program.cell_count * COLUMNS
    cdef const Py_ssize_t* end = cells + step.program.length * COLUMNS
    cdef const Py_ssize_t* staged_end = cells + step.program.staged_length * COLUMNS
    cdef const Track* tracks = frame.tracks
    cdef char** slots = frame.slots
    cdef int operand, status, count = step.operand_count
    cdef bint aligns = step.outputs and line * tracks[0].step >= ALIGNED_LINE_BYTES
    cdef Py_ssize_t length, done, lead, ahead
    while True:
        status = perform(cells, body, frame, 1)
        length, done = min(step.block, line), 0
        if step.streams_rows and rows > ROWS_AHEAD:  # a ragged end that missed would hold it up
            prefetch(slots[0] + ROWS_AHEAD * tracks[0].pitch)
            prefetch(slots[0] + ROWS_AHEAD * tracks[0].pitch + line * tracks[0].step - 1)
        if aligns:
            lead = -<Py_ssize_t>slots[0] & (CACHE_LINE - 1)
            if lead >= tracks[0].step:
                length = min(length, <int>lead // <int>tracks[0].step + step.program.least_block)
        while status == OK:
            if step.leading:
                ahead = length * tracks[step.leading].step
                frame.more.ahead[0] = Lookahead(
                    <size_t>slots[step.leading] + ahead, <size_t>slots[0], ahead
                )
            if staged_end > end and length >= step.program.least_block:
                status = perform(end, staged_end, frame, length)
            else:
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
        status = (<BlockLoop>instruction[<int>LOOP])(
            slots[instruction[<int>TARGET]], slots[instruction[<int>FIRST]],
            slots[instruction[<int>SECOND]], slots[instruction[<int>THIRD]], count, &frame.more,
        )
        if status:
            return status
        instruction += COLUMNS
    return OK

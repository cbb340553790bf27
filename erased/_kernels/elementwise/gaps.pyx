"""Runs one long line through short rows and the gaps between them, as a stencil's inputs have.

What is computed in a gap is dropped when the result is unpacked. A gap is shorter than a page and
lies between two elements, so reading it is safe.
"""

from erased._kernels.runtime.nest cimport Nest

cdef enum:
    MAX_GAP_BYTES = 1024
    LINE_BYTES = 12288  # of the widest operand, so that the packs stay in L1
    PACK_LIMIT = 1 << 18  # the workspace's room
    LEAST_TILE = 128  # elements that repay a tile's set-up

# In nanoseconds: to read a byte, to pack one, to pack a row, and to start a line for each operand.
cdef double READ_COST = 0.01, BYTE_COST = 0.015, ROW_COST = 1, LINE_COST = 3


cdef tuple pitches_of(ElementwiseStep step, int operand):
    """Its strides in elements, or none if the first is not positive."""
    cdef Py_ssize_t itemsize = step.operands[operand].itemsize
    if step.nest.stride(0, operand) <= 0:
        return ()
    return tuple([step.nest.stride(axis, operand) // itemsize for axis in range(step.nest.rank)])


cdef Py_ssize_t grow_line(Nest nest, tuple pitches, Py_ssize_t room, Py_ssize_t widest) except -1:
    """Returns the tile's length, with its gaps."""
    cdef Py_ssize_t pitch, length = 1
    for axis in range(nest.rank):
        pitch = pitches[axis]
        if not 0 <= (pitch - length) * widest <= MAX_GAP_BYTES or pitch > room:
            break
        length += (nest.grow(axis, room // pitch, 16) - 1) * pitch
        if nest.tile(axis) < nest.extent(axis):
            break
    return length


cdef list tile_across_gaps(ElementwiseStep step, double element_cost):
    cdef Nest nest = step.nest
    cdef int operand, count = step.operand_count
    cdef list each = [pitches_of(step, operand) for operand in range(count)]
    cdef list inputs = [x for x in each[step.outputs:] if x]
    cdef tuple pitches = max(set(inputs), key=inputs.count, default=())
    cdef Py_ssize_t widest = max([step.operands[operand].itemsize for operand in range(count)])
    if inputs.count(pitches) < 2 or (pitches[0] == 1 and nest.rank == 1):
        return None
    cdef Py_ssize_t length = grow_line(
        nest, pitches, min(<int>LINE_BYTES, PACK_LIMIT // count) // widest, widest
    )
    cdef double row = nest.extent(0), spread = <double>length / nest.tile_size()
    cdef double gain = -(spread - 1) * element_cost, packing, by_lines
    cdef list packed = []
    for operand in range(count):
        if not any([nest.stride(a, operand) for a in range(nest.rank) if nest.tile(a) > 1]):
            continue
        packing = step.operands[operand].itemsize * BYTE_COST + ROW_COST / row
        by_lines = LINE_COST / row if each[operand][:1] == (1,) else packing
        if operand >= step.outputs and each[operand] == pitches:
            gain += min(packing, by_lines) - (spread - 1) * step.operands[operand].itemsize * READ_COST
        else:
            packed.append(operand)
            gain += min(packing, by_lines) - packing
    if gain <= 0 or spread == 1 or nest.tile_size() < min(<int>LEAST_TILE, nest.size):
        nest.reset_tile()
        return None
    step.line_rank, step.gapped_length = nest.rank, length
    for axis in range(nest.rank):
        step.pitches[axis] = pitches[axis]
    return packed

"""Runs one long line through short rows and the gaps between them, as a stencil's inputs have.

What is computed in a gap is dropped when the result is unpacked. A gap is shorter than a page and
lies between two elements, so reading it is safe.
"""

from erased._kernels.runtime.nest cimport Nest

cdef enum:
    MAX_GAP_BYTES = 1024
    LINE_BYTES = 12288  # of the widest operand, so that the packs stay in L1
    PACK_LIMIT = 1 << 18  # of the workspace, for all packed operands
    LEAST_TILE = 128  # elements that repay a tile's set-up

# In nanoseconds: to read a byte, to pack one, to pack a row, and to start a line for each operand.
cdef double READ_COST = 0.01, BYTE_COST = 0.03, ROW_COST = 1, LINE_COST = 3
cdef double ITEM_COST = 0.2  # more, to pack an element that has no neighbour


cdef bint has_similar_gapped_inputs(ElementwiseStep step) noexcept:
    """Return whether two inputs have gaps and the same stride, as a stencil's do."""
    cdef Nest nest = step.nest
    cdef int operand, other, axis
    for operand in range(step.outputs, step.operand_count):
        axis = nest.stride(0, operand) == step.operands[operand].itemsize
        if axis == nest.rank or nest.stride(axis, operand) <= 0:
            continue
        for other in range(step.outputs, operand):
            if nest.stride(axis, other) == nest.stride(axis, operand):
                return True
    return False


cdef tuple pitches_of(ElementwiseStep step, int operand):
    """Return an operand's strides in elements, or none if the first is not positive."""
    cdef Py_ssize_t itemsize = step.operands[operand].itemsize
    if step.nest.stride(0, operand) <= 0:
        return ()
    return tuple([step.nest.stride(axis, operand) // itemsize for axis in range(step.nest.rank)])


cdef Py_ssize_t grow_line(Nest nest, tuple pitches, Py_ssize_t limit, Py_ssize_t widest) except -1:
    """Grow the tile to at most `limit` elements, gaps included, and return that length."""
    cdef Py_ssize_t pitch, length = 1
    for axis in range(nest.rank):
        pitch = pitches[axis]
        if not 0 <= (pitch - length) * widest <= MAX_GAP_BYTES or pitch > limit:
            break
        length += (nest.grow(axis, limit // pitch, 16) - 1) * pitch
        if nest.tile(axis) < nest.extent(axis):
            break
    return length


cdef list tile_across_gaps(ElementwiseStep step, double element_cost):
    cdef Nest nest = step.nest
    cdef int operand, count = step.operand_count
    if not has_similar_gapped_inputs(step):
        return None
    cdef list each = [pitches_of(step, operand) for operand in range(count)]
    cdef list inputs = [x for x in each[step.outputs:] if x]
    cdef tuple pitches = max(set(inputs), key=inputs.count, default=())
    cdef Py_ssize_t widest = max([step.operands[operand].itemsize for operand in range(count)])
    if inputs.count(pitches) < 2:
        return None
    cdef Py_ssize_t length = grow_line(
        nest, pitches, min(<int>LINE_BYTES, PACK_LIMIT // count) // widest, widest
    )
    cdef double row = nest.extent(0), spread = <double>length / nest.tile_size()
    cdef double gain = -(spread - 1) * element_cost, packing, otherwise
    cdef list packed = []
    for operand in range(count):
        if not any([nest.stride(a, operand) for a in range(nest.rank) if nest.tile(a) > 1]):
            continue
        itemsize, is_run = step.operands[operand].itemsize, each[operand][:1] == (1,)
        packing = itemsize * BYTE_COST + ROW_COST / row
        otherwise = min(packing, LINE_COST / row) if is_run else packing + ITEM_COST
        if operand >= step.outputs and each[operand] == pitches:
            gain += otherwise - (spread - 1) * itemsize * READ_COST
        else:
            packed.append(operand)
            gain += otherwise - packing - (0 if is_run and pitches[0] == 1 else ITEM_COST)
    if gain <= 0 or spread == 1 or nest.tile_size() < min(<int>LEAST_TILE, nest.size):
        nest.reset_tile()
        return None
    step.line_rank, step.gapped_length = nest.rank, length
    for axis in range(nest.rank):
        step.pitches[axis] = pitches[axis]
    return packed

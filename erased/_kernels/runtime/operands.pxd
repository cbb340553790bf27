# The checks of one call's operands. They need no GIL and no Python object.

cdef enum:  # why an operand is refused
    ACCEPTED = 0
    WRONG_SHAPE
    WRONG_STRIDES
    MISALIGNED

cdef enum:
    NOBODY = -1
    FEW_DESTS = 16  # with more destinations, sorting the operands is quicker than trying each pair

cdef struct Span:
    size_t low
    int position

# A destination and another operand whose address ranges overlap.
cdef struct Meeting:
    int dest
    int other

# What a plan expects of one operand. Destinations come first, then inputs.
cdef struct Expected:
    void* dtype
    int ndim
    const Py_ssize_t* shape
    const Py_ssize_t* strides  # in bytes
    Py_ssize_t itemsize
    Py_ssize_t alignment
    Py_ssize_t low  # the lowest byte covered, relative to index (0, ..., 0)
    Py_ssize_t span  # bytes from there to the end; zero if empty
    bint c_order
    int overwrites  # the input that an in-place destination must coincide with, or NOBODY
    # Shared by operands that may be the same view even though one is written in place; or NOBODY.
    int kind


cdef inline int check_geometry(
    const Expected* expected, const char* data, int ndim, const Py_ssize_t* shape,
    const Py_ssize_t* strides, const Py_ssize_t* planned_strides,
) noexcept nogil:
    """Return ACCEPTED, or why an operand's shape, strides or address is refused.

    `strides` is in the same unit as `planned_strides`, and may be NULL for C order.
    """
    cdef int axis
    if ndim != expected.ndim:
        return WRONG_SHAPE
    for axis in range(ndim):
        if shape[axis] != expected.shape[axis]:
            return WRONG_SHAPE
    if expected.span == 0:
        return ACCEPTED
    if strides == NULL:
        if not expected.c_order:
            return WRONG_STRIDES
    else:
        for axis in range(ndim):
            if shape[axis] > 1 and strides[axis] != planned_strides[axis]:
                return WRONG_STRIDES
    return MISALIGNED if <size_t>data & (expected.alignment - 1) else ACCEPTED


cdef inline bint covers(
    const Expected* operand, const char* address, size_t start, size_t count
) noexcept nogil:
    """Return whether an operand's address range overlaps the `count` bytes at `start`."""
    cdef size_t low = <size_t>address + operand.low
    return low < start + count and start < low + operand.span and count and operand.span


cdef inline bint is_overwritten(
    const Expected* operands, char** addresses, int dest, int other, int dest_count
) noexcept nogil:
    """Return whether `other` is an input that `dest` was planned to overwrite."""
    return (
        addresses[dest] == addresses[other]
        and operands[dest].overwrites != NOBODY
        and other >= dest_count
        and (
            other == operands[dest].overwrites
            or operands[other].kind == operands[dest].kind != NOBODY
        )
    )


cdef inline bint ranges_meet(
    const Expected* operands, char** addresses, int dest, int other, int dest_count
) noexcept nogil:
    """Return whether the address ranges of `dest` and `other` overlap, other than as planned."""
    cdef size_t start = <size_t>addresses[dest] + operands[dest].low
    return (
        covers(&operands[other], addresses[other], start, operands[dest].span)
        and not is_overwritten(operands, addresses, dest, other, dest_count)
    )


cdef inline bint comes_before(Span a, Span b) noexcept nogil:
    return a.low < b.low or (a.low == b.low and a.position < b.position)


cdef inline void sift_down(Span* heap, int parent, int count) noexcept nogil:
    cdef int child = 2 * parent + 1
    while child < count:
        child += child + 1 < count and comes_before(heap[child], heap[child + 1])
        if not comes_before(heap[parent], heap[child]):
            return
        heap[parent], heap[child] = heap[child], heap[parent]
        parent, child = child, 2 * child + 1


cdef inline void sort_spans(Span* spans, int count) noexcept nogil:
    """Sort by address with a heapsort, because `qsort` may allocate."""
    cdef int index
    for index in reversed(range(count // 2)):
        sift_down(spans, index, count)
    for index in reversed(range(1, count)):
        spans[0], spans[index] = spans[index], spans[0]
        sift_down(spans, 0, index)


cdef inline Meeting first_meeting(
    const Expected* operands, char** addresses, int count, int dests, Span* spans
) noexcept nogil:
    """Return a destination and another operand whose address ranges overlap, or NOBODY twice.

    `spans` is scratch space for `count` entries.
    """
    cdef int dest, other, index
    if dests <= FEW_DESTS:
        for dest in range(dests):
            for other in range(dest + 1, count):
                if ranges_meet(operands, addresses, dest, other, dests):
                    return Meeting(dest, other)
        return Meeting(NOBODY, NOBODY)
    for index in range(count):
        spans[index] = Span(<size_t>addresses[index] + operands[index].low, index)
    sort_spans(spans, count)
    # In address order, each operand need only be compared with the latest destination, and with the
    # input that reaches furthest.
    cdef size_t reach = 0
    dest = other = NOBODY
    for span in spans[:count]:
        index = span.position
        if operands[index].span == 0:
            continue
        if dest != NOBODY and ranges_meet(operands, addresses, dest, index, dests):
            return Meeting(min(dest, index), max(dest, index))
        if index < dests and span.low < reach:
            return Meeting(index, other)
        if index < dests:
            dest = index
        elif span.low + operands[index].span > reach:
            other, reach = index, span.low + operands[index].span
    return Meeting(NOBODY, NOBODY)


cdef inline bint misses_its_input(
    const Expected* operands, char** addresses, int dest
) noexcept nogil:
    """Return whether an in-place destination differs from the input that it should overwrite."""
    cdef int source = operands[dest].overwrites
    return source != NOBODY and operands[dest].span != 0 and addresses[dest] != addresses[source]

# The checks of one call's operands. They need no GIL and no Python object.

cdef enum:  # why an operand is refused
    ACCEPTED = 0
    WRONG_SHAPE
    WRONG_STRIDES
    MISALIGNED

cdef enum:
    NOBODY = -1

# What a plan expects of one operand. Destinations come first, then inputs.
cdef struct Expected:
    void* dtype
    int ndim
    const Py_ssize_t* shape
    const Py_ssize_t* strides  # in bytes
    Py_ssize_t itemsize
    Py_ssize_t alignment
    Py_ssize_t low
    Py_ssize_t span  # zero if empty
    bint c_order
    int overwrites  # the operand that a destination must be, or NOBODY
    int kind  # equal for operands that may be one view though one is written in place, or NOBODY


cdef inline int check_geometry(
    const Expected* expected, const char* data, int ndim, const Py_ssize_t* shape,
    const Py_ssize_t* strides, const Py_ssize_t* planned_strides,
) noexcept nogil:
    """`strides` may be NULL for C order, and is in the same unit as `planned_strides`."""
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
    """Whether an operand's range of bytes meets another range."""
    cdef size_t low = <size_t>address + operand.low
    return low < start + count and start < low + operand.span and count and operand.span


cdef inline bint ranges_meet(
    const Expected* operands, char** addresses, int dest, int other, int dest_count
) noexcept nogil:
    """Whether a destination's bytes span another operand's, other than as planned in place."""
    cdef size_t start = <size_t>addresses[dest] + operands[dest].low
    if not covers(&operands[other], addresses[other], start, operands[dest].span):
        return False
    return not (
        addresses[dest] == addresses[other]
        and operands[dest].overwrites != NOBODY
        and other >= dest_count
        and (
            other == operands[dest].overwrites
            or operands[other].kind == operands[dest].kind != NOBODY
        )
    )


cdef inline bint misses_its_input(
    const Expected* operands, char** addresses, int dest
) noexcept nogil:
    """Whether an in-place destination is not the input that it was planned to overwrite."""
    cdef int source = operands[dest].overwrites
    return source != NOBODY and operands[dest].span != 0 and addresses[dest] != addresses[source]

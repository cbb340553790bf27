# The index kernel's inner loops.

from libc.stdint cimport INT64_MAX, INT64_MIN

from erased._kernels.runtime.loop_types cimport Component, Items

include "scalars/combine.pxi"
include "scalars/floats.pxi"
include "scalars/halves.pxi"
include "move/items.pxi"


cdef extern from *:
    # Read exactly once, so that another thread's write cannot come between check and use.
    ctypedef int64_t Unstable "volatile int64_t"

cdef enum:
    STREAM_AHEAD = 512  # how many bytes ahead to prefetch the indices and the updates
    GROUP = 4  # items handled between two such prefetches

cdef enum:  # further values of `how`, beyond those in combine.pxi
    GATHER = -1
    STREAM = -2  # a gather with streaming stores
    SET = -3

cdef enum:  # values of `half`: the dtype that an unsigned integer's bits hold
    ITSELF
    FLOAT16
    BFLOAT16
    BOOLEAN


cdef inline number update(int how, int half, number old, number new) noexcept nogil:
    """Return `old` combined with `new`. `half` says which dtype a uint8 or uint16 really holds."""
    if number is uint16_t:
        if half == FLOAT16:
            return to_float16(combine[float](how, from_float16(old), from_float16(new)))
        if half == BFLOAT16:
            return to_bfloat16(combine[float](how, from_bfloat16(old), from_bfloat16(new)))
    if number is uint8_t:
        if half == BOOLEAN:
            return combine[uint8_t](how, old != 0, new != 0)
    return combine(how, old, new)


cdef inline void update_run(
    int how, int half, Target run, Target source, number* like, Py_ssize_t length
) noexcept nogil:
    cdef number* old = <number*>run
    cdef const number* updates = <number*>source
    for at in range(length):
        put(old + at, update(how, half, fetch(old + at), fetch(updates + at)))


# What a loop does to each item. Every field is a compile-time constant.
cdef struct Action:
    int how
    int half
    int unit  # as for `copy_item`
    Py_ssize_t width  # bytes in an item, or 0 to read that from `Items` at run time


cdef inline void act(
    Action action, number* like, char* item, char* other, Py_ssize_t width
) noexcept nogil:
    cdef int word = 16 if action.width % 16 == 0 else 8 if action.width % 8 == 0 else 4
    if action.how == STREAM:
        for at in range(width // word):
            stream_word(other + at * word, item + at * word, word)
    elif action.how == GATHER:
        copy_item(other, item, width, action.unit, action.width == action.unit)
    elif action.how == SET:
        copy_item(item, other, width, action.unit, action.width == action.unit)
    else:
        # Whole lines go first, so that a row of floats skips the set-up of a loop of any length.
        while number in floating and action.how == SUM and width >= CACHE_LINE:
            update_run(SUM, ITSELF, item, other, like, CACHE_LINE // <Py_ssize_t>sizeof(number))
            item, other, width = item + CACHE_LINE, other + CACHE_LINE, width - CACHE_LINE
        update_run(action.how, action.half, item, other, like, width // <Py_ssize_t>sizeof(number))


cdef inline bint visit(
    Action action, number* like, const Items* items, Py_ssize_t index, Py_ssize_t known_stride,
    bint fetches,
) noexcept nogil:
    """Apply `action` to one item. Return False, doing nothing, if its start is out of bounds.

    A non-zero `known_stride` is the items' stride as a constant, and also means that they are
    dense.
    """
    cdef int64_t start = (<Unstable*>items.starts)[index]
    if <size_t>start >= items.bound:
        return False
    cdef Py_ssize_t width = action.width if action.width else items.width, at = 0
    cdef Py_ssize_t stride = known_stride if known_stride else items.stride
    cdef char* item = items.operand + start * stride
    cdef char* other = items.other + (index * width if known_stride else items.places[index])
    cdef char* later
    cdef char* later_other
    if fetches:  # a prefetch cannot fault, so its start needs no check
        later = <char*>(<size_t>items.operand + items.starts[index + items.ahead] * stride)
        # For wide items, prefetch one cache line of a later item for each line handled here.
        if action.width == 0 and action.unit == 32:
            later_other = items.other + items.places[index + items.ahead]
            while at + 2 * CACHE_LINE <= width or at + CACHE_LINE == width:
                prefetch(later + at)
                if action.how not in (GATHER, STREAM):
                    prefetch(later_other + at)
                act(action, like, item + at, other + at, CACHE_LINE)
                at += CACHE_LINE
        prefetch(later + at - (at == width))
        if action.width != action.unit:
            prefetch(later + width - 1)
    if at < width or action.width:
        act(action, like, item + at, other + at, width - at)
    return True


cdef inline Py_ssize_t visit_narrow(
    Action action, number* like, const Items* items, Py_ssize_t index, Py_ssize_t stride,
    bint fetches,
) noexcept nogil:
    """Visit dense items of a constant width, in unrolled groups. Return where it stopped."""
    cdef Py_ssize_t stop = items.count - GROUP - (items.ahead if fetches else 0)
    while index <= stop:
        prefetch(<char*>(items.starts + index) + STREAM_AHEAD)
        if action.how not in (GATHER, STREAM):
            prefetch(items.other + index * action.width + STREAM_AHEAD)
        for member in range(GROUP):
            if not visit(action, like, items, index + member, stride, fetches):
                return index + member
        index += GROUP
    return index


cdef inline Py_ssize_t visit_all(
    Action action, number* like, Items items, Py_ssize_t index
) noexcept nogil:
    if action.width and items.dense and items.stride == action.width:
        if items.ahead:
            index = visit_narrow(action, like, &items, index, action.width, True)
        else:
            index = visit_narrow(action, like, &items, index, action.width, False)
    elif action.how == GATHER and action.width and items.dense and (
        items.stride == 1 and not items.ahead
    ):
        index = visit_narrow(action, like, &items, index, 1, False)  # offsets that rows share
    elif items.ahead:
        while index + items.ahead < items.count and visit(action, like, &items, index, 0, True):
            index += 1
    while index < items.count and visit(action, like, &items, index, 0, False):
        index += 1
    return index


cdef inline Py_ssize_t move_items(
    int how, const Items* items, Py_ssize_t first, int unit, bint exact
) noexcept nogil:
    # 3D points: 12 or 24 bytes.
    if not exact and (unit == 8 or unit == 16) and 2 * items.width == 3 * unit:
        return visit_all[uint8_t](Action(how, ITSELF, unit, 3 * unit // 2), NULL, items[0], first)
    if not exact and unit == 32 and items.width == CACHE_LINE:
        return visit_all[uint8_t](Action(how, ITSELF, unit, CACHE_LINE), NULL, items[0], first)
    return visit_all[uint8_t](Action(how, ITSELF, unit, unit * exact), NULL, items[0], first)


cdef inline Py_ssize_t combine_items(
    int how, int half, const Items* items, Py_ssize_t first, number* like
) noexcept nogil:
    cdef int size = sizeof(number)
    if items.width == size:
        return visit_all(Action(how, half, size, size), like, items[0], first)
    if number in floating:  # sums of 2 or 3 floats, such as points and colours
        if how == SUM and items.width == 2 * size:
            return visit_all(Action(how, half, size, 2 * size), like, items[0], first)
        if how == SUM and items.width == 3 * size:
            return visit_all(Action(how, half, size, 3 * size), like, items[0], first)
        if how == SUM and items.width == CACHE_LINE:
            return visit_all(Action(how, half, 32, CACHE_LINE), like, items[0], first)
    return visit_all(Action(how, half, 32, 0), like, items[0], first)


cdef inline void add_clamped(
    int64_t* offsets, const int64_t* indices, Py_ssize_t count, Component component
) noexcept nogil:
    cdef int64_t start
    for index in range(count):
        start = (<Unstable*>indices)[index]
        start += component.wrap & start >> 63
        offsets[index] += min(max(start, 0), component.last) * component.stride


cdef inline void add_or_mark(
    int64_t* offsets, const int64_t* indices, Py_ssize_t count, Component component,
    const Py_ssize_t* coordinates, int64_t shift,
) noexcept nogil:
    cdef int64_t start, outside
    for index in range(count):
        start = (<Unstable*>indices)[index] + (
            0 if coordinates == NULL else coordinates[index] + shift
        )
        outside = -<int64_t>(<uint64_t>start > <uint64_t>component.last)
        offsets[index] = (
            offsets[index] + (start & ~outside) * component.stride | outside & INT64_MIN
        )


cdef inline Py_ssize_t first_outside(
    const int64_t* indices, Py_ssize_t count, int64_t low, int64_t high
) noexcept nogil:
    cdef int64_t outside = 0
    for index in range(count):
        outside |= (indices[index] - low) | (high - indices[index])
    for index in range(count if outside < 0 else 0):
        if not low <= indices[index] <= high:
            return index
    return count

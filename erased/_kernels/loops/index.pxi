# The index kernel's inner loops, and the matrix products that BLAS does not serve.

from libc.stdint cimport INT64_MAX, INT64_MIN

from erased._kernels.loops.interface cimport Component, Items
from erased._kernels.platform cimport prefetch

include "combine.pxi"
include "floats.pxi"
include "halves.pxi"
include "items.pxi"


cdef extern from *:
    # Read exactly once, so that another thread's write cannot come between check and use.
    ctypedef int64_t Unstable "volatile int64_t"

cdef enum:
    PREFETCH_BYTES = 512  # of an item; the processor's own prefetcher takes over from there
    WIDE_PRODUCT = 8  # columns that repay a vector loop along them

cdef enum:  # what an unsigned integer stands for
    ITSELF
    FLOAT16
    BFLOAT16
    BOOLEAN


cdef inline void prefetch_item(const char* at, Py_ssize_t width, bint wide) noexcept nogil:
    cdef Py_ssize_t line = CACHE_LINE
    prefetch(at)
    if wide:
        while line < min(width, <Py_ssize_t>PREFETCH_BYTES):
            prefetch(at + line)
            line += CACHE_LINE
        prefetch(at + width - 1)


cdef inline char* reach(const Items* items, Py_ssize_t index, bint wide) noexcept nogil:
    """The operand's item, or NULL if its start is out of bounds."""
    cdef int64_t start = (<Unstable*>items.starts)[index]
    if <size_t>start >= items.bound:
        return NULL
    if items.ahead and index + items.ahead < items.count:  # a prefetch cannot fault
        prefetch_item(
            <char*>(<size_t>items.operand + items.starts[index + items.ahead] * items.stride),
            items.width, wide,
        )
    return items.operand + start * items.stride


cdef inline Py_ssize_t move_items(
    Items items, Py_ssize_t first, bint gathers, int unit, bint exact
) noexcept nogil:
    cdef char* item
    for index in range(first, items.count):
        item = reach(&items, index, unit > 16 or not exact)
        if item == NULL:
            return index
        if gathers:
            copy_item(items.other + items.places[index], item, items.width, unit, exact)
        else:
            copy_item(item, items.other + items.places[index], items.width, unit, exact)
    return items.count


cdef inline number update(int how, int half, number old, number new) noexcept nogil:
    """`half` says which half type a uint16 holds, if any."""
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
    int how, int half, Target run, const number* updates, Py_ssize_t length
) noexcept nogil:
    cdef number* old = <number*>run
    for at in range(length):
        put(old + at, update(how, half, fetch(old + at), fetch(updates + at)))


cdef inline Py_ssize_t update_items(
    int how, int half, Items items, Py_ssize_t first, number* like, int length
) noexcept nogil:
    """`length` is the elements in an item where that is a constant, else 0."""
    cdef char* item
    for index in range(first, items.count):
        item = reach(&items, index, length != 1)
        if item == NULL:
            return index
        if length != 1 and items.ahead and index + items.ahead < items.count:
            prefetch_item(items.other + items.places[index + items.ahead], items.width, True)
        update_run(
            how, half, item, <const number*>(items.other + items.places[index]),
            length if length else items.width // <Py_ssize_t>sizeof(number),
        )
    return items.count


cdef inline Py_ssize_t combine_items(
    int how, int half, const Items* items, Py_ssize_t first, number* like
) noexcept nogil:
    if items.width == sizeof(number):
        return update_items(how, half, items[0], first, like, 1)
    if number in floating:  # points and colours
        if how == SUM and items.width == 2 * sizeof(number):
            return update_items(how, half, items[0], first, like, 2)
        if how == SUM and items.width == 3 * sizeof(number):
            return update_items(how, half, items[0], first, like, 3)
    return update_items(how, half, items[0], first, like, 0)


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
        start = (<Unstable*>indices)[index] + (0 if coordinates == NULL else coordinates[index] + shift)
        outside = -<int64_t>(<uint64_t>start > <uint64_t>component.last)
        offsets[index] = offsets[index] + (start & ~outside) * component.stride | outside & INT64_MIN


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


cdef inline number dot(
    const number* a, Py_ssize_t a_gap, const number* b, Py_ssize_t b_gap, Py_ssize_t count
) noexcept nogil:
    cdef number total = combine(PROD, a[0], b[0])
    for k in range(1, count):
        total = combine(SUM, total, combine(PROD, a[k * a_gap], b[k * b_gap]))
    return total


cdef inline void product_row(
    Target row, const number* a, Py_ssize_t a_gap, const number* b, Py_ssize_t b_gap,
    Py_ssize_t depth, Py_ssize_t columns,
) noexcept nogil:
    """One row of a product, as a sum of b's contiguous rows."""
    cdef number* out = <number*>row
    cdef Py_ssize_t k = 1
    for column in range(columns):
        out[column] = combine(PROD, a[0], b[column])
    while k + 2 <= depth:
        for column in range(columns):
            out[column] = combine(SUM, out[column], dot(a + k * a_gap, a_gap, b + k * b_gap + column, b_gap, 2))
        k += 2
    if k < depth:
        for column in range(columns):
            out[column] = combine(SUM, out[column], combine(PROD, a[k * a_gap], b[k * b_gap + column]))


cdef inline void products(
    char** operands, const Py_ssize_t* extents, const Py_ssize_t* strides, number* like
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(number), rows = extents[1], depth = extents[2], columns = extents[3]
    cdef Py_ssize_t a_gap = strides[4] // size, b_gap = strides[5] // size
    cdef const number* a
    cdef const char* b
    cdef char* out
    cdef number total
    for batch in range(extents[0]):
        b = operands[1] + batch * strides[1]
        for row in range(rows):
            a = <const number*>(operands[0] + batch * strides[0] + row * strides[3])
            out = operands[2] + batch * strides[2] + row * strides[7]
            if columns >= WIDE_PRODUCT and strides[6] == strides[8] == size:
                product_row(out, a, a_gap, <const number*>b, b_gap, depth, columns)
                continue
            for column in range(columns):
                if depth >= 2 * WIDE_PRODUCT and a_gap == b_gap == 1:
                    total = dot(a, 1, <const number*>(b + column * strides[6]), 1, depth)
                else:
                    total = dot(a, a_gap, <const number*>(b + column * strides[6]), b_gap, depth)
                (<number*>(out + column * strides[8]))[0] = total

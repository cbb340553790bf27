# The matrix products that BLAS does not serve.

include "scalars/combine.pxi"

cdef enum:
    WIDE_PRODUCT = 8  # columns that repay a vector loop along them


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
            out[column] = combine(
                SUM, out[column], dot(a + k * a_gap, a_gap, b + k * b_gap + column, b_gap, 2)
            )
        k += 2
    if k < depth:
        for column in range(columns):
            out[column] = combine(
                SUM, out[column], combine(PROD, a[k * a_gap], b[k * b_gap + column])
            )


cdef inline void products(
    char** operands, const Py_ssize_t* extents, const Py_ssize_t* strides, number* like
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(number), rows = extents[1], depth = extents[2]
    cdef Py_ssize_t columns = extents[3]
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

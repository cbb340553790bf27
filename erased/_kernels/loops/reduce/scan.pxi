# Running sums, products and extremes.

from erased._kernels.runtime.loop_types cimport Grid


cdef inline number* element(
    Grid grid, Py_ssize_t row, Py_ssize_t column, number* like
) noexcept nogil:
    return <number*>(grid.data + row * grid.stride + column * grid.step)


cdef inline number advanced(
    int how, number total, Grid out, Grid x, Py_ssize_t row, Py_ssize_t column, number* like
) noexcept nogil:
    total = combine(how, total, fetch(element(x, row, column, like)))
    put(element(out, row, column, like), total)
    return total


cdef inline void scan_row(
    int how, Target out, const number* x, Py_ssize_t columns, number* carry
) noexcept nogil:
    cdef number total
    for column in range(columns):
        total = combine(how, carry[column], x[column])
        (<number*>out)[column] = carry[column] = total


cdef inline void scan(
    int how, Grid out, Grid x, Py_ssize_t rows, Py_ssize_t columns, number* carry, bint fresh
) noexcept nogil:
    cdef Py_ssize_t row, column, size = sizeof(number)
    cdef number a, b, c, d
    if x.step == out.step == size and columns * size >= LANE_BYTES:
        for column in range(columns if fresh else 0):
            (<number*>out.data)[column] = carry[column] = (<number*>x.data)[column]
        for row in range(fresh, rows):
            scan_row(how, out.data + row * out.stride, element(x, row, 0, carry), columns, carry)
        return
    for column in range(columns if fresh else 0):
        element(out, 0, column, carry)[0] = carry[column] = element(x, 0, column, carry)[0]
    for column in range(0, columns - 3, 4):  # four chains hide an addition's latency
        a, b, c, d = carry[column], carry[column + 1], carry[column + 2], carry[column + 3]
        for row in range(fresh, rows):
            a = advanced(how, a, out, x, row, column, carry)
            b = advanced(how, b, out, x, row, column + 1, carry)
            c = advanced(how, c, out, x, row, column + 2, carry)
            d = advanced(how, d, out, x, row, column + 3, carry)
        carry[column], carry[column + 1], carry[column + 2], carry[column + 3] = a, b, c, d
    for column in range(columns & ~3, columns):
        a, row = carry[column], fresh
        # Unrolled, since an integer addition costs less than the loop's overhead.
        while row + 4 <= rows:
            a = advanced(how, a, out, x, row, column, carry)
            a = advanced(how, a, out, x, row + 1, column, carry)
            a = advanced(how, a, out, x, row + 2, column, carry)
            a = advanced(how, a, out, x, row + 3, column, carry)
            row += 4
        for row in range(row, rows):
            a = advanced(how, a, out, x, row, column, carry)
        carry[column] = a

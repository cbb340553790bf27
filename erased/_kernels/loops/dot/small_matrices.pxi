# Products of small matrices that lie end to end. Parameters after `count` are constants.

include "scalars/numbers.pxi"


cdef extern from "simd/floats.h" nogil:
    enum:
        HAS_FMA
    float fmaf(float, float, float)
    double fma(double, double, double)


cdef inline void multiply_small(
    Target out, const floating* a, const floating* b, Py_ssize_t count, int m, int k, int n,
    bint is_shared, bint is_crossed,
) noexcept nogil:
    """Multiply each m x k matrix of `a` by its own k x n one, or by the one that `is_shared`.
    One that `is_crossed` is stored by columns."""
    cdef floating right[16]
    cdef floating left, total
    cdef Py_ssize_t i, row, column, term
    for term in range(k * n if is_shared else 0):
        right[term] = b[term]
    for i in range(count):
        for term in range(0 if is_shared else k * n):
            right[term] = b[i * k * n + (term % n * k + term // n if is_crossed else term)]
        for row in range(m):
            for column in range(n):
                total = 0
                for term in range(k):
                    left = a[(i * m + row) * k + term]
                    if not (is_shared and HAS_FMA):
                        total += left * right[term * n + column]
                    elif floating is float:
                        total = fmaf(left, right[term * n + column], total)
                    else:
                        total = fma(left, right[term * n + column], total)
                (<floating*>out)[(i * m + row) * n + column] = total

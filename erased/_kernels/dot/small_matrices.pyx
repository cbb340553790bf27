"""Products of many float matrices of side 2, 3 or 4 that lie end to end, such as points.

The general kernel would transpose each operand to fill its vectors, which takes longer than the
arithmetic. These loops have every extent as a constant, and give the general kernel's bits.
"""

cimport cython
from libc.string cimport memcpy

from erased._kernels.dot.contraction cimport A, B, C, K, N, Axis, kind_of
from erased._kernels.runtime.loop_types cimport BlockLoop
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.nest cimport ceil_div
from erased._kernels.runtime.product_types cimport QUAD
from erased._kernels.runtime.step cimport OK, Call
from erased._kernels.runtime.view cimport View, locate

cdef enum:
    MAX_SIDE = 4, UNIT = 512, LEAST_COUNT = 32  # the last two count matrices

cdef double BYTE_COST = 0.02  # nanoseconds


cdef Step small_matrices(Contraction product):
    if product.size_of(product.of_kind(K)) > MAX_SIDE or not product.is_of_native_floats():
        return None
    return with_dense_a(product) or with_dense_a(product.swapped())


cdef Step with_dense_a(Contraction product):
    """Match c[i, m, n] = the sum over k of a[i, m, k] * b[i, k, n], where `b` may lack i."""
    cdef Py_ssize_t size = product.itemsize
    cdef Axis outer, m, k, n
    outer = m = k = n = Axis(1, [size, size, size], 0)
    for axis in product.axes[:product.rank]:
        if kind_of(&axis) == K and k.extent == 1:
            k = axis
        elif kind_of(&axis) == N and n.extent == 1:
            n = axis
        elif axis.extent >= LEAST_COUNT and outer.extent == 1:
            outer = axis
        elif axis.strides[<int>C] and not axis.strides[<int>B] and m.extent == 1:
            m = axis
        else:
            return None
    if min(outer.extent, k.extent) == 1:
        return None
    cdef Py_ssize_t a_row = k.extent * size, c_row = n.extent * size
    cdef bint is_shared = not outer.strides[<int>B]
    b_strides = outer.strides[<int>B], k.strides[<int>B], n.strides[<int>B]
    cdef bint is_crossed = n.extent > 1 and b_strides == (k.extent * c_row, size, a_row)
    cdef bint has_dense_b = is_crossed or b_strides == (k.extent * c_row, c_row, size)
    if k.extent == QUAD and not is_shared and (is_crossed or n.extent == 1):
        return None  # `short_product` is quicker
    if not (
        k.strides[<int>A] == n.strides[<int>C] == size
        and outer.strides[<int>A] == m.extent * a_row and outer.strides[<int>C] == m.extent * c_row
        and (m.extent == 1 or (m.strides[<int>A] == a_row and m.strides[<int>C] == c_row))
        and m.extent == (1 if is_shared else k.extent) and n.extent in (1, k.extent)
        and (not product.is_tiny() if is_shared else has_dense_b)
    ):
        return None
    cdef SmallMatricesStep step = SmallMatricesStep.__new__(SmallMatricesStep)
    kind = "shared" if is_shared else "crossed" if is_crossed else "paired"
    step.name = f"small {kind} {m.extent} {k.extent} {n.extent} {product.loop_dtype}"
    step.loop = <BlockLoop>find_loop(step.name)
    step.a, step.b, step.c = product.views
    step.outer, step.k, step.n, step.units = outer, k, n, ceil_div(outer.extent, UNIT)
    step.cost = BYTE_COST * size * (product.size(A) + product.size(B) + product.size(C))
    return step


@cython.final
cdef class SmallMatricesStep(Step):
    cdef View a, b, c
    cdef Axis outer, k, n
    cdef BlockLoop loop
    cdef str name

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef Py_ssize_t start = first * UNIT, size = self.c.itemsize, k, n
        cdef const char* b = locate(self.b, call.buffers) + start * self.outer.strides[<int>B]
        cdef double shared[MAX_SIDE * MAX_SIDE]
        if not self.outer.strides[<int>B]:  # one matrix, at any strides
            for k in range(self.k.extent):
                for n in range(self.n.extent):
                    memcpy(
                        <char*>shared + (k * self.n.extent + n) * size,
                        b + k * self.k.strides[<int>B] + n * self.n.strides[<int>B], size,
                    )
            b = <const char*>shared
        self.loop(
            locate(self.c, call.buffers) + start * self.outer.strides[<int>C],
            locate(self.a, call.buffers) + start * self.outer.strides[<int>A], b, NULL,
            min(stop * UNIT, self.outer.extent) - start, NULL,
        )
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return 0

    def summation_order(self):
        return not self.outer.strides[<int>B], [(self.k.extent, self.k.extent)]

    def describe(self):
        return f"dot [{self.name}]: loops {self.outer.extent}"

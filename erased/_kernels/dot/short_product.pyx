"""Float products with a short K and another short side, in vectors of four lanes.

The general kernel would pack an operand to fill its vectors, which takes longer than the
arithmetic. These loops read both factors where they lie, and add the terms in order without FMA.
"""

cimport cython

from erased._kernels.dot.contraction cimport C, K, M, N, kind_of
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.product_types cimport (
    K_AXIS, M_AXIS, MAX_SHORT_K, N_AXIS, OUTER_AXIS, QUAD, STAMPED_K, Offsets, ShortLoop,
    ShortProduct,
)
from erased._kernels.runtime.step cimport OK, Call
from erased._kernels.runtime.view cimport View, locate

cdef enum:
    UNIT_TERMS = 8192  # the products in a unit of work, whose operands stay in L1
    LEAST_EXTENT = 32  # of the longest axis
    LONG_ROW_BYTES = 96  # the matrix kernel is quicker at a tall matrix of such rows times a vector

cdef double TERM_COST = 0.1  # nanoseconds


cdef Step short_product(Contraction product):
    if product.rank > 4 or not product.is_of_native_floats():
        return None
    return along_m(product) or along_m(product.swapped())


cdef bint repays(const ShortProduct* shape, Py_ssize_t size, bint transposes) noexcept:
    """Return whether the other kernels, which use whole vectors, would be slower."""
    cdef Py_ssize_t m = shape.extents[M_AXIS], n = shape.extents[N_AXIS], k = shape.extents[K_AXIS]
    if not transposes:
        return m < 2 * QUAD and (n == 1 or k <= STAMPED_K)
    if n > 1:
        return k <= STAMPED_K and (m < 2 * QUAD or n <= 2 * QUAD)
    return k * size < LONG_ROW_BYTES or m <= MAX_SHORT_K


cdef Step along_m(Contraction product):
    cdef ShortProduct shape
    cdef Py_ssize_t size = product.itemsize
    cdef int place, longest = OUTER_AXIS
    for place in range(4):
        shape.extents[place], shape.strides[place] = 1, Offsets(0, 0, 0)
    for axis in product.axes[:product.rank]:
        kind = kind_of(&axis)
        place = (
            K_AXIS if kind == K else M_AXIS if kind == M and axis.strides[<int>C] == size
            else N_AXIS if kind == N and shape.extents[N_AXIS] == 1 else OUTER_AXIS
        )
        if shape.extents[place] > 1:
            return None
        shape.extents[place] = axis.extent
        shape.strides[place] = Offsets(axis.strides[0], axis.strides[1], axis.strides[2])
        if axis.extent > shape.extents[longest]:
            longest = place
    cdef bint transposes = shape.strides[M_AXIS].a != size
    cdef Py_ssize_t k = shape.extents[K_AXIS]
    if (
        not 1 < k <= MAX_SHORT_K or shape.extents[M_AXIS] < QUAD
        or shape.extents[longest] < LEAST_EXTENT
        or (transposes and (k < QUAD or shape.strides[K_AXIS].a != size))
        or not repays(&shape, size, transposes)
    ):
        return None
    cdef ShortProductStep step = ShortProductStep.__new__(ShortProductStep)
    step.name = f"short {'transposing' if transposes else 'direct'} {product.loop_dtype}"
    step.loop, step.shape, step.longest = <ShortLoop>find_loop(step.name), shape, longest
    step.a, step.b, step.c = product.views
    cdef Py_ssize_t each = k * product.size(C) // shape.extents[longest]
    step.unit = max(1, UNIT_TERMS // (each * QUAD)) * QUAD
    step.units = max(1, shape.extents[longest] // step.unit)
    step.cost = TERM_COST * k * product.size(C)
    return step


@cython.final
cdef class ShortProductStep(Step):
    """A unit is a part of the longest axis. The last takes what is left over too."""

    cdef View a, b, c
    cdef ShortProduct shape
    cdef ShortLoop loop
    cdef int longest
    cdef Py_ssize_t unit
    cdef str name

    cdef int work(
        self, Call* call, Py_ssize_t first, Py_ssize_t stop, char* workspace
    ) noexcept nogil:
        cdef ShortProduct part = self.shape
        cdef Offsets strides = part.strides[self.longest]
        cdef Py_ssize_t unit, start
        for unit in range(first, stop):
            start = unit * self.unit
            part.extents[self.longest] = (
                self.unit if unit + 1 < self.units else self.shape.extents[self.longest] - start
            )
            self.loop(
                locate(self.c, call.buffers) + start * strides.c,
                locate(self.a, call.buffers) + start * strides.a,
                locate(self.b, call.buffers) + start * strides.b, &part,
            )
        return OK

    cdef Py_ssize_t workspace_bytes(self) noexcept:
        return 0

    def summation_order(self):
        return False, [(self.shape.extents[K_AXIS], self.shape.extents[K_AXIS])]

    def describe(self):
        loops = "x".join([str(n) for n in self.shape.extents if n > 1])
        return f"dot [{self.name}]: loops {loops}"

cimport cython

from erased._kernels.runtime.nest cimport MAX_AXES
from erased._kernels.runtime.view cimport View

cdef enum:  # the factors and the result
    A, B, C

cdef enum Kind:  # of an axis
    BATCH, N, K, M

cdef struct Axis:
    Py_ssize_t extent
    Py_ssize_t strides[3]
    int label  # of the innermost of the given axes that it is made of; or 0, if it is a part of one

# Some of a product's axes, by their places in its list.
cdef struct Places:
    int count
    signed char at[MAX_AXES]


@cython.final
@cython.no_gc
cdef class Contraction:
    cdef readonly tuple views  # they give only the places and dtypes of a, b and c
    cdef readonly tuple conj  # whether to conjugate each factor
    cdef str loop_dtype
    cdef Py_ssize_t itemsize  # of the loop's items
    cdef int rank
    cdef Axis axes[MAX_AXES]

    cdef Contraction on(self, tuple views)
    cdef void append(self, Py_ssize_t extent, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c) noexcept
    cdef Contraction swapped(self)
    cdef void merge(self) noexcept
    cdef Places of_kind(self, Kind kind, bint others=*) noexcept
    cdef Places in_order_of(self, int operand, Places places) noexcept
    cdef double size_of(self, Places places) noexcept
    cdef Py_ssize_t size(self, int operand) noexcept
    cdef Py_ssize_t run_length(self, Places places, int operand, Py_ssize_t itemsize) noexcept
    cdef bint is_tiny(self) noexcept
    cdef bint is_of_native_floats(self) except -1
    cdef View view(self, int operand, Places places)

    cdef inline Py_ssize_t width(self, int operand) noexcept:
        return (<View>self.views[operand]).itemsize


# Returns the product of three views, whose axes have these labels, with its axes merged.
cdef Contraction new_contraction(tuple views, tuple labels, tuple conj)


cdef inline Kind kind_of(const Axis* axis) noexcept:
    """A factor lacks an axis along which it only broadcasts, so the kind follows the strides."""
    return K if not axis.strides[2] else M if not axis.strides[1] else (
        BATCH if axis.strides[0] else N
    )


cdef inline Places first_places(int count) noexcept:
    cdef Places places
    places.count = 0
    for place in range(count):
        add(&places, place)
    return places


cdef inline void add(Places* places, int place) noexcept:
    places.at[places.count] = place
    places.count += 1


cdef inline bint has(const Places* places, int place) noexcept:
    for index in range(places.count):
        if places.at[index] == place:
            return True
    return False

"""A contraction as one list of axes, each with its strides in both factors and in the result."""

cimport cython
from libc.stdlib cimport llabs

import functools

from erased.dtypes import dtype_named, name_of
from erased.errors import LayoutError
from erased.op_table import signless_dtype, working_dtype

cdef enum:
    TINY_PRODUCTS = 64  # multiplications in one matrix product
    SPARE_AXES = 3  # that splitting K, or M into panels, may add


@functools.cache
def loop_type(dtype):
    """Return the loop's dtype and itemsize. Bytes multiply as shorts, whose low byte is equal."""
    name = signless_dtype(working_dtype(name_of(dtype)))
    name = "uint16" if name == "uint8" else name
    return name, dtype_named(name).itemsize


cdef Contraction new_contraction(tuple views, tuple labels, tuple conj):
    cdef Contraction product = Contraction.__new__(Contraction)
    cdef dict places = {}
    cdef View view
    cdef int operand, place
    product.views, product.conj = views, conj
    product.loop_dtype, product.itemsize = loop_type((<View>views[C]).dtype)
    for operand, view in enumerate(views):
        for axis, label in enumerate(<tuple>labels[operand]):
            if view.shape[axis] != 1:
                place = places.setdefault(label, len(places))
                if place == MAX_AXES - SPARE_AXES:
                    raise LayoutError(f"a product needs at most {place} axes longer than 1")
                product.axes[place].extent, product.axes[place].label = view.shape[axis], label
                product.axes[place].strides[operand] = view.strides[axis]
    product.rank = len(places)
    product.merge()
    return product


cdef bint sorts_before(const Axis* axis, const Axis* other) noexcept:
    if kind_of(axis) != kind_of(other):
        return kind_of(axis) < kind_of(other)
    for operand in range(3):
        if llabs(axis.strides[operand]) != llabs(other.strides[operand]):
            return llabs(axis.strides[operand]) < llabs(other.strides[operand])
    return False


cdef inline size_t distance(Py_ssize_t stride) noexcept:
    return <size_t>llabs(stride) - 1  # so that zero sorts last


@cython.final
@cython.no_gc
cdef class Contraction:
    """The loops of a product."""

    cdef Contraction on(self, tuple views):
        """Return a product of the same types on other views, with no axes yet."""
        cdef Contraction other = Contraction.__new__(Contraction)
        other.views, other.conj = views, self.conj
        other.loop_dtype, other.itemsize = self.loop_dtype, self.itemsize
        return other

    cdef void append(self, Py_ssize_t extent, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c) noexcept:
        """Add an axis with these strides, unless its extent is 1."""
        cdef Axis* axis = &self.axes[self.rank]
        axis.extent, axis.strides[0], axis.strides[1], axis.strides[2] = extent, a, b, c
        self.rank += extent > 1

    cdef Contraction swapped(self):
        """Return the same product, with its factors in the other order."""
        cdef Contraction other = self.on((self.views[B], self.views[A], self.views[C]))
        other.conj = self.conj[B], self.conj[A]
        for axis in self.axes[:self.rank]:
            other.append(axis.extent, axis.strides[1], axis.strides[0], axis.strides[2])
        return other

    cdef void merge(self) noexcept:
        """Sort the axes, and merge those that are one evenly spaced axis in a, b and c."""
        cdef int place, last = 0
        cdef Axis* axes = self.axes
        for place in range(1, self.rank):
            while place and sorts_before(&axes[place], &axes[place - 1]):
                axes[place], axes[place - 1] = axes[place - 1], axes[place]
                place -= 1
        for place in range(1, self.rank):
            for operand in range(3):
                if axes[place].strides[operand] != axes[last].strides[operand] * axes[last].extent:
                    last += 1
                    axes[last] = axes[place]
                    break
            else:
                axes[last].extent *= axes[place].extent
        self.rank = min(self.rank, last + 1)

    cdef Places of_kind(self, Kind kind, bint others=False) noexcept:
        """Return the axes of one kind, or all the `others`."""
        cdef Places places = first_places(0)
        for place in range(self.rank):
            if (kind_of(&self.axes[place]) == kind) != others:
                add(&places, place)
        return places

    cdef Places in_order_of(self, int operand, Places places) noexcept:
        """Sort axes by an operand's strides, innermost first. Those that it lacks come last."""
        cdef int index
        cdef signed char* at = places.at
        for index in range(1, places.count):
            while index and (
                distance(self.axes[at[index]].strides[operand])
                < distance(self.axes[at[index - 1]].strides[operand])
            ):
                at[index], at[index - 1] = at[index - 1], at[index]
                index -= 1
        return places

    cdef double size_of(self, Places places) noexcept:
        """Return the product of some axes' extents, which may not fit an integer."""
        cdef double size = 1
        for place in places.at[:places.count]:
            size *= self.axes[place].extent
        return size

    cdef Py_ssize_t size(self, int operand) noexcept:
        """Return how many distinct elements an operand has."""
        cdef Py_ssize_t size = 1
        for axis in self.axes[:self.rank]:
            size *= axis.extent if axis.strides[operand] else 1
        return size

    cdef Py_ssize_t run_length(self, Places places, int operand, Py_ssize_t itemsize) noexcept:
        """Return how many elements of an operand follow each other along the first of `places`."""
        cdef Py_ssize_t length = 1
        for place in places.at[:places.count]:
            if self.axes[place].strides[operand] != length * itemsize:
                break
            length *= self.axes[place].extent
        return length

    cdef bint is_tiny(self) noexcept:
        """Return whether each matrix product is so small that it keeps its bits at any SIMD level.
        """
        return self.size_of(self.of_kind(BATCH, True)) <= TINY_PRODUCTS

    cdef bint is_of_native_floats(self) except -1:
        """Return whether all three operands are float32, or all are float64."""
        return self.loop_dtype[0] == "f" and all([
            (<View>view).dtype.kind == "f" and (<View>view).itemsize == self.itemsize
            for view in self.views
        ])

    cdef View view(self, int operand, Places places):
        """Return the view of an operand along these axes, outermost first."""
        return (<View>self.views[operand]).restrided(
            tuple([self.axes[place].extent for place in places.at[:places.count]]),
            tuple([self.axes[place].strides[operand] for place in places.at[:places.count]]),
        )

"""Views: where an array lies among the numbered buffers of a call."""

cimport cython
cimport numpy as cnp

from erased._kernels.runtime.extent cimport value_of

cnp.import_array()

ARENA_BUFFER, FIRST_OPERAND_BUFFER = ARENA, FIRST_OPERAND


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class View:
    """An array at a byte offset in one of a call's buffers. Strides count bytes."""

    cdef View at(self, tuple shape, tuple strides, offset):
        """Return a view of the same buffer and dtype."""
        cdef View view = View.__new__(View)
        view.buffer, view.offset, view.c_offset = self.buffer, offset, value_of(offset)
        view.dtype, view.itemsize, view.reach = self.dtype, self.itemsize, self.reach
        view.shape, view.strides, view.owner, view.size = shape, strides, self.owner, 1
        for extent in shape:
            view.size *= extent
        return view

    cpdef View restrided(self, tuple shape, tuple strides, shift=0):
        """Return another view of the same memory, which starts `shift` bytes later."""
        return self.at(shape, strides, self.offset + shift)

    cpdef View sliced(self, int axis, start, count, step=1):
        """Return `count` elements along `axis`, `step` apart."""
        cdef list shape = list(self.shape), strides = list(self.strides)
        stride = strides[axis]
        shape[axis], strides[axis] = count, stride * step if count > 1 else 0
        return self.restrided(tuple(shape), tuple(strides), start * stride if count else 0)

    cpdef View broadcast(self, tuple shape):
        """Return this view, repeated to `shape` by NumPy's rule."""
        if shape == self.shape:
            return self
        cdef list strides = [0] * (len(shape) - len(self.shape))
        for axis in range(len(self.shape)):
            strides.append(0 if self.shape[axis] == 1 else self.strides[axis])
        return self.restrided(shape, tuple(strides))

    def picked(self, axes):
        """Keep `axes`, in that order, at index 0 of the others. None adds an axis of extent 1."""
        return self.restrided(
            tuple([1 if axis is None else self.shape[axis] for axis in axes]),
            tuple([0 if axis is None else self.strides[axis] for axis in axes]),
        )

    def mapped(self, tuple shape, tuple offset, tuple matrix):
        """Return the view that an `IndexMap` with these fields makes of this one."""
        cdef list strides = [0] * len(shape)
        cdef object shift = 0
        for n in range(len(offset) if 0 not in shape else 0):
            stride = self.strides[n]
            shift += offset[n] * stride
            for axis, factor in enumerate(<tuple>matrix[n]):
                strides[axis] += factor * stride
        return self.restrided(shape, tuple(strides), shift)

    def moved(self, int buffer, offset):
        """Return a view of the same shape and strides, in another place."""
        cdef View view = self.at(self.shape, self.strides, offset)
        view.buffer = buffer
        return view

    def retyped(self, cnp.dtype dtype):
        """Return the same addresses, read as `dtype`."""
        cdef View view = self.restrided(self.shape, self.strides)
        view.dtype, view.itemsize = dtype, cnp.PyDataType_ELSIZE(dtype)
        return view

    cpdef object span(self, int first_axis=0):
        """Return the bytes from the lowest element to past the highest, from `first_axis` on."""
        cdef object span = self.itemsize
        for axis in range(first_axis, len(self.shape)):
            span += (self.shape[axis] - 1) * abs(self.strides[axis])
        return span

    def is_same(self, View other):
        """Return whether two views have the same elements, in the same places."""
        return (self.buffer, self.offset, self.shape, self.strides, self.dtype) == (
            other.buffer, other.offset, other.shape, other.strides, other.dtype
        )

    def is_dense(self):
        """Return whether the elements fill a run of memory, in some order of ascending axes."""
        cdef object expected = self.itemsize
        for stride, extent in sorted(zip(self.strides, self.shape)):
            if extent > 1 and stride != expected:
                return False
            expected *= extent
        return True

    def __repr__(self):
        place = "constant" if self.buffer == CONSTANTS else f"#{self.buffer}+{self.offset}"
        return f"{place}:{self.dtype}{list(self.shape)}/{list(self.strides)}"

"""The memory for a plan's temporaries."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.string cimport memmove

from erased._kernels.python.layout cimport Layout, view_of
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport round_up
from erased._kernels.runtime.view cimport ARENA

from erased._kernels.python.recorder import late_integer

cdef enum:
    SEARCHED_GAPS = 32  # bounds the time to allocate, so that compiling stays linear

cdef struct Gap:
    Py_ssize_t start
    Py_ssize_t end


@cython.final
cdef class Arena:
    """First-fit allocation of byte ranges. Its state follows the extents, so while planning may be
    recorded, it is made and used by late calls."""

    cdef Py_ssize_t top, most, gap_count, capacity
    cdef Gap* gaps  # below the top, in order, never touching
    cdef readonly list borrowed

    def __cinit__(self):
        self.borrowed = []

    def __dealloc__(self):
        PyMem_Free(self.gaps)

    def __call__(self, Layout layout):
        """Return scratch that lasts until the next `repay`."""
        return view_of(layout, ARENA, late_integer(Arena.borrow, self, layout.span))

    def size(self):
        """Return the most bytes that were ever in use."""
        return self.most

    cdef int replace(self, Py_ssize_t first, Py_ssize_t stop, Gap gap) except -1:
        """Put one gap, unless it is empty, in the place of those from `first` to `stop`."""
        cdef Py_ssize_t after = first + (gap.start < gap.end)
        cdef void* larger
        if self.gap_count == self.capacity:
            if (larger := PyMem_Realloc(self.gaps, (2 * self.capacity + 8) * sizeof(Gap))) == NULL:
                raise MemoryError
            self.gaps, self.capacity = <Gap*>larger, 2 * self.capacity + 8
        memmove(self.gaps + after, self.gaps + stop, (self.gap_count - stop) * sizeof(Gap))
        self.gap_count += after - stop
        if after > first:
            self.gaps[first] = gap
        return 0

    cpdef Py_ssize_t allocate(self, Py_ssize_t size) except -1:
        """Return the start of an aligned range of `size` bytes."""
        cdef Gap gap
        if size > PY_SSIZE_T_MAX - CACHE_LINE - self.top:
            raise OverflowError("a plan's temporaries overflow 64-bit offsets")
        size = round_up(size, CACHE_LINE)
        for index in range(min(self.gap_count, <int>SEARCHED_GAPS)):
            gap = self.gaps[index]
            if gap.end - gap.start >= size:
                self.replace(index, index + 1, Gap(gap.start + size, gap.end))
                return gap.start
        self.top += size
        self.most = max(self.most, self.top)
        return self.top - size

    cpdef free(self, Py_ssize_t start, Py_ssize_t size):
        """Give back what `allocate` returned."""
        cdef Gap gap = Gap(start, start + round_up(size, CACHE_LINE))
        cdef Py_ssize_t first = 0, stop = self.gap_count, middle
        if not size:
            return
        while first < stop:
            middle = (first + stop) // 2
            first, stop = (middle + 1, stop) if self.gaps[middle].start < start else (first, middle)
        if stop < self.gap_count and self.gaps[stop].start == gap.end:
            gap.end, stop = self.gaps[stop].end, stop + 1
        if first and self.gaps[first - 1].end == start:
            gap.start, first = self.gaps[first - 1].start, first - 1
        if gap.end == self.top:
            self.top = gap.end = gap.start
        self.replace(first, stop, gap)

    def borrow(self, size):
        """Allocate until the next `repay`."""
        start = self.allocate(size)
        self.borrowed.append((start, size))
        return start

    def repay(self):
        """Free all that was borrowed."""
        while self.borrowed:
            start, size = self.borrowed.pop()
            self.free(start, size)

cimport cython
cimport numpy as cnp

from erased._kernels.lazy.segment cimport Node, Recipe


@cython.final
@cython.no_gc
cdef class Memory:
    cdef Tape tape
    cdef Node node  # its value, until that is computed
    cdef cnp.ndarray whole  # a ghost until then
    cdef cnp.ndarray ghost  # kept, since another thread may be looking at it
    cdef Py_ssize_t loans
    cdef Py_ssize_t segment  # the last that read or wrote it


cdef class Tape:
    cdef list nodes, loads, stores  # changed in place, and under the lock
    cdef dict sites
    cdef Py_ssize_t last_site, segment
    cdef Py_ssize_t inner_end  # the last site of a loop that has come round in this segment
    cdef Py_ssize_t held_bytes, awaited_bytes  # that only the tape holds, and that are to come
    cdef Py_ssize_t least_elements
    cdef bint has_passes
    cdef int depth  # of rules that are running
    cdef int limit
    cdef object lock
    cdef unsigned long thread  # the one that may record, if any
    cdef readonly object ctx
    cdef readonly Py_ssize_t changes  # counts what may have been writes
    cdef public double gain, credit
    cdef public bint is_open, explains

    cdef bint is_mine(self) noexcept
    cdef bint is_worth(self, double elements) noexcept
    cdef void count_plain(self, double elements) noexcept
    cdef void count_change(self) noexcept
    cdef int note(self, function) except -1
    cdef bint can_read(self, cnp.ndarray array) except -1
    cdef bint can_write(self, cnp.ndarray array) except -1
    cdef int visit(self) except -1
    cdef int make_room_for(self, cnp.ndarray array) except -1
    cdef Node load(self, cnp.ndarray array, str role)
    cdef Node load_from(self, Memory memory, cnp.ndarray array)
    cdef Node view(self, Node base, cnp.ndarray whole, cnp.ndarray array)
    cdef Memory apply(self, Recipe recipe, tuple args)
    cdef int store(self, Memory memory, cnp.ndarray array, Node value) except -1
    cdef int compute(self, Memory memory) except -1
    cdef int compute_without(self, Memory scalar, Memory operand) except -1
    cpdef int flush(self, reason) except -1
    cdef int run(self, list wanted, list stores, bint is_all, reason) except -1
    cdef Node add(self, Recipe recipe, tuple args, cnp.ndarray array)


cdef Memory new_memory(Tape tape, cnp.ndarray whole)
cdef void await_value(Memory memory, Node node) noexcept

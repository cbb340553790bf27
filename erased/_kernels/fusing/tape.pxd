cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject

from erased._kernels.fusing.finalizers cimport Finalizers
from erased._kernels.fusing.geometry cimport ByteRange
from erased._kernels.fusing.guard cimport Guard
from erased._kernels.fusing.segment cimport Node, Recipe, Segment


@cython.final
@cython.no_gc
cdef class Buffer:
    cdef object owner  # an ndarray or a NumPy scalar; this is the tape's only reference to it
    cdef Node value  # the pending value, or None once the buffer is filled
    cdef Node mask  # for a selection, the load of the mask that picks elements of `value`
    cdef cnp.ndarray layout
    cdef ByteRange span
    cdef bint is_new  # allocated since foreign code last ran, so no other thread can reach it
    cdef bint is_read, was_spared  # a pending load reads it; `compute` has left it pending once


@cython.final
@cython.no_gc
cdef class Store:
    cdef Buffer buffer
    cdef cnp.ndarray dest
    cdef Node value


@cython.final
@cython.no_gc
cdef class Tape:
    cdef list nodes, loads, stores, buffers
    cdef Py_ssize_t epoch  # the number of flushes so far
    # The peak bytes that plain NumPy would have held since the last flush.
    cdef Py_ssize_t plain_peak
    cdef Py_ssize_t scratch  # bytes of the largest dead array that the work will still store
    cdef bint has_passes  # some pending recipe needs its own pass over memory
    cdef int limit  # the most threads to use
    cdef Guard guard  # None except in a trial run
    cdef Finalizers finalizers
    cdef object observer

    # See `thread.pyx`.
    cdef int pauses, is_quiet
    cdef object recorder  # what `warning_recorder()` returned when the call began
    cdef PyObject* unborn  # an object whose `__init__` is running, and that nothing else can reach
    cdef object rest  # the iterator of a loop that has just stopped fusing

    # See `ledger.pyx`.
    cdef Py_ssize_t steps, steps_at_last_op, new_recipes, code_bytes, least_inexact
    cdef double gain
    cdef double repeats  # the product of the trips that the running loops are known to make
    cdef double binding  # what new layouts have cost. This alone depends on earlier calls
    cdef bint is_inexact, checks
    cdef set seen, sizes
    cdef dict idle_calls

    cdef Buffer buffer_of(self, PyObject* owner)
    cdef Buffer pending(self, value)
    cdef Store store_to(self, cnp.ndarray array)
    cdef bint is_read_in_parts(self, cnp.ndarray dest) except -1
    cdef bint is_stored_to(self, cnp.ndarray array) except -1

    cdef int prepare_load(self, value) except -1
    cdef int prepare_store(self, cnp.ndarray dest) except -1
    cdef int prepare_result(self, Py_ssize_t ours, Py_ssize_t numpys) except -1
    cdef Node add(self, Recipe recipe, tuple args, cnp.ndarray array)
    cdef Node load(self, value)
    cdef Buffer await_value(self, owner, cnp.ndarray layout, Node value)
    cdef int store(self, cnp.ndarray dest, Node value) except -1

    cdef int settle(self, value) except -1
    cdef int settle_for_write(self, cnp.ndarray dest) except -1
    cpdef int flush(self, reason) except -1
    cdef Segment everything(self)

    cdef Py_ssize_t new_bytes(self) noexcept
    cdef int make_room(self, Py_ssize_t nbytes) except -1
    cdef int count_new(self, value) except -1
    cdef Buffer hold(self, owner)
    cdef Py_ssize_t sweep(self) except -1
    cdef int compute(self, Buffer wanted) except -1
    cdef int compute_selection(self, Buffer buffer) except -1
    cdef int run(self, Segment segment, reason) except -1


cdef Tape new_tape(int limit)

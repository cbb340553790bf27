from cpython.ref cimport PyObject

from erased._kernels.python.cache cimport PlanCache
from erased._kernels.runtime.operands cimport Expected, Span
from erased._kernels.runtime.step_list cimport StepList


cdef class Plan(StepList):
    cdef readonly tuple _arguments  # the constructor's: positional, and by name
    cdef readonly str _name
    cdef tuple layouts  # of every operand
    cdef object operand_memory  # backs `operands`, and the shapes and strides that those point to
    cdef bint in_place
    # A plan with free extents has no steps, but makes a plan for each call's layouts.
    cdef PlanCache bindings
    cdef object build
    cdef bint watches  # whether a run pauses now and then to handle signals

    # Check the operands and run. `dest` is an array, a tuple of them, or None to allocate. Return
    # the destination or destinations.
    cdef object replay(self, dest, tuple inputs, int limit)
    cdef object replay_from(self, dest, PyObject** inputs, Py_ssize_t given, int limit)

    cdef object replay_bound(self, dest, PyObject** inputs, int limit)
    cdef Plan bound_to(self, dest, list inputs)
    cdef int expect(self, dict inplace, bint twins) except -1
    cdef object as_operand(self, int position, operand)
    cdef object allocate(self, int position, PyObject** inputs)
    cdef object allocate_all(self, PyObject** inputs)
    cdef inline PyObject* operand(self, int position, dest, PyObject** inputs) noexcept
    cdef inline int check(self, int position, array, char** addresses) except -1
    cdef int check_overlap(self, PyObject** arrays, char** addresses, Span* spans) except -1
    cdef object overlap(self, int dest, int other)
    cdef int refuse(self, int position, array, int verdict) except -1
    cdef int launch(self, char** buffers, int limit) except -1
    cdef object as_dests(self, dest)
    cdef str where(self, int position)

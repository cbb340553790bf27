cimport cython
cimport numpy as cnp


@cython.final
cdef class Read:
    cdef int source, check
    cdef Py_ssize_t holder, peer, length
    cdef object key, expected


@cython.final
cdef class Guard:
    cdef list reads, values
    cdef dict slots
    cdef set done
    cdef list checked  # the nodes that can fail on their data, which the plan must not drop
    cdef object refusal
    cdef bint folds  # NumPy does small work on constants at once, so that its values can be read
    cdef bint could_fold  # such work has been put off instead

    cdef int refuse(self, reason) except -1
    cdef Py_ssize_t slot_of(self, value) noexcept
    cdef bint has_address_of(self, value) noexcept
    cdef object note(self, int source, Py_ssize_t holder, key, value, bint varies)
    cdef int note_parts(self, Py_ssize_t slot, value) except -1
    cdef object argument(self, Py_ssize_t position, value, bint varies)
    cdef int enter(self, function) except -1
    cdef int note_class_attribute(self, holder, name) except -1
    cdef object attribute(self, holder, name, value)
    cdef object computed(self, function, tuple operands, value)
    cdef int pin(self, value) except -1
    cdef bint can_vary(self, cnp.ndarray array) except -1
    cdef int use_values(self, cnp.ndarray array) except -1


# Repeat `reads` for this call. Return their values, or None if one fails its check.
cdef list reread(list reads, function, tuple arguments)

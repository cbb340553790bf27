cimport cython

cdef enum Opcode:  # of a node, whose two arguments are the numbers of earlier nodes
    ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, LEAST, MOST
    LESS, EQUAL  # guards
    CONSTANT, VARIABLE, CALL  # whose first argument is a value, or a variable's or a call's number


cdef class Recording:
    cdef readonly list nodes  # each (opcode, argument, argument)
    cdef readonly bint has_samples  # so its values are no array's, and may be of any size
    cdef object values  # of the nodes in this run; an array of 64-bit integers, unless samples
    cdef dict numbers  # of the nodes
    cdef public dict guards  # the outcome of each comparison, by its node's number
    cdef public dict assumed  # the outcomes to give to some comparisons, whatever their values
    cdef public object last_guard
    cdef public bint is_open
    cdef int variable_count

    cdef int node(self, Opcode opcode, first, second, value) except -1
    cdef Extent extent(self, int node)


@cython.final
@cython.no_gc
cdef class Extent:
    cdef readonly Recording recording
    cdef readonly int node
    cdef readonly object value


cdef inline bint is_sample(number) noexcept:
    return type(number) is Extent and (<Extent>number).recording.has_samples


cdef inline Py_ssize_t value_of(number) except? -1:
    """Return an integer's or an extent's value, and record no guard."""
    return (<Extent>number).value if type(number) is Extent else number

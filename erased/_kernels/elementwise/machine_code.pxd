cimport cython

from erased._kernels.runtime.loop_types cimport More
from erased._kernels.runtime.processor cimport EmittedLoop

cdef enum:
    START, PITCH, POINTER, OPERAND_WORDS  # the words that emitted code has for each operand


@cython.final
cdef class Code:
    cdef void* pages
    cdef size_t length
    cdef object __weakref__


@cython.final
@cython.no_gc
cdef class LoadedLoop:
    cdef Code code
    cdef bytearray memory
    cdef const char* constants
    cdef Py_ssize_t[::1] slots  # of its outputs and then its inputs, among a program's
    cdef Py_ssize_t width, scratch_bytes, lookahead_step
    cdef int lookaheads
    cdef bint in_place

    # Runs on rows of at least `width` elements. For several rows, the caller has set the pitches.
    # Returns whether the results are wrong, because an argument needed a block loop.
    cdef bint run(self, const More* more, Py_ssize_t rows, Py_ssize_t count) noexcept nogil


# Returns the kernel for an emitted `Loop`, or None if the system refuses executable memory.
cdef LoadedLoop new_kernel(loop, options, Py_ssize_t lookahead_step, slots)

# A block loop, whose operand `a` is a kernel.
cdef int run_as_block_loop(
    char* out, const char* a, const char* b, const char* c, Py_ssize_t count, const More* more
) noexcept nogil


cdef inline Py_ssize_t* words_of(const More* more, Py_ssize_t operand) noexcept nogil:
    return <Py_ssize_t*>more.scratch + 1 + OPERAND_WORDS * operand

from libc.stdint cimport uint32_t

from erased cimport ErasedDType, ErasedPlan, ErasedTensor


cdef extern from *:
    """
    #include <stdio.h>
    #define WRITE(message, ...) snprintf(message, ERASED_MESSAGE_BYTES, __VA_ARGS__)
    #define refuse(status, message, ...) ((message) ? WRITE(message, __VA_ARGS__) : 0, status)
    """
    int refuse(int status, char* message, const char* text, ...) nogil


cdef int set_tag(ErasedDType* tag, dtype) except -1

# Checks a call's version, and that it has as many operands as the plan. Returns a status.
cdef int check_call(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int output_count,
    const ErasedTensor* inputs, int input_count, char* message,
) noexcept nogil

# Returns a capsule of `exported`, which keeps its `owner` alive.
cdef object capsule_around(ErasedPlan* exported, owner)

# The types that loops compute on.

from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)

from erased._kernels.runtime.loop_types cimport More, Target

# Plain structs: C's complex multiply would call a library function to repair infinities.
cdef struct Complex64:
    float re
    float im

cdef struct Complex128:
    double re
    double im

ctypedef fused floating:
    float
    double

ctypedef fused complexes:
    Complex64
    Complex128

ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused ordered:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

# Conversions between dtypes, and the checks that come before a write.

from erased._kernels.step cimport BAD_VALUE, NEGATIVE_EXPONENT, OK, ZERO_DIVISOR

include "combine.pxi"
include "floats.pxi"


cdef extern from "floats.h" nogil:
    Py_ssize_t widen_halves(float* out, const uint16_t* x, Py_ssize_t count)
    Py_ssize_t narrow_halves(uint16_t* out, const float* x, Py_ssize_t count)

cdef enum:
    FLOAT_INFINITY = 0x7F800000
    HALF_INFINITY = 0x7C00
    HALF_SIGN = 0x8000
    HALF_NAN = 0x7E00
    DROPPED_BITS = 13  # of a float's fraction, in a float16
    BIAS_GAP = (127 - 15) << 23
    QUIET_BFLOAT = 0x40
    BELOW_DOUBLE = 0x7FF  # the bits of a 64-bit integer that a double may lose


cdef inline integer saturated(floating x, integer lowest, integer highest) noexcept nogil:
    cdef floating zero = 0, low = lowest, beyond = 2.0 * (highest // 2 + 1)
    cdef floating inside = x if (x > low) & (x < beyond) else (low if x <= low else zero)
    cdef integer result
    if sizeof(integer) < 4:
        result = <integer><int32_t>inside
    else:
        result = <integer>inside
    return highest if x >= beyond else result


cdef inline float from_float16(uint16_t half) noexcept nogil:
    cdef uint32_t size = half & (HALF_SIGN - 1), bits = (size << DROPPED_BITS) + BIAS_GAP
    cdef float subnormal = <float><int32_t>size * <float>(2.0 ** -24)
    bits = bits | FLOAT_INFINITY if size >= HALF_INFINITY else bits
    bits = bits_of_float(subnormal) if size < 1 << 10 else bits
    return float_of_bits(bits | <uint32_t>(half & HALF_SIGN) << 16)


cdef inline uint16_t to_float16(float x) noexcept nogil:
    cdef float size = magnitude(x), half = 0.5  # whose last place is float16's smallest step
    cdef uint32_t bits = bits_of_float(size) - BIAS_GAP
    bits = (bits + (1 << DROPPED_BITS - 1) - 1 + (bits >> DROPPED_BITS & 1)) >> DROPPED_BITS
    cdef uint32_t subnormal = bits_of_float(size + half) - bits_of_float(half)
    bits = subnormal if size < <float>(2.0 ** -14) else min(bits, <uint32_t>HALF_INFINITY)
    bits = HALF_NAN if x != x else bits
    return bits | (bits_of_float(x) >> 16 & HALF_SIGN)


cdef inline float from_bfloat16(uint16_t half) noexcept nogil:
    return float_of_bits(<uint32_t>half << 16)


cdef inline uint16_t to_bfloat16(float x) noexcept nogil:
    cdef uint32_t bits = bits_of_float(x)
    cdef uint32_t rounded = bits + (HALF_SIGN - 1) + (bits >> 16 & 1)
    return (bits | <uint32_t>QUIET_BFLOAT << 16 if x != x else rounded) >> 16


cdef inline float rounded_to_odd(ordered x) noexcept nogil:
    """An inexact result is odd, so that rounding it again, to a half type, is as rounding once."""
    cdef double wide = x
    cdef ordered sticky
    if ordered is int64_t or ordered is uint64_t:
        sticky = x & ~<ordered>BELOW_DOUBLE | (BELOW_DOUBLE + 1 if x & BELOW_DOUBLE else 0)
        wide = <double>sticky if magnitude(wide) >= 2.0 ** 53 else wide
    cdef float near = <float>wide
    cdef uint32_t bits = bits_of_float(near)
    bits -= 1 if magnitude(<double>near) > magnitude(wide) else 0
    return float_of_bits(bits | (1 if <double>near != wide else 0))


cdef inline int check_divisors(const integer* x, Py_ssize_t count) noexcept nogil:
    cdef integer found = 0
    for index in range(count):
        found |= 1 if x[index] == 0 else 0
    return ZERO_DIVISOR if found else OK


cdef inline int check_exponents(const integer* x, Py_ssize_t count) noexcept nogil:
    cdef integer found = 0
    for index in range(count):
        found |= x[index]
    return NEGATIVE_EXPONENT if found < 0 else OK


cdef inline int check_true(const uint8_t* x, Py_ssize_t count) noexcept nogil:
    return BAD_VALUE if check_divisors(x, count) else OK

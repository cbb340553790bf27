# The ops that reductions, scans and scatters combine with. `how` is a compile-time constant.

include "scalars/numbers.pxi"


cdef extern from "simd/floats.h" nogil:
    float float_alone "rounded_alone"(float product)
    double double_alone "rounded_alone"(double product)

ctypedef fused number:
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
    Complex64
    Complex128

cdef enum:
    SUM
    PROD
    MAX
    MIN
    SUM_SQUARES
    MAX_SIZE  # compares a float's bits without the sign
    MIN_SIZE


cdef inline floating times(floating a, floating b) noexcept nogil:
    """Return a * b, never fused with a later sum, which would change bits between SIMD levels."""
    if floating is float:
        return float_alone(a * b)
    else:
        return double_alone(a * b)


cdef inline number combine(int how, number a, number b) noexcept nogil:
    cdef number result
    if number in complexes:
        if how == PROD:
            result.re = times(a.re, b.re) - times(a.im, b.im)
            result.im = times(a.re, b.im) + times(a.im, b.re)
        else:
            result.re, result.im = a.re + b.re, a.im + b.im
        return result
    else:
        if how in (MAX, MIN, MAX_SIZE, MIN_SIZE):
            result = (b if b > a else a) if how in (MAX, MAX_SIZE) else (b if b < a else a)
            if number in floating:
                return b if b != b else result
            else:
                return result
        if number is uint16_t:  # would be promoted to a signed int
            return <uint32_t>a * b if how == PROD else <uint32_t>a + b
        else:
            return a * b if how == PROD else a + b


# The vectoriser follows a complex number's parts, but not a copy of the whole struct.

cdef inline number fetch(const number* at) noexcept nogil:
    cdef number value
    if number in complexes:
        value.re, value.im = at.re, at.im
        return value
    else:
        return at[0]


cdef inline void put(number* at, number value) noexcept nogil:
    if number in complexes:
        at.re, at.im = value.re, value.im
    else:
        at[0] = value

# Wrappers that give float and double one name for each operation of an instruction or two.
# A bare literal would make C compute in double, so constants are cast to `floating`.

from libc cimport math


cdef extern from "simd/floats.h" nogil:
    enum:
        HAS_FMA
    uint32_t bits_of_float(float value)
    float float_of_bits(uint32_t bits)
    uint64_t bits_of_double(double value)
    double double_of_bits(uint64_t bits)
    float fmaf(float, float, float)
    double fma(double, double, double)

cdef float HIDDEN_ZERO = float(__name__ is None)  # a zero that the C compiler cannot constant-fold


cdef inline floating by_type(floating like, float single, double full) noexcept nogil:
    if floating is float:
        return single
    else:
        return full


cdef inline floating magnitude(floating x) noexcept nogil:
    if floating is float:
        return math.fabsf(x)
    else:
        return math.fabs(x)


cdef inline floating with_sign(floating x, floating sign) noexcept nogil:
    if floating is float:
        return math.copysignf(x, sign)
    else:
        return math.copysign(x, sign)


cdef inline floating sqrt_of(floating x) noexcept nogil:
    if floating is float:
        return math.sqrtf(x)
    else:
        return math.sqrt(x)


cdef inline floating floor_of(floating x) noexcept nogil:
    if floating is float:
        return math.floorf(x)
    else:
        return math.floor(x)


cdef inline floating truncated(floating x) noexcept nogil:
    if floating is float:
        return math.truncf(x)
    else:
        return math.trunc(x)


cdef inline floating larger(floating a, floating b) noexcept nogil:
    """Return the larger number, or `a` if either is NaN."""
    return b if b > a else a


cdef inline floating smaller(floating a, floating b) noexcept nogil:
    return b if b < a else a


cdef inline floating at_least(floating x, floating bound) noexcept nogil:
    """Return max(x, bound), for a constant bound.

    The bound is hidden from GCC, which would otherwise emit branches and blends.
    """
    return larger(x, bound + <floating>HIDDEN_ZERO)


cdef inline floating at_most(floating x, floating bound) noexcept nogil:
    return smaller(x, bound + <floating>HIDDEN_ZERO)


cdef inline bint finite(floating x) noexcept nogil:
    return magnitude(x) < <floating>math.INFINITY


cdef inline floating mul_add(floating a, floating b, floating c) noexcept nogil:
    """Return a * b + c, fused where the hardware can.

    Being explicit, it rounds alike in a loop's vector body and its scalar tail.
    """
    if not HAS_FMA:
        return a * b + c
    if floating is float:
        return fmaf(a, b, c)
    else:
        return fma(a, b, c)


cdef inline double upper_half(double x) noexcept nogil:
    """Return the leading 26 bits of `x`."""
    return double_of_bits(bits_of_double(x) >> 27 << 27)

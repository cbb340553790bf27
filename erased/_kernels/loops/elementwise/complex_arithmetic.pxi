# The exact ops on complex numbers. Some return a float32 result as a double, which loses nothing.

include "scalars/combine.pxi"
include "scalars/floats.pxi"


cdef inline complexes complex_negate_of(complexes z) noexcept nogil:
    z.re, z.im = -z.re, -z.im
    return z


cdef inline complexes complex_conj_of(complexes z) noexcept nogil:
    z.im = -z.im
    return z


cdef inline complexes complex_add_of(complexes a, complexes b) noexcept nogil:
    return combine(SUM, a, b)


cdef inline complexes complex_subtract_of(complexes a, complexes b) noexcept nogil:
    a.re, a.im = a.re - b.re, a.im - b.im
    return a


cdef inline complexes complex_multiply_of(complexes a, complexes b) noexcept nogil:
    return combine(PROD, a, b)


cdef inline bint is_moderate(floating re, floating im, bint or_zero) noexcept nogil:
    """Return whether products of two such numbers are safe from overflow and subnormals."""
    cdef floating zero = 0, one = 1, high = by_type(re, 2.0 ** 48, 2.0 ** 480)
    cdef floating size = magnitude(re) + magnitude(im)
    return (size < high) & ((size > one / high) | (or_zero & (size == zero)))


cdef inline Complex128 near_one(complexes z, int* exponent) noexcept nogil:
    """Return `z` scaled to about 1 by a power of two, and store the exponent that was removed."""
    math.frexp(larger(magnitude(z.re), magnitude(z.im)), exponent)
    return Complex128(math.ldexp(z.re, -exponent[0]), math.ldexp(z.im, -exponent[0]))


cdef inline double complex_abs_of(complexes z) noexcept nogil:
    return sqrt_of(z.re * z.re + z.im * z.im)


cdef inline bint complex_abs_is_rare(complexes z) noexcept nogil:
    return not is_moderate(z.re, z.im, True)


cdef inline double complex_abs_rare(complexes z) noexcept nogil:
    return math.hypot(z.re, z.im)


cdef inline complexes complex_sign_of(complexes z) noexcept nogil:
    size = sqrt_of(z.re * z.re + z.im * z.im)
    z.re, z.im = z.re / size, z.im / size
    return z


cdef inline bint complex_sign_is_rare(complexes z) noexcept nogil:
    return not is_moderate(z.re, z.im, False)


cdef inline complexes complex_sign_rare(complexes z) noexcept nogil:
    cdef int exponent
    cdef Complex128 result = Complex128(0, 0)
    if math.isinf(z.re) and math.isinf(z.im):
        result = Complex128(math.NAN, math.NAN)
    elif math.isinf(z.re):
        result.re = math.copysign(1, z.re)
    elif math.isinf(z.im):
        result.im = math.copysign(1, z.im)
    elif z.re != 0 or z.im != 0:
        result = complex_sign_of(near_one(z, &exponent))
    z.re, z.im = result.re, result.im
    return z


cdef inline complexes complex_divide_of(complexes a, complexes b) noexcept nogil:
    square = b.re * b.re + b.im * b.im
    re, im = times(a.re, b.re) + times(a.im, b.im), times(a.im, b.re) - times(a.re, b.im)
    a.re, a.im = re / square, im / square
    return a


cdef inline bint complex_divide_is_rare(complexes a, complexes b) noexcept nogil:
    return not (is_moderate(a.re, a.im, True) & is_moderate(b.re, b.im, False))


cdef inline complexes complex_divide_rare(complexes a, complexes b) noexcept nogil:
    cdef int above, below
    cdef Complex128 quotient
    cdef double ratio, scale
    if b.re == 0 and b.im == 0:
        a.re, a.im = a.re / magnitude(b.re), a.im / magnitude(b.re)
    elif complex_is_finite_of(a) and complex_is_finite_of(b):
        quotient = complex_divide_of(near_one(a, &above), near_one(b, &below))
        a.re, a.im = math.ldexp(quotient.re, above - below), math.ldexp(quotient.im, above - below)
    elif magnitude(b.re) >= magnitude(b.im):  # Smith's method gives NumPy's infinities and NaNs
        ratio = <double>b.im / b.re
        scale = b.re + b.im * ratio
        a.re, a.im = (
            (a.re + times[double](a.im, ratio)) / scale, (a.im - times[double](a.re, ratio)) / scale
        )
    else:
        ratio = <double>b.re / b.im
        scale = b.im + b.re * ratio
        a.re, a.im = (
            (times[double](a.re, ratio) + a.im) / scale, (times[double](a.im, ratio) - a.re) / scale
        )
    return a


cdef inline bint complex_equal_of(complexes a, complexes b) noexcept nogil:
    return (a.re == b.re) & (a.im == b.im)


cdef inline bint complex_not_equal_of(complexes a, complexes b) noexcept nogil:
    return (a.re != b.re) | (a.im != b.im)


cdef inline double complex_real_of(complexes z) noexcept nogil:
    return z.re


cdef inline double complex_imag_of(complexes z) noexcept nogil:
    return z.im


cdef inline bint complex_is_finite_of(complexes z) noexcept nogil:
    return finite(z.re) & finite(z.im)


cdef inline bint complex_is_inf_of(complexes z) noexcept nogil:
    return (magnitude(z.re) == <float>math.INFINITY) | (magnitude(z.im) == <float>math.INFINITY)


cdef inline bint complex_is_nan_of(complexes z) noexcept nogil:
    return (z.re != z.re) | (z.im != z.im)


cdef inline complexes complex_select_of(uint8_t pred, complexes a, complexes b) noexcept nogil:
    a.re, a.im = a.re if pred else b.re, a.im if pred else b.im
    return a


cdef inline Complex128 complex_of(floating re, floating im) noexcept nogil:
    return Complex128(re, im)

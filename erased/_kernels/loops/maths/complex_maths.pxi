# Transcendental functions of complex numbers. Moderate arguments go through the real vector
# functions; the rest, with C's rules for infinities, go to libm in double precision.

include "maths/trigonometry.pxi"


cdef extern from "maths/complexes.h" nogil:
    ctypedef struct Parts:
        double re, im
    ctypedef Parts (*Libm)(double re, double im) noexcept nogil
    Libm libm_exp, libm_log, libm_sin, libm_cos, libm_tanh, libm_sqrt
    Parts libm_pow(double re, double im, double power_re, double power_im, bint extended)

cdef enum:
    # Integer exponents up to this use multiplication, which is exact where it can be.
    SMALL_POWER = 8


cdef inline complexes like(complexes z, Parts parts) noexcept nogil:
    z.re, z.im = parts.re, parts.im
    return z


cdef int reduce_huge_angle(double* angle) noexcept nogil:
    """Remove whole quarter turns from a huge angle, in place. Return how many, modulo four."""
    cdef double low
    cdef int quarter_turns = 0
    if finite(angle[0]) and sin_is_rare(angle[0]):
        angle[0] = split_huge(angle[0], &low, &quarter_turns)
        angle[0] += low
    return quarter_turns


cdef Parts any_complex_exp(double re, double im) noexcept nogil:
    cdef int _turn, quarter_turns = reduce_huge_angle(&im)
    cdef Parts parts = libm_exp(re, im)
    for _turn in range(quarter_turns):
        parts = Parts(-parts.im, parts.re)
    return parts


cdef Parts any_complex_sine(double re, double im, int quarter_turns) noexcept nogil:
    quarter_turns += reduce_huge_angle(&re)
    cdef Parts parts = libm_cos(re, im) if quarter_turns & 1 else libm_sin(re, im)
    return Parts(-parts.re, -parts.im) if quarter_turns & 2 else parts


cdef Parts any_complex_tanh(double re, double im) noexcept nogil:
    cdef bint inverts = reduce_huge_angle(&im) & 1
    cdef Parts parts = libm_tanh(re, im)
    cdef double norm = parts.re * parts.re + parts.im * parts.im
    return Parts(parts.re / norm, -parts.im / norm) if inverts else parts


cdef inline bint is_wild(floating growth, floating angle) noexcept nogil:
    """Return whether exp(2 growth) leaves the normal range, or `angle` is too large to reduce.

    Both limits are those of the vectorised functions.
    """
    return not ((magnitude(growth) < by_type(growth, 40, 350)) & (magnitude(angle) < <floating>1e6))


cdef inline floating sinh_cosh(floating x, floating* cosh) noexcept nogil:
    """Return sinh(x), and store cosh(x)."""
    cdef floating half = 0.5, one = 1, excess = expm1_of(magnitude(x))
    cdef floating inverse = one / (excess + one)
    cosh[0] = half * (excess + one + inverse)
    return with_sign(half * mul_add(excess, inverse, excess), x)


cdef inline complexes complex_exp_of(complexes z) noexcept nogil:
    size = moderate_exp(z.re)
    z.re, z.im = size * cos_of(z.im), size * sin_of(z.im)
    return z


cdef inline bint complex_exp_is_rare(complexes z) noexcept nogil:
    return is_wild(z.re * <float>0.5, z.im)


cdef inline complexes complex_exp_rare(complexes z) noexcept nogil:
    return like(z, any_complex_exp(z.re, z.im))


cdef inline void expm1_in_place(floating* re, floating* im) noexcept nogil:
    """Replace z by exp(z) - 1.

    It takes cos(y) - 1 as -2 sin^2(y / 2), so that nothing cancels near zero.
    """
    cdef floating one = 1, two = 2, half = im[0] / two, excess = expm1_of(re[0])
    cdef floating fall = two * sin_of(half) * sin_of(half)
    im[0] = two * sin_of(half) * cos_of(half) * (excess + one)
    re[0] = excess * (one - fall) - fall


cdef inline complexes complex_expm1_of(complexes z) noexcept nogil:
    expm1_in_place(&z.re, &z.im)
    return z


cdef inline bint complex_expm1_is_rare(complexes z) noexcept nogil:
    return is_wild(z.re, z.im)


cdef inline complexes complex_expm1_rare(complexes z) noexcept nogil:
    cdef Parts parts = any_complex_exp(z.re, z.im)
    parts.re -= 1
    if math.fabs(z.re) < 1:
        parts.re = math.expm1(z.re) * any_sine(z.im, 1) - 2 * math.pow(any_sine(z.im / 2.0, 0), 2)
    return like(z, parts)


cdef inline floating log_norm(floating re, floating im, floating excess) noexcept nogil:
    """Return log |z|, given `excess` = |z|^2 - 1 computed without cancellation."""
    cdef floating half = 0.5, zero = 0, one = 1, square = re * re + im * im
    cdef bint near = magnitude(excess) < half
    square = one + excess if near else square
    return half * log_plus(square, (excess - (square - one)) / square if near else zero)


cdef inline complexes complex_log_of(complexes z) noexcept nogil:
    cdef float one = 1
    z.re, z.im = (
        log_norm(z.re, z.im, (z.re - one) * (z.re + one) + z.im * z.im), atan2_of(z.im, z.re)
    )
    return z


cdef inline complexes complex_log_rare(complexes z) noexcept nogil:
    return like(z, libm_log(z.re, z.im))


cdef inline complexes plus_one(complexes z) noexcept nogil:
    z.re += <float>1
    return z


cdef inline complexes complex_log1p_of(complexes z) noexcept nogil:
    cdef complexes w = plus_one(z)
    z.re, z.im = log_norm(w.re, w.im, z.re * (z.re + <float>2) + z.im * z.im), atan2_of(w.im, w.re)
    return z


cdef inline bint complex_log1p_is_rare(complexes z) noexcept nogil:
    return complex_sign_is_rare(plus_one(z))


cdef inline complexes complex_log1p_rare(complexes z) noexcept nogil:
    return complex_log_rare(plus_one(z))


cdef inline complexes complex_sin_of(complexes z) noexcept nogil:
    cdef complexes h = z  # cosh and sinh
    h.im = sinh_cosh(z.im, &h.re)
    z.re, z.im = sin_of(z.re) * h.re, cos_of(z.re) * h.im
    return z


cdef inline complexes complex_cos_of(complexes z) noexcept nogil:
    cdef complexes h = z
    h.im = sinh_cosh(z.im, &h.re)
    z.re, z.im = cos_of(z.re) * h.re, -sin_of(z.re) * h.im
    return z


cdef inline bint complex_sin_is_rare(complexes z) noexcept nogil:
    return is_wild(z.im, z.re)


cdef inline complexes complex_sin_rare(complexes z) noexcept nogil:
    return like(z, any_complex_sine(z.re, z.im, 0))


cdef inline complexes complex_cos_rare(complexes z) noexcept nogil:
    return like(z, any_complex_sine(z.re, z.im, 1))


cdef inline complexes complex_tanh_of(complexes z) noexcept nogil:
    cdef complexes h = z
    h.im = sinh_cosh(z.re, &h.re)
    below = h.im * h.im + cos_of(z.im) * cos_of(z.im)
    z.re, z.im = h.im * h.re / below, sin_of(z.im) * cos_of(z.im) / below
    return z


cdef inline complexes complex_tanh_rare(complexes z) noexcept nogil:
    return like(z, any_complex_tanh(z.re, z.im))


cdef inline complexes complex_logistic_of(complexes z) noexcept nogil:
    """Compute exp(z / 2) / (2 cosh(z / 2)), which has no sum that cancels near the poles."""
    cdef complexes h = z
    cdef float half = 0.5
    h.im = sinh_cosh(z.re * half, &h.re)
    c, s, size = cos_of(z.im * half), sin_of(z.im * half), moderate_exp(z.re * half)
    scale = half / (h.im * h.im + c * c)
    z.re, z.im = (c * c + h.im * size) * scale, s * c * scale
    return z


cdef inline complexes complex_logistic_rare(complexes z) noexcept nogil:
    cdef Parts parts = any_complex_tanh(z.re / 2.0, z.im / 2.0)
    if not z.re < -1:
        return like(z, Parts(0.5 + 0.5 * parts.re, 0.5 * parts.im))
    cdef Complex128 e = complex_exp_rare(Complex128(z.re, z.im))
    e = complex_divide_rare(e, plus_one(e))
    return like(z, Parts(e.re, e.im))


cdef inline complexes complex_sqrt_of(complexes z) noexcept nogil:
    cdef float zero = 0, half = 0.5
    large = sqrt_of(half * (magnitude(z.re) + sqrt_of(z.re * z.re + z.im * z.im)))
    small = half * magnitude(z.im) / large
    z.re, z.im = small if z.re < zero else large, with_sign(large if z.re < zero else small, z.im)
    return z


cdef inline complexes complex_sqrt_rare(complexes z) noexcept nogil:
    cdef Parts root = libm_sqrt(z.re, z.im)
    return like(z, Parts(root.re, with_sign[double](root.im, z.im)))  # C leaves a NaN's sign open


cdef inline complexes complex_rsqrt_of(complexes z) noexcept nogil:
    size = sqrt_of(z.re * z.re + z.im * z.im)
    z = complex_sqrt_of(z)
    z.re, z.im = z.re / size, -z.im / size
    return z


cdef inline complexes complex_rsqrt_rare(complexes z) noexcept nogil:
    return complex_divide_rare(like(z, Parts(1, 0)), complex_sqrt_rare(z))


cdef inline complexes complex_pow_of(complexes z, complexes w) noexcept nogil:
    cdef Complex128 result = Complex128(1, 0), base = Complex128(z.re, z.im)
    cdef int _factor
    if w.im != 0 or not magnitude(w.re) <= SMALL_POWER or w.re != floor_of(w.re) or (
        w.re != 0 and not 1e-30 < math.fabs(z.re) + math.fabs(z.im) < 1e30
    ):
        if z.re == 0 and z.im == 0:
            return like(z, Parts(0, 0) if w.re > 0 else Parts(math.NAN, math.NAN))
        return like(z, libm_pow(z.re, z.im, w.re, w.im, complexes is Complex128))
    for _factor in range(<int>magnitude(w.re)):
        result = complex_multiply_of(result, base)
    if w.re < 0:
        result = complex_divide_rare(Complex128(1, 0), result)
    return like(z, Parts(result.re, result.im))

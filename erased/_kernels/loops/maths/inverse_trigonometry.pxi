# arcsin, arccos and arctan.


cdef inline floating turns_plus_arcsine(floating turns, floating y, floating t) noexcept nogil:
    """Return turns pi/2 + y asin(s) / s, for t = s^2 up to 1/4."""
    cdef floating tail = mul_add(y * t, asin_tail(t), turns * half_pi_low(y))
    cdef floating whole = turns * <floating>math.M_PI_2, rough = whole + y
    return rough + (whole - rough + y + tail)


cdef inline floating arcsin_of(floating x) noexcept nogil:
    """Beyond 1/2, asin(x) = pi/2 - 2 asin(s), for s^2 = (1 - x) / 2."""
    cdef floating zero = 0, half = 0.5, one = 1, size = magnitude(x)
    cdef floating t = mul_add(size, -half, half), chord = <floating>-2 * sqrt_of(t)
    cdef bint is_steep = size > half
    return with_sign(turns_plus_arcsine(
        one if is_steep else zero, chord if is_steep else size, smaller(t, size * size)
    ), x)


cdef inline floating arccos_of(floating x) noexcept nogil:
    """Compute pi/2 - asin(x), or for |x| > 1/2 either 2 asin(s) or pi - 2 asin(s).

    Here s is as in `arcsin_of`.
    """
    cdef floating half = 0.5, one = 1, size = magnitude(x), sign = with_sign(one, x)
    cdef floating t = mul_add(size, -half, half), chord = (sign + sign) * sqrt_of(t)
    cdef bint is_steep = size > half
    return turns_plus_arcsine(
        one - sign if is_steep else one, chord if is_steep else -x, smaller(t, size * size)
    )


cdef inline floating arctan_of(floating x) noexcept nogil:
    """Compute 0, pi/4 or pi/2, plus atan(t) for |t| <= 1/2."""
    cdef floating zero = 0, half = 0.5, one = 1, two = 2, size = magnitude(x)
    cdef floating eighths = two if size > two else (one if size > half else zero)
    cdef floating above = -one if size > two else (size - one if size > half else size)
    cdef floating below = size if size > two else (size + one if size > half else one)
    cdef floating t = above / below
    cdef floating tail = mul_add(t * (t * t), atan_tail(t * t), eighths * (half * half_pi_low(x)))
    return with_sign(mul_add(eighths, <floating>math.M_PI_4, t + tail), x)

# pow. An error in the logarithm grows with the exponent, so it is taken in extra precision.

include "maths/exponentials.pxi"

cdef enum:
    # Bits of an integer exponent that the vector loop handles; few powers need more.
    SMALL_EXPONENT_BITS = 4


cdef inline double product_error(double a, double b) noexcept nogil:
    """Return the rounding error of a * b."""
    if HAS_FMA:
        return fma(a, b, -(a * b))
    cdef double a_high = upper_half(a), b_high = upper_half(b)
    cdef double a_low = a - a_high, b_low = b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


cdef inline double long_log(double x, double* low) noexcept nogil:
    """Split log(x) into result + low, accurate to about 2^-65."""
    cdef double two_thirds = 2.0 / 3.0, two_thirds_low = 3.700743415417188e-17
    cdef double k, f = split_binade(x, &k)
    cdef double below = 2.0 + f, inverse = 1.0 / below, s = f * inverse
    cdef double s_low = (f - s * below - product_error(s, below) - s * (2.0 - below + f)) * inverse
    cdef double square = s * s, cube = square * s, third = two_thirds * cube
    cdef double cube_low = mul_add(product_error(s, s), s, product_error(square, s))
    cdef double tail = mul_add(two_thirds, cube_low, product_error(two_thirds, cube))
    tail = mul_add(cube, mul_add(square, long_log_tail(square), two_thirds_low), tail)
    tail = mul_add(2.0 * s_low, mul_add(square, 1.0 + square, 1.0), tail)
    cdef double whole = k * ln2_high(x), first = whole + 2.0 * s, second = first + third
    tail += mul_add(k, ln2_low(x), whole - first + 2.0 * s) + (first - second + third)
    cdef double total = second + tail
    low[0] = second - total + tail
    return total


cdef inline double double_power(double x, double y) noexcept nogil:
    cdef double low, high, rest, logarithm = long_log(x, &low)
    cdef double product = y * logarithm, bounded = within_exp_range(product)
    cdef double extra = mul_add(y, low, product_error(y, logarithm)) if product == bounded else 0
    cdef double shifted = split_ln2(bounded, &high, &rest)
    rest += extra
    cdef double r = high + rest, near = 1.0 + high
    # Rounding once, at the end, makes a power exact wherever a double can hold it.
    return scaled(near + (1.0 - near + high + mul_add(r * r, expm1_tail(r), rest)), shifted)


cdef inline float float_power(double x, double y) noexcept nogil:
    cdef double k, high, low, f = split_binade(x, &k), s = f / (2.0 + f)
    cdef double logarithm = mul_add(k, math.M_LN2, s * mul_add(s * s, short_log_tail(s * s), 2.0))
    cdef double product = at_most(at_least(y * logarithm, -120.0), 120.0)
    cdef double scale = power_of_two(split_ln2(product, &high, &low)), r = high + low
    return <float>mul_add(mul_add(r * r, short_exp_tail(r), r), scale, scale)


cdef inline ordered pow_of(ordered x, ordered y) noexcept nogil:
    cdef ordered zero = 0, one = 1, result = 1, half
    if ordered in floating:
        if ordered is float:
            result = float_power(magnitude(x), y)
        else:
            result = double_power(magnitude(x), y)
        result = (zero if y > zero else <ordered>math.INFINITY) if x == zero else result
        half = y * <ordered>0.5
        result = with_sign(result, x) if half - floor_of(half) == <ordered>0.5 else result
        result = <ordered>math.NAN if (x < zero) & (y != floor_of(y)) else result
        return one if y == zero else (x * x if y == one + one else result)
    else:
        # `pow_rare` redoes larger exponents, and negative ones are refused beforehand.
        for bit in range(SMALL_EXPONENT_BITS):
            result *= x if y & <ordered>(1 << bit) else one
            x *= x
        return result


cdef inline bint pow_is_rare(ordered x, ordered y) noexcept nogil:
    cdef bint subnormal
    if ordered in floating:
        subnormal = (x != <ordered>0) & (magnitude(x) < smallest_normal(x))
        return subnormal | (not (finite(x) & finite(y)))
    else:
        return y >= 1 << SMALL_EXPONENT_BITS


cdef inline ordered pow_rare(ordered x, ordered y) noexcept nogil:
    cdef ordered one = 1, result = 1
    if ordered in floating:
        return math.pow(x, y)
    else:
        while y > 0:
            result *= x if y & 1 else one
            x *= x
            y >>= 1
        return result

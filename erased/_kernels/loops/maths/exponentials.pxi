# exp and log, and what is built on them. Every function is free of branches, so that it vectorises.
# The functions named `_tail`, and `log_erfc`, are stamped from polynomials.toml.

include "elementwise/complex_arithmetic.pxi"


cdef inline floating shifter(floating like) noexcept nogil:
    """Return a constant that, added to a number, leaves the nearest integer in the low bits."""
    return by_type(like, 1.5 * 2.0 ** 23, 1.5 * 2.0 ** 52)


cdef inline floating ln2_high(floating like) noexcept nogil:
    """Return the leading bits of ln(2), so few that their product with any exponent is exact."""
    return by_type(like, 0.693145751953125, 0.6931471806019545)


cdef inline floating ln2_low(floating like) noexcept nogil:
    return by_type(like, 1.428606765330187e-06, -4.2009150726810846e-11)


cdef inline floating exp_shifter(floating like) noexcept nogil:
    return shifter(like) + by_type(like, 2 * 127, 2 * 1023)


cdef inline floating split_ln2(floating x, floating* high, floating* low) noexcept nogil:
    """Split x into k ln(2) + high + low.

    The result's low bits hold k plus twice the exponent bias.
    """
    cdef floating biased = exp_shifter(x)
    cdef floating shifted = mul_add(x, <floating>math.M_LOG2E, biased), k = shifted - biased
    high[0], low[0] = mul_add(k, -ln2_high(x), x), k * -ln2_low(x)
    return shifted


cdef inline floating as_exponent(floating shifted) noexcept nogil:
    """Return the power of two whose biased exponent is in the low bits of `shifted`."""
    if floating is float:
        return float_of_bits(bits_of_float(shifted) << 23)
    else:
        return double_of_bits(bits_of_double(shifted) << 52)


cdef inline floating power_of_two(floating shifted) noexcept nogil:
    """Return 2^k, which must be a normal number, given the result of `split_ln2`."""
    return as_exponent(shifted - by_type(shifted, 127, 1023))


cdef inline floating scaled(floating x, floating shifted) noexcept nogil:
    """Return x 2^k, for x near 1, given the result of `split_ln2`.

    The power is applied in two factors, so that k may pass either end of the exponent range.
    """
    cdef uint32_t half32
    cdef uint64_t half64
    if floating is float:
        half32 = bits_of_float(shifted) >> 1
        return x * float_of_bits(half32 << 23) * float_of_bits(
            bits_of_float(shifted) - half32 << 23
        )
    else:
        half64 = bits_of_double(shifted) >> 1
        return (
            x * double_of_bits(half64 << 52)
            * double_of_bits(bits_of_double(shifted) - half64 << 52)
        )


cdef inline floating within_exp_range(floating x) noexcept nogil:
    """Clamp `x` to the limits beyond which exp is zero or infinite anyway."""
    return at_most(at_least(x, by_type(x, -110, -760)), by_type(x, 90, 720))


cdef inline floating reduced(floating x, floating* shifted) noexcept nogil:
    """Return x - k ln(2), and store k in `shifted` as `split_ln2` encodes it."""
    cdef floating high, low
    shifted[0] = split_ln2(x, &high, &low)
    return mul_add(shifted[0] - exp_shifter(x), -ln2_low(x), high)


cdef inline floating near_exp(floating r) noexcept nogil:
    return <floating>1 + mul_add(r * r, exp_tail(r), r)


cdef inline floating exp_of(floating x) noexcept nogil:
    cdef floating shifted
    cdef floating near = near_exp(reduced(within_exp_range(x), &shifted))
    return scaled(near, shifted)


cdef inline floating moderate_exp(floating x) noexcept nogil:
    """Return exp(x), which must be a normal number."""
    cdef floating shifted
    cdef floating near = near_exp(reduced(x, &shifted))
    return near * power_of_two(shifted)


cdef inline floating expm1_of(floating x) noexcept nogil:
    cdef floating high, low, one = 1
    cdef floating scale = power_of_two(split_ln2(at_least(x, <floating>-50), &high, &low))
    cdef floating r = high + low, tail = mul_add(r * r, expm1_tail(r), low)
    return with_sign(mul_add(scale, tail, mul_add(scale, high, scale - one)), x)


cdef inline bint expm1_is_rare(floating x) noexcept nogil:
    return x > by_type(x, 88, 709)


cdef inline floating expm1_rare(floating x) noexcept nogil:
    return math.expm1(x)


cdef inline floating signed_as(floating size, floating x) noexcept nogil:
    """Act as `with_sign`, in one instruction fewer, for a `size` whose sign bit is clear."""
    if floating is float:
        return float_of_bits(bits_of_float(size) | bits_of_float(x) >> 31 << 31)
    else:
        return double_of_bits(bits_of_double(size) | bits_of_double(x) >> 63 << 63)


cdef inline floating tanh_of(floating x) noexcept nogil:
    """Compute tanh(x), for x = k ln(2) / 2 + r, as 1 - 2^-k plus a correction from tanh(r).

    k is rounded almost all the way down, so that the two terms do not cancel.
    """
    cdef floating half = 0.5, one = 1, size = at_most(magnitude(x), <floating>20)
    cdef floating biased = shifter(x) + by_type(x, 127, 1023)
    cdef floating shifted = mul_add(size - <floating>0.165, <floating>(-2 * math.M_LOG2E), biased)
    cdef floating r = mul_add(shifted - biased, <floating>(math.M_LN2 / 2), size)
    cdef floating near = mul_add(r * (r * r), tanh_tail(r * r), r)
    cdef floating scale = as_exponent(shifted), base = one - scale
    cdef floating lack = mul_add(near, half, -half)
    cdef floating correction = mul_add(base, lack, near) / mul_add(base, lack, one)
    return signed_as(mul_add(scale, correction, base), x)


cdef inline floating logistic_of(floating x) noexcept nogil:
    """Compute 1 / (1 + e) or e / (1 + e), for e = exp(-|x|), correcting both sides' rounding."""
    cdef floating shifted, zero = 0, one = 1
    cdef floating r = reduced(at_least(-magnitude(x), by_type(x, -110, -760)), &shifted)
    cdef floating excess = mul_add(r * r, exp_tail(r), r)
    cdef floating near = one + excess, near_error = one - near + excess
    cdef floating scale = scaled(one, shifted), e = scaled(near, shifted)
    cdef floating below = one + e, below_error = mul_add(near_error, scale, one - below + e)
    cdef floating ratio = (e if x < zero else one) / below
    cdef floating error = mul_add(-ratio, below_error, near_error * scale if x < zero else zero)
    return mul_add(error, one - ratio if x < zero else ratio, ratio)


cdef inline floating erf_of(floating x) noexcept nogil:
    cdef floating one = 1, size = at_most(magnitude(x), by_type(x, 4, 6))
    cdef floating near = mul_add(size, erf_tail(size * size), size)
    cdef floating far = one - moderate_exp(mul_add(-size, size, log_erfc(size - one)))
    return with_sign(near if size < one else far, x)


cdef inline floating split_binade(floating x, floating* k) noexcept nogil:
    """Split a normal x > 0 into 2^k (1 + result), with 1 + result from sqrt(1/2) to sqrt(2)."""
    cdef floating one = 1
    cdef uint32_t bits32, lowest32 = bits_of_float(<float>math.M_SQRT1_2)
    cdef uint64_t bits64, lowest64 = bits_of_double(math.M_SQRT1_2)
    if floating is float:
        bits32 = bits_of_float(x) - lowest32
        k[0] = <int32_t>bits32 >> 23
        return float_of_bits((bits32 << 9 >> 9) + lowest32) - one
    else:  # below x86-64-v4, no vector instruction turns a 64-bit integer into a double
        bits64 = bits_of_double(x) - lowest64 + bits_of_double(one)
        k[0] = double_of_bits(bits64 >> 52 | bits_of_double(2.0 ** 52)) - (2.0 ** 52 + 1023)
        return double_of_bits((bits64 << 12 >> 12) + lowest64) - one


cdef inline floating log_plus(floating x, floating small) noexcept nogil:
    """Return log(x) + small. With s = f / (2 + f), log(1 + f) = 2 atanh(s), and 2 s = f - s f."""
    cdef floating k, half = 0.5, two = 2
    cdef floating f = split_binade(x, &k), s = f / (two + f), half_square = half * f * f
    cdef floating tail = mul_add(
        s, mul_add(s * s, log_tail(s * s), half_square), mul_add(k, ln2_low(x), small)
    )
    return mul_add(k, ln2_high(x), f - (half_square - tail))


cdef inline floating smallest_normal(floating like) noexcept nogil:
    return by_type(like, 2.0 ** -126, 2.0 ** -1022)


cdef inline floating log_off_range(floating x, floating logarithm) noexcept nogil:
    """Return `logarithm`, or the special value of log(x) if x is not positive and finite."""
    cdef floating zero = 0, infinity = math.INFINITY, nan = math.NAN
    cdef floating special = -infinity if x == zero else (nan if x < zero else x)
    return logarithm if (x > zero) & (x < infinity) else special


cdef inline floating log_of(floating x) noexcept nogil:
    return log_off_range(x, log_plus(x, <floating>0))


cdef inline bint log_is_rare(floating x) noexcept nogil:
    return (x > <floating>0) & (x < smallest_normal(x))


cdef inline floating log_rare(floating x) noexcept nogil:
    return math.log(x)


cdef inline floating log1p_of(floating x) noexcept nogil:
    cdef floating one = 1, total = one + x
    return log_off_range(total, with_sign(log_plus(total, (x - (total - one)) / total), x))


cdef inline floating rsqrt_of(floating x) noexcept nogil:
    return <floating>1 / sqrt_of(x)

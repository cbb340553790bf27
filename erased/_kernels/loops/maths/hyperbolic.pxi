# sinh and cosh, and the inverse hyperbolic functions.


cdef inline floating hyperbolic(floating size, bint is_sine) noexcept nogil:
    """Return sinh or cosh of size = k ln(2) + r, from sinh(r), cosh(r), 2^k / 2 and 2^-k / 2."""
    cdef floating high, low, one = 1, unit = shifter(size) + by_type(size, 127, 1023)
    cdef floating shifted = split_ln2(at_most(size, by_type(size, 90, 720)), &high, &low)
    # Beyond the cap, 2^-k is negligible. The rest of 2^k is applied last, to avoid early overflow.
    cdef floating k = shifted - exp_shifter(size), capped = at_most(k, <floating>64)
    cdef floating rising = as_exponent(unit - one + capped)
    cdef floating falling = as_exponent(unit - one - capped)
    cdef floating r = high + low, square = r * r, result
    cdef floating odd = mul_add(r * square, sinh_tail(square), low)  # sinh(r) - high
    cdef floating even = square * cosh_tail(square)  # cosh(r) - 1
    cdef floating sinh_k = rising - falling, cosh_k = rising + falling
    if is_sine:
        result = sinh_k + mul_add(cosh_k, high, mul_add(cosh_k, odd, sinh_k * even))
    else:
        result = rising + mul_add(sinh_k, high + odd, mul_add(cosh_k, even, falling))
    return result * as_exponent(k - capped + unit)


cdef inline floating sinh_of(floating x) noexcept nogil:
    return with_sign(hyperbolic(magnitude(x), True), x)


cdef inline floating cosh_of(floating x) noexcept nogil:
    return hyperbolic(magnitude(x), False)


cdef inline floating log_of_root_sum(floating x, floating total, floating mend) noexcept nogil:
    """Return log(total) + mend, for total = x + sqrt(x^2 +- 1).

    For a huge x, whose square could overflow, total is taken as 2 x.
    """
    cdef bint is_huge = x > <floating>(2.0 ** 28)
    return log_plus(x if is_huge else total, <floating>math.M_LN2 if is_huge else mend)


cdef inline floating arcsinh_of(floating x) noexcept nogil:
    """Compute log(total), where a Newton step on total^2 - 2 x total = 1 corrects its rounding."""
    cdef floating one = 1, size = magnitude(x), root = sqrt_of(mul_add(size, size, one))
    cdef floating total = size + root, excess = total - one, lack = size - excess
    cdef floating mend = mul_add(excess * <floating>0.5, size + lack, lack) / (root * total)
    cdef floating result = with_sign(log_of_root_sum(size, total, mend), x)
    return result if (size > by_type(x, 2.0 ** -12, 2.0 ** -27)) & finite(x) else x


cdef inline floating arccosh_of(floating x) noexcept nogil:
    """Use the method of `arcsinh_of`, with total^2 - 2 x total = -1."""
    cdef floating zero = 0, half = 0.5, one = 1, above = x - one
    cdef floating root = sqrt_of(above * (x + one)), total = x + root, excess = total - one
    cdef floating mend = mul_add(excess, mul_add(-half, excess, above), above) / (root * total)
    cdef floating result = log_of_root_sum(x, total, mend)
    cdef floating special = <floating>math.NAN if above < zero else above
    return result if (above > zero) & finite(x) else special


cdef inline floating arctanh_of(floating x) noexcept nogil:
    """Compute k ln(2) / 2 + atanh(w). From |x| = 1/2 on, w is small and has an exact numerator."""
    cdef floating k, zero = 0, half = 0.5, one = 1, two = 2, size = magnitude(x)
    cdef floating pivot = mul_add(two, split_binade(one - size, &k), one)
    cdef floating w = (size - pivot) / (size + pivot + two)
    w, k = size if size < half else w, zero if size < half else one - k
    cdef floating tail = mul_add(w * (w * w), atanh_tail(w * w), k * (half * ln2_low(x)))
    cdef floating result = mul_add(k, half * ln2_high(x), w + tail)
    cdef floating special = <floating>math.INFINITY if size == one else <floating>math.NAN
    return with_sign(result if size < one else special, x)

# exp2, log2 and log10.


cdef inline floating exp2_of(floating x) noexcept nogil:
    cdef floating bounded = at_most(at_least(x, by_type(x, -160, -1100)), by_type(x, 130, 1030))
    cdef floating shifted = bounded + exp_shifter(x), r = bounded - (shifted - exp_shifter(x))
    return scaled(mul_add(r, exp2_tail(r), <floating>1), shifted)


cdef inline floating log_of_fraction(
    floating x, floating* k, floating factor, floating factor_low, floating per_binade
) noexcept nogil:
    """Return (factor + factor_low) log(1 + f) + k per_binade, where x = 2^k (1 + f), and store k.

    The series is that of `log_plus`. x may be subnormal.
    """
    cdef floating half = 0.5, two = 2, lift = 2.0 ** 64, lift_binades = 64
    cdef bint subnormal = x < smallest_normal(x)
    cdef floating f = split_binade(x * lift if subnormal else x, k)
    cdef floating s = f / (two + f), half_square = half * f * f
    cdef floating tail = mul_add(s, mul_add(s * s, log_tail(s * s), half_square), -half_square)
    k[0] = k[0] - lift_binades if subnormal else k[0]
    cdef floating small = mul_add(f, factor_low, k[0] * per_binade)
    return product_plus_small(f, factor, mul_add(tail, factor, small))


cdef inline floating log2_of(floating x) noexcept nogil:
    cdef floating k, log2_e_low = by_type(x, 1.9259629911266175e-08, 2.0355273740931033e-17)
    cdef floating rest = log_of_fraction(x, &k, <floating>math.M_LOG2E, log2_e_low, <floating>0)
    return log_off_range(x, k + rest)


cdef inline floating log10_of(floating x) noexcept nogil:
    cdef floating k, log10_e_low = by_type(x, -1.0103050052231683e-08, 1.098319650216765e-17)
    cdef floating log10_2 = 0.301025390625, log10_2_low = 4.605038981195214e-06  # exact times k
    cdef floating rest = log_of_fraction(x, &k, <floating>math.M_LOG10E, log10_e_low, log10_2_low)
    return log_off_range(x, mul_add(k, log10_2, rest))

# logaddexp and erfc, which keep tiny probabilities accurate.


cdef inline floating logaddexp_of(floating a, floating b) noexcept nogil:
    """Compute large + log(1 + exp(small - large)), in double even for floats, as it may cancel."""
    cdef double high, low, large = a if a > b else b, small = b if a > b else a
    cdef double gap = 0 if a == b else small - large  # two infinities have no difference
    cdef double bounded = at_least(gap, -760.0), shifted = split_ln2(bounded, &high, &low)
    cdef double taken = small - gap, gap_low = (small - (gap + taken)) + (taken - large)
    if floating is double:
        low += gap_low if (gap == bounded) & (a != b) else 0
    cdef double r = high + low, excess = high + mul_add(r * r, expm1_tail(r), low)
    cdef double near = 1.0 + excess, e = scaled(near, shifted), total = 1.0 + e
    cdef double total_low = 1.0 - total + e
    if floating is double:
        total_low += scaled(1.0 - near + excess, shifted)
    return <floating>(large + log_plus(total, total_low / total))


cdef inline floating far_erfc(floating x) noexcept nogil:
    """Return erfc(x) for x >= 1/2, as exp(-x^2) (1 + P) / (1 + 2 x).

    Splitting factors with `leading_half` makes the products exact.
    """
    cdef floating one = 1, two = 2, centre = 3, x_high = leading_half(x), x_low = x - x_high
    cdef floating shifted = mul_add(x * x, <floating>-math.M_LOG2E, exp_shifter(x))
    cdef floating k = shifted - exp_shifter(x), high = mul_add(k, -ln2_high(x), -x_high * x_high)
    cdef floating low = mul_add(-x_low, x + x_high, k * -ln2_low(x)), r = high + low
    cdef floating growth = high + mul_add(r * r, expm1_tail(r), low)
    cdef floating bulge = erfc_tail((x - centre) / (x + centre))
    cdef floating cross = bulge * growth, inverse = one / mul_add(two, x, one)
    cdef floating quotient = leading_half((one + bulge + growth + cross) * inverse)
    cdef floating left = mul_add(-two * quotient, x_high, one) - quotient + growth + bulge + cross
    return scaled(mul_add(mul_add(-two * quotient, x_low, left), inverse, quotient), shifted)


cdef inline floating erfc_of(floating x) noexcept nogil:
    cdef floating zero = 0, half = 0.5, two = 2
    cdef floating near = half + mul_add(-x, erf_tail(x * x), half - x)
    cdef floating far = far_erfc(at_most(magnitude(x), by_type(x, 10.1, 27.3)))  # zero beyond this
    return near if magnitude(x) < half else (two - far if x < zero else far)

# Multiply-adds that avoid rounding the product on its own, with or without FMA instructions.


cdef inline floating leading_half(floating x) noexcept nogil:
    """Return the leading bits of `x`, so few that the product of two such numbers is exact."""
    if floating is float:
        return float_of_bits(bits_of_float(x) >> 12 << 12)
    else:
        return upper_half(x)


cdef inline floating product_plus_small(floating a, floating b, floating small) noexcept nogil:
    if HAS_FMA:
        return mul_add(a, b, small)
    cdef floating a_high = leading_half(a), b_high = leading_half(b)
    return a_high * b_high + (a_high * (b - b_high) + (a - a_high) * b + small)


cdef inline floating product_less_near(floating a, floating b, floating near) noexcept nogil:
    """Return a b - near, accurately even though the two nearly cancel."""
    if HAS_FMA:
        return mul_add(a, b, -near)
    cdef floating a_high = leading_half(a), b_high = leading_half(b)
    return a_high * b_high - near + a_high * (b - b_high) + (a - a_high) * b

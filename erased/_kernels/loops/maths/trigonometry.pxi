# sin, cos and atan2.

include "maths/quadrants.pxi"


cdef inline floating turned_sine(
    floating r, floating low, floating quadrant, int quarter_turns
) noexcept nogil:
    """Return the sine of the angle from `split_quadrant`, advanced by `quarter_turns`."""
    cdef floating one = 1, minus_half = -0.5, square = r * r, odd, even
    cdef uint32_t turns32
    cdef uint64_t turns64
    even = mul_add(square, cos_tail(square), minus_half)
    if floating is float:
        odd, even = mul_add(r * square, sin_tail(square), r), mul_add(square, even, one)
        turns32 = bits_of_float(quadrant) + quarter_turns
        odd = even if turns32 & 1 else odd
        return float_of_bits(bits_of_float(odd) ^ turns32 >> 1 << 31)
    else:
        odd = r + mul_add(r * square, sin_tail(square), low)
        even = one + mul_add(square, even, -r * low)
        turns64 = bits_of_double(quadrant) + quarter_turns
        # A mask, because the baseline has no 64-bit integer comparison.
        turns64, mask = turns64 >> 1 << 63, -(turns64 & 1)
        return double_of_bits((bits_of_double(even) & mask | bits_of_double(odd) & ~mask) ^ turns64)


cdef inline floating sine(floating x, int quarter_turns) noexcept nogil:
    cdef floating low, quadrant
    cdef floating r = split_quadrant(x, &low, &quadrant)
    return turned_sine(r, low, quadrant, quarter_turns)


cdef double any_sine(double x, int quarter_turns) noexcept nogil:
    cdef double low, r
    cdef int more
    if not (finite(x) and sin_is_rare(x)):
        return math.cos(x) if quarter_turns else math.sin(x)
    r = split_huge(x, &low, &more)
    return turned_sine(r, low, 0.0, quarter_turns + more)


cdef inline floating sin_of(floating x) noexcept nogil:
    cdef floating result = sine(x, 0)
    return x if x == <floating>0 else result


cdef inline floating cos_of(floating x) noexcept nogil:
    return sine(x, 1)


cdef inline floating sin_rare(floating x) noexcept nogil:
    return any_sine(x, 0)


cdef inline floating cos_rare(floating x) noexcept nogil:
    return any_sine(x, 1)


cdef inline floating atan2_of(floating y, floating x) noexcept nogil:
    """The angle is a whole number of eighths of a turn, plus or minus atan(t) for |t| <= 1/2."""
    cdef floating zero = 0, one = 1, two = 2, four = 4
    # The high part of pi/4 is short, so that its products with `eighths` are exact.
    cdef floating eighth = by_type(x, 0.785398006439209, 0.7853981633974483)
    cdef floating eighth_low = by_type(x, 1.5695823663008923e-07, 3.061616997868383e-17)
    cdef floating across = magnitude(x), up = magnitude(y)
    cdef floating small = smaller(up, across), large = larger(up, across)
    cdef bint diagonal = small + small > large
    cdef floating t = (small - large if diagonal else small) / (
        small + large if diagonal else large
    )
    cdef floating eighths = one if diagonal else zero
    t = zero if large == zero else t
    eighths, t = two - eighths if up > across else eighths, -t if up > across else t
    cdef bint left = with_sign(one, x) < zero
    eighths, t = four - eighths if left else eighths, -t if left else t
    cdef floating whole = eighths * eighth, rough = whole + t
    cdef floating tail = mul_add(t * (t * t), atan_tail(t * t), eighths * eighth_low)
    return with_sign(rough + (whole - rough + t + tail), y)


cdef inline bint atan2_is_rare(floating y, floating x) noexcept nogil:
    return not finite(magnitude(x) + magnitude(y))


cdef inline floating atan2_rare(floating y, floating x) noexcept nogil:
    return math.atan2(y, x)

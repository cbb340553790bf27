# cbrt and hypot.

cdef enum:
    GUESS_BITS = 7  # fraction bits in the first guess: so few that a float holds its cube exactly


cdef inline floating rough_cbrt(floating x) noexcept nogil:
    """Estimate the cube root of a normal x > 0 within 4%, treating its bits as a logarithm."""
    cdef int dropped = (23 if floating is float else 52) - GUESS_BITS
    cdef floating centring = -0.0337, third = 1.0 / 3.0, leading
    cdef floating offset = (by_type(x, 127, 1023) * 2 * third + centring) * (1 << GUESS_BITS)
    if floating is float:
        leading = float_of_bits(bits_of_float(x) >> dropped | bits_of_float(shifter(x)))
    else:
        leading = double_of_bits(bits_of_double(x) >> dropped | bits_of_double(shifter(x)))
    cdef floating shifted = mul_add(leading - shifter(x), third, shifter(x) + offset)
    if floating is float:
        return float_of_bits(bits_of_float(shifted) << dropped)
    else:
        return double_of_bits(bits_of_double(shifted) << dropped)


cdef inline floating cbrt_of(floating x) noexcept nogil:
    """Compute guess * cbrt(x / guess^3). x is scaled first, so that the cube is a normal number."""
    cdef floating zero = 0, one = 1, up = 2.0 ** 32, down = 0.5, size = magnitude(x)
    cdef floating moderate = size * (up * up * up if size < one else down * down * down)
    cdef floating guess = rough_cbrt(moderate), cube = guess * guess * guess
    cdef floating s = (moderate - cube) / (moderate + cube)
    cdef floating root = mul_add(guess * s, cbrt_tail(s), guess)
    root = with_sign(root * (one / up if size < one else one / down), x)
    return root if (size > zero) & finite(x) else x


cdef inline floating hypot_of(floating a, floating b) noexcept nogil:
    """Compute sqrt(a^2 + b^2), scaled by a power of two so that the larger square is normal."""
    cdef floating one = 1, infinity = math.INFINITY, size = magnitude(a) + magnitude(b)
    cdef floating limit = by_type(a, 2.0 ** 40, 2.0 ** 400)
    cdef floating step = by_type(a, 2.0 ** 90, 2.0 ** 700)
    cdef floating scale = one / step if size > limit else (step if size < one / limit else one)
    cdef floating back = step if size > limit else (one / step if size < one / limit else one)
    cdef floating x = a * scale, y = b * scale, root = sqrt_of(mul_add(x, x, y * y)) * back
    return infinity if (magnitude(a) == infinity) | (magnitude(b) == infinity) else root

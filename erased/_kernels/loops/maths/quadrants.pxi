# Reducing an angle by pi/2.

include "maths/powers.pxi"
include "maths/huge_angles.pxi"


cdef inline floating half_pi_low(floating like) noexcept nogil:
    """Return the rounding error of pi/2 in this type."""
    return by_type(like, -4.371138828673793e-08, 6.123233995736766e-17)


cdef inline floating split_quadrant(floating x, floating* low, floating* quadrant) noexcept nogil:
    """Split x into k pi/2 + result + low, with k in the low bits of `quadrant`.

    pi/2 comes in 33-bit pieces, whose products with k are exact while k < 2^20. A fused product is
    exact anyway, so with FMA a float needs no double arithmetic.
    """
    cdef float turns, rest
    if floating is float:
        if HAS_FMA:
            low[0], quadrant[0] = 0, mul_add(x, <float>math.M_2_PI, shifter(x))
            turns = quadrant[0] - shifter(x)
            rest = mul_add(turns, <float>-1.5707963705062866, x)
            rest = mul_add(turns, <float>4.371138828673793e-08, rest)
            return mul_add(turns, <float>1.7151245100058819e-15, rest)
    cdef double wide = x, shifted = mul_add(wide, <double>math.M_2_PI, shifter(wide))
    cdef double k = shifted - shifter(wide), first = mul_add(k, -1.5707963267341256, wide)
    cdef double second, third, piece = 6.077100506303966e-11, next_piece = 2.0222662487111665e-21
    if floating is float:
        low[0], quadrant[0] = 0, <float>k + shifter(x)
        return <float>mul_add(k, -6.077100506506192e-11, first)
    else:
        second = mul_add(k, -piece, first)
        third = mul_add(k, -next_piece, second)
        low[0] = mul_add(k, -piece, first - second) + mul_add(k, -next_piece, second - third)
        low[0], quadrant[0] = mul_add(k, -8.4784276603689e-32, low[0]), shifted
        return third


cdef inline bint sin_is_rare(floating x) noexcept nogil:
    return magnitude(x) > by_type(x, 1e6, 1.6e6)

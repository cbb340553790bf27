# tan.


cdef inline float split_float_quadrant(float x, float* low, float* quadrant) noexcept nogil:
    """Act as `split_quadrant`, but give a float a `low` part too, which the steep tangent needs."""
    cdef float turns, rest, piece, r
    cdef double wide, wide_low, wide_quadrant
    if HAS_FMA:
        quadrant[0] = mul_add(x, <float>math.M_2_PI, shifter(x))
        turns = quadrant[0] - shifter(x)
        rest, piece = mul_add(turns, <float>-math.M_PI_2, x), turns * -half_pi_low(x)
        r = rest + piece
        low[0] = rest - r + piece + mul_add(turns, -half_pi_low(x), -piece)
        low[0] = mul_add(turns, <float>1.7151245100058819e-15, low[0])
        return r
    wide = split_quadrant(<double>x, &wide_low, &wide_quadrant)
    quadrant[0], r = <float>(wide_quadrant - shifter(wide)) + shifter(x), <float>wide
    low[0] = <float>(wide - r)
    return r


cdef inline floating turned_tangent(floating r, floating low, floating quadrant) noexcept nogil:
    """Return tan(r + low), or -1 over it in an odd quadrant, correcting the rounding of both."""
    cdef floating one = 1, square = r * r
    cdef floating tail = mul_add(r * square, tan_tail(square), mul_add(low, square, low))
    cdef floating near = r + tail, inverse = -one / near
    cdef floating error = mul_add(inverse, r - near + tail, product_less_near(inverse, near, -one))
    cdef floating turned = mul_add(inverse, error, inverse)
    cdef uint64_t mask
    if floating is float:
        return turned if bits_of_float(quadrant) & 1 else near
    else:  # a mask, as in `turned_sine`
        mask = -(bits_of_double(quadrant) & 1)
        return double_of_bits(bits_of_double(turned) & mask | bits_of_double(near) & ~mask)


cdef inline floating tan_of(floating x) noexcept nogil:
    cdef floating r, low, quadrant
    if floating is float:
        r = split_float_quadrant(x, &low, &quadrant)
    else:
        r = split_quadrant(x, &low, &quadrant)
    r = turned_tangent(r, low, quadrant)
    return x if x == <floating>0 else r


cdef inline floating tan_rare(floating x) noexcept nogil:
    cdef double r, low
    cdef int quarter_turns
    if not finite(x):
        return math.NAN
    r = split_huge(x, &low, &quarter_turns)
    return turned_tangent(r, low, shifter(r) + quarter_turns)

# float16 and bfloat16, to and from float32. Narrowing rounds to even.

cdef enum:
    FLOAT_INFINITY = 0x7F800000
    HALF_INFINITY = 0x7C00
    HALF_SIGN = 0x8000
    HALF_NAN = 0x7E00
    DROPPED_BITS = 13  # fraction bits that a float32 has beyond a float16's
    BIAS_GAP = (127 - 15) << 23
    QUIET_BFLOAT = 0x40


cdef inline float from_float16(uint16_t half) noexcept nogil:
    cdef uint32_t size = half & (HALF_SIGN - 1), bits = (size << DROPPED_BITS) + BIAS_GAP
    cdef float subnormal = <float><int32_t>size * <float>(2.0 ** -24)
    bits = bits | FLOAT_INFINITY if size >= HALF_INFINITY else bits
    bits = bits_of_float(subnormal) if size < 1 << 10 else bits
    return float_of_bits(bits | <uint32_t>(half & HALF_SIGN) << 16)


cdef inline uint16_t to_float16(float x) noexcept nogil:
    cdef float size = magnitude(x), half = 0.5  # the ULP of 0.5 is float16's smallest step
    cdef uint32_t bits = bits_of_float(size) - BIAS_GAP
    bits = (bits + (1 << DROPPED_BITS - 1) - 1 + (bits >> DROPPED_BITS & 1)) >> DROPPED_BITS
    cdef uint32_t subnormal = bits_of_float(size + half) - bits_of_float(half)
    bits = subnormal if size < <float>(2.0 ** -14) else min(bits, <uint32_t>HALF_INFINITY)
    bits = HALF_NAN if x != x else bits
    return bits | (bits_of_float(x) >> 16 & HALF_SIGN)


cdef inline float from_bfloat16(uint16_t half) noexcept nogil:
    return float_of_bits(<uint32_t>half << 16)


cdef inline uint16_t to_bfloat16(float x) noexcept nogil:
    cdef uint32_t bits = bits_of_float(x)
    cdef uint32_t rounded = bits + (HALF_SIGN - 1) + (bits >> 16 & 1)
    return (bits | <uint32_t>QUIET_BFLOAT << 16 if x != x else rounded) >> 16

# Reducing any double by pi/2 (Payne and Hanek, 1983). An angle can be within 2^-61 of a multiple of
# it, and there the reduction in glibc leaves an error of 8 ULP.

cdef extern from *:
    """
    /* The bits of 2/pi after the point, behind a word of zeros. */
    static const uint64_t TWO_OVER_PI[] = {
        0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
        0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
        0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
        0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
        0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB,
    };
    """
    const uint64_t* TWO_OVER_PI
    ctypedef uint64_t Unsigned128 "unsigned __int128"
    ctypedef int64_t Signed128 "__int128"

cdef double HALF_PI_LOW = 6.123233995736766e-17


cdef inline uint64_t bits_from(int first) noexcept nogil:
    cdef const uint64_t* words = TWO_OVER_PI + first // 64
    return (<Unsigned128>words[0] << 64 | words[1]) >> (64 - first % 64)


cdef inline double split_huge(double x, double* low, int* quarter_turns) noexcept nogil:
    """Split a finite x, with |x| >= 1, into quarter_turns pi/2 + result + low, modulo 2 pi."""
    cdef uint64_t bits = bits_of_double(magnitude(x)), whole = bits << 12 >> 12 | 1ULL << 52
    # Only these 192 bits of 2/pi matter: earlier ones give whole turns, and later ones under
    # 2^-137.
    cdef int first = <int>(bits >> 52) - 1075 + 62
    cdef Unsigned128 turns = (
        (<Unsigned128>(whole * bits_from(first)) << 64) + <Unsigned128>whole * bits_from(first + 64)
        + (<Unsigned128>whole * bits_from(first + 128) >> 64)
    )
    turns = -turns if x < 0 else turns
    quarter_turns[0] = ((turns >> 125) + 1) >> 1 & 3
    cdef Signed128 rest = <Signed128>(turns << 2) >> 2
    cdef double high = <double>rest, small = <double>(rest - <Signed128>high)
    low[0] = product_error(high, math.M_PI_2) + (small * math.M_PI_2 + high * HALF_PI_LOW)
    low[0] *= 2.0 ** -126
    return high * math.M_PI_2 * 2.0 ** -126

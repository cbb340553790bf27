# Integer division by one divisor, as a multiplication (Granlund and Montgomery, 1994).

cdef extern from *:
    """
    /* Once GCC sees that a factor came from a wider type, it multiplies in wider lanes. */
    #define forget_origin(x) __asm__("" : "+r"(x))
    """
    void forget_origin(...) nogil
    ctypedef uint64_t Wide "unsigned __int128"
    int leading_zeros "__builtin_clzll"(uint64_t bits) nogil

ctypedef fused natural:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    SMALL_BITS = 48  # dividends that fit in this many bits can be divided exactly in doubles

cdef struct Divisor:
    uint64_t size
    uint64_t multiplier
    int shift
    double inverse  # a little too large, so that whole quotients do not round down


cdef inline Divisor prepared(integer b) noexcept nogil:
    """Precompute the constants for dividing by `b`.

    Zero is refused beforehand, but must not trap if another thread writes one.
    """
    cdef Divisor divisor
    cdef bint negative = is_signed(b) & (b <= 0)
    divisor.size = max(<uint64_t>0 - <uint64_t>b if negative else <uint64_t>b, 1)
    divisor.shift = 63 - leading_zeros(divisor.size - 1 | 1)
    cdef uint64_t excess = (<uint64_t>2 << divisor.shift) - divisor.size
    divisor.inverse = (1 + 2.0 ** -50) / divisor.size
    if sizeof(integer) == 1:
        divisor.multiplier = 0xFFFF // divisor.size + 1
    elif sizeof(integer) < 8:
        divisor.multiplier = (excess << 8 * sizeof(integer) % 64) // divisor.size + 1
    else:
        divisor.multiplier = (<Wide>excess << 64) // divisor.size + 1
    return divisor


cdef inline natural high_product(natural a, natural b) noexcept nogil:
    if natural is uint64_t:
        return <Wide>a * b >> 64
    elif natural is uint32_t:
        return <uint64_t>a * b >> 32
    else:
        return <uint32_t>a * b >> 16


cdef inline natural quotient_of(
    natural n, Divisor divisor, natural multiplier, uint16_t scale, bint in_doubles
) noexcept nogil:
    cdef natural high, mean
    if divisor.size == 1:
        return n
    if sizeof(natural) == 4 and in_doubles:
        return <int32_t>(magnitude(<double><int32_t>n) * divisor.inverse)
    if sizeof(natural) == 8 and in_doubles:
        return small_as_integer(truncated(small_as_double(n) * divisor.inverse))
    if natural is uint8_t:
        return high_product[uint16_t](n, scale)
    else:
        high = high_product[natural](n, multiplier)
        mean = high + (<natural>(n - high) >> 1)
        if natural is uint16_t:  # GCC would widen the lanes for a shift
            return high_product[natural](mean, scale) if divisor.shift else mean
        else:
            return mean >> divisor.shift


cdef inline void divide_all(
    natural* out, const integer* a, integer b, Py_ssize_t count, bint floors, bint remainder,
    natural flip, bint in_doubles,
) noexcept nogil:
    """Divide each of `a` by `b`, storing the quotient or the `remainder`.

    `flip` is all ones if `b` is negative. To round a negative quotient down, the dividend is
    complemented before the unsigned division, and the quotient after it.
    """
    cdef Divisor divisor = prepared(b)
    cdef natural n, sign, quotient, multiplier = divisor.multiplier
    cdef uint16_t scale = (
        divisor.multiplier if sizeof(natural) == 1 else 0x10000 >> divisor.shift % 16
    )
    cdef integer x
    forget_origin(multiplier)
    forget_origin(scale)
    for i in range(count):
        x = a[i]
        if not is_signed(x):
            quotient = quotient_of[natural](x, divisor, multiplier, scale, in_doubles)
        elif floors:
            n = (<natural>x ^ flip) - flip
            sign = -<natural>(<integer>(x ^ flip) < <integer>flip)
            quotient = sign ^ quotient_of[natural](n ^ sign, divisor, multiplier, scale, in_doubles)
        else:
            sign = -<natural>(x <= 0)
            n = (<natural>x ^ sign) - sign
            quotient = quotient_of[natural](n, divisor, multiplier, scale, in_doubles)
            quotient = (quotient ^ sign ^ flip) - (sign ^ flip)
        out[i] = <natural>x - quotient * <natural>b if remainder else quotient


cdef inline bint are_small(const integer* a, Py_ssize_t count) noexcept nogil:
    """Return whether all of `a` are small enough to divide by multiplying with a double inverse."""
    cdef uint64_t seen = 0
    for i in range(count):
        seen |= beyond(a[i], SMALL_BITS)
    return seen == 0


cdef inline void divide_by_scalar(
    natural* out, const integer* a, integer b, Py_ssize_t count, bint floors, bint remainder
) noexcept nogil:
    """Divide by `b`, in doubles where a vector high multiply is missing or slow."""
    cdef bint negative = is_signed(b) & (b <= 0), in_doubles = is_signed(b) & (sizeof(b) == 4)
    cdef natural flip = <natural>-1
    cdef Py_ssize_t done
    cdef uint32_t factor
    cdef int shift = 63 - leading_zeros(<uint64_t>b - 1 | 1)
    if integer is int32_t and floors and not remainder and b > 1:
        factor = ((1ULL << 32 + shift) - 1) // <uint64_t>b + 1
        done = floor_divide_words(out, a, count, factor, shift)
        out, a, count = out + done, a + done, count - done
    if sizeof(b) == 8 and are_small(a, count):
        divide_all[natural, integer](out, a, b, count, floors, remainder, flip * negative, True)
    elif negative:
        divide_all[natural, integer](out, a, b, count, floors, remainder, flip, in_doubles)
    else:
        divide_all[natural, integer](out, a, b, count, floors, remainder, 0, in_doubles)

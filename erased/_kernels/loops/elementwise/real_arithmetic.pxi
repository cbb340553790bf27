# The exact ops on integers and floats. `<op>_of` is the scalar function of a row of the op table
# that has no `formula`. Write `|` and `&` for `or` and `and`: a branch stops the vectoriser.

include "elementwise/complex_arithmetic.pxi"


cdef inline bint is_signed(ordered like) noexcept nogil:
    return <ordered>-1 < 0


cdef inline ordered abs_of(ordered x) noexcept nogil:
    if ordered in floating:
        return magnitude(x)
    else:
        return <ordered>-x if is_signed(x) & (x <= 0) else x


cdef inline ordered sign_of(ordered x) noexcept nogil:
    cdef ordered zero = 0, one = 1
    if ordered in floating:
        return zero if x == zero else (x if x != x else with_sign(one, x))
    else:
        return one if x > zero else (zero if x == zero else <ordered>-1)


cdef inline double small_as_double(int64_t x) noexcept nogil:
    """Convert `x`, where |x| < 2^51. Below x86-64-v4, no vector instruction does so."""
    return double_of_bits(bits_of_double(1.5 * 2.0 ** 52) + x) - 1.5 * 2.0 ** 52


cdef inline int64_t small_as_integer(double x) noexcept nogil:
    return bits_of_double(x + 1.5 * 2.0 ** 52) - bits_of_double(1.5 * 2.0 ** 52)


cdef inline ordered trunc_divide_of(ordered a, ordered b) noexcept nogil:
    """Return a / b, rounded towards zero.

    A zero integer divisor is refused beforehand, but must not trap if another thread writes one.
    """
    cdef bint negates = is_signed(a) & (b == <ordered>-1)
    cdef ordered quotient, divisor
    if ordered in floating:
        return truncated(a / b)
    else:  # a wide enough float divides exactly, and has a vector instruction
        if sizeof(ordered) == 8:  # `trunc_divide_rare` redoes larger numbers
            return small_as_integer(truncated(small_as_double(a) / small_as_double(b)))
        divisor = 1 if (b == 0) | negates else b
        if sizeof(ordered) <= 2:
            quotient = <ordered><int32_t>(<float>a / <float>divisor)
        else:
            quotient = <ordered>(<double>a / <double>divisor)
        return <ordered>-a if negates else quotient


cdef inline uint64_t beyond(integer x, int bits) noexcept nogil:
    """Return zero if and only if `x` fits in `bits` bits, including any sign bit."""
    return (<uint64_t>x + (1ULL << bits - 1 if is_signed(x) else 0)) >> bits


cdef inline bint trunc_divide_is_rare(integer a, integer b) noexcept nogil:
    """Return whether either operand is too large for `small_as_double`."""
    return beyond(a, 51) | beyond(b, 51) != 0


cdef inline integer trunc_divide_rare(integer a, integer b) noexcept nogil:
    if (b == 0) | (is_signed(a) & (b == <integer>-1)):
        return -a
    return a // b


cdef inline ordered divide_of(ordered a, ordered b) noexcept nogil:
    if ordered in floating:
        return a / b
    else:
        return trunc_divide_of(a, b)


cdef inline integer divide_rare(integer a, integer b) noexcept nogil:
    return trunc_divide_rare(a, b)


cdef inline ordered fmod_of(ordered a, ordered b) noexcept nogil:
    cdef double size, modulus, quotient, rest
    if ordered in floating:  # exact, because the quotient has at most 26 bits
        size, modulus = magnitude(a), magnitude(b)
        quotient = truncated(size / modulus)
        rest = size - quotient * upper_half(modulus) - quotient * (modulus - upper_half(modulus))
        return with_sign(<ordered>(rest + modulus if rest < 0 else rest), a)
    else:
        return a - trunc_divide_of(a, b) * b


cdef inline bint fmod_is_rare(ordered a, ordered b) noexcept nogil:
    cdef ordered largest, quotient_limit
    if ordered in floating:
        largest, quotient_limit = by_type(a, 1e30, 1e300), 1 << 25
        return not ((magnitude(a) < magnitude(b) * quotient_limit) & (magnitude(b) < largest))
    else:
        return trunc_divide_is_rare(a, b)


cdef inline ordered fmod_rare(ordered a, ordered b) noexcept nogil:
    if ordered in floating:
        return math.fmod(a, b)
    else:
        return a - trunc_divide_rare(a, b) * b


cdef inline bint rounds_up(ordered rest, ordered b) noexcept nogil:
    """Return whether the truncated quotient that left remainder `rest` is above the floor."""
    cdef ordered zero = 0
    return (rest != zero) & ((rest <= zero) != (b <= zero))


cdef inline ordered mod_from(ordered rest, ordered b) noexcept nogil:
    rest = <ordered>(rest + b) if rounds_up(rest, b) else rest
    if ordered in floating:
        return with_sign(rest, b)
    else:
        return rest


cdef inline ordered mod_of(ordered a, ordered b) noexcept nogil:
    return mod_from(fmod_of(a, b), b)


cdef inline ordered mod_rare(ordered a, ordered b) noexcept nogil:
    return mod_from(fmod_rare(a, b), b)


cdef inline floating floor_divide_from(floating rest, floating a, floating b) noexcept nogil:
    """Follow Python: return the quotient that goes with `mod`, snapped to the nearest integer."""
    cdef floating zero = 0, half = 0.5, one = 1
    cdef floating quotient = (a - rest) / b - (one if rounds_up(rest, b) else zero)
    cdef floating whole = floor_of(quotient)
    whole += one if quotient - whole > half else zero
    return with_sign(whole, with_sign(one, a) * b) if whole == zero else whole


cdef inline ordered floor_divide_of(ordered a, ordered b) noexcept nogil:
    cdef ordered quotient
    if ordered in floating:
        return floor_divide_from(fmod_of(a, b), a, b)
    else:
        quotient = trunc_divide_of(a, b)
        return quotient - rounds_up(<ordered>(a - quotient * b), b)


cdef inline ordered floor_divide_rare(ordered a, ordered b) noexcept nogil:
    if ordered in floating:
        return a / b if b == 0 else floor_divide_from(fmod_rare(a, b), a, b)
    else:
        return trunc_divide_rare(a, b) - rounds_up(fmod_rare(a, b), b)


cdef inline floating ceil_of(floating x) noexcept nogil:
    return -floor_of(-x)


cdef inline floating trunc_of(floating x) noexcept nogil:
    return truncated(x)


cdef inline floating round_of(floating x) noexcept nogil:
    """Round to even by adding a number whose ULP is 1, which needs no rounding instruction."""
    cdef floating whole = by_type(x, 1 << 23, 1LL << 52)
    return with_sign(magnitude(x) + whole - whole, x) if magnitude(x) < whole else x


cdef inline floating copysign_of(floating a, floating b) noexcept nogil:
    return with_sign(a, b)


cdef inline bint signbit_of(floating x) noexcept nogil:
    return with_sign(<floating>1, x) < <floating>0


cdef inline floating fmax_of(floating a, floating b) noexcept nogil:
    return b if a != a else larger(a, b)


cdef inline floating fmin_of(floating a, floating b) noexcept nogil:
    return b if a != a else smaller(a, b)


cdef inline integer shift_left_of(integer a, integer b) noexcept nogil:
    cdef integer last = 8 * sizeof(integer) - 1
    cdef integer shifted = a << (b & last)
    return 0 if b & ~last else shifted


cdef inline integer shift_right_of(integer a, integer b) noexcept nogil:
    cdef integer last = 8 * sizeof(integer) - 1
    cdef integer shifted = a >> (b & last), sign = a >> last if is_signed(a) else 0
    return sign if b & ~last else shifted


cdef inline bint is_finite_of(ordered x) noexcept nogil:
    if ordered in floating:
        return finite(x)
    else:
        return True


cdef inline bint is_inf_of(ordered x) noexcept nogil:
    if ordered in floating:
        return magnitude(x) == <ordered>math.INFINITY
    else:
        return False


cdef inline bint is_nan_of(ordered x) noexcept nogil:
    if ordered in floating:
        return x != x
    else:
        return False

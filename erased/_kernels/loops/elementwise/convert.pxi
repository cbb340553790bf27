# Conversions between dtypes, and the checks that come before a write.

from libc.string cimport memcpy

from erased._kernels.runtime.step cimport BAD_VALUE, NEGATIVE_EXPONENT, OK, ZERO_DIVISOR

include "scalars/combine.pxi"
include "scalars/floats.pxi"
include "scalars/halves.pxi"
include "simd/simd.pxi"

cdef enum:
    MARKS = 32  # that `pack_marks` takes
    BELOW_DOUBLE = 0x7FF  # the bits of a 64-bit integer that a double may lose


cdef inline integer saturated(floating x, integer lowest, integer highest) noexcept nogil:
    """Truncate `x` to an integer in [lowest, highest]. NaN gives zero."""
    cdef floating zero = 0, low = lowest, beyond = 2.0 * (highest // 2 + 1)
    cdef floating inside = at_least(x if x == x else zero, low)
    if sizeof(integer) < sizeof(floating):  # `highest` is exact as a float
        inside = at_most(inside, <floating>highest)
        return <integer>inside if integer is uint32_t else <integer><int32_t>inside
    cdef integer result = <integer>(inside if inside < beyond else zero)
    return highest if x >= beyond else result


cdef inline double double_of_integer(integer x) noexcept nogil:
    """Convert a 64-bit integer by putting each half into the fraction of a double.

    Below x86-64-v4, no vector instruction does this conversion.
    """
    cdef uint64_t sign = 1ULL << 63 if integer is int64_t else 0, bits = <uint64_t>x ^ sign
    cdef double high = double_of_bits(bits >> 32 | bits_of_double(2.0 ** 84))
    cdef double low = double_of_bits(bits << 32 >> 32 | bits_of_double(2.0 ** 52))
    return high - (2.0 ** 84 + 2.0 ** 52 + <double>sign) + low


cdef inline float rounded_to_odd(ordered x) noexcept nogil:
    """Round to float32, making an inexact result odd.

    Rounding that again, to a half type, gives the same as rounding once.
    """
    cdef double wide = x
    cdef ordered sticky
    if ordered is int64_t or ordered is uint64_t:
        sticky = x & ~<ordered>BELOW_DOUBLE | (BELOW_DOUBLE + 1 if x & BELOW_DOUBLE else 0)
        wide = <double>sticky if magnitude(wide) >= 2.0 ** 53 else wide
    cdef float near = <float>wide
    cdef uint32_t bits = bits_of_float(near)
    bits -= 1 if magnitude(<double>near) > magnitude(wide) else 0
    return float_of_bits(bits | (1 if <double>near != wide else 0))


cdef inline Py_ssize_t find_nonzero(
    char* bools, const uint64_t* x, Py_ssize_t count, int itemsize
) noexcept nogil:
    """Convert the start of a block of complex numbers to bools, and return how many that was."""
    cdef int64_t marks[MARKS]
    cdef uint64_t bits, signs = 1ULL << 63 | (1ULL << 31 if itemsize == 8 else 0)
    cdef Py_ssize_t done = 0
    while PACKS_MARKS and done + MARKS <= count:
        for lane in range(MARKS):
            if itemsize == 8:
                memcpy(&bits, x + done + lane, sizeof(bits))
            else:
                bits = x[2 * (done + lane)] | x[2 * (done + lane) + 1]
            marks[lane] = -1 if bits & ~signs else 0
        pack_marks(bools + done, marks, sizeof(marks[0]))
        done += MARKS
    return done


cdef inline int check_divisors(const integer* x, Py_ssize_t count) noexcept nogil:
    cdef integer found = 0
    for index in range(count):
        found |= 1 if x[index] == 0 else 0
    return ZERO_DIVISOR if found else OK


cdef inline int check_exponents(const integer* x, Py_ssize_t count) noexcept nogil:
    cdef integer found = 0
    for index in range(count):
        found |= x[index]
    return NEGATIVE_EXPONENT if found < 0 else OK


cdef inline int check_true(const uint8_t* x, Py_ssize_t count) noexcept nogil:
    return BAD_VALUE if check_divisors(x, count) else OK

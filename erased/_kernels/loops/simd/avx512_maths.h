/* Whole vectors of floats or doubles at x86-64-v4, with tables in registers and exponents at hand.
   ITEM_BYTES says which. */
#include "simd.h"

#if ITEM_BYTES == 4
typedef __m512 Vector;
#define OP(name) _mm512_##name##_ps
#define TEST(name) _mm512_##name##_ps_mask
#else
typedef __m512d Vector;
#define OP(name) _mm512_##name##_pd
#define TEST(name) _mm512_##name##_pd_mask
#endif

/* Sets of lanes, as the bits of an integer. */
#define is_special(x) TEST(fpclass)(x, 0x99) /* NaN or infinite */
#define is_nan(x) TEST(fpclass)(x, 0x81)
#define has_sign(x) TEST(fpclass)(x, 0x54)
#define is_equal(a, b) TEST(cmp)(a, b, _CMP_EQ_OQ)
#define choose(lanes, x, otherwise) OP(mask_mov)(otherwise, lanes, x)

#define each OP(set1)
#define load_all(at) (Vector) _mm512_loadu_si512(at)
#define load_some(at, count) (Vector) load_first(at, count)
#define store_all(at, x) _mm512_storeu_si512(at, (__m512i)(x))
#define mul_add OP(fmadd)
#define between(x, low, high) OP(min)(high, OP(max)(low, x)) /* a NaN stays */
#define times_two_to OP(scalef)                              /* a power, which is rounded down */
#define magnitude OP(abs)
#define floor_of(x) OP(roundscale)(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define exponent_of OP(getexp)
#define where_finite(test, x) OP(maskz_mov)(~is_special(test), x) /* and zero elsewhere */
#define signed_like(x, sign) \
    (Vector) _mm512_ternarylogic_epi32((__m512i)(x), (__m512i)(sign), (__m512i)each(-0.0), 0xD8)

/* From 0.75 to 1.5; 1 for a zero or an infinity, and NaN for a negative number. */
#define fraction_of(x) OP(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan)

/* Entries of a table of 128 bytes, by the low bits of `index`. */
#define look_up(table, index) \
    OP(permutex2var)(load_all(table), (__m512i)(index), load_all((const char *)(table) + 64))

/* AVX-512 operations for the table-driven maths loops, including lookups in registers and access to
   exponents. ITEM_BYTES selects floats or doubles. */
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

/* These tests return a bit mask of lanes. */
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
#define times_two_to OP(scalef)                              /* x * 2^floor(power) */
#define magnitude OP(abs)
#define floor_of(x) OP(roundscale)(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#define exponent_of OP(getexp)
#define where_finite(test, x) OP(maskz_mov)(~is_special(test), x) /* and zero elsewhere */
#define signed_like(x, sign) \
    (Vector) _mm512_ternarylogic_epi32((__m512i)(x), (__m512i)(sign), (__m512i)each(-0.0), 0xD8)

/* The significand, in [0.75, 1.5). It is 1 for a zero or an infinity, and NaN for a negative
   number. */
#define fraction_of(x) OP(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_zero | _MM_MANT_SIGN_nan)

/* Look up entries of a 128-byte table by the low bits of `index`. */
#define look_up(table, index) \
    OP(permutex2var)(load_all(table), (__m512i)(index), load_all((const char *)(table) + 64))

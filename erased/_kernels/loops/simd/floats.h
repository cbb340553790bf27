/* A float's bits, and whether multiply-add is one instruction. */
#ifndef ERASED_FLOATS_H
#define ERASED_FLOATS_H

#include <math.h>
#include <stdint.h>

#define REINTERPRET(From, To, x) (((union { From from; To to; }){.from = (x)}).to)
#define bits_of_float(x) REINTERPRET(float, uint32_t, x)
#define float_of_bits(x) REINTERPRET(uint32_t, float, x)
#define bits_of_double(x) REINTERPRET(double, uint64_t, x)
#define double_of_bits(x) REINTERPRET(uint64_t, double, x)

#if defined(__FMA__) || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

/* Converts the whole vectors of a block to or from float16, and returns how many elements that was. */
#if defined(__F16C__)
#include <immintrin.h>

static inline ptrdiff_t widen_halves(float *out, const uint16_t *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8)
        _mm256_storeu_ps(out + at, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(x + at))));
    return count & -8;
}

static inline ptrdiff_t narrow_halves(uint16_t *out, const float *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8)
        _mm_storeu_si128((__m128i *)(out + at),
                         _mm256_cvtps_ph(_mm256_loadu_ps(x + at), _MM_FROUND_TO_NEAREST_INT));
    return count & -8;
}
#else
#define widen_halves(out, x, count) 0
#define narrow_halves(out, x, count) 0
#endif

#endif

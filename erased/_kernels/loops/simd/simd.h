/* Vectors, their shuffles and streaming stores, which Cython cannot say. */
#ifndef ERASED_SIMD_H
#define ERASED_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define SIMD_INLINE static inline __attribute__((always_inline))

typedef uint8_t Bytes16 __attribute__((vector_size(16)));

SIMD_INLINE Bytes16 load16(const void *at) {
    Bytes16 vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

SIMD_INLINE void store16(void *at, Bytes16 vector) { memcpy(at, &vector, sizeof vector); }

/* Two vectors of 16 bytes, side by side. `pick_bytes` adds to `into` the bytes of `source` that
   `mask` picks, within each half; a mask byte with its top bit set picks none. */
#if defined(__AVX2__)
#define HAS_BYTE_SHUFFLE 1
typedef __m256i Pair;
typedef uint8_t Bytes32 __attribute__((vector_size(32)));
#define load32(at) _mm256_loadu_si256((const __m256i *)(at))
#define copy32(dest, source) store_pair(dest, load32(source))
#define load_pair(low, high) _mm256_loadu2_m128i((const __m128i *)(high), (const __m128i *)(low))
#define pick_bytes(into, source, mask) _mm256_or_si256(into, _mm256_shuffle_epi8(source, mask))
#define store_pair(at, pair) _mm256_storeu_si256((__m256i *)(at), pair)
#define store_halves(first, second, pair) \
    _mm256_storeu2_m128i((__m128i *)(second), (__m128i *)(first), pair)
#else
typedef struct { Bytes16 low, high; } Pair;
#define copy32(dest, source) memcpy(dest, source, 32)
#define load_pair(low, high) ((Pair){load16(low), load16(high)})
#define store_halves(first, second, pair) (store16(first, (pair).low), store16(second, (pair).high))
#define store_pair(at, pair) store_halves(at, (at) + 16, pair)

SIMD_INLINE Pair pick_bytes(Pair into, Pair source, Pair mask) {
#if defined(__aarch64__)
#define HAS_BYTE_SHUFFLE 1
    into.low |= (Bytes16)vqtbl1q_u8((uint8x16_t)source.low, (uint8x16_t)mask.low);
    into.high |= (Bytes16)vqtbl1q_u8((uint8x16_t)source.high, (uint8x16_t)mask.high);
#else
#define HAS_BYTE_SHUFFLE 0 /* so the planner never asks */
#endif
    return into;
}
#endif

#define no_bytes() ((Pair){0})

/* The even and the odd items of two pairs. Items of 4 or 8 bytes stay in their half: first those of
   `a`, and then those of `b`. Items of 16 bytes are the halves themselves. */
#if defined(__AVX2__)
#define DEAL(a, b, four, eight, sixteen, width) \
    (Pair)((width) == 4   ? _mm256_shuffle_ps((__m256)(a), (__m256)(b), four) \
           : (width) == 8 ? _mm256_shuffle_ps((__m256)(a), (__m256)(b), eight) \
                          : _mm256_permute2f128_ps((__m256)(a), (__m256)(b), sixteen))
#define evens(a, b, width) DEAL(a, b, 0x88, 0x44, 0x20, width)
#define odds(a, b, width) DEAL(a, b, 0xDD, 0xEE, 0x31, width)
#else
typedef uint32_t Words __attribute__((vector_size(16)));
#define DEAL_HALF(a, b, odd, width) \
    (Bytes16)((width) == 4 \
        ? __builtin_shufflevector((Words)(a), (Words)(b), odd, odd + 2, odd + 4, odd + 6) \
        : __builtin_shufflevector((Words)(a), (Words)(b), 2 * odd, 2 * odd + 1, 2 * odd + 4, \
                                  2 * odd + 5))
#define DEAL(a, b, odd, width) \
    (Pair){DEAL_HALF((a).low, (b).low, odd, width), DEAL_HALF((a).high, (b).high, odd, width)}
#define evens(a, b, width) ((width) == 16 ? (Pair){(a).low, (b).low} : DEAL(a, b, 0, width))
#define odds(a, b, width) ((width) == 16 ? (Pair){(a).high, (b).high} : DEAL(a, b, 1, width))
#endif

/* For writes that follow each other, and so fill whole lines: 4 or 8 bytes, or 16 aligned ones. */
SIMD_INLINE void stream_word(char *dest, const char *source, int size) {
#if defined(__x86_64__)
    long long word = 0;
    memcpy(&word, source, size < 8 ? size : 8);
    if (size == 4) _mm_stream_si32((int *)dest, (int)word);
    else if (size == 8) _mm_stream_si64((long long *)dest, word);
    else _mm_stream_si128((__m128i *)dest, (__m128i)load16(source));
#else
    memcpy(dest, source, size);
#endif
}

/* Writes one aligned cache line without first reading it. */
SIMD_INLINE void stream_line(char *dest, const char *source) {
#if defined(__AVX2__)
    for (int at = 0; at < 64; at += 32)
        _mm256_stream_si256((__m256i *)(dest + at), load32(source + at));
#elif defined(__x86_64__)
    for (int at = 0; at < 64; at += 16)
        _mm_stream_si128((__m128i *)(dest + at), (__m128i)load16(source + at));
#else
    memcpy(dest, source, 64); /* Arm cores notice whole-line writes by themselves */
#endif
}

#endif

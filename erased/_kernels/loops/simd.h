/* Shuffles and streaming stores, which Cython cannot say. */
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
#define load_pair(low, high) _mm256_loadu2_m128i((const __m128i *)(high), (const __m128i *)(low))
#define pick_bytes(into, source, mask) _mm256_or_si256(into, _mm256_shuffle_epi8(source, mask))
#define store_pair(at, pair) _mm256_storeu_si256((__m256i *)(at), pair)
#define store_halves(first, second, pair) \
    _mm256_storeu2_m128i((__m128i *)(second), (__m128i *)(first), pair)
#else
typedef struct { Bytes16 low, high; } Pair;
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

/* Byte `i` of the interleaved low (half = 0) or high (half = 8) items of two vectors of `size`
   bytes, within each 16 bytes: the pattern of punpck and zip. */
#define ZIP(i, width, half, size) \
    ((i) / 16 * 16 + (half) + (i) % 16 / (2 * (width)) * (width) + (i) % (width) + \
     (i) / (width) % 2 * (size))
#define ZIP4(i, ...) \
    ZIP(i, __VA_ARGS__), ZIP(i + 1, __VA_ARGS__), ZIP(i + 2, __VA_ARGS__), ZIP(i + 3, __VA_ARGS__)
#define ZIP16(i, ...) \
    ZIP4(i, __VA_ARGS__), ZIP4(i + 4, __VA_ARGS__), ZIP4(i + 8, __VA_ARGS__), ZIP4(i + 12, __VA_ARGS__)
#define ZIP32(i, ...) ZIP16(i, __VA_ARGS__), ZIP16(i + 16, __VA_ARGS__)
#define ZIP_ITEMS(a, b, width, half, size) \
    (width == 1   ? __builtin_shufflevector(a, b, ZIP##size(0, 1, half, size)) \
     : width == 2 ? __builtin_shufflevector(a, b, ZIP##size(0, 2, half, size)) \
     : width == 4 ? __builtin_shufflevector(a, b, ZIP##size(0, 4, half, size)) \
                  : __builtin_shufflevector(a, b, ZIP##size(0, 8, half, size)))

/* Transposes 16 / width rows by size / width columns. Each round of zips moves one bit of the
   row number into the column number. */
#define DEFINE_TRANSPOSE(size, load_column) \
    SIMD_INLINE void transpose##size(char *dest, const ptrdiff_t *row_dest, const char *source, \
                                     const ptrdiff_t *column_source, int width) { \
        const int count = 16 / width; \
        Bytes##size now[16] = {0}, next[16] = {0}; \
        _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) now[i] = load_column; \
        _Pragma("GCC unroll 4") for (int round = 1; round < count; round *= 2) { \
            _Pragma("GCC unroll 8") for (int i = 0; i < count / 2; i++) { \
                next[2 * i] = ZIP_ITEMS(now[i], now[i + count / 2], width, 0, size); \
                next[2 * i + 1] = ZIP_ITEMS(now[i], now[i + count / 2], width, 8, size); \
            } \
            _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) now[i] = next[i]; \
        } \
        _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) \
            memcpy(dest + row_dest[i], &now[i], size); \
    }

DEFINE_TRANSPOSE(16, load16(source + column_source[i]))

#if defined(__AVX2__)
#define VECTOR_BYTES 32
typedef uint8_t Bytes32 __attribute__((vector_size(32)));
DEFINE_TRANSPOSE(32, (Bytes32)load_pair(source + column_source[i], source + column_source[i + count]))
#define transpose_vector transpose32
#define copy32(dest, source) \
    _mm256_storeu_si256((__m256i *)(dest), _mm256_loadu_si256((const __m256i *)(source)))
#else
#define VECTOR_BYTES 16
#define transpose_vector transpose16
#define copy32(dest, source) memcpy(dest, source, 32)
#endif

/* Which of 32 bytes, each all zeros or all ones, is the first to be set; or 32. */
SIMD_INLINE int first_mark(const void *marks) {
#if defined(__AVX2__)
    return _tzcnt_u32(_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)marks)));
#else
    uint64_t words[4];
    memcpy(words, marks, sizeof words);
    for (int i = 0; i < 4 && (words[0] | words[1] | words[2] | words[3]); i++)
        if (words[i]) return 8 * i + __builtin_ctzll(words[i]) / 8;
    return 32;
#endif
}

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
        _mm256_stream_si256((__m256i *)(dest + at), _mm256_loadu_si256((const __m256i *)(source + at)));
#elif defined(__x86_64__)
    for (int at = 0; at < 64; at += 16)
        _mm_stream_si128((__m128i *)(dest + at), (__m128i)load16(source + at));
#else
    memcpy(dest, source, 64); /* Arm cores notice whole-line writes by themselves */
#endif
}

#endif

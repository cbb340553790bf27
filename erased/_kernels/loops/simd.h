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
#define copy32(dest, source) \
    _mm256_storeu_si256((__m256i *)(dest), _mm256_loadu_si256((const __m256i *)(source)))
#else
#define VECTOR_BYTES 16
#define transpose32 transpose16 /* never asked for */
#define copy32(dest, source) memcpy(dest, source, 32)
#endif

#define transpose(dest, rows, source, columns, width, size) \
    (size == 16 ? transpose16 : transpose32)(dest, rows, source, columns, width)

/* The even and the odd items of two pairs. Items of 4 or 8 bytes stay in their half: first those of
   `a`, and then those of `b`. */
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
        : __builtin_shufflevector((Words)(a), (Words)(b), 2 * odd, 2 * odd + 1, 2 * odd + 4, 2 * odd + 5))
#define DEAL(a, b, odd, width) \
    (Pair){DEAL_HALF((a).low, (b).low, odd, width), DEAL_HALF((a).high, (b).high, odd, width)}
#define evens(a, b, width) ((width) == 16 ? (Pair){(a).low, (b).low} : DEAL(a, b, 0, width))
#define odds(a, b, width) ((width) == 16 ? (Pair){(a).high, (b).high} : DEAL(a, b, 1, width))
#endif

/* Three channels. 3 is coprime to the number of items in 16 bytes, so across three vectors of
   pixels a channel has each place once. Sorting them takes one shuffle for each channel and a few
   blends, where compilers use three times as many. Both return how many pixels they moved. */
#if defined(__AVX2__)
typedef struct { Bytes32 spread[3], collect[3], owns[3]; } Threes;

SIMD_INLINE Threes threes(int width) {
    const int count = 16 / width;
    Threes masks = {0};
    _Pragma("GCC unroll 3") for (int channel = 0; channel < 3; channel++)
        _Pragma("GCC unroll 32") for (int byte = 0; byte < 32; byte++) {
            int pixel = byte % 16 / width, place = (3 * pixel + channel) % count;
            masks.collect[channel][byte] = place * width + byte % width;
            masks.spread[channel][byte / 16 * 16 + place * width + byte % width] = byte % 16;
            masks.owns[channel][byte] = pixel % 3 == channel ? 0xFF : 0;
        }
    return masks;
}

#define blend_bytes(a, b, mask) _mm256_blendv_epi8(a, b, (__m256i)(mask))
#define shuffle_bytes(a, mask) _mm256_shuffle_epi8(a, (__m256i)(mask))
/* The places that `channel` has in the `vector`th 16 bytes of pixels. */
#define PLACES(vector, channel) masks.owns[((channel) + 2 * (vector) * (16 / width)) % 3]

SIMD_INLINE ptrdiff_t zip_three(char *line, const char *const *planes, ptrdiff_t count, int width) {
    const Threes masks = threes(width);
    const char *plane[3] = {planes[0], planes[1], planes[2]};
    ptrdiff_t at = 0;
    for (; at + 32 <= count * width; at += 32, line += 96) {
        Pair channels[3], pixels[3];
        _Pragma("GCC unroll 3") for (int i = 0; i < 3; i++)
            channels[i] = shuffle_bytes(_mm256_loadu_si256((const Pair *)(plane[i] + at)), masks.spread[i]);
        _Pragma("GCC unroll 3") for (int i = 0; i < 3; i++)
            pixels[i] = blend_bytes(blend_bytes(channels[0], channels[1], PLACES(i, 1)), channels[2], PLACES(i, 2));
        store_pair(line, _mm256_permute2x128_si256(pixels[0], pixels[1], 0x20));
        store_pair(line + 32, _mm256_blend_epi32(pixels[2], pixels[0], 0xF0));
        store_pair(line + 64, _mm256_permute2x128_si256(pixels[1], pixels[2], 0x31));
    }
    return at / width;
}

/* Sorts the pixels at `line` into 32 bytes for each channel. */
#define CAN_UNZIP(channels, width) ((channels) == 3 || (width) >= 4)

SIMD_INLINE void unzip(void *sorted, const char *line, int channels, int width) {
    const Threes masks = threes(width);
    Pair in[4] = {{0}}, out[4] = {{0}};
    _Pragma("GCC unroll 4") for (int i = 0; i < channels; i++)
        in[i] = load_pair(line + 16 * i, line + 16 * (channels + i));
    _Pragma("GCC unroll 4") for (int i = 0; i < channels; i++) {
        if (width == 16) out[i] = in[i];
        else if (channels == 3)
            out[i] = shuffle_bytes(blend_bytes(blend_bytes(in[0], in[1], PLACES(1, i)), in[2], PLACES(2, i)),
                                   masks.collect[i]);
        else if (channels == 2) out[i] = i ? odds(in[0], in[1], width) : evens(in[0], in[1], width);
        else {
            Pair a = i % 2 ? odds(in[0], in[1], width) : evens(in[0], in[1], width);
            Pair b = i % 2 ? odds(in[2], in[3], width) : evens(in[2], in[3], width);
            out[i] = i / 2 ? odds(a, b, width) : evens(a, b, width);
        }
        store_pair((char *)sorted + 32 * i, out[i]);
    }
}
#else
#define zip_three(...) 0
#define CAN_UNZIP(channels, width) 0
#define unzip(...) (void)0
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

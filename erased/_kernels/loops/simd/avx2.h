/* x86-64-v3, and the 32-byte half of x86-64-v4. */
#include <immintrin.h>

typedef __m256i Pair;
typedef uint8_t Bytes32 __attribute__((vector_size(32)));
#define load32(at) _mm256_loadu_si256((const __m256i *)(at))
#define copy32(dest, source) store_pair(dest, load32(source))
#define load_pair(low, high) _mm256_loadu2_m128i((const __m128i *)(high), (const __m128i *)(low))
#define pick_bytes(into, source, mask) _mm256_or_si256(into, _mm256_shuffle_epi8(source, mask))
#define store_pair(at, pair) _mm256_storeu_si256((__m256i *)(at), pair)
#define store_halves(first, second, pair) \
    _mm256_storeu2_m128i((__m128i *)(second), (__m128i *)(first), pair)
#define load_pieces32(source, offsets, gap) \
    (Bytes32) load_pair((source) + (offsets)[0], (source) + (offsets)[gap])

#define DEAL(a, b, four, eight, sixteen, width) \
    (Pair)((width) == 4   ? _mm256_shuffle_ps((__m256)(a), (__m256)(b), four) \
           : (width) == 8 ? _mm256_shuffle_ps((__m256)(a), (__m256)(b), eight) \
                          : _mm256_permute2f128_ps((__m256)(a), (__m256)(b), sixteen))
#define evens(a, b, width) DEAL(a, b, 0x88, 0x44, 0x20, width)
#define odds(a, b, width) DEAL(a, b, 0xDD, 0xEE, 0x31, width)

#define spliced(a, b, count) _mm256_blendv_epi8(b, a, load32(FIRST_BYTES(count)))
#define mark_bits(marks, width) \
    ((width) == 4 ? _mm256_movemask_ps((__m256)load32(marks)) \
                  : _mm256_movemask_pd((__m256d)load32(marks)))
#define first_mark(marks) \
    __builtin_ctzll((uint32_t)_mm256_movemask_epi8(load32(marks)) | 1ULL << 32)

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name

#define stream_line stream_line
SIMD_INLINE void stream_line(char *dest, const char *source) {
    for (int at = 0; at < 64; at += 32)
        _mm256_stream_si256((__m256i *)(dest + at), load32(source + at));
}

#define widen_halves widen_halves
SIMD_INLINE ptrdiff_t widen_halves(float *out, const uint16_t *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8)
        _mm256_storeu_ps(out + at, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(x + at))));
    return count & -8;
}

SIMD_INLINE ptrdiff_t narrow_halves(uint16_t *out, const float *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8)
        _mm_storeu_si128((__m128i *)(out + at),
                         _mm256_cvtps_ph(_mm256_loadu_ps(x + at), _MM_FROUND_TO_NEAREST_INT));
    return count & -8;
}

/* The instruction gives INT32_MIN for whatever does not fit, which is right only below. */
#define truncate_floats truncate_floats
SIMD_INLINE ptrdiff_t truncate_floats(int32_t *out, const float *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8) {
        __m256 item = _mm256_loadu_ps(x + at);
        __m256 above = _mm256_cmp_ps(item, _mm256_set1_ps(0x1p31f), _CMP_GE_OQ);
        __m256 known = _mm256_cmp_ps(item, item, _CMP_ORD_Q);
        store_pair(out + at, (_mm256_cvttps_epi32(item) ^ (Pair)above) & (Pair)known);
    }
    return count & -8;
}

SIMD_INLINE ptrdiff_t truncate_doubles(int32_t *out, const double *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 4 <= count; at += 4) {
        __m256d item = _mm256_loadu_pd(x + at), known = _mm256_cmp_pd(item, item, _CMP_ORD_Q);
        item = _mm256_and_pd(_mm256_min_pd(item, _mm256_set1_pd(INT32_MAX)), known);
        _mm_storeu_si128((__m128i *)(out + at), _mm256_cvttpd_epi32(item));
    }
    return count & -4;
}

/* This and the channel shuffles below are written out, since compilers use three times as many
   shuffles. */
#define pack_marks pack_marks
SIMD_INLINE void pack_marks(char *bools, const void *marks, int width) {
    const char *at = marks;
    Pair words[4];
    UNROLLED for (int i = 0; i < 4; i++, at += 8 * width)
        words[i] = width == 4 ? load32(at) : evens(load32(at), load32(at + 32), 4);
    Pair bytes = _mm256_packs_epi16(_mm256_packs_epi32(words[0], words[1]),
                                    _mm256_packs_epi32(words[2], words[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    if (width == 8) bytes = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(bytes, 0xD8), 0xD8);
    store_pair(bools, _mm256_abs_epi8(bytes));
}
#endif

/* The even lanes are multiplied, and then the odd ones. */
#define floor_divide_words floor_divide_words
SIMD_INLINE ptrdiff_t floor_divide_words(uint32_t *out, const int32_t *x, ptrdiff_t count,
                                         uint32_t factor, int shift) {
    const Pair factors = _mm256_set1_epi32(factor), shifts = _mm256_set1_epi32(shift);
    for (ptrdiff_t at = 0; at + 8 <= count; at += 8) {
        Pair item = load32(x + at), sign = _mm256_srai_epi32(item, 31), size = item ^ sign;
        Pair even = _mm256_srli_epi64(_mm256_mul_epu32(size, factors), 32);
        Pair odd = _mm256_mul_epu32(_mm256_shuffle_epi32(size, 0xF5), factors);
        store_pair(out + at, _mm256_srlv_epi32(_mm256_blend_epi32(even, odd, 0xAA), shifts) ^ sign);
    }
    return count & -8;
}

/* 3 is coprime to the number of items in 16 bytes, so across three vectors of pixels a channel
   occupies each position exactly once. Blends gather its items, and one shuffle orders them. */
typedef struct { Bytes32 spread[3], collect[3], owns[3]; } Threes;

SIMD_INLINE Threes threes(int width) {
    const int count = 16 / width;
    Threes masks = {0};
    UNROLLED for (int channel = 0; channel < 3; channel++)
        UNROLLED for (int byte = 0; byte < 32; byte++) {
            int pixel = byte % 16 / width, place = (3 * pixel + channel) % count;
            masks.collect[channel][byte] = place * width + byte % width;
            masks.spread[channel][byte / 16 * 16 + place * width + byte % width] = byte % 16;
            masks.owns[channel][byte] = pixel % 3 == channel ? 0xFF : 0;
        }
    return masks;
}

/* Blend three vectors: each position comes from one of them. */
#define MIX(from, second_places, third_places) \
    _mm256_blendv_epi8(_mm256_blendv_epi8(from[0], from[1], (Pair)(second_places)), from[2], \
                       (Pair)(third_places))
/* The mask of the positions that `channel` occupies in the `vector`th 16 bytes of pixels. */
#define PLACES(vector, channel) masks.owns[((channel) + 2 * (vector) * (16 / width)) % 3]

#define zip_three zip_three
SIMD_INLINE ptrdiff_t zip_three(char *line, const char *const *planes, ptrdiff_t count, int width) {
    const Threes masks = threes(width);
    const char *plane[3] = {planes[0], planes[1], planes[2]};
    ptrdiff_t at = 0;
    for (; at + 32 <= count * width; at += 32, line += 96) {
        Pair channels[3], pixels[3];
        UNROLLED for (int i = 0; i < 3; i++)
            channels[i] = _mm256_shuffle_epi8(load32(plane[i] + at), (Pair)masks.spread[i]);
        UNROLLED for (int i = 0; i < 3; i++)
            pixels[i] = MIX(channels, PLACES(i, 1), PLACES(i, 2));
        store_pair(line, _mm256_permute2x128_si256(pixels[0], pixels[1], 0x20));
        store_pair(line + 32, _mm256_blend_epi32(pixels[2], pixels[0], 0xF0));
        store_pair(line + 64, _mm256_permute2x128_si256(pixels[1], pixels[2], 0x31));
    }
    return at / width;
}

#define CAN_UNZIP(channels, width) ((channels) == 3 || (width) >= 4)
#define PICK(odd, a, b) ((odd) ? odds(a, b, width) : evens(a, b, width))

SIMD_INLINE void unzip(void *sorted, const char *line, int channels, int width) {
    const Threes masks = threes(width);
    Pair in[4] = {{0}}, out;
    UNROLLED for (int i = 0; i < channels; i++)
        in[i] = load_pair(line + 16 * i, line + 16 * (channels + i));
    UNROLLED for (int i = 0; i < channels; i++) {
        if (width == 16) out = in[i];
        else if (channels == 2) out = PICK(i, in[0], in[1]);
        else if (channels == 3)
            out = _mm256_shuffle_epi8(MIX(in, PLACES(1, i), PLACES(2, i)), (Pair)masks.collect[i]);
        else out = PICK(i / 2, PICK(i % 2, in[0], in[1]), PICK(i % 2, in[2], in[3]));
        store_pair((char *)sorted + 32 * i, out);
    }
}

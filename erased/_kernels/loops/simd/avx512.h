/* x86-64-v4. A vector is a cache line, and masks end loops with no scalar tail. */
#include <immintrin.h>

#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
#define PACKS_MARKS 0 /* a comparison gives a mask, which makes bools in one instruction */
typedef uint8_t Bytes64 __attribute__((vector_size(64)));

/* A masked broadcast from memory needs no shuffle unit. */
SIMD_INLINE Bytes64 load_pieces64(const char *source, const ptrdiff_t *offsets, int gap) {
    __m512i vector = _mm512_broadcast_i32x4((__m128i)load16(source + offsets[0]));
    UNROLLED for (int n = 1; n < 4; n++)
        vector = _mm512_mask_broadcast_i32x4(vector, 0xF << 4 * n,
                                             (__m128i)load16(source + offsets[n * gap]));
    return (Bytes64)vector;
}

/* Load or store the first `count` bytes, up to 64. The masked-off bytes cannot fault. */
#define load_first(at, count) _mm512_maskz_loadu_epi8(_bzhi_u64(-1, count), at)
#define store_first(at, vector, count) \
    _mm512_mask_storeu_epi8(at, _bzhi_u64(-1, count), (__m512i)(vector))

#define copy_line(dest, source) _mm512_storeu_si512(dest, _mm512_loadu_si512(source))
#define stream_line(dest, source) _mm512_stream_si512((void *)(dest), _mm512_loadu_si512(source))

#define widen_halves widen_halves
SIMD_INLINE ptrdiff_t widen_halves(float *out, const uint16_t *x, ptrdiff_t count) {
    ptrdiff_t at = 0;
    for (; at + 16 <= count; at += 16)
        _mm512_storeu_ps(out + at, _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(x + at))));
    __mmask16 rest = _bzhi_u32(-1, count - at);
    if (rest)
        _mm512_mask_storeu_ps(out + at, rest,
                              _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(rest, x + at)));
    return count;
}

#define NARROWED(floats) _mm512_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)
SIMD_INLINE ptrdiff_t narrow_halves(uint16_t *out, const float *x, ptrdiff_t count) {
    ptrdiff_t at = 0;
    for (; at + 16 <= count; at += 16)
        _mm256_storeu_si256((void *)(out + at), NARROWED(_mm512_loadu_ps(x + at)));
    __mmask16 rest = _bzhi_u32(-1, count - at);
    if (rest)
        _mm256_mask_storeu_epi16(out + at, rest, NARROWED(_mm512_maskz_loadu_ps(rest, x + at)));
    return count;
}

/* 64-bit Arm. The compiler makes `zip` and `uzp` of the shuffles in transpose.h and portable.h. */
#include <arm_neon.h>

#define PICKED(source, mask) (Bytes16) vqtbl1q_u8((uint8x16_t)(source), (uint8x16_t)(mask))
#define pick_bytes(into, source, mask) \
    ((Pair){(into).low | PICKED((source).low, (mask).low), \
            (into).high | PICKED((source).high, (mask).high)})

/* NEON's loads and stores can interleave or separate 2, 3 or 4 channels of any width. */
#define BY_WIDTH(width, DO, channels) \
    if (width == 1) DO(channels, 8, 16) \
    else if (width == 2) DO(channels, 16, 8) \
    else if (width == 4) DO(channels, 32, 4) \
    else DO(channels, 64, 2)
#define ZIP_VECTORS(channels, bits, lanes) { \
        uint##bits##x##lanes##x##channels##_t sorted; \
        for (int i = 0; i < channels; i++) memcpy(&sorted.val[i], planes[i] + at, 16); \
        vst##channels##q_u##bits((void *)(line + channels * at), sorted); \
    }
#define UNZIP_VECTORS(channels, bits, lanes) { \
        uint##bits##x##lanes##x##channels##_t loaded = \
            vld##channels##q_u##bits((const void *)(line + channels * at)); \
        for (int i = 0; i < channels; i++) \
            memcpy((char *)sorted + 32 * i + at, &loaded.val[i], 16); \
    }

#define zip_three zip_three
SIMD_INLINE ptrdiff_t zip_three(char *line, const char *const *planes, ptrdiff_t count, int width) {
    ptrdiff_t at = 0;
    for (; at + 16 <= count * width; at += 16) { BY_WIDTH(width, ZIP_VECTORS, 3) }
    return at / width;
}

#define CAN_UNZIP(channels, width) ((width) <= 8)
SIMD_INLINE void unzip(void *sorted, const char *line, int channels, int width) {
    for (int at = 0; at < 32; at += 16) {
        if (channels == 2) { BY_WIDTH(width, UNZIP_VECTORS, 2) }
        else if (channels == 3) { BY_WIDTH(width, UNZIP_VECTORS, 3) }
        else { BY_WIDTH(width, UNZIP_VECTORS, 4) }
    }
}

#define widen_halves widen_halves
SIMD_INLINE ptrdiff_t widen_halves(float *out, const uint16_t *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 4 <= count; at += 4)
        vst1q_f32(out + at, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(x + at))));
    return count & -4;
}

SIMD_INLINE ptrdiff_t narrow_halves(uint16_t *out, const float *x, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at + 4 <= count; at += 4)
        vst1_u16(out + at, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(x + at))));
    return count & -4;
}

/* A narrowing shift leaves four bits of each byte. */
#define first_mark first_mark
SIMD_INLINE int first_mark(const void *marks) {
    for (int at = 0; at < 32; at += 16) {
        uint8x8_t nibbles = vshrn_n_u16((uint16x8_t)load16((const char *)marks + at), 4);
        uint64_t word = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0);
        if (word) return at + __builtin_ctzll(word) / 4;
    }
    return 32;
}

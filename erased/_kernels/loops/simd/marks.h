/* Marks are the results of vector comparisons: items that are all zeros or all ones. */
#ifndef ERASED_MARKS_H
#define ERASED_MARKS_H

#include "simd.h"

/* Which of 32 bytes of marks is the first to be set; or 32. */
SIMD_INLINE int first_mark(const void *marks) {
#if defined(__AVX2__)
    return __builtin_ctzll((uint32_t)_mm256_movemask_epi8(load32(marks)) | 1ULL << 32);
#else
    uint64_t words[4];
    memcpy(words, marks, sizeof words);
    for (int i = 0; i < 4 && (words[0] | words[1] | words[2] | words[3]); i++)
        if (words[i]) return 8 * i + __builtin_ctzll(words[i]) / 8;
    return 32;
#endif
}

/* 32 marks of 4 or 8 bytes, as bools. */
SIMD_INLINE void pack_marks(char *bools, const void *marks, int width) {
    const char *at = marks;
#if defined(__AVX2__) /* where compilers take three times as many shuffles */
    Pair words[4];
    _Pragma("GCC unroll 4") for (int i = 0; i < 4; i++, at += 8 * width)
        words[i] = width == 4 ? load32(at) : evens(load32(at), load32(at + 32), 4);
    Pair bytes = _mm256_packs_epi16(_mm256_packs_epi32(words[0], words[1]),
                                    _mm256_packs_epi32(words[2], words[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    if (width == 8) bytes = _mm256_shufflehi_epi16(_mm256_shufflelo_epi16(bytes, 0xD8), 0xD8);
    store_pair(bools, _mm256_abs_epi8(bytes));
#else
    for (int i = 0; i < 32; i++)
        bools[i] = (width == 4 ? ((const int32_t *)at)[i] : ((const int64_t *)at)[i]) & 1;
#endif
}

#endif

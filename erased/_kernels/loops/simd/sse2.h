/* What every x86-64 processor has. */
#include <immintrin.h>

#define stream_word stream_word
SIMD_INLINE void stream_word(char *dest, const char *source, int size) {
    long long word = 0;
    memcpy(&word, source, size < 8 ? size : 8);
    if (size == 4) _mm_stream_si32((int *)dest, (int)word);
    else if (size == 8) _mm_stream_si64((long long *)dest, word);
    else _mm_stream_si128((__m128i *)dest, (__m128i)load16(source));
}

#ifndef stream_line
#define stream_line stream_line
SIMD_INLINE void stream_line(char *dest, const char *source) {
    for (int at = 0; at < 64; at += 16) stream_word(dest + at, source + at, 16);
}
#endif

#ifndef INTRINSIC
#define INTRINSIC(name) _mm_##name
#endif

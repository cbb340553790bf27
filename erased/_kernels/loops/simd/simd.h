/* The vector layer: what loops need of an instruction set, beyond what the compiler finds itself.
 *
 * portable.h lists and documents it. An instruction set's header comes first, and defines as a
 * macro each part that it does better. */
#ifndef ERASED_SIMD_H
#define ERASED_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SIMD_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")

typedef uint8_t Bytes16 __attribute__((vector_size(16)));

SIMD_INLINE Bytes16 load16(const void *at) {
    Bytes16 vector;
    memcpy(&vector, at, sizeof vector);
    return vector;
}

SIMD_INLINE void store16(void *at, Bytes16 vector) { memcpy(at, &vector, sizeof vector); }

/* 32 bytes, of which the first `count` are all ones. */
static const int64_t ONES_THEN_ZEROS[8] = {-1, -1, -1, -1};
#define FIRST_BYTES(count) ((const char *)ONES_THEN_ZEROS + 32 - (count))

#if defined(__AVX512F__)
#include "avx512.h"
#endif
#if defined(__AVX2__)
#include "avx2.h"
#endif
#if defined(__x86_64__)
#include "sse2.h"
#elif defined(__aarch64__)
#include "neon.h"
#endif
#include "portable.h"

#endif

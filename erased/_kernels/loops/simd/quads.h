/* Vectors of four floats at any SIMD level, for matrices too small to fill a whole one. */
#include "simd.h"

#define SHUFFLED __builtin_shufflevector

/* Sets `columns` to those of a 4 x 4 block whose rows are `pitch` bytes apart. */
#define DEFINE_QUAD(Quad, Item) \
    typedef Item Quad __attribute__((vector_size(4 * sizeof(Item)))); \
    SIMD_INLINE void transpose_##Quad(Quad *columns, const char *at, ptrdiff_t pitch) { \
        Quad rows[4], pairs[4]; \
        UNROLLED for (int n = 0; n < 4; n++) memcpy(&rows[n], at + n * pitch, sizeof(Quad)); \
        UNROLLED for (int n = 0; n < 4; n += 2) { \
            pairs[n] = SHUFFLED(rows[n], rows[n + 1], 0, 4, 2, 6); \
            pairs[n + 1] = SHUFFLED(rows[n], rows[n + 1], 1, 5, 3, 7); \
        } \
        UNROLLED for (int n = 0; n < 2; n++) { \
            columns[n] = SHUFFLED(pairs[n], pairs[n + 2], 0, 1, 4, 5); \
            columns[n + 2] = SHUFFLED(pairs[n], pairs[n + 2], 2, 3, 6, 7); \
        } \
    }

DEFINE_QUAD(FloatQuad, float)
DEFINE_QUAD(DoubleQuad, double)

#define zero_quad(quad) ((__typeof__(quad)){0})

/* Transposing a block in registers. */
#ifndef ERASED_TRANSPOSE_H
#define ERASED_TRANSPOSE_H

#include "simd.h"

/* Byte `i` of the interleaved low (half = 0) or high (half = 8) items of two vectors of `size`
   bytes, within each 16 bytes: the pattern of punpck and zip. */
#define ZIP(i, width, half, size) \
    ((i) / 16 * 16 + (half) + (i) % 16 / (2 * (width)) * (width) + (i) % (width) + \
     (i) / (width) % 2 * (size))
#define ZIP4(i, ...) \
    ZIP(i, __VA_ARGS__), ZIP(i + 1, __VA_ARGS__), ZIP(i + 2, __VA_ARGS__), ZIP(i + 3, __VA_ARGS__)
#define ZIP16(i, ...) \
    ZIP4(i, __VA_ARGS__), ZIP4(i + 4, __VA_ARGS__), ZIP4(i + 8, __VA_ARGS__), \
        ZIP4(i + 12, __VA_ARGS__)
#define ZIP32(i, ...) ZIP16(i, __VA_ARGS__), ZIP16(i + 16, __VA_ARGS__)
#define ZIP64(i, ...) ZIP32(i, __VA_ARGS__), ZIP32(i + 32, __VA_ARGS__)
#define ZIP_ITEMS(a, b, width, half, size) \
    (width == 1   ? __builtin_shufflevector(a, b, ZIP##size(0, 1, half, size)) \
     : width == 2 ? __builtin_shufflevector(a, b, ZIP##size(0, 2, half, size)) \
     : width == 4 ? __builtin_shufflevector(a, b, ZIP##size(0, 4, half, size)) \
                  : __builtin_shufflevector(a, b, ZIP##size(0, 8, half, size)))

/* Transposes 16 / width rows by size / width columns. Each round of zips moves one bit of the
   row number into the column number. */
#define DEFINE_TRANSPOSE(size) \
    SIMD_INLINE void transpose##size(char *dest, const ptrdiff_t *row_dest, const char *source, \
                                     const ptrdiff_t *column_source, int width) { \
        const int count = 16 / width; \
        Bytes##size now[16] = {0}, next[16] = {0}; \
        UNROLLED for (int i = 0; i < count; i++) \
            now[i] = load_pieces##size(source, column_source + i, count); \
        UNROLLED for (int round = 1; round < count; round *= 2) { \
            UNROLLED for (int i = 0; i < count / 2; i++) { \
                next[2 * i] = ZIP_ITEMS(now[i], now[i + count / 2], width, 0, size); \
                next[2 * i + 1] = ZIP_ITEMS(now[i], now[i + count / 2], width, 8, size); \
            } \
            UNROLLED for (int i = 0; i < count; i++) now[i] = next[i]; \
        } \
        UNROLLED for (int i = 0; i < count; i++) \
            memcpy(dest + row_dest[i], &now[i], size); \
    }

typedef struct { _Alignas(64) char lines[64 * 64]; } Square;

DEFINE_TRANSPOSE(16)
#if VECTOR_BYTES >= 32
DEFINE_TRANSPOSE(32)
#else
#define transpose32 transpose16 /* never asked for */
#endif
#if VECTOR_BYTES >= 64
DEFINE_TRANSPOSE(64)
#else
#define transpose64 transpose16
#endif

#define transpose(dest, rows, source, columns, width, size) \
    (size == 16 ? transpose16 : size == 32 ? transpose32 : transpose64)(dest, rows, source, \
                                                                        columns, width)

#endif

/* Full-width vectors for this SIMD level. Only `mul_add` rounds differently between levels. */
#include "simd.h"

#if defined(__AVX512F__) || defined(__aarch64__)
#define SPARE_VECTORS 16 /* how many can stay in registers, beside a few operands */
#else
#define SPARE_VECTORS 12
#endif

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t Shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Marks __attribute__((vector_size(VECTOR_BYTES)));

#ifdef INTRINSIC
#define NATIVE(name, x) _Generic(x, Floats: INTRINSIC(name##_ps), Doubles: INTRINSIC(name##_pd))
#endif

#if defined(__FMA__) && defined(INTRINSIC)
#define mul_add(a, b, c) NATIVE(fmadd, a)(a, b, c)
#elif defined(__aarch64__)
#define mul_add(a, b, c) _Generic(a, Floats: vfmaq_f32, Doubles: vfmaq_f64)(c, a, b)
#else
#define mul_add(a, b, c) ((a) * (b) + (c))
#endif

/* For complex numbers: in each pair of lanes, the parts `first` and `second` of that pair. */
#define PAIRS2(at, first, second) at + first, at + second
#define PAIRS4(at, ...) PAIRS2(at, __VA_ARGS__), PAIRS2(at + 2, __VA_ARGS__)
#define PAIRS8(at, ...) PAIRS4(at, __VA_ARGS__), PAIRS4(at + 4, __VA_ARGS__)
#define PAIRS16(at, ...) PAIRS8(at, __VA_ARGS__), PAIRS8(at + 8, __VA_ARGS__)
#define PARTS(lanes, x, ...) __builtin_shufflevector(x, x, PAIRS##lanes(0, __VA_ARGS__))
#if VECTOR_BYTES == 64
#define parts_Floats(...) PARTS(16, __VA_ARGS__)
#define parts_Doubles(...) PARTS(8, __VA_ARGS__)
#elif VECTOR_BYTES == 32
#define parts_Floats(...) PARTS(8, __VA_ARGS__)
#define parts_Doubles(...) PARTS(4, __VA_ARGS__)
#else
#define parts_Floats(...) PARTS(4, __VA_ARGS__)
#define parts_Doubles(...) PARTS(2, __VA_ARGS__)
#endif

#if VECTOR_BYTES < 64
#define load_first(at, count) first_bytes(at, count)
#define store_first(at, vector, count) memcpy(at, &(vector), count)
SIMD_INLINE Marks first_bytes(const char *at, int count) {
    Marks vector = {0};
    memcpy(&vector, at, count);
    return vector;
}
#endif

/* Loads and stores move `bytes`, which is a whole vector except at the end of a short line. */
#define DEFINE_LANES(Vector, Item) \
    SIMD_INLINE Vector load_##Vector(const char *at, int bytes) { \
        Vector vector; \
        if (bytes < VECTOR_BYTES) return (Vector)load_first(at, bytes); \
        memcpy(&vector, at, VECTOR_BYTES); \
        return vector; \
    } \
    SIMD_INLINE void store_##Vector(char *at, Vector vector, int bytes) { \
        if (bytes < VECTOR_BYTES) store_first(at, vector, bytes); \
        else memcpy(at, &vector, VECTOR_BYTES); \
    } \
    SIMD_INLINE Vector zero_##Vector(void) { return (Vector){0}; } \
    SIMD_INLINE Vector spread_##Vector(const char *at) { \
        Item item; \
        memcpy(&item, at, sizeof item); \
        return item - (Vector){0}; \
    }

DEFINE_LANES(Floats, float)
DEFINE_LANES(Doubles, double)
DEFINE_LANES(Shorts, uint16_t)
DEFINE_LANES(Ints, uint32_t)
DEFINE_LANES(Longs, uint64_t)

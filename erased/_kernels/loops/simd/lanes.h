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

#define LIKE(x, bits) (__typeof__((x) + (x)))(bits)
#define choose(marks, a, b) LIKE(a, ((Marks)(marks) & (Marks)(a)) | (~(Marks)(marks) & (Marks)(b)))
#define marks_of(a, relation, b) LIKE(a, (a)relation(b))
#define is_greater(a, b) marks_of(a, >, b)
#define is_at_least(a, b) marks_of(a, >=, b)
#define is_equal(a, b) marks_of(a, ==, b)
#define is_unequal(a, b) marks_of(a, !=, b)
#define without_sign(x) LIKE(x, (Marks)(x) & ~(Marks) - LIKE(x, (Marks){0}))

#ifdef INTRINSIC
#define NATIVE(name, x) _Generic(x, Floats: INTRINSIC(name##_ps), Doubles: INTRINSIC(name##_pd))
#define root(x) NATIVE(sqrt, x)(x)
#else
#define root(x) _Generic(x, Floats: root_Floats, Doubles: root_Doubles)(x)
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

/* These match the ops of the same names: a NaN wins, and a tie gives `a`. */
#define maximum(a, b) extreme(max, >, a, b)
#define minimum(a, b) extreme(min, <, a, b)
#if VECTOR_BYTES == 64
#define extreme(name, beats, a, b) \
    NATIVE(mask_##name, b)( \
        b, _Generic(b, Floats: numbers_in_Floats, Doubles: numbers_in_Doubles)(b), b, a)
SIMD_INLINE int numbers_in_Floats(Floats x) { return _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q); }
SIMD_INLINE int numbers_in_Doubles(Doubles x) { return _mm512_cmp_pd_mask(x, x, _CMP_ORD_Q); }
#elif defined(INTRINSIC)
#define extreme(name, beats, a, b) choose((b) != (b), b, NATIVE(name, b)(b, a))
#else
#define extreme(name, beats, a, b) choose(((b) != (b)) | ((b)beats(a)), b, a)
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
#define DEFINE_ROOT(Vector, square_root) \
    SIMD_INLINE Vector root_##Vector(Vector x) { \
        UNROLLED for (size_t i = 0; i < VECTOR_BYTES / sizeof x[0]; i++) x[i] = square_root(x[i]); \
        return x; \
    }

DEFINE_LANES(Floats, float)
DEFINE_LANES(Doubles, double)
DEFINE_LANES(Shorts, uint16_t)
DEFINE_LANES(Ints, uint32_t)
DEFINE_LANES(Longs, uint64_t)
DEFINE_ROOT(Floats, __builtin_sqrtf)
DEFINE_ROOT(Doubles, __builtin_sqrt)

/* What the matrix loops need beyond lanes.h: loads that widen, and sums of pairs of products. */
#include "lanes.h"

#define PANEL_VECTORS (SPARE_VECTORS >= 16 ? 4 : 2)
#define LOAD(Vector, at) ({ Vector loaded; memcpy(&loaded, at, sizeof loaded); loaded; })
typedef int16_t SignedShorts __attribute__((vector_size(VECTOR_BYTES)));

/* Each loads enough narrow items to fill a vector. */
#if VECTOR_BYTES == 64
#define QUARTER(at) LOAD(__m128i, at)
#define HALF(at) LOAD(__m256i, at)
#elif VECTOR_BYTES == 32
#define QUARTER(at) _mm_loadl_epi64((const void *)(at))
#define HALF(at) LOAD(__m128i, at)
#endif

#ifdef HALF
#define ints_of_int8(at) INTRINSIC(cvtepi8_epi32)(QUARTER(at))
#define ints_of_uint8(at) INTRINSIC(cvtepu8_epi32)(QUARTER(at))
#define ints_of_uint16(at) INTRINSIC(cvtepu16_epi32)(HALF(at))
#define shorts_of_int8(at) INTRINSIC(cvtepi8_epi16)(HALF(at))
#define load_float16(at) INTRINSIC(cvtph_ps)(HALF(at))
#else
#define WIDENED(Item, count, Vector, at) ({ \
    typedef Item Items __attribute__((vector_size(count * sizeof(Item)))); \
    __builtin_convertvector(LOAD(Items, at), Vector); })
#define ints_of_int8(at) WIDENED(int8_t, 4, Marks, at)
#define ints_of_uint8(at) WIDENED(uint8_t, 4, Marks, at)
#define ints_of_uint16(at) WIDENED(uint16_t, 4, Marks, at)
#define shorts_of_int8(at) WIDENED(int8_t, 8, SignedShorts, at)
#if defined(__aarch64__)
#define load_float16(at) vcvt_f32_f16(LOAD(float16x4_t, at))
#else
SIMD_INLINE Floats load_float16(const char *at) {
    Ints half = (Ints)ints_of_uint16(at), size = (half & 0x7FFF) << 13;
    Ints scaled = (Ints)((Floats)size * 0x1p112f), special = (Ints)(size >= 0x7C00 << 13);
    return (Floats)(scaled | (special & 0x7F800000) | (half & 0x8000) << 16);
}
#endif
#endif

#define load_int8(at) __builtin_convertvector((Marks)ints_of_int8(at), Floats)
#define load_uint8(at) __builtin_convertvector((Marks)ints_of_uint8(at), Floats)
#define load_bfloat16(at) ((Floats)((Ints)ints_of_uint16(at) << 16))
#define load_int8_pairs(at) ((Ints)shorts_of_int8(at))

/* Each 4 bytes of `a` and `b` are a pair of 2-byte numbers. Add their two products to `sum`. */
SIMD_INLINE Ints add_int16_pairs(Ints a, Ints b, Ints sum) {
#if defined(__AVX512VNNI__)
    return (Ints)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 64
    return sum + (Ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32
    sum += (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    __asm__("" : "+x"(sum)); /* or the compiler would regroup the sums, and run out of registers */
    return sum;
#elif defined(__x86_64__)
    return sum + (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return sum + (Ints)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    Marks low = ((Marks)(a << 16) >> 16) * ((Marks)(b << 16) >> 16);
    return sum + (Ints)low + (Ints)(((Marks)a >> 16) * ((Marks)b >> 16));
#endif
}

/* A module that is built for these extensions offers each loop only if the CPU has it. */
#if defined(__AVX512VNNI__) && defined(__AVX512BF16__)
#include <cpuid.h>
#define add_bfloat16_pairs(a, b, sum) _mm512_dpbf16_ps(sum, (__m512bh)(a), (__m512bh)(b))
SIMD_INLINE int has_extension(int is_bfloat16) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, is_bfloat16, &a, &b, &c, &d) && (is_bfloat16 ? a >> 5 : c >> 11) & 1;
}
#endif

#if defined(__ARM_FEATURE_DOTPROD)
#define add_int8_quads(a, b, sum) (Ints) vdotq_s32((int32x4_t)(sum), (int8x16_t)(a), (int8x16_t)(b))
#endif

/* All ones in the last `count` bytes of a vector, and zeros before them. */
static const int64_t ZEROS_THEN_ONES[16] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
#define only_last(x, count) \
    ((__typeof__(x))((Ints)(x) & LOAD(Ints, (const char *)ZEROS_THEN_ONES + 64 - VECTOR_BYTES + (count))))

/* Adds a vector's halves, and their halves, until `bytes` are left at its start. */
#define DEFINE_FOLD(Vector, Item) \
    SIMD_INLINE void fold_##Vector(char *out, Vector x, int bytes, int accumulates) { \
        typedef Item Piece __attribute__((vector_size(16))); \
        Piece pieces[VECTOR_BYTES / 16], before = {0}; \
        memcpy(pieces, &x, sizeof x); \
        UNROLLED for (int half = VECTOR_BYTES / 32; half; half /= 2) \
            UNROLLED for (int n = 0; n < half; n++) pieces[n] += pieces[half + n]; \
        if (bytes <= 8) pieces[0] += (Piece)__builtin_shufflevector((Words)pieces[0], (Words){0}, 2, 3, 4, 4); \
        if (bytes <= 4) pieces[0] += (Piece)__builtin_shufflevector((Words)pieces[0], (Words){0}, 1, 4, 4, 4); \
        if (accumulates) memcpy(&before, out, bytes); \
        pieces[0] += before; \
        memcpy(out, pieces, bytes); \
    }

typedef uint32_t Words __attribute__((vector_size(16)));
DEFINE_FOLD(Floats, float)
DEFINE_FOLD(Doubles, double)
DEFINE_FOLD(Ints, uint32_t)

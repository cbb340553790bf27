/* A comparator for each lane, with no NaN: `order_<dtype>(&a, &b)` leaves the smaller in `a`. */
#include "lanes.h"

#define EXCHANGE(a, b) { Ints change = ((Ints)*a ^ (Ints)*b) & (Ints)(*b < *a); \
    *a = (__typeof__(*a))((Ints)*a ^ change), *b = (__typeof__(*b))((Ints)*b ^ change); }
#define EXTREMES(a, b, Native, smaller, larger) { Native x = (Native)*a, y = (Native)*b; \
    *a = (__typeof__(*a))smaller(x, y), *b = (__typeof__(*b))larger(x, y); }

#if VECTOR_BYTES >= 32
#define ORDER(a, b, x86, arm, Arm, zero) \
    EXTREMES(a, b, __typeof__(INTRINSIC(zero)), INTRINSIC(min_##x86), INTRINSIC(max_##x86))
#elif defined(__aarch64__)
#define ORDER(a, b, x86, arm, Arm, zero) EXTREMES(a, b, Arm, vminq_##arm, vmaxq_##arm)
#else
#define ORDER(a, b, ...) EXCHANGE(a, b)
#endif
#if VECTOR_BYTES == 64
#define ORDER_LONGS ORDER
#else
#define ORDER_LONGS(a, b, ...) EXCHANGE(a, b)
#endif

#define COMPARATOR(name, Item, how, ...) \
    typedef Item Lanes_##name __attribute__((vector_size(VECTOR_BYTES), aligned(1))); \
    SIMD_INLINE void order_##name(Lanes_##name *a, Lanes_##name *b) { how(a, b, __VA_ARGS__) }

COMPARATOR(int8, int8_t, ORDER, epi8, s8, int8x16_t, set1_epi8(0))
COMPARATOR(uint8, uint8_t, ORDER, epu8, u8, uint8x16_t, set1_epi8(0))
COMPARATOR(int16, int16_t, ORDER, epi16, s16, int16x8_t, set1_epi8(0))
COMPARATOR(uint16, uint16_t, ORDER, epu16, u16, uint16x8_t, set1_epi8(0))
COMPARATOR(int32, int32_t, ORDER, epi32, s32, int32x4_t, set1_epi8(0))
COMPARATOR(uint32, uint32_t, ORDER, epu32, u32, uint32x4_t, set1_epi8(0))
COMPARATOR(int64, int64_t, ORDER_LONGS, epi64, , , set1_epi8(0))
COMPARATOR(uint64, uint64_t, ORDER_LONGS, epu64, , , set1_epi8(0))
COMPARATOR(float32, float, ORDER, ps, f32, float32x4_t, setzero_ps())
COMPARATOR(float64, double, ORDER, pd, f64, float64x2_t, setzero_pd())

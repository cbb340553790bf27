/* What Cython cannot say about the processor: its features, hints and the floating-point state. */
#ifndef ERASED_PROCESSOR_H
#define ERASED_PROCESSOR_H

#include <stdint.h>

/* Into L2, which has room for a whole tile. */
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)

/* enter_float_mode sets round-to-nearest with subnormals and no traps, whatever the caller had;
   leave_float_mode puts back the caller's mode and flags. */
#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>

enum { MXCSR_DEFAULT = 0x1f80, MXCSR_FLAGS = 0x3f };
typedef unsigned FloatMode;

static inline FloatMode enter_float_mode(void) {
    FloatMode saved = _mm_getcsr();
    if ((saved & ~MXCSR_FLAGS) != MXCSR_DEFAULT) _mm_setcsr(MXCSR_DEFAULT);
    return saved;
}

static inline void leave_float_mode(FloatMode saved) {
    if (_mm_getcsr() != saved) _mm_setcsr(saved);
}

/* The best SIMD level that this CPU has, as a place in machine.pyx's list. */
static inline int simd_rank(void) {
    const unsigned basic = bit_MOVBE | bit_F16C;
    unsigned a, b, c, d;
    int v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
             __get_cpuid(1, &a, &b, &c, &d) && (c & basic) == basic &&
             __get_cpuid(0x80000001, &a, &b, &c, &d) && (c & bit_LZCNT);
    return v3 + (v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl"));
}

#define cpu_relax() _mm_pause()
#define finish_streaming() _mm_sfence()
#else
#include <fenv.h>

typedef fenv_t FloatMode;

static inline FloatMode enter_float_mode(void) {
    FloatMode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void leave_float_mode(FloatMode saved) { fesetenv(&saved); }

#define simd_rank() 0
#define cpu_relax() __asm__ volatile("" ::: "memory")
#define finish_streaming() ((void)0)
#endif

#endif

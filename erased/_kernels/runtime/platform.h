/* What Cython cannot say about the processor: atomics, features and the floating-point state. */
#ifndef ERASED_PLATFORM_H
#define ERASED_PLATFORM_H

#include <stdint.h>

#define atomic_get(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define atomic_set(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
#define atomic_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define atomic_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

/* A new thread has the CPUs of the one that started it, which may be pinned. This gives it those of
   the main thread, which are what `taskset` calls the process's. */
#if defined(__linux__)
#include <sched.h>
#include <unistd.h>

static inline void use_process_cpus(void) {
    cpu_set_t ours[8], wanted[8]; /* as many CPUs as Linux can have */
    if (sched_getaffinity(getpid(), sizeof wanted, wanted) == 0 &&
        sched_getaffinity(0, sizeof ours, ours) == 0 && !CPU_EQUAL_S(sizeof ours, ours, wanted))
        sched_setaffinity(0, sizeof wanted, wanted);
}
#else
#define use_process_cpus() ((void)0)
#endif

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

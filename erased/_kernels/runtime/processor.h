/* What Cython cannot say about the processor: its features, hints and the floating-point state. */
#ifndef ERASED_PROCESSOR_H
#define ERASED_PROCESSOR_H

#include <stdint.h>

/* Prefetch into L2, which can hold a whole tile. */
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)

/* Emitted code has one calling convention for each processor, whatever the system. */
#if defined(__x86_64__)
#define CONVENTION __attribute__((sysv_abi))
#else
#define CONVENTION
#endif
typedef intptr_t(CONVENTION *EmittedLoop)(char *, const char *, intptr_t, intptr_t);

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

/* Return the best SIMD level that this CPU has, as an index into LEVELS in machine.pyx.
   __builtin_cpu_supports would need a constructor, which zig's runtime does not run on Windows. */
static inline int simd_rank(int saves_avx512_on_demand) {
    const unsigned basic = bit_MOVBE | bit_F16C | bit_FMA | bit_AVX | bit_OSXSAVE;
    const unsigned v3 = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    const unsigned v3_registers = 0x06, v4_registers = 0xe6; /* XCR0: state the OS must save */
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic) return 0;
    if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !(c & bit_LZCNT)) return 0;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || (b & v3) != v3) return 0;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if ((saved & v3_registers) != v3_registers) return 0;
    if (saves_avx512_on_demand) saved |= v4_registers;
    return 1 + ((b & v4) == v4 && (saved & v4_registers) == v4_registers);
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

#define simd_rank(saves_avx512_on_demand) 0
#define cpu_relax() __asm__ volatile("" ::: "memory")
#define finish_streaming() ((void)0)
#endif

#endif

/* libm's complex functions, on plain parts. The builtins spare us <complex.h> and its macros. */
#ifndef ERASED_COMPLEXES_H
#define ERASED_COMPLEXES_H

#include <fenv.h>

typedef struct { double re, im; } Parts;

#define DEFINE_ON_PARTS(name) \
    static inline Parts libm_##name(double re, double im) { \
        double _Complex z = __builtin_c##name(__builtin_complex(re, im)); \
        return (Parts){__real__ z, __imag__ z}; \
    }

DEFINE_ON_PARTS(exp)
DEFINE_ON_PARTS(log)
DEFINE_ON_PARTS(sin)
DEFINE_ON_PARTS(cos)
DEFINE_ON_PARTS(tanh)
DEFINE_ON_PARTS(sqrt)

/* The logarithm's error grows with the exponent, so a double result needs `extended` precision
   unless their product is small. */
static inline Parts libm_pow(double re, double im, double power_re, double power_im, int extended) {
    double _Complex z = __builtin_complex(re, im), w = __builtin_complex(power_re, power_im);
    double _Complex exponent = w * __builtin_clog(z), result;
    if (extended && __builtin_fabs(__real__ exponent) + __builtin_fabs(__imag__ exponent) > 2) {
        fenv_t saved; /* long double has a mode and flags of its own on x86 */
        fegetenv(&saved);
        fesetenv(FE_DFL_ENV);
        result = (double _Complex)__builtin_cpowl(z, w);
        fesetenv(&saved);
    } else {
        result = __builtin_cexp(exponent);
    }
    return (Parts){__real__ result, __imag__ result};
}

#endif

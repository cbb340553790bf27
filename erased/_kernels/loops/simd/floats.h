/* A float's bits, and whether multiply-add is one instruction. */
#ifndef ERASED_FLOATS_H
#define ERASED_FLOATS_H

#include <math.h>
#include <stdint.h>

#define REINTERPRET(From, To, x) (((union { From from; To to; }){.from = (x)}).to)
#define bits_of_float(x) REINTERPRET(float, uint32_t, x)
#define float_of_bits(x) REINTERPRET(uint32_t, float, x)
#define bits_of_double(x) REINTERPRET(double, uint64_t, x)
#define double_of_bits(x) REINTERPRET(uint64_t, double, x)

#if defined(__FMA__) || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

/* Keeps a product from being fused. GCC fuses those of a complex multiplication with their sums,
   whatever -ffp-contract says. */
#if defined(__clang__)
#define rounded_alone(product) (product)
#else
#define rounded_alone __builtin_assoc_barrier
#endif

#endif

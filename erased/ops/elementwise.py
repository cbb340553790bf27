"""The element-wise ops. Written by tools/write_tables.py, from the op table."""

from typing import Any

from erased.dtypes import Array
from erased.ops.arithmetic import define_elementwise
from erased.ops.definition import Context


def negate(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`-x`; integers wrap."""
    return _negate.call((x,), (), out, ctx)


_negate = define_elementwise(negate)


def abs(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The magnitude of `x`, real for complex `x`."""
    return _abs.call((x,), (), out, ctx)


_abs = define_elementwise(abs)


def sign(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """-1, 0 or 1; `x / abs(x)` for complex `x`."""
    return _sign.call((x,), (), out, ctx)


_sign = define_elementwise(sign)


def add(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a + b`; integers wrap."""
    return _add.call((a, b), (), out, ctx)


_add = define_elementwise(add)


def subtract(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a - b`; integers wrap."""
    return _subtract.call((a, b), (), out, ctx)


_subtract = define_elementwise(subtract)


def multiply(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a * b`; integers wrap."""
    return _multiply.call((a, b), (), out, ctx)


_multiply = define_elementwise(multiply)


def divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`."""
    return _divide.call((a, b), (), out, ctx)


_divide = define_elementwise(divide)


def pow(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a` to the power `b`."""
    return _pow.call((a, b), (), out, ctx)


_pow = define_elementwise(pow)


def trunc_divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`, rounded toward zero."""
    return _trunc_divide.call((a, b), (), out, ctx)


_trunc_divide = define_elementwise(trunc_divide)


def floor_divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`, rounded down, as Python's `//`."""
    return _floor_divide.call((a, b), (), out, ctx)


_floor_divide = define_elementwise(floor_divide)


def fmod(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The remainder with the sign of `a`, as in C."""
    return _fmod.call((a, b), (), out, ctx)


_fmod = define_elementwise(fmod)


def mod(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The remainder with the sign of `b`, as Python's `%`."""
    return _mod.call((a, b), (), out, ctx)


_mod = define_elementwise(mod)


def exp(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """e to the power `x`."""
    return _exp.call((x,), (), out, ctx)


_exp = define_elementwise(exp)


def expm1(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return _expm1.call((x,), (), out, ctx)


_expm1 = define_elementwise(expm1)


def log(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The natural logarithm."""
    return _log.call((x,), (), out, ctx)


_log = define_elementwise(log)


def log1p(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return _log1p.call((x,), (), out, ctx)


_log1p = define_elementwise(log1p)


def sin(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The sine of `x` radians."""
    return _sin.call((x,), (), out, ctx)


_sin = define_elementwise(sin)


def cos(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The cosine of `x` radians."""
    return _cos.call((x,), (), out, ctx)


_cos = define_elementwise(cos)


def tanh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The hyperbolic tangent."""
    return _tanh.call((x,), (), out, ctx)


_tanh = define_elementwise(tanh)


def sqrt(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The principal square root."""
    return _sqrt.call((x,), (), out, ctx)


_sqrt = define_elementwise(sqrt)


def rsqrt(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`1 / sqrt(x)`."""
    return _rsqrt.call((x,), (), out, ctx)


_rsqrt = define_elementwise(rsqrt)


def logistic(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`1 / (1 + exp(-x))`."""
    return _logistic.call((x,), (), out, ctx)


_logistic = define_elementwise(logistic)


def erf(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The error function."""
    return _erf.call((x,), (), out, ctx)


_erf = define_elementwise(erf)


def atan2(y: Any, x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The angle of the point `(x, y)`."""
    return _atan2.call((y, x), (), out, ctx)


_atan2 = define_elementwise(atan2)


def floor(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, rounded down."""
    return _floor.call((x,), (), out, ctx)


_floor = define_elementwise(floor)


def ceil(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, rounded up."""
    return _ceil.call((x,), (), out, ctx)


_ceil = define_elementwise(ceil)


def round(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The nearest whole number; halves go to the even one."""
    return _round.call((x,), (), out, ctx)


_round = define_elementwise(round)


def complex(re: Any, im: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The complex number with these parts."""
    return _complex.call((re, im), (), out, ctx)


_complex = define_elementwise(complex)


def maximum(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The larger; NaN wins, and a tie gives `a`."""
    return _maximum.call((a, b), (), out, ctx)


_maximum = define_elementwise(maximum)


def minimum(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The smaller; NaN wins, and a tie gives `a`."""
    return _minimum.call((a, b), (), out, ctx)


_minimum = define_elementwise(minimum)


def less(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a < b`."""
    return _less.call((a, b), (), out, ctx)


_less = define_elementwise(less)


def less_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a <= b`."""
    return _less_equal.call((a, b), (), out, ctx)


_less_equal = define_elementwise(less_equal)


def greater(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a > b`."""
    return _greater.call((a, b), (), out, ctx)


_greater = define_elementwise(greater)


def greater_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a >= b`."""
    return _greater_equal.call((a, b), (), out, ctx)


_greater_equal = define_elementwise(greater_equal)


def equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a == b`."""
    return _equal.call((a, b), (), out, ctx)


_equal = define_elementwise(equal)


def not_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a != b`."""
    return _not_equal.call((a, b), (), out, ctx)


_not_equal = define_elementwise(not_equal)


def clamp(x: Any, lower: Any, upper: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`minimum(maximum(x, lower), upper)`."""
    return _clamp.call((x, lower, upper), (), out, ctx)


_clamp = define_elementwise(clamp)


def bitwise_not(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`~x`."""
    return _bitwise_not.call((x,), (), out, ctx)


_bitwise_not = define_elementwise(bitwise_not)


def bitwise_and(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a & b`."""
    return _bitwise_and.call((a, b), (), out, ctx)


_bitwise_and = define_elementwise(bitwise_and)


def bitwise_or(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a | b`."""
    return _bitwise_or.call((a, b), (), out, ctx)


_bitwise_or = define_elementwise(bitwise_or)


def bitwise_xor(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a ^ b`."""
    return _bitwise_xor.call((a, b), (), out, ctx)


_bitwise_xor = define_elementwise(bitwise_xor)


def shift_left(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a << b`; 0 past the width."""
    return _shift_left.call((a, b), (), out, ctx)


_shift_left = define_elementwise(shift_left)


def shift_right(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a >> b`; 0 or -1 past the width."""
    return _shift_right.call((a, b), (), out, ctx)


_shift_right = define_elementwise(shift_right)


def conj(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The complex conjugate."""
    return _conj.call((x,), (), out, ctx)


_conj = define_elementwise(conj)


def real(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The real part."""
    return _real.call((x,), (), out, ctx)


_real = define_elementwise(real)


def imag(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The imaginary part."""
    return _imag.call((x,), (), out, ctx)


_imag = define_elementwise(imag)


def is_finite(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `x` is neither infinite nor NaN."""
    return _is_finite.call((x,), (), out, ctx)


_is_finite = define_elementwise(is_finite)


def is_nan(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `x` is NaN."""
    return _is_nan.call((x,), (), out, ctx)


_is_nan = define_elementwise(is_nan)


def select(pred: Any, a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a` where `pred` is true, else `b`."""
    return _select.call((pred, a, b), (), out, ctx)


_select = define_elementwise(select)

"""`exp` and the logarithms as x86-64-v4 has them, by tables in registers.

Each follows its namesake in `_kernels/loops/maths/lookups.pyx.in`, operation for operation.
"""

import math
import struct
from collections.abc import Callable, Sequence

from erased._kernels.runtime.machine import loop_module
from erased.codegen.maths import Real, polynomial
from erased.codegen.vectors import NoLowering

_LN2_HIGH = 0.693145751953125, 0.6931471805437468
_LN2_LOW = 1.4286068203094173e-06, 1.619851018665656e-11


def _numbers(name: str, like: Real) -> Sequence[float]:
    numbers: Sequence[float] = loop_module("maths").LOOKUPS[name][
        "float" if like.size == 4 else "double"
    ]
    return numbers


def _looked_up(name: str, index: Real) -> Real:
    numbers = _numbers(name, index)
    table = struct.pack(f"<{len(numbers)}{'f' if index.size == 4 else 'd'}", *numbers)
    if len(table) != 2 * index.v.target.vector_bytes:
        raise NoLowering(name)
    halves = [index.like(index.v.filled(half)) for half in (table[:64], table[64:])]
    return index.of("look_up {}", index, *halves)


def _exp(x: Real) -> Real:
    shifter = x.by_type(1.5 * 2**23, 1.5 * 2**48)
    x = x.at_least(x.by_type(-110, -760)).at_most(x.by_type(90, 720))
    shifted = x.mul_add(1 / math.log(2), shifter)
    k = shifted - shifter
    r = k.mul_add(-x.by_type(*_LN2_LOW), k.mul_add(-x.by_type(*_LN2_HIGH), x))
    excess = (r * r).mul_add(polynomial(_numbers("exp_tail", r), r), r)
    power = 1.0 if x.size == 4 else _looked_up("power_table", shifted)
    return x.of("scale f{}", excess.mul_add(power, power), k)


def _log(x: Real, error: Real | None = None) -> Real:
    fraction = x.of("fraction f{}", x)
    k = x.of("exponent f{}", x) - x.of("exponent f{}", fraction)
    index = fraction.mul_add(x.by_type(40, 20), x.by_type(1.5 * 2**23, 1.5 * 2**52))
    inverse = _looked_up("inverse_table", index)
    product = fraction * inverse
    r, lost = product - 1.0, fraction.mul_add(inverse, -product)
    large = k.mul_add(x.by_type(*_LN2_HIGH), _looked_up("log_table", index))
    if error:
        lost = (abs(k) < math.inf).where(x.of("scale f{}", error, -k), 0.0).mul_add(inverse, lost)
    small = k.mul_add(x.by_type(*_LN2_LOW), (-lost).mul_add(r, lost))
    return large + r + (r * r).mul_add(polynomial(_numbers("log_tail", r), r), small)


def _log1p(x: Real) -> Real:
    total = x + 1.0
    return _log(total, x - (total - 1.0)).with_sign(x)


BY_LOOKUP: dict[str, Callable[[Real], Real]] = {"exp": _exp, "log": _log, "log1p": _log1p}

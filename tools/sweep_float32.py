"""Print the worst error of each unary function over every float32, in ULP. Usage: [NAME ...].

The reference is erased's own float64 function, which the tests hold within 2 ULP of mpmath: that is
2^-28 of a float32 ULP.
"""

import sys

import numpy as np

import erased as er
from erased import ops
from erased.op_table import OPS

BLOCK = 1 << 16
EXPONENT_BITS = 0x7FF << 52


def worst_error(name: str) -> tuple[float, np.float32]:
    """The largest error, and an argument that has it.

    A wrong NaN or infinity counts as infinite.
    """
    function = getattr(ops, name)
    measure = er.fuse(
        lambda got, exact, power: np.where(
            (got == exact.astype("f4")) & ~np.isfinite(got) | np.isnan(got) & np.isnan(exact),
            0,
            np.abs(got - exact) / np.maximum(power * 2.0**-23, 2.0**-149),
        )
    )
    worst, counts = (0.0, np.float32(0)), np.arange(BLOCK, dtype="u4")
    x, got = np.empty((2, BLOCK), "f4")
    wide, exact, power, errors = np.empty((4, BLOCK))
    for start in range(0, 1 << 32, BLOCK):
        ops.add(counts, start, out=x.view("u4"))
        function(ops.convert(x, "f8", out=wide), out=exact)
        ops.bitwise_and(exact.view("i8"), EXPONENT_BITS, out=power.view("i8"))
        at = ops.argmax(measure(function(x, out=got), exact, power, out=errors))
        if not errors[at] <= worst[0]:
            worst = (float(np.nan_to_num(errors[at], nan=np.inf)), x[at])
    return worst


if __name__ == "__main__":
    print(er.simd_level())
    for name in sys.argv[1:] or [op.name for op in OPS.values() if op.arity == 1 and not op.exact]:
        print("{:9} {:.2f} at {!s}".format(name, *worst_error(name)), flush=True)

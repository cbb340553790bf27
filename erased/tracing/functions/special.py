"""The rules for the ufuncs of `scipy.special`. Their operands already have the loop's dtype."""

import math
import sys
from collections.abc import Callable
from typing import Any

from erased import ops
from erased.tracing.functions.rules import as_type
from erased.tracing.functions.ufuncs import as_real


def _in_double(formula: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: as_type(formula(*[as_type(as_real(x), "f8") for x in xs]), xs[0].dtype)


def _times(logarithm: Callable[[Any], Any]) -> Callable[..., Any]:
    """Return the rule of `x * logarithm(y)`, which is 0 where `x` is, unless `y` is NaN."""
    return _in_double(lambda x, y: ops.select((x == 0) & (y == y), 0.0, x * logarithm(y)))


def _entropy(x: Any) -> Any:
    return ops.select(x == 0, 0.0, ops.select(x < 0, -math.inf, -x * ops.log(x)))


def _relative_entropy(x: Any, y: Any) -> Any:
    """`x * log(x / y)`, keeping its digits where the ratio is near 1 or out of range."""
    ratio = x / y
    fits = (sys.float_info.min < ratio) & (ratio < math.inf)
    far = ops.log(ops.select(fits, ratio, x)) - ops.select(fits, 0.0, ops.log(y))
    logarithm = ops.select((ratio > 0.5) & (ratio < 2), ops.log1p((x - y) / y), far)
    outside = ops.select((x == 0) & (y >= 0), 0.0, math.inf)
    is_outside = ((x <= 0) | (y <= 0)) & (x == x) & (y == y)
    return ops.select(is_outside, outside, x * logarithm)


SCIPY_UFUNCS: dict[str, Callable[..., Any]] = {
    "erf": ops.erf, "erfc": ops.erfc, "expit": ops.logistic, "expm1": ops.expm1, "log1p": ops.log1p,
    "round": ops.round, "ndtr": _in_double(lambda x: 0.5 * ops.erfc(x * -math.sqrt(0.5))),
    "xlogy": _times(ops.log), "xlog1py": _times(ops.log1p), "entr": _in_double(_entropy),
    "rel_entr": _in_double(_relative_entropy),
}  # fmt: skip

"""Functions that ignore NaN, or replace it."""

from typing import Any

import numpy as np

from erased import ops
from erased.tracing.functions.forms import Integers
from erased.tracing.functions.rules import rule, unsupported
from erased.tracing.stand_ins import FUNCTIONS, UFUNCS, as_result


def _filled(a: Any, fill: float) -> Any:
    return ops.select(ops.is_nan(a), fill, a) if a.dtype.kind not in "biu" else a


def _define_filled(name: str, fill: int) -> None:
    def function(a: Any, *args: Any, **options: Any) -> Any:
        return FUNCTIONS[name](_filled(a, fill), *args, **options)

    function.__name__ = f"_nan{name}"
    rule()(function)


def _define_moment(name: str) -> None:
    def function(a: Any, axis: Integers = None, dtype: Any = None, **options: Any) -> Any:
        if a.dtype.kind in "biu":
            return FUNCTIONS[name](a, axis, dtype, **options)
        wanted = a.dtype if dtype is None else np.dtype(dtype)
        if wanted.kind in "biu" or (wanted != a.dtype and name != "mean"):
            raise unsupported(f"nan{name} of {a.dtype} in {wanted}")
        where = ops.equal(a, a)
        result = FUNCTIONS[name](a, axis, dtype, where=where, **options)
        ddof = options.get("ddof", options.get("correction"))
        if ddof is None:
            return result
        count = ops.reduce_sum(where, axis, options.get("keepdims", False))
        return as_result(ops.select(count > ddof, result, np.nan))

    function.__name__ = f"_nan{name}"
    rule()(function)


def _define_extreme(name: str, fill: float) -> None:
    def extreme(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
        result = FUNCTIONS[name](_filled(a, fill), axis, keepdims=keepdims)
        if a.dtype.kind in "biu":
            return result
        is_empty = ops.reduce_all(ops.is_nan(a), axis, keepdims)
        return as_result(ops.select(is_empty, np.nan, result))

    def position(a: Any, axis: Integers = None, *, keepdims: bool = False) -> Any:
        result = FUNCTIONS[f"arg{name}"](_filled(a, fill), axis, keepdims=keepdims)
        is_empty = ops.reduce_all(ops.is_nan(a), axis, keepdims)
        refusal = ops.convert(ops.select(is_empty, np.nan, 0.0), "int64", checked=True)
        return as_result(ops.add(result, refusal))

    extreme.__name__, position.__name__ = f"_nan{name}", f"_nanarg{name}"
    rule()(extreme)
    rule()(position)
    UFUNCS[f"f{name}.reduce"] = lambda x, axis=0, **options: extreme(x, axis, **options)


for _name, _fill in {"sum": 0, "cumsum": 0, "prod": 1, "cumprod": 1}.items():
    _define_filled(_name, _fill)
for _name in ("mean", "var", "std"):
    _define_moment(_name)
_define_extreme("max", -np.inf)
_define_extreme("min", np.inf)


@rule()
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind in "biu":
        return as_result(x._copied("K"))
    if x.dtype.kind != "f":
        raise unsupported(f"nan_to_num of {x.dtype}")
    result, largest = x, np.finfo(x.dtype).max
    for is_special, given, default in [
        (ops.is_nan(x), nan, 0), (x == np.inf, posinf, largest), (x == -np.inf, neginf, -largest),
    ]:  # fmt: skip
        result = ops.select(is_special, x.dtype.type(default if given is None else given), result)
    return as_result(result)

"""The pass that lets a product read a narrow factor as it is, and widen it in registers."""

import dataclasses

import numpy as np

from erased.compiler.prune import prune
from erased.compiler.schedule import Schedule
from erased.graph.values import Convert, Kernel, Value
from erased.graph.views import AffineView, Reshaped
from erased.products.convolution import Convolution
from erased.products.dot import Dot

_LEAST_ELEMENTS = 4096  # converting fewer first costs nothing
_NARROW_BYTES = 2


def _narrow(factor: Value) -> Value:
    """Return a factor as it was before an exact conversion, through any views."""
    if isinstance(factor, AffineView | Reshaped):
        base = _narrow(factor.args[0])
        return (
            factor
            if base is factor.args[0]
            else dataclasses.replace(factor, dtype=base.dtype, args=(base,))
        )
    if not isinstance(factor, Convert):
        return factor
    (source,) = factor.args
    is_narrow = source.dtype.itemsize <= _NARROW_BYTES and np.can_cast(source.dtype, factor.dtype)
    repays = factor.size >= _LEAST_ELEMENTS or factor.dtype.kind == "i"  # pairs need both narrow
    return source if is_narrow and repays else factor


def _is_product(value: Value) -> bool:
    return isinstance(value, Kernel) and isinstance(value.primitive, Dot | Convolution)


def narrow_factors(schedule: Schedule) -> Schedule:
    """Give each product its factors unconverted."""
    values, changed = [x for x in schedule.items if isinstance(x, Value)], dict[Value, Value]()
    if not any(_narrow(x) is not x for value in filter(_is_product, values) for x in value.args):
        return schedule
    for value in values:
        args = tuple([changed.get(x, x) for x in value.args])
        args = tuple(map(_narrow, args)) if _is_product(value) else args
        if args != value.args:
            changed[value] = dataclasses.replace(value, args=args)
    outputs = [changed.get(x, x) for x in schedule.graph.outputs]
    return prune(schedule._replace(graph=schedule.graph._replace(outputs=outputs)))

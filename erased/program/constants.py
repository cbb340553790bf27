"""The inputs that `compile` fixes, and leaves out of the plan's calls."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.dot.panels import Frozen
from erased.checks import Operand, is_number_below, same_dtype
from erased.errors import ArityError, InvalidValueError, ShapeError
from erased.layout import layout_of
from erased.ops.intake import as_plannable

Constants: TypeAlias = Mapping[int, Frozen]


def frozen(constants: Any, count: int, name: str) -> Constants:
    """Check the `constants` of a program with `count` inputs, and copy each."""
    if constants is None:
        return {}
    if not isinstance(constants, Mapping) or not all(is_number_below(n, count) for n in constants):
        got = list(constants) if isinstance(constants, Mapping) else type(constants).__name__
        raise InvalidValueError(
            f"{name}: constants needs a dict from inputs (below {count}) to arrays; got {got}"
        )
    return {
        int(n): np.array(as_plannable(constants[n], f"{name}: constant {n}")).view(Frozen)
        for n in sorted(constants)
    }


def called_inputs(
    inputs: Sequence[Operand], constants: Constants, count: int, name: str
) -> list[Operand]:
    """Return the inputs that are not constants. `inputs` may have those too, or None for each."""
    if len(inputs) == count - len(constants):
        return list(inputs)
    if len(inputs) != count:
        raise ArityError(f"the program needs {count - len(constants)} input(s); got {len(inputs)}")
    for n, array in constants.items():
        given = layout_of(
            array if inputs[n] is None else inputs[n], where := f"{name}: constant {n}"
        )
        same_dtype(array.dtype, given.dtype, where)
        if array.shape != given.shape:
            raise ShapeError(f"{where} needs shape {given.shape}; got {array.shape}")
    return [x for n, x in enumerate(inputs) if n not in constants]


def with_constants(inputs: Sequence[Any], constants: Mapping[int, Any]) -> list[Any]:
    """Return all of a program's inputs, given those that are not constants."""
    rest = iter(inputs)
    return [
        constants[n] if n in constants else next(rest) for n in range(len(inputs) + len(constants))
    ]

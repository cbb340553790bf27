"""Traces one NumPy call, for its operands' shapes, and gives the graph of each result."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from erased import ops
from erased._kernels.fusing.rules import Rule
from erased._kernels.python.dispatch import INTEGER_BOUNDS
from erased._kernels.python.op_function import OpFunction
from erased.checks import as_axes
from erased.dtypes import DType
from erased.fusing.templates import filled, operand_roles, split
from erased.graph.queries import ancestors
from erased.graph.values import Value, constant
from erased.layout import Layout, Shape
from erased.ops.definition import Definition
from erased.tracing.functions.rules import as_type, between
from erased.tracing.recorder import Recorded, Recorder, refusals_raised
from erased.tracing.stand_ins import CREATORS
from erased.tracing.trace import stand_in
from erased.tracing.traced import Traced, value_of

_SUMS = ("reduce_sum", "einsum", "dot_general", "matmul", "tensordot")
_MAX_FACTORS = 16  # of a product of floats, which becomes one formula
_PROBES = -300, 7e4, 3e9, -3e9, 1e12 + 5, -1e12 - 5, 1e19  # beyond each width of integer
_CREATOR_NAMES = {id(getattr(np, name)): name for name in CREATORS}


class Refused(Exception):
    """The call is left to NumPy, for this reason."""


class Splice(NamedTuple):
    """A recipe's graph: its inputs, and then its other values in order. The last is the result."""

    inputs: dict[int, Value]  # those that it uses, by their numbers among the operands
    values: list[Value]
    constants: dict[Value, Value]  # for the inputs among the values
    is_numpys: bool  # whether the call is NumPy's, and not one of `erased.ops`


@functools.cache
def _out_of_range(source: DType, target: DType) -> list[Any]:
    """Return what NumPy casts infinity, its negative and NaN to, on this machine."""
    with np.errstate(all="ignore"):
        return [np.full(64, x, source).astype(target)[0] for x in (np.inf, -np.inf, np.nan)]


@functools.cache
def _is_regular(source: DType, through: DType, target: DType) -> bool:
    """Return whether NumPy's long and short loops both cast as `_cast_as_numpy` does."""
    with np.errstate(all="ignore"):
        above, below, _ = _out_of_range(np.promote_types(source, "f4"), through)
        limit = 2.0 ** (8 * through.itemsize - 1)
        for x in np.array(_PROBES).astype(source).tolist():
            whole = through.type(x) if abs(x) < limit else above if x > 0 else below
            if {np.full(n, x, source).astype(target)[0] for n in (1, 64)} != {whole.astype(target)}:
                return False
    return True


def _cast_as_numpy(x: Any, target: DType) -> Any:
    """Cast a float to an integer as NumPy does, which goes through int32 or int64, and wraps."""
    through = np.dtype(np.int64 if target.itemsize == 8 else np.int32)
    if (target.kind == "u" and target.itemsize >= 4) or not _is_regular(x.dtype, through, target):
        return ops.convert(x, target, checked=True)  # which leaves what does not fit to NumPy
    x = ops.convert(x, "f4") if x.itemsize == 2 else x
    above, below, nan = _out_of_range(x.dtype, through)
    if not above == below == nan:
        nan = ops.select(ops.greater(x, 0), above, ops.select(ops.less(x, 0), below, nan))
    fits = ops.less(ops.abs(x), 2.0 ** (8 * through.itemsize - 1))
    return ops.convert(ops.select(fits, ops.convert(x, through), nan), target)


def _product_in_order(x: Any, axes: Any, result: Value) -> Any:
    """Multiply floats in sequence. In another order, parts could overflow where NumPy's do not."""
    along = [n for n in as_axes(axes, x.ndim, "axis") if x.shape[n] != 1]
    if len(along) != 1 or not 0 < x.shape[along[0]] <= _MAX_FACTORS:
        raise Refused("a long product of floats may overflow in another order")
    x = as_type(x, result.dtype)
    factors = [between(x, along[0], n, n + 1) for n in range(x.shape[along[0]])]
    return ops.reshape(functools.reduce(ops.multiply, factors), result.shape)


class _NumPyRecorder(Recorder):
    """Gives NumPy's values where erased's differ: in floats' casts and products, and sums of -0."""

    _is_inside = False

    def record(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...]
    ) -> list[Recorded]:
        if op.name == "copy":  # a recipe's result is laid out as NumPy's is, whatever its graph
            return [operands[0]._replace(weak=None)]
        if self._is_inside or op.name not in ("convert", "reduce_prod", *_SUMS):
            return super().record(op, operands, attributes)
        self._is_inside = True
        try:
            (result,) = super().record(op, operands, attributes)
            source, target = operands[0], result.value.dtype
            if op.name in _SUMS:
                return [value_of(Traced(result) + 0.0) if target.kind in "fc" else result]
            if op.name == "reduce_prod":
                if target.kind not in "fc" or target.itemsize == 2:  # halves are refused later
                    return [result]
                return [value_of(_product_in_order(Traced(source), attributes[0], result.value))]
            kind = source.value.dtype.kind if isinstance(source, Recorded) else "b"
            if kind == "c" and target.kind not in "cb":
                raise Refused("it drops an imaginary part")
            if kind == "f" and target.kind in "iu" and not attributes[1]:
                return [value_of(_cast_as_numpy(Traced(source._replace(weak=None)), target))]
            return [result]
        finally:
            self._is_inside = False


def _call_method(name: str, x: Traced, /, *args: Any, **named: Any) -> Any:
    return getattr(x, name)(*args, **named)


@dataclass(frozen=True)
class CallStructure:
    """A call's structure: all but its operands' shapes, and the extents among its arguments."""

    rule: Rule
    names: tuple[str, ...] | None  # of its keywords
    tokens: Sequence[Any]  # of its template
    examples: Sequence[Any]  # for each operand, an array's dtype or a number of the right type
    ranks: Sequence[int]

    @property
    def is_erased(self) -> bool:
        """Whether it calls one of `erased.ops`."""
        return type(self.rule.function) is OpFunction

    @property
    def creator(self) -> str | None:
        """The function's name, if it is one like `np.zeros`."""
        return _CREATOR_NAMES.get(id(self.rule.function))

    def made(self, function: Any, operands: Sequence[Any], extents: Sequence[int]) -> Any:
        """Make the call, with another function."""
        remaining = iter(operands)
        values = filled(self.tokens, lambda _: next(remaining), extents=extents)
        args, named = split(values, self.names)
        return function(*args, **named)


class TracedCall:
    """A call that has been made on `stand_ins`, and has `returned` something.

    Its `results` are the stand-ins in that, or else the one that it has `written` to.
    """

    def __init__(
        self, call: CallStructure, shapes: Sequence[Shape], extents: Sequence[int]
    ) -> None:
        self._is_numpys = not call.is_erased
        self._recorder = (Recorder if call.is_erased else _NumPyRecorder)(is_exact=True)
        self._recorder.is_all_dense = False
        roles = operand_roles(call.tokens)
        self.stand_ins = [
            stand_in(
                self._recorder, Layout(x, shape) if isinstance(x, np.dtype) else x,
                INTEGER_BOUNDS.get(role),
            )
            for x, shape, role in zip(call.examples, shapes, roles, strict=True)
        ]  # fmt: skip
        self.inputs = [value_of(x).value for x in self.stand_ins]
        for traced in self.stand_ins:
            traced._is_read_only = False
        function = call.rule.function
        if call.creator:
            anchor = Traced(self._recorder.capture(False))
            function = functools.partial(CREATORS[call.creator], anchor)
        elif getattr(function, "__objclass__", None) is np.ndarray:
            function = functools.partial(_call_method, function.__name__)
        with refusals_raised():
            self.returned = call.made(function, self.stand_ins, extents)
        self.written = [n for n, x in enumerate(self.stand_ins) if x._memory.writes]
        several = self.returned if type(self.returned) in (tuple, list) else [self.returned]
        self.results = [self.stand_ins[n] for n in self.written] or several

    def splice(self, number: int) -> Splice:
        """Return the graph of one result."""
        result = value_of(self.results[number]).value
        values = ancestors([result])
        constants = {x: constant(array) for x, array in self._recorder.captured.items()}
        steps = [x for x in values if x not in self.inputs] + [result] * (result in self.inputs)
        used = {n: x for n, x in enumerate(self.inputs) if x in values}
        return Splice(used, steps, {**constants}, self._is_numpys)

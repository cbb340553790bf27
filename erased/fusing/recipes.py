"""Works out what one NumPy call means, by tracing it for its operands' layouts."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from erased import ops
from erased._kernels.fusing.geometry import meta
from erased._kernels.fusing.record import Meaning
from erased._kernels.fusing.rules import Rule
from erased._kernels.fusing.segment import NANOSECONDS_FOR_A_BYTE, Recipe
from erased._kernels.python.dispatch import INTEGER_BOUNDS
from erased._kernels.python.op_function import OpFunction
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.compiler.pipeline import compile_graph
from erased.compiler.schedule import Operands
from erased.dtypes import Array, DType, name_of
from erased.fusing.miniature import greatest_extent, miniature, strides_like
from erased.fusing.templates import filled, operand_roles, split
from erased.graph.queries import ancestors, may_fail
from erased.graph.values import Apply, Graph, Kernel, Value, constant
from erased.layout import Layout, Shape, layout_of
from erased.op_table import HALF, OPS
from erased.ops.definition import Definition
from erased.primitives.callback import Callback
from erased.primitives.movement import Concatenate, Pad
from erased.primitives.reduction import Reduce, Scan
from erased.products.dot import Dot
from erased.tracing.recorder import Recorded, Recorder, refusals_raised
from erased.tracing.stand_ins import CREATORS
from erased.tracing.trace import stand_in
from erased.tracing.traced import Traced, value_of

_CALL_COST, _ROW_COST, _MATHS_COST = 300, 8, 0.3  # nanoseconds
_SUMS = ("reduce_sum", "einsum", "dot_general", "matmul", "tensordot")
_SKINNY = 16  # BLAS is slow on a product that has no more than this in two of M, N and K
_SMALL_PRODUCT = 1 << 15  # multiplications
_CREATOR_NAMES = {id(getattr(np, name)): name for name in CREATORS}


class _Refused(Exception):
    """The call is left to NumPy, for this reason."""


class Splice(NamedTuple):
    """A recipe's graph: its inputs, and then its other values in order. The last is the result."""

    inputs: list[Value]
    values: list[Value]
    constants: dict[Value, Value]  # for the inputs among the values
    is_numpys: bool  # whether the call is NumPy's, and not one of `erased.ops`


@functools.cache
def _out_of_range(source: DType, target: DType) -> list[Any]:
    """Return what NumPy casts infinity, its negative and NaN to, on this machine."""
    with np.errstate(all="ignore"):
        return [np.full(64, x, source).astype(target)[0] for x in (np.inf, -np.inf, np.nan)]


def _cast_as_numpy(x: Any, target: DType) -> Any:
    """Cast a float to an integer as NumPy does, which goes through int32 or int64, and wraps."""
    if target.kind == "u" and target.itemsize >= 4:  # which differs between NumPy's own loops
        return ops.convert(x, target, checked=True)
    through = np.dtype(np.int64 if target.itemsize == 8 else np.int32)
    x = ops.convert(x, "f4") if x.itemsize == 2 else x
    above, below, nan = _out_of_range(x.dtype, through)
    if not above == below == nan:
        nan = ops.select(ops.greater(x, 0), above, ops.select(ops.less(x, 0), below, nan))
    fits = ops.less(ops.abs(x), 2.0 ** (8 * through.itemsize - 1))
    return ops.convert(ops.select(fits, ops.convert(x, through), nan), target)


class _NumPyRecorder(Recorder):
    """Gives NumPy's values where erased's ops differ: in casts of floats, and in sums of -0.0."""

    _is_inside = False

    def record(
        self, op: Definition, operands: Sequence[Any], attributes: tuple[Any, ...]
    ) -> list[Recorded]:
        if op.name == "copy":  # a recipe's result is laid out as NumPy's is, whatever its graph
            return [operands[0]._replace(weak=None)]
        if self._is_inside or (op.name != "convert" and op.name not in _SUMS):
            return super().record(op, operands, attributes)
        self._is_inside = True
        try:
            (result,) = super().record(op, operands, attributes)
            source, target = operands[0], result.value.dtype
            if op.name in _SUMS:
                return [value_of(Traced(result) + 0.0) if target.kind in "fc" else result]
            kind = source.value.dtype.kind if isinstance(source, Recorded) else "b"
            if kind == "c" and target.kind not in "cb":
                raise _Refused("it drops an imaginary part")
            if kind == "f" and target.kind in "iu" and not attributes[1]:
                return [value_of(_cast_as_numpy(Traced(source._replace(weak=None)), target))]
            return [result]
        finally:
            self._is_inside = False


def _is_for_blas(value: Value) -> bool:
    """Return whether a value is a product that NumPy does as well, and so not worth planning."""
    if not (isinstance(value, Kernel) and isinstance(value.primitive, Dot)):
        return False
    a, b = value.args
    terms = math.sqrt(a.size * b.size * value.size)  # with a batch, more than there are
    is_skinny = a.ndim > 1 and max(b.shape[-2:]) <= _SKINNY
    return value.dtype.char in "fdFD" and terms > _SMALL_PRODUCT and not is_skinny


def _numpys_time(steps: list[Value], operands: list[Any]) -> float:
    """Estimate, in nanoseconds, what NumPy spends on memory, on short rows and on functions."""
    work = [x for x in steps if isinstance(x, Apply | Kernel) or x is steps[-1]]
    arrays = [x for x in operands if type(x) is np.ndarray and x.size > 1]
    sized: list[Any] = [*work, *arrays]
    largest = max(sized, key=lambda x: x.size, default=None)
    if largest is None or largest.size == 1:
        return _CALL_COST
    nbytes = sum([x.nbytes for x in arrays]) + sum([x.nbytes for x in work[-1:] + work[:-1] * 2])
    is_flat = all(x.flags.forc and x.shape == largest.shape for x in arrays) and all(
        x.size in (1, largest.size) for x in work
    )
    rows = 0 if is_flat else largest.size / next(n for n in largest.shape[::-1] if n > 1)
    maths = sum(
        [
            x.size * (OPS[x.op].cost - 1)
            for x in work
            if isinstance(x, Apply) and not OPS[x.op].exact
        ]
    )
    return _CALL_COST + NANOSECONDS_FOR_A_BYTE * nbytes + _ROW_COST * rows + _MATHS_COST * maths


def _recipe(result: Value, call: "_TracedCall", strides: Shape, is_scalar: bool = False) -> Recipe:
    values, inputs, is_numpys = ancestors([result]), call.inputs, not call.is_erased
    constants: dict[Value, Value] = {
        x: constant(array) for x, array in call.recorder.captured.items()
    }
    used = tuple([n for n, x in enumerate(inputs) if x in values])
    steps = [x for x in values if x not in inputs]
    kernels = [x.primitive for x in steps if isinstance(x, Kernel)]
    assembles = bool(kernels) and all(isinstance(x, Concatenate | Pad) for x in kernels)
    last = [result] * (result in inputs)
    return Recipe(
        Splice([inputs[n] for n in used], steps + last, constants, is_numpys),
        meta(result.dtype, result.shape, strides), used,
        _numpys_time(steps, [call.operands[n] for n in used]),
        is_pass=bool(kernels) and not assembles, is_scalar=is_scalar,
        reads_memory=any(isinstance(x, Dot) for x in kernels),
    )  # fmt: skip


def _sums_halves(values: Sequence[Value]) -> bool:
    primitives = [x.primitive for x in values if isinstance(x, Kernel)]
    return any(name_of(x.dtype) in HALF for x in values) and any(
        isinstance(x, Reduce | Scan) and x.op in ("sum", "prod", "sum_squares") for x in primitives
    )


def _call_method(name: str, x: Traced, /, *args: Any, **named: Any) -> Any:
    return getattr(x, name)(*args, **named)


class _TracedCall:
    """One call, made on stand-ins and on miniatures."""

    def __init__(self, operands: Sequence[Any], details: Any, rule: Rule) -> None:
        _, self._names, self._tokens = details
        self.operands, self._rule = operands, rule
        self.is_erased = type(rule.function) is OpFunction
        self._creator = _CREATOR_NAMES.get(id(rule.function))
        self.recorder = (Recorder if self.is_erased else _NumPyRecorder)(is_exact=True)
        self.recorder.is_all_dense = False
        roles = operand_roles(self._tokens)
        self._stand_ins = [
            stand_in(self.recorder, x, INTEGER_BOUNDS.get(role))
            for x, role in zip(operands, roles, strict=True)
        ]
        self.inputs = [value_of(x).value for x in self._stand_ins]
        for traced in self._stand_ins:
            traced._is_read_only = False

    def _made(self, function: Any, operands: Sequence[Any]) -> Any:
        remaining = iter(operands)
        args, named = split(filled(self._tokens, lambda _: next(remaining)), self._names)
        return function(*args, **named)

    def _traced(self) -> Any:
        function = self._rule.function
        if self._creator:
            function = functools.partial(
                CREATORS[self._creator], Traced(self.recorder.capture(False))
            )
        elif getattr(function, "__objclass__", None) is np.ndarray:
            function = functools.partial(_call_method, function.__name__)
        with refusals_raised():
            return self._made(function, self._stand_ins)

    def _in_miniature(self) -> tuple[Any, list[Any]]:
        greatest = greatest_extent(max([np.ndim(x) for x in self.operands], default=0))
        small = [
            miniature(x, greatest) if type(x) is np.ndarray
            else x.dtype.type(1) if isinstance(x, np.generic) else x
            for x in self.operands
        ]  # fmt: skip
        return self._made(self._rule.function, small), small

    def _own_strides(self, value: Value) -> Shape:
        """Return the strides that the eager op gives, or else those of a new C array."""
        layout = Layout(value.dtype, value.shape)
        if self.is_erased and value.ndim > 1:
            layouts = [
                layout_of(x, "fuse") if type(x) is np.ndarray else Layout(like.dtype, ())
                for x, like in zip(self.operands, self.inputs, strict=True)
            ]
            graph = Graph(self.inputs, [value])  # type: ignore[arg-type]
            (layout,) = compile_graph(graph, Operands("fuse", layouts)).outputs
        return tuple([stride * value.dtype.itemsize for stride in layout.strides])

    def _result(self, traced: Any, small: Any, operands: list[Any]) -> Recipe:
        if type(traced) is not Traced or not name_of(traced.dtype) or not traced.size:
            raise _Refused("it gives no array with elements")
        value = value_of(traced).value
        if small is None:
            if any(traced._memory is x._memory for x in self._stand_ins):
                raise _Refused("it gives a view")
            return _recipe(value, self, self._own_strides(value))
        is_scalar = isinstance(small, np.generic)
        if not (is_scalar or type(small) is np.ndarray) or small.dtype != value.dtype:
            raise _Refused("NumPy gives another type")
        if is_scalar and (value.ndim or value.dtype.kind == "V"):
            raise _Refused("NumPy gives another type")
        if not is_scalar and (
            not small.flags.writeable
            or any(type(x) is np.ndarray and np.may_share_memory(x, small) for x in operands)
        ):
            raise _Refused("it gives a view")
        strides = strides_like(small, value.shape)
        if strides is None:
            raise _Refused("NumPy lays its result out in another way")
        return _recipe(value, self, strides, is_scalar)

    def meaning(self) -> Meaning:
        traced = self._traced()
        has_shape = self._creator not in (None, "array", "asarray", "asanyarray")
        small, operands = (None, []) if self.is_erased or has_shape else self._in_miniature()
        written = [n for n, x in enumerate(self._stand_ins) if x._memory.writes]
        options: dict[str, Any] = {}
        if written:
            dest, array = self._stand_ins[written[0]], self.operands[written[0]]
            if written[1:] or (traced is not None and traced is not dest):
                raise _Refused("it writes to an argument, and gives more")
            recipes = [_recipe(value_of(dest).value, self, array.strides)]
            options = {"written": written[0], "returns": traced is dest}
        elif type(traced) in (tuple, list):
            smalls = [None] * len(traced) if small is None else small
            recipes = [self._result(*pair, operands) for pair in zip(traced, smalls, strict=True)]
            options = {"container": type(traced if small is None else small)}
        else:
            recipes = [self._result(traced, small, operands)]
        values = [x for recipe in recipes for x in recipe.graph.values]
        if not recipes or any(
            isinstance(x, Kernel) and isinstance(x.primitive, Callback) for x in values
        ):
            raise _Refused("it calls Python")
        if (
            self._rule.function is not np.einsum
            and not self.is_erased
            and any(map(_is_for_blas, values))
        ):
            raise _Refused("BLAS does it as well")
        if not self.is_erased and _sums_halves([*values, *self.inputs]):
            raise _Refused("NumPy's running sums of halves round at each step")
        is_real = not any(x.dtype.kind == "c" for x in (*values, *self.inputs))
        return Meaning(
            tuple(recipes), may_fail=any(map(may_fail, values)),
            is_exact=self.is_erased or (self._rule.is_exact and is_real), **options,
        )  # fmt: skip


def describe(operands: Sequence[Array], details: Any, rule: Rule) -> Meaning:
    """Return what a call means. `details` has its keywords and the tokens of its template."""
    try:
        with DefaultFloatMode(), np.errstate(all="ignore"):
            return _TracedCall(operands, details, rule).meaning()
    except _Refused as refusal:
        return Meaning(refusal=str(refusal))
    except MemoryError:
        raise
    except Exception:  # NumPy will raise it too, or else knows better
        return Meaning(refusal="no rule takes these arguments")

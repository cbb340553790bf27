"""Works out what one NumPy call means, for its operands' layouts.

A binder records this, so it runs once for each structure, and extents may be symbolic.
"""

import contextvars
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from erased._kernels.fusing.geometry import meta
from erased._kernels.fusing.record import Meaning
from erased._kernels.fusing.segment import NANOSECONDS_FOR_A_BYTE, Recipe
from erased._kernels.python.cache import PlanCache
from erased._kernels.python.recorder import is_recording, late
from erased._kernels.runtime.extent import least
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.compiler.pipeline import compile_graph
from erased.compiler.schedule import Operands
from erased.dtypes import name_of
from erased.fusing.miniature import greatest_extent, miniature, strides_like
from erased.fusing.traced_call import CallStructure, Refused, Splice, TracedCall
from erased.graph.queries import may_fail
from erased.graph.values import Apply, Graph, Kernel, Value
from erased.layout import Layout, Shape, layout_of, view_of
from erased.op_table import HALF, OPS
from erased.primitives.callback import Callback
from erased.primitives.movement import Concatenate, Pad
from erased.primitives.reduction import Reduce, Scan
from erased.primitives.sorting import Sort
from erased.products.dot import Dot
from erased.tracing.traced import Traced, value_of

_CALL_COST, _ROW_COST, _MATHS_COST = 300_000, 8000, 300  # picoseconds, so that sums are integers
_SORT_COST = 3000  # for each element
ELEMENT_COSTS: dict[Any, int] = {}  # of the compiled code that these ops stand for
_BYTE_COST = round(1000 * NANOSECONDS_FOR_A_BYTE)
_SKINNY = 16  # BLAS is slow on a product that has no more than this in two of M, N and K
_SMALL_PRODUCT = 1 << 15  # multiplications
_SERIALS, _COUNTER = PlanCache(8192), itertools.count()


class Origin(NamedTuple):
    """Where a recipe comes from: result `number` of a call. Equal sources have one `serial`."""

    serial: int
    call: CallStructure
    number: int
    used: tuple[int, ...]

    def splice(self, args: Sequence[Value], extents: Sequence[int]) -> Splice:
        """Trace the call again, given the operands that it uses and a recipe's `extents`."""
        used, rest = dict(zip(self.used, args, strict=True)), iter(extents)
        shapes = [
            used[n].shape if n in used else tuple(itertools.islice(rest, rank))
            for n, rank in enumerate(self.call.ranks)
        ]
        with DefaultFloatMode(), np.errstate(all="ignore"):
            splice = TracedCall(self.call, shapes, [*rest]).splice(self.number)
        if tuple(splice.inputs) != self.used:
            raise Refused("it uses other operands")
        return splice


def _new_serial(*_: Any) -> int:
    return next(_COUNTER) + 1


def _is_for_blas(value: Value) -> bool:
    """Return whether a value is a product that NumPy does as well, and so not worth planning."""
    if not (isinstance(value, Kernel) and isinstance(value.primitive, Dot)):
        return False
    (a, b), squared = value.args, 1  # the square of the terms; with a batch, more than there are
    for x in (a, b, value):
        squared = least(squared * least(x.size, 1 << 31), 1 << 31)
    is_skinny = a.ndim > 1 and all(n <= _SKINNY for n in b.shape[-2:])
    return value.dtype.char in "fdFD" and squared > _SMALL_PRODUCT**2 and not is_skinny


def _numpys_time(steps: list[Value], operands: list[Layout]) -> int:
    """Estimate, in picoseconds, what NumPy spends on memory, on short rows and on functions."""
    work = [x for x in steps if isinstance(x, Apply | Kernel) or x is steps[-1]]
    arrays = [x for x in operands if x.size > 1]
    sized: list[Any] = [*work, *arrays]
    largest = max(sized, key=lambda x: x.size, default=None)
    if largest is None or largest.size == 1:
        return _CALL_COST
    nbytes = sum([x.size * x.dtype.itemsize for x in sized + work[:-1]])
    is_flat = all(x.shape == largest.shape and view_of(x, 0).is_dense() for x in arrays) and all(
        x.size in (1, largest.size) for x in work
    )
    rows = 0 if is_flat else largest.size // next(n for n in largest.shape[::-1] if n > 1)
    inexact = [x for x in work if isinstance(x, Apply) and not OPS[x.op].exact]
    maths = sum([x.size * round(_MATHS_COST * (OPS[x.op].cost - 1)) for x in inexact])
    sorts = [x.size for x in work if isinstance(x, Kernel) and isinstance(x.primitive, Sort)]
    maths += _SORT_COST * sum(sorts)
    return _CALL_COST + _BYTE_COST * nbytes + _ROW_COST * rows + maths


def _sums_halves(values: Sequence[Value]) -> bool:
    primitives = [x.primitive for x in values if isinstance(x, Kernel)]
    return any(name_of(x.dtype) in HALF for x in values) and any(
        isinstance(x, Reduce | Scan) and x.op in ("sum", "prod", "sum_squares") for x in primitives
    )


def _is_blend(new: Value, old: Value) -> bool:
    return isinstance(new, Apply) and new.op == "select" and old in new.args[1:]


class _Describer:
    """Compares a call on stand-ins with one on miniatures, and makes its recipes."""

    def __init__(self, call: CallStructure, arrays: Sequence[Any], extents: Sequence[int]) -> None:
        self._call, self._extents = call, extents
        shapes = [() if x is None else x.shape for x in arrays]
        self._traced, self._values = TracedCall(call, shapes, extents), list[Value]()
        self._layouts = [
            Layout(like.dtype, ()) if x is None else layout_of(x, "fuse")
            for x, like in zip(arrays, self._traced.inputs, strict=True)
        ]

    def _in_miniature(self) -> tuple[Any, list[Any]]:
        greatest = greatest_extent(max(self._call.ranks, default=0))
        small = [
            miniature(layout, greatest) if isinstance(x, np.dtype) else x
            for x, layout in zip(self._call.examples, self._layouts, strict=True)
        ]
        return self._call.made(self._call.rule.function, small, [*map(int, self._extents)]), small

    def _own_strides(self, value: Value) -> Shape:
        """Return the strides that the eager op gives, or else those of a new C array."""
        layout = Layout(value.dtype, value.shape)
        if self._call.is_erased and value.ndim > 1:
            graph = Graph(self._traced.inputs, [value])  # type: ignore[arg-type]
            (layout,) = compile_graph(graph, Operands("fuse", self._layouts)).outputs
        return tuple([stride * value.dtype.itemsize for stride in layout.strides])

    def _recipe(self, number: int, strides: Shape, small: Any = None) -> Recipe:
        """`small` is NumPy's result on miniatures. Its dtype may be another, equal C type."""
        call, splice = self._call, self._traced.splice(number)
        is_scalar = isinstance(small, np.generic)
        result, used = splice.values[-1], tuple(splice.inputs)
        self._values += splice.values
        kernels = [x.primitive for x in splice.values if isinstance(x, Kernel)]
        filter_cost = ELEMENT_COSTS.get(call.rule.function, 0)
        is_pass = filter_cost > 0 or not all(isinstance(x, Concatenate | Pad) for x in kernels)
        kinds = [x if isinstance(x, np.dtype) else type(x) for x in call.examples]
        key = call.rule.serial, call.names, call.tokens, kinds, call.ranks, number, used
        source = Origin(_SERIALS.get(_new_serial, (), key), call, number, used)
        unused = [n for place, x in enumerate(self._layouts) if place not in used for n in x.shape]
        time = _numpys_time(splice.values, [self._layouts[n] for n in used])
        return late(
            Recipe, source, None if is_recording() else splice, (*unused, *self._extents),
            late(meta, (result if small is None else small).dtype, result.shape, strides),
            time + filter_cost * result.size, is_pass, is_scalar,
            any(isinstance(x, Dot) for x in kernels),
        )  # fmt: skip

    def _result(self, number: int, small: Any, operands: list[Any]) -> Recipe:
        traced = self._traced.results[number]
        if type(traced) is not Traced or not name_of(traced.dtype) or not traced.size:
            raise Refused("it gives no array with elements")
        value = value_of(traced).value
        if small is None:
            if any(traced._memory is x._memory for x in self._traced.stand_ins):
                raise Refused("it gives a view")
            return self._recipe(number, self._own_strides(value))
        is_scalar = isinstance(small, np.generic)
        if not (is_scalar or type(small) is np.ndarray) or small.dtype != value.dtype:
            raise Refused("NumPy gives another type")
        if is_scalar and (value.ndim or value.dtype.kind == "V"):
            raise Refused("NumPy gives another type")
        if not is_scalar and (
            not small.flags.writeable
            or any(type(x) is np.ndarray and np.may_share_memory(x, small) for x in operands)
        ):
            raise Refused("it gives a view")
        strides = strides_like(small, value.shape)
        if strides is None:
            raise Refused("NumPy lays its result out in another way")
        return self._recipe(number, strides, small)

    def meaning(self) -> Meaning:
        call, traced, returned = self._call, self._traced, self._traced.returned
        has_shape = call.creator not in (None, "array", "asarray", "asanyarray")
        small, operands = (None, []) if call.is_erased or has_shape else self._in_miniature()
        container, written = None, traced.written[0] if traced.written else -1
        if traced.written:
            if traced.written[1:] or (returned is not None and returned is not traced.results[0]):
                raise Refused("it writes to an argument, and gives more")
            dest = self._layouts[written]
            recipes = [self._recipe(0, tuple([n * dest.dtype.itemsize for n in dest.strides]))]
        elif type(returned) in (tuple, list):
            smalls = [None] * len(returned) if small is None else small
            recipes = [self._result(n, x, operands) for n, x in enumerate(smalls)]
            container = type(returned if small is None else small)
        else:
            recipes = [self._result(0, small, operands)]
        values = self._values
        if len(recipes) != len(traced.results) or not recipes or any(
            isinstance(x, Kernel) and isinstance(x.primitive, Callback) for x in values
        ):  # fmt: skip
            raise Refused("it calls Python")
        is_numpys = not call.is_erased
        if is_numpys and call.rule.function is not np.einsum and any(map(_is_for_blas, values)):
            raise Refused("BLAS does it as well")
        if is_numpys and _sums_halves([*values, *traced.inputs]):
            raise Refused("NumPy's running sums of halves round at each step")
        kinds = {x.dtype.kind for x in (*values, *traced.inputs)}
        is_exact = kinds <= {*"biu"} or (call.rule.is_exact and not (is_numpys and "c" in kinds))
        blends = written >= 0 and _is_blend(values[-1], traced.inputs[written])
        return late(
            Meaning, None, tuple(recipes), container, written, returned is not None,
            any(map(may_fail, values)), is_exact, blends,
        )  # fmt: skip


def describe(template: Any, _: object, arrays: Sequence[Any], extents: Sequence[int]) -> Meaning:
    """Return what a call means. `arrays` has each operand's array or layout, or None for a number.
    Those and the `extents` take the place of the template's own."""
    operands = template.operands
    examples = [
        x.dtype if type(x) is np.ndarray else x.dtype.type(1) if isinstance(x, np.generic) else x
        for x in operands
    ]
    call = CallStructure(
        template.rule, template.names, template.tokens, examples, [*map(np.ndim, operands)]
    )
    try:
        with DefaultFloatMode(), np.errstate(all="ignore"):
            return _Describer(call, arrays, extents).meaning()
    except Refused as refusal:
        return Meaning(str(refusal))
    except MemoryError:
        raise
    except Exception:  # NumPy will raise it too, or else knows better
        if is_recording():  # symbolic extents may be the cause, so ask without them
            real = [x if type(x) is np.ndarray else None for x in operands]
            if not contextvars.Context().run(describe, template, _, real, template.extents).refusal:
                raise
        return Meaning("no rule takes these arguments")

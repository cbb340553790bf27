"""Element-wise calls with no plan of the caller's. They are as strict as plans."""

from collections.abc import Sequence
from typing import Any, TypeVar

from erased._kernels.python.arrays import as_array
from erased._kernels.python.cache import PLANS
from erased._kernels.python.direct import DirectLoop, run_direct
from erased.context import ExecContext
from erased.dtypes import Array, DType, dtype_named, name_of
from erased.errors import ArityError, ShapeError
from erased.formulas.ir import find_op
from erased.naming import public
from erased.op_table import HALF, INTEGER, OPS
from erased.plans.fused import FusedPlan, Instructions

Dest = TypeVar("Dest")


class _DirectLoops(dict[tuple[str, DType], DirectLoop | None]):
    """Maps an op and a dtype to its one loop, or to None if it needs a check or a conversion."""

    def __missing__(self, key: tuple[str, DType]) -> DirectLoop | None:
        op, dtype = OPS.get(key[0]), name_of(key[1])
        if op is None or dtype not in op.dtypes:
            return None
        self[key] = None
        if dtype not in HALF and not (op.guard and dtype in INTEGER):
            loop, result = f"{op.name} {op.loop_dtype(dtype)}", op.result_dtype(dtype)
            self[key] = DirectLoop(loop, op.arity, dtype_named(dtype), dtype_named(result))
        return self[key]


_DIRECT = _DirectLoops()


@public
def map_into(op: str, dest: Dest, x: Any, *, ctx: ExecContext | None = None) -> Dest:
    """Write the unary element-wise `op` of `x` to `dest`, and return `dest`.

    Raises `ShapeError` or `DTypeError` unless `dest` suits the result.

    >>> er.map_into("sqrt", np.empty(2), np.array([4.0, 9.0]))
    array([2., 3.])
    """
    if not run_direct(_DIRECT, op, dest, (x,), ctx):
        _run(_plan_op, "map_into", (dest,), (x,), op, ctx)
    return dest


@public
def zip_into(op: str, dest: Dest, a: Any, b: Any, *, ctx: ExecContext | None = None) -> Dest:
    """Write the binary `op` of `a` and `b`, equal in shape and dtype, to `dest`, and return it.

    The result keeps the operands' dtype, so integer "divide" truncates.

    Raises `ShapeError` or `DTypeError` if they differ.

    >>> er.zip_into("divide", np.empty(2, "i8"), np.array([7, -7]), np.array([2, 2]))
    array([ 3, -3])
    """
    if not run_direct(_DIRECT, op, dest, (a, b), ctx):
        _run(_plan_op, "zip_into", (dest,), (a, b), op, ctx)
    return dest


@public
def fused_into(
    instructions: Instructions,
    dest: Dest,
    *xs: Any,
    outputs: Sequence[int] | None = None,
    ctx: ExecContext | None = None,
) -> Dest:
    """Write what a `FusedPlan` would to `dest`, a tuple for several outputs, and return it.

    Raises what that plan and its call would.

    >>> er.fused_into([("multiply", 0, 0), ("add", 1, 0)], np.empty(2), np.array([3.0, 4.0]))
    array([12., 20.])
    """
    dests = dest if isinstance(dest, tuple) else (dest,)
    _run(_plan_fused, "fused_into", dests, xs, (instructions, outputs), ctx)
    return dest


def _run(
    build: Any, name: str, dests: tuple[Any, ...], xs: tuple[Any, ...], what: Any, ctx: Any
) -> None:
    arrays = tuple([as_array(operand, name) for operand in dests + xs])
    PLANS.get(build, arrays, (name, len(dests), what)).execute(
        dests, *arrays[len(dests) :], ctx=ctx
    )


def _named_plan(name: str, instructions: Any, xs: Any, outputs: Any, out: Any) -> FusedPlan:
    plan = FusedPlan.__new__(FusedPlan)
    plan._plan(name, instructions, xs, outputs, out, None)
    return plan


def _plan_op(arrays: tuple[Array, ...], attributes: tuple[str, int, str]) -> FusedPlan:
    (dest, *xs), (name, _, op) = arrays, attributes
    arity = find_op(op, name).arity
    if arity != len(xs):
        raise ArityError(f"{name}: {op} needs {arity} operand(s); got {len(xs)}")
    if xs[0].shape != xs[-1].shape:
        raise ShapeError(f"{name}({op}) needs equal shapes; got {xs[0].shape} and {xs[1].shape}")
    return _named_plan(f"{name}({op})", [(op, *range(arity))], xs, None, dest)


def _plan_fused(arrays: tuple[Array, ...], attributes: tuple[str, int, Any]) -> FusedPlan:
    name, dests, (instructions, outputs) = attributes
    return _named_plan(name, instructions, arrays[dests:], outputs, arrays[:dests])

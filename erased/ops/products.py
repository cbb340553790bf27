"""Contractions."""

from collections.abc import Sequence
from typing import Any

from erased.dtypes import Array, numeric_name
from erased.errors import ShapeError, UnsupportedOpError
from erased.graph import views
from erased.graph.values import Value, kernel
from erased.lowering.checks import Axes, broadcast_shape
from erased.lowering.contraction import lower_dot
from erased.ops.definition import Context, defines
from erased.ops.promotion import cast, promote
from erased.plans.dot import check_contraction


def _promoted(a: Value, b: Value, name: str) -> tuple[Value, Value]:
    dtype = promote((a, b), name)
    if numeric_name(dtype, name) == "bool":
        raise UnsupportedOpError(f"{name} is not defined for bool; convert to an integer dtype")
    return cast(a, dtype, name), cast(b, dtype, name)


def _contracted(a: Value, b: Value, contract: Any, batch: Any, conj: Any, name: str) -> Value:
    axes, shape = check_contraction(a.shape, b.shape, contract, batch, conj, name)
    return kernel(
        a.dtype,
        shape,
        (a, b),
        ("dot", axes),
        lambda dests, sources, allocate: lower_dot(
            dests[0], sources[0], sources[1], axes, allocate
        ),
    )


def dot_general(
    a: Any,
    b: Any,
    contract: Sequence[Axes],
    batch: Sequence[Axes] = ((), ()),
    conj: Sequence[bool] = (False, False),
    *,
    out: Any = None,
    ctx: Context = None,
) -> Array:
    """Contracts `a` with `b`. `contract` and `batch` are each (axes of a, axes of b).

    The result's axes are the batch axes, a's free axes, then b's.
    """
    return _dot_general.call((a, b), (contract, batch, conj), out, ctx)


@defines(dot_general, 2, operand_dtypes=lambda xs: [promote(xs, "dot_general")] * 2)
def _dot_general(a: Value, b: Value, contract: Any, batch: Any, conj: Any) -> Value:
    return _contracted(*_promoted(a, b, "dot_general"), contract, batch, conj, "dot_general")


def matmul(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a @ b`, by NumPy's rules for vectors and for stacks of matrices."""
    return _matmul.call((a, b), (), out, ctx)


@defines(matmul, 2)
def _matmul(a: Value, b: Value) -> Value:
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise ShapeError(
            f"matmul needs shapes (..., n, k) and (..., k, m); got {a.shape} and {b.shape}"
        )
    a, b = _promoted(a, b, "matmul")
    stack: tuple[int, ...] = ()
    if a.ndim > 1 and b.ndim > 2:
        stack = broadcast_shape([a.shape[:-2], b.shape[:-2]], "matmul")
        a, b = (views.broadcast(x, stack + x.shape[-2:], "matmul") for x in (a, b))
    batch = (range(len(stack)), range(len(stack)))
    return _contracted(a, b, (-1, -min(2, b.ndim)), batch, (False, False), "matmul")

"""Contractions."""

from collections.abc import Sequence

from erased.errors import ShapeError
from erased.graph import views
from erased.graph.values import Value, kernel
from erased.lowering.checks import Axes, broadcast_shape
from erased.lowering.dot import dot
from erased.ops.definition import op
from erased.ops.promotion import cast, promote


def _promoted(a: Value, b: Value, name: str) -> tuple[Value, Value]:
    dtype = promote((a, b), name)
    return cast(a, dtype, name), cast(b, dtype, name)


@op(lambda xs: [promote(xs, "dot_general")] * 2)
def dot_general(
    a: Value, b: Value, contract: Sequence[Axes], batch: Sequence[Axes] = ((), ()),
    conj: Sequence[bool] = (False, False),
) -> Value:  # fmt: skip
    """Contracts `a` with `b`. `contract` and `batch` are each (axes of a, axes of b).

    The result's axes are the batch axes, a's free axes, then b's.
    """
    a, b = _promoted(a, b, "dot_general")
    return kernel(dot(a, b, contract, batch, conj, "dot_general"), a, b)


@op()
def matmul(a: Value, b: Value) -> Value:
    """`a @ b`, by NumPy's rules for vectors and for stacks of matrices."""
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
    return kernel(dot(a, b, (-1, -min(2, b.ndim)), batch, (False, False), "matmul"), a, b)

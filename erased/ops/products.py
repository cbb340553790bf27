"""Contractions."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from erased.checks import Axes, broadcast_shape
from erased.errors import ShapeError
from erased.graph import einsum as networks
from erased.graph import views
from erased.graph.values import Value
from erased.ops.definition import op
from erased.ops.promotion import cast, promote
from erased.products.dot import dot


def _promoted(a: Value, b: Value, name: str) -> tuple[Value, Value]:
    dtype = promote((a, b), name)
    return cast(a, dtype, name), cast(b, dtype, name)


@op(lambda xs: [promote(xs, "dot_general")] * 2)
def dot_general(
    a: Value, b: Value, contract: Sequence[Axes], batch: Sequence[Axes] = ((), ()),
    conj: Sequence[bool] = (False, False), dtype: Any = None,
) -> Value:  # fmt: skip
    """Contracts `a` with `b`. `contract` and `batch` are each (axes of a, axes of b).

    The result's axes are the batch axes, a's free axes, then b's. `dtype` widens the sums and the
    result.

    Raises `ShapeError` if paired axes differ in extent.

    >>> ops.dot_general([[1, 2], [3, 4]], [[1, 1], [0, 2]], (1, 1), (0, 0))
    array([3, 8])
    """
    a, b = _promoted(a, b, "dot_general")
    product = dot(a, b, contract, batch, conj, dtype, "dot_general")
    return networks.contracted(product, a, b, "dot_general")


@op()
def matmul(a: Value, b: Value) -> Value:
    """`a @ b`, by NumPy's rules for vectors and for stacks of matrices.

    Raises `ShapeError` if the inner extents differ.

    >>> ops.matmul([[1, 2], [3, 4]], [1, 10])
    array([21, 43])
    """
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
    product = dot(a, b, (-1, -min(2, b.ndim)), batch, (False, False), None, "matmul")
    return networks.contracted(product, a, b, "matmul")


@op(lambda xs: [promote(xs, "tensordot")] * 2)
def tensordot(a: Value, b: Value, axes: int | Sequence[Axes] = 2) -> Value:
    """Contracts the last `axes` axes of `a` with the first of `b`, or (axes of a, axes of b).

    Raises `ShapeError` if paired axes differ in extent.

    >>> ops.tensordot([[1, 2], [3, 4]], [1, 10], 1)
    array([21, 43])
    """
    if isinstance(axes, Integral):
        if not 0 <= (count := int(axes)) <= min(a.ndim, b.ndim):
            raise ShapeError(f"tensordot: axes needs to be from 0 to the lower rank; got {axes}")
        axes = range(-count, 0), range(count)
    assert not isinstance(axes, int)
    a, b = _promoted(a, b, "tensordot")
    product = dot(a, b, axes, ((), ()), (False, False), None, "tensordot")
    return networks.contracted(product, a, b, "tensordot")


@op(lambda xs: [promote(xs, "einsum")] * len(xs), has_leader=True)
def einsum(xs: Sequence[Value], subscripts: str, path: Any = None, dtype: Any = None) -> Value:
    """`np.einsum`, two tensors at a time. `path` is a list of pairs, and the default is greedy.

    `dtype` widens the sums and the result.

    Raises `ShapeError` if the subscripts do not fit the operands.

    >>> ops.einsum("ij,j->i", [[1, 2], [3, 4]], [1, 10])
    array([21, 43])
    """
    common = promote(xs, "einsum")
    operands = [cast(x, common, "einsum") for x in xs]
    return networks.einsum(operands, subscripts, path, dtype, "einsum")

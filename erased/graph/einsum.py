"""A network of tensors as a graph of products, with each intermediate's axes in a useful order."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from erased.dtypes import DType, dtype_named, name_of
from erased.errors import LayoutError
from erased.geometry.index_maps import rearranged
from erased.graph import views
from erased.graph.values import Value, apply, convert, kernel
from erased.layout import Layout, Shape
from erased.op_table import working_dtype
from erased.primitives.reduction import reduce
from erased.products.dot import Dot, product_dtype
from erased.products.paths import Network
from erased.products.subscripts import Subscripts, parse


class _Tensor(NamedTuple):
    value: Value
    labels: Shape

    def along(self, labels: Shape) -> Value:
        """Return the tensor with these axes, and an extent of 1 along those that it lacks."""
        extents = dict(zip(self.labels, self.value.shape, strict=True))
        shape = tuple([extents.get(label, 1) for label in labels])
        return views.mapped(self.value, rearranged(shape, [labels.index(x) for x in self.labels]))


def _simplified(x: Value, labels: Shape, subscripts: Subscripts) -> _Tensor:
    """Drop the axes that only broadcast, and take the diagonal of each repeated label."""
    pairs = zip(labels, x.shape, strict=True)
    kept = tuple({label: None for label, extent in pairs if extent == subscripts.extents[label]})
    places = [kept.index(label) if label in kept else None for label in labels]
    shape = tuple([subscripts.extents[label] for label in kept])
    return _Tensor(views.mapped(x, rearranged(shape, places)), kept)


def _summed(tensor: _Tensor, kept: Collection[int], dtype: DType, name: str) -> _Tensor:
    axes = [axis for axis, label in enumerate(tensor.labels) if label not in kept]
    if not axes:
        return tensor
    value = kernel(reduce("sum", tensor.value, axes, False, dtype, name), tensor.value)
    return _Tensor(value, tuple([label for label in tensor.labels if label in kept]))


def _order(a: _Tensor, b: _Tensor, kept: Collection[int], summed_next: Collection[int]) -> Shape:
    """Choose the order of an intermediate's axes. The larger factor's free axes go innermost, in
    its own order, so that vectors run along them in it and in the result. If that factor must be
    transposed anyway, they are ordered for the next product instead."""
    small, large = (a, b) if a.value.size < b.value.size else (b, a)
    free = [x for x in large.labels if x in kept and x not in small.labels]
    others = [x for x in small.labels if x in kept]
    others.sort(key=lambda x: (x not in large.labels, x not in summed_next))
    if tuple(free[-1:]) != large.labels[-1:]:
        free.sort(key=lambda x: x not in summed_next)
    return (*others, *free)


def _product(a: _Tensor, b: _Tensor, labels: Shape, shape: Shape, dtype: DType, name: str) -> Value:
    """Contract a pair. With nothing to sum, or no free axis, that is element-wise, and fuses."""
    if set(a.labels) != set(b.labels) and not {*a.labels, *b.labels} <= set(labels):
        return kernel(Dot(dtype, shape, (a.labels, b.labels, labels)), a.value, b.value)
    joint = a.labels if len(labels) < len(a.labels) else labels
    working = dtype_named(working_dtype(name_of(dtype)))
    terms = _Tensor(apply("multiply", *[convert(x.along(joint), working) for x in (a, b)]), joint)
    return convert(_summed(terms, labels, working, name).along(labels), dtype)


def contracted(product: Dot, a: Value, b: Value, name: str) -> Value:
    """Return a product. An inner one is a formula and its sum, which go at memory's speed."""
    if product.shape or not a.ndim or any(product.conjugates):
        return kernel(product, a, b)
    pair = _Tensor(a, product.labels[0]), _Tensor(b, product.labels[1])
    return _product(*pair, (), (), product.dtype, name)


def einsum(xs: Sequence[Value], text: Any, path: Any, dtype: DTypeLike | None, name: str) -> Value:
    """Contract operands of one dtype. A result of a half type is rounded only once, at the end."""
    subscripts = parse(text, [x.shape for x in xs], name)
    result = product_dtype(xs[0].dtype, dtype, name)
    working, output = dtype_named(working_dtype(name_of(result))), subscripts.output
    tensors = [_simplified(*pair, subscripts) for pair in zip(xs, subscripts.inputs, strict=True)]
    uses = Counter([label for labels in [output, *[x.labels for x in tensors]] for label in labels])
    shared = {label for label, count in uses.items() if count > 1}
    tensors = [_summed(tensor, shared, working, name) for tensor in tensors]
    network = Network([x.labels for x in tensors], output, subscripts.extents)
    if path is None:
        network.contract_greedily(range(len(xs)))
    else:
        network.follow(path, name)
    readers = {x: len(xs) + step for step, pair in enumerate(network.steps) for x in pair}
    for number, (first, second) in enumerate(network.steps, len(xs)):
        a, b, kept = tensors[first], tensors[second], network.labels[number]
        is_last = number not in readers
        labels = output if is_last else _order(a, b, kept, kept - network.labels[readers[number]])
        shape = tuple([subscripts.extents[label] for label in labels])
        try:
            Layout(working, shape)
        except LayoutError as error:
            raise type(error)(f"{name}: the result of step {number - len(xs)}: {error}") from None
        tensors.append(
            _Tensor(_product(a, b, labels, shape, result if is_last else working, name), labels)
        )
    return convert(tensors[-1].along(output), result)

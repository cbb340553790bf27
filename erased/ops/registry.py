"""Ops that users register, and the checks on what foreign code returns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from erased.checks import are_pairs
from erased.dtypes import Array, DType
from erased.errors import ArityError, DTypeError, InvalidValueError, ShapeError
from erased.graph.values import Value, results_of
from erased.layout import Layout, Shape
from erased.naming import public
from erased.ops import intake
from erased.ops.definition import DEFINITIONS, Context, Definition, deliver
from erased.primitives.callback import Callback

Meta: TypeAlias = tuple[Shape, DType]
Infer: TypeAlias = Callable[[tuple[Meta, ...], dict[str, Any]], Sequence[tuple[Any, Any]]]
Run: TypeAlias = Callable[[tuple[Array, ...], dict[str, Any]], Sequence[Any]]


def as_metas(metas: Any, where: str) -> tuple[Meta, ...]:
    """Check a list of (shape, dtype), and return it as a tuple."""
    if not are_pairs(metas):
        raise ArityError(f"{where} needs a list with (shape, dtype) for each result; got {metas!r}")
    layouts = [Layout(dtype, shape) for shape, dtype in metas]
    return tuple([(layout.shape, layout.dtype) for layout in layouts])


def check_results(results: Any, metas: Sequence[Meta], where: str) -> tuple[Any, ...]:
    """Refuse results whose `shape` or `dtype`, where they have one, is not what was promised."""
    if not isinstance(results, tuple | list) or len(results) != len(metas):
        got = len(results) if isinstance(results, tuple | list) else type(results).__name__
        raise ArityError(f"{where} needs to give a tuple of {len(metas)} result(s); got {got}")
    for index, (result, (shape, dtype)) in enumerate(zip(results, metas, strict=True)):
        if tuple(getattr(result, "shape", shape)) != shape:
            raise ShapeError(
                f"{where}: result {index} needs shape {shape}; got {tuple(result.shape)}"
            )
        if str(getattr(result, "dtype", dtype)).rpartition(".")[2] != str(dtype):  # as "torch.int8"
            raise DTypeError(f"{where}: result {index} needs dtype {dtype}; got {result.dtype}")
    return tuple(results)


class _Registered(Definition):
    """An op that a user registered. Its one attribute is the dict of all that were given."""

    def __init__(self, name: str, infer: Infer, run: Run) -> None:
        self.name, self.operand_dtypes, self._infer, self._run = name, None, infer, run

    def bind(self, operands: int, attrs: Mapping[str, Any]) -> tuple[Any, ...]:
        return (dict(attrs),)

    def named(self, attributes: tuple[Any, ...]) -> dict[str, Any]:
        return dict(attributes[0])

    def _metas(self, operands: Sequence[Any], attrs: Mapping[str, Any]) -> tuple[Meta, ...]:
        metas = self._infer(
            tuple([(tuple(map(int, x.shape)), x.dtype) for x in operands]), dict(attrs)
        )
        if isinstance(metas, tuple | list) and not metas:
            raise ArityError(f"{self.name}: infer needs to give at least one result; got none")
        return as_metas(metas, f"{self.name}: infer")

    def _compute(
        self, arrays: Sequence[Array], attrs: Mapping[str, Any], metas: Sequence[Meta]
    ) -> list[Array]:
        frozen = tuple([array.view() for array in arrays])
        for array in frozen:
            array.flags.writeable = False
        results = check_results(self._run(frozen, dict(attrs)), metas, self.name)
        arrays = [intake.as_plannable(result, f"{self.name}: a result") for result in results]
        return list(check_results(arrays, metas, self.name))

    def results(self, operands: Sequence[Value], attributes: tuple[Any, ...]) -> tuple[Value, ...]:
        (attrs,) = attributes
        metas = self._metas(operands, attrs)

        def fill(dests: list[Array], sources: list[Array]) -> None:
            for dest, result in zip(dests, self._compute(sources, attrs, metas), strict=True):
                intake.copy_items(dest, result, None)

        layouts = tuple([Layout(dtype, shape) for shape, dtype in metas])
        callback = Callback(layouts[0].dtype, layouts[0].shape, self.name, layouts, fill)
        return results_of(callback, *operands)

    def run(self, operands: Sequence[Any], attrs: Mapping[str, Any], out: Any, ctx: Context) -> Any:
        for operand in operands:
            if hasattr(type(operand), "__erased_op__"):
                return operand.__erased_op__(self, tuple(operands), (dict(attrs),), out)
        arrays = [intake.as_plannable(x, f"{self.name}: an input", ctx) for x in operands]
        metas = self._metas(arrays, attrs)
        results = [x.copy() for x in self._compute(arrays, attrs, metas)]  # never a view
        if out is None:
            return results[0] if len(results) == 1 else tuple(results)
        deliver(results, out, self.name, ctx)
        return out


@public
def register_op(name: str, *, infer: Infer, run: Run) -> None:
    """Add the op "family.name", for `erased.ops.call` and for programs, compiled or not.

    `infer(metas, attrs)` gives the results' metas, where a meta is (shape, dtype), and
    `run(arrays, attrs)` gives the results. Both return a list, even of one.

    Raises `InvalidValueError` if the name is malformed or taken.

    >>> er.register_op("help.sort", infer=lambda metas, _: metas, run=lambda xs, _: [np.sort(*xs)])
    >>> ops.call("help.sort", [2, 1])
    array([1, 2])
    """
    if not isinstance(name, str) or "." not in name or not all(name.split(".")):
        raise InvalidValueError(f"register_op: name needs the form 'family.name'; got {name!r}")
    if not callable(infer) or not callable(run):
        raise InvalidValueError(
            f"register_op: infer and run need to be functions; got {infer!r}, {run!r}"
        )
    definition = _Registered(name, infer, run)
    if DEFINITIONS.setdefault(name, definition) is not definition:
        raise InvalidValueError(f"register_op: {name!r} is registered already")

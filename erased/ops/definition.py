"""What an op is: one rule, from its operands' shapes and dtypes to a graph.

Eager calls, programs, tracing and executors all go through `DEFINITIONS`.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.python.arrays import as_array
from erased._kernels.python.binder import ROLES
from erased._kernels.python.dispatch import INTEGER_BOUNDS, Dispatcher, is_plannable
from erased._kernels.python.op_function import OpFunction
from erased._kernels.python.overlap import first_overlap
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.extent import Extent
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.checks import binding_role, same_dtype
from erased.compiler.pipeline import compile_graph, private_plan
from erased.compiler.schedule import Operands
from erased.context import ExecContext
from erased.dims import replaced
from erased.dtypes import Array, DType
from erased.errors import ArityError, LayoutError, OverlapError, ShapeError, UnsupportedOpError
from erased.graph.values import Graph, Input, Number, Value
from erased.layout import Shaped, layout_of
from erased.ops.intake import as_plannable, copy_items, is_weak

Context: TypeAlias = ExecContext | None
Rule: TypeAlias = Callable[..., Any]  # its operands come first, and then its attributes
OperandDTypes: TypeAlias = Callable[[Sequence[Value]], Sequence[DType]]

DEFINITIONS: dict[str, "Definition"] = {}
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_WEAK_TYPES = {"float": float, "complex": complex}
_SHOWN_AS = {Value: Any, Sequence[Value]: Sequence[Any]}  # an operand, or any number of them
_OPTIONS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    for name, annotation in (("out", Any), ("ctx", Context))
]


def input_like(array: Shaped, role: str | None) -> Input:
    """Return a graph input for an operand that has one of the dispatcher's roles."""
    if role in INTEGER_BOUNDS:
        return Number(array.dtype, (), (), int, INTEGER_BOUNDS[role])
    if role in _WEAK_TYPES:
        return Number(array.dtype, (), (), _WEAK_TYPES[role])
    return Input(array.dtype, array.shape, ())


class Definition(Dispatcher):
    """An op. The rule's parameters that are annotated as values are its operands.

    `operand_dtypes` says what those are converted to, so that a tracer can fix the dtypes of Python
    numbers. An `elementwise` op may have the array that it overwrites as several operands. One that
    `has_leader` is called as einsum is: its first attribute, then the operands, then named options.
    """

    def __init__(
        self, rule: Rule, operand_dtypes: OperandDTypes | None = None, elementwise: bool = False,
        has_leader: bool = False,
    ) -> None:  # fmt: skip
        self.name, self._rule = rule.__name__, rule
        self.operand_dtypes, self._elementwise = operand_dtypes, elementwise
        parameters = list(inspect.signature(rule).parameters.values())
        operands = [x for x in parameters if x.annotation in _SHOWN_AS]
        attributes = parameters[len(operands) :]
        # None stands for one sequence of any length.
        self._arrays = len(operands) if all(x.annotation is Value for x in operands) else None
        self._defaults = {x.name: x.default for x in attributes}
        roles = ROLES["operands"], ROLES["operands"], ROLES["fixed"]
        self._roles = (*roles, *map(binding_role, self._defaults))
        shown = [x.replace(annotation=_SHOWN_AS[x.annotation]) for x in operands]
        if has_leader:
            shown = [attributes[0], shown[0].replace(kind=shown[0].VAR_POSITIONAL, annotation=Any)]
            attributes = [x.replace(kind=x.KEYWORD_ONLY) for x in attributes[1:]]
        self.result_count = 1 + (inspect.signature(rule).return_annotation == tuple[Value, Value])
        returned = Array if self.result_count == 1 else tuple[Array, Array]
        signature = inspect.Signature([*shown, *attributes, *_OPTIONS], return_annotation=returned)
        self.function = OpFunction(self, self._arrays, rule, signature)

    def bind(self, operands: int, attrs: Mapping[str, Any]) -> tuple[Any, ...]:
        """Return the attributes in the rule's order, with their defaults."""
        if operands != self._arrays and (self._arrays is not None or not operands):
            raise ArityError(
                f"{self.name} needs {self._arrays or 'one or more'} array(s); got {operands}"
            )
        if not (attrs or self._defaults):
            return ()
        bound = {**self._defaults, **attrs}
        if len(bound) > len(self._defaults) or any(
            x is inspect.Parameter.empty for x in bound.values()
        ):
            raise ArityError(
                f"{self.name} takes the attributes {list(self._defaults)}; got {list(attrs)}"
            )
        return tuple(bound.values())

    def wanted_dtypes(self, operands: Sequence[Value]) -> Sequence[DType]:
        """Return the dtypes that the operands are converted to."""
        return self.operand_dtypes(operands) if self.operand_dtypes else [x.dtype for x in operands]

    def named(self, attributes: tuple[Any, ...]) -> dict[str, Any]:
        """Return the attributes by name, which undoes `bind`."""
        return dict(zip(self._defaults, attributes, strict=True))

    def results(self, operands: Sequence[Value], attributes: tuple[Any, ...]) -> tuple[Value, ...]:
        """Run the rule, and return the values of its results."""
        named = self.named(attributes) if attributes else {}
        with DefaultFloatMode():
            made = self._rule(*([operands] if self._arrays is None else operands), **named)
        return (made,) if self.result_count == 1 else tuple(made)

    def run(self, operands: Sequence[Any], attrs: Mapping[str, Any], out: Any, ctx: Context) -> Any:
        """Make an eager call, with the attributes given by name."""
        return self.call(tuple(operands), self.bind(len(operands), attrs), out, ctx)

    def _build(self, _: None, operands: Any, out: Any, roles: Any, *attributes: Any) -> Plan:
        roles = roles or [None] * len(operands)
        layouts = [layout_of(x, f"{self.name}: input {n}") for n, x in enumerate(operands)]
        inputs = list(map(input_like, layouts, roles))
        graph = Graph(inputs, self.results(inputs, attributes))
        inplace = {0: roles.index("out")} if "out" in roles else {}
        compiled = compile_graph(graph, Operands(self.name, layouts, out, inplace))
        return private_plan(self.name, compiled._replace(twins=self._elementwise))

    def _foreign(self, operands: Any, attributes: tuple[Any, ...], out: Any, ctx: Context) -> Any:
        extents: list[Any] = []
        replaced(() if operands else attributes, Extent, extents.append)
        for operand in (*operands, *extents, out):
            if hasattr(type(operand), "__erased_op__"):  # a traced array records the call
                return operand.__erased_op__(self, operands, attributes, out)
        operands = tuple([
            x if is_weak(x) else as_plannable(x, f"{self.name}: input {index}", ctx)
            for index, x in enumerate(operands)
        ])  # fmt: skip
        if out is None:
            return self.call(operands, attributes, None, ctx)
        if self.result_count > 1:
            deliver([*self.call(operands, attributes, None, ctx)], out, self.name, ctx)
            return out
        dest = as_array(out, f"{self.name}: out", writes=True)
        (self.call if is_plannable(dest) else self._via_copy)(operands, attributes, dest, ctx)
        return out

    def _via_copy(
        self, operands: Any, attributes: tuple[Any, ...], out: Array, ctx: Context
    ) -> Array:
        """Compute into a new array, and copy it to an `out` that a plan cannot write directly."""
        same = [
            out
            if isinstance(x, np.ndarray) and x.__array_interface__ == out.__array_interface__
            else x
            for x in operands
        ]
        if is_plannable(out) and any(a is not b for a, b in zip(same, operands, strict=True)):
            return self.call(tuple(same), attributes, out, ctx)
        deliver([self.call(operands, attributes, None, ctx)], out, self.name, ctx)
        return out


def deliver(results: Sequence[Array], out: Any, name: str, ctx: Context) -> None:
    """Copy results to an `out`, or a tuple of them, of any alignment and strides."""
    outs = out if isinstance(out, tuple | list) else [out]
    if len(outs) != len(results):
        raise ArityError(f"{name}: out needs {len(results)} array(s); got {len(outs)}")
    dests = [as_array(dest, f"{name}: out", writes=True) for dest in outs]
    for dest, result in zip(dests, results, strict=True):
        same_dtype(dest.dtype, result.dtype, f"{name}: out")
        if dest.shape != result.shape:
            raise ShapeError(f"{name}: out needs shape {result.shape}; got {dest.shape}")
        if not dest.flags.writeable:
            raise LayoutError(f"{name}: out needs to be writable; got a read-only array")
    if pair := first_overlap(dict(enumerate(dests)), len(dests)):
        raise OverlapError(f"{name}: out {pair[1]} shares bytes with out {pair[0]}")
    for dest, result in zip(dests, results, strict=True):
        copy_items(dest, result, ctx)


def register(definition: Definition) -> OpFunction:
    """Add an op to `erased.ops`, and return its function."""
    DEFINITIONS[definition.name], FUNCTIONS[definition.name] = definition, definition.function
    return definition.function


def op(
    operand_dtypes: OperandDTypes | None = None, elementwise: bool = False, has_leader: bool = False
) -> Callable[[Rule], OpFunction]:
    """Turn a rule into the eager function of its name and docstring. See `Definition`."""
    return lambda rule: register(Definition(rule, operand_dtypes, elementwise, has_leader))


def renamed(rule: Rule, name: str, doc: str) -> Rule:
    """Give a name and a docstring to a rule that was made from a table."""
    rule.__name__, rule.__doc__ = name, doc
    return rule


def find_definition(name: Any) -> Definition:
    """Return the op of that name."""
    definition = DEFINITIONS.get(name) if isinstance(name, str) else None
    if definition is None:
        raise UnsupportedOpError(f"{name!r} is not an op of erased.ops, or a registered one")
    return definition


def call(name: str, /, *arrays: Any, out: Any = None, ctx: Context = None, **attrs: Any) -> Any:
    """Run any op by name, registered ones too. Arrays are positional, and attributes are named.

    Raises `UnsupportedOpError` for an unknown name, and whatever the op raises.

    >>> ops.call("cumsum", [1, 2, 3], axis=0)
    array([1, 3, 6])
    """
    if (
        name in ("concatenate", "stack")
        and len(arrays) == 1
        and isinstance(arrays[0], list | tuple)
    ):
        arrays = tuple(arrays[0])
    return find_definition(name).run(arrays, attrs, out, ctx)


call.__module__ = "erased.ops"

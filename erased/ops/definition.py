"""What an op is: one rule, from its operands' shapes and dtypes to a graph.

Eager calls, programs, tracing and executors all go through `DEFINITIONS`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.python.arrays import as_array
from erased._kernels.python.dispatch import INTEGER_BOUNDS, Dispatcher, Shortcut, is_plannable
from erased._kernels.python.layout import layout_of
from erased._kernels.python.overlap import first_overlap
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.context import ExecContext
from erased.dtypes import Array, DType
from erased.errors import ArityError, LayoutError, OverlapError, ShapeError, UnsupportedOpError
from erased.graph.compiler import compile_graph, private_plan
from erased.graph.values import Value, argument
from erased.lowering.checks import same_dtype
from erased.ops.intake import as_plannable, copy_items, is_weak

Context: TypeAlias = ExecContext | None
Rule: TypeAlias = Callable[..., Any]  # (*operands, *attributes) -> a Value, or a tuple of them

DEFINITIONS: dict[str, "Definition"] = {}
_WEAK_TYPES = {"float": float, "complex": complex}


def weak_argument(array: Array, role: str | None, where: str) -> Value:
    """A graph input, for an operand that has one of the dispatcher's roles."""
    value = argument(layout_of(array, where))
    if role in INTEGER_BOUNDS:
        value.weak, value.bounds = int, INTEGER_BOUNDS[role]
    else:
        value.weak = _WEAK_TYPES.get(role or "")
    return value


class Definition(Dispatcher):
    """An op. `function` is its public face: its array parameters first, and then its attributes.

    `arrays` is how many of those there are, or None for one sequence of them. `operand_dtypes`
    says what its operands are converted to, so that a tracer can fix the dtypes of Python scalars.
    A function that `prepares` its arguments does more than pass them on.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        rule: Rule,
        arrays: int | None,
        operand_dtypes: Callable[[Sequence[Value]], Sequence[DType]] | None = None,
        elementwise: bool = False,
        prepares: bool = False,
    ) -> None:
        self.name, self.function, self.rule, self.arrays = name, function, rule, arrays
        self.operand_dtypes, self._elementwise = operand_dtypes, elementwise
        self.prepares = prepares
        code, defaults = function.__code__, function.__defaults__ or ()
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self._attributes = [
            x for x in names[1 if arrays is None else arrays :] if x not in ("out", "ctx")
        ]
        self._defaults = dict(
            zip(names[code.co_argcount - len(defaults) :], defaults, strict=False)
        )
        self._defaults.update(function.__kwdefaults__ or {})

    def bind(self, operands: int, attrs: Mapping[str, Any]) -> tuple[Any, ...]:
        """The attributes in the rule's order, with their defaults."""
        if operands != self.arrays and (self.arrays is not None or not operands):
            raise ArityError(
                f"{self.name} needs {self.arrays or 'one or more'} array(s); got {operands}"
            )
        missing = [x for x in self._attributes if x not in attrs and x not in self._defaults]
        if missing or not set(attrs) <= set(self._attributes):
            raise ArityError(
                f"{self.name} takes the attributes {self._attributes}; got {list(attrs)}"
            )
        return tuple([attrs[x] if x in attrs else self._defaults[x] for x in self._attributes])

    def named(self, attributes: tuple[Any, ...]) -> dict[str, Any]:
        """The reverse of `bind`."""
        return dict(zip(self._attributes, attributes, strict=True))

    def results(self, operands: Sequence[Value], attributes: tuple[Any, ...]) -> tuple[Value, ...]:
        """The graph of one use."""
        with DefaultFloatMode():
            made = self.rule(*([operands] if self.arrays is None else operands), *attributes)
        return made if isinstance(made, tuple) else (made,)

    def run(self, operands: Sequence[Any], attrs: Mapping[str, Any], out: Any, ctx: Context) -> Any:
        """An eager call, with its attributes by name."""
        if attrs or self._attributes or len(operands) != self.arrays:
            self.bind(len(operands), attrs)
        return self.function(
            *([operands] if self.arrays is None else operands), **attrs, out=out, ctx=ctx
        )

    def _build(self, arrays: tuple[Any, ...], details: tuple[tuple[Any, ...], Any]) -> Plan:
        (*operands, out), (attributes, roles) = arrays, details
        roles = roles or [None] * len(operands)
        inputs = [
            weak_argument(array, role, f"{self.name}: input {index}")
            for index, (array, role) in enumerate(zip(operands, roles, strict=True))
        ]
        inplace = {0: roles.index("out")} if "out" in roles else {}
        compiled = compile_graph(inputs, self.results(inputs, attributes), out, inplace, self.name)
        return private_plan(self.name, compiled._replace(twins=self._elementwise))

    def _foreign(self, operands: Any, attributes: tuple[Any, ...], out: Any, ctx: Context) -> Any:
        for operand in (*operands, out):
            if hasattr(type(operand), "__erased_op__"):  # a traced array records the call
                return operand.__erased_op__(self, operands, attributes, out)
        operands = tuple([
            x if is_weak(x) else as_plannable(x, f"{self.name}: input {index}", ctx)
            for index, x in enumerate(operands)
        ])  # fmt: skip
        if out is None:
            return self.call(operands, attributes, None, ctx)
        dest = as_array(out, f"{self.name}: out", writes=True)
        (self.call if is_plannable(dest) else self._aside)(operands, attributes, dest, ctx)
        return out

    def _aside(self, operands: Any, attributes: tuple[Any, ...], out: Array, ctx: Context) -> Array:
        """For an `out` that overlaps an input or that plans cannot write: compute, then copy."""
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


def defines(
    function: Callable[..., Any], arrays: int | None = 1, **traits: Any
) -> Callable[[Rule], Definition]:
    """Make the decorated rule the definition of the op whose public function is `function`."""

    def register(rule: Rule) -> Definition:
        definition = Definition(function.__name__, function, rule, arrays, **traits)
        return DEFINITIONS.setdefault(definition.name, definition)

    return register


def shortcuts() -> dict[str, Shortcut]:
    """A quicker stand-in for each function that only passes its arguments on."""
    return {
        name: Shortcut(op.function, op, op.arrays)
        for name, op in DEFINITIONS.items()
        if op.arrays and not op.prepares
    }


def find_definition(name: Any) -> Definition:
    """The op of that name."""
    definition = DEFINITIONS.get(name) if isinstance(name, str) else None
    if definition is None:
        raise UnsupportedOpError(f"{name!r} is not an op of erased.ops, or a registered one")
    return definition


def call(name: str, /, *arrays: Any, out: Any = None, ctx: Context = None, **attrs: Any) -> Any:
    """Run any op by name, registered ones too. Arrays are positional, and attributes are named."""
    if (
        name in ("concatenate", "stack")
        and len(arrays) == 1
        and isinstance(arrays[0], list | tuple)
    ):
        arrays = tuple(arrays[0])
    return find_definition(name).run(arrays, attrs, out, ctx)

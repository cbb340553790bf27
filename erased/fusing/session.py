"""One call in which Python runs: its tape, with the rules that go on it and its own `np`."""

import functools
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased._kernels.lazy import array as _array  # noqa: F401  (it supplies the stand-ins' type)
from erased._kernels.lazy import routing
from erased._kernels.lazy.held import call_plainly, hold_together
from erased._kernels.lazy.tape import Tape
from erased._kernels.python.op_function import OpFunction
from erased._kernels.python.plan import Plan
from erased.errors import LayoutError
from erased.fusing.libraries import Owner, owner_of, package_of
from erased.fusing.namespace import Intercepted, Namespace, creator_name, elements_made
from erased.fusing.segments import COPY, axis_order, compile_segment, make_recipe
from erased.ops.definition import DEFINITIONS, Context, Definition
from erased.program.nests import results_in
from erased.tracing.functions.ufunc_methods import as_results, store_result
from erased.tracing.stand_ins import CREATORS, FUNCTIONS, METHODS, UFUNCS, VIEWS

_FOR_BLAS = ("matmul", "dot", "tensordot")  # where NumPy is as quick, planning would only cost
_SKINNY = 16  # a matrix with no more rows and columns is one that BLAS is slow on
_FREE = ("zeros", "empty")  # their memory costs nothing until it is used
_GROWING = ("outer", "kron", "meshgrid")
# Their rules give C order, which is NumPy's only for operands that have it.
_C_ORDERED = ("pad", "stack", "tile", "tril", "triu", "kron", "select", "cross", "take_along_axis")
_DISPATCHER = type(np.sum)


@functools.cache
def _as_ufunc_rule(rule: Any) -> Callable[..., Any]:
    function = rule.function if isinstance(rule, Definition) else rule
    return lambda *operands: as_results(function(*operands))


def _in_c_order(rule: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*args: Any, **named: Any) -> Any:
        for x in results_in(args):
            strides = [
                abs(step)
                for n, step in zip(np.shape(x), getattr(x, "strides", ()), strict=False)
                if n > 1
            ]
            if strides != sorted(strides, reverse=True):
                raise LayoutError("the result's order would differ from NumPy's")
        return rule(*args, **named)

    return checked


def _slow_matmul(a: Any, b: Any) -> Any:
    """Only the products that NumPy does badly."""
    is_skinny = min(a.ndim, b.ndim) > 1 and max(b.shape[-2:]) <= _SKINNY
    if not is_skinny and np.result_type(a.dtype, b.dtype).char in "fdFD":
        raise LayoutError("BLAS does this as well")
    return as_results(UFUNCS["matmul"](a, b))


def _fill_tables() -> None:
    for name, rule in UFUNCS.items():
        if isinstance(ufunc := getattr(umath, name, None), np.ufunc) and name not in _FOR_BLAS:
            is_op = isinstance(rule, OpFunction)
            routing.UFUNC_RULES[ufunc] = (
                DEFINITIONS[rule.__name__] if is_op else _as_ufunc_rule(rule)
            )
    routing.UFUNC_RULES[umath.matmul] = _in_c_order(_slow_matmul)
    rules = {id(FUNCTIONS[name]): _in_c_order(FUNCTIONS[name]) for name in _C_ORDERED}
    for name, rule in FUNCTIONS.items():
        function = operator.attrgetter(name)(np)
        if name in VIEWS:
            routing.VIEWS.update([function, name])
        elif name not in _FOR_BLAS:
            routing.FUNCTION_RULES[function] = rules.get(id(rule), rule)
    routing.METHOD_RULES.update({
        name: rule for name, rule in METHODS.items() if name not in (*VIEWS, *_FOR_BLAS)
    })  # fmt: skip
    routing.METHOD_RULES.update(__op__=_as_ufunc_rule, __out__=store_result)
    routing.GROWING.update([routing.FUNCTION_RULES[getattr(np, name)] for name in _GROWING])


_fill_tables()


class Session(Tape):
    """`home` is the package of the function that is called."""

    least_elements = 4096  # NumPy is done with fewer before a segment would start
    least_gain = 0.0  # or else calls like this one are left to NumPy
    _compile = staticmethod(compile_segment)
    _recipe = staticmethod(make_recipe)

    def __init__(self, ctx: Context, credit: float, home: str) -> None:
        super().__init__(ctx, credit, self.least_elements)
        self.home, self.is_calling = home, True
        self._stand_ins: dict[int, Any] = {}

    @property
    def namespace(self) -> Any:
        """What a stand-in gives for the array API."""
        return self.stand_in_for(np)

    def stand_in_for(self, thing: Any) -> Any:
        """For a library's module or function: one that gets real arrays, and gives stand-ins."""
        if (stand_in := self._stand_ins.get(id(thing))) is None:
            kind = type(thing)
            is_module = issubclass(kind, ModuleType)
            if not self.is_open or not (is_module or callable(thing)):
                return thing
            if kind in (np.ufunc, _DISPATCHER) or issubclass(kind, type):
                return thing
            module = thing.__name__ if is_module else getattr(thing, "__module__", None) or "numpy"
            is_numpys = package_of(module) == "numpy"
            if not is_numpys and owner_of(module, self.home) is not Owner.OTHER:
                return thing
            run = self._create if creator_name(thing) else self._call_plainly
            stand_in = self._stand_ins[id(thing)] = (
                Namespace(thing, self.stand_in_for) if is_module else Intercepted(run, thing)
            )
        return stand_in

    def close(self) -> None:
        """Do what is pending. From now on its stand-ins pass everything on to their ndarrays."""
        self.is_calling = False
        try:
            self.flush("the function returned")
        finally:
            self.records = self.is_open = False
            self._stand_ins.clear()

    def _call_plainly(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        if not self.records:
            return call_plainly(self, function, args, named)

        def unrecorded(*args: Any, **named: Any) -> Any:
            self.records = False  # so that a function that it calls back gives it real arrays
            try:
                return function(*args, **named)
            finally:
                self.records = True

        unrecorded.__wrapped__ = function  # type: ignore[attr-defined]
        return call_plainly(self, unrecorded, args, named)

    def _create(self, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        name = function.__name__
        elements = 0 if name in _FREE else elements_made(name, args, named)
        return routing.create(
            self, function, functools.partial(self._made, name), elements, args, named
        )

    def _made(self, name: str, /, *args: Any, **named: Any) -> Any:
        (anchor,) = hold_together(self, [np.empty(0)])
        return CREATORS[name](anchor, *args, **named)

    def _copy(self, array: Any, order: Any) -> Any:
        if isinstance(order, str) and order != "K":
            is_fortran = order == "F" or (order == "A" and array._lend().flags.fnc)
            axes = list(range(array.ndim))[:: -1 if is_fortran else 1]
        else:
            axes = axis_order(array if isinstance(order, str) else order)
        return array.__erased_op__(COPY, (array,), (tuple(axes),), None)

    def _run_alone(self, op: Definition, operands: Any, attributes: Any, out: Any) -> Any:
        return op.run(operands, op.named(attributes), out, self.ctx)

    def _is_outside(self, module: object) -> bool:
        return owner_of(module, self.home) is Owner.OTHER

    def _ran(self, plan: Plan, reason: str) -> None:
        """A segment has run. Only a tape that `explains` is told."""

    def _left(self, function: object) -> None:
        """NumPy is to do something, whatever its size."""

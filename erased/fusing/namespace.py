"""Copies a function so that `np.zeros` and the like return stand-ins, without patching NumPy."""

import dis
import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from erased.fusing.outside import is_users
from erased.fusing.source import nested_code
from erased.tracing import functions  # noqa: F401  (it registers the rules)
from erased.tracing.stand_ins import CREATORS

CREATOR_NAMES = {id(getattr(np, name)): name for name in CREATORS}
_STORES = ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS")


class _Namespace(types.ModuleType):
    def __init__(self, replaced: Callable[[Any], Any]) -> None:
        super().__init__("numpy")
        vars(self)["__getattr__"] = lambda name: replaced(getattr(np, name))


class _Scope(dict[str, Any]):
    """A live view of a function's globals."""

    def __init__(self, function: types.FunctionType, replaced: Callable[[Any], Any]) -> None:
        self._real, self._replaced = function.__globals__, replaced
        super().__init__({x: y for x, y in self._real.items() if x.startswith("__")})

    def __missing__(self, name: str) -> Any:
        return self._replaced(self._real[name])


class Interceptor:
    """Replaces NumPy's creators by `create(name, function, *args)`, in the user's own functions."""

    def __init__(self, create: Callable[..., Any], home: object) -> None:
        self._create, self._home = create, home
        self._copies: dict[int, tuple[Any, Any]] = {}
        self.numpy = _Namespace(self.replaced)

    def replaced(self, thing: Any) -> Any:
        """Return what a copied function sees in place of `thing`."""
        if thing is np:
            return self.numpy
        if name := CREATOR_NAMES.get(id(thing)):
            return functools.partial(self._create, name, thing)
        if type(thing) is types.MethodType:
            return types.MethodType(self.replaced(thing.__func__), thing.__self__)
        if type(thing) is not types.FunctionType:
            return thing
        if id(thing) not in self._copies:
            self._copies[id(thing)] = thing, thing  # for a function that is in its own closure
            self._copies[id(thing)] = thing, self._copied(thing)
        return self._copies[id(thing)][1]

    def _copied(self, function: types.FunctionType) -> types.FunctionType:
        steps = [x for code in nested_code(function.__code__) for x in dis.get_instructions(code)]
        is_own = is_users(function.__globals__.get("__name__"), self._home)
        if not is_own or any(step.opname in _STORES for step in steps):
            return function
        cells = tuple([self._cell(cell) for cell in function.__closure__ or ()])
        copy = types.FunctionType(
            function.__code__, _Scope(function, self.replaced), None, function.__defaults__, cells
        )
        copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, function.__dict__
        return copy

    def _cell(self, cell: types.CellType) -> types.CellType:
        try:
            new = self.replaced(cell.cell_contents)
        except ValueError:  # it is empty
            return cell
        return cell if new is cell.cell_contents else types.CellType(new)

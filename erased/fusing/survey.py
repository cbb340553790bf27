"""Finds every array that a call could reach, and by what paths.

An array may have a stand-in only if each path to its memory can be given one. Those paths are the
arguments, their items and attributes, and the globals and cells of functions that are copied for
the call. Whatever any other path reaches is exposed, and stays as it is.
"""

import argparse
import collections
import contextlib
import enum
import functools
import gc
import logging
import sys
import types
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from erased._kernels.lazy.geometry import owned_range
from erased._kernels.lazy.held import Held, can_hold
from erased._kernels.python.caller import Caller
from erased.dtypes import Array
from erased.foreign import has_own_meaning, is_array
from erased.fusing.code import facts_of
from erased.fusing.libraries import Owner, module_of, owner_of, package_of
from erased.tracing.stand_ins import Selection, StandIn

_MAX_VISITS = 50_000
_SCANS_IN_A_VISIT = 50  # entries whose types are read in the time of one visit
_LEAVES = frozenset([
    int, float, complex, bool, str, bytes, range, type(None), np.ufunc, type(np.sum),
    types.CodeType, np.random.Generator, np.random.RandomState, logging.Logger, logging.RootLogger,
    *[kind for kind in np.sctypeDict.values() if kind is not np.void],
])  # fmt: skip
_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)
_SEQUENCES = (list, collections.deque)
# These hold arrays where no survey sees them, or take a stand-in for something else.
_OPAQUE_KINDS = (np.nditer, np.flatiter, np.broadcast, *weakref.ProxyTypes)
_OPAQUE_MODULES = frozenset("""
    builtins contextvars _contextvars ctypes _ctypes gc importlib inspect json marshal weakref
""".split())  # fmt: skip
_GIVE_ARRAYS = frozenset(["__array__", "__array_wrap__"])  # which must be real ones
_REFLECTION = frozenset(["getattr", "vars", "attrgetter", "methodcaller", "__dict__"])


class Path(enum.IntEnum):
    """How something was reached."""

    ARGUMENT = 0
    NAME = 1
    EXPOSED = 2


def has_no_arrays(values: Iterable[Any]) -> bool:
    """Whether these are all numbers, text and the like."""
    return _LEAVES.issuperset(map(type, values))


@functools.lru_cache
def _slots_of(kind: Any) -> list[Any]:
    members = [x for base in kind.__mro__ if "__slots__" in vars(base) for x in vars(base).values()]
    return [x for x in members if type(x) is types.MemberDescriptorType]


def entries_of(holder: Any) -> Iterable[tuple[Any, Any]]:
    """The places and values of a dict, a list, or an object's slots."""
    if isinstance(holder, dict):
        return list(dict.items(holder))
    if isinstance(holder, _SEQUENCES):
        return list(enumerate(holder))
    entries = []
    for slot in _slots_of(holder.__class__):
        with contextlib.suppress(AttributeError):
            entries.append((slot, slot.__get__(holder)))
    return entries


def put(holder: Any, place: Any, value: Any) -> None:
    """Store at one of those places, and run none of the holder's own code."""
    for kind in (dict, *_SEQUENCES):
        if isinstance(holder, kind):
            return kind.__setitem__(holder, place, value)  # type: ignore[index]
    return place.__set__(holder, value)  # type: ignore[no-any-return]


def is_rebuildable(kind: type) -> bool:
    """Whether it is a tuple whose entries are all that there is to it."""
    return issubclass(kind, tuple) and (kind is tuple or hasattr(kind, "_make"))


class Survey:
    """Of what `roots` reach. With an `obstacle`, the call must have real arrays."""

    def __init__(self, home: str) -> None:
        self.obstacle = ""
        self.visits = 0
        self.arrays: dict[int, Array] = {}
        self.exposed: dict[int, Any] = {}  # arrays and functions
        self.holders: dict[int, Any] = {}  # among the arguments
        self.outside: dict[int, Any] = {}  # the other holders
        self.functions: dict[int, types.FunctionType] = {}
        self.rebound: dict[int, types.CellType] = {}  # cells that some function sets
        self.others: list[Any] = []
        self.stand_ins: list[Any] = []  # that are there already
        self._home = home
        self._seen: dict[tuple[int, Path], Any] = {}
        self._pending: list[list[tuple[Any, str]]] = [[], [], []]  # and the attribute on the way
        self._names: set[str] = set()  # that any code reads
        self._unnamed: list[tuple[str, Any]] = []  # methods, to follow if code names them
        self._doubts: list[tuple[str, str]] = []  # obstacles, if code names the attribute

    def run(self, function: Any, arguments: Iterable[Any]) -> "Survey":
        """Arguments come first, since a holder among them has stand-ins by any path."""
        self._add([function, *arguments], Path.ARGUMENT, "")
        while self.visits < _MAX_VISITS and (any(self._pending) or self._follow_names()):
            path = Path(next(n for n, pending in enumerate(self._pending) if pending))
            value, via = self._pending[path].pop()
            if (id(value), path) not in self._seen:
                self._seen[id(value), path] = value
                self.visits += 1
                self._visit(value, path, via)
        doubts = [reason for reason, via in self._doubts if self._is_named(via)]
        is_cut_short = self.visits >= _MAX_VISITS
        self.obstacle = "it reaches too many objects" if is_cut_short else next(iter(doubts), "")
        return self

    def groups(self) -> list[list[Array]]:
        """The arrays that may have stand-ins. Those of two groups share no memory."""
        groups: list[list[Array]] = []
        end = -1
        for low, high, key in sorted([(*owned_range(x), n) for n, x in self.arrays.items()]):
            if low > end:
                groups.append([])
            groups[-1].append(self.arrays[key])
            end = max(end, high)
        return [x for x in groups if all(can_hold(y) and id(y) not in self.exposed for y in x)]

    def _add(self, values: Iterable[Any], path: Path, via: str) -> None:
        values = list(values)
        self.visits += len(values) // _SCANS_IN_A_VISIT
        if not has_no_arrays(values):
            self._pending[path] += [(x, via) for x in values if type(x) not in _LEAVES]

    def _is_named(self, name: str) -> bool:
        is_reflected = not self._names.isdisjoint(_REFLECTION)
        return not name or name in self._names or name.startswith("__") or is_reflected

    def _follow_names(self) -> bool:
        members, self._unnamed = self._unnamed, []
        for name, member in members:
            if self._is_named(name):
                self._add([member], Path.EXPOSED, "")
            else:
                self._unnamed.append((name, member))
        return any(self._pending)

    def _visit(self, value: Any, path: Path, via: str) -> None:
        kind = type(value)
        if issubclass(kind, np.ndarray):
            self._visit_array(value, path if kind is np.ndarray else Path.EXPOSED, via)
        elif is_rebuildable(kind):
            self._add(value, path, via)
            self._add([] if kind is tuple else [kind], Path.EXPOSED, via)
        elif kind is types.FunctionType:
            self._visit_function(value, path, via)
        elif kind is types.MethodType and path is not Path.EXPOSED:
            self._add([value.__func__, value.__self__], path, via)
        elif issubclass(kind, types.ModuleType):
            self._visit_module(value, path, via)
        elif issubclass(kind, type):
            for base in value.__mro__:
                if owner_of(base.__module__, self._home) is Owner.USER:
                    self._unnamed += vars(base).items()
                    for name in _GIVE_ARRAYS.intersection(vars(base)):
                        self._doubts.append((f"{base.__name__} has {name}", via))
            if value is type and path is Path.EXPOSED:
                self._doubts.append(("a method or a kept function uses type", via))
        elif issubclass(kind, Held) and not value._tape.is_open:
            self._add([value._lend()], Path.EXPOSED, via)
        elif issubclass(kind, StandIn | Selection):
            self.stand_ins.append(value)
            self._doubts.append(("it is called inside another trace", ""))
        elif issubclass(kind, Caller):
            self._add([value._function], Path.EXPOSED, via)
        elif id(value) not in self.holders:
            self._visit_object(value, path, via)

    def _visit_array(self, array: Array, path: Path, via: str) -> None:
        self.arrays[id(array)] = array
        if path is Path.EXPOSED:
            self.exposed[id(array)] = array
        if has_own_meaning(array):
            self._doubts.append((f"it reaches a {type(array).__name__}", via))
        if array.dtype.hasobject:
            self._add(np.asarray(array).ravel().tolist(), Path.EXPOSED, via)

    def _visit_function(self, function: Any, path: Path, via: str) -> None:
        self.functions[id(function)] = function
        owner = owner_of(module_of(function), self._home)
        if owner is not Owner.USER:
            self._visit_library(module_of(function), path, via)
            path = Path.EXPOSED
        else:
            facts = facts_of(function.__code__)
            path = max(path, Path.NAME) if facts.takes_scope else Path.EXPOSED
            self._names |= facts.attributes | _REFLECTION.intersection(facts.globals)
            scopes = function.__globals__, function.__builtins__
            self._add([scopes[x not in scopes[0]].get(x) for x in facts.globals], path, via)
            self._add([sys.modules.get(name) for name in facts.imports], Path.EXPOSED, via)
            if facts.needs_ndarrays:
                self._doubts.append((f"{function.__name__} {facts.needs_ndarrays}", via))
            if not all(name in sys.modules for name in facts.imports):
                self._doubts.append((f"{function.__name__} imports a new module", via))
            cells = dict(
                zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            )
            for name in facts.rebinds:
                self.rebound[id(cells[name])] = cells[name]
                self._add(gc.get_referents(cells[name]), Path.EXPOSED, via)
            if path is Path.EXPOSED:
                self.exposed[id(function)] = function
        self._add(gc.get_referents(*function.__closure__ or ()), path, via)
        self._add([function.__defaults__], path, via)
        kept = [*(function.__kwdefaults__ or {}).values(), *vars(function).values()]
        self._add(kept, Path.EXPOSED, via)

    def _visit_module(self, module: types.ModuleType, path: Path, via: str) -> None:
        self.others.append(module)
        if owner_of(module.__name__, self._home) is Owner.USER:
            self._unnamed += [x for x in vars(module).items() if not x[0].startswith("__")]
        else:
            self._visit_library(module.__name__, path, via)

    def _visit_library(self, module: object, path: Path, via: str) -> None:
        is_unguarded = path is Path.EXPOSED and owner_of(module, self._home) is Owner.OTHER
        if is_unguarded or package_of(module) in _OPAQUE_MODULES:
            self._doubts.append((f"it uses {package_of(module)}", via))

    def _visit_object(self, value: Any, path: Path, via: str) -> None:
        kind = type(value)
        owner = owner_of(kind.__module__, self._home)
        is_container = issubclass(kind, (dict, *_SEQUENCES))
        has_attributes = owner is Owner.USER or kind in _NAMESPACES
        if not (is_container or has_attributes) or owner is Owner.OTHER:
            return self._visit_opaque(value, owner, path, via)
        path = Path.ARGUMENT if path is Path.ARGUMENT else Path.EXPOSED
        holders = self.holders if path is Path.ARGUMENT else self.outside
        holders[id(value)] = value
        if issubclass(kind, dict):
            self._add(dict.keys(value), Path.EXPOSED, via)
            self._add(dict.values(value), path, via)
            self._add([getattr(value, "default_factory", None)], Path.EXPOSED, via)
        elif is_container:
            self._add(value, path, via)
        if has_attributes:
            attributes = object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else {}
            holders[id(attributes)] = attributes
            slots = [] if is_container else [(x.__name__, y) for x, y in entries_of(value)]
            for name, attribute in [*attributes.items(), *slots]:
                self._add([attribute], path, name)
            self._add([kind], Path.EXPOSED, via)
            for base in kind.__mro__:
                if owner_of(base.__module__, self._home) is Owner.OTHER:
                    self._doubts.append((f"it reaches a {base.__name__}", via))
            if not is_container and kind.__base__ is not object:  # a built-in base may hold more
                held = {id(x) for x in (attributes, *attributes.values(), *dict(slots).values())}
                hidden = [x for x in gc.get_referents(value) if id(x) not in held]
                self._add(hidden, Path.EXPOSED, via)
        return None

    def _visit_opaque(self, value: Any, owner: Owner, path: Path, via: str) -> None:
        kind = type(value)
        self.others.append(value)
        if kind is types.BuiltinFunctionType or kind.__name__ == "cython_function_or_method":
            if value.__module__ != "builtins":
                self._visit_library(value.__module__, path, via)
            if not isinstance(bound := getattr(value, "__self__", None), types.ModuleType):
                self._add([bound], Path.EXPOSED, via)
        elif owner is Owner.OTHER or issubclass(kind, _OPAQUE_KINDS):
            self._doubts.append((f"it reaches a {kind.__name__}", via))
        elif kind is weakref.ref:
            self._add([value()], Path.EXPOSED, via)
        elif is_array(value) and not isinstance(value, np.generic):
            self._doubts.append((f"it reaches a {kind.__name__}, which may share memory", via))
        else:
            if kind.__module__ != "builtins":
                self._visit_library(kind.__module__, path, via)
            self._add(gc.get_referents(value), Path.EXPOSED, via)

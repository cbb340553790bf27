"""Finds what a function can reach besides its arguments, through user code and objects."""

import collections
import contextlib
import functools
import os
import sys
import sysconfig
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from erased._kernels.fusing.guard import globals_read
from erased._kernels.fusing.rules import Wrapper
from erased.fusing.source import nested_code

_MAX_REACHED = 50_000
_LIBRARIES = tuple(
    {os.path.join(sysconfig.get_path(x), "") for x in ("stdlib", "purelib", "platlib")}
)
_SEQUENCES = (list, collections.deque)
_LEAVES = frozenset([int, float, complex, bool, str, bytes, type(None)])


def is_users(module: object, home: object = None) -> bool:
    """Return whether a module is the user's: not installed, or in the same package as `home`."""
    package = str(module).partition(".")[0]
    if package in ("builtins", "numpy", "erased"):
        return False
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = path.startswith(_LIBRARIES) or package in sys.builtin_module_names
    return not is_installed or package in ("__main__", str(home).partition(".")[0])


def attributes_of(thing: Any) -> dict[str, Any]:
    """Return what an object stores, in its `__dict__` and in its slots."""
    found = dict(getattr(thing, "__dict__", {}))
    for base in type(thing).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is types.MemberDescriptorType:
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(thing)
    return found


def _parts(thing: Any, home: object, names: set[str]) -> Iterable[Any]:
    kind = type(thing)
    if issubclass(kind, (dict, tuple, *_SEQUENCES)):
        return list(thing.values() if issubclass(kind, dict) else thing)
    if kind is types.FunctionType:
        if not is_users(thing.__globals__.get("__name__"), home):
            return [getattr(thing, "__wrapped__", None)]
        names.update(*[code.co_names for code in nested_code(thing.__code__)])
        named = [thing.__globals__.get(name) for name in globals_read(thing.__code__)]
        return [*named, thing.__closure__, thing.__defaults__, thing.__kwdefaults__]
    if kind is types.CellType:
        return [thing.cell_contents] if thing != types.CellType() else []
    if issubclass(kind, Wrapper):
        return [thing._function]
    if issubclass(kind, functools.partial):
        return [thing.func, thing.args, thing.keywords]
    if kind in (types.MethodType, staticmethod, classmethod, property):
        return [getattr(thing, x, None) for x in ("__func__", "__self__", "fget")]
    if kind is types.ModuleType:
        return [vars(thing).get(x) for x in list(names)] if is_users(thing.__name__, home) else []
    if issubclass(kind, type):
        return [x for y in thing.__mro__ if is_users(y.__module__, home) for x in vars(y).values()]
    if kind is types.SimpleNamespace or is_users(kind.__module__, home):
        return [kind, getattr(thing, "__dict__", None), *attributes_of(thing).values()]
    return []


def reached(function: Any, home: object) -> list[Any]:
    """Return the functions, containers, objects and arrays that a function can reach."""
    found, pending = {id(function): function}, [function]
    names: set[str] = set()  # names that the code so far uses, and so may read from a module
    while pending and len(found) < _MAX_REACHED:
        for part in _parts(pending.pop(), home, names):
            if type(part) not in _LEAVES and id(part) not in found:
                found[id(part)] = part
                pending.append(part)
    return list(found.values())


def entries_of(holder: Any) -> list[tuple[Any, Any]]:
    """Return the (key, value) pairs of a dict, a list, or an object's attributes."""
    if isinstance(holder, _SEQUENCES):
        return list(enumerate(holder))
    return list((holder if isinstance(holder, dict) else attributes_of(holder)).items())


def has_changed(holder: Any, entries: list[tuple[Any, Any]]) -> bool:
    """Return whether a container's entries differ from `entries`, comparing values by identity."""
    return [(k, id(x)) for k, x in entries_of(holder)] != [(k, id(x)) for k, x in entries]


class Snapshot:
    """A copy of the contents of the lists, dicts and arrays that a function can reach."""

    def __init__(self, function: Any, home: object) -> None:
        things = reached(function, home)
        self._holders = [(x, entries_of(x)) for x in things if isinstance(x, (dict, *_SEQUENCES))]
        arrays = [np.asarray(x) for x in things if issubclass(type(x), np.ndarray)]
        self._arrays = [(x, x.copy()) for x in arrays if x.flags.writeable]

    def has_written_array(self) -> bool:
        """Return whether any of the arrays has changed."""
        return any(x.tobytes() != old.tobytes() for x, old in self._arrays)

    def restore(self) -> None:
        """Restore the saved contents."""
        for holder, entries in self._holders:
            if has_changed(holder, entries):
                holder.clear()
                if isinstance(holder, dict):
                    holder.update(entries)
                else:
                    holder.extend([value for _, value in entries])
        for array, old in self._arrays:
            if array.tobytes() != old.tobytes():
                array[...] = old

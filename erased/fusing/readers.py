"""Describes, for an outline, whatever is not a plain array, number, tuple, list or dict."""

import collections
import functools
import inspect
import operator
import types
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from erased._kernels.lazy.held import Held
from erased._kernels.python.arrays import as_array
from erased._kernels.python.caller import Caller
from erased._kernels.python.outline import IS_FIXED, IS_HIDDEN, remember_constant
from erased.foreign import has_own_meaning, is_array
from erased.fusing.code import facts_of
from erased.fusing.libraries import (
    Owner,
    is_plain_named_tuple,
    is_pure,
    is_value,
    module_of,
    owner_of,
)
from erased.fusing.shadows import Shadowed
from erased.fusing.survey import entries_of, put
from erased.ops.intake import as_plannable
from erased.tracing.stand_ins import Selection, StandIn

Description: TypeAlias = tuple[Any, Any, int] | None
_KEPT = 1024
_ONLY_ENTRY = operator.itemgetter(0)
_ABSENT = object()


def _method(parts: list[Any]) -> Any:
    return functools.partial(parts[0], parts[1])


def _partial(parts: list[Any]) -> Any:
    return functools.partial(parts[0], *parts[1], **parts[2])


def _slice(parts: list[Any]) -> slice:
    return slice(*parts)


class _Made(NamedTuple):
    """Makes a named tuple from its entries, or an object from its attributes."""

    kind: type

    def __call__(self, parts: Any) -> Any:
        if issubclass(self.kind, tuple):
            return tuple.__new__(self.kind, parts)
        thing = self.kind.__new__(self.kind)
        for place, value in parts.items():
            put(vars(thing) if isinstance(place, str) else thing, place, value)
        return thing


@functools.lru_cache(_KEPT)
def _names_in(codes: tuple[types.CodeType, ...]) -> frozenset[str]:
    return frozenset(["__call__"]).union(*[facts_of(code).attributes for code in codes])


class Reader:
    """For a function that is looked into. What an outline leaves out, its shadow refuses."""

    takes_any_order = False  # of bytes. A plan's results are native, and NumPy's need not be

    def __init__(self, name: str, home: str, overwritten: Sequence[int]) -> None:
        self._name, self._home, self._overwritten = name, home, overwritten

    def globals_of(self, function: types.FunctionType) -> tuple[str, ...] | None:
        """None if it is not to be looked into."""
        if owner_of(module_of(function), self._home) is not Owner.USER:
            return None
        facts = facts_of(function.__code__)
        return None if facts.needs_python else facts.globals

    def as_input(self, value: Any, position: int | None) -> Description:
        """An array in another form, as a plan takes it."""
        where = f"{self._name}: " + ("an array" if position is None else f"input {position}")
        array = as_array(value, where, position in self._overwritten)
        if position in self._overwritten:  # it must not be a copy
            return "view", array, 0
        plannable = as_plannable(array, where)
        return "view" if plannable is array else "copy", plannable, 0

    def describe(self, value: Any, position: int | None, functions: Sequence[Any]) -> Description:
        """`position` is the number that it would have among the inputs, unless it is hidden."""
        kind = type(value)
        if issubclass(kind, Held) and not value._tape.is_open:
            return self.as_input(value._lend(), position)
        if issubclass(kind, StandIn | Selection) or has_own_meaning(value):
            return None
        if is_value(value):
            return "fixed", value, 0
        if issubclass(kind, np.ndarray) and not (value.dtype.isnative or self.takes_any_order):
            return None
        if issubclass(kind, np.ndarray) or (position is not None and is_array(value)):
            return self.as_input(value, position)
        if kind is slice:
            return _slice, (value.start, value.stop, value.step), IS_FIXED
        if kind is frozenset:
            return frozenset, list(value), IS_FIXED
        if kind is collections.OrderedDict:
            return kind, value, 0
        if kind is types.MethodType:
            return _method, (value.__func__, value.__self__), IS_HIDDEN
        if kind is functools.partial:
            return _partial, (value.func, value.args, value.keywords), IS_FIXED
        return self._describe_object(value, functions)

    def _describe_object(self, value: Any, functions: Sequence[Any]) -> Description:
        kind = type(value)
        if is_pure(value):
            remember_constant(value)
            return "fixed", value, 0
        if issubclass(kind, tuple) and is_plain_named_tuple(kind):
            return _Made(kind), tuple(value), 0
        if issubclass(kind, Caller) and not value._overwrites:
            return _ONLY_ENTRY, [value._function], IS_FIXED
        if kind in (types.FunctionType, types.BuiltinFunctionType):
            doubt = kind is types.FunctionType and facts_of(value.__code__).needs_python
            is_read = doubt and owner_of(module_of(value), self._home) is Owner.USER
            label = f"{value.__name__}, which {doubt}," if is_read else value.__name__
            return Shadowed(kind, label), {}, IS_HIDDEN
        names = _names_in(tuple([x.__code__ for x in functions]))
        if issubclass(kind, types.ModuleType | type):
            is_read = (
                owner_of(getattr(value, "__module__", value.__name__), self._home) is Owner.USER
            )
            members = {x: vars(value)[x] for x in sorted(names & vars(value).keys()) if is_read}
            members.pop("__call__", None)
            return Shadowed(kind, value.__name__), members, IS_FIXED
        return _describe_instance(value, names)


def _describe_instance(value: Any, names: frozenset[str]) -> Description:
    kind = type(value)
    members: dict[str, Any] = {}
    methods, properties = [], []
    is_plain = not isinstance(kind.__getattribute__, types.FunctionType)
    own = vars(value) if is_plain and kind.__dictoffset__ else {}
    pending = sorted(names) if is_plain else []
    for name in pending:
        found = next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), _ABSENT)
        if type(found) is property and type(found.fget) is types.FunctionType:
            members[name] = found.fget
            properties.append(name)
        elif type(found) is types.MemberDescriptorType:
            members.update([(name, x) for slot, x in entries_of(value) if slot is found])
        elif name in own and not inspect.isdatadescriptor(found):
            members[name] = own[name]
        elif type(found) is types.FunctionType:
            members[name] = found
            methods.append(name)
        elif type(found) is staticmethod:
            members[name] = found.__func__
        elif found is not _ABSENT and not hasattr(type(found), "__get__"):
            members[name] = found
        if name in methods or name in properties:
            pending += sorted(facts_of(members[name].__code__).attributes.difference(pending))
    shadowed = Shadowed(kind, f"a {kind.__name__}", tuple(methods), tuple(properties))
    return shadowed, members, IS_HIDDEN


class StrictReader(Reader):
    """For a function whose outside state is fixed at tracing, so that only arguments are read."""

    takes_any_order = True

    def globals_of(self, function: types.FunctionType) -> None:
        """No function is looked into."""
        return None

    def _describe_object(self, value: Any, functions: Sequence[Any]) -> Description:
        kind: Any = type(value)
        if issubclass(kind, tuple) and hasattr(kind, "_make"):
            return _Made(kind), tuple(value), 0
        is_own = (
            owner_of(kind.__module__, self._home) is Owner.USER and kind.__new__ is object.__new__
        )
        if is_own or kind.__name__ in ("SimpleNamespace", "Namespace"):
            attributes = {**getattr(value, "__dict__", {}), **dict(entries_of(value))}
            return _Made(kind), attributes, IS_HIDDEN
        return ("fixed", value, 0) if isinstance(value, Hashable) else None

"""Puts stand-ins where a survey allows them, for one call, and takes them out again."""

import gc
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from erased._kernels.lazy.held import Held, borrowed_from
from erased._kernels.lazy.holders import swap_entries
from erased._kernels.lazy.scope import Scope
from erased._kernels.lazy.tape import Tape
from erased.fusing.code import facts_of
from erased.fusing.libraries import Owner, module_of, owner_of
from erased.fusing.survey import Survey, entries_of, has_no_arrays, is_rebuildable
from erased.tracing.stand_ins import Selection, StandIn

_CLAIMS: dict[int, "Dressing"] = {}  # by the holder's address: two calls may not both dress one
_CONTENTS = vars(types.CellType)["cell_contents"]  # a cell's one slot


class _TypeOfType(type):
    def __call__(cls, *args: Any, **named: Any) -> Any:
        is_stand_in = len(args) == 1 and issubclass(type(args[0]), StandIn | Selection)
        return args[0].__class__ if is_stand_in else type(*args, **named)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, type)


class _Type(metaclass=_TypeOfType):
    """The built-in `type`, but it gives what a stand-in stands for."""


def _rebuilt(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A tuple, or the very same one if no entry changes."""
    entries = value if has_no_arrays(value) else [replace(x) for x in value]
    is_same = entries is value or all(a is b for a, b in zip(entries, value, strict=True))
    return value if is_same else tuple.__new__(type(value), entries)


class _Changes:
    """What `replace` makes of a holder's entries, or of just these, where that differs."""

    def __init__(
        self, holder: Any, replace: Callable[[Any], Any],
        entries: Iterable[tuple[Any, Any]] | None = None,
    ) -> None:  # fmt: skip
        if entries is None:
            values = dict.values(holder) if isinstance(holder, dict) else holder
            is_plain = isinstance(holder, list | dict) and has_no_arrays(values)
            entries = () if is_plain else entries_of(holder)
        self.holder, self._entries = holder, entries
        self.others = {id(x): y for _, x in self._entries if (y := replace(x)) is not x}

    def apply(self) -> None:
        if self.others:
            places = [place for place, x in self._entries if id(x) in self.others]
            swap_entries(self.holder, places, self.others)


class Dressing:
    """`stand_ins` has those of arrays, by address; `for_library` gives those of other things."""

    def __init__(
        self, survey: Survey, home: str, stand_ins: dict[int, Any],
        for_library: Callable[[Any], Any],
    ) -> None:  # fmt: skip
        self._survey, self._home, self._for_library = survey, home, for_library
        self._stand_ins = stand_ins
        self._originals: dict[int, Any] = {}  # by the addresses of the stand-ins
        self._met: list[Any] = []
        self._claimed: list[int] = []
        self._scopes: list[Scope] = []
        self._cells: list[tuple[types.CellType, Any]] = []

    def dressed(self, value: Any) -> Any:
        """What the function is to see in its place. Each thing has one, so `is` still holds."""
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        kind = type(value)
        if is_rebuildable(kind):
            other = _rebuilt(value, self.dressed)
        elif kind is types.MethodType:
            function = self.dressed(value.__func__)
            other = value if function is value.__func__ else kind(function, value.__self__)
        elif kind is types.FunctionType and owner_of(module_of(value), self._home) is Owner.USER:
            other = value if id(value) in self._survey.exposed else self.copied(value)
        else:
            other = value if id(value) in self._survey.holders else self._for_library(value)
        if other is not value:
            self._stand_ins[id(value)], self._originals[id(other)] = other, value
        return other

    def copied(self, function: Any) -> types.FunctionType:
        """The same code, with stand-ins among its globals and cells."""
        cells, scope = function.__closure__ or (), Scope(function)
        fresh = [x if id(x) in self._survey.rebound else types.CellType() for x in cells]
        other = types.FunctionType(function.__code__, scope, function.__name__, None, tuple(fresh))
        if id(function) not in self._survey.exposed:
            self._stand_ins[id(function)] = other
        other.__dict__, other.__kwdefaults__ = vars(function), function.__kwdefaults__
        other.__qualname__ = function.__qualname__
        other.__defaults__ = self.dressed(function.__defaults__)
        for old, new in zip(cells, fresh, strict=True):
            if new is not old and old != types.CellType():
                new.cell_contents = self.dressed(old.cell_contents)
                self._cells.append((new, old.cell_contents))
        for name in facts_of(function.__code__).globals:
            value = function.__globals__.get(name, function.__builtins__.get(name))
            if (stand_in := _Type if value is type else self.dressed(value)) is not value:
                scope.stand_ins[name] = value, stand_in
        self._scopes.append(scope)
        return other

    def callee(self, function: Any) -> Any:
        """The function to call, which may be a copy even if other paths lead to the original."""
        is_own = id(function) in self._survey.exposed and type(function) is types.FunctionType
        is_copied = is_own and facts_of(function.__code__).takes_scope
        return self.copied(function) if is_copied else self.dressed(function)

    def put_on(self) -> bool:
        """Into the arguments' lists, dicts and objects; or not, if another call has one of them."""
        changes = [_Changes(holder, self.dressed) for holder in self._survey.holders.values()]
        wanted = [id(x.holder) for x in changes if x.others]
        self._claimed = [key for key in wanted if _CLAIMS.setdefault(key, self) is self]
        if self._claimed != wanted:
            return False
        for change in changes:
            change.apply()
        return True

    def unclaim(self) -> None:
        """Last of all."""
        for key in self._claimed:
            del _CLAIMS[key]

    def release(self) -> None:
        """A function that was made in the call, and lives on, now sees the real things."""
        for scope in self._scopes:
            scope.stand_ins.clear()
        for cell, value in self._cells:
            cell.cell_contents = value

    def take_off(self, tape: Tape, result: Any) -> Any:
        """Once `tape` is closed: makes `result` plain, and the holders that the call reached."""
        self.release()
        holders = self._survey.holders | self._survey.outside
        self._originals.update(holders)
        self._tape, self._pending = tape, list(holders.values())
        result = self._plain(result)
        for cell in self._survey.rebound.values():
            _Changes(cell, self._plain, [(_CONTENTS, x) for x in gc.get_referents(cell)]).apply()
        for function in self._survey.functions.values():
            if owner_of(module_of(function), self._home) is Owner.USER:
                facts, scope = facts_of(function.__code__), function.__globals__
                self._pending += [vars(function)] if vars(function) else []
                if not facts.takes_scope:
                    entries = [(name, scope.get(name)) for name in scope.keys() & facts.globals]
                    _Changes(scope, self._plain, entries).apply()
        while self._pending:
            _Changes(self._pending.pop(), self._plain).apply()
        return result

    def _plain(self, value: Any) -> Any:
        if id(value) not in self._originals:
            self._met.append(value)  # so that its address stays its own
            self._originals[id(value)] = self._made_plain(value)
        return self._originals[id(value)]

    def _made_plain(self, value: Any) -> Any:
        kind, tape, plain, pending = type(value), self._tape, self._plain, self._pending
        if kind is np.ndarray:
            lender = borrowed_from(value)
            return value if lender is None or lender._tape is not tape else plain(lender)
        if issubclass(kind, Held):
            return value._lend() if value._tape is tape else value
        if issubclass(kind, Selection):
            return plain(value._lend()) if value._mask._tape is tape else value
        if is_rebuildable(kind):
            return _rebuilt(value, plain)
        is_own = kind is types.SimpleNamespace or (
            owner_of(kind.__module__, self._home) is Owner.USER and not issubclass(kind, type)
        )
        if is_own and kind.__dictoffset__:
            pending.append(object.__getattribute__(value, "__dict__"))
        if is_own or kind.__module__ in ("builtins", "collections"):
            pending.append(value)
        return value

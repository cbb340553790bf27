"""Builds a world from an outline alone, so that what is traced there holds for any call like it."""

import builtins
import types
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from erased._kernels.python.outline import UNBOUND, Outline
from erased.fusing.code import facts_of
from erased.fusing.survey import entries_of
from erased.tracing.recorder import untraceable

_INPUTS = ("array", "view", "copy", "scalar", "int", "float")
_RUN_PYTHON = "Python has to run it"


class Shadowed(NamedTuple):
    """Makes the shadow of an object of `kind`, from those of its members that were outlined."""

    kind: type
    label: str
    methods: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()

    def __call__(self, members: dict[str, Any]) -> Any:
        """The shadow. Any use that its members do not cover is refused."""

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise untraceable(self.label, _RUN_PYTHON)

        def member(shadow: Any, name: str) -> Any:
            if name == "__class__":
                return self.kind
            if name not in members:
                what = self.label if name.startswith("_") else f".{name} of {self.label}"
                raise untraceable(what, _RUN_PYTHON)
            if name in self.properties:
                return members[name](shadow)
            return (
                types.MethodType(members[name], shadow) if name in self.methods else members[name]
            )

        def call(shadow: Any, /, *args: Any, **named: Any) -> Any:
            return member(shadow, "__call__")(*args, **named)

        refused = "bool eq ne hash repr setattr delattr getitem iter len index float".split()
        habits = {f"__{name}__": refuse for name in refused}
        return type("Shadow", (), {**habits, "__getattribute__": member, "__call__": call})()


class World:
    """The function and its arguments. `stand_in(token, example, is_hidden)` gives each input, and
    `fixed(value)` what stands for a value that the outline holds."""

    def __init__(
        self, outline: Outline, stand_in: Callable[[str, Any, bool], Any],
        fixed: Callable[[Any], Any],
    ) -> None:  # fmt: skip
        self._tokens, self._stand_in, self._fixed = iter(outline.tokens), stand_in, fixed
        self._examples = iter(outline.inputs), iter(outline.hidden)
        self._numbers = iter(outline.numbers)
        self._functions: list[types.FunctionType] = []
        self._holders: dict[int, tuple[Any, Any]] = {}
        self.function = self._next()
        values = self._take(next(self._tokens))
        names = list(self._tokens)
        self.args = values[: len(values) - len(names)]
        self.named = dict(zip(names, values[len(self.args) :], strict=True))

    def holds(self, thing: object) -> bool:
        """Whether it is one of this world's lists, dicts or objects."""
        return id(thing) in self._holders

    def is_changed(self) -> bool:
        """Whether anything was stored in one of those."""
        return any(_contents(x) != _addresses(old) for x, old in self._holders.values())

    def _take(self, count: int) -> list[Any]:
        return [self._next() for _ in range(count)]

    def _next(self) -> Any:
        token = next(self._tokens)
        if not isinstance(token, str):
            return self._watched(token, self._take(next(self._tokens)))
        is_hidden = token == "hidden"
        token = next(self._tokens) if is_hidden else token
        if token in _INPUTS:
            example = next(self._examples[is_hidden])
            is_number = token in ("scalar", "int", "float")
            return self._stand_in(token, next(self._numbers) if is_number else example, is_hidden)
        if token == "fixed":
            return self._fixed(next(self._tokens))
        if token == "again":
            return self._functions[next(self._tokens)]
        if token == "function":
            return self._function(next(self._tokens))
        kind, count = next(self._tokens), next(self._tokens)
        return self._watched(kind, dict(zip(self._take(count), self._take(count), strict=True)))

    def _watched(self, kind: Any, parts: Any) -> Any:
        thing = kind(parts)
        if type(kind) is not Shadowed and (isinstance(thing, list | dict) or type(parts) is dict):
            self._holders[id(thing)] = thing, _entries(thing)
        return thing

    def _function(self, code: types.CodeType) -> types.FunctionType:
        cells = tuple([types.CellType() for _ in code.co_freevars])
        scope: dict[str, Any] = {"__builtins__": builtins}
        function = types.FunctionType(code, scope, None, None, cells)
        self._functions.append(function)
        function.__defaults__, function.__kwdefaults__ = self._take(2)
        for cell in cells:
            if (value := self._next()) is not UNBOUND:
                cell.cell_contents = value
        for name in facts_of(code).globals:
            if (value := self._next()) is not UNBOUND:
                scope[name] = value
        return function


def _entries(holder: Any) -> list[tuple[Any, Any]]:
    entries = holder.items() if isinstance(holder, dict) else entries_of(holder)
    return [*entries, *getattr(holder, "__dict__", {}).items()]


def _addresses(entries: list[tuple[Any, Any]]) -> list[tuple[Any, int]]:
    return [(place, id(value)) for place, value in entries]


def _contents(holder: Any) -> list[tuple[Any, int]]:
    return _addresses(_entries(holder))

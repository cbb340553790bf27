"""Traces a whole function on stand-ins, for `strict=True` and `f.plan`."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased._kernels.fusing.strict_caller import ArgumentTemplate
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.checks import InPlace, as_inplace
from erased.dtypes import Array
from erased.errors import ProgramError
from erased.fusing.namespace import Interceptor
from erased.fusing.outside import Snapshot, entries_of, has_changed, reached
from erased.fusing.shortcuts import SIZES
from erased.fusing.templates import filled, operand_roles, split
from erased.program.nests import map_leaves, results_in
from erased.tracing.recorder import Recorded, Recorder, refusals_raised
from erased.tracing.stand_ins import CREATORS, Selection, StandIn
from erased.tracing.trace import as_output, stand_in
from erased.tracing.traced import Traced, invoke, value_of

_SMALL_ELEMENTS = 4096  # a new array with fewer elements can be a constant of the plan


class TraceRequest(NamedTuple):
    """What to trace, and how."""

    function: Callable[..., Any]
    template: ArgumentTemplate
    names: tuple[str, ...]  # the keywords, whose values are the last arguments
    label: str
    inplace: InPlace
    dests: tuple[Array, ...] = ()
    is_for_user: bool = False  # for `f.plan`, whose plan takes only `template.counted` operands


class OnePlan(NamedTuple):
    """A traced function's plan.

    `arrange(outputs, inputs)` builds the function's result, and is None if that is just the
    outputs. `takes_out` says whether the plan writes to the request's destinations.
    """

    plan: Plan
    arrange: Callable[[tuple[Array, ...], tuple[Array, ...]], Any] | None
    takes_out: bool


@dataclasses.dataclass(frozen=True)
class _Slot:
    """A placeholder in a function's result, for one of the plan's outputs or inputs."""

    number: int
    is_input: bool = False
    is_number: bool = False  # the result is a Python number, not an array


def _arranged(nest: Any, results: tuple[Array, ...], inputs: tuple[Array, ...]) -> Any:
    def value(leaf: Any) -> Any:
        if type(leaf) is not _Slot:
            return leaf
        array = (inputs if leaf.is_input else results)[leaf.number]
        return array.item() if leaf.is_number else array

    return map_leaves(value, nest)


class _Trace:
    def __init__(self, request: TraceRequest, traces_creation: bool) -> None:
        self._request, self._traces_creation = request, traces_creation
        self.recorder = recorder = Recorder()
        self.has_created = False  # a small array was traced that could have been a constant
        operands, counted = request.template.operands, request.template.counted
        self._taken = counted if request.is_for_user else list(range(len(operands)))
        self._roles = operand_roles(request.template.tokens)
        self._given: dict[int, Any] = {n: stand_in(recorder, operands[n]) for n in self._taken}
        self._arrays = {n: x for n, x in self._given.items() if self._roles[n] in ("array", "copy")}
        recorder.is_all_dense = all(operands[n].flags.c_contiguous for n in self._arrays)
        for n, traced in self._arrays.items():
            traced._is_read_only, traced._memory.is_argument = False, True
            traced._memory.is_dense = operands[n].flags.c_contiguous
        for n, operand in enumerate(operands):
            if n not in self._given:
                is_array = type(operand) is np.ndarray
                self._given[n] = Traced(recorder.capture(operand), True) if is_array else operand
        self._holders: dict[int, tuple[Any, Any]] = {}

    def _create(self, name: str, function: Any, /, *args: Any, **named: Any) -> Any:
        is_traced = any(isinstance(x, StandIn | Selection) for x in results_in((args, named)))
        if not is_traced:
            size = SIZES.get(np.ones if name in ("empty", "zeros") else function)
            if size is None or size(*args, **named) < _SMALL_ELEMENTS:
                if not self._traces_creation or name.endswith("array"):
                    return function(*args, **named)
                self.has_created = True
        anchor = Traced(self.recorder.capture(False))
        result = invoke(f"np.{name}", CREATORS[name], (anchor, *args), named)
        result._memory.is_dense |= not name.endswith("array")
        return result

    def _watch(self, holder: Any) -> None:
        if not isinstance(holder, tuple | slice | frozenset):
            self._holders[id(holder)] = holder, entries_of(holder)

    def _call(self) -> Any:
        function, remaining = (
            self._request.function,
            (self._given[n] for n in range(len(self._given))),
        )
        home = getattr(function, "__module__", None)
        values = filled(self._request.template.tokens, lambda _: next(remaining), self._watch)
        args, named = split(values, self._request.names)
        interceptor, snapshot = Interceptor(self._create, home), Snapshot(function, home)
        self.recorder.namespace = interceptor.numpy
        with DefaultFloatMode(), np.errstate(all="ignore"), refusals_raised():
            nest = interceptor.replaced(function)(*args, **named)
        if snapshot.has_written_array():
            snapshot.restore()
            raise ProgramError("it writes to an array that is not among its arguments")
        kept = [x for x in reached(function, home) if issubclass(type(x), Traced)]
        if any(x._recorded.recorder is self.recorder for x in kept):
            snapshot.restore()
            raise ProgramError("it stores a traced array outside itself")
        if any(has_changed(*pair) for pair in self._holders.values()):
            raise ProgramError("it stores in a list, dict or object that it did not make")
        if self.recorder.needed_a_value or self.recorder.was_shown:
            raise ProgramError("it needs the values of an array")
        return nest

    def _check_nest(self, nest: Any) -> None:
        kind = type(nest)
        if id(nest) in self._holders:
            raise ProgramError("it returns a list, dict or object that it was given")
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            for entry in [*nest, *nest.values()] if kind is dict else nest:
                self._check_nest(entry)
        elif issubclass(kind, Selection):
            nest.refuse()
        elif not (
            issubclass(kind, Traced | np.ndarray | np.dtype) or nest is None or np.isscalar(nest)
        ):
            raise ProgramError(f"it returns a {kind.__name__}")

    def _slot_for(self, outputs: list[Recorded], known: dict[int, _Slot], leaf: Any) -> Any:
        if not isinstance(leaf, Traced | np.ndarray | np.number | np.bool_):
            return leaf
        for position, argument in self._arrays.items():
            if argument is leaf and self._roles[position] == "array":
                return _Slot(position, is_input=True)
        if id(leaf) not in known:
            is_number = type(leaf) is not np.ndarray and leaf.__class__ in (
                bool,
                int,
                float,
                complex,
            )
            known[id(leaf)] = _Slot(len(outputs), False, is_number)
            outputs.append(as_output(self.recorder, leaf))
        return known[id(leaf)]

    def run(self) -> OnePlan:
        try:
            return self._compile(self._call())
        finally:
            self.recorder.close()

    def _compile(self, nest: Any) -> OnePlan:
        request, outputs = self._request, []
        written = {self._taken.index(n): x for n, x in self._arrays.items() if x._memory.writes}
        if any(self._roles[self._taken[n]] == "copy" for n in written):
            raise ProgramError("it writes to an array that is misaligned or byte-swapped")
        self._check_nest(nest)
        takes_out, leaves = bool(request.dests) and not written, results_in(nest)
        inplace: dict[int, int] = {}
        is_idle = not written and {*map(id, self._arrays.values())}.issuperset(map(id, leaves))
        if request.inplace or takes_out or request.is_for_user or is_idle:
            outputs = [as_output(self.recorder, leaf) for leaf in leaves]
            counted: Sequence[int] = request.template.counted
            pairs = as_inplace(request.inplace, len(outputs), len(counted), request.label)
            inplace = {n: self._taken.index(counted[source]) for n, source in pairs.items()}
            numbers = iter(range(len(outputs)))
            slots = map_leaves(lambda x: _Slot(next(numbers)) if results_in(x) else x, nest)
        else:
            slots = map_leaves(functools.partial(self._slot_for, outputs, {}), nest)
        for position, traced in written.items():
            if position not in inplace.values():
                inplace[len(outputs)] = position
                outputs.append(value_of(traced))
        if not outputs:
            raise ProgramError("it computes no array")
        out = [*request.dests, *[None] * (len(outputs) - len(leaves))] if takes_out else None
        operands = [request.template.operands[n] for n in self._taken]
        examples = [x if type(x) is np.ndarray else np.array(x) for x in operands]
        plan = self.recorder.finish(outputs).compile(*examples, out=out, inplace=inplace)
        in_order = tuple([_Slot(n) for n in range(len(outputs))])
        is_direct = type(slots) in (tuple, _Slot) and slots == (
            in_order if outputs[1:] else _Slot(0)
        )
        return OnePlan(plan, None if is_direct else functools.partial(_arranged, slots), takes_out)


def one_plan(request: TraceRequest) -> OnePlan:
    """Trace and compile, or raise `ProgramError` with the reason that the function is not one plan.

    Small new arrays are traced at first, in case they are written to. If that trace fails because
    it needed an array's values, a second one creates them as real arrays.
    """
    first = _Trace(request, True)
    try:
        try:
            return first.run()
        except Exception:
            if not (first.has_created and first.recorder.needed_a_value):
                raise
        return _Trace(request, False).run()
    except ProgramError as error:
        if type(error) is not ProgramError:
            raise
        refusal = ProgramError(f"{request.label} is not one plan: {error}")
        raise refusal.with_traceback(error.__traceback__) from None

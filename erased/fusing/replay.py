"""Traces a call in the world of its outline, and makes one plan of it if it can."""

import dataclasses
import functools
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from erased._kernels.python.outline import UNBOUND, Outline
from erased._kernels.python.plan import Plan
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.dtypes import Array
from erased.errors import ProgramError
from erased.fusing.dressing import Dressing
from erased.fusing.libraries import is_plain_named_tuple, is_pure, is_value
from erased.fusing.namespace import Intercepted, Namespace, creator_name, elements_made
from erased.fusing.shadows import Shadowed, World
from erased.fusing.snapshot import Snapshot
from erased.fusing.survey import Survey
from erased.graph.faults import may_fail
from erased.graph.ordering import peak_bytes
from erased.graph.prune import ancestors
from erased.lowering.checks import InPlace, as_inplace
from erased.program.nests import map_leaves, results_in
from erased.tracing.numbers import TracedNumber
from erased.tracing.recorder import Recorded, Recorder, refusals_raised
from erased.tracing.stand_ins import CREATORS, Selection, StandIn, as_result
from erased.tracing.trace import as_output, stand_in
from erased.tracing.traced import Traced, invoke, value_of

_SMALL_ELEMENTS = 4096  # an array that is made with fewer can be a constant of the plan
_SMALL_SCRATCH = 1 << 18
_SCRATCH_RATIO = 4  # to the largest value
_PEAK_RATIO = 1.5  # to the least that NumPy could hold
_RETRY_SECONDS = 0.1  # a trace that failed after longer is not tried another way

Results = Callable[[tuple[Array, ...], tuple[Array, ...]], Any]


class Request(NamedTuple):
    """What to trace, and how."""

    outline: Outline
    name: str
    home: str
    inplace: InPlace
    is_strict: bool
    limit: int  # of instructions
    dests: tuple[Array, ...] = ()
    pins: bool = False  # the function gets the call's own numbers
    is_for_user: bool = False  # the plan takes no hidden inputs, and need not be the best way


@dataclasses.dataclass(frozen=True)
class _Slot:
    """The place of a result in what a function returns."""

    number: int
    is_input: bool = False
    is_number: bool = False  # one of Python's


def _results(nest: Any, results: tuple[Array, ...], inputs: tuple[Array, ...]) -> Any:
    def filled(leaf: Any) -> Any:
        if type(leaf) is not _Slot:
            return leaf
        array = (inputs if leaf.is_input else results)[leaf.number]
        return array.item() if leaf.is_number else array

    return map_leaves(filled, nest)


class Attempt:
    """One trace. `run` leaves a `plan`, or raises."""

    plan: Plan
    results: Results | None
    takes_out: bool

    def __init__(self, request: Request, traces_creation: bool) -> None:
        self.request, self._traces_creation = request, traces_creation
        self.recorder = Recorder(request.limit, is_exact=not request.is_strict)
        self.recorder.namespace = self._fixed(np)
        self.created = False  # a small array was traced that could have been a constant
        outline = request.outline
        self._inputs = [*outline.inputs, *([] if request.is_for_user else outline.hidden)]
        self._arguments: dict[int, tuple[Traced, str]] = {}
        self._counts = [0, len(outline.inputs)]
        self._blanks = [stand_in(self.recorder, x) for x in self._inputs]
        self.recorder.is_all_dense = all(x.flags.c_contiguous for x in self._inputs)

    def _stand_in(self, token: str, example: Any, is_hidden: bool) -> Any:
        is_number = token in ("scalar", "int", "float")
        if is_hidden and self.request.is_for_user:
            return example if is_number else Traced(self.recorder.capture(example), read_only=True)
        position = self._counts[is_hidden]
        self._counts[is_hidden] += 1
        if is_number:
            return example if self.request.pins else _as_number(self._blanks[position], example)
        traced = self._blanks[position]
        traced._is_read_only, traced._memory.is_argument = False, True
        traced._memory.is_dense = example.flags.c_contiguous
        self._arguments[position] = traced, token
        return traced

    def _fixed(self, value: Any) -> Any:
        """Only what is pure is there, unless the function is strict."""
        if name := creator_name(value):
            return Intercepted(functools.partial(self._create, name), value)
        if isinstance(value, ModuleType) and (value is np or not self.request.is_strict):
            return Namespace(value, self._fixed) if is_pure(value) else _forbidden(value)
        is_allowed = self.request.is_strict or value is UNBOUND or is_value(value) or is_pure(value)
        return value if is_allowed else _forbidden(value)

    def _create(self, name: str, function: Any, /, *args: Any, **named: Any) -> Any:
        is_traced = any(isinstance(x, StandIn | Selection) for x in results_in((args, named)))
        if not is_traced and elements_made(name, args, named) < _SMALL_ELEMENTS:
            if not self._traces_creation or name.endswith("array"):
                return function(*args, **named)
            self.created = True
        anchor = Traced(self.recorder.capture(False))
        result = invoke(f"np.{name}", CREATORS[name], (anchor, *args), named)
        result._memory.is_dense |= not name.endswith("array")
        return result

    def run(self) -> None:
        """Trace and compile."""
        world = World(self.request.outline, self._stand_in, self._fixed)
        try:
            with DefaultFloatMode(), np.errstate(all="ignore"), refusals_raised():
                nest = self._call(world)
            if world.is_changed():
                raise ProgramError("it stores in a list, dict or object that it did not make")
            if self.recorder.needed_a_value or self.recorder.was_shown:
                raise ProgramError("it needs the values of an array")
            self._compile(nest, world)
        finally:
            self.recorder.close()
            del self.request, self._inputs  # the world is in cycles, and must keep no array alive

    @property
    def _is_forced(self) -> bool:
        return self.request.is_strict or self.request.is_for_user

    def _call(self, world: World) -> Any:
        if not self.request.is_strict:
            return world.function(*world.args, **world.named)
        home = self.request.home
        survey = Survey(home).run(None, [world.function])
        holders = [x for x in (survey.holders | survey.outside).values() if not world.holds(x)]
        snapshot = Snapshot(holders, survey.arrays.values())
        dressing = Dressing(survey, home, {}, self._fixed)
        try:
            nest = dressing.callee(world.function)(*world.args, **world.named)
        finally:
            dressing.release()
        if snapshot.changed_arrays():
            snapshot.restore()
            raise ProgramError("it writes to an array that is not among its arguments")
        if len(Survey(home).run(None, [world.function]).stand_ins) > len(survey.stand_ins):
            snapshot.restore()
            raise ProgramError("it stores a traced array outside itself")
        return nest

    def _compile(self, nest: Any, world: World) -> None:
        request, outputs = self.request, []
        written = {n: x for n, (x, _) in self._arguments.items() if x._memory.writes}
        if any(self._arguments[n][1] == "copy" for n in written):
            raise ProgramError("it writes to an array that is misaligned or byte-swapped")
        self._check_nest(nest, world)
        self.takes_out = bool(request.dests) and not written
        inplace: dict[int, int] = {}
        given = {id(x) for x, _ in self._arguments.values()}
        is_idle = not written and given.issuperset(map(id, results_in(nest)))
        needs_copies = request.is_strict and is_idle  # a plan must have an output
        if request.inplace or self.takes_out or request.is_for_user or needs_copies:
            outputs = [as_output(self.recorder, leaf) for leaf in results_in(nest)]
            inplace = as_inplace(
                request.inplace, len(outputs), len(request.outline.inputs), request.name
            )
            numbers = iter(range(len(outputs)))
            slots = map_leaves(lambda x: _Slot(next(numbers)) if results_in(x) else x, nest)
        else:
            known: dict[int, tuple[Any, Any]] = {}
            slots = map_leaves(functools.partial(self._slot_for, outputs, known), nest)
        for position, traced in written.items():
            if position not in inplace.values():
                inplace[len(outputs)] = position
                outputs.append(value_of(traced))
        if not outputs:
            raise ProgramError("it computes no array")
        extra = [None] * (len(outputs) - len(results_in(nest)))
        out = [*request.dests, *extra] if self.takes_out else None
        self.plan = self.recorder.finish(outputs).compile(*self._inputs, out=out, inplace=inplace)
        if not self._is_forced:
            self._check_worth(outputs, bool(written))
        in_order = tuple([_Slot(n) for n in range(len(outputs))])
        is_direct = type(slots) in (tuple, _Slot) and slots == (
            in_order if outputs[1:] else _Slot(0)
        )
        self.results = None if is_direct else functools.partial(_results, slots)

    def _check_nest(self, nest: Any, world: World) -> None:
        kind = type(nest)
        if world.holds(nest):
            raise ProgramError("it returns a list, dict or object that it was given")
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and is_plain_named_tuple(kind)):
            for entry in [*nest, *nest.values()] if kind is dict else nest:
                self._check_nest(entry, world)
        elif issubclass(kind, Selection):
            nest._lend()
        elif not (issubclass(kind, Traced) or kind is np.ndarray or is_value(nest)):
            raise ProgramError(f"it returns a {nest.__class__.__name__}")

    def _slot_for(self, outputs: list[Recorded], known: dict[int, Any], leaf: Any) -> Any:
        """`known` has the results so far and their slots, by the address of their memory."""
        if not isinstance(leaf, Traced | np.ndarray | np.number | np.bool_):
            return leaf
        is_number = type(leaf) is not np.ndarray and leaf.__class__ in (bool, int, float, complex)
        memories: list[Any] = [
            leaf.base if type(leaf) is np.ndarray and leaf.base is not None else leaf
        ]
        if isinstance(leaf, Traced) and not leaf._is_scalar:
            for position, (argument, token) in self._arguments.items():
                if argument is leaf and token == "array":
                    return _Slot(position, is_input=True)
            memories = leaf._memory.kin or [leaf._memory]
            if any(x.is_argument for x in memories) and not self._is_forced:
                raise ProgramError("it returns a view of an array that it was given")
        other, slot = known.setdefault(
            id(memories[0]), (leaf, _Slot(len(outputs), False, is_number))
        )
        if other is not leaf and not self._is_forced:
            raise ProgramError("it returns arrays that share memory")
        if other is not leaf or slot.number == len(outputs):
            outputs.append(as_output(self.recorder, leaf))
            return _Slot(len(outputs) - 1, False, is_number)
        return slot

    def _check_worth(self, outputs: list[Recorded], writes: bool) -> None:
        values, recorder = ancestors([x.value for x in outputs]), self.recorder
        if writes and any(map(may_fail, values)):
            recorder.needed_a_value = recorder.did_arithmetic
            raise ProgramError("it could fail between two of its writes")
        if any(map(may_fail, set(ancestors(recorder.values)).difference(values))):
            raise ProgramError("it could fail on a value that it does not use")
        if recorder.captured_bytes >= _SMALL_SCRATCH:
            raise ProgramError("one plan would keep the large arrays that NumPy makes for it")
        scratch = self.plan.scratch_bytes
        is_wasteful = recorder.wrote_a_part or recorder.copied_a_view
        largest = max([x.nbytes for x in values])
        usual = max(_SCRATCH_RATIO * largest, _PEAK_RATIO * peak_bytes(values))
        if scratch >= _SMALL_SCRATCH and (is_wasteful or scratch > usual):
            raise ProgramError("one plan would copy or keep more than its segments do")


def _as_number(blank: Traced, example: Any) -> Any:
    if isinstance(example, np.generic):
        return as_result(blank)
    return TracedNumber(value_of(blank)._replace(weak=type(example)))


def _forbidden(value: Any) -> Any:
    return Shadowed(type(value), getattr(value, "__name__", type(value).__name__))({})


def _attempted(request: Request, traces_creation: bool) -> tuple[Attempt, Exception | None]:
    attempt = Attempt(request, traces_creation)
    try:
        attempt.run()
    except Exception as error:
        return attempt, error
    return attempt, None


def trace_call(request: Request) -> tuple[Attempt, Exception | None]:
    """An attempt, and what stopped it. Small new arrays are traced, in case they are written to;
    if their values may be what was needed, they are then real."""
    start = time.perf_counter()
    first, error = _attempted(request, True)
    is_late = time.perf_counter() - start > _RETRY_SECONDS and not request.is_strict
    if error and first.created and first.recorder.needed_a_value and not is_late:
        second, later_error = _attempted(request, False)
        if later_error is None:
            return second, None
    return first, error

"""Runs a function's Python, with stand-ins for its arrays."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from erased._kernels.lazy.held import hold_together
from erased._kernels.python.arrays import as_array
from erased.foreign import has_own_meaning, is_array
from erased.fusing.dressing import Dressing
from erased.fusing.session import Session
from erased.fusing.survey import Survey, has_no_arrays, is_rebuildable
from erased.tracing.stand_ins import Selection, StandIn

_SESSION_COST, _VISIT_COST = 30e3, 3e3  # nanoseconds
_MAX_DEPTH = 32


def as_numpy(nest: Any, where: str, depth: int = 0) -> Any:
    """With other libraries' arrays as ndarrays. A tuple, list or dict that has none is the same."""
    kind = type(nest)
    if not (is_rebuildable(kind) or kind in (list, dict)):
        is_own = issubclass(kind, np.ndarray | np.generic | StandIn | Selection)
        is_foreign = not is_own and not has_own_meaning(nest) and is_array(nest)
        return as_array(nest, where) if is_foreign else nest
    values = nest.values() if kind is dict else nest
    if depth == _MAX_DEPTH or has_no_arrays(values):
        return nest
    entries = [x if x is nest else as_numpy(x, where, depth + 1) for x in values]
    if all(a is b for a, b in zip(entries, values, strict=True)):
        return nest
    if kind is dict:
        return dict(zip(nest, entries, strict=True))
    return entries if kind is list else tuple.__new__(kind, entries)


def survey_call(function: Any, args: tuple[Any, ...], named: dict[str, Any], home: str) -> Survey:
    """What the call can reach."""
    survey = Survey(home).run(function, [*args, *named.values()])
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    if flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        survey.obstacle = "its code runs after it has returned"
    return survey


def run_lazily(
    session: Session, survey: Survey, function: Callable[..., Any], args: tuple[Any, ...],
    named: dict[str, Any],
) -> Any:  # fmt: skip
    """Whatever happens, the writes so far are done, and no stand-in is left where it was put."""
    session.gain -= _SESSION_COST + _VISIT_COST * survey.visits
    stand_ins = {
        id(array): held
        for group in survey.groups()
        for array, held in zip(group, hold_together(session, group), strict=True)
    }
    dressing, result = Dressing(survey, session.home, stand_ins, session.stand_in_for), None
    try:
        if dressing.put_on():
            named = {name: dressing.dressed(x) for name, x in named.items()}
            result = dressing.callee(function)(*map(dressing.dressed, args), **named)
        else:
            survey.obstacle = "another call has its arguments"
            result = function(*args, **named)
    finally:
        try:
            session.close()
        finally:
            try:
                result = dressing.take_off(session, result)
            finally:
                dressing.unclaim()
    return result

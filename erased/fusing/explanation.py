"""Watches a call's tape, and writes the text of `explain`."""

import collections
import copy
import os
import sys
import textwrap
import traceback
import types
from typing import Any, TypeAlias

import numpy as np

from erased._kernels.fusing.rules import Rule
from erased._kernels.fusing.segment import Node, Segment
from erased._kernels.python.plan import Plan
from erased.fusing.outside import Snapshot, reached
from erased.ops.definition import Context
from erased.tracing.recorder import is_users

Line: TypeAlias = tuple[str, int]  # a file's path, and a line number

_MAX_LISTED = 40
_LARGE = 4096  # elements; `explain` does not report a missing rule for smaller arrays


def current_line() -> Line | None:
    """Return the innermost line that is running outside erased and NumPy, within the fused call."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not observe.__code__:
        if is_users(frame.f_code.co_filename):
            return frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
    return None


def shown(line: Line | None) -> str:
    """Return a line as `file.py:3`."""
    return f"{os.path.basename(line[0])}:{line[1]}" if line else "the end"


def located(refusal: BaseException) -> str:
    """Return why a trial run ended, and where."""
    lines = [(x.f_code.co_filename, n) for x, n in traceback.walk_tb(refusal.__traceback__)]
    lines = [line for line in lines if is_users(line[0])]
    return f"{shown(lines[-1])}: {refusal}" if lines else str(refusal)


def name_of_call(function: Any, args: list[Any]) -> str:
    """Return a short name for a call. This runs none of the callee's own code."""
    is_named = type(function).__module__ in ("builtins", "numpy")
    name = (getattr(function, "__name__", None) if is_named else None) or type(function).__name__
    if function is getattr or function is setattr:
        return f"{type(args[0]).__name__}.{args[1]}"
    return f"{args[0].__name__}.{name}" if args and type(args[0]) is np.ufunc else name


class Observer:
    """Receives a tape's events: ops deferred, segments run, and calls left to other code."""

    def __init__(self) -> None:
        self.segments: collections.Counter[tuple[Plan, Line | None, str]] = collections.Counter()
        self.plain: collections.Counter[tuple[Line | None, str]] = collections.Counter()
        self._refusal = ""

    def recorded(self, node: Node) -> None:
        """Note that an op has been deferred."""

    def ran(self, segment: Segment, plan: Plan, reason: str, seconds: float) -> None:
        """Note that a segment has run."""
        self.segments[plan, current_line(), reason] += 1

    def refused(self, reason: str) -> None:
        """Note why a rule refused the call that the next `left` will report."""
        self._refusal = reason

    def left(self, function: Any, args: list[Any], rule: Rule | None = None) -> str:
        """Note a call that is about to run unfused. Return it as a reason to end a segment."""
        name, refusal, self._refusal = name_of_call(function, args), self._refusal, ""
        is_large = any(type(x) is np.ndarray and x.size >= _LARGE for x in args)
        if refusal:
            self.plain[current_line(), f"{name}, since {refusal}"] += 1
        elif rule is None:
            self.plain[current_line(), f"{name}, which erased cannot see into"] += 1
        elif is_large and not rule.fuses and rule.uses[:1] in b"rw":
            self.plain[current_line(), f"{name}, which has no rule"] += 1
        return f"it called {name}"


def observe(fused: Any, observer: Observer, args: Any, named: Any, ctx: Context) -> bool:
    """Run the twin. Return whether later calls like this one would run plain."""
    return fused._observe(observer, args, named, ctx)  # type: ignore[no-any-return]


def copies_of(args: Any, named: Any) -> Any:
    """Return deep copies of a call's arguments. Modules are shared, not copied."""
    modules = [x for x in reached((args, named), None) if isinstance(x, types.ModuleType)]
    return copy.deepcopy((args, named), {id(x): x for x in modules})


def _times(count: int) -> str:
    return f" ({count} times)" * (count > 1)


def _listed(entries: list[str]) -> list[str]:
    more = len(entries) - _MAX_LISTED
    return entries[:_MAX_LISTED] + [f"and {more} more"] * (more > 0)


def explanation(fused: Any, args: tuple[Any, ...], named: dict[str, Any], ctx: Context) -> str:
    """Return how a call runs, and why."""
    outcome = fused._try(args, named)
    if isinstance(outcome, Plan):
        return f"Python is skipped: each call replays one plan.\n{outcome.explain()}"
    observer, snapshot = Observer(), Snapshot(fused, fused._home)
    try:
        args, named = copies_of(args, named)
        is_plain = observe(fused, observer, args, named, ctx)
    finally:
        snapshot.restore()
    segments = [
        f"Segment {number}{_times(count)}, ended at {shown(line)} because {reason}:\n"
        + textwrap.indent(plan.explain(), "  ")
        for number, ((plan, line, reason), count) in enumerate(observer.segments.items(), 1)
    ]
    left = [f"  {shown(line)}: {what}{_times(n)}" for (line, what), n in observer.plain.items()]
    lines = [f"Python runs on each call: {outcome}", *(_listed(segments) or ["No segment ran."])]
    lines += ["Left to NumPy, besides work on small arrays:", *(_listed(left) or ["  nothing"])]
    if is_plain:
        lines.append("That gains nothing, so later calls like this one run as plain NumPy.")
    return "\n".join(lines)

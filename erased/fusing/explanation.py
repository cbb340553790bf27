"""A tape that keeps an account of a call, and the text of `explain`."""

import collections
import inspect
import textwrap
from typing import Any

from erased._kernels.python.plan import Plan
from erased.fusing.session import Session
from erased.tracing.recorder import source_line

_MAX_LISTED = 40


def _name(function: Any) -> str:
    function = inspect.unwrap(function)
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", None) or repr(function)
    return f"{owner.__name__}.{name}" if type(owner).__name__ == "ufunc" else name  # type: ignore[union-attr]


def _times(count: int) -> str:
    return f" ({count} times)" * (count > 1)


def _listed(entries: list[str]) -> list[str]:
    more = len(entries) - _MAX_LISTED
    return entries[:_MAX_LISTED] + [f"and {more} more"] * (more > 0)


class Account(Session):
    """Counts the segments that run, and what is left to NumPy, by source line."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.explains = True
        self._segments: collections.Counter[tuple[Plan, str, str]] = collections.Counter()
        self._plain: collections.Counter[str] = collections.Counter()

    def _ran(self, plan: Plan, reason: str) -> None:
        self._segments[plan, source_line() if self.is_calling else "the end", reason] += 1

    def _left(self, function: object) -> None:
        self._plain[f"{source_line()}: {_name(function)}"] += 1

    def __str__(self) -> str:
        segments = [
            f"Segment {number}{_times(count)}, ended at {line} because {reason}:\n"
            + textwrap.indent(plan.explain(), "  ")
            for number, ((plan, line, reason), count) in enumerate(self._segments.items(), 1)
        ]
        left = [f"  {what}{_times(count)}" for what, count in self._plain.items()]
        lines = _listed(segments) or ["No segment ran."]
        lines += ["Left to NumPy, besides work on small arrays:", *(_listed(left) or ["  nothing"])]
        if self.gain < self.least_gain:
            lines.append("That gains nothing, so later calls like this one run as plain NumPy.")
        return "\n".join(lines)

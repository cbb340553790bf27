"""`f.profile`: what a call gains, line by line."""

import collections
import dataclasses
import html
import linecache
import sys
import time
import types
from collections.abc import Callable
from typing import Any

from erased._kernels.fusing.segment import Node, Segment
from erased._kernels.python.plan import Plan
from erased.fusing.explanation import Line, Observer, copies_of, current_line, observe, shown
from erased.fusing.twins import is_worth_rewriting
from erased.tracing.recorder import is_users

_ROUNDS = 3
_MAX_SHOWN = 20
_HEADINGS = ("Line", "Plain, ms", "Fused, ms", "Source", "Not fused")


@dataclasses.dataclass(frozen=True)
class LineProfile:
    """One line's own time. `reason` says why it was not fused, and is None if it was."""

    file: str
    line: int
    plain_seconds: float
    fused_seconds: float
    reason: str | None


@dataclasses.dataclass(frozen=True)
class Profile:
    """The times of a whole call, and its `lines`, the slowest first. Print it for a table."""

    plain_seconds: float
    fused_seconds: float
    lines: list[LineProfile]

    def _summary(self) -> str:
        return (
            f"Plain {self.plain_seconds * 1e3:.3f} ms, fused {self.fused_seconds * 1e3:.3f} ms: "
            f"{self.plain_seconds / self.fused_seconds:.2f} times as fast."
        )

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (
                shown((x.file, x.line)), f"{x.plain_seconds * 1e3:.3f}",
                f"{x.fused_seconds * 1e3:.3f}", linecache.getline(x.file, x.line).strip()[:60],
                x.reason or "",
            )
            for x in self.lines[:_MAX_SHOWN]
        ]  # fmt: skip

    def __str__(self) -> str:
        rows = [_HEADINGS, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        cells = [
            [f"{x:{a}{n}}" for x, a, n in zip(row, "<>><<", widths, strict=True)] for row in rows
        ]
        return "\n".join([self._summary(), *["  ".join(row).rstrip() for row in cells]])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        rows = [("th", _HEADINGS), *[("td", row) for row in self._rows()]]
        cells = ["".join([f"<{tag}>{html.escape(x)}</{tag}>" for x in row]) for tag, row in rows]
        return f"<p>{self._summary()}</p><table><tr>{'</tr><tr>'.join(cells)}</tr></table>"


class _LineTimer(Observer):
    """Times lines. A segment's time goes to the lines that asked for its work."""

    def __init__(self) -> None:
        super().__init__()
        self.seconds: dict[Line | None, float] = collections.defaultdict(float)
        self.fused: set[Line | None] = set()
        self._lines: list[Line | None] = [None]  # the current line of each timed frame
        self._node_lines: dict[Node, Line | None] = {}
        self._since = 0.0

    def time(self, call: Callable[[], Any]) -> None:
        before, self._since = sys.gettrace(), time.perf_counter()
        sys.settrace(self._enter)
        try:
            call()
        finally:
            sys.settrace(before)

    def _charge(self) -> None:
        now = time.perf_counter()
        self.seconds[self._lines[-1]] += now - self._since
        self._since = now

    def _enter(self, frame: types.FrameType, *_: Any) -> Any:
        """Start timing a frame. Code that can have no twin is charged to its caller's line."""
        function: Any = types.SimpleNamespace(__code__=frame.f_code, __globals__=frame.f_globals)
        if not (is_users(frame.f_code.co_filename) and is_worth_rewriting(function)):
            return None
        self._charge()
        self._lines.append(self._lines[-1])
        return self._step

    def _step(self, frame: types.FrameType, event: str, _: Any) -> Any:
        self._charge()
        if event == "line":
            self._lines[-1] = frame.f_code.co_filename, frame.f_lineno
        elif event == "return":
            self._lines.pop()
        return self._step

    def recorded(self, node: Node) -> None:
        self._node_lines[node] = line = current_line()
        self.fused.add(line)

    def ran(self, segment: Segment, plan: Plan, reason: str, seconds: float) -> None:
        nodes = [node for node in segment.nodes if node.recipe]
        total = sum([node.recipe.gain + 1 for node in nodes])
        self.seconds[self._lines[-1]] -= seconds * bool(nodes)
        for node in nodes:
            self.seconds[self._node_lines.get(node)] += seconds * (node.recipe.gain + 1) / total


def _seconds(function: Callable[..., Any], args: Any, named: Any) -> float:
    args, named = copies_of(args, named)
    start = time.perf_counter()
    function(*args, **named)
    return time.perf_counter() - start


def _scaled(seconds: dict[Line | None, float], total: float) -> dict[Line | None, float]:
    """Scale the lines' times to sum to the true `total`, since timing each line slows a call."""
    measured = sum([max(x, 0) for line, x in seconds.items() if line]) or 1
    return {line: max(x, 0) * total / measured for line, x in seconds.items() if line}


def profile(fused: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Profile:
    """Time a fused function beside its plain one."""
    own, ctx = fused._own(named)
    pairs = [
        (_seconds(fused._function, args, own), _seconds(fused, args, named)) for _ in range(_ROUNDS)
    ]
    plain_seconds, fused_seconds = map(min, zip(*pairs, strict=True))
    plain, twin = _LineTimer(), _LineTimer()
    given, given_named = copies_of(args, own)
    plain.time(lambda: fused._function(*given, **given_named))
    is_one_plan = not hasattr(fused, "_observe") or isinstance(fused._try(args, own), Plan)
    if not is_one_plan:
        given, given_named = copies_of(args, own)
        observe(fused, Observer(), given, given_named, ctx)  # so that nothing is left to compile
        given, given_named = copies_of(args, own)
        twin.time(lambda: observe(fused, twin, given, given_named, ctx))
    before = _scaled(plain.seconds, plain_seconds)
    after = _scaled((plain if is_one_plan else twin).seconds, fused_seconds)
    reasons: dict[Line | None, list[str]] = collections.defaultdict(list)
    for line, what in twin.plain:
        reasons[line].append(what)

    def reason(line: Line) -> str | None:
        is_fused = is_one_plan or line in twin.fused
        return "; ".join(reasons[line]) or (None if is_fused else "it has no work on large arrays")

    lines = [
        LineProfile(*line, before.get(line, 0.0), after.get(line, 0.0), reason(line))
        for line in before.keys() | after.keys() if line
    ]  # fmt: skip
    lines.sort(key=lambda x: (-x.fused_seconds, -x.plain_seconds))
    return Profile(plain_seconds, fused_seconds, lines)

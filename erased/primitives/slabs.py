"""Cutting several views into slabs: pieces so small that a few steps find them still in cache."""

from collections.abc import Sequence
from typing import NamedTuple

from erased._kernels.runtime.slab import SlabStep, slab_view
from erased._kernels.runtime.step import Step
from erased.layout import View

_DIVISORS_TRIED = 8  # bounds the time to plan


class Prefetch(NamedTuple):
    """Two operands of a SlabStep, and how many bytes of their next slabs are worth prefetching."""

    source: int = 0
    dest: int = 0
    size: int = 0


class Stretch(NamedTuple):
    """Equal slabs that follow each other."""

    start: int
    slabs: int
    rows: int


class Cut(NamedTuple):
    """A slab has `rows` of the `extent` along the last of `axes`, and one index of the others."""

    axes: list[int]
    extent: int
    rows: int

    def stretches(self, may_repeat: bool) -> list[Stretch]:
        """Work that can be done twice ends with a whole slab that steps back, not a short one."""
        whole, rest = divmod(self.extent, self.rows)
        last = self.rows if may_repeat else rest
        return [Stretch(0, whole, self.rows)] + [Stretch(self.extent - last, 1, last)] * bool(rest)

    def slab(self, view: View, buffer: int, rows: int) -> View:
        """One slab of `view`, at the start of `buffer`."""
        return slab_view(view, buffer, self.axes, rows)

    def step(
        self, stretch: Stretch, operands: Sequence[View], steps: Sequence[Step], arena_bytes: int,
        fetched: Prefetch, setup: Sequence[Step] = (),
    ) -> Step:  # fmt: skip
        """Run `steps`, which were planned on the operands' slabs, for each slab of a stretch."""
        (start, count, rows), axis = stretch, self.axes[-1]
        starts = [view.sliced(axis, start, count, rows) for view in operands]
        return SlabStep(steps, [x.picked(self.axes) for x in starts], arena_bytes, fetched, setup)


def axes_to_cut(views: Sequence[View], axes: list[int], limit: int) -> tuple[list[int], int]:
    """The fewest of `axes` that leave rows of at most `limit` bytes, or all; and the widest row."""
    for depth in range(1, len(axes) + 1):
        row = max([x.size // x.picked(axes[:depth]).size * x.itemsize for x in views])
        if row <= limit:
            break
    return axes[:depth], row


def cut_along(view: View, axes: list[int], rows: int) -> Cut:
    """Slabs of about `rows`. A divisor of the extent leaves no remainder to plan."""
    extent = view.shape[axes[-1]]
    rows = max(1, min(extent, rows))
    nearby = range(rows, max(rows // 3, rows - _DIVISORS_TRIED), -1)
    even = -(-extent // -(-extent // rows))
    return Cut(axes, extent, next((n for n in nearby if extent % n == 0), even))

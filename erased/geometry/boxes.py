"""Boxes of indices: an interval along each axis of an array."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from erased.layout import Shape, View


class Interval(NamedTuple):
    """The indices from `start` up to `stop`, in the first tile of a nest of loops over tiles.

    From one tile to the next along loop `k`, the interval moves by `steps[k]`. An interval that
    is the same in every tile has no steps.
    """

    start: int
    stop: int
    steps: Shape = ()

    def within(self, start: int, length: int) -> "Interval | None":
        """Return the part that lies in another interval, counted from its start, or None."""
        low, high = max(0, self.start - start), min(length, self.stop - start)
        return Interval(low, high, self.steps) if low < high else None


Box: TypeAlias = tuple[Interval, ...]


def whole(shape: Shape) -> Box:
    """Return the box of all of an array."""
    return tuple([Interval(0, extent) for extent in shape])


def shape_of(box: Box) -> Shape:
    """Return the extents of a box."""
    return tuple([stop - start for start, stop, _ in box])


def size_of(box: Box) -> int:
    """Return the number of elements in a box."""
    return math.prod(shape_of(box))


def holds(outer: Box, box: Box) -> bool:
    """Return whether `box` lies at one fixed place within `outer`, in every tile."""
    return all(
        a.start <= b.start and b.stop <= a.stop and a.steps == b.steps
        for a, b in zip(outer, box, strict=True)
    )


def merged(boxes: Iterable[Box]) -> list[Box]:
    """Cover `boxes` with fewer. Two that touch and move together are replaced by their bounding
    box, if that has no more elements than the two together."""
    kept: list[Box] = []
    for box in sorted(set(boxes)):
        for other in reversed(kept.copy()):
            pairs = list(zip(box, other, strict=True))
            hull = tuple([Interval(min(a[0], b[0]), max(a[1], b[1]), a.steps) for a, b in pairs])
            touch = all(a[0] <= b[1] and b[0] <= a[1] and a.steps == b.steps for a, b in pairs)
            if touch and size_of(hull) <= size_of(box) + size_of(other):
                kept.remove(other)
                box = hull
        kept.append(box)
    return kept


def part(view: View, box: Box, outer: Box | None = None) -> View:
    """Return the view of `box`, where `view` holds the whole array, or only its box `outer`."""
    starts = [x.start - (outer[axis].start if outer else 0) for axis, x in enumerate(box)]
    shape, offset = shape_of(box), sum(map(operator.mul, starts, view.strides))
    strides = [stride * (n > 1) for n, stride in zip(shape, view.strides, strict=True)]
    return view.restrided(shape, tuple(strides), offset)


def motion(box: Box, weights: Sequence[int]) -> Shape:
    """Return the steps of a weighted sum of a box's indices, such as an address."""
    total: Shape = ()
    for (_, _, steps), weight in zip(box, weights, strict=True):
        if steps and weight:
            term = steps if weight == 1 else tuple([n * weight for n in steps])
            total = tuple(map(operator.add, total, term)) if total else term
    return total if any(total) else ()


def moving(start: int, stop: int, loop: int, step: int, loops: int) -> Interval:
    """Return an interval that moves by `step` along just one of so many `loops`."""
    return Interval(start, stop, (0,) * loop + (step,) + (0,) * (loops - loop - 1) if step else ())

"""Boxes of indices: a start and a stop along each axis."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from erased.layout import Shape, View

Box: TypeAlias = tuple[tuple[int, int], ...]


def whole(shape: Shape) -> Box:
    """All of an array."""
    return tuple([(0, extent) for extent in shape])


def shape_of(box: Box) -> Shape:
    """Its extents."""
    return tuple([stop - start for start, stop in box])


def size_of(box: Box) -> int:
    """How many elements it has."""
    return math.prod(shape_of(box))


def along(box: Box, axis: int, start: int, stop: int) -> Box:
    """`box`, with other bounds for one axis."""
    return (*box[:axis], (start, stop), *box[axis + 1 :])


def shifted(box: Box, shift: Sequence[int]) -> Box:
    """`box`, moved."""
    return tuple([(a + n, b + n) for (a, b), n in zip(box, shift, strict=True)])


def relative(box: Box, outer: Box) -> Box:
    """`box`, counted from the start of `outer`."""
    return shifted(box, [-start for start, _ in outer])


def holds(outer: Box, box: Box) -> bool:
    """Whether all of `box` is in `outer`."""
    return all(a <= c and d <= b for (a, b), (c, d) in zip(outer, box, strict=True))


def common(first: Box, second: Box) -> Box | None:
    """What is in both, if anything."""
    box = tuple([(max(a, c), min(b, d)) for (a, b), (c, d) in zip(first, second, strict=True)])
    return box if min(shape_of(box)) > 0 else None


def merged(boxes: Sequence[Box]) -> list[Box]:
    """Fewer boxes that hold the same. Two that touch become one, if that is no larger than both."""
    kept: list[Box] = []
    for box in sorted(set(boxes)):
        for other in reversed(kept.copy()):
            pairs = list(zip(box, other, strict=True))
            hull = tuple([(min(a, c), max(b, d)) for (a, b), (c, d) in pairs])
            touch = all(a <= d and c <= b for (a, b), (c, d) in pairs)
            if touch and size_of(hull) <= size_of(box) + size_of(other):
                kept.remove(other)
                box = hull
        kept.append(box)
    return kept


def part(view: View, box: Box) -> View:
    """What `view` has in `box`. It keeps all its strides, so it can still be moved along them."""
    offset = sum([start * stride for (start, _), stride in zip(box, view.strides, strict=True)])
    return view.restrided(shape_of(box), view.strides, offset)

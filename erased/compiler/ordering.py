"""The pass that computes small values as soon as they can be, so that they split no large work."""

from collections.abc import Sequence

from erased.graph.values import Elementwise, Value
from erased.graph.views import Strided

_LEAST_BYTES = 2048  # work on less gains nothing from staying together
_SMALL_RATIO = 4  # of the largest value's bytes to a small one's


def hoist(values: Sequence[Value]) -> list[Value]:
    """`values` in a new order. All that it moves takes no more memory than the largest value."""
    room = max([x.nbytes for x in values if isinstance(x, Elementwise)], default=0)
    if room < _LEAST_BYTES:
        return list(values)
    small, places = room // _SMALL_RATIO, dict[Value, int]()
    for place, value in enumerate(values):
        is_small = isinstance(value, Elementwise) and value.nbytes <= min(small, room)
        if is_small or isinstance(value, Strided) or not value.args:
            place = max([places[arg] for arg in value.args], default=-1)
            room -= value.nbytes * is_small
        places[value] = place
    return sorted(values, key=places.__getitem__)

"""The pass that computes small values as soon as they can be, so that they split no large work."""

import functools

from erased._kernels.runtime.extent import most
from erased.compiler.schedule import Schedule
from erased.graph.values import Elementwise, Value
from erased.graph.views import AffineView

_LEAST_BYTES = 2048  # work on less gains nothing from staying together
# A value is small if the largest has 4 times its bytes. It counts as a share of the largest, in
# only these few steps, since each comparison of sizes is a guard for binding.
_RATIOS = (4096, 256, 16, 4)


def hoist_small_values(schedule: Schedule) -> Schedule:
    """Move each small value up to its last argument. Those that move stay alive for longer, so
    together they may take no more memory than the largest value."""
    values = [x for x in schedule.items if isinstance(x, Value)]
    if sum([bool(x.args) for x in values]) < 2:
        return schedule
    largest = functools.reduce(most, [x.nbytes for x in values if isinstance(x, Elementwise)], 0)
    if largest < _LEAST_BYTES:
        return schedule
    budget, places = 1.0, dict[Value, int]()
    for place, value in enumerate(values):
        is_small = isinstance(value, Elementwise) and value.nbytes * _RATIOS[-1] <= largest
        share = 1 / next(n for n in _RATIOS if value.nbytes * n <= largest) if is_small else 2
        if share <= budget or isinstance(value, AffineView) or not value.args:
            place = max([places[arg] for arg in value.args], default=-1)
            budget -= share * (share <= budget)
        places[value] = place
    # A view moves only as far as its readers do, since its base must be stored before it.
    needed: dict[Value, int] = {
        x: place for place, x in enumerate(values) if isinstance(x, AffineView)
    }
    for value in reversed(values):
        places[value] = needed.get(value, places[value])
        needed.update({x: min(needed[x], places[value]) for x in value.args if x in needed})
    return schedule._replace(items=sorted(values, key=places.__getitem__))

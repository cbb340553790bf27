"""The pass that computes small values as soon as they can be, so that they split no large work."""

from erased.compiler.schedule import Schedule
from erased.graph.values import Elementwise, Value
from erased.graph.views import AffineView

_LEAST_BYTES = 2048  # work on less gains nothing from staying together
_SMALL_RATIO = 4  # a value is small if the largest has this many times its bytes


def hoist_small_values(schedule: Schedule) -> Schedule:
    """Move each small value up to its last argument. Those that move stay alive for longer, so
    together they may take no more memory than the largest value."""
    values = [x for x in schedule.items if isinstance(x, Value)]
    if sum([bool(x.args) for x in values]) < 2:
        return schedule
    budget = max([x.nbytes for x in values if isinstance(x, Elementwise)], default=0)
    if budget < _LEAST_BYTES:
        return schedule
    small, places = budget // _SMALL_RATIO, dict[Value, int]()
    for place, value in enumerate(values):
        is_small = isinstance(value, Elementwise) and value.nbytes <= min(small, budget)
        if is_small or isinstance(value, AffineView) or not value.args:
            place = max([places[arg] for arg in value.args], default=-1)
            budget -= value.nbytes * is_small
        places[value] = place
    return schedule._replace(items=sorted(values, key=places.__getitem__))

"""Runs shape rules on unknown extents, to learn the results' dtypes and ranks."""

from collections.abc import Callable, Container, Sequence
from typing import Any, TypeVar

from erased._kernels.python.plan import Plan
from erased._kernels.runtime.extent import SYMBOLS, Extent, Recording
from erased.checks import same_dtype
from erased.errors import LayoutError, ShapeError
from erased.layout import Layout, Shaped

Result = TypeVar("Result")

SAMPLE = 840  # the value that a free extent is tried with, since 1 to 8 all divide it
_MAX_ATTEMPTS = 256


class Unknowns(Recording):
    """A recording whose variables have only sample values."""

    def __init__(self) -> None:
        super().__init__(has_samples=True)

    def show(self, extent: Extent) -> str:
        """Print an extent as a layout has it."""
        return "None"

    def coincidences(self) -> set[int]:
        """Return the integers that a sample happened to equal. A rule may have taken one of those
        for the extent, so in its result such an integer is not sure to be fixed."""
        equal = [x for x, holds in self.guards.items() if holds and x not in self.assumed]
        sides = [self.nodes[x][1:] for x in equal if SYMBOLS[self.nodes[x][0]] == "=="]
        nodes = [self.nodes[side] for pair in sides for side in pair]
        return {value for opcode, value, _ in nodes if SYMBOLS[opcode] == "constant"}

    def sampled(self, layout: Layout) -> Layout:
        """Return a layout with a new variable for each free extent."""
        if None not in layout.shape:
            return layout
        return Layout(
            layout.dtype, [self.variable(SAMPLE) if n is None else n for n in layout.shape]
        )


def explored(recording: Recording, rule: Callable[[], Result]) -> Result:
    """Return what a rule gives for some extents that it accepts.

    The samples may fail a check that real extents would pass, as when a free extent must equal a
    fixed one. So the comparison that came last before a refusal is assumed to go the other way, and
    the rule runs again. A refusal that no assumption avoids is raised.
    """
    refusal, recording.assumed = None, {}
    for _ in range(_MAX_ATTEMPTS):
        recording.last_guard = None
        try:
            return rule()
        except (ShapeError, LayoutError) as error:
            refusal, guard = error, recording.last_guard
            if guard is None or guard in recording.assumed:
                break
            recording.assumed[guard] = not recording.guards[guard]
    assert refusal
    raise refusal


def is_free(operand: object) -> bool:
    """Return whether an operand is a layout with a free extent."""
    return type(operand) is Layout and None in operand.shape


def freed(like: Shaped, unsure: Container[int] = ()) -> Layout:
    """Return the layout of a dtype and shape, in which each extent but a sure integer is free."""
    return Layout(like.dtype, [None if type(n) is Extent or n in unsure else n for n in like.shape])


def as_declared(given: Layout, declared: Layout, where: str) -> Layout:
    """Check a call's operand against a plan's layout, and give it that one's fixed extents."""
    same_dtype(given.dtype, declared.dtype, where)
    pairs: Sequence[tuple[int, int | None]] = list(zip(given.shape, declared.shape, strict=False))
    if given.ndim != declared.ndim or any(m is not None and n != m for n, m in pairs):
        raise ShapeError(f"{where} needs shape {declared.shape}; got {given.shape}")
    return Layout(given.dtype, [n if m is None else m for n, m in pairs], given.strides)


def check_outputs(plan: Plan, outs: Any, name: str) -> None:
    """Check a bound plan's results against the fixed extents of its free plan's `out`."""
    for result, out in zip(plan.outputs, outs if type(outs) is tuple else [outs], strict=True):
        if out is not None and result.ndim:  # any `out` of one element takes a full reduction
            as_declared(result, out, f"{name}: out")

"""Runs shape rules on unknown extents, to learn the results' dtypes and ranks."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from erased._kernels.runtime.extent import Extent, Recording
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


def freed(like: Shaped) -> Layout:
    """Return the layout of a dtype and shape, in which each extent that is no integer is free."""
    return Layout(like.dtype, [None if type(n) is Extent else n for n in like.shape])


def as_declared(given: Layout, declared: Layout, where: str) -> Layout:
    """Check a call's operand against a plan's layout, and give it that one's fixed extents."""
    same_dtype(given.dtype, declared.dtype, where)
    pairs: Sequence[tuple[int, int | None]] = list(zip(given.shape, declared.shape, strict=False))
    if given.ndim != declared.ndim or any(m is not None and n != m for n, m in pairs):
        raise ShapeError(f"{where} needs shape {declared.shape}; got {given.shape}")
    return Layout(given.dtype, [n if m is None else m for n, m in pairs], given.strides)

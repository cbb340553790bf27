"""What the compiler asks of any work: what a tile of it needs, and which steps do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import ClassVar, TypeAlias

from erased._kernels.runtime.step import Step
from erased.dtypes import DType
from erased.geometry.boxes import Box
from erased.layout import Layout, Shape, View

Allocate: TypeAlias = Callable[[Layout], View]  # gives scratch that lasts while the steps run
Steps: TypeAlias = list[Step]
Needs: TypeAlias = Sequence[Box | None]  # for each operand: a box of it, or None if it is not read


class Work:
    """Work whose steps are not planned yet, so that it can still be tiled or moved in memory.

    To take part in tiling, it overrides `can_tile` and `needs`, and its results share a shape.
    The defaults of the other tiling methods suit work that is the same for any box, and whose bits
    do not depend on the layout.
    """

    can_tile: ClassVar[bool] = False
    packs_operands: ClassVar[bool] = False  # so reading one again for each tile is costly

    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        """Plan the steps that write `dests`."""
        raise NotImplementedError

    @property
    def may_fail(self) -> bool:
        """True if the call can be refused for its data. Such work is never tiled."""
        return getattr(self, "mode", "") in ("raise", "wrap")

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        """Return the boxes of the operands that are read to compute `box` of the results."""
        raise NotImplementedError

    @property
    def whole_axes(self) -> Sequence[int]:
        """The axes of the results that a tile cannot cut."""
        return ()

    def seams(self, operands: Sequence[Shape]) -> dict[int, list[int]] | None:
        """For work that only moves elements, return the indices along each axis at which the
        result passes from one operand to another. For work that computes, return None."""
        return None

    def cropped(self, box: Box) -> "Work":
        """Return the work that makes `box` of the results from just the boxes that it needs."""
        return self

    def pinned(self, dests: list[View], sources: list[View]) -> "Work | None":
        """Return work whose tiles try to sum in the order that these whole arrays would, or None
        if the order of its sums cannot change any bit."""
        return None


Part: TypeAlias = tuple[Work, list[View], list[View]]  # and its destinations and sources


@dataclass(frozen=True)
class Primitive(Work):
    """Work with checked attributes, whose first result has this dtype and shape.

    It is frozen data, so it prints, compares and hashes. The function that makes one is its rule,
    and refuses whatever is not valid.
    """

    dtype: DType
    shape: Shape
    updates: ClassVar[bool] = False  # the result is the first operand, changed, maybe in place
    reads_first: ClassVar[bool] = False  # so the result may lie over any of the operands

    @property
    def results(self) -> Sequence[tuple[DType, Shape]]:
        """The dtype and shape of each result. A primitive with several overrides this."""
        return [(self.dtype, self.shape)]

    def order_for(self, sources: Sequence[View], is_result: bool) -> Sequence[int] | None:
        """Return the order in which it prefers its results' axes to be stored, outermost first.
        `is_result` means that the user will see them."""
        return None

    def parts(self, dests: list[View], sources: list[View], allocate: Allocate) -> list[Part]:
        """Return the work that does it. A primitive that is made of others, in a way that depends
        on the strides, overrides this and needs no `lower`."""
        return [(self, dests, sources)]

    def __str__(self) -> str:
        shown = [f"{x.name}={getattr(self, x.name)!r}" for x in fields(self)[2:] if x.repr]
        return type(self).__name__.lower() + f"<{', '.join(shown)}>" * bool(shown)


@dataclass(frozen=True)
class AlongAxis(Primitive):
    """Makes each line along `axis` from the same line of its one operand."""

    axis: int
    can_tile = True

    @property
    def whole_axes(self) -> Sequence[int]:
        return [self.axis]

    def needs(self, box: Box, operands: Sequence[Shape]) -> Needs:
        return [box]

"""What lowers to steps. Each is frozen data, so it prints, compares and hashes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, TypeAlias

from erased._kernels.runtime.step import Step
from erased.dtypes import DType
from erased.layout import Layout, Shape, View

Allocate: TypeAlias = Callable[[Layout], View]  # room that lasts while the work's steps run
Steps: TypeAlias = list[Step]


class Work(ABC):
    """Work whose steps are not planned yet, so that it can still be cut up or moved in memory."""

    @property
    def may_fail(self) -> bool:
        """Whether its data can be refused."""
        return getattr(self, "mode", "") in ("raise", "wrap")

    @property
    def free_axes(self) -> int:
        """The leading axes along which all its views can be cut into slabs."""
        return 0

    @abstractmethod
    def lower(self, dests: list[View], sources: list[View], allocate: Allocate) -> Steps:
        """The steps that write `dests`."""


@dataclass(frozen=True)
class Primitive(Work):
    """Work with checked attributes, and a result of this dtype and shape.

    The function that makes one is its rule, and refuses whatever is not valid.
    """

    dtype: DType
    shape: Shape
    # Whether the result is the first operand, changed. The two may then be one view.
    updates: ClassVar[bool] = False
    reads_first: ClassVar[bool] = False  # whether its result may lie over any of its operands

    @property
    def memory_order(self) -> Shape | None:
        """How it would like its result's axes stored, outermost first."""
        return None

    def __str__(self) -> str:
        shown = [f"{x.name}={getattr(self, x.name)!r}" for x in fields(self)[2:] if x.repr]
        return type(self).__name__.lower() + f"<{', '.join(shown)}>" * bool(shown)

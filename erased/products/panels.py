"""The tiles of a product so large that multiplying is its limit.

A block of `a` is packed in panels, each a strip of lanes by a long depth, and stays in L2. A few
columns of `b` stay in L1 while all the panels pass, and the sums go straight to the result.
"""

from erased._kernels.dot.product_step import HAS_NARROW_LOOPS
from erased.dtypes import dtype_named
from erased.op_table import NATIVE_FLOAT
from erased.primitives.arena import CACHE_LINE
from erased.products.contraction import COLUMNS, DEPTH, ROWS, A, Axis, B, C, size_of
from erased.products.tiles import FEW_UNITS, ProductTiling
from erased.products.vectorisation import Lanes

_LEAST_PANELS, _LEAST_DEPTH, _LEAST_COLUMNS = 4, 96, 24
# A tile's panels, depth and columns. Packing `b` too is repaid by more panels. Twice the depth
# is 3% faster, but rounds visibly worse.
_GOALS, _GOALS_IF_PACKED = (8, 384, 512), (16, 256, 384)


def suits_panels(lanes: Lanes, loop_dtype: str) -> bool:
    """Not at x86-64-v4, where a strip is four lines wide, and tiles are tuned to keep it in L1."""
    itemsize, joint = dtype_named(loop_dtype).itemsize, lanes.joint
    depth = joint.of_kind(DEPTH)
    return (
        lanes.kind == ROWS
        and loop_dtype in NATIVE_FLOAT
        and not HAS_NARROW_LOOPS
        and size_of(lanes.axes) * itemsize >= _LEAST_PANELS * CACHE_LINE
        and lanes.axes[0].extent * itemsize % CACHE_LINE == 0
        and len(depth) == 1
        and depth[0].extent >= _LEAST_DEPTH
        and all(depth[0].strides[:C])
        and size_of(joint.of_kind(COLUMNS)) >= _LEAST_COLUMNS
    )


class Panels(ProductTiling):
    """Its lanes are one cache line, and the rest of theirs are outer axes."""

    def __init__(self, lanes: Lanes, loop_dtype: str) -> None:
        whole, *panels = lanes.axes
        strip = Axis(CACHE_LINE // dtype_named(loop_dtype).itemsize, whole.strides)
        a, b, c = [stride * strip.extent for stride in whole.strides]
        if whole.extent > strip.extent:
            panels.insert(0, Axis(whole.extent // strip.extent, (a, b, c)))
        axes = [x for x in lanes.joint.axes if x not in lanes.axes] + [*panels, strip]
        joint = lanes.joint._replace(axes=axes)
        super().__init__(lanes._replace(joint=joint, axes=[strip]), loop_dtype)
        self.panels = list(map(self.axes.index, panels))
        self.packs_b = {self.axes[0].strides[B], joint.views[B].itemsize} != {self.itemsize}

    def choose(self, shrink: int) -> None:
        panels, depth, columns = _GOALS_IF_PACKED if self.packs_b else _GOALS
        self.grow(self.lanes, CACHE_LINE)
        self.grow(self.depth, depth // shrink)
        self.grow(self.columns, columns // shrink)
        self.grow(self.panels, panels // shrink)
        while self.units() < FEW_UNITS and (half := self.size(self.panels) // 2) > 1:
            for n in self.panels:
                self.tile[n] = 1
            self.grow(self.panels, half)

    def kind_of_loop(self, lanes: list[int]) -> str:
        return "panel"

    def needs_packing(self, operand: int, lanes: list[int], kind: str) -> bool:
        is_scattered = self.axes[lanes[0]].strides[C] != self.itemsize
        return {A: True, B: self.packs_b, C: is_scattered}[operand]

    def order_of_shared_pack(self) -> list[int]:
        return self.depth + self.columns

"""Tiles a product that is so large that multiplying is its limit.

A block of `a` is packed in panels, each one cache line of M by a long K, and stays in L2. A few
columns of `b` stay in L1 while all the panels pass, and the sums go straight to the result. That is
about a tenth faster than plain tiles. Unrolling the loop spills registers, and loses a quarter.
"""

from erased._kernels.dot.product_step import HAS_NARROW_LOOPS
from erased.dtypes import dtype_named
from erased.op_table import NATIVE_FLOAT
from erased.primitives.arena import CACHE_LINE
from erased.products.contraction import A, Axis, B, C, K, M, N, size_of
from erased.products.tiles import FEW_UNITS, ProductTiling
from erased.products.vectorisation import Vectorisation

_LEAST_PANELS, _LEAST_K, _LEAST_N = 4, 96, 24
# A tile's panels, K and N. Packing `b` too is repaid by more panels. Twice this K
# is 3% faster, but rounds visibly worse.
_GOALS, _GOALS_IF_PACKED = (8, 384, 512), (16, 256, 384)


def suits_panels(choice: Vectorisation, loop_dtype: str) -> bool:
    """Return whether panels serve. At x86-64-v4 they never do: a strip of registers is four lines
    wide there, and plain tiles are tuned to keep it in L1."""
    itemsize, product = dtype_named(loop_dtype).itemsize, choice.product
    k = product.of_kind(K)
    return (
        choice.kind == M
        and loop_dtype in NATIVE_FLOAT
        and not HAS_NARROW_LOOPS
        and size_of(choice.axes) * itemsize >= _LEAST_PANELS * CACHE_LINE
        and choice.axes[0].extent * itemsize % CACHE_LINE == 0
        and len(k) == 1
        and k[0].extent >= _LEAST_K
        and all(k[0].strides[:C])
        and size_of(product.of_kind(N)) >= _LEAST_N
    )


class Panels(ProductTiling):
    """A tiling that vectorises one cache line of M, and loops over the rest of M outside."""

    def __init__(self, choice: Vectorisation, loop_dtype: str) -> None:
        whole, *panels = choice.axes
        strip = Axis(CACHE_LINE // dtype_named(loop_dtype).itemsize, whole.strides)
        a, b, c = [stride * strip.extent for stride in whole.strides]
        if whole.extent > strip.extent:
            panels.insert(0, Axis(whole.extent // strip.extent, (a, b, c)))
        axes = [x for x in choice.product.axes if x not in choice.axes] + [*panels, strip]
        product = choice.product._replace(axes=axes)
        super().__init__(choice._replace(product=product, axes=[strip]), loop_dtype)
        self.panels = list(map(self.axes.index, panels))
        self.packs_b = {self.axes[0].strides[B], product.views[B].itemsize} != {self.itemsize}

    def choose(self, shrink: int) -> None:
        panels, k, n = _GOALS_IF_PACKED if self.packs_b else _GOALS
        self.grow(self.vectorised, CACHE_LINE)
        self.grow(self.k_axes, k // shrink)
        self.grow(self.n_axes, n // shrink)
        self.grow(self.panels, panels // shrink)
        while self.units() < FEW_UNITS and (half := self.size(self.panels) // 2) > 1:
            for n in self.panels:
                self.tile[n] = 1
            self.grow(self.panels, half)

    def kind_of_loop(self, inner: list[int]) -> str:
        return "panel"

    def needs_packing(self, operand: int, inner: list[int], kind: str) -> bool:
        is_scattered = self.axes[inner[0]].strides[C] != self.itemsize
        return {A: True, B: self.packs_b, C: is_scattered}[operand]

    def order_of_shared_pack(self) -> list[int]:
        return self.k_axes + self.n_axes

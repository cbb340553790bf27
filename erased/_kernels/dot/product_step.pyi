from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

PACK_LIMIT: int
MOST_RAGGED: int
HAS_NARROW_LOOPS: bool
LEAST_LANE_BYTES: int

class ProductOperand:
    def __init__(
        self, view: View, pitches: list[int] | None, conversions: list[str], block_bytes: int
    ) -> None: ...

class ProductStep(Step):
    k_axes: list[tuple[int, int]]
    def __init__(
        self,
        loop: str,
        itemsize: int,
        shape: tuple[int, ...],
        operands: list[ProductOperand],
        tile: list[int],
        groups: tuple[list[int], ...],
        signs: bytes,
        cost: float,
    ) -> None: ...

from collections.abc import Callable

from erased._kernels.dot.contraction import Contraction
from erased._kernels.python.layout import Layout
from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

def plan_product(
    views: tuple[View, ...],
    labels: tuple[tuple[int, ...], ...],
    conj: tuple[bool, bool],
    allocate: Callable[[Layout], View],
    on_blas: Callable[[Contraction, Callable[[Layout], View]], list[Step] | None] | None,
    summation: dict[str, int] | None,
) -> Step: ...
def summation_of(
    views: tuple[View, ...],
    labels: tuple[tuple[int, ...], ...],
    conj: tuple[bool, bool],
    allocate: Callable[[Layout], View],
) -> dict[str, int]: ...

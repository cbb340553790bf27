from collections.abc import Callable

from erased._kernels.python.layout import Layout
from erased._kernels.runtime.step import Step
from erased._kernels.runtime.view import View

def plan_product(
    views: tuple[View, ...],
    labels: tuple[tuple[int, ...], ...],
    conj: tuple[bool, bool],
    allocate: Callable[[Layout], View],
    summation: dict[str, int] | None,
) -> Step: ...
def plan_finished(
    views: tuple[View, ...],
    labels: tuple[tuple[int, ...], ...],
    conj: tuple[bool, bool],
    epilogue: object,
    summation: dict[str, int] | None,
) -> Step | None: ...
def summation_of(
    views: tuple[View, ...],
    labels: tuple[tuple[int, ...], ...],
    conj: tuple[bool, bool],
    allocate: Callable[[Layout], View],
) -> dict[str, int]: ...

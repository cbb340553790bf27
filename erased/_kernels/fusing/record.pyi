from typing import final

from erased._kernels.fusing.segment import Recipe

@final
class Meaning:
    refusal: str | None
    def __init__(
        self,
        refusal: str | None,
        recipes: tuple[Recipe, ...] = (),
        container: type | None = None,
        written: int = -1,
        returns: bool = False,
        may_fail: bool = False,
        is_exact: bool = False,
        blends: bool = False,
    ) -> None: ...

from erased._kernels.fusing.segment import Recipe

class Meaning:
    def __init__(
        self,
        recipes: tuple[Recipe, ...] = (),
        *,
        container: type | None = None,
        written: int = -1,
        returns: bool = False,
        may_fail: bool = False,
        is_exact: bool = False,
        refusal: str | None = None,
    ) -> None: ...

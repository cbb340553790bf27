from erased._kernels.runtime.view import View

class Contraction:
    views: tuple[View, View, View]
    conj: tuple[bool, bool]
    def sides(self) -> list[list[tuple[int, list[int]]]]: ...

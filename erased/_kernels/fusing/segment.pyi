from typing import Any, final

from erased.dtypes import Array

OVERLAPS_LOADS: int
NANOSECONDS_FOR_A_BYTE: float

@final
class Recipe:
    source: Any
    graph: Any
    extents: tuple[int, ...]
    gain: float
    def __init__(
        self,
        source: Any,
        graph: Any,
        extents: tuple[int, ...],
        result: Array,
        picoseconds: float,
        is_pass: bool,
        is_scalar: bool,
        reads_memory: bool,
    ) -> None: ...

@final
class Node:
    recipe: Recipe  # None for a load or a view
    args: tuple[Node, ...]
    array: Array
    whole: Array
    number: int
    offset: int

@final
class Segment:
    nodes: list[Node]
    loads: list[Node]
    values: list[Node]
    dests: list[Array]
    relations: list[int]
    anchors: dict[int, tuple[int, int]]
    new_count: int

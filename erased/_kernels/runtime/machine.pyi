from typing import Any, final

@final
class Tuning:
    stream_bytes: int
    least_emitted: int
    cache_bytes: int
    thread_cost: float

TUNING: Tuning
SIMD_LEVEL: str
VERSION: str

def usable_levels() -> list[str]: ...
def loop_module(family: str) -> Any: ...
def all_loops() -> dict[str, int]: ...
def is_far(traffic: int, jumps: bool = ...) -> bool: ...
def best_rank() -> int: ...

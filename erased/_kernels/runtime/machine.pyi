class Tuning:
    stream_bytes: int
    cache_bytes: int
    thread_cost: float

TUNING: Tuning
LOOPS: dict[str, int]
SIMD_LEVEL: str
SHUFFLES_BYTES: bool
VERSION: str

def is_far(traffic: int) -> bool: ...

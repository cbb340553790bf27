"""Thread budgets, and functions that report the current configuration."""

import numpy as np

from erased._kernels.runtime import machine
from erased._kernels.runtime.context import ExecContext, get_num_threads, set_num_threads
from erased.naming import public

__all__ = ["ExecContext", "get_num_threads", "set_num_threads", "show_config", "simd_level"]


@public
def simd_level() -> str:
    """The inner loops in use: "x86-64-v4", "x86-64-v3" or "baseline". `ERASED_SIMD` can pick.

    >>> er.simd_level() in ("x86-64-v4", "x86-64-v3", "baseline")
    True
    """
    return machine.SIMD_LEVEL


@public
def show_config() -> None:
    """Print the versions, the SIMD level, the thread budget and the cache thresholds.

    >>> er.show_config()
    erased ... on NumPy ...
    SIMD level: ...
    """
    print(
        f"erased {machine.VERSION} on NumPy {np.__version__}",
        f"SIMD level: {simd_level()}",
        f"threads: {get_num_threads()}",
        f"L2 cache: {machine.TUNING.cache_bytes >> 10} KiB",
        f"last-level cache: {machine.TUNING.stream_bytes >> 20} MiB",
        sep="\n",
    )

"""What the engine knows of this machine: its SIMD level, its loops and its cache sizes."""

import importlib
import os

cimport cython

from erased._kernels.runtime.context cimport ambient_threads
from erased._kernels.runtime.platform cimport has_x86_64_v3

from erased.errors import InvalidValueError


cdef extern from *:
    const char* ERASED_VERSION

VERSION = ERASED_VERSION.decode()
LOOP_MODULES = ("arithmetic", "chains", "convert", "dot", "index", "maths", "move", "reduce")


cdef str choose_level():
    best = "x86-64-v3" if has_x86_64_v3() else "baseline"
    wanted = os.environ.get("ERASED_SIMD") or best
    if wanted not in ("baseline", best):
        levels = sorted({"baseline", best})
        raise InvalidValueError(f"ERASED_SIMD needs one of {levels} on this CPU; got {wanted!r}")
    return wanted


cdef Py_ssize_t cache_size(int index, Py_ssize_t typical):
    # sysconf would add up the slices of a socket's L3, of which a core reaches only one.
    try:
        with open(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size", "rb") as file:
            return int(file.read().rstrip(b"K\n")) << 10
    except (OSError, ValueError):
        return typical


@cython.final
cdef class Tuning:
    """Thresholds that follow the machine. Tests lower them, to reach every path on small arrays.

    None of them may change a result's bits.
    """

    def __init__(self):
        self.cache_bytes = cache_size(2, 512 << 10)
        # Streaming stores lose while a job's data could have stayed in the last-level cache.
        self.stream_bytes = cache_size(3, 32 << 20)
        # Nanoseconds of work that repay handing them to a spinning thread.
        self.thread_cost = 2500


tuning = Tuning()
TUNING = tuning
SIMD_LEVEL = choose_level()

cdef dict loops = {}
LOOPS = loops  # each one's address
for name in LOOP_MODULES:
    module = importlib.import_module(f"erased._kernels.loops.{name}_{SIMD_LEVEL.replace('-', '_')}")
    loops.update(module.LOOPS)
    if name == "move":
        SHUFFLES_BYTES = module.SHUFFLES_BYTES


cpdef bint is_far(double traffic) except -1:
    """Whether a job that touches so many bytes is beyond the caches.

    A process with one thread leaves the other cores to other work, and half the cache with them.
    """
    if 2 * traffic <= tuning.stream_bytes:
        return False
    return traffic > tuning.stream_bytes or ambient_threads() == 1


cdef void* find_loop(str name) except NULL:
    return <void*><size_t>loops[name]


cdef void* optional_loop(str name) except? NULL:
    return <void*><size_t>loops.get(name, 0)

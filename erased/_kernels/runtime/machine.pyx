"""What the engine knows of this machine: its SIMD level, its loops and its cache sizes."""

import importlib.util
import os

cimport cython

from erased._kernels.runtime.context cimport ambient_threads
from erased._kernels.runtime.processor cimport simd_rank
from erased._kernels.runtime.system cimport cache_bytes_at, saves_avx512_on_demand

from erased.errors import InvalidValueError


cdef extern from *:
    const char* ERASED_VERSION

VERSION = ERASED_VERSION.decode()
LEVELS = ("baseline", "x86-64-v3", "x86-64-v4")  # each needs more of the CPU than the one before
# Loops are loaded a family at a time, in this order, until the one that is wanted turns up. Of two
# with one name the earlier stays, and only some levels have lookups.
FAMILIES = (
    "move", "arithmetic", "convert", "reduce", "chains", "accumulator", "lookups_float32",
    "lookups_float64", "maths", "index", "dot", "lean_maths",
)


cdef str module_name(str family, str level):
    return f"erased._kernels.loops.{family}_{level.replace('-', '_')}"


cdef bint is_built(str family, str level) except -1:
    return importlib.util.find_spec(module_name(family, level)) is not None


def best_rank():
    """This CPU's place among the `LEVELS`."""
    return simd_rank(saves_avx512_on_demand())


def usable_levels():
    """Those that this CPU has, and that were built."""
    return [level for level in LEVELS[:best_rank() + 1] if is_built("move", level)]


cdef str choose_level():
    wanted, levels = os.environ.get("ERASED_SIMD"), usable_levels()
    if not levels:
        raise ImportError("erased was built with -Dlevels=native, for another CPU than this one")
    if wanted and wanted not in levels:
        raise InvalidValueError(f"ERASED_SIMD needs one of {levels} here; got {wanted!r}")
    return wanted or levels.pop()


@cython.final
cdef class Tuning:
    """Thresholds that follow the machine. Tests lower them, to reach every path on small arrays.

    None of them may change a result's bits.
    """

    def __init__(self):
        self.cache_bytes = cache_bytes_at(2) or 512 << 10
        # Streaming stores lose while a job's data could have stayed in the last-level cache.
        self.stream_bytes = cache_bytes_at(3) or 32 << 20
        # Nanoseconds of work that repay handing them to a spinning thread.
        self.thread_cost = 2500
        # Cheap ops that repay keeping their values in registers, which wider vectors do sooner.
        self.least_run = 9 if SIMD_LEVEL == "x86-64-v4" else 18


SIMD_LEVEL = choose_level()
tuning = Tuning()
TUNING = tuning

cdef dict loops = {}  # each one's address
cdef list unloaded = list(FAMILIES)


cdef object address_of(str name):
    """Of a loop, or 0 if there is none. Two threads may load one family, to no harm."""
    for family in tuple(unloaded) if name not in loops else ():
        if is_built(family, SIMD_LEVEL):
            loops.update(loop_module(family).LOOPS | loops)
        unloaded[:] = [other for other in tuple(unloaded) if other != family]
        if name in loops:
            break
    return loops.get(name, 0)


cpdef bint is_far(double traffic) except -1:
    """Whether a job that touches so many bytes is beyond the caches.

    A process with one thread leaves the other cores to other work, and half the cache with them.
    """
    if 2 * traffic <= tuning.stream_bytes:
        return False
    return traffic > tuning.stream_bytes or ambient_threads() == 1


def loop_module(str family):
    """The family's module for this CPU."""
    return importlib.import_module(module_name(family, SIMD_LEVEL))


def all_loops():
    """The table of addresses, with every family in it."""
    address_of("")
    return loops


cdef void* find_loop(str name) except NULL:
    return <void*><size_t>(address_of(name) or loops[name])


cdef void* optional_loop(str name) except? NULL:
    return <void*><size_t>address_of(name)

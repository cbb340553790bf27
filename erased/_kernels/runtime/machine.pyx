"""What the engine knows of this machine: its SIMD level, its loops and its cache sizes."""

import importlib.util
import os

cimport cython

from erased._kernels.runtime.context cimport ambient_threads
from erased._kernels.runtime.processor cimport simd_rank
from erased._kernels.runtime.system cimport cache_bytes_at, has_dot_product, saves_avx512_on_demand

from erased.errors import InvalidValueError


cdef extern from *:
    const char* ERASED_VERSION

VERSION = ERASED_VERSION.decode()
LEVELS = ("baseline", "x86-64-v3", "x86-64-v4")  # each needs more of the CPU than the one before
# Loops are loaded a family at a time, in this order, until the wanted one is found. If two families
# define the same name, the earlier wins. Only some levels have the lookups and the extensions, and
# only Arm the quads.
FAMILIES = (
    "move", "arithmetic", "convert", "reduce", "lookups_float32", "lookups_float64", "maths",
    "index", "dot", "matrix", "matrix_extensions", *["matrix_quads"] * has_dot_product(), "sort",
    "lean_maths",
)


cdef str module_name(str family, str level):
    return f"erased._kernels.loops.{family}_{level.replace('-', '_')}"


cdef bint is_built(str family, str level) except -1:
    return importlib.util.find_spec(module_name(family, level)) is not None


def best_rank():
    """Return the index in `LEVELS` of the best level that this CPU supports."""
    return simd_rank(saves_avx512_on_demand())


def usable_levels():
    """Return the levels that this CPU supports and that were built."""
    return [level for level in LEVELS[:best_rank() + 1] if is_built("move", level)]


cdef str choose_level():
    wanted, levels = os.environ.get("ERASED_SIMD"), usable_levels()
    if not levels:
        raise ImportError("erased was built with -Dlevels=native, for another CPU than this one")
    if wanted and wanted not in levels:
        raise InvalidValueError(f"ERASED_SIMD needs one of {levels} here; got {wanted!r}")
    return wanted or levels.pop()


cdef bint wants_machine_code() except -1:
    if (wanted := os.environ.get("ERASED_CODEGEN") or "1") not in ("0", "1"):
        raise InvalidValueError(f"ERASED_CODEGEN needs to be 0 or 1; got {wanted!r}")
    return wanted == "1"


cdef double OVERFLOW = 1.5  # times the last-level cache


@cython.final
cdef class Tuning:
    """Thresholds that depend on the machine. None of them may change a result's bits.

    Tests lower them, to reach every path on small arrays.
    """

    def __cinit__(self):
        self.cache_bytes = cache_bytes_at(2) or 512 << 10
        # Streaming stores lose while a job's data could have stayed in the last-level cache.
        self.stream_bytes = cache_bytes_at(3) or 32 << 20
        # The least work, in nanoseconds, that is worth handing to a spinning thread.
        self.thread_cost = 2500
        # The fewest elements for which a formula becomes machine code. At 0, every formula does,
        # even if that is slower.
        self.least_emitted = 1024 if wants_machine_code() else 1 << 62


SIMD_LEVEL = choose_level()
tuning = Tuning()
TUNING = tuning

cdef dict loops = {}  # maps a loop's name to its address
cdef list unloaded = list(FAMILIES)


cdef object address_of(str name):
    """Return a loop's address, or 0 if there is none, loading families as needed.

    Two threads may load the same family, which is harmless.
    """
    for family in tuple(unloaded) if name not in loops else ():
        if is_built(family, SIMD_LEVEL):
            loops.update(loop_module(family).LOOPS | loops)
        unloaded[:] = [other for other in tuple(unloaded) if other != family]
        if name in loops:
            break
    return loops.get(name, 0)


cpdef bint is_far(traffic, bint jumps=False) except -1:
    """Return whether a job that touches `traffic` bytes is too large for the caches.

    A cache still holds part of a job that overflows it, which is enough for one that goes through
    memory in order, but not for one that `jumps` from line to line. A process with one thread
    counts on only half the cache, since other cores' work takes the rest.
    """
    traffic = traffic if jumps else traffic / OVERFLOW
    if 2 * traffic <= tuning.stream_bytes:
        return False
    return traffic > tuning.stream_bytes or ambient_threads() == 1


def loop_module(str family):
    """Import a family's module for the chosen SIMD level."""
    return importlib.import_module(module_name(family, SIMD_LEVEL))


def all_loops():
    """Load every family, and return the dict of loop addresses by name."""
    address_of("")
    return loops


cdef void* find_loop(str name) except NULL:
    return <void*><size_t>(address_of(name) or loops[name])


cdef void* optional_loop(str name) except? NULL:
    return <void*><size_t>address_of(name)

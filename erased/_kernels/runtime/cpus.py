"""Finds which CPUs the process may use, and from that the default number of threads."""

import ctypes
import math
import os
import re
import sys
from collections.abc import Iterator

from erased.errors import InvalidValueError

_BINDINGS = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"


def default_threads() -> int:
    """Return `ERASED_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of usable CPUs."""
    ours = os.environ.get("ERASED_NUM_THREADS", "").strip()
    if ours and not _is_count(ours):
        raise InvalidValueError(f"ERASED_NUM_THREADS needs a number, at least 1; got {ours!r}")
    # OpenMP's variable lists a count for each nesting level. It is not ours, so a bad value is
    # ignored.
    text = ours or os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if _is_count(text) else min([len(UNBOUND_CPUS) or _affinity(), *quotas("/")])


def _is_count(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def _affinity() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(os.getpid()))  # the calling thread may be pinned
    if sys.platform == "win32":
        ours, all_cpus, this_process = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_void_p(-1)
        ctypes.windll.kernel32.GetProcessAffinityMask(
            this_process, ctypes.pointer(ours), ctypes.pointer(all_cpus)
        )
        if ours.value != all_cpus.value:  # a mask covers only one group of 64 CPUs
            return ours.value.bit_count()
    return os.cpu_count() or 1


def _unbound_cpus() -> set[int]:
    """Return the CPUs that the process had before OpenMP could pin its main thread.

    The set is empty if OpenMP's binding is off. If a runtime has already pinned the thread, the
    original CPUs are recovered from that runtime's places.
    """
    values = [os.environ.get(name, "").strip().lower() for name in _BINDINGS]
    if sys.platform != "linux" or set(values) <= {"", "false", "none", "disabled"}:
        return set()
    cpus = os.sched_getaffinity(os.getpid())
    for path in set(re.findall(r"(?m)/.*/lib[gi]?omp5?[-.][^/\s]*$", _text("/proc/self/maps"))):
        runtime = ctypes.CDLL(path)
        for place in range(runtime.omp_get_num_places()):
            members = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
            runtime.omp_get_place_proc_ids(place, members)
            cpus.update(members)
    return cpus


def _text(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def quotas(root: str) -> Iterator[int]:
    """Yield the CPU quota, rounded up, of each of this process's cgroups and their ancestors."""
    groups = {""}
    for line in _text(root, "proc/self/cgroup").split("\n"):
        parts = line.split(":", 2)[-1].strip("/").split("/")
        groups.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    for group in groups:
        version_2 = _text(root, "sys/fs/cgroup", group, "cpu.max").split()
        limit = version_2 or [
            word
            for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
            for word in _text(root, "sys/fs/cgroup/cpu", group, name).split()
        ]
        if len(limit) == 2 and all(map(_is_count, limit)):
            yield math.ceil(int(limit[0]) / int(limit[1]))


UNBOUND_CPUS = _unbound_cpus()

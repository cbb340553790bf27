"""How many threads to use when nobody has said."""

import math
import os
from collections.abc import Iterator

from erased.errors import InvalidValueError


def default_threads() -> int:
    """`ERASED_NUM_THREADS`, else `OMP_NUM_THREADS`, else the CPUs that this process may use."""
    ours = os.environ.get("ERASED_NUM_THREADS", "").strip()
    if ours and not _is_count(ours):
        raise InvalidValueError(f"ERASED_NUM_THREADS needs a number, at least 1; got {ours!r}")
    # OpenMP's variable lists a count for each level of nesting, and is not ours to refuse.
    text = ours or os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if _is_count(text) else min([_affinity(), *quotas("/")])


def _is_count(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def _affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _words(*path: str) -> list[str]:
    try:
        with open(os.path.join(*path)) as file:
            return file.read().split()
    except OSError:
        return []


def quotas(root: str) -> Iterator[int]:
    """The CPU quota, in whole CPUs, of this process's control groups and their ancestors."""
    groups = {""}
    for line in _words(root, "proc/self/cgroup"):
        parts = line.rpartition(":")[2].strip("/").split("/")
        groups.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))
    for group in groups:
        version_2 = _words(root, "sys/fs/cgroup", group, "cpu.max")
        limit = version_2 or [
            word
            for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")
            for word in _words(root, "sys/fs/cgroup/cpu", group, name)
        ]
        if len(limit) == 2 and all(map(_is_count, limit)):
            yield math.ceil(int(limit[0]) / int(limit[1]))

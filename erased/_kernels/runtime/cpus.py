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
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(os.getpid()))  # the calling thread may be pinned
    return os.cpu_count() or 1


def _text(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def quotas(root: str) -> Iterator[int]:
    """The CPU quota, in whole CPUs, of this process's control groups and their ancestors."""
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

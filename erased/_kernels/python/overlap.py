"""Tests for whether arrays share bytes with one another, or with themselves."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from erased._kernels.python.layout import Layout
from erased.dtypes import Array

# Deciding overlap is NP-hard. This many candidate solutions take a few milliseconds.
_OVERLAP_WORK = 100_000
# The costs of testing one pair of arrays, and of starting to mark one array, in units of the time
# to mark one element.
_PAIR_COST, _MARKING_COST = 500, 5000


class _OperandRange(NamedTuple):
    low: int
    high: int
    position: int


def may_share_bytes(a: Array, b: Array) -> bool:
    """Return True if two arrays share a byte, or if it is too costly to tell."""
    try:
        return np.shares_memory(
            a,
            b,
            max_work=_OVERLAP_WORK,  # type: ignore[arg-type,unused-ignore]
        )
    except (np.exceptions.TooHardError, OverflowError):
        return True


def may_repeat(layout: Layout) -> bool:
    """Return True if two elements share an address, or if it is too costly to tell."""
    if not layout.size:
        return False
    axes = sorted((abs(s), n) for s, n in zip(layout.strides, layout.shape, strict=True) if n > 1)
    reach = 0
    for stride, extent in axes:
        if stride <= reach:
            break
        reach += stride * (extent - 1)
    else:
        return False
    # Two indices first differ along some axis, and can be shifted so that one is 0 there.
    strides, shape = zip(*axes, strict=True)
    addresses = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, strides)  # never read
    for _ in axes:
        if may_share_bytes(addresses[:1], addresses[1:]):
            return True
        addresses = addresses[0]
    return False


def _clusters(arrays: Mapping[int, Array]) -> Iterator[list[_OperandRange]]:
    """Yield groups of arrays whose address ranges overlap, directly or through one another."""
    cluster: list[_OperandRange] = []
    reach = 0
    for span in sorted([_OperandRange(*byte_bounds(x), n) for n, x in arrays.items() if x.size]):
        if cluster and span.low >= reach:
            yield cluster
            cluster = []
        cluster.append(span)
        reach = max(reach, span.high)
    yield cluster


def _suspects(
    arrays: Mapping[int, Array], cluster: list[_OperandRange], dests: int
) -> Iterator[int]:
    """Yield the positions of the arrays in `cluster` that may overlap an earlier destination.

    If there are many, such as a matrix's columns, the destinations are marked on a map of their
    memory, which avoids testing every pair.
    """
    members = {n: arrays[n].squeeze() for n in sorted([span.position for span in cluster])}
    pairs = len(members) * sum([n < dests for n in members])
    if pairs * _PAIR_COST <= sum([x.size + _MARKING_COST for x in members.values()]):
        yield from members
        return
    start = cluster[0].low
    offsets = {n: x.__array_interface__["data"][0] - start for n, x in members.items()}
    unit = math.gcd(
        *offsets.values(), *[n for x in members.values() for n in (x.itemsize, *x.strides)]
    )
    taken = np.zeros((max([span.high for span in cluster]) - start) // unit, bool)
    for n, x in members.items():
        shape, strides = (
            (*x.shape, x.itemsize // unit),
            [step // unit for step in (*x.strides, unit)],
        )
        marks = np.ndarray(shape, bool, taken, offsets[n] // unit, strides)
        if marks.any():
            yield n
        if n < dests:
            marks[...] = True


def first_overlap(arrays: Mapping[int, Array], dests: int) -> tuple[int, int] | None:
    """Return the positions of a destination and a later array that may share a byte, or None.

    Positions below `dests` are the destinations.
    """
    for cluster in _clusters(arrays):
        written = sorted([span.position for span in cluster if span.position < dests])
        for other in _suspects(arrays, cluster, dests):
            for dest in written:
                if dest < other and may_share_bytes(arrays[dest], arrays[other]):
                    return dest, other
    return None

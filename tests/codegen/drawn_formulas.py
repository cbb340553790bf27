"""Formulas and hard operands, for comparing machine code with the block loops."""

import contextlib
import itertools

import numpy as np
import pytest
from support import fenced_bytes, pick

import erased as er
from erased._kernels.python.cache import PlanCache
from erased._kernels.runtime.machine import TUNING
from erased.op_table import ALL, INTEGER, OPS
from erased.plans import binding

SPECIAL = [0.0, 0.5, 1, 1.5, 2.5, 127.5, 128, 255.5, 256, 65504, 65520, 2.0**31, 2.0**32, 2.0**53]
SPECIAL += [2.0**63, 2.0**64, 1e-40, 1e-310, 88.5, 709.5, 2e6, np.inf, np.nan]


@contextlib.contextmanager
def emitting(always):
    """Plans that are made meanwhile have all the machine code that they can, or none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TUNING, "least_emitted", 0 if always else 1 << 62)
        patch.setattr(binding, "PLANS", PlanCache(1, binds=True))
        yield


def fenced(rng, values, shape, step=1, gap=0):
    """The values in rows of `shape`, `step` apart, with an end against an unreadable page."""
    length = shape[1]
    pitch = (length - 1) * abs(step) + 1 + gap
    layout = er.Layout(values.dtype, shape, (pitch, step))
    memory = fenced_bytes(layout.span, rng.random() < 0.5)
    array = layout.view(memory, byte_offset=max(0, -step * (length - 1)) * values.itemsize)
    array.view(f"V{values.itemsize}")[...] = values.view(f"V{values.itemsize}").reshape(shape)
    return array, memory


def hard_values(rng, count, dtype, is_tame=False):
    """Edge cases among numbers of all sizes. Tame ones need no transcendental's second pass."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.choice(np.uint8([0, 0, 1, 128]), count).view(bool)
    if dtype.kind in "iu":
        edges = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64]
        bits = rng.integers(256, size=count * dtype.itemsize, dtype="u1").view(dtype)
        bits >>= rng.integers(8 * dtype.itemsize, size=count).astype(dtype) * (
            rng.random(count) < 0.5
        )
        return np.where(rng.random(count) < 0.25, rng.choice(np.array(edges, dtype), count), bits)
    if dtype.kind == "c":
        parts = hard_values(rng, 2 * count, f"f{dtype.itemsize // 2}", is_tame)
        return parts.view(dtype)
    numbers = 10.0 ** rng.uniform(-3, 1.9, count)
    if not is_tame:
        numbers = np.where(rng.random(count) < 0.2, 2.0 ** rng.uniform(-150, 130, count), numbers)
        numbers = np.where(rng.random(count) < 0.3, rng.choice(SPECIAL, count), numbers)
    with np.errstate(all="ignore"):
        return (numbers * (1 if is_tame == "positive" else rng.choice([-1, 1], count))).astype(
            dtype
        )


def single_ops():
    """Each op on each dtype, and each conversion, as (instruction, its operands' dtypes)."""
    for op in OPS.values():
        for dtype in op.dtypes:
            dtypes = ["bool"] * (op.name == "select") + [dtype] * (op.arity - (op.name == "select"))
            yield (op.name, *range(op.arity)), dtypes
    for source, target in itertools.permutations(ALL, 2):
        yield ("convert", 0, target), [source]


def drawn_instructions(rng, dtypes, count):
    """Instructions on inputs of these dtypes, of which none can fail; and every value's dtype."""
    instructions, dtypes = [], list(dtypes)
    rows = [
        op for op in OPS.values() if not op.lean and op.name not in ("pow", "signbit", "copysign")
    ]
    rows += [OPS[name] for name in ("add", "subtract", "multiply", "select", "shift_right")] * 5

    def add(dtype, *instruction):
        instructions.append(instruction)
        dtypes.append(dtype)
        return len(dtypes) - 1

    while len(instructions) < count:
        op = pick(rng, rows)
        first = int(rng.integers(max(0, len(dtypes) - pick(rng, [1, 3, 999])), len(dtypes)))
        dtype = dtypes[first]
        if rng.random() < 0.15:
            add(target := pick(rng, [*ALL, *dtypes]), "convert", first, target)
        elif dtype in op.dtypes and (op.name != "select" or "bool" in dtypes):
            peers = [n for n, x in enumerate(dtypes) if x == dtype]
            args = [first, *[pick(rng, peers) for _ in range(op.arity - 1)]]
            if op.arity > 1 and (rng.random() < 0.3 or (op.guard and dtype in INTEGER)):
                number = pick(rng, [1, 2, 3, 7, 10, 100, 127])
                args[-1] = add(dtype, "constant", np.dtype(dtype).type(number))
            if op.name == "select":
                args[0] = pick(rng, [n for n, x in enumerate(dtypes) if x == "bool"])
            add(op.result_dtype(dtype), op.name, *args)
    return instructions, dtypes

"""Faults that array libraries have shipped. test_threads.py has those of threads and processes."""

import numpy as np
import pytest
from support import assert_same, fenced_bytes

import erased as er
from erased import ops

HUGE = 2**31 + 5


def test_drift_along_a_slow_axis():
    total = ops.reduce_sum(np.full((100_000, 2), 0.1, "f4"), 0)
    np.testing.assert_array_max_ulp(total, np.full(2, 10_000, "f4"), 2)


def test_nan_in_every_lane():
    for position in range(67):
        x = np.arange(67, dtype="f4")
        x[position] = np.nan
        assert np.isnan(ops.reduce_max(x)) and ops.argmax(x) == ops.argmin(x) == position


def test_idle_lanes_take_no_part():
    x = np.full(19, -7, "i1")
    x[17] = -3
    assert (ops.reduce_max(x), ops.argmax(x)) == (-3, 17)


def test_logical_order_not_memory_order():
    assert ops.argmax(np.array([[1, 2, 8], [3, 4, 5]]).T) == 4


def test_body_and_tail_agree():
    assert len(set(ops.logistic(np.full(67, -1.75, "f4")).view("u4"))) == 1


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_the_division_that_traps(dtype):
    lowest = np.array([np.iinfo(dtype).min], dtype)
    assert ops.trunc_divide(lowest, -1) == ops.floor_divide(lowest, -1) == lowest
    assert ops.fmod(lowest, -1) == ops.mod(lowest, -1) == 0


@pytest.mark.parametrize("scale", [2.0**100, 2.0**-100])
def test_no_overflow_midway(scale):
    assert ops.abs(np.complex64((3 + 4j) * scale)) == 5 * scale
    assert ops.divide(np.complex64((4 + 2j) * scale), np.complex64((1 + 1j) * scale)) == 3 - 1j


def test_the_ends_of_the_range():
    assert_same(
        ops.exp(np.float32([-103, -104, 88.5, 89])), np.float32([2.0**-149, 0, 2.723088e38, np.inf])
    )
    assert_same(ops.tanh(np.float32([8, 200, 1e-30])), np.float32([0.99999976, 1, 1e-30]))


def test_huge_arguments():
    assert ops.sin([0.5] * 9 + [1e22] + [0.5] * 9)[9] == -0.8522008497671888


def test_a_destination_that_repeats():
    for shape, strides in [((4,), (0,)), ((2, 2), (1, 1))]:
        with pytest.raises(er.LayoutError):
            er.CopyPlan(np.ones(shape), out=er.Layout("f8", shape, strides))
    assert er.CopyPlan(np.ones(1), out=er.Layout("f8", (1,), (0,)))(np.ones(1)) == 1


def test_empty_axes():
    assert ops.reduce_sum(np.ones((3, 0)), 1).tolist() == [0, 0, 0]
    assert ops.reduce_sum(np.ones((0, 4)), 1).shape == (0,)


def test_foreign_bytes():
    swapped, field = np.array([1, 2, 3], ">i4"), np.array([(1j, 9), (2, 9)], "c16,f8")["f0"]
    for error, x in [(er.DTypeError, swapped), (er.LayoutError, field)]:
        with pytest.raises(error):
            er.CopyPlan(x)
        assert ops.negate(x).tolist() == (-x).tolist()


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_column_that_ends_at_an_unreadable_page(dtype):
    column = fenced_bytes(2998 * np.dtype(dtype).itemsize, True).view(dtype)[::3]
    column[:] = 2
    assert ops.reduce_sum(column) == 2000 and ops.add(column, column).tolist() == [4] * 1000


def test_narrow_indices():
    assert ops.index_add(np.zeros(400), np.uint8([250]), 7)[250] == 7


def test_cache_keys_tell_equal_values_apart():
    flags = np.array([True])
    assert [ops.add(flags, n).dtype for n in (1, 1.0, True)] == ["i8", "f8", "?"]
    assert [bool(np.signbit(ops.constant(zero, "f8"))) for zero in (0.0, -0.0)] == [False, True]


def test_a_count_past_32_bits_in_the_reduce_kernel():
    assert ops.reduce_sum(np.broadcast_to(np.uint8(3), HUGE), dtype="i8") == 6_442_450_959


@pytest.mark.slow
def test_counts_past_32_bits_in_the_other_kernels():
    x = ops.broadcast_to(np.uint8(3), [HUGE])
    x[-1] = 9
    assert ops.argmax(x) == HUGE - 1
    assert ops.add(x, x, out=x)[-3:].tolist() == [6, 6, 18]
    assert ops.take(x, [HUGE - 1, -2]).tolist() == [18, 6]
    y = ops.reverse(x, 0)
    assert y[:2].tolist() == [18, 6] and y[-1] == 6
    ops.take(np.uint8([4, 5]), np.broadcast_to(np.int64(1), HUGE), out=y)
    assert ops.reduce_sum(y) == 5 * HUGE

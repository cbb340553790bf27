import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from support import (
    MOVABLE,
    assert_same,
    check_plan,
    fenced_bytes,
    pick,
    random_array,
    random_axes,
    random_shape,
    rngs,
    values,
)

import erased as er

pytestmark = pytest.mark.usefixtures("thresholds")
WIDTHS = ["u1", "u2", "u4", "u8", "c16", "S3"]


@given(rngs)
def test_copy(rng):
    x = random_array(rng, random_shape(rng), pick(rng, MOVABLE))
    check_plan(rng, functools.partial(er.CopyPlan, x), [x], x)


@given(rngs)
def test_slice(rng):
    x = random_array(rng, random_shape(rng), pick(rng, MOVABLE))
    starts = [rng.integers(n // 3 + 1) for n in x.shape]
    limits = [n - rng.integers(n // 3 + 1) for n in x.shape]
    steps = [pick(rng, [1, 1, 2, 3, 10**30]) for _ in x.shape]
    expected = x[(*map(slice, starts, limits, steps), ...)]
    check_plan(rng, functools.partial(er.SlicePlan, x, starts, limits, steps), [x], expected)


@given(rngs)
def test_reverse(rng):
    x = random_array(rng, random_shape(rng), pick(rng, MOVABLE))
    axes = random_axes(rng, x.ndim)
    expected = np.flip(x, axes) if axes else x
    check_plan(rng, functools.partial(er.ReversePlan, x, axes), [x], expected)


def padded(x, fill, low, high, interior):
    for axis, (before, after, between) in enumerate(zip(low, high, interior, strict=True)):
        places = before + np.arange(x.shape[axis]) * (between + 1)
        extent = before + after + x.shape[axis] + max(x.shape[axis] - 1, 0) * between
        result = np.full((extent, *np.delete(x.shape, axis)), fill, x.dtype)
        inside = (places >= 0) & (places < extent)
        result[places[inside]] = np.moveaxis(x, axis, 0)[inside]
        x = np.moveaxis(result, 0, axis)
    return x


@given(rngs)
def test_pad(rng):
    x = random_array(rng, random_shape(rng, 60_000)[:5], pick(rng, MOVABLE))
    low = [max(pick(rng, [0, 0, 1, 3, -1, -4]), -(n // 2)) for n in x.shape]
    high = [max(pick(rng, [0, 0, 1, 2, -2]), -(n // 2)) for n in x.shape]
    interior = [pick(rng, [0, 0, 0, 0, 1, 2]) for _ in x.shape]
    fill = values(rng, (), x.dtype)
    make = functools.partial(er.PadPlan, x, low, high, interior)
    check_plan(rng, make, [x, fill], padded(x, fill, low, high, interior))


@given(rngs)
def test_concatenate(rng):
    shape, dtype = list(random_shape(rng, 40_000, least_rank=1)), pick(rng, MOVABLE)
    axis, xs = rng.integers(-len(shape), len(shape)), []
    extent = shape[axis]
    for _ in range(rng.integers(1, 6)):
        shape[axis] = pick(rng, [extent, extent, 1, 0, extent // 2])
        xs.append(random_array(rng, tuple(shape), dtype))
    check_plan(rng, functools.partial(er.ConcatenatePlan, xs, axis), xs, np.concatenate(xs, axis))


def test_concatenate_many():
    xs = [np.full((300, 1), n) for n in range(500)]
    assert_same(er.ConcatenatePlan(xs, 1)(*xs), np.concatenate(xs, 1))


@pytest.mark.parametrize("dtype", WIDTHS)
def test_every_transpose_edge(dtype):
    x = values(np.random.default_rng(0), (36, 70), dtype)
    for rows in range(1, 37):
        for columns in [*range(1, 35), 64, 70]:
            view = x[:rows, :columns].T
            assert_same(er.CopyPlan(view)(view), view)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("channels", range(2, 18))
def test_channels(dtype, channels):
    rng = np.random.default_rng(channels)
    for pixels in (515, 4099):
        x = fenced_bytes(pixels * channels * np.dtype(dtype).itemsize, pixels > 1000).view(dtype)
        x[:] = values(rng, x.shape, dtype)
        image, planes = x.reshape(pixels, channels), x.reshape(channels, pixels)
        for view in (image.T, planes.T, image[::-1], image[:, ::-1], image[:, 1:], image[:, -1]):
            assert_same(er.CopyPlan(view)(view), view)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4"])
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.thorough
def test_every_end_of_a_line_of_pixels(dtype, at_end):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    for pixels, channels in itertools.product(range(86, 120), range(2, 8)):
        x = fenced_bytes(pixels * channels * size, at_end).view(dtype).reshape(pixels, channels)
        x[:] = values(rng, x.shape, dtype)
        for view in (x[::-1], x[:, ::-1], x[::-1, 1:], x[:, :-1], x.T, x.reshape(-1, pixels).T):
            dest = fenced_bytes(view.nbytes, True).view(dtype).reshape(view.shape)
            assert_same(er.CopyPlan(view).execute(dest, view), view)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_a_column_repeated_along_short_rows(dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    for rows, repeats, step in itertools.product([11, 12, 13, 1000], range(2, 19), [1, -3]):
        x = np.broadcast_to(values(rng, (3 * rows, 1), dtype)[::step][:rows], (rows, repeats))
        dest = fenced_bytes(x.size * size, True).view(dtype).reshape(x.shape)
        assert_same(er.CopyPlan(x).execute(dest, x), x)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_qubit_permutations(dtype):
    rng = np.random.default_rng(1)
    x = values(rng, (2,) * 15, dtype)
    for _ in range(10):
        view = x.transpose(rng.permutation(x.ndim))
        assert_same(er.CopyPlan(view)(view), view)


def test_power_of_two_strides():
    x = np.arange(1024 * 1024, dtype="f4").reshape(1024, 1024).T
    plan = er.CopyPlan(x)
    assert "staged" in plan.explain()
    assert_same(plan(x), x)


def test_rank_64():
    x = np.arange(8).reshape((2, 2, 2) + (1,) * 61).T
    assert_same(er.ReversePlan(x, [-1])(x), x[..., ::-1])


@pytest.mark.parametrize(
    ("dtype", "fill", "expected"),
    [("u1", 255, 255), ("f4", 0.1, 0.1), ("i2", 3.0, 3), ("i2", b"\x01\x02", 513), ("?", 1, True),
     ("c8", 2j, 2j), ("f4", np.float64("inf"), np.inf), ("U2", "ab", "ab"), ("bfloat16", 3, 3)],
)  # fmt: skip
def test_fills(dtype, fill, expected):
    x = np.zeros(1, dtype)
    assert er.PadPlan(x, [1], [0])(x, fill)[0] == np.array(expected, dtype)


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("u1", 256), ("u1", -1), ("i4", 1.5), ("i4", np.nan), ("f4", 1e300), ("f4", 1j), ("?", 2),
     ("?", b"\x02"), ("i4", b"\x00"), ("f8", "1"), ("f8", None), ("f8", [1]), ("U2", "abc"),
     ("bfloat16", 1e300), ("f8", 10**400)],
)  # fmt: skip
def test_fills_that_do_not_fit(dtype, fill):
    x = np.zeros(1, dtype)
    with pytest.raises(er.InvalidValueError, match="fill"):
        er.PadPlan(x, [1], [0])(x, fill)


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 7, 8, 9, 15])
@pytest.mark.thorough
def test_short_lines_reversed_and_odd_items_transposed(width, at_end):
    rng = np.random.default_rng(width)
    for rows, columns in itertools.product((1, 13, 90), (*range(2, 36), 171, 300)):
        x = fenced_bytes(rows * columns * width, at_end).view(f"V{width}").reshape(rows, columns)
        x[...] = values(rng, x.shape, x.dtype)
        for source in (x[:, ::-1], x.T):
            out = fenced_bytes(x.nbytes, at_end).view(x.dtype).reshape(source.shape)
            assert_same(er.CopyPlan(source, out=out).execute(out, source), source)

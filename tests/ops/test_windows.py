"""Convolutions and window reductions, against loops over the windows' elements."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, check_plan, pick, random_array, rngs, values

import erased as er
from erased import ops


def shifts(x, fill, shape, strides, padding, dilation, spread):
    """Each place in the window, and what all windows have there."""
    first = x.ndim - len(shape)
    for axis, (low, high), step in zip(range(first, x.ndim), padding, spread, strict=True):
        x = np.moveaxis(x, axis, 0)
        margin, span = abs(low) + abs(high), max(0, (len(x) - 1) * step + 1)
        wide = np.full((span + 2 * margin, *x.shape[1:]), fill, x.dtype)
        wide[margin : margin + span : step] = x
        x = np.moveaxis(wide[margin - low : margin + span + high], 0, axis)
    axes = list(zip(x.shape[first:], shape, dilation, strides, strict=True))
    counts = [len(range(0, n - (taps - 1) * gap, step)) for n, taps, gap, step in axes]
    for place in itertools.product(*map(range, shape)):
        starts = np.multiply(place, dilation).astype(int)
        cuts = [slice(a, a + n * s, s) for a, n, s in zip(starts, counts, strides, strict=True)]
        yield place, x[(..., *cuts)]


def drawn_sliding(rng, extents):
    strides, dilation = ([pick(rng, [1, 1, 1, 2, 3]) for _ in extents] for _ in range(2))
    pads = pick(rng, [[0], [1], [0, 1, 2, 5], [-1, 0, 2]])
    padding = [[max(pick(rng, pads), -(n // 2)) for _ in range(2)] for n in extents]
    return strides, padding, dilation


def convolved(x, kernel, groups, *sliding):
    total, grouped = 0, kernel.reshape(groups, len(kernel) // groups, *kernel.shape[1:])
    for place, part in shifts(x, 0, kernel.shape[2:], *sliding):
        split = part.reshape(len(x), groups, kernel.shape[1], *part.shape[2:])
        total = total + np.einsum(
            "ngc...,goc->ngo...", split, grouped[(..., *place)], optimize=True
        )
    return total.reshape(len(x), len(kernel), *total.shape[3:])


def drawn_convolution(rng, dtype):
    rank = pick(rng, [1, 2, 2, 2, 3])
    groups, inner, outer = pick(
        rng,
        [(1, 1, 1), (1, 3, 16), (1, 16, 16), (1, 40, 24), (1, 7, 70), (1, 64, 3), (2, 8, 17)]
        + [(n, 1, pick(rng, [1, 1, 2])) for n in (3, 16, 24, 64)],
    )
    sides = [[1, 9, 100, 700], [1, 4, 7, 14, 33], [2, 5, 9]][rank - 1]
    space = [pick(rng, sides) for _ in range(rank)]
    taps = (
        [pick(rng, [1, 2, 3, 3, 5][: 6 - rank]) for _ in space]
        if rng.random() < 0.8
        else [1] * rank
    )
    x = random_array(rng, (pick(rng, [0] + [1, 1, 2, 3] * 9), groups * inner, *space), dtype)
    x = pick(rng, [x, x.copy(), np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)])
    kernel = random_array(rng, (groups * outer, inner, *taps), dtype)
    spread = [pick(rng, [1] * 9 + [2, 3]) for _ in space]
    return x, kernel, (*drawn_sliding(rng, space), spread), groups


def equal_values(got, expected):
    np.testing.assert_array_equal(got + 0, expected + 0, strict=True)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_convolutions(rng):
    dtype, sums = pick(
        rng,
        [("f4", None)] * 5 + [("f8", None), ("c8", None), ("i4", None), ("i1", "i4"), ("f2", "f4")],
    )
    x, kernel, sliding, groups = drawn_convolution(rng, dtype)
    wide = "c16" if dtype == "c8" else "f8"
    expected = convolved(x.astype(wide), kernel.astype(wide), groups, *sliding).astype(
        sums or dtype
    )
    make = functools.partial(er.ConvolutionPlan, x, kernel, *sliding, groups, sums)
    check_plan(rng, make, [x, kernel], expected, equal_values)
    equal_values(ops.convolution(x, kernel, *sliding, groups, sums), expected)


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_layers_with_constant_kernels(rng):
    x, kernel, sliding, groups = drawn_convolution(rng, "f4")
    rank, channels = x.ndim - 2, len(kernel)
    bias = values(rng, (channels,) + (1,) * rank, "f4")
    second = values(rng, (channels, channels, *[3] * rank), "f4") % 3 - 1

    def layers(x, kernel, second, bias):
        # Winograd's error follows the largest result, which the clip hides. So round it away here.
        y = np.clip(np.rint(ops.convolution(x, kernel, *sliding, groups) + bias), 0, 99)
        return np.maximum(ops.convolution(y, second, padding=1) + y, 0)

    y = np.clip(convolved(x.astype("f8"), kernel, groups, *sliding) + bias, 0, 99)
    ones = [1] * rank
    expected = np.maximum(convolved(y, second, 1, ones, [(1, 1)] * rank, ones, ones) + y, 0)
    program = er.trace(layers, x, kernel, second, bias)
    make = functools.partial(program.compile, x, constants={1: kernel, 2: second, 3: bias})
    near = functools.partial(np.testing.assert_allclose, atol=1e-5 * abs(expected).max(initial=1))
    check_plan(rng, make, [x], expected.astype("f4"), near)


@given(rngs)
def test_winograds_method(rng):
    shape = pick(rng, [1, 1, 3]), pick(rng, [32, 40]), *rng.choice([6, 13, 16, 22, 59], 2).tolist()
    x, kernel = rng.standard_normal(shape, "f4"), rng.standard_normal((48, shape[1], 3, 3), "f4")
    padding, ones = rng.integers(3, size=(2, 2)).tolist(), [1, 1]
    expected = convolved(x.astype("f8"), kernel, 1, ones, padding, ones, ones)
    free = er.Layout("f4", (None, shape[1], None, None))
    program = er.trace(lambda *xs: ops.convolution(*xs, padding=padding), free, kernel)
    got, plan = (program.compile(like, constants={1: kernel}) for like in (free, x))
    assert_same(got(x), plan(x))
    np.testing.assert_allclose(plan(x), expected, 0, 5e-6 * abs(expected).max())
    assert "loops 36x" in plan.explain() or min(shape[2:]) < 22


@pytest.mark.usefixtures("thresholds")
@given(rngs)
def test_window_reductions(rng):
    op, dtype = pick(rng, ["sum", "max", "min"]), pick(rng, ["f4", "f4", "f8", "u1", "i2", "i8"])
    extents = [pick(rng, [1, 5, 20, 70, 300][: 5 - n]) for n in range(pick(rng, [1, 2, 2, 3]))][
        ::-1
    ]
    x = random_array(rng, (*[3] * int(rng.integers(2)), *extents), dtype).copy(pick(rng, "KCF"))
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x.flat[rng.integers(x.size, size=3)] = np.nan, np.inf, np.inf
    shape = [pick(rng, [1, 2, 3, 3, 7, 11, 41][: 8 - len(extents)]) for _ in extents]
    sliding = drawn_sliding(rng, extents)
    limits = np.iinfo(dtype) if x.dtype.kind != "f" else None
    low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf)
    ufunc, fill = {"sum": (np.add, 0), "max": (np.maximum, low), "min": (np.minimum, high)}[op]
    parts = [part for _, part in shifts(x, fill, shape, *sliding, [1] * len(shape))]
    make = functools.partial(er.ReduceWindowPlan, op, x, shape, *sliding)
    check_plan(rng, make, [x], functools.reduce(ufunc, parts), equal_values)
    equal_values(ops.reduce_window(x, op, shape, *sliding), ufunc.reduce(parts))


def test_free_extents():
    rng, image = np.random.default_rng(0), er.Layout("f4", (None, 16, None, None))
    kernel = values(rng, (32, 16, 3, 3), "f4")
    convolution = er.ConvolutionPlan(image, kernel, strides=2, padding=1)
    pooling = er.ReduceWindowPlan("max", image, (3, 3), 2, 1)
    for shape in (1, 16, 9, 9), (2, 16, 30, 17), (2, 16, 31, 18), (1, 16, 1, 1), (0, 16, 4, 4):
        x = values(rng, shape, "f4")
        assert_same(convolution(x, kernel), er.ConvolutionPlan(x, kernel, 2, 1)(x, kernel))
        assert_same(pooling(x), er.ReduceWindowPlan("max", x, (3, 3), 2, 1)(x))


def test_a_convolution_unfolds_no_windows():
    x, kernel = er.Layout("f4", (1, 64, 100, 100)), er.Layout("f4", (64, 64, 5, 5))
    assert er.ConvolutionPlan(x, kernel, padding=2).scratch_bytes < 2 * x.span


@pytest.mark.parametrize(
    ("error", "kernel", "options"),
    [(er.ShapeError, (2, 3, 1), {}), (er.ShapeError, (2, 4), {}), (er.ShapeError, (2, 4, 0), {}),
     (er.ShapeError, (3, 2, 1), {"groups": 2}), (er.ShapeError, (2, 4, 1), {"groups": 0}),
     (er.ShapeError, (2, 4, 1), {"strides": 0}), (er.ShapeError, (2, 4, 1), {"strides": (1, 1)}),
     (er.ShapeError, (2, 4, 1), {"padding": -3}), (er.ErasedError, (2, 4, 1), {"padding": 2**62}),
     (er.ErasedError, (2, 4, 1), {"dilation": 1.5}), (er.DTypeError, (2, 4, 1), {"dtype": "f4"})],
)  # fmt: skip
def test_refused_convolutions(error, kernel, options):
    for function in (er.ConvolutionPlan, ops.convolution):
        with pytest.raises(error):
            function(np.ones((1, 4, 5)), np.ones(kernel), **options)


@pytest.mark.parametrize(
    ("op", "dtype", "shape"),
    [
        ("mean", "f4", 2),
        ("max", "c8", 2),
        ("sum", "f4", 0),
        ("sum", "f4", (1, 1, 1)),
        ("max", "S1", 1),
    ],
)
def test_refused_windows(op, dtype, shape):
    with pytest.raises(er.ErasedError):
        er.ReduceWindowPlan(op, np.ones((4, 4), dtype), shape)
    with pytest.raises(er.ErasedError):
        ops.reduce_window(np.ones((4, 4), dtype), op, shape)

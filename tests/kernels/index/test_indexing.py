"""Gather and scatter, against a transcription of StableHLO's definitions."""

import dataclasses
import functools
import math

import numpy as np
import pytest
from hypothesis import given
from oracle import evaluate
from support import (
    MOVABLE,
    SERIAL,
    THREADED,
    assert_same,
    check_plan,
    pick,
    random_array,
    random_shape,
    rngs,
    scattered,
)

import erased as er
from erased.op_table import INTEGER, OPS

pytestmark = pytest.mark.usefixtures("thresholds")
ROWS = er.GatherSpec((1,), (0,), (0,), 1, (1, 3))


def random_gather(rng):
    """An operand shape, indices and a valid spec."""
    shape = [pick(rng, [1, 2, 3, 5, 9, 50]) for _ in range(pick(rng, [0, 1, 1, 2, 2, 2, 3, 4]))]
    roles = [pick(rng, ["window", "window", "collapsed", "collapsed", "batching"]) for _ in shape]
    window, collapsed, batching = (
        [axis for axis, role in enumerate(roles) if role == name]
        for name in ("window", "collapsed", "batching")
    )
    mapped = [int(axis) for axis in rng.permutation(window + collapsed) if rng.random() < 0.7]
    sizes = [
        pick(rng, [n, n, rng.integers(1, n + 1), rng.integers(n + 1)]) if axis in window else 1
        for axis, n in enumerate(shape)
    ]
    batch = [(shape[axis], axis) for axis in batching]
    for _ in range(pick(rng, [0, 1, 1, 2])):
        room = 12_000 // max(1, math.prod(sizes) * math.prod(n for n, _ in batch))
        batch.insert(
            rng.integers(len(batch) + 1), (max(1, min(room, pick(rng, [1, 3, 50, 2500]))), None)
        )
    vector = len(batch)
    if len(mapped) != 1 or rng.random() < 0.5:
        vector = int(rng.integers(len(batch) + 1))
        batch.insert(vector, (len(mapped), None))
    paired = [[owner for _, owner in batch].index(axis) for axis in batching]
    rank = len(batch) - (vector < len(batch)) + len(window)
    spec = er.GatherSpec(
        sorted(rng.permutation(rank)[: len(window)]),
        collapsed,
        mapped,
        vector,
        sizes,
        batching,
        paired,
    )

    dtype, index_shape = np.dtype(pick(rng, [*INTEGER, "i8", "i8"])), [n for n, _ in batch]
    lasts = np.array([shape[axis] - sizes[axis] for axis in mapped], int)
    lasts = lasts.reshape([-1 if axis == vector else 1 for axis in range(len(batch))])
    indices = np.asarray(rng.integers(0, lasts + 1, index_shape)).astype(dtype)
    for wild in [-1, -2, 3, 51, np.iinfo(dtype).min, np.iinfo(dtype).max] * pick(
        rng, [0, 0, 1, 30]
    ):
        if indices.size and wild >= np.iinfo(dtype).min:
            indices.flat[rng.integers(indices.size)] = wild
    return tuple(shape), scattered(rng, indices), spec


def addresses(shape, indices, spec, mode):
    """For each result element: its operand index, and the C-order number of its index vector."""
    window = [
        a
        for a in range(len(shape))
        if a not in spec.collapsed_slice_dims + spec.operand_batching_dims
    ]
    vectors = indices.astype(object)
    vectors = (
        vectors[..., None]
        if spec.index_vector_dim == indices.ndim
        else np.moveaxis(vectors, spec.index_vector_dim, -1)
    )
    result = list(vectors.shape[:-1])
    for position, axis in zip(spec.offset_dims, window, strict=True):
        result.insert(position, spec.slice_sizes[axis])
    lasts = [shape[axis] - spec.slice_sizes[axis] for axis in spec.start_index_map]
    bad = mode == "raise" and bool(((vectors < 0) | (vectors > np.array(lasts, object))).any())
    entries = []
    for at in np.ndindex(*result):
        batch = tuple(n for position, n in enumerate(at) if position not in spec.offset_dims)
        index = [0] * len(shape)
        for axis, start, last in zip(spec.start_index_map, vectors[batch], lasts, strict=True):
            index[axis] = min(max(start, 0), last) if mode == "clamp" else start
        for axis, partner in zip(
            spec.operand_batching_dims, spec.indices_batching_dims, strict=True
        ):
            index[axis] = batch[partner - (partner > spec.index_vector_dim)]
        for position, axis in zip(spec.offset_dims, window, strict=True):
            index[axis] += at[position]
        if all(0 <= n < extent for n, extent in zip(index, shape, strict=True)):
            entries.append((batch, at, tuple(index)))
    return tuple(result), sorted(entries), bad


def assert_refused(plan, inputs):
    dest = np.zeros(plan.outputs[0].shape, plan.dtype)
    with pytest.raises(er.OutOfBoundsError):
        plan.execute(dest, *inputs, ctx=THREADED)
    assert not any(dest.tobytes())


@given(rngs)
def test_gather(rng):
    (shape, indices, spec), mode = random_gather(rng), pick(rng, ["clamp", "raise", "fill"])
    x = random_array(rng, shape, pick(rng, MOVABLE))
    result, entries, bad = addresses(shape, indices, spec, mode)
    make = functools.partial(er.GatherPlan, x, indices, spec, mode=mode)
    if bad:
        return assert_refused(make(), [x, indices])
    expected = np.zeros(result, x.dtype)
    for _, at, index in entries:
        expected[at] = x[index]
    return check_plan(rng, make, [x, indices], expected)


def as_scatter(spec):
    fields = dataclasses.astuple(spec)
    return er.ScatterSpec(*fields[:4], *fields[5:])


@given(rngs)
def test_scatter(rng):
    (shape, indices, spec), mode = random_gather(rng), pick(rng, ["clamp", "raise", "drop"])
    combine = pick(rng, ["add", "add", "multiply", "minimum", "maximum", "set"])
    dtype = np.dtype(pick(rng, MOVABLE if combine == "set" else OPS[combine].dtypes))
    result, entries, bad = addresses(shape, indices, spec, mode)
    x, updates = random_array(rng, shape, dtype, repeats=False), random_array(rng, result, dtype)
    if "float" in dtype.name:  # inexact, so that any other order would show
        updates = scattered(rng, np.asarray(rng.normal(size=result)).astype(dtype))
    inputs = [x, indices, updates]
    make = functools.partial(er.ScatterPlan, *inputs, as_scatter(spec), combine=combine, mode=mode)
    if bad:
        return assert_refused(make(), inputs)
    expected = x.copy()
    for _, at, index in entries:
        new = updates[(*at, ...)]
        expected[index] = (
            new if combine == "set" else evaluate(combine, expected[(*index, ...)], new)
        )
    check_plan(rng, make, inputs, expected)
    assert make(inplace=True)(*inputs, ctx=THREADED) is x
    return assert_same(x, expected)


@pytest.mark.parametrize("row", [(), (2,), (3,), (64,)])
def test_large_tables(row):
    rng = np.random.default_rng(0)
    x = rng.random((3_000_000 // math.prod(row), *row), "f4")
    indices, window = rng.integers(0, len(x), 20_000) // 500 * 500, range(1, x.ndim)
    gather = er.GatherPlan(x, indices, er.GatherSpec(window, [0], [0], 1, (1, *row)))
    updates = gather(x, indices, ctx=THREADED)
    assert_same(updates, x[indices])
    updates = rng.random(updates.shape, "f4")
    scatter = er.ScatterPlan(x, indices, updates, er.ScatterSpec(window, [0], [0], 1))
    results = [scatter(x, indices, updates, ctx=ctx) for ctx in (SERIAL, THREADED)]
    np.add.at(x, indices, updates)
    for result in results:
        assert_same(result, x)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("offset_dims", (2,)),
        ("offset_dims", (1, 0)),
        ("offset_dims", ()),
        ("offset_dims", (1, 1)),
        ("collapsed_slice_dims", (2,)),
        ("collapsed_slice_dims", (0, 0)),
        ("collapsed_slice_dims", (1, 0)),
        ("start_index_map", (0, 1)),
        ("start_index_map", (5,)),
        ("start_index_map", ()),
        ("index_vector_dim", 2),
        ("index_vector_dim", 0.5),
        ("slice_sizes", (1,)),
        ("slice_sizes", (2, 3)),
        ("slice_sizes", (1, 4)),
        ("slice_sizes", (1, -1)),
        ("operand_batching_dims", (0,)),
        ("operand_batching_dims", (7,)),
        ("indices_batching_dims", (0,)),
        ("indices_batching_dims", (3,)),
    ],
)
def test_a_broken_constraint_names_its_field(field, value):
    x, indices = np.ones((5, 3)), np.zeros(4, int)
    with pytest.raises(er.ShapeError, match=field):
        er.GatherPlan(x, indices, dataclasses.replace(ROWS, **{field: value}))


@given(rngs)
def test_a_damaged_spec_is_refused_or_still_right(rng):
    shape, indices, spec = random_gather(rng)
    field = pick(rng, [f.name for f in dataclasses.fields(spec) if f.name != "index_vector_dim"])
    entries = list(getattr(spec, field))
    at = rng.integers(len(entries) + 1)
    entries[at : at + rng.integers(2)] = [int(rng.integers(5))] * rng.integers(2)
    spec, x = dataclasses.replace(spec, **{field: entries}), random_array(rng, shape, "i4")
    try:
        plan = er.GatherPlan(x, indices, spec, mode="fill")
    except er.ShapeError as error:
        assert any(f.name in str(error) for f in dataclasses.fields(spec))
        return
    result, entries, _ = addresses(shape, indices, spec, "fill")
    expected = np.zeros(result, x.dtype)
    for _, at, index in entries:
        expected[at] = x[index]
    assert_same(plan(x, indices), expected)


@pytest.mark.parametrize("updates", [(4,), (5, 3), (4, 4), (4, 3, 1)])
def test_updates_must_match(updates):
    with pytest.raises(er.ShapeError, match="update_window_dims"):
        er.ScatterPlan(np.ones((5, 3)), np.zeros(4, int), np.ones(updates), as_scatter(ROWS))


@pytest.mark.parametrize(("dtype", "bad"), [("i1", -3), ("u8", 2**64 - 1), ("i8", 5)])
def test_the_first_bad_index_is_reported(dtype, bad):
    x, indices = np.ones((5, 5)), np.zeros((2, 300, 100), dtype).transpose(1, 0, 2)
    indices[200, 1, 7] = indices[200, 0, 9] = indices[299, 0, 0] = bad
    plan = er.GatherPlan(x, indices, er.GatherSpec((), (0, 1), (0, 1), 1, (1, 1)), mode="raise")
    with pytest.raises(er.OutOfBoundsError, match=rf"index {bad} at position \(200, 1, 7\)"):
        plan(x, indices, ctx=THREADED)


@given(rngs)
def test_dynamic_slices(rng):
    x = random_array(rng, random_shape(rng), pick(rng, MOVABLE), repeats=False)
    sizes, dtype = [pick(rng, [n, rng.integers(n + 1)]) for n in x.shape], pick(rng, INTEGER)
    choices = [0, 0, 1, 2, 100, np.iinfo(dtype).min, np.iinfo(dtype).max]
    starts = scattered(rng, np.array([pick(rng, choices) for _ in sizes], dtype))
    clamped = [
        min(max(int(s), 0), n - size) for s, n, size in zip(starts, x.shape, sizes, strict=True)
    ]
    window = (*[slice(s, s + size) for s, size in zip(clamped, sizes, strict=True)], ...)
    mode = "raise" if clamped == starts.tolist() else "clamp"
    check_plan(
        rng,
        functools.partial(er.DynamicSlicePlan, x, starts, sizes, mode=mode),
        [x, starts],
        x[window],
    )

    inputs, expected = [x, random_array(rng, tuple(sizes), x.dtype), starts], x.copy()
    expected[window] = inputs[1]
    check_plan(
        rng, functools.partial(er.DynamicUpdateSlicePlan, *inputs, mode=mode), inputs, expected
    )
    if mode == "clamp":
        assert_refused(er.DynamicSlicePlan(x, starts, sizes, mode="raise"), [x, starts])
        assert_refused(er.DynamicUpdateSlicePlan(*inputs, mode="raise"), inputs)
    assert_same(er.DynamicUpdateSlicePlan(*inputs, inplace=True)(*inputs), expected)
    assert_same(x, expected)


def test_an_in_place_update_touches_nothing_else():
    cache = er.Layout("f4", (2**18, 1024))
    plan = er.DynamicUpdateSlicePlan(
        cache, er.Layout("f4", (1, 1024)), np.zeros(2, int), inplace=True
    )
    assert plan.explain().count("move") == 1 and "loops 1024" in plan.explain()


@pytest.mark.parametrize("mode", ["clamp", "fill"])
@given(rng=rngs)
def test_many_short_windows(rng, mode):
    x = random_array(rng, (40, pick(rng, [2, 3, 9]), pick(rng, [1, 1, 2])), pick(rng, ["u1", "f8"]))
    indices = scattered(rng, rng.integers(-1, 41, pick(rng, [48, 257, 700])).astype("i4"))
    spec = er.GatherSpec([1, 2], [0], [0], 1, [1, *x.shape[1:]])
    expected = x[indices.clip(0, 39)]
    if mode == "fill":
        expected[(indices < 0) | (indices > 39)] = 0
    make = functools.partial(er.GatherPlan, x, indices, spec, mode=mode)
    check_plan(rng, make, [x, indices], expected)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("form", [np.asfortranarray, lambda x: x[..., ::-1], lambda x: x[..., ::2]])
def test_rows_that_are_not_contiguous_are_gathered_whole(form, axis):
    rng = np.random.default_rng(0)
    x = form(rng.random((40, 30, 16)))
    rows = rng.integers(30, size=50)
    plan = er.trace(lambda x, rows: er.ops.take(x, rows, axis), x, rows).compile(x, rows)
    assert_same(plan(x, rows), x.take(rows, axis))
    assert " 8-byte items, indices" not in plan.explain()

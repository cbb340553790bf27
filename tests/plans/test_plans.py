"""What every plan shares: layouts, the checks of a call, and the ways to call."""

import copy
import itertools
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from samples import STARTS, X, every_plan
from support import assert_same, pick, rngs

import erased as er


def misaligned(array):
    moved = er.Layout.of(array).view(bytearray(array.nbytes + 1), byte_offset=1)
    moved[...] = array
    return moved


@every_plan
def test_a_refused_call_writes_nothing(plan, inputs):
    x, *rest = inputs
    dest = np.full(plan.outputs[0].shape, 7.0)
    frozen, wide = dest.view(), np.full((*dest.shape, 2), 7.0)
    frozen.flags.writeable = False
    shared = np.full(40, 7.0)
    for error, target, *sources in [
        (er.ArityError, dest),
        (er.ArityError, dest, x, *inputs),
        (er.ArityError, (dest, dest), *inputs),
        (er.DTypeError, dest, x.astype("f4"), *rest),
        (er.DTypeError, dest, x.astype(">f8"), *rest),
        (er.DTypeError, dest, x.tolist(), *rest),
        (er.DTypeError, dest, np.ma.array(x), *rest),
        (er.DTypeError, dest.view("i8"), *inputs),
        (er.DTypeError, None, *inputs),
        (er.ShapeError, dest, x[..., :2, :], *rest),
        (er.ShapeError, dest[None], *inputs),
        (er.LayoutError, dest, np.asfortranarray(x), *rest),
        (er.LayoutError, dest, misaligned(x), *rest),
        (er.LayoutError, misaligned(dest), *inputs),
        (er.LayoutError, frozen, *inputs),
        (er.LayoutError, wide[..., 0], *inputs),
        (
            er.OverlapError,
            shared[11 : 11 + dest.size].reshape(dest.shape),
            shared[:12].reshape(x.shape),
            *rest,
        ),
    ]:
        with pytest.raises(error):
            plan.execute(target, *sources)
    with pytest.raises(er.InvalidValueError):
        plan.execute(dest, *inputs, ctx=2)
    assert (dest == 7).all() and (wide == 7).all() and (shared == 7).all()


@every_plan
def test_the_ways_to_call_agree(plan, inputs):
    expected, layout = plan(*inputs), plan.outputs[0]
    buffer = bytearray(b"\xff" * (layout.span + 16))
    assert_same(plan.execute_uninit(er.Uninit(buffer, layout, byte_offset=8), *inputs), expected)
    assert buffer == b"\xff" * 8 + expected.tobytes() + b"\xff" * 8
    assert_same(plan(*map(memoryview, inputs)), expected)
    for twin in (pickle.loads(pickle.dumps(plan)), copy.deepcopy(plan)):
        assert (twin.inputs, twin.outputs, type(twin)) == (plan.inputs, plan.outputs, type(plan))
        assert_same(twin(*inputs), expected)


@every_plan
def test_plans_describe_themselves_and_never_change(plan, inputs):
    assert plan.inputs == tuple(map(er.Layout.of, inputs)) and plan.dtype == X.dtype
    assert "3, 4]" in repr(plan)
    assert "1 thread" in plan.explain() and f"scratch: {plan.scratch_bytes}" in plan.explain()
    for name in ("inputs", "scratch_bytes", "anything"):
        with pytest.raises(AttributeError):
            setattr(plan, name, 0)


def test_a_plan_keeps_no_operand():
    x = np.ones(3)
    plan, alive = er.CopyPlan(x, out=x), weakref.ref(x)
    del x
    assert alive() is None and plan.inputs[0].shape == (3,)


def test_disjoint_views_of_one_buffer():
    x, grid = np.arange(10.0), np.arange(24.0).reshape(4, 6)
    er.CopyPlan(x[::2], out=x[1::2]).execute(x[1::2], x[::2])
    er.CopyPlan(grid[:, :3], out=grid[:, 3:]).execute(grid[:, 3:], grid[:, :3])
    assert x.tolist() == [0, 0, 2, 2, 4, 4, 6, 6, 8, 8] and (grid[:, :3] == grid[:, 3:]).all()


def test_two_destinations_may_not_overlap():
    plan, dest = er.FusedPlan([("negate", 0)], X, outputs=[0, 1]), np.zeros_like(X)
    with pytest.raises(er.OverlapError) as caught:
        plan.execute((dest, dest), X)
    assert caught.value.input is None and not dest.any()


@pytest.mark.parametrize("count", [3, 20, 60])
@given(rng=rngs)
def test_many_operands_are_refused_just_if_they_overlap(rng, count):
    grid = np.ones((count + 2, count + 2))
    grid = pick(rng, [grid, grid.T, grid[::-1, ::-1]])
    *dests, x, y = [grid[n, :3] for n in rng.permutation(len(grid))]
    inplace = {1: 0} if rng.random() < 0.5 else {}
    x = dests[1] if inplace else x
    plan = er.FusedPlan([("add", 0, 1)], x, y, outputs=[2] * count, out=dests, inplace=inplace)
    stray = grid[rng.integers(len(grid)), rng.integers(3) :][:3]
    y, dests[0] = pick(rng, [(y, dests[0]), (stray, dests[0]), (y, stray)])
    others = [*dests, y] if inplace else [*dests, y, x]
    is_twin = inplace and y.ctypes.data == x.ctypes.data
    pairs = [(a, b) for n, a in enumerate(dests) for b in others[n + 1 :]]
    if any(np.shares_memory(a, b) for a, b in pairs) and not is_twin:
        with pytest.raises(er.OverlapError):
            plan.execute(dests, x, y)
        assert (grid == 1).all()
    else:
        plan.execute(dests, x, y)
        assert grid.sum() == grid.size + 3 * count


@pytest.mark.parametrize("axis", [0, 1])
def test_destinations_are_not_tried_in_pairs(axis, monkeypatch):
    x, grid = np.ones(2), np.zeros((2000, 2) if axis == 0 else (2, 2000))
    dests, asked = tuple(np.moveaxis(grid, axis, 0)), []
    plan = er.Program(1, [], [0] * len(dests)).compile(x, out=dests)
    monkeypatch.setattr(np, "shares_memory", lambda *arrays, **_: asked.append(arrays))
    plan.execute(dests, x)
    assert grid.all() and not asked


@given(rngs)
def test_a_destination_is_refused_just_if_it_repeats(rng):
    shape = [pick(rng, [1, 2, 3, 4]) for _ in range(3)]
    layout = er.Layout("i2", shape, rng.integers(-9, 10, 3))
    addresses = [np.dot(at, layout.strides) for at in itertools.product(*map(range, shape))]
    x = np.arange(layout.size, dtype="i2").reshape(shape)
    if len(set(addresses)) < len(addresses):
        with pytest.raises(er.LayoutError):
            er.CopyPlan(x, out=layout)
    else:
        assert_same(er.CopyPlan(x, out=layout)(x), x)


def test_layouts():
    layout = er.Layout("f4", (2, 1, 3), order="F")
    assert (layout.strides, layout.ndim, layout.size, layout.span) == ((1, 2, 2), 3, 6, 24)
    assert {layout} == {er.Layout("f4", [2, 1, 3], (1, 99, 2))} != {er.Layout("f4", (2, 1, 3))}
    assert er.Layout("f4", (0, 2), (5, 7)) == er.Layout("f4", (0, 2))
    assert eval(repr(layout), {"Layout": er.Layout}) == layout == pickle.loads(pickle.dumps(layout))
    assert er.Layout("u1", (3,), (-2,)).view(bytes(range(6)), byte_offset=4).tolist() == [4, 2, 0]


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (er.DTypeError, lambda: er.Layout(object, (1,))),
        (er.DTypeError, lambda: er.Layout("nonsense", (1,))),
        (er.ShapeError, lambda: er.Layout("f4", (-1,))),
        (er.ShapeError, lambda: er.Layout("f4", (1.5,))),
        (er.ShapeError, lambda: er.Layout("f4", (1,) * 65)),
        (er.ShapeError, lambda: er.Layout("f4", range(10**12))),
        (er.ShapeError, lambda: er.Layout("f4", (2,), (1, 1))),
        (er.InvalidValueError, lambda: er.Layout("f4", (2,), order="K")),
        (er.LayoutError, lambda: er.Layout("f4", (2**31, 2**31))),
        (er.LayoutError, lambda: er.Layout("f4", (10**30,))),
        (er.LayoutError, lambda: er.Layout("f4", (3,), (2**61,))),
        (er.LayoutError, lambda: er.Layout("f4", (3,)).view(bytes(11))),
        (er.LayoutError, lambda: er.Layout("f4", (3,), (-1,)).view(bytes(12))),
        (er.LayoutError, lambda: er.Uninit(bytes(12), er.Layout("f4", (3,)))),
        (er.DTypeError, lambda: er.CopyPlan(X).execute_uninit(X.copy(), X)),
        (er.ShapeError, lambda: er.SlicePlan(X, [0, 3], [3, 2])),
        (er.ShapeError, lambda: er.SlicePlan(X, [0, 0], [3, 4], [1, 0])),
        (er.ShapeError, lambda: er.ReversePlan(X, [0, -2])),
        (er.ShapeError, lambda: er.PadPlan(X, [0, -5], [0, 0])),
        (er.ShapeError, lambda: er.PadPlan(X, [0, 0], [0, 0], [0, -1])),
        (er.LayoutError, lambda: er.PadPlan(X, [0, 2**62], [0, 0])),
        (er.ArityError, lambda: er.ConcatenatePlan([], 0)),
        (er.ShapeError, lambda: er.ConcatenatePlan([X, X.T], 0)),
        (er.DTypeError, lambda: er.ConcatenatePlan([X, X.astype("f4")], 0)),
        (er.UnsupportedOpError, lambda: er.ReducePlan("mean", X)),
        (er.UnsupportedOpError, lambda: er.ReducePlan("sum", X > 0)),
        (er.UnsupportedOpError, lambda: er.ReducePlan("max", X + 0j)),
        (er.DTypeError, lambda: er.ReducePlan("sum", X, dtype="f4")),
        (er.InvalidValueError, lambda: er.DynamicSlicePlan(X, STARTS, [1, 1], mode="fill")),
        (er.DTypeError, lambda: er.DynamicSlicePlan(X, STARTS + 0.0, [1, 1])),
        (er.InvalidValueError, lambda: er.ExecContext.max_threads(0)),
        (er.InvalidValueError, lambda: er.set_num_threads(1.5)),
    ],
)
def test_bad_arguments(error, make):
    with pytest.raises(error):
        make()


def test_huge_shifts_that_cancel():
    assert_same(er.PadPlan(X, [0, -(10**30)], [0, 10**30])(X, 1), np.ones((3, 4)))
    assert_same(er.PadPlan(X[:1], [1, 0], [-1, 0], [10**30, 0])(X[:1], 1), np.ones((1, 4)))
    assert_same(er.PadPlan(X[:1], [0, 0], [0, 0], [10**30, 0])(X[:1], 1), X[:1])

"""Plans that are bound to new layouts, against plans that are compiled for them."""

import concurrent.futures
import ctypes
import gc
import pickle
import runpy
import sys

import numpy as np
import pytest
from hypothesis import given
from samples import PLANS, random_program, random_use
from support import CANARY, ROOT, assert_same, blank, pick, random_array, rngs, scattered

import erased as er
from erased import ops
from erased.ops.definition import DEFINITIONS

API = runpy.run_path(str(ROOT / "examples/embed/erased_ctypes.py"))
EXTENTS = [0, 1, 1, 2, 2, 3, 4, 5, 8, 9, 16, 33, 70]
N = er.dim(0, 0)


def free(x):
    return er.Layout(x.dtype, [None] * x.ndim)


def noisy(rng, shape, dtype="f4"):
    """Floats whose sums show their order."""
    return scattered(rng, rng.standard_normal(shape).astype(dtype))


def outcome(function, *args, **named):
    try:
        return function(*args, **named)
    except er.ErasedError as error:
        return type(error), str(error)


@given(rngs)
def test_a_bound_op_is_the_one_that_compiling_gives(rng):
    name = pick(
        rng, [x for x in DEFINITIONS if "." not in x and x not in ("dynamic_truncate", "top_k")]
    )
    op, rank, dtype = DEFINITIONS[name], int(rng.integers(1, 4)), pick(rng, ["f4", "i4", "c16"])
    seed = rng.integers(1000)
    for _ in range(8):
        shape = tuple(pick(rng, EXTENTS) for _ in range(rank))
        x = noisy(rng, shape, dtype)
        extras, attrs = random_use(np.random.default_rng(seed), name, x)
        xs = [] if extras is None else [x, *[x * 1 if y is None else y for y in extras]]
        got = outcome(op.run, xs, attrs, None, None)
        plan = outcome(op._build, None, xs, None, None, *op.bind(len(xs), attrs))
        expected = plan if type(plan) is tuple else outcome(plan, *xs)
        if type(expected) is tuple:
            assert got == expected
        else:
            assert_same(got, expected)
            assert er.Layout.of(got) == er.Layout.of(expected)


def gather_rows(x, i):
    return er.GatherPlan(x, i, er.GatherSpec([1], [0], [0], 1, [1, er.dim(0, 1)]), mode="clamp")


# Each makes a plan from layouts or arrays, and names its operands' extents.
CLASSES = {
    "copy": (er.CopyPlan, "ij"),
    "slice": (lambda x: er.SlicePlan(x, [N // 2, 0], [N, er.dim(0, 1)], [1, 2]), "ij"),
    "reverse": (lambda x: er.ReversePlan(x, [1]), "ijk"),
    "pad": (lambda x, _: er.PadPlan(x, [N, 0], [1, 2]), "ij,"),
    "concatenate": (lambda *xs: er.ConcatenatePlan(xs, 1), "ij,ik"),
    "fused": (lambda *xs: er.FusedPlan([("multiply", 0, 1), ("exp", 2)], *xs), "ij,j"),
    "reduce": (lambda x: er.ReducePlan("sum", x, (0, 2)), "ijk"),
    "scan": (lambda x: er.ScanPlan("sum", x, 0), "ij"),
    "gather": (gather_rows, "ij,K"),
    "scatter": (
        lambda *xs: er.ScatterPlan(*xs, er.ScatterSpec([1], [0], [0], 1), mode="drop"), "ij,K,kj",
    ),
    "dynamic slice": (lambda *xs: er.DynamicSlicePlan(*xs, [N // 2, er.dim(0, 1)]), "ij,S"),
    "dynamic update": (er.DynamicUpdateSlicePlan, "ij,kj,S"),
    "dot": (lambda a, b: er.DotPlan(a, b, (1, 1)), "ij,kj"),
    "einsum": (lambda *xs: er.EinsumPlan("ij,jk,kl->il", *xs), "ij,jk,kl"),
    "convolution": (lambda *xs: er.ConvolutionPlan(*xs, strides=2, padding=1), "sij,kis"),
    "sort": (lambda x: er.SortPlan(x, 1, indices=True), "ijk"),
    "reduce window": (lambda x: er.ReduceWindowPlan("sum", x, (2, 3), padding=1), "ijk"),
}  # fmt: skip


def operands_for(rng, terms):
    extents = {label: pick(rng, EXTENTS) for label in "ijkl"} | {"s": 2}
    return [
        noisy(rng, [extents[label] for label in term]) if term == term.lower()
        else scattered(rng, rng.integers(3, size=extents[term.lower()]))
        for term in terms.split(",")
    ]  # fmt: skip


def test_every_class_is_there():
    assert {*CLASSES, "program"} == {*PLANS}


@pytest.mark.parametrize(("make", "terms"), CLASSES.values(), ids=CLASSES)
def test_a_plan_with_free_extents_gives_a_fixed_one_s_bits(make, terms):
    rng = np.random.default_rng(1)
    plan = pickle.loads(pickle.dumps(make(*map(free, operands_for(rng, terms)))))
    assert None in plan.inputs[0].shape and None in plan.outputs[0].shape
    served = 0
    for _ in range(60):
        xs = operands_for(rng, terms)
        expected = outcome(lambda xs=xs: make(*xs)(*xs))
        if type(expected) is tuple:
            assert outcome(plan, *xs)[0] is expected[0]
            continue
        assert_same(plan(*xs), expected)
        dest, memory = blank(rng, expected.shape, expected.dtype)
        np.testing.assert_allclose(plan.execute(dest, *xs), expected, 1e-3, 1e-3)
        dest[...] = np.full(dest.itemsize, CANARY, np.uint8).view(dest.dtype)[0]
        assert (memory == CANARY).all()
        served += 1
    assert served > 20


@given(rngs)
def test_drawn_programs(rng):
    def drawn():
        shape = tuple(pick(rng, EXTENTS[:10]) for _ in range(rank))
        return [random_array(rng, shape, "i4"), random_array(rng, shape[-1:], "i8")]

    rank = int(rng.integers(1, 4))
    xs = drawn()
    program, _ = random_program(rng, xs)
    if type(outcome(program.compile, *xs)) is tuple:  # its shapes depend on data
        return
    plan = program.compile(*map(free, xs))
    for _ in range(6):
        fixed = outcome(program.compile, *xs)
        expected, got = fixed if type(fixed) is tuple else outcome(fixed, *xs), outcome(plan, *xs)
        if type(expected) is tuple and isinstance(expected[0], type):
            assert got[0] is expected[0]
        else:
            for pair in zip(program.restore(got), program.restore(expected), strict=True):
                assert_same(*pair)
        xs = drawn() if rng.random() < 0.5 else [scattered(rng, x) for x in xs]


def test_a_refused_call_writes_nothing():
    plan = er.DotPlan(er.Layout("f8", (None, None)), er.Layout("f8", (None, 3)), (1, 0))
    for n in (2, 3, 4, 5):
        a, b, dest = np.ones((n, n)), np.ones((n, 3)), np.full((n, 3), 7.0)
        assert (plan(a, b) == n).all()
        for error, operands in [
            (er.ShapeError, (dest, a, b[1:])),
            (er.ShapeError, (dest, a, b[:, 1:])),
            (er.ShapeError, (dest[1:], a, b)),
            (er.ShapeError, (dest, a[0], b)),
            (er.DTypeError, (dest, a.astype("f4"), b)),
            (er.OverlapError, (dest, a, dest)),
            (er.LayoutError, (np.lib.stride_tricks.as_strided(dest, strides=(0, 8)), a, b)),
            (er.ArityError, (dest, a)),
        ]:
            with pytest.raises(error):
                plan.execute(*operands)
        assert (dest == 7).all()


def test_what_no_extents_could_satisfy_is_refused_at_once():
    with pytest.raises(er.ShapeError):
        er.DotPlan(er.Layout("f8", (None, 2)), er.Layout("f8", (3, None)), (1, 0))
    with pytest.raises(er.LayoutError):
        er.Layout("f8", (None, 2), (2, 1))
    with pytest.raises(er.LayoutError):
        er.Layout("f8", (None, 2), order="F")
    with pytest.raises(er.LayoutError):
        er.Layout("f8", (None, 2**62))


def test_a_free_plan_keeps_its_own_arguments():
    rows, x = er.Layout("f8", (None, 4)), np.arange(16.0).reshape(4, 4)
    axes, code, inplace, ones = [0], [["add", 0, 0]], {}, np.ones(4, "f4")
    steps = [er.Instruction("constant", [], {"value": ones, "dtype": "f8"})]
    program = er.Program(1, [*steps, er.Instruction("add", [0, 1])], [2])
    plans = [er.ReducePlan("sum", rows, axes), er.FusedPlan(code, rows, inplace=inplace)]
    plans.append(program.compile(rows))
    axes[0], code[0][0], inplace[0], ones[:] = 1, "multiply", 0, 2
    for plan, expected in zip(plans, (x.sum(0), x + x, x + 1), strict=True):
        assert_same(plan(x), expected)
        assert_same(pickle.loads(pickle.dumps(plan))(x), expected)


def test_the_fixed_extents_of_out_are_kept():
    like, rows = er.Layout("f8", (None, None)), er.Layout("f8", (None, 4))
    program = er.trace(lambda x: -x, like)
    for plan in (er.CopyPlan(like, out=rows), program.compile(like, out=rows)):
        for n in range(2, 7):
            assert plan(np.ones((n, 4))).shape == (n, 4)
            dest = np.zeros((n, 3))
            with pytest.raises(er.ShapeError):
                plan.execute(dest, dest + 1)
            assert not dest.any()


@pytest.mark.parametrize("rank", [6, 7, 16])
def test_any_number_of_extents_may_be_free(rank):
    like, x = er.Layout("i8", (None,) * rank), np.arange(2**rank).reshape((2,) * rank)
    summed = [list(range(max(1, rank - 6)))] * 2
    assert_same(er.ReducePlan("sum", like, 0)(x), x.sum(0))
    assert_same(er.CopyPlan(like, out=like)(x.T), x.T.copy())
    assert_same(er.DotPlan(like, like, summed)(x, x), np.tensordot(x, x, summed))

    def function(x):
        return np.tensordot(x, x, summed).reshape(-1, 2)[::3].sum(0) // x.size

    assert_same(er.trace(function, like).compile(like)(x), function(x))


def test_windows_follow_free_extents():
    like, x = er.Layout("f8", (None, None, None)), np.arange(30.0).reshape(1, 1, 30)
    whole = er.trace(lambda x: ops.reduce_window(x, "max", x.shape[1:]), like).compile(like)
    halves = er.ReduceWindowPlan("sum", like, [er.dim(0, 2) // 2], er.dim(0, 2) // 2)
    thirds = er.ConvolutionPlan(like, like, strides=er.dim(0, 2) // 3)
    for part in (x, x[..., :6], x[..., :12], x[..., :18]):
        assert_same(whole(part), part.max(2, keepdims=True))
        assert_same(halves(part), part.reshape(1, 1, 2, -1).sum(3))
        assert_same(thirds(part, x[..., 1:2]), part[..., :: part.size // 3].copy())


def test_in_place():
    x = er.Layout("f8", (None, 2))
    plan = er.trace(lambda x: x[::-1] + 1, x).compile(x, inplace=True)
    for n in range(6):
        data = np.arange(2.0 * n).reshape(n, 2)
        expected = data[::-1] + 1
        assert plan(data) is data
        assert_same(data, expected)


def test_a_bound_plan_is_tiled_once_that_pays():
    x, layout = np.ones((2000, 1000), "f4"), er.Layout("f4", (None, 1000))
    program = er.trace(lambda x: (e := np.exp(x - x.max(1)[:, None])) / e.sum(1)[:, None], layout)
    plan, expected = program.compile(layout), program.compile(x)
    plan(x[:7]), plan(x[:9])
    for _ in range(40):
        assert_same(plan(x), expected(x))
    assert plan.bind(x).explain() == expected.explain()


def test_a_long_network_is_tiled_whatever_came_before():
    def explained(n):
        return er.EinsumPlan("ij,ij,ij->i", *[er.Layout("f8", (n, 300))] * 3).explain()

    first = explained(9000)
    assert all([explained(n) for n in (5, 6, 7, 9001)]) and explained(9000) == first


def call_from_c(handle, dest, *inputs):
    tensors, message = API["planned_tensors"](handle), ctypes.create_string_buffer(256)
    for tensor, x in zip(tensors, (dest, *inputs), strict=True):
        strides = [n // x.itemsize for n in x.strides]
        tensor.shape, tensor.strides = ((ctypes.c_int64 * x.ndim)(*n) for n in (x.shape, strides))
        tensor.data = x.ctypes.data
    arguments = ctypes.addressof(handle), API["VERSION"], tensors, 1, ctypes.byref(tensors[1])
    return handle.execute(*arguments, len(inputs), 2, None, 0, message), message.value.decode()


def test_threads_call_one_plan_with_their_own_extents():
    layout = er.Layout("f8", (None, None))
    plan = er.trace(lambda x: x.cumsum(1) @ x.T, layout).compile(layout)
    handle = API["open_capsule"](plan.capsule())

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(60):
            x = random_array(rng, tuple(rng.integers(12, size=2)), "f8")
            dest, _ = blank(rng, (len(x), len(x)), "f8")
            assert call_from_c(handle, dest, x) == (0, "")
            assert (dest == x.cumsum(1) @ x.T).all() and (plan(x) == dest).all()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_host_learns_the_shape_and_the_scratch_first():
    layout = er.Layout("f8", (None, 3))
    plan = er.trace(lambda x: np.concatenate([x, x]).cumsum(0).cumsum(1), layout).compile(layout)
    handle, bound = API["open_capsule"](plan.capsule()), ctypes.c_void_p()
    assert handle.inputs[0].shape[:2] == handle.outputs[0].shape[:2] == [API["FREE_EXTENT"], 3]
    x = API["planned_tensors"](handle)[1]
    x.shape = (ctypes.c_int64 * 2)(500, 3)
    arguments = ctypes.addressof(handle), API["VERSION"], None, 1, ctypes.byref(x), 1
    assert handle.bind(*arguments, bound, None) == 0
    fixed = API["Plan"].from_address(bound.value)
    assert fixed.outputs[0].shape[:2] == [1000, 3]
    assert fixed.scratch_bytes == plan.bind(er.Layout("f8", (500, 3))).scratch_bytes > 0
    handle.release(ctypes.addressof(handle), bound)
    dest = np.full((8, 3), 7.0)
    for wrong, text in [(np.ones((4, 2)), "(None, 3)"), (np.ones((5, 3)), "(10, 3)")]:
        status, message = call_from_c(handle, dest, wrong)
        assert status == 4 and text in message and (dest == 7).all()


@pytest.mark.thorough
def test_new_shapes_run_no_python_and_leave_nothing_behind():
    data, index = np.ones(40_000), np.array([1, 0])

    def sweep(extents):
        for n in extents:
            x = data[: n * 6].reshape(n, 6)
            ops.add(x, x[0]), ops.reduce_sum(x, 0), ops.transpose(x, (1, 0)), ops.take(x, index, 1)
            ops.einsum("ij,ik", x, x), ops.tensordot(x, x, (0, 0)), ops.reshape(x, (3, 2 * n))
            ops.concatenate([x, x], 0), ops.slice(x, [1, 0], [n, 5]), ops.cumsum(x, 0)

    sweep(range(2, 3000))
    gc.collect()
    blocks, frames = sys.getallocatedblocks(), []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        sweep(range(3000, 6000))
    finally:
        sys.setprofile(None)
    gc.collect()
    assert set(frames) <= {"sweep", "gc_callback"}  # the second is Hypothesis's
    assert sys.getallocatedblocks() - blocks < 30_000  # less than one for each call

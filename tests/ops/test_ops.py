"""`erased.ops` against NumPy."""

import array
import copy
import gc
import inspect
import itertools
import mmap
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given
from oracle import UFUNCS, evaluate
from support import assert_same, pick, random_array, rngs, values

import erased as er
from erased import ops
from erased._kernels.python.cache import PLANS, PlanCache
from erased.op_table import ALL, OPS

NUMPY_DTYPES = [name for name in ALL if name != "bfloat16"]
WITH_UFUNC = [
    op for op in OPS.values() if isinstance(getattr(np, UFUNCS.get(op.name, op.name), 0), np.ufunc)
]
CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "op", [op for op in WITH_UFUNC if op.name != "round"], ids=lambda op: op.name
)
def test_promotion_is_numpys(op):
    operands = [np.array([1, 2, 3]).astype(dtype) for dtype in NUMPY_DTYPES] + [
        2,
        2.0,
        2j,
        np.float32(2),
    ]
    on_bools = ("add", "multiply", "abs", "less", "divide", "is_inf")
    for xs in itertools.product(operands, repeat=op.arity):
        kinds = [np.asarray(x).dtype.kind for x in xs]
        try:
            with np.errstate(invalid="ignore", divide="ignore"):
                expected = np.asarray(getattr(np, UFUNCS.get(op.name, op.name))(*xs))
        except TypeError:
            expected = None
        if expected is None or ("c" in kinds and "complex64" not in op.dtypes):
            with pytest.raises(er.UnsupportedOpError):
                getattr(ops, op.name)(*xs)
        elif set(kinds) != {"b"} or op.name in on_bools or "int8" not in op.dtypes:
            got = getattr(ops, op.name)(*xs)
            assert type(got) is np.ndarray and got.dtype == expected.dtype, xs
            np.testing.assert_allclose(got, expected, 2e-3, 1e-6)


def test_python_integers():
    small = np.uint8([0, 200])
    assert (
        ops.less(small, -1).tolist() == [False] * 2
        and ops.less(small, 10**30).tolist() == [True] * 2
    )
    assert ops.less(np.int64([-1, 2**62 + 1]), np.uint64([2**63, 2**62])).tolist() == [True, False]
    assert ops.add(np.uint64([1]), 2**63).item() == 2**63 + 1
    assert ops.add(small, 55).tolist() == [55, 255]
    for bad in (256, -1, 10**30, 10**400):
        with pytest.raises(er.InvalidValueError):
            ops.add(small, bad)


def test_bfloat16_promotes_like_float16():
    x = np.ones(2, "bfloat16")
    others = [2.5, np.int8(1), np.int32(1), np.float16(1)]
    assert [ops.add(x, y).dtype.name for y in others] == [
        "bfloat16",
        "bfloat16",
        "float64",
        "float32",
    ]


def test_promotion_needs_no_temporary():
    layouts = er.Layout("i2", (999, 999)), er.Layout("f4", (999,)), er.Layout("f8", ())
    assert er.trace(ops.clamp, *layouts).compile(*layouts).scratch_bytes == 0


def diagonal_embedding(x):
    result = np.zeros((4, *x.shape), x.dtype)
    result[range(4), :, :, range(4)] = np.moveaxis(x, 2, 0)
    return result


def added_at(x):
    result = x.copy()
    np.add.at(result, (slice(None), [0, -1, 0]), 2)
    return result


def updated(x):
    result = x.copy()
    result[1:, 1:, :2] = x[:1, :2, :2]
    return result


INDEX = np.array([[[1, -1], [0, 2], [3, 3]]])
CASES = {
    "copy": (lambda x, **k: ops.copy(x, "F", **k), np.copy),
    "transpose": (lambda x, **k: ops.transpose(x, (1, -1, 0), **k), lambda x: x.transpose(1, 2, 0)),
    "reverse": (lambda x, **k: ops.reverse(x, (0, 2), **k), lambda x: x[::-1, :, ::-1]),
    "slice": (
        lambda x, **k: ops.slice(x, [1, 0, 1], [2, 3, 4], [1, 2, 2], **k),
        lambda x: x[1:, ::2, 1::2],
    ),
    "reshape": (lambda x, **k: ops.reshape(x, (4, -1), **k), lambda x: x.reshape(4, 6)),
    "reshape F": (
        lambda x, **k: ops.reshape(x, (4, 6), "F", **k),
        lambda x: x.reshape(4, 6, order="F"),
    ),
    "broadcast_to": (
        lambda x, **k: ops.broadcast_to(x, (2, 2, 3, 4), **k),
        lambda x: np.stack([x, x]),
    ),
    "broadcast_in_dim": (
        lambda x, **k: ops.broadcast_in_dim(x, (4, 3, 2, 2), (3, 1, 0), **k),
        lambda x: np.stack([x.T] * 2, 2),
    ),
    "pad": (
        lambda x, **k: ops.pad(x, 7, [1, 0, 2], [0, 1, 0], **k),
        lambda x: np.pad(x, [(1, 0), (0, 1), (2, 0)], constant_values=7),
    ),
    "pad_to_match": (
        lambda x, **k: ops.pad_to_match(x, np.ones((1, 5, 1)), 1, **k),
        lambda x: np.pad(x, [(0, 0), (0, 2), (0, 0)]),
    ),
    "concatenate": (
        lambda x, **k: ops.concatenate([x, CUBE], -1, **k),
        lambda x: np.concatenate([x, CUBE], -1),
    ),
    "stack": (lambda x, **k: ops.stack([x, x], 2, **k), lambda x: np.stack([x, x], 2)),
    "tril": (lambda x, **k: ops.tril(x, 1, **k), lambda x: np.tril(x, 1)),
    "triu": (lambda x, **k: ops.triu(x, -1, (2, 1), **k), lambda x: np.triu(x.mT, -1).mT),
    "extract_diag": (lambda x, **k: ops.extract_diag(x, 2, 0, **k), lambda x: x.diagonal(0, 2, 0)),
    "embed_diag": (lambda x, **k: ops.embed_diag(x, 2, 0, **k), diagonal_embedding),
    "reduce_sum": (
        lambda x, **k: ops.reduce_sum(x, (0, 2), True, **k),
        lambda x: x.sum((0, 2), keepdims=True),
    ),
    "reduce_sum narrow": (
        lambda x, **k: ops.reduce_sum(x, dtype="i2", **k),
        lambda x: x.sum(dtype="i2"),
    ),
    "reduce_prod": (lambda x, **k: ops.reduce_prod(x, 0, **k), lambda x: x.prod(0)),
    "reduce_sum_squares": (
        lambda x, **k: ops.reduce_sum_squares(x, 0, dtype="f8", **k),
        lambda x: (x.astype("f8") ** 2).sum(0),
    ),
    "reduce_min": (lambda x, **k: ops.reduce_min(x, **k), np.min),
    "reduce_any": (lambda x, **k: ops.reduce_any(x, 1, **k), lambda x: x.any(1)),
    "argmin": (lambda x, **k: ops.argmin(x, keepdims=True, **k), lambda x: x.argmin(keepdims=True)),
    "cumsum": (lambda x, **k: ops.cumsum(x, 1, True, **k), lambda x: x[:, ::-1].cumsum(1)[:, ::-1]),
    "cumprod": (lambda x, **k: ops.cumprod(x, 0, **k), lambda x: x.cumprod(0)),
    "cummax": (lambda x, **k: ops.cummax(x, None, **k), lambda x: np.maximum.accumulate(x.ravel())),
    "cummin": (
        lambda x, **k: ops.cummin(x, 1, True, **k),
        lambda x: np.minimum.accumulate(x[:, ::-1], 1)[:, ::-1],
    ),
    "take": (lambda x, **k: ops.take(x, [[0, -1]], 1, **k), lambda x: x.take([[0, -1]], 1)),
    "take nothing": (lambda x, **k: ops.take(x, [], **k), lambda x: x[:0]),
    "take_along_axis": (
        lambda x, **k: ops.take_along_axis(x, INDEX, 2, **k),
        lambda x: np.take_along_axis(x, INDEX, 2),
    ),
    "index_add": (lambda x, **k: ops.index_add(x, [0, -1, 0], 2, 1, **k), added_at),
    "dynamic_slice": (
        lambda x, **k: ops.dynamic_slice(x, [9, -1, 1], [1, 2, 2], **k),
        lambda x: x[1:, :2, 1:3],
    ),
    "dynamic_update_slice": (
        lambda x, **k: ops.dynamic_update_slice(x, x[:1, :2, :2], [1, 1, 0], **k),
        updated,
    ),
    "dynamic_truncate": (
        lambda x, **k: ops.dynamic_truncate(x, 2.5, -1, **k),
        lambda x: x[..., :3],
    ),
    "matmul": (lambda x, **k: ops.matmul(x[:, None], CUBE.mT, **k), lambda x: x[:, None] @ CUBE.mT),
    "matmul vector": (lambda x, **k: ops.matmul([1, 2, 3], x, **k), lambda x: [1, 2, 3] @ x),
    "shape_of": (lambda x, **k: ops.shape_of(x, -1, "u1", **k), lambda x: np.uint8(4)),
    "select": (lambda x, **k: ops.select(x, x, 0.5, **k), lambda x: np.where(x, x, 0.5)),
    "round": (lambda x, **k: ops.round(x, **k), np.round),
    "call": (lambda x, **k: ops.call("reduce_max", x, axes=1, **k), lambda x: x.max(1)),
}


def foreign_forms(x):
    record = np.zeros(x.shape, [("pad", "u1"), ("x", x.dtype)])
    record["x"] = x
    frozen = x.copy()
    frozen.flags.writeable = False
    return [x, np.asfortranarray(x), x.astype(x.dtype.newbyteorder()), record["x"], frozen]


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
@pytest.mark.parametrize(("ours", "theirs"), CASES.values(), ids=CASES)
def test_against_numpy(ours, theirs, dtype):
    x = np.abs(values(np.random.default_rng(0), CUBE.shape, dtype))
    expected = np.array(theirs(x))
    for form in foreign_forms(x):
        result = ours(form)
        assert_same(result, expected)
        assert result.flags.owndata and type(result) is np.ndarray
    for out in foreign_forms(np.zeros_like(expected))[1::2]:
        out = out.reshape(expected.shape)
        assert ours(x, out=out) is out
        assert_same(out, expected)
    if (expected.shape, expected.dtype) == (x.shape, x.dtype):
        assert_same(ours(x, out=x), expected)
    assert_same(
        er.trace(ours, x).run(np.abs(values(np.random.default_rng(0), CUBE.shape, dtype))), expected
    )


@given(rngs)
def test_out_may_overlap_an_input(rng):
    memory = random_array(rng, (300,), "i8", repeats=False)
    a, b, out = (
        memory[pick(rng, [0, 0, 1, 50]) :][:200][:: pick(rng, [1, 1, -1])] for _ in range(3)
    )
    expected = evaluate("subtract", a, b)
    assert_same(ops.subtract(a, b, out=out), expected)


def test_a_bad_out_is_left_alone():
    out = np.full(3, 7)
    for error, call in [
        (er.DTypeError, lambda: ops.divide(out, 2, out=out)),
        (er.ShapeError, lambda: ops.add(1, 2, out=out)),
        (er.IntegerDivisionError, lambda: ops.floor_divide(out, [1, 1, 0], out=out)),
        (er.InvalidValueError, lambda: ops.pow(out, [1, 1, -1], out=out)),
        (er.OutOfBoundsError, lambda: ops.index_add(np.ones(3, int), [0, -4], 1, out=out)),
        (er.OutOfBoundsError, lambda: ops.take([1, 2], [0, 1, 2], out=out)),
        (er.InvalidValueError, lambda: ops.convert([1, 2, np.nan], int, True, out=out)),
    ]:
        with pytest.raises(error):
            call()
        assert (out == 7).all()


def test_checked_conversion():
    assert ops.convert([-128.9, 127.9], "i1", checked=True).tolist() == [-128, 127]
    assert ops.convert([-(2.0**63), np.inf], "f4", checked=True).tolist() == [-(2.0**63), np.inf]
    for x, dtype in [
        (128.0, "i1"),
        (-1, "u8"),
        (2.0**63, "i8"),
        (1e39, "f4"),
        (np.nan, "f4"),
        (256, "u1"),
    ]:
        with pytest.raises(er.InvalidValueError):
            ops.convert([x], dtype, checked=True)


def test_creation():
    assert_same(ops.arange(10_000, "f4"), np.arange(10_000, dtype="f4"))
    assert_same(ops.iota((2, 5000, 3), "i2", 1), np.indices((2, 5000, 3), "i2")[1])
    assert_same(ops.constant([[1, 2], [3, 4]], "u1"), np.uint8([[1, 2], [3, 4]]))
    assert ops.constant(b"\x01\x02", "u2") == 513
    assert ops.reshape(CUBE, (4, 6), "F").flags.f_contiguous
    for error, value in [
        (er.InvalidValueError, 300),
        (er.InvalidValueError, [1.5]),
        (er.ShapeError, [[1], []]),
    ]:
        with pytest.raises(error):
            ops.constant(value, "u1")


def test_inputs_as_people_have_them(tmp_path):
    mapped = np.memmap(tmp_path / "data", "u1", "w+", shape=3)
    mapped[:] = [1, 2, 3]
    anonymous = mmap.mmap(-1, 3)
    anonymous.write(bytes([1, 2, 3]))
    for x in (
        [1, 2, 3],
        (1, 2, 3),
        range(1, 4),
        mapped,
        anonymous,
        b"\1\2\3",
        array.array("h", [1, 2, 3]),
    ):
        assert ops.reduce_sum(x) == 6
    dest = array.array("d", [0, 0])
    assert ops.add([1, 2], 0.5, out=dest) is dest and list(dest) == [1.5, 2.5]
    for bad in (np.ma.array([1.0]), [np.ma.array([1.0])], np.array([None]), None, "text", {1: 2}):
        with pytest.raises(er.DTypeError):
            ops.negate(bad)


def test_byte_swapped_records_and_text():
    for x in (np.array([(1, 2.5)], ">i2,>f4"), np.array(["ab", "c"], ">U2")):
        assert ops.copy(x).dtype.isnative and ops.copy(x).tolist() == x.tolist()


def test_the_cache_is_bounded_and_holds_no_array():
    x = np.ones(5)
    ops.negate(x, out=x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    for n in range(1500):
        ops.negate(np.ones(n))
    assert len(PLANS) <= 1024


@pytest.mark.parametrize("name", ops.__all__)
def test_every_op_has_a_signature_and_a_docstring(name):
    function = getattr(ops, name)
    assert function.__doc__ and {"out", "ctx"} <= set(inspect.signature(function).parameters)


def test_ops_behave_as_functions():
    assert pickle.loads(pickle.dumps(ops.add)) is copy.deepcopy(ops.add) is ops.add
    assert (ops.take.__name__, inspect.isfunction(ops.take)) == ("take", True)
    assert inspect.getfullargspec(ops.take).args == ["x", "indices", "axis"]
    assert list(inspect.signature(ops.take).parameters) == ["x", "indices", "axis", "out", "ctx"]
    assert_same(ops.take(indices=[1], x=CUBE), ops.take(CUBE, [1]))
    for arguments in [(CUBE,), (CUBE, [1], 0, None)]:
        with pytest.raises(TypeError, match="take"):
            ops.take(*arguments)


def test_keys_with_one_python_hash_are_both_kept():
    traces = []
    fused = er.fuse(lambda x, axes: traces.append(axes) or x.sum(axes), static="axes", strict=True)
    for axes in [(-1,), (-2,)] * 3:
        assert_same(fused(CUBE, axes), CUBE.sum(axes))
    assert len(traces) == 2


@pytest.mark.slow
def test_keys_with_one_digest_get_their_own_plans():
    """Among this many keys, some share their 30-bit digest."""
    cache, keys = PlanCache(10**6), np.random.default_rng(0).integers(1, 2**62, 300_000).tolist()

    def build(_, key):
        return key

    assert [cache.get(build, (), key) for key in keys] == keys
    assert len(cache) < len(keys)

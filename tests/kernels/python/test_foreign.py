"""Other libraries' arrays are read as they mean, or refused. embed/ has the real libraries."""

import array
import collections
import ctypes
import types

import numpy as np
import pytest
from support import assert_same

import erased as er
from erased import ops

FLAGS, DATA, DEVICE, BYTE_OFFSET = 24, 32, 40, 72  # within a DLManagedTensorVersioned
pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exporter:
    """A DLPack producer that may copy, and may change words of what it exports."""

    def __init__(self, array, copies="", device=1, words=()):
        self.array, self.copies, self.device, self.words = array, copies, device, dict(words)

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, copy=None, **options):
        if self.copies == "unless forbidden" and copy is False:
            raise BufferError("it needs a copy")
        copies = self.copies and not (self.copies == "if allowed" and copy is False)
        capsule = (self.array.copy() if copies else self.array).__dlpack__(**options)
        words = {DEVICE: self.device, FLAGS: 2 * (self.copies == "and says so"), **self.words}
        for offset, word in words.items():
            address = pointer_of(capsule, b"dltensor_versioned") + offset
            ctypes.c_uint64.from_address(address).value = word
        return capsule


X = np.arange(3.0)
WRITERS = [
    lambda dest: ops.add(X, 1, out=dest),
    lambda dest: er.CopyPlan(X).execute(dest, X + 1),
    lambda dest: er.zip_into("add", dest, X, np.ones(3)),
    lambda dest: er.fuse(lambda x: x + 1)(X, out=dest),
    lambda dest: er.fuse(lambda _, x: x + 1, inplace=True)(dest, X),
    lambda dest: er.FusedPlan([("add", 0, 1)], X, X, inplace=True)(dest, X + 1),
    lambda dest: er.CopyPlan(X).execute_uninit(er.Uninit(dest, er.Layout.of(X)), X + 1),
]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("copies", ["and says so", "unless forbidden"])
def test_a_copy_is_an_input_and_never_a_destination(write, copies):
    assert ops.reduce_sum(Exporter(X, copies)) == 3
    with pytest.raises(er.LayoutError, match="writable"):
        write(Exporter(np.zeros(3), copies))


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("options", [{"copies": "if allowed"}, {"device": 3}, {"device": 11}])
def test_memory_that_the_cpu_shares_is_written(write, options):
    dest = Exporter(np.zeros(3), **options)
    write(dest)
    assert dest.array.tolist() == [1, 2, 3]


class Raises:
    def __dlpack__(self, **_):
        raise KeyError("not today")

    def __dlpack_device__(self):
        return 1, 0


class RaisesAsArray:
    def __array__(self, *_, **__):
        raise ZeroDivisionError


def with_suboffsets():
    testbuffer = pytest.importorskip("_testbuffer")
    return testbuffer.ndarray([1, 2, 3, 4], shape=[2, 2], format="i", flags=testbuffer.ND_PIL)


def released():
    with memoryview(b"abc") as view:
        return view


@pytest.mark.parametrize(
    "make",
    [
        lambda: Exporter(X, words={DATA: 0}),
        lambda: Exporter(X, words={DATA: 0, BYTE_OFFSET: 8}),
        lambda: Exporter(X, words={0: 2}),
        lambda: Exporter(X, device=2),
        lambda: types.SimpleNamespace(__dlpack__=X.__dlpack__),
        lambda: (ctypes.c_void_p * 2)(),
        Raises,
        with_suboffsets,
        released,
    ],
)
def test_what_cannot_be_read_is_a_dtype_error(make):
    for use in [
        ops.copy,
        er.CopyPlan,
        er.CopyPlan(X),
        er.Layout.of,
        er.fuse(lambda x: x + 1, strict=True),
        lambda x: er.trace(lambda x: x, x),
        lambda x: er.trace(lambda y: y + x, X),
        lambda x: ops.copy([[x]]),
        lambda x: ops.copy(X, out=x),
    ]:
        with pytest.raises(er.DTypeError):
            use(make())


def test_an_array_like_that_raises():
    for x in (RaisesAsArray(), [RaisesAsArray()]):
        with pytest.raises(er.DTypeError, match="cannot be read"):
            ops.copy(x)


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return np.asarray(getattr(ufunc, method)(*map(np.asarray, inputs), **options)).view(Metres)


class Modular(np.ndarray):
    def __mul__(self, other):
        return np.multiply(self, other) % 5


class FromOne(np.ndarray):
    def __getitem__(self, index):
        return np.asarray(self)[index - 1]


class Wraps(np.ndarray):
    def __array_wrap__(self, array, *_):
        return np.asarray(array) % 5


class Indexable:
    def __init__(self, entry):
        self.entry = entry

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return [self.entry][index]


class Wrapped:
    units, __array_ufunc__ = "m", Metres.__array_ufunc__

    def __array__(self, *_, **__):
        return X


class GivesMasked:
    def __array__(self, *_, **__):
        return np.ma.array(X, mask=[0, 1, 0])


SQUARE = np.array([[1.0, 2], [3, 4]])
MASKED = np.ma.array(X, mask=[0, 1, 0])


@pytest.mark.parametrize("x", [MASKED, X.view(Metres), X.view(Modular), Wrapped(), GivesMasked()])
def test_a_mask_or_a_unit_is_never_dropped(x):
    for form in (x, [x], [[x]], (collections.deque([x]),), Indexable(x)):
        for use in [
            ops.negate,
            lambda x: ops.concatenate([x, x], 0),
            lambda x: er.fuse(lambda y: np.maximum(y, x), strict=True)(X),
            lambda x: er.trace(abs, x),
        ]:
            with pytest.raises(er.DTypeError, match="would be lost"):
                use(form)
    with pytest.raises(er.ErasedError):
        ops.constant([x], "f8")
    with pytest.raises(er.DTypeError):
        ops.negate(X, out=x)


def test_a_masked_constant():
    for make in [
        lambda: ops.constant(MASKED, "f8"),
        lambda: ops.negate([[1.0, np.ma.masked]]),
        lambda: er.FusedPlan([("constant", np.ma.array(1.0, mask=True))]),
    ]:
        with pytest.raises(er.DTypeError, match="mask"):
            make()


def test_a_list_that_holds_itself():
    nest = []
    nest += [nest, nest]
    with pytest.raises(er.ShapeError, match="nests"):
        ops.negate(nest)


@pytest.mark.parametrize("kind", [np.matrix, Metres, Modular, FromOne, Wraps, np.ma.MaskedArray])
def test_a_fused_function_keeps_a_subclasss_meaning(kind):
    def function(nest):
        return (nest["m"] * nest["m"])[1]

    fused, m = er.fuse(function), SQUARE.view(kind)
    assert_same(fused({"m": SQUARE}), function({"m": SQUARE}))
    got, expected = fused({"m": m}), function({"m": m})
    assert type(got) is type(expected) and got.tolist() == expected.tolist()
    with pytest.raises(er.DTypeError, match="would be lost"):
        er.trace(abs, m)


@pytest.mark.parametrize("kind", [np.matrix, Metres, Modular, np.ma.MaskedArray])
def test_a_trace_captures_no_array_with_its_own_arithmetic(kind):
    m = SQUARE.view(kind)
    for function in (lambda x: x * m, lambda x: np.concatenate([x, m])):
        with pytest.raises(er.DTypeError, match="would be lost"):
            er.fuse(function, strict=True)(SQUARE)
        got, expected = er.fuse(function)(SQUARE), function(SQUARE)
        assert type(got) is type(expected) and got.tolist() == expected.tolist()


def test_what_a_trace_may_capture():
    m, indexed = SQUARE.view(np.matrix), SQUARE.view(FromOne)
    assert_same(
        er.fuse(lambda x: ops.matmul(x, m) + indexed, strict=True)(SQUARE), SQUARE @ SQUARE + SQUARE
    )


def test_the_other_arguments_and_results_of_a_plain_call():
    m = SQUARE.copy().view(np.matrix)
    step = er.fuse(lambda m, x: (m + 1, None, m.T, x * 2), inplace=True)
    new, _, old, doubled = step(m, array.array("d", [1, 2]))
    assert new is m and (m.tolist(), old.tolist()) == ([[2, 3], [4, 5]], [[1, 3], [2, 4]])
    assert doubled == array.array("d", [1, 2, 1, 2])  # what `* 2` means to it


def test_a_matrix():
    m, out = SQUARE.copy().view(np.matrix), np.zeros((2, 2))
    assert er.fuse(lambda m: m * m)(m, out=out) is out and out.tolist() == [[7, 10], [15, 22]]
    assert ops.multiply(m, m).tolist() == np.multiply(m, m).tolist() == [[1, 4], [9, 16]]
    assert er.fuse(lambda s, m: m.T * m * s, inplace={0: 1})(2, m) is m
    assert m.tolist() == [[20, 28], [28, 40]]


class Labelled(np.ndarray):
    def __array_finalize__(self, _):
        self.label = "x"


@pytest.mark.parametrize("kind", [np.memmap, np.recarray, Labelled])
def test_subclasses_that_only_hold_memory(kind):
    x, traces = X.view(kind), []
    fused = er.fuse(lambda y: traces.append(1) or y * x, strict=True)
    assert fused(x).tolist() == fused(x).tolist() == [0, 1, 4] and len(traces) == 1
    for write in WRITERS:
        dest = np.zeros(3).view(kind)
        write(dest)
        assert dest.tolist() == [1, 2, 3]

"""Traced code at NumPy's edges: its integer types, its scalars, and which results are views."""

import itertools
import operator
import re

import numpy as np
import pytest
from support import assert_same, lambda_of, run_python

import erased as er
from erased import ops
from erased.op_table import ALL, INTEGER


def listed(text):
    return [entry.strip() for line in text.strip().splitlines() for entry in line.split(";")]


def function_of(parameters, text):
    return lambda_of(parameters, text, ops=ops, er=er)


WITH_AN_INTEGER = listed("""
np.roll(x, k(1)); np.roll(x, k(3), k(1)); np.roll(x, np.array([k(1), k(100)]), (k(0), k(1)))
np.roll(x, (k(100), k(100), k(100)), 1); np.split(x, k(3), k(1))[2]
np.split(x, [k(1), k(99)], 1)[2]
x.var(k(1), ddof=k(1)); x.std(ddof=np.array(k(2))); np.tensordot(x, x.T, k(1)); np.tril(x, k(1))
np.triu(x, k(100)); np.pad(x, k(100)); np.pad(x, [(k(1), k(0)), (k(127), k(127))]); x[k(1)]
x[:, k(100):]; x[:, ::k(127)]; x[k(1), [k(127)]]; x.reshape(k(100), k(6)); x.reshape(k(100), -1)
x.sum(k(1)); x.mean((k(1),)); x.argmax(k(1)); x.cumsum(k(1)); x.take(k(127), k(1))
x.swapaxes(k(0), k(1)); np.moveaxis(x, k(0), k(1)); np.expand_dims(x, k(2)); x[:1].squeeze(k(0))
np.flip(x, k(1)); x.transpose(k(1), k(0)); np.stack([x, x], k(2)); np.concatenate([x, x], k(1))
np.broadcast_to(x[:, :1], (k(100), k(2), k(100))); np.zeros_like(x, shape=(k(100), k(100)))
ops.slice(x, [k(0), k(1)], [k(2), k(127)], [k(1), k(100)]); ops.iota((k(100), k(100)), "i4", k(1))
ops.pad(x, 0, [k(0), k(127)], [k(0), k(127)], [k(0), k(127)])
ops.dynamic_slice(x, [0, 299], [k(1), k(99)])
ops.embed_diag(x, k(0), k(2)); ops.extract_diag(x, k(0), k(1)); ops.shape_of(x, k(1))
ops.dynamic_truncate(x, k(127), k(1)); ops.broadcast_in_dim(x, [k(2), k(100), 300], [k(0), k(2)])
ops.dot_general(x, x, (k(1), k(1))); ops.pad_to_match(x[:, :9], x, k(1))
ops.index_add(x, [299], 1, k(1))
""")


@pytest.mark.parametrize("text", WITH_AN_INTEGER)
def test_a_numpy_integer_is_an_integer(text):
    function, x = function_of("x, k", text), np.arange(600.0).reshape(2, 300)
    expected = function(x, int)
    for name in INTEGER:
        kind = np.dtype(name).type
        got = er.fuse(function, strict=True)(x, kind)
        np.testing.assert_allclose(got, expected, 1e-14, strict=True, err_msg=name)


def test_numpy_integers_in_programs():
    k, x = np.uint8, np.ones(3)
    chain = [er.Instruction("negate", [n]) for n in range(300)]
    assert "%300 = negate(%299)" in str(er.Program(k(1), chain, [300]))
    assert er.FusedPlan([("negate", k(0))], x, inplace={k(0): k(0)})(x) is x and x.sum() == -3


VIEWS = listed("""
t[...]; t.reshape(t.shape); t.reshape(-1); t.ravel(); t.T; np.transpose(t); t.squeeze(); t.real
np.real(t); np.expand_dims(t, 0); np.expand_dims(t, ()); np.flip(t); np.moveaxis(t, [], []); t[None]
t.astype(t.dtype, copy=False); t.conj(); t[()]; np.split(t.ravel(), 1)[0]; np.round(t); t.round()
""")
COPIES = listed("""
np.roll(t, (), ()); np.roll(t, 0); t.copy(); np.copy(t); t.flatten(); t.astype(t.dtype); +t; t ** 1
t.astype("f4"); np.astype(t, "f4", copy=False); np.conj(t); np.clip(t, None, None); t.clip(0, 9)
t.sum(()); t.max(()); t.mean(()); np.where(True, t, t); np.concatenate([t], None); np.stack([t])
np.zeros_like(t); np.full_like(t, t); t.take(0); t.cumsum(); np.dot(t, 1); np.tensordot(t, 1, 0)
t.sum().astype("f4"); t.sum().copy(); t.sum().real; t.sum().T; t.sum().reshape(())
t.sum().reshape(1)
t.sum().squeeze(); t.sum()[...]; t.sum()[None]; t.sum().conj(); t.sum().ravel(); np.copy(t.sum())
""")


@pytest.mark.parametrize("text", VIEWS + COPIES)
def test_a_write_reaches_just_what_it_does_in_numpy(text):
    derive = function_of("t", text)

    def function(x, target, read):
        t = x.copy()
        names = {"source": t, "result": derive(t)}
        written = names[target]
        written += 1
        return names[read]

    fused, strict, names = er.fuse(function), er.fuse(function, strict=True), ("source", "result")
    for x, target, read in itertools.product(
        [np.arange(6).reshape(2, 3), np.array(2.0), np.float64(2), np.int32(2)], names, names
    ):
        if "(), ()" in text and not x.ndim:  # NumPy refuses it
            continue
        expected = function(x, target, read)
        assert_same(fused(x, target, read), expected)
        try:
            assert_same(strict(x, target, read), expected)
        except er.ProgramError:
            assert text in VIEWS and isinstance(x, np.ndarray) and target != read


def test_a_scalar_argument_is_not_an_array():
    fused = er.fuse(lambda s: s * isinstance(s, np.ndarray))
    assert [fused(np.float32(2)), fused(np.array(2, "f4")), fused(np.float32(2))] == [0, 2, 0]


@pytest.mark.parametrize("axis", [0, -1, np.int8(-1), 1, -2, (0,)])
@pytest.mark.parametrize(
    "text",
    listed("""
    z.sum(a); z.prod(a, keepdims=True); z.max(a); z.min(a); z.all(a); z.any(a); z.argmax(a)
    z.argmin(a, keepdims=True); z.cumsum(a); z.cumprod(a); z.squeeze(a); z.take([0], a); z.var(a)
    np.add.reduce(z, a); np.flip(z, a); z.mean(a)
    """),
)
def test_axes_of_a_0_d_value(text, axis):
    function, z = function_of("z, a", text), np.array(3.0)
    fused, strict = er.fuse(function), er.fuse(function, static="a", strict=True)
    try:
        expected = function(z, axis)
    except (np.exceptions.AxisError, TypeError) as error:
        with pytest.raises(er.ShapeError):
            strict(z, axis)
        with pytest.raises(type(error), match=re.escape(str(error))):
            fused(z, axis)
    else:
        assert_same(fused(z, axis), expected)
        assert_same(strict(z, axis), expected)


@pytest.mark.parametrize("dtype", [name for name in ALL if name != "bfloat16"])
@pytest.mark.parametrize("name", ["pow", "add", "mul", "truediv", "floordiv", "and_", "lshift"])
def test_operators_on_python_numbers_give_numpys_dtype(name, dtype):
    apply, ones = getattr(operator, name), np.ones(2, dtype)
    fused = er.fuse(lambda x, y, left: apply(y, x) if left else apply(x, y), static="y")
    for x, y, left in itertools.product(
        [ones, ones[0]], [2, 3, 1, 2.0, 0.5, -1.0, 1j], [True, False]
    ):
        try:
            expected = apply(y, x) if left else apply(x, y)
        except TypeError:
            continue
        if type(expected) is complex:  # Python's own, which takes a float64 for a float
            continue
        got = fused(x, y, left)
        assert got.dtype == expected.dtype, (x, y, left)
        np.testing.assert_allclose(got, expected, 2 * np.finfo(np.result_type(got, 0.5)).eps)


def test_a_ufunc_is_not_known_by_its_name():
    def divide(a, b):
        return a - b

    class Impostor:
        __name__ = "divide"

        def __call__(self, a, b):
            return a.__array_ufunc__(self, "__call__", a, b)

    for ufunc in (Impostor(), np.frompyfunc(divide, 2, 1)):
        with pytest.raises(er.ProgramError, match="ufunc divide"):
            er.fuse(lambda x, ufunc: ufunc(x, x), strict=True)(np.ones(2), ufunc)


def test_numpys_functions_under_a_profiler():
    code = """
    from unittest import mock
    for name in ("matmul", "add", "exp"):
        setattr(np, name, mock.Mock(wraps=getattr(np, name), types=np.matmul.types))
    x = np.ones((30, 30))
    fused = er.fuse(lambda x: np.add(x @ x, np.exp(x - 1)), strict=True)
    print(er.ops.matmul(x, x).max(), fused(x).max())
    """
    assert run_python(code) == "30.0 31.0"

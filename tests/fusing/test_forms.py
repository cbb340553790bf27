"""Every rule, with a number, a list or an odd dtype in each place: NumPy's result, or a refusal."""

import ast
import copy
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import lambda_of
from test_functions import FOR_ALL_DTYPES, FOR_FLOATS, cases, operands

import erased as er
from erased.tracing.stand_ins import FUNCTIONS

MORE = """
np.concatenate([v, w], axis=None); np.concat([v, w]); np.stack([v, w], 1); np.roll(v, 2, 0)
np.tril(m, 1); np.triu(m, 1); np.take(v, i, 0); np.take_along_axis(v, i, 0); np.astype(v, "f4")
(np.copyto(y := v + 0, w), y)[1]; np.where(v > 0, v, w); np.clip(v, w, w + 1); np.around(v, 1)
np.sinc(v); np.angle(v); np.sum(m, 0, initial=1); np.prod(v, 0); np.all(m, 0); np.any(m, 0)
np.max(m, 0, initial=1); np.min(m, 0); np.amax(m); np.amin(m); np.argmax(m, 0); np.argmin(m, 0)
np.mean(m, 0); np.var(m, 0, ddof=1); np.std(v, ddof=0); np.cumsum(m, 0); np.cumprod(v, 0)
np.nanvar(v * 1e25, ddof=1); np.nanvar(v); np.nanmean(v); np.nansum(v); np.nanstd(n, 0, ddof=4)
np.dot(m, v); np.tensordot(m, v, 1); np.einsum("ij,j", m, v); np.einsum("ij->ji", m) * 2
np.linalg.cross(v[:3], w[:3]); np.full_like(v, 2); np.zeros_like(v); np.ones_like(v)
np.empty_like(v).shape; np.reshape(m, 25); np.ravel(m); np.transpose(m); np.permute_dims(m, (1, 0))
np.swapaxes(m, 0, 1); np.matrix_transpose(m); np.linalg.matrix_transpose(m); np.moveaxis(x, 0, 1)
np.squeeze(m[:1], 0); np.expand_dims(v, 0); np.atleast_1d(v); np.broadcast_to(v, (2, 5))
np.flip(m, 0); np.split(x, 2); np.copy(m); np.shape(m); np.ndim(m); np.size(m, 0); np.real(v)
np.imag(v); np.iscomplexobj(v); np.isrealobj(v); v.astype(np.result_type(v, w))
(np.putmask(y := v + 0, v > 0, w), y)[1]; (np.place(y := v + 0, v > 0, 1), y)[1]
np.add(v, w); np.true_divide(v, w); np.maximum(v, w); np.power(abs(v), 2); np.less(v, w); np.exp(v)
np.heaviside(v, w); np.float_power(abs(v), w); np.logical_and(v, w); np.add.accumulate(v, 0)
np.sort(m, 0); np.argsort(m, 0, "stable"); np.median(m, 0); np.nanmedian(n, 0)
np.quantile(m, 0.3, 1)
np.nanquantile(n, [0.5, 1.0], 0); np.percentile(v, 40); np.nanpercentile(v, 75, keepdims=True)
np.convolve(v, w[:3], "same"); np.correlate(v, w[:2], "full")
np.multiply.outer(v, w); np.matmul(m, v); np.ldexp(v, 2); np.logaddexp2(v, w); np.nextafter(v, w)
"""
CALLS = [text for text, _ in cases(FOR_ALL_DTYPES + FOR_FLOATS.lstrip() + MORE.lstrip(), None)]
VALUES = ["2.5", "2", "300", "-1", "True", "np.nan", "1j", "[1, 0, 2, 0, 1]", "[0.5]", "[2]"]
DTYPES = ["int", "bool", "'u1'", "'f2'", "float", "'c8'"]


def forms(text):
    """The call with one argument, or one entry of a list, replaced; or with a dtype."""
    tree = ast.parse(text, mode="eval")
    yield text
    for n, node in enumerate(ast.walk(tree)):
        places = [
            (name, k)
            for name in ("args", "keywords", "elts")
            for k in range(len(getattr(node, name, ())))
        ]
        for (name, k), value in [(place, value) for place in places for value in VALUES]:
            if isinstance(node, ast.Call | ast.List):
                entries = getattr(list(ast.walk(changed := copy.deepcopy(tree)))[n], name)
                new = ast.parse(value, mode="eval").body
                entries[k] = ast.keyword(entries[k].arg, new) if name == "keywords" else new
                yield ast.unparse(changed)
    for dtype in DTYPES if isinstance(tree.body, ast.Call) and "dtype=" not in text else ():
        yield f"{text[:-1]}, dtype={dtype})".replace("(, ", "(")


def check(text, dtype):
    function = lambda_of("x, m, v, w, i, n", text)
    outcomes = []
    for run in (function, er.fuse(function, strict=True), er.fuse(function)):
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.append(run(*operands(dtype)))
        except Exception as error:
            outcomes.append(error)
    expected, strict, fused = outcomes
    if isinstance(expected, Exception):
        assert isinstance(strict, Exception) and type(fused) is type(expected), (
            text,
            dtype,
            strict,
        )
        return
    assert_agrees(fused, expected, (text, dtype))
    is_saturated = re.search(
        r"'u1'|\bn\b.*=int|_like.*nan", text
    )  # where NumPy's cast is undefined
    if not isinstance(strict, er.ErasedError) and not is_saturated:
        assert_agrees(strict, expected, (text, dtype, "strict"))


def assert_agrees(found, expected, case):
    assert not isinstance(found, Exception), (case, found)
    if isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_agrees(*pair, case)
        return
    expected = np.asarray(expected)
    epsilon = np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    tolerance = epsilon and max(16 * epsilon, 1e-5)
    np.testing.assert_allclose(
        found, expected, tolerance, tolerance, err_msg=str(case), strict=True
    )


@pytest.mark.usefixtures("checked")
@pytest.mark.parametrize(
    "text",
    ["np.concatenate([v, 2.5], axis=None)", "np.clip(2.5, v, v + 1)", "np.nanvar(v * 1e25, ddof=1)",
     "np.einsum('ij->ji', m) * 2", "np.einsum('ii->i', m) * 2", "np.pad(v, 1, constant_values=2)"],
)  # fmt: skip
def test_a_rare_form_is_in_one_plan(text):
    function, arguments = lambda_of("x, m, v, w, i, n", text), operands("f4")
    with warnings.catch_warnings(action="ignore"):
        assert_agrees(er.fuse(function, strict=True)(*arguments), function(*arguments), text)


@pytest.mark.parametrize(("fill", "error"), [(np.nan, ValueError), (300, OverflowError)])
def test_a_pad_refuses_what_numpys_does(fill, error):
    with pytest.raises(error):
        er.trace(lambda x: np.pad(x, 1, constant_values=fill), np.int8([5]))


def test_every_rule_has_a_call():
    assert not [name for name in FUNCTIONS if not any(f"np.{name}(" in text for text in CALLS)]


@pytest.mark.usefixtures("checked")
@settings(max_examples=settings().max_examples * 10)
@given(st.sampled_from(CALLS), st.sampled_from(["f4", "i1"]), st.data())
def test_a_drawn_form(text, dtype, data):
    check(data.draw(st.sampled_from(list(forms(text)))), dtype)

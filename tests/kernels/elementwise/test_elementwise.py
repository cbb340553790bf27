"""Every exact op on every dtype. test_accuracy.py has those that round."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracle import edge_values, evaluate
from support import assert_same

import erased as er
from erased.op_table import ALL, COMPLEX, FLOAT, HALF, INTEGER, OPS

ROUNDED = {(op, dtype) for op in ("abs", "sign", "divide") for dtype in COMPLEX}
CASES = [
    (op.name, dtype)
    for op in OPS.values()
    for dtype in op.dtypes
    if (op.exact or dtype in INTEGER) and (op.name, dtype) not in ROUNDED
]


def apply(op, *xs):
    return er.FusedPlan([(op, *range(len(xs)))], *xs)(*xs)


def convert(x, dtype):
    return er.FusedPlan([("convert", 0, dtype)], x)(x)


def valid(op, xs):
    if OPS[op].guard and xs[1].dtype.name in INTEGER:
        xs[1] = np.where(xs[1] < 0 if op == "pow" else xs[1] == 0, 5, xs[1]).astype(xs[1].dtype)
    if op == "select":
        xs[0] = xs[0] != 0
    return xs


@pytest.mark.parametrize(("op", "dtype"), CASES)
def test_edge_values(op, dtype):
    edges = edge_values(dtype)
    xs = valid(op, [x.ravel() for x in np.meshgrid(*[edges] * OPS[op].arity)])
    assert_same(apply(op, *xs), evaluate(op, *xs))
    if len(xs) == 2:
        a, b = valid(op, [np.tile(edges, 40), edges])
        for scalar in b[:: 1 + len(b) // 12]:
            assert_same(apply(op, a, scalar), evaluate(op, a, np.asarray(scalar)))
        a, b = valid(op, [edges, np.tile(edges, 40)])
        for scalar in a[:: 1 + len(a) // 12]:
            assert_same(apply(op, scalar, b), evaluate(op, np.asarray(scalar), b))


@pytest.mark.parametrize(("op", "dtype"), [case for case in CASES if case[1] != "bool"])
def test_random_values(op, dtype):
    rng, count = np.random.default_rng(0), 2003
    xs = [
        rng.integers(0, 256, count * np.dtype(dtype).itemsize, "u1").view(dtype)
        for _ in range(OPS[op].arity)
    ]
    if dtype in FLOAT:
        with np.errstate(over="ignore"):
            for x in xs:
                x[:1500] = rng.normal(size=1500) * 2.0 ** rng.integers(-14, 15, 1500)
    with np.errstate(invalid="ignore"):
        xs = valid(op, xs)
    assert_same(apply(op, *xs), evaluate(op, *xs))


def nearest(number, dtype):
    """An exact number, rounded once to a float dtype."""
    digits, lowest, highest = {
        "float16": (11, -24, 16),
        "bfloat16": (8, -133, 128),
        "float32": (24, -149, 128),
        "float64": (53, -1074, 1024),
    }[dtype]
    if not number or not math.isfinite(number):
        return float(number)
    step = Fraction(2) ** max(math.frexp(number)[1] - digits, lowest)
    rounded = abs(round(Fraction(number) / step) * step)
    return math.copysign(math.inf if rounded >= 2**highest else rounded, number)


def converted(number, dtype):
    if dtype == "bool":
        return number != 0
    if dtype in COMPLEX:
        part = "float32" if dtype == "complex64" else "float64"
        return complex(nearest(number.real, part), nearest(number.imag, part))
    if dtype in FLOAT:
        return nearest(number.real, dtype)
    info = np.iinfo(dtype)
    if isinstance(number, int):
        return (number - info.min) % 2**info.bits + info.min
    return 0 if math.isnan(number.real) else int(max(min(number.real, info.max), info.min))


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize("source", ALL)
def test_convert(source, target):
    x = edge_values(source)
    if source in (
        "float64",
        "int32",
        "int64",
        "uint64",
    ):  # just past a tie: two roundings would err
        ties = {"float64": [1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40], "int32": [2**30 + 2**22 + 1]}
        x = np.append(x, np.array(ties.get(source, [2**62 + 2**54 + 1, 2**62 + 2**38 + 1]), source))
    numbers = (x.astype("f8") if source in HALF else x).tolist()
    expected = np.array([converted(number, target) for number in numbers], target)
    assert_same(convert(np.tile(x, 9), target), np.tile(expected, 9))


@pytest.mark.parametrize("dtype", HALF)
def test_every_half_value_and_every_tie(dtype):
    halves = np.arange(2**16, dtype="u2").view(dtype)
    with np.errstate(all="ignore"):
        assert_same(convert(halves, "f4"), halves.astype("f4"))
        wide = halves.astype("f4")
        ties = wide[:-1] / 2 + wide[1:] / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        assert_same(convert(x, dtype), x.astype(dtype))


@pytest.mark.parametrize("op", [op.name for op in OPS.values() if "bool" in op.dtypes])
def test_any_nonzero_byte_is_true(op):
    xs = list(np.random.default_rng(0).choice([0, 1, 2, 128], (OPS[op].arity, 99)).astype("u1"))
    assert_same(apply(op, *[x.view(bool) for x in xs]), evaluate(op, *[x != 0 for x in xs]))


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_other_dtypes_are_refused(op):
    assert op.dtypes
    for dtype in set(ALL) - set(op.dtypes):
        with pytest.raises(er.UnsupportedOpError, match=f"{op.name} is not defined for {dtype}"):
            apply(op.name, *[np.ones(2, dtype)] * op.arity)


@pytest.mark.parametrize("op", [op.name for op in OPS.values() if op.guard == "divisor"])
@pytest.mark.parametrize("dtype", INTEGER)
def test_one_divisor_for_all(op, dtype):
    rng, bits = np.random.default_rng(0), 8 * np.dtype(dtype).itemsize
    near_powers = [sign * (2**n + d) for n in range(bits) for d in (-1, 0, 1) for sign in (1, -1)]
    special = np.array([n % 2**bits for n in [*near_powers, *range(-128, 128)]], "u8")
    numbers = np.r_[special, rng.integers(2**bits, size=300, dtype="u8")].astype(dtype)
    plan = er.FusedPlan([(op, 0, 1)], er.Layout(dtype, (3 * len(numbers),)), numbers[0])
    assert "right" in plan.explain()
    for divisor in np.unique(numbers[numbers != 0]):
        multiples = numbers * divisor
        x = np.r_[numbers, multiples, multiples - 1]
        assert_same(plan(x, divisor), evaluate(op, x, np.full_like(x, divisor)))


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_division_on_both_sides_of_what_a_double_holds(dtype):
    edges = [
        (1 << bits) + step for bits in (2, 25, 26, 49, 50, 51, 52, 53, 62) for step in (-1, 0, 1)
    ]
    edges = np.array([1, *edges] + [-n for n in [1, *edges]] * (dtype == "i8"), dtype)
    a, b = (x.ravel() for x in np.meshgrid(edges, edges))
    assert_same(er.ops.floor_divide(a, b), a // b)
    assert_same(er.ops.mod(a, b), a % b)
    assert_same(er.ops.fmod(a, b), np.fmod(a, b))
    assert_same(er.ops.trunc_divide(a, b), (a - np.fmod(a, b)) // b)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"])
def test_small_and_large_integer_exponents(dtype):
    a, b = (x.ravel().astype(dtype) for x in np.meshgrid(range(-9, 100), range(70)))
    assert_same(er.ops.pow(a, b), a**b)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("bits", [20, 46, 47, 48, 49, 62])
def test_dividing_large_multiples_by_a_scalar(dtype, bits):
    rng, signs = np.random.default_rng(bits), [1, -1][: 1 + (dtype == "i8")]
    for size in [1, 2, 3, 7, 49, 10**6 + 3, 2**31 - 1, 2**47 - 1, 2**53 + 1]:
        multiples = np.r_[2**bits - 2, rng.integers(2**bits - 1, size=300)] // size * size
        near = np.concatenate([multiples, multiples + 1, abs(multiples - 1)])
        a = np.concatenate([near * sign for sign in signs]).astype(dtype)
        for b in [np.dtype(dtype).type(size * sign) for sign in signs]:
            assert_same(er.ops.floor_divide(a, b), a // b)
            assert_same(er.ops.fmod(a, b), np.fmod(a, b))

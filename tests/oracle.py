"""What each exact element-wise op should give, from NumPy and Python integers."""

import numpy as np

from erased.op_table import HALF, INTEGER

UFUNCS = {
    "negate": "negative",
    "round": "rint",
    "is_nan": "isnan",
    "is_finite": "isfinite",
    "is_inf": "isinf",
    "shift_left": "left_shift",
    "shift_right": "right_shift",
    "select": "where",
}


def truncated_quotient(a, b):
    if a.dtype.kind == "f":
        return np.trunc(a / b)
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0))).astype(a.dtype)


def extreme(a, b, beats):
    return np.where((b != b) | beats(b, a), b, a)


def joined(re, im):
    z = np.empty(np.broadcast(re, im).shape, np.result_type(re, 1j))
    z.real, z.imag = re, im
    return z


def product(a, b):
    """NumPy's own complex product may fuse its multiplies."""
    if a.dtype.kind != "c":
        return a * b
    return joined(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


SPECIAL = {
    "trunc_divide": truncated_quotient,
    "divide": lambda a, b: truncated_quotient(a, b) if a.dtype.name in INTEGER else a / b,
    "maximum": lambda a, b: extreme(a, b, np.greater),
    "minimum": lambda a, b: extreme(a, b, np.less),
    "fmax": lambda a, b: np.where((a != a) | (b > a), b, a),  # NumPy's ties depend on the CPU
    "fmin": lambda a, b: np.where((a != a) | (b < a), b, a),
    "clamp": lambda x, low, high: extreme(extreme(x, low, np.greater), high, np.less),
    "complex": joined,
    "multiply": product,
    "conj": lambda x: np.conj(x) if x.dtype.kind == "c" else x,
}


def evaluate(op, *operands):
    dtype = operands[-1].dtype
    function = SPECIAL.get(op) or getattr(np, UFUNCS.get(op, op))
    with np.errstate(all="ignore"):
        if dtype.name not in HALF:
            return np.asarray(function(*operands))
        result = np.asarray(function(*(x if x.dtype == bool else x.astype("f4") for x in operands)))
        return result if result.dtype == bool else result.astype(dtype)


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.name in INTEGER:
        info = np.iinfo(dtype)
        near = [0, 1, -1, 2, -2, 3, 7, -7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 100, -100]
        ends = [info.min, info.min + 1, info.max - 1, info.max, info.max // 2, info.max // 3]
        return np.array([n for n in near + ends if info.min <= n <= info.max], dtype)
    if dtype.kind == "c":
        parts = np.array([0, -0.0, 1, -2.5, 0.1, np.inf, -np.inf, np.nan], dtype.char.lower())
        return joined(parts[:, None], parts).ravel()
    sizes = [
        0,
        5e-324,
        1e-310,
        1e-45,
        1e-40,
        6e-8,
        0.1,
        0.3,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        7,
        255.5,
        65504,
        2**23 + 1,
        2**31,
        2**52 + 1,
        2**63,
        2**64,
        1e30,
        3e38,
        1.7e308,
        np.inf,
        np.nan,
    ]
    with np.errstate(over="ignore"):
        return np.array([sign * size for size in map(float, sizes) for sign in (1, -1)]).astype(
            dtype
        )

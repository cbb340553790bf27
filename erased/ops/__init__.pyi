# Written by tools/write_tables.py.
# fmt: off
from collections.abc import Sequence
from typing import Any

from erased.checks import Axes
from erased.dtypes import Array
from erased.ops.definition import Context
from erased.ops.definition import call as call

def abs(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The magnitude of `x`, real for complex `x`."""
def add(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a + b`; integers wrap."""
def arange(n: int, dtype: Any = "int64", *, out: Any = None, ctx: Context = None) -> Array:
    """0, 1, ..., n - 1. Raises `ShapeError` unless `n` is an integer."""
def arccos(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse cosine, from 0 to pi."""
def arccosh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse hyperbolic cosine."""
def arcsin(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse sine, from -pi/2 to pi/2."""
def arcsinh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse hyperbolic sine."""
def arctan(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse tangent, from -pi/2 to pi/2."""
def arctanh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The inverse hyperbolic tangent."""
def argmax(x: Any, axis: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The first position of the greatest along `axis`, or in C order over all. NaN wins. Raises
    `ShapeError` for an axis out of range, or over nothing."""
def argmin(x: Any, axis: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The first position of the least along `axis`, or in C order over all. NaN wins. Raises
    `ShapeError` for an axis out of range, or over nothing."""
def argsort(x: Any, axis: int | None = -1, descending: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The int64 indices that sort `x` along `axis`. Ties keep their order, in either direction. An
    `axis` of None flattens. Raises `UnsupportedOpError` for complex numbers."""
def atan2(y: Any, x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The angle of the point `(x, y)`."""
def bitwise_and(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a & b`."""
def bitwise_not(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`~x`."""
def bitwise_or(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a | b`."""
def bitwise_xor(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a ^ b`."""
def broadcast_in_dim(x: Any, shape: Axes, dims: Axes, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x`, repeated to `shape`, with its axis `n` as the result's axis `dims[n]`. Raises
    `ShapeError` if an axis of `x` neither has its place's extent, nor 1."""
def broadcast_to(x: Any, shape: Axes, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, repeated to `shape` by NumPy's rule. Raises `ShapeError` if `x` does not broadcast to
    it."""
def cbrt(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The real cube root."""
def ceil(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, rounded up."""
def clamp(x: Any, lower: Any, upper: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`minimum(maximum(x, lower), upper)`."""
def complex(re: Any, im: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The complex number with these parts."""
def concatenate(xs: Sequence[Any], axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """The arrays `xs`, end to end along `axis`. Raises `ShapeError` if their other extents
    differ."""
def conj(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The complex conjugate."""
def constant(value: Any, dtype: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """An array of a scalar, of nested lists, or of the little-endian bytes of one item. Raises
    `InvalidValueError` if a value does not fit `dtype`."""
def convert(x: Any, dtype: Any, checked: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` as `dtype`. Floats truncate and saturate to integers, and narrowed integers wrap. With
    `checked`, NaN or a value out of range raises `InvalidValueError`."""
def convolution(x: Any, kernel: Any, strides: Axes = 1, padding: int | Sequence[Axes] = 0,
        dilation: Axes = 1, input_dilation: Axes = 1, groups: int = 1, dtype: Any = None, *,
        out: Any = None, ctx: Context = None) -> Array:
    """Slides `kernel`, of (out channels, channels / groups, *space), over `x`, of (batch, channels,
    *space). The kernel is not flipped, and `x` is padded with zeros. Raises `ShapeError` if the two
    do not fit each other."""
def copy(x: Any, order: str = "C", *, out: Any = None, ctx: Context = None) -> Array:
    """A copy of `x`, dense in `order`: "C" or "F". Raises `InvalidValueError` for another order."""
def copysign(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a`, with the sign of `b`."""
def cos(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The cosine of `x` radians."""
def cosh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The hyperbolic cosine."""
def cummax(x: Any, axis: int | None, reverse: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The greatest element so far along `axis`, from its end if `reverse`. NaN wins. Raises
    `UnsupportedOpError` for complex numbers."""
def cummin(x: Any, axis: int | None, reverse: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The least element so far along `axis`, from its end if `reverse`. NaN wins. Raises
    `UnsupportedOpError` for complex numbers."""
def cumprod(x: Any, axis: int | None, reverse: bool = False, dtype: Any = None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Inclusive running products along `axis`, from its end if `reverse`. Raises `ShapeError` if
    `x` has no such axis."""
def cumsum(x: Any, axis: int | None, reverse: bool = False, dtype: Any = None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Inclusive running sums along `axis`, from its end if `reverse`. Raises `ShapeError` if `x`
    has no such axis."""
def divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`."""
def dot_general(a: Any, b: Any, contract: Sequence[Axes], batch: Sequence[Axes] = ((), ()),
        conj: Sequence[bool] = (False, False), dtype: Any = None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Contracts `a` with `b`. `contract` and `batch` are each (axes of a, axes of b). The result's
    axes are the batch axes, a's free axes, then b's. `dtype` widens the sums and the result. Raises
    `ShapeError` if paired axes differ in extent."""
def dynamic_slice(x: Any, starts: Any, sizes: Axes, mode: str = "clamp", *, out: Any = None,
        ctx: Context = None) -> Array:
    """The window of `sizes` at `starts`, a 1-D integer array. `mode` is "clamp" or "raise". Raises
    `OutOfBoundsError` if the window does not fit, and `mode` says so."""
def dynamic_truncate(x: Any, size: Any, axis: int, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The first `size` elements along `axis`. `size` is 0-d and finite. It is rounded half away
    from zero, and clamped to the extent. Raises `InvalidValueError` if it is not finite."""
def dynamic_update_slice(x: Any, update: Any, starts: Any, mode: str = "clamp", *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x`, with `update` written at `starts`. With `out=x`, it costs the update alone. Raises
    `OutOfBoundsError` if it does not fit, and `mode` is "raise"."""
def einsum(subscripts: str, *xs: Any, path: Any = None, dtype: Any = None, out: Any = None,
        ctx: Context = None) -> Array:
    """`np.einsum`, two tensors at a time. `path` is a list of pairs, and the default is greedy.
    `dtype` widens the sums and the result. Raises `ShapeError` if the subscripts do not fit the
    operands."""
def embed_diag(x: Any, axis_a: int, axis_b: int, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` on the diagonal of its `axis_a` and a new result axis `axis_b`, with zeros off it. Raises
    `ShapeError` if either axis is out of range."""
def equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a == b`."""
def erf(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The error function."""
def erfc(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`1 - erf(x)`, accurate for large `x`."""
def exp(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """e to the power `x`."""
def exp2(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """2 to the power `x`."""
def expm1(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`exp(x) - 1`, accurate near zero."""
def extract_diag(x: Any, axis_a: int, axis_b: int, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The diagonal of two axes. It takes `axis_a`'s place, and `axis_b` goes. Raises `ShapeError`
    if they are one axis."""
def floor(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, rounded down."""
def floor_divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`, rounded down, as Python's `//`."""
def fmax(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The larger; NaN loses, and a tie gives `a`."""
def fmin(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The smaller; NaN loses, and a tie gives `a`."""
def fmod(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The remainder with the sign of `a`, as in C."""
def gather(x: Any, indices: Any, *, mode: str = "raise", offset_dims: Axes,
        collapsed_slice_dims: Axes, start_index_map: Axes, index_vector_dim: int, slice_sizes: Axes,
        operand_batching_dims: Axes = (), indices_batching_dims: Axes = (), out: Any = None,
        ctx: Context = None) -> Array:
    """A window of `x` for each index vector. The keywords are `GatherSpec`'s fields. Raises
    `ShapeError` if they do not fit, and `OutOfBoundsError` as `mode` says."""
def greater(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a > b`."""
def greater_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a >= b`."""
def hypot(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`sqrt(a * a + b * b)`, with no overflow midway."""
def imag(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The imaginary part."""
def index_add(x: Any, indices: Any, updates: Any, axis: int = 0, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x`, with `updates` added to the slices that `take` would read. Duplicates all count. With
    `out=x`, it costs the update alone. Raises `OutOfBoundsError` for an index out of range."""
def iota(shape: Axes, dtype: Any, axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """An array in which each element is its own index along `axis`. Raises `ShapeError` if `shape`
    has no such axis."""
def is_finite(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `x` is neither infinite nor NaN."""
def is_inf(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `x` is infinite."""
def is_nan(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `x` is NaN."""
def less(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a < b`."""
def less_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a <= b`."""
def log(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The natural logarithm."""
def log10(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The logarithm to base 10."""
def log1p(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`log(1 + x)`, accurate near zero."""
def log2(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The logarithm to base 2."""
def logaddexp(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`log(exp(a) + exp(b))`, with no overflow midway."""
def logistic(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`1 / (1 + exp(-x))`."""
def matmul(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a @ b`, by NumPy's rules for vectors and for stacks of matrices. Raises `ShapeError` if the
    inner extents differ."""
def maximum(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The larger; NaN wins, and a tie gives `a`."""
def minimum(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The smaller; NaN wins, and a tie gives `a`."""
def mod(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The remainder with the sign of `b`, as Python's `%`."""
def multiply(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a * b`; integers wrap."""
def negate(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`-x`; integers wrap."""
def not_equal(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether `a != b`."""
def pad(x: Any, fill: Any, low: Axes, high: Axes, interior: Axes | None = None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` with `fill` before, after and between its elements. A negative `low` or `high` crops.
    Raises `InvalidValueError` if `fill` does not fit, and `ShapeError` for too large a crop."""
def pad_to_match(x: Any, reference: Any, axis: int, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` with zeros at the end of `axis`, up to `reference`'s extent there. It never shortens.
    Raises `ShapeError` if either has no such axis."""
def pow(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a` to the power `b`."""
def real(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The real part."""
def reduce_all(x: Any, axes: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Whether every element over `axes` is non-zero. Raises `ShapeError` for an axis out of
    range."""
def reduce_any(x: Any, axes: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Whether any element over `axes` is non-zero. Raises `ShapeError` for an axis out of range."""
def reduce_max(x: Any, axes: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The greatest element over `axes`. NaN wins. Raises `ShapeError` for an axis out of range, or
    over nothing."""
def reduce_min(x: Any, axes: Axes | None = None, keepdims: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The least element over `axes`. NaN wins. Raises `ShapeError` for an axis out of range, or
    over nothing."""
def reduce_prod(x: Any, axes: Axes | None = None, keepdims: bool = False, dtype: Any = None, *,
        out: Any = None, ctx: Context = None) -> Array:
    """The product over `axes`. Bool and small integers widen, unless `dtype` is given. Raises
    `ShapeError` for an axis out of range."""
def reduce_sum(x: Any, axes: Axes | None = None, keepdims: bool = False, dtype: Any = None, *,
        out: Any = None, ctx: Context = None) -> Array:
    """The sum over `axes`, by default all. Bool and small integers widen, unless `dtype` is given.
    Raises `ShapeError` for an axis out of range."""
def reduce_sum_squares(x: Any, axes: Axes | None = None, keepdims: bool = False, dtype: Any = None,
        *, out: Any = None, ctx: Context = None) -> Array:
    """The sum of `x * x`, for real `x`. Bool and small integers widen, unless `dtype` is given.
    Raises `ShapeError` for an axis out of range."""
def reduce_window(x: Any, op: str, shape: Axes, strides: Axes = 1,
        padding: int | Sequence[Axes] = 0, dilation: Axes = 1, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The "sum", "max" or "min" of each window of `shape`. `x` is padded with the op's identity.
    NaN wins. Sums of bool and small integers widen. Raises `ShapeError` for a window, stride or
    dilation that is not positive."""
def reshape(x: Any, shape: Axes, order: str = "C", *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` in another shape, one of whose extents may be -1. "F" reads and stores column-major.
    Raises `ShapeError` if the sizes differ."""
def reverse(x: Any, axes: Axes | None, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` with `axes` reversed. Raises `ShapeError` if `x` has no such axis."""
def round(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The nearest whole number; halves go to the even one."""
def rsqrt(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`1 / sqrt(x)`."""
def scatter(x: Any, indices: Any, updates: Any, *, combine: str = "add", mode: str = "raise",
        update_window_dims: Axes, inserted_window_dims: Axes, scatter_dims_to_operand_dims: Axes,
        index_vector_dim: int, operand_batching_dims: Axes = (), indices_batching_dims: Axes = (),
        out: Any = None, ctx: Context = None) -> Array:
    """`x`, with windows of `updates` combined in. The keywords are `ScatterSpec`'s fields. With
    `out=x`, it costs the update alone. Raises `ShapeError` if they do not fit, and
    `OutOfBoundsError` as `mode` says."""
def select(pred: Any, a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a` where `pred` is true, else `b`."""
def shape_of(x: Any, axis: int, dtype: Any = "int64", *, out: Any = None,
        ctx: Context = None) -> Array:
    """The extent of `x` along `axis`, as a 0-d array. Raises `ShapeError` if `x` has no such
    axis."""
def shift_left(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a << b`; 0 past the width."""
def shift_right(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a >> b`; 0 or -1 past the width."""
def sign(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """-1, 0 or 1; `x / abs(x)` for complex `x`."""
def signbit(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """Whether the sign bit of `x` is set, as in -0.0."""
def sin(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The sine of `x` radians."""
def sinh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The hyperbolic sine."""
def slice(x: Any, starts: Axes, limits: Axes, steps: Axes | None = None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x[start:limit:step, ...]`, where `0 <= start <= limit <= extent` and steps are positive.
    Raises `ShapeError` otherwise."""
def sort(x: Any, axis: int | None = -1, descending: bool = False, *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x`, sorted along `axis`. NaN is larger than everything, and equal items keep their order. An
    `axis` of None flattens. Raises `UnsupportedOpError` for complex numbers."""
def sqrt(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The principal square root."""
def stack(xs: Sequence[Any], axis: int, *, out: Any = None, ctx: Context = None) -> Array:
    """The arrays `xs`, all of one shape, side by side along a new `axis`. Raises `ShapeError` if
    their shapes differ."""
def subtract(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a - b`; integers wrap."""
def take(x: Any, indices: Any, axis: int | None = 0, *, out: Any = None,
        ctx: Context = None) -> Array:
    """The slices of `x` at `indices` along `axis`. A negative index counts from the end. Raises
    `OutOfBoundsError` for an index out of range."""
def take_along_axis(x: Any, indices: Any, axis: int | None, *, out: Any = None,
        ctx: Context = None) -> Array:
    """One element along `axis` for each index. The other axes of `x` and `indices` broadcast.
    Raises `OutOfBoundsError` for an index out of range."""
def tan(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The tangent of `x` radians."""
def tanh(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """The hyperbolic tangent."""
def tensordot(a: Any, b: Any, axes: int | Sequence[Axes] = 2, *, out: Any = None,
        ctx: Context = None) -> Array:
    """Contracts the last `axes` axes of `a` with the first of `b`, or (axes of a, axes of b).
    Raises `ShapeError` if paired axes differ in extent."""
def top_k(x: Any, k: int, axis: int = -1, *, out: Any = None, ctx: Context = None) -> tuple[Array,
        Array]:
    """The `k` largest along `axis`, largest first, and their indices. Of ties the first is taken.
    Raises `ShapeError` if the axis has fewer than `k`."""
def transpose(x: Any, perm: Axes | None, *, out: Any = None, ctx: Context = None) -> Array:
    """`x` with its axes permuted: axis `n` of the result is axis `perm[n]`. Raises `ShapeError`
    unless `perm` has each axis once."""
def tril(x: Any, k: int = 0, axes: Axes = (-2, -1), *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` with zeros above the `k`th diagonal of two axes. Raises `ShapeError` if `x` lacks those
    axes."""
def triu(x: Any, k: int = 0, axes: Axes = (-2, -1), *, out: Any = None,
        ctx: Context = None) -> Array:
    """`x` with zeros below the `k`th diagonal of two axes. Raises `ShapeError` if `x` lacks those
    axes."""
def trunc(x: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`x`, rounded toward zero."""
def trunc_divide(a: Any, b: Any, *, out: Any = None, ctx: Context = None) -> Array:
    """`a / b`, rounded toward zero."""

"""Every operation, eagerly, with NumPy's values and dtypes.

Each takes array-likes, `out=` and `ctx=`. `out` must have the result's dtype and shape, may overlap
an input, and is returned. Otherwise the result is a new ndarray. Plans are cached.
"""

from erased.ops.arithmetic import convert
from erased.ops.creation import arange, constant, iota, shape_of
from erased.ops.definition import call, shortcuts
from erased.ops.elementwise import (
    abs,
    add,
    atan2,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    ceil,
    clamp,
    complex,
    conj,
    cos,
    divide,
    equal,
    erf,
    exp,
    expm1,
    floor,
    floor_divide,
    fmod,
    greater,
    greater_equal,
    imag,
    is_finite,
    is_nan,
    less,
    less_equal,
    log,
    log1p,
    logistic,
    maximum,
    minimum,
    mod,
    multiply,
    negate,
    not_equal,
    pow,
    real,
    round,
    rsqrt,
    select,
    shift_left,
    shift_right,
    sign,
    sin,
    sqrt,
    subtract,
    tanh,
    trunc_divide,
)
from erased.ops.indexing import (
    dynamic_slice,
    dynamic_update_slice,
    gather,
    index_add,
    scatter,
    take,
    take_along_axis,
)
from erased.ops.joins import concatenate, embed_diag, pad, pad_to_match, stack, tril, triu
from erased.ops.products import dot_general, matmul
from erased.ops.reductions import (
    argmax,
    argmin,
    cumprod,
    cumsum,
    reduce_all,
    reduce_any,
    reduce_max,
    reduce_min,
    reduce_prod,
    reduce_sum,
    reduce_sum_squares,
)
from erased.ops.shapes import (
    broadcast_in_dim,
    broadcast_to,
    copy,
    dynamic_truncate,
    extract_diag,
    reshape,
    reverse,
    slice,
    transpose,
)

__all__ = [
    "abs", "add", "arange", "argmax", "argmin", "atan2", "bitwise_and", "bitwise_not", "bitwise_or",
    "bitwise_xor", "broadcast_in_dim", "broadcast_to", "call", "ceil", "clamp", "complex",
    "concatenate", "conj", "constant", "convert", "copy", "cos", "cumprod", "cumsum", "divide",
    "dot_general", "dynamic_slice", "dynamic_truncate", "dynamic_update_slice", "embed_diag",
    "equal", "erf", "exp", "expm1", "extract_diag", "floor", "floor_divide", "fmod", "gather",
    "greater", "greater_equal", "imag", "index_add", "iota", "is_finite", "is_nan", "less",
    "less_equal", "log", "log1p", "logistic", "matmul", "maximum", "minimum", "mod", "multiply",
    "negate", "not_equal", "pad", "pad_to_match", "pow", "real", "reduce_all", "reduce_any",
    "reduce_max", "reduce_min", "reduce_prod", "reduce_sum", "reduce_sum_squares", "reshape",
    "reverse", "round", "rsqrt", "scatter", "select", "shape_of", "shift_left", "shift_right",
    "sign", "sin", "slice", "sqrt", "stack", "subtract", "take", "take_along_axis", "tanh",
    "transpose", "tril", "triu", "trunc_divide",
]  # fmt: skip

globals().update(shortcuts())
del shortcuts

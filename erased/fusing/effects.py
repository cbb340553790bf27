"""The one table of callables whose effects are known. Any other runs all pending work first.

An entry has a letter for each positional argument, which says how the callable uses it. The last
letter applies to any further arguments. If an argument does not qualify for its use, the call is
treated as unknown.

| Letter | What the callable does with the argument | Pending work that runs first |
|---|---|---|
| `u` | Only keeps it, or passes it on | Nothing |
| `l`, `d` | Sees only an ndarray's layout; or any array's or number's dtype | Nothing |
| `c`, `k`, `q` | Sees the items of any container; of a dict; of a list or tuple | Nothing |
| `t`, `z`, `n` | Makes an iterator of it; of an ndarray too; takes its next item | Nothing |
| `f` | Calls it, as a twin would | Nothing |
| `m` | Changes this container, which no other thread can reach | Nothing |
| `a` | Hashes or formats it, and it holds no array | What its numbers depend on |
| `r`, `v` | Reads it. With `v`, a shortcut sees it first | What it depends on |
| `i`, `e` | Iterates over it; and reads each item | Nothing; what each item depends on |
| `w` | May write to it | What it depends on, and what reads it |
| `x` | Anything: passing this argument makes the call unknown | Everything |
| `s` | Has its own code, in `calls.pyx` | |

Keyword arguments count as `r`, except that `out` is `w`, and `key` and `overwrite_input` are `x`.
In an entry that has a `k`, such as `dict`, they all count as `u`. If a first argument that is `w`
comes by keyword, they all count as `x`.
"""

import abc
import builtins
import cmath
import functools
import itertools
import math
import operator
import sys
import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy._core import umath  # whose names no profiler rebinds

from erased._kernels.fusing.rules import Rule, register, register_atoms
from erased.fusing import shortcuts
from erased.fusing.recipes import ELEMENT_COSTS
from erased.ops.definition import DEFINITIONS, Definition
from erased.tracing import functions  # noqa: F401  (it registers the rules)
from erased.tracing.functions.reductions import neutral
from erased.tracing.functions.special import SCIPY_UFUNCS
from erased.tracing.stand_ins import CREATORS, FUNCTIONS, METHODS, UFUNCS, VIEWS

_KNOWN: list[tuple[Any, str, str]] = [
    (builtins, "u", "callable slice super"),
    (builtins, "s", "type isinstance issubclass getattr hasattr sum"),
    (builtins, "c", "len"),
    (builtins, "r", "bool int float complex round"),
    (builtins, "a", "range str repr format hash ord chr"),
    (builtins, "i", "tuple list"),
    (builtins, "e", "any all min max sorted set frozenset"),
    (builtins, "k", "dict"),
    (builtins, "tx", "iter reversed"),
    (builtins, "z", "zip"),
    (builtins, "za", "enumerate"),
    (builtins, "fz", "map"),
    (typing, "u", "cast"),
    (builtins, "nu", "next"),
    (functools, "u", "partial"),
    (functools, "fzu", "reduce"),
    (itertools, "q", "product"),
    (itertools, "a", "combinations permutations repeat"),
    (operator, "r", "index"),
    (operator, "s", "getitem setitem"),
    (math, "r", " ".join([x for x, y in vars(math).items() if type(y) is type(math.exp)])),
    (cmath, "r", "exp log sqrt sin cos phase isnan isinf isfinite"),
    (str, "a", """
        lower upper strip lstrip rstrip split rsplit partition rpartition startswith endswith join
        format replace isdigit count find index
    """),
    (dict, "cau", "get"),
    (dict, "c", "keys values items copy"),
    (dict, "mau", "pop setdefault clear"),
    (dict, "mk", "update"),
    (list, "c", "copy"),
    (list, "mu", "append reverse clear"),
    (list, "mau", "insert pop"),
    (list, "mq", "extend"),
    (list, "a", "index count"),
    (tuple, "a", "index count"),
    (set, "ma", "add discard"),
    (slice, "a", "indices"),
    (np.errstate, "u", "__enter__ __exit__"),
    (np, "a", "errstate dtype finfo iinfo issubdtype isdtype promote_types broadcast_shapes"),
    (np, "d", "result_type can_cast shape ndim iscomplexobj isrealobj isscalar iterable"),
    (np, "l", "atleast_1d atleast_2d atleast_3d broadcast_arrays"),
    (np, "s", "may_share_memory"),
    (np, "lr", """
        size transpose permute_dims swapaxes moveaxis rollaxis matrix_transpose squeeze expand_dims
        broadcast_to flipud fliplr rot90 diagonal split array_split real imag
        lib.stride_tricks.sliding_window_view
    """),
    (np.ndarray, "lr", "transpose swapaxes squeeze diagonal __array_namespace__"),
    (np.ndarray, "r", "item tolist tobytes nonzero argpartition searchsorted"),
    (np.ndarray, "wr", "partition put"),
    (np.generic, "r", "item tolist astype conj conjugate squeeze reshape ravel"),
    (np, "r", """
        partition argpartition lexsort searchsorted nonzero flatnonzero argwhere unique
        bincount digitize interp array_equal allclose isin inner min_scalar_type
        linalg.solve linalg.inv linalg.det linalg.eigh linalg.cholesky linalg.svd linalg.qr
        lib.array_utils.normalize_axis_index lib.array_utils.normalize_axis_tuple
    """),
    (np.fft, "rrrrw", "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"),
    (np, "r", " ".join([np.dtype(x).type.__name__ for x in "?bhilqBHILQefdFD"])),
]  # fmt: skip

# How fusable functions and those with shortcuts use their arguments when NumPy runs them. The
# defaults are "rrw" and "r".
_USES = {
    **dict.fromkeys("where select isclose meshgrid gradient pad diff einsum".split(), "r"),
    **dict.fromkeys(["zeros_like", "ones_like", "empty_like", "full_like"], "lr"),
    **dict.fromkeys(["fill", "copyto", "nan_to_num"], "wr"),
    **dict.fromkeys(["conj", "conjugate"], "rw"),
    **dict.fromkeys(["sort", "argsort", "convolve", "correlate"], "r"),
    **dict.fromkeys(["median", "nanmedian"], "rrwx"),
    **dict.fromkeys(["percentile", "quantile", "nanpercentile", "nanquantile"], "rrrwx"),
    "clip": "rrrw", "place": "wv", "putmask": "wv", "extract": "v",
}  # fmt: skip
_SHORTCUTS: dict[Any, Callable[..., Any]] = {
    np.asarray: shortcuts.as_array, np.asanyarray: shortcuts.as_array, np.array: shortcuts.array,
    np.ascontiguousarray: shortcuts.as_contiguous, np.ndarray.astype: shortcuts.astype,
    np.ndarray.reshape: shortcuts.reshape, np.ndarray.ravel: shortcuts.ravel,
    np.ndarray.flatten: shortcuts.flatten, np.ndarray.conj: shortcuts.conjugate,
    np.ndarray.conjugate: shortcuts.conjugate, np.ndarray.view: shortcuts.view,
    np.putmask: shortcuts.putmask, np.place: shortcuts.place, np.extract: shortcuts.extract,
}  # fmt: skip
# These get no rule: their Python code is rewritten, and calls a method that has one.
_REWRITTEN = frozenset("reshape ravel astype".split())
# For real operands, these match NumPy bit for bit.
_EXACT = frozenset("""
    add subtract multiply divide negative positive absolute fabs sqrt square reciprocal sign floor
    ceil trunc rint less less_equal greater greater_equal equal not_equal isnan isinf isfinite
    signbit copysign logical_and logical_or logical_xor logical_not bitwise_and bitwise_or
    bitwise_xor invert left_shift right_shift floor_divide remainder fmod maximum minimum fmax fmin
    conjugate conj where clip astype copy copyto putmask fill array asarray asanyarray zeros ones
    empty full zeros_like ones_like empty_like full_like concatenate concat stack hstack vstack
    column_stack append tile repeat roll pad diff take take_along_axis meshgrid outer tril triu
    max min amax amin argmax argmin any all count_nonzero eye identity argsort
""".split())  # fmt: skip
_COSTLY = "sort", "median", "quantile", "percentile", "convolve", "correlate", "sinc", "angle"
# Element-wise functions that are not ufuncs, each with its `Rule.numbers`.
_ELEMENTWISE = {"where": 3, "clip": 3, "astype": 0, "copy": 0, "fill": 2, "copyto": 2, "putmask": 3}
_OPERATORS = {
    "add": ("+", "add"), "sub": ("-", "subtract"), "mul": ("*", "multiply"),
    "truediv": ("/", "divide"), "floordiv": ("//", "floor_divide"), "mod": ("%", "remainder"),
    "pow": ("** or pow()", "power"), "lshift": ("<<", "left_shift"),
    "rshift": (">>", "right_shift"), "and": ("&", "bitwise_and"), "or": ("|", "bitwise_or"),
    "xor": ("^", "bitwise_xor"), "matmul": ("@", "matmul"),
}  # fmt: skip
_COMPARISONS = {
    "lt": ("<", "less"), "le": ("<=", "less_equal"), "gt": (">", "greater"),
    "ge": (">=", "greater_equal"), "eq": ("==", "equal"), "ne": ("!=", "not_equal"),
}  # fmt: skip
_UNARY = {"neg": "negative", "pos": "positive", "invert": "invert", "abs": "absolute"}
_MASKED_REDUCTIONS = "sum prod mean var std any all max min amax amin".split()
_FILTER_COST = 2000  # picoseconds that SciPy takes, at least, for each element
_SPECIAL_EXPONENTS = -1  # a `Rule.numbers` that keeps cheap exponents constant


def _masked(name: str) -> Rule:
    """Return the rule that reduces `whole[mask]` without gathering it, by using `where=`."""

    def reduced(whole: Any, mask: Any) -> Any:
        first = {"initial": neutral(name[-3:], whole.dtype)} if name[-3:] in ("max", "min") else {}
        return getattr(np, name)(whole, where=mask, **first)

    rule = Rule(reduced, "r")
    rule.is_exact, rule.is_costly = name in _EXACT, True
    return rule


def _rule(function: Any, name: str, uses: str, fuses: bool) -> Rule:
    rule = Rule(function, uses)
    rule.fuses, rule.is_exact = fuses, name in _EXACT
    rule.is_costly = name in _ELEMENTWISE or name.endswith(_COSTLY)
    rule.size, rule.shortcut = shortcuts.SIZES.get(function), _SHORTCUTS.get(function)
    rule.is_elementwise, rule.numbers = name in _ELEMENTWISE, _ELEMENTWISE.get(name, 0)
    rule.masked = _masked(name) if name in _MASKED_REDUCTIONS else None
    implementation = getattr(function, "_implementation", None)
    rule.implementation = implementation if isinstance(implementation, types.FunctionType) else None
    return register(rule)


def _as_ufunc(function: Any, ufunc: np.ufunc, uses: str, fuses: bool) -> Rule:
    rule = _rule(function, ufunc.__name__, uses, fuses)
    rule.is_elementwise = rule.is_costly = ufunc.signature is None
    rule.numbers = _SPECIAL_EXPONENTS if ufunc is umath.power else ufunc.nin
    return rule


def classify(ufunc: np.ufunc) -> Rule | None:
    """Return the rule of a NumPy or SciPy ufunc, or None for any other, which may call Python."""
    name = ufunc.__name__
    is_numpys = getattr(umath, name, None) is ufunc
    if not is_numpys and getattr(sys.modules.get("scipy.special._ufuncs"), name, None) is not ufunc:
        return None
    return _as_ufunc(
        ufunc, ufunc, "r" * ufunc.nin + "w", name in (UFUNCS if is_numpys else SCIPY_UFUNCS)
    )


@functools.cache
def _meet_ndimage(module: types.ModuleType) -> None:
    from erased.fusing import filter_ops, ndimage

    known = vars(module._ni_support) | vars(module)
    for name in known.keys() & ndimage.HELPERS:
        _rule(known[name], "", "r", False)
    for op in filter_ops.EXACT + filter_ops.ROUNDED:
        rule = _rule(op, "", "r", True)
        rule.is_exact, rule.is_costly = op in filter_ops.EXACT, True
        ELEMENT_COSTS[op] = _FILTER_COST * (op is not filter_ops.CHECK_TAME)
    for shortcut, uses in ndimage.SHORTCUTS.items():
        if function := getattr(module._nd_image, shortcut.__name__, None):
            _rule(function, "", uses, False).shortcut = shortcut


def meet(function: types.FunctionType) -> None:
    """Register the rules for the library of a function that is about to be rewritten."""
    if function.__globals__.get("__name__") == "scipy.ndimage._filters":
        _meet_ndimage(sys.modules["scipy.ndimage._filters"])


def _operator(
    function: Callable[..., Any], ufunc: str, symbol: str, method: str, uses: str = "r"
) -> Rule:
    rule = _as_ufunc(function, getattr(umath, ufunc), uses, True)
    rule.symbol, rule.method = symbol, f"__{method}__"
    if ufunc == "power":
        rule.squaring = square = Rule(function, uses)
        square.symbol, square.numbers = symbol, 1
        square.fuses = square.is_exact = square.is_elementwise = square.is_costly = True
    return rule


def _fusable() -> Iterator[tuple[Any, str]]:
    layouts = {name for _, uses, names in _KNOWN if uses[0] in "ld" for name in names.split()}
    for name in (FUNCTIONS.keys() | CREATORS.keys()) - VIEWS - layouts - _REWRITTEN:
        yield operator.attrgetter(name)(np), name
    for name in METHODS.keys() - VIEWS - {"reshape", "ravel", "flatten", "transpose"}:
        if isinstance(method := getattr(np.ndarray, name, None), types.MethodDescriptorType):
            yield method, name


def fill() -> None:
    """Register every rule."""
    for holder, uses, names in _KNOWN:
        for name in names.split():
            _rule(operator.attrgetter(name)(holder), name.rpartition(".")[2], uses, False)
    for function in _SHORTCUTS:
        _rule(function, function.__name__, _USES.get(function.__name__, "r"), False)
    for function, name in _fusable():
        uses = "wr" if function is np.ndarray.sort else _USES.get(name, "rrw")
        _rule(function, name, uses, True).numbers += 2 * name.endswith(("quantile", "percentile"))
    for name, uses in {
        "reduce": "arrrw",
        "accumulate": "arrrw",
        "outer": "ar",
        "at": "awr",
    }.items():
        _rule(getattr(np.ufunc, name), "", uses, True)
    for op in [x for x in DEFINITIONS.values() if type(x) is Definition]:
        rule = _rule(op.function, "", "r", True)
        rule.is_exact, rule.numbers = True, op._arrays or 0
    for name, (symbol, ufunc) in _OPERATORS.items():
        plain = _operator(getattr(operator, f"__{name}__"), ufunc, symbol, name)
        in_place = _operator(
            getattr(operator, f"__i{name}__"), ufunc, f"{symbol[:2].strip()}=", f"i{name}", "wr"
        )
        plain.reflected = in_place.reflected = f"__r{name}__"
        in_place.immutable, in_place.fuses = plain, name != "matmul"
        if in_place.squaring:
            in_place.squaring.immutable = plain
    for name, (symbol, ufunc) in _COMPARISONS.items():
        _operator(getattr(operator, name), ufunc, symbol, name).reflected = ""
    for name, ufunc in _UNARY.items():
        _operator(getattr(operator, f"__{name}__"), ufunc, name, name)
    _operator(abs, "absolute", "abs", "abs")
    _operator(pow, "power", "** or pow()", "pow").reflected = "__rpow__"
    _operator(divmod, "divmod", "divmod()", "divmod").reflected = "__rdivmod__"
    for function in (operator.contains, operator.is_, operator.is_not):
        rule = _rule(function, "", "r", False)
        rule.symbol, rule.method, rule.reflected = function.__name__, "__eq__", ""
    register_atoms([
        complex, bytes, range, type(...), type(NotImplemented), types.ModuleType, types.UnionType,
        abc.ABCMeta, np.finfo, np.iinfo, type(np.dtype), type(np.empty(0).flags), np._CopyMode,
        type(np._NoValue),
        *[x for x in np.sctypeDict.values() if x not in (np.void, np.object_)],
    ])  # fmt: skip

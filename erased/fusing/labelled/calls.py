"""Runs a call on labelled arrays as a call on their underlying ("bare") ndarrays."""

import dataclasses
import math
import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from erased._kernels.fusing.calls import perform
from erased._kernels.fusing.rules import is_elementwise
from erased._kernels.fusing.thread import is_checking
from erased._kernels.python.cache import Hashed, PlanCache
from erased.dtypes import Array
from erased.fusing.labelled import formulas
from erased.fusing.labelled.libraries import AXES, Bare, Dims, Pandas, Xarray, library_of, require

_LEAST_ELEMENTS = 1 << 17  # below this, unwrapping the operands costs more than fusing saves
_SMALL = 3  # the extent of a miniature
_SAMPLES = np.array([0.5, np.nan, 2, 1.25, 0.75, 3, 1])
_LAYOUT = ("shape", "ndim", "size", "dtype", "dims", "sizes", "name", "index", "columns")
_REDUCTIONS = ("sum", "prod", "mean", "var", "std", "min", "max", "any", "all")
_CHOICES: dict[str, Callable[..., Any]] = {
    "where": formulas.where,
    "mask": formulas.mask,
    "fillna": formulas.fillna,
    "clip": formulas.clip,
}
_FLEXIBLE = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow", "abs")},
    "div": operator.truediv, "divide": operator.truediv, "multiply": operator.mul,
    "subtract": operator.sub,
}  # fmt: skip
_KEYWORDS: dict[Any, Any] = {"min": "lower", "max": "upper"}  # xarray's names for pandas's
# pandas replaces some of NumPy's zero or NaN results in these, and may change the dtype to do so.
_PANDAS_OWN = (operator.floordiv, operator.mod, np.floor_divide, np.remainder, np.divmod)
_probes = PlanCache(512)


def _samples(like: Array, shift: int) -> Array:
    shape = [min(extent, _SMALL) for extent in like.shape]
    values = np.resize(np.roll(_SAMPLES, shift), shape)
    return (values if like.dtype.kind == "f" else np.nan_to_num(values) // 1).astype(like.dtype)


def _along(values: Array, dims: Dims, common: Dims) -> Array:
    """Return a view of `values`, whose axes are `dims`, aligned to the axes `common`."""
    if dims == common[len(common) - len(dims) :]:
        return values
    order = [dims.index(dim) for dim in common if dim in dims]
    return values.transpose(order)[tuple([slice(None) if x in dims else None for x in common])]


@dataclasses.dataclass
class _LabelledCall:
    """A call `function(*given)` on labelled arrays, and the `formula` that does it on bare ones.

    `names` are the keywords of the last arguments. `operands` says which arguments the formula
    takes.
    """

    library: Pandas | Xarray
    function: Callable[..., Any]
    given: list[Any]
    names: tuple[str, ...]
    formula: Callable[..., Any] = dataclasses.field(init=False)
    operands: dict[int, str | None] = dataclasses.field(init=False)  # position to keyword or None
    options: tuple[Any, ...] = ()
    beside_frame: Hashable | None = None

    def bare(self) -> dict[int, Bare]:
        found = {}
        for n, x in enumerate(self.given):
            if type(x) in self.library.kinds:
                values = self.library.values(x)
                require(values is not None and values.dtype.char in "?bBhHiIlLqQfd")
                found[n] = Bare(x, values, self.library.dims(x, self.beside_frame))
        return found

    def on(
        self, call: Callable[..., Any], values: list[Any], bare: dict[int, Bare], common: Dims
    ) -> Any:
        """Apply the formula through `call`, with the bare operands aligned to the axes `common`."""
        placed = {
            n: _along(values[n], bare[n].dims, common) if n in bare else values[n]
            for n in self.operands
        }
        args = [placed[n] for n, name in self.operands.items() if not name]
        return call(
            self.formula,
            *args,
            *self.options,
            **{x: placed[n] for n, x in self.operands.items() if x},
        )


def _probe(
    _: object, __: object, context: tuple[_LabelledCall, dict[int, Bare], Dims, Dims]
) -> Any:
    """Run the call on miniatures, both in the library and as the formula.

    Return the library's result and the labels that it shares with its operands, or `(None, None)`
    if the two disagree.
    """
    call, bare, common, kept = context
    values: list[Any] = [
        _samples(bare[n].values, n) if n in bare
        else _samples(x, n) if type(x) is np.ndarray
        else x.dtype.type(2) if isinstance(x, np.generic) else x
        for n, x in enumerate(call.given)
    ]  # fmt: skip
    given = [
        call.library.miniature(bare[n].labelled, x) if n in bare else x
        for n, x in enumerate(values)
    ]
    count = len(given) - len(call.names)
    with np.errstate(all="ignore"):
        small = call.function(*given[:count], **dict(zip(call.names, given[count:], strict=True)))
        ours = call.on(operator.call, values, bare, common)
    is_labelled = type(small) in call.library.kinds
    theirs = call.library.values(small) if is_labelled else small
    is_alike = (is_labelled or type(small) is type(ours)) and getattr(small, "dims", kept) == kept
    is_alike = is_alike and (theirs.dtype, theirs.shape) == (ours.dtype, ours.shape)
    if not (is_alike and np.allclose(ours, theirs, equal_nan=True)):
        return None, None
    return small, call.library.shared(
        small, kept, [given[n] for n in bare]
    ) if is_labelled else None


def _description(call: _LabelledCall, n: int, bare: dict[int, Bare]) -> Any:
    """Return argument `n`'s part of the key under which a probe is cached."""
    x = call.given[n]
    if n in bare:
        shape = tuple([min(extent, _SMALL) for extent in x.shape])
        return type(x), bare[n].values.dtype, shape, bare[n].dims, call.library.description(x)
    if isinstance(x, np.ndarray | np.generic):
        require(
            n in call.operands and x.dtype.kind in "biuf" and (type(x) is np.ndarray or not x.ndim)
        )
        return type(x), x.dtype, x.ndim
    if n in call.operands:
        require(x is None or type(x) in (bool, int, float))
        return type(x), None if type(x) is float else x
    return type(x), tuple(x) if type(x) is list else x


def _run(call: _LabelledCall, reduced: Dims = ()) -> Any:
    bare = call.bare()
    extents: dict[Hashable, int] = {}
    for operand in sorted(
        bare.values(), key=lambda x: -len(x.dims) * isinstance(call.library, Pandas)
    ):
        for dim, extent in zip(operand.dims, operand.values.shape, strict=True):
            require(extents.setdefault(dim, extent) == extent)
    shape, common = tuple(extents.values()), tuple(extents)
    require(math.prod(shape) >= (1 if is_checking() else _LEAST_ELEMENTS))
    require(all(x.shape in ((), shape) for x in call.given if type(x) is np.ndarray))
    kept, labels = (
        tuple([x for x in common if x not in reduced]),
        call.library.labels(list(bare.values())),
    )
    key = call.function, call.names, *[_description(call, n, bare) for n in range(len(call.given))]
    small, shared = _probes.get(_probe, (), Hashed(key), (call, bare, common, kept))
    require(small is not None)
    result = call.on(
        perform,
        [bare[n].values if n in bare else x for n, x in enumerate(call.given)],
        bare,
        common,
    )
    if type(small) not in call.library.kinds:
        return result
    result = result if type(result) is np.ndarray else perform(np.asarray, result)
    return call.library.wrapped(result, kept, labels, list(bare.values()), small, shared)


def _reduction(call: _LabelledCall, name: str, is_method: bool) -> Any:
    x, is_pandas = call.given[0], isinstance(call.library, Pandas)
    count, keyword = len(call.given) - len(call.names), "axis" if is_pandas else "dim"
    options = dict(zip((*[keyword][: count - 1], *call.names), call.given[1:], strict=True))
    require(
        options.keys() <= {keyword, "skipna", "ddof", "keep_attrs"} and (is_method or not options)
    )
    dims = call.library.dims(x, None)
    along = options.get(keyword, 0 if is_pandas and is_method else None)
    if along is None or along is ...:
        reduced = dims
    else:
        reduced = (
            (AXES[along],)
            if is_pandas
            else tuple(along)
            if type(along) in (tuple, list)
            else (along,)
        )
    skips = options.get("skipna") in (None, True) and name not in ("any", "all")
    dtype = call.library.values(x).dtype
    require(dtype.kind == "b" or name not in ("any", "all"))
    ddof = options.get("ddof", int(is_pandas and is_method))
    is_widened = is_pandas and name in ("var", "std") and dtype == np.float32
    call.formula = formulas.reduced_in_double if is_widened else formulas.reduced
    call.operands = {0: None}
    call.options = name, tuple([dims.index(dim) for dim in reduced]), skips, ddof
    return _run(call, reduced)


def _check_choice(call: _LabelledCall) -> None:
    """Leave a `where`, `mask`, `fillna` or `clip` to pandas if it could differ from NumPy.

    pandas changes the dtype for a value that does not fit, and sorts a clip's bounds.
    """
    dtype = call.library.values(call.given[0]).dtype
    require(dtype.kind == "f")
    numbers = {}
    for n, x in enumerate(call.given[1:], 1):
        if type(x) in (int, float) or isinstance(x, np.number):
            number = numbers[call.operands.get(n) or ("lower" if n == 1 else "upper")] = perform(
                float, x
            )
            require(
                float(dtype.type(number)) == number
                or (call.formula is not formulas.clip and number != number)
            )
        elif x is not None:
            other = call.library.values(x) if type(x) in call.library.kinds else x
            require(call.formula is not formulas.clip and other.dtype in (dtype, bool))
    if call.formula is formulas.clip:
        require(bool(numbers))  # with no bound, pandas returns the object itself
        require(numbers.get("lower", -math.inf) <= numbers.get("upper", math.inf))


def _member(library: Pandas | Xarray, function: Any, holder: Any, name: Any) -> Any:
    """Return an attribute or item that is a view or describes the layout, or NotImplemented."""
    is_shadowed = function is getattr and hasattr(type(holder), name)
    if is_shadowed and type(holder) in library.kinds:
        is_bare = name in ("values", "data") and library.values(holder) is not None
        return getattr(holder, name) if is_bare or name in _LAYOUT else NotImplemented
    return (
        function(holder, name)
        if library.has_member(holder, name) and not is_shadowed
        else NotImplemented
    )


def _call(function: Any, args: list[Any], named: dict[str, Any]) -> Any:
    library = next(filter(None, map(library_of, args)))
    if function is getattr or function is operator.getitem:
        return _member(library, function, *args)
    call, name = (
        _LabelledCall(library, function, [*args, *named.values()], tuple(named)),
        function.__name__,
    )
    is_pandas = isinstance(library, Pandas)
    is_method = type(args[0]) in library.kinds and getattr(type(args[0]), name, None) is function
    if (function is len or (is_method and name == "to_numpy")) and not call.given[1:]:
        return function(*args) if library.values(args[0]) is not None else NotImplemented
    if name in _REDUCTIONS and (is_method or function is getattr(np, name)):
        return _reduction(call, name, is_method)
    call.operands = {
        n: _KEYWORDS.get(key, key) for n, key in enumerate([*[None] * len(args), *named])
        if key != "axis"
    }  # fmt: skip
    if is_pandas and any(type(x) is library.module.DataFrame for x in call.given):
        call.beside_frame = AXES[named.get("axis", 1)]
    if is_method and name in _CHOICES:
        call.formula = _CHOICES[name]
        if is_pandas:
            _check_choice(call)
    elif is_method:
        call.formula = _FLEXIBLE[name]
    elif function is getattr(library.module, "where", None):
        call.formula = np.where
    else:
        require(is_elementwise(function) and len(args) <= getattr(function, "nin", 3))
        require(not named and not (is_pandas and function in _PANDAS_OWN))
        if function is np.where:  # it ignores labels
            bare = [library.values(x) if type(x) in library.kinds else x for x in args]
            return perform(function, *bare) if all(x is not None for x in bare) else NotImplemented
        require(function is not np.clip or not is_pandas)
        call.formula = function
    return _run(call)


def call_labelled(function: Any, args: list[Any], named: dict[str, Any]) -> Any:
    """Return the call's result, or `NotImplemented` if the library has to make it.

    The calls handled here have no side effects, so after any error the library can still run them.
    """
    try:
        return _call(function, args, named)
    except MemoryError:
        raise
    except Exception:
        return NotImplemented

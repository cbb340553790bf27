"""Unwraps and wraps each library's arrays, without reading their values."""

import math
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased.dtypes import Array

Dims = tuple[Hashable, ...]
AXES: dict[Any, str] = {0: "index", 1: "columns", "index": "index", "columns": "columns"}


class Misaligned(Exception):
    """The call is left to the library."""


class Bare(NamedTuple):
    """A labelled array, its ndarray, and the names of that array's axes."""

    labelled: Any
    values: Array
    dims: Dims


def require(condition: object) -> None:
    """Leave the call to the library unless `condition` holds."""
    if not condition:
        raise Misaligned


def _is_fixed(value: Any) -> bool:
    """Return whether a value is immutable, and identified by its `repr`."""
    if type(value) is tuple:
        return all(map(_is_fixed, value))
    return value is None or isinstance(value, str | bytes | int | float | np.number | np.dtype)


def _attrs_key(attrs: Mapping[Any, Any]) -> str:
    require(all(map(_is_fixed, attrs.values())))
    return repr(attrs)


class Pandas:
    """The adapter for Series, and for DataFrames whose columns are one block of memory."""

    def __init__(self, module: Any) -> None:
        self.module, self.kinds = module, (module.Series, module.DataFrame)
        self.holders = self.kinds

    def has_member(self, holder: Any, name: Any) -> bool:
        """Return whether `holder[name]` is a view of one column."""
        is_flat = type(holder) is self.module.DataFrame and holder.columns.nlevels == 1
        return is_flat and type(name) is str and holder.columns.is_unique and name in holder.columns

    def values(self, x: Any) -> Any:
        """Return the ndarray of `x`, or None if that would take a copy."""
        is_one = x._mgr.is_single_block and type(x._mgr.blocks[0].values) is np.ndarray
        return x.to_numpy() if is_one else None

    def dims(self, x: Any, beside_frame: Hashable | None) -> Dims:
        """Return the names of the axes of `x`. In a call that also has a DataFrame, `beside_frame`
        is the axis that a Series lies along.
        """
        require(not x.attrs and x.flags.allows_duplicate_labels)
        return ("index", "columns") if x.ndim == 2 else (beside_frame or "index",)

    def description(self, x: Any) -> Any:
        """Return what, besides the layout of `x`, a call's result may depend on."""
        uses_numexpr = "numexpr" in sys.modules and self.module.get_option("compute.use_numexpr")
        require(not uses_numexpr or self.values(x).dtype.char in "d?")  # it promotes otherwise
        return None if x.ndim == 2 else (type(x.name), x.name, repr(x.name))

    def miniature(self, x: Any, values: Array) -> Any:
        """Return an object like `x`, with these values and default labels."""
        return type(x)(values, **({} if x.ndim == 2 else {"name": x.name}))

    def labels(self, operands: Sequence[Bare]) -> dict[Hashable, Any]:
        """Return the operands' common index along each axis."""
        found: dict[Hashable, Any] = {}
        for operand in operands:
            for dim, index in zip(operand.dims, operand.labelled.axes, strict=True):
                first = found.setdefault(dim, index)
                require(first is index or first.identical(index))
        return found

    def shared(self, result: Any, dims: Dims, operands: Sequence[Any]) -> set[Hashable]:
        """Return the axes whose index in `result` is the same object as an operand's."""
        theirs = [id(index) for x in operands for index in x.axes]
        return {dim for dim, index in zip(dims, result.axes, strict=True) if id(index) in theirs}

    def wrapped(
        self, values: Array, dims: Dims, labels: Any, _: Sequence[Bare], small: Any, shared: Any
    ) -> Any:
        """Wrap `values` with the operands' labels, as the library wrapped `small`."""
        name = {} if small.ndim == 2 else {"name": small.name}
        axes = [labels[dim] if dim in shared else labels[dim].view() for dim in dims]
        return type(small)(values, *axes, copy=False, **name)


class Xarray:
    """The adapter for DataArrays that hold an ndarray."""

    def __init__(self, module: Any) -> None:
        self.module, self.kinds = module, (module.DataArray,)
        self.holders = (module.DataArray, module.Dataset)

    def has_member(self, holder: Any, name: Any) -> bool:
        """Return whether `holder[name]` is one of its variables or coordinates."""
        is_dataset = type(holder) is self.module.Dataset
        return type(name) is str and name in (holder.variables if is_dataset else holder.coords)

    def values(self, x: Any) -> Any:
        """Return the ndarray of `x`, or None if it has none."""
        return x.variable._data if type(x.variable._data) is np.ndarray else None

    def dims(self, x: Any, _: Hashable | None) -> Dims:
        """Return the names of the axes of `x`."""
        require(len(set(x.dims)) == x.ndim)
        return tuple(x.dims)

    def description(self, x: Any) -> Any:
        """Return what, besides the layout of `x`, a call's result may depend on."""
        options = self.module.get_options()
        coords = [(name, y.dims, name in x._indexes) for name, y in x._coords.items()]
        return (
            type(x.name),
            x.name,
            repr(x.name),
            _attrs_key(x.attrs),
            repr(x.encoding),
            tuple(coords),
            options["keep_attrs"],
            options.get("arithmetic_broadcast"),
        )

    def miniature(self, x: Any, values: Array) -> Any:
        """Return a DataArray like `x`, with these values. Its coordinates get dummy attributes and
        encodings, to show whether a call keeps them.
        """
        sizes, coords = dict(zip(x.dims, values.shape, strict=True)), {}
        for name, y in x._coords.items():
            shape = [sizes[dim] for dim in y.dims]
            places = np.arange(math.prod(shape)).reshape(shape)
            coords[name] = self.module.Variable(y.dims, places, {"a": 1}, {"e": 1})
        small = self.module.DataArray(values, coords, x.dims, x.name, x.attrs)
        require(small._indexes.keys() == x._indexes.keys())
        small.encoding = dict(x.encoding)
        return small

    def labels(self, operands: Sequence[Bare]) -> dict[Hashable, Any]:
        """Return the operands' coordinates, each with its index or None."""
        found: dict[Hashable, Any] = {}
        for operand in operands:
            indexes = operand.labelled._indexes
            for name, variable in operand.labelled._coords.items():
                index = indexes.get(name)
                require(index is None or type(index) is self.module.indexes.PandasIndex)
                first, first_index = found.setdefault(name, (variable, index))
                if first is not variable:
                    require(first.dims == variable.dims)
                    require(_attrs_key(first.attrs) == _attrs_key(variable.attrs))
                    if index is None or first_index is None:
                        require(first._data is variable._data)
                    else:
                        require(first.dtype == variable.dtype and first_index.equals(index))
        return found

    def shared(self, result: Any, _: Dims, operands: Sequence[Any]) -> set[Hashable]:
        """Return the coordinates of `result` that are the same objects as an operand's."""
        theirs = [id(variable) for x in operands for variable in x._coords.values()]
        return {name for name, variable in result._coords.items() if id(variable) in theirs}

    def wrapped(
        self,
        values: Array,
        dims: Dims,
        labels: Any,
        operands: Sequence[Bare],
        small: Any,
        shared: Any,
    ) -> Any:
        """Wrap `values` with the operands' labels, as the library wrapped `small`."""
        require(all(map(_is_fixed, small.encoding.values())))
        coords = {}
        for name, like in small._coords.items():
            coords[name] = labels[name][0]
            if name not in shared:
                coords[name] = own = coords[name].copy(deep=False)
                own.attrs = own.attrs if like.attrs else {}
                own.encoding = own.encoding if like.encoding else {}
        variable = self.module.Variable(dims, values, small.attrs, small.encoding, fastpath=True)
        indexes = {name: labels[name][1] for name in small._indexes}
        return operands[0].labelled._replace(variable, coords, small.name, indexes=indexes)


def library_of(value: Any) -> Pandas | Xarray | None:
    """Return the library whose array or table this is."""
    name = type(value).__module__.partition(".")[0]
    kind: Any = {"pandas": Pandas, "xarray": Xarray}.get(name)
    library: Pandas | Xarray | None = kind and kind(sys.modules[name])
    return library if library and type(value) in library.holders else None

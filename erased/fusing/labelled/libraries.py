"""How each library's arrays are taken apart and put together, with no read of their values."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from erased.dtypes import Array

Dims = tuple[Hashable, ...]
AXES: dict[Any, str] = {0: "index", 1: "columns", "index": "index", "columns": "columns"}


class Unfit(Exception):
    """The call is left to the library."""


class Bare(NamedTuple):
    """A labelled array, its ndarray, and the names of that array's axes."""

    labelled: Any
    values: Array
    dims: Dims


def require(condition: object) -> None:
    """Leave the call to the library unless `condition` holds."""
    if not condition:
        raise Unfit


class Pandas:
    """Series, and DataFrames whose columns are one block of memory."""

    def __init__(self, module: Any) -> None:
        self.module, self.kinds = module, (module.Series, module.DataFrame)
        self.holders = self.kinds

    def has_member(self, holder: Any, name: Any) -> bool:
        """Return whether `holder[name]` is a view of one column."""
        is_flat = type(holder) is self.module.DataFrame and holder.columns.nlevels == 1
        return is_flat and type(name) is str and holder.columns.is_unique and name in holder.columns

    def values(self, x: Any) -> Any:
        """Return its ndarray, or None if that would take a copy."""
        is_one = x._mgr.is_single_block and type(x._mgr.blocks[0].values) is np.ndarray
        return x.to_numpy() if is_one else None

    def dims(self, x: Any, beside_frame: Hashable | None) -> Dims:
        """`beside_frame` is the axis that a Series lies along, in a call that has a DataFrame."""
        require(not x.attrs and x.flags.allows_duplicate_labels)
        return ("index", "columns") if x.ndim == 2 else (beside_frame or "index",)

    def description(self, x: Any) -> Any:
        """Return what else a call's result may depend on."""
        uses_numexpr = "numexpr" in sys.modules and self.module.get_option("compute.use_numexpr")
        require(not uses_numexpr or self.values(x).dtype.char in "d?")  # it promotes otherwise
        return None if x.ndim == 2 else (type(x.name), x.name)

    def miniature(self, x: Any, values: Array) -> Any:
        """Return one like it, with these values and no labels."""
        return type(x)(values, **({} if x.ndim == 2 else {"name": x.name}))

    def labels(self, operands: Sequence[Bare]) -> dict[Hashable, Any]:
        """Return the operands' common index along each axis."""
        found: dict[Hashable, Any] = {}
        for operand in operands:
            for dim, index in zip(operand.dims, operand.labelled.axes, strict=True):
                first = found.setdefault(dim, index)
                require(first is index or first.identical(index))
        return found

    def wrapped(self, values: Array, dims: Dims, labels: Any, _: Sequence[Bare], small: Any) -> Any:
        """Return a result like `small`."""
        name = {} if small.ndim == 2 else {"name": small.name}
        return type(small)(values, *[labels[dim] for dim in dims], copy=False, **name)


class Xarray:
    """DataArrays that hold an ndarray."""

    def __init__(self, module: Any) -> None:
        self.module, self.kinds = module, (module.DataArray,)
        self.holders = (module.DataArray, module.Dataset)

    def has_member(self, holder: Any, name: Any) -> bool:
        """Return whether `holder[name]` is one of its variables or coordinates."""
        is_dataset = type(holder) is self.module.Dataset
        return type(name) is str and name in (holder.variables if is_dataset else holder.coords)

    def values(self, x: Any) -> Any:
        """Return its ndarray, or None if it has none."""
        return x.variable._data if type(x.variable._data) is np.ndarray else None

    def dims(self, x: Any, _: Hashable | None) -> Dims:
        """Return the names of its axes."""
        require(len(set(x.dims)) == x.ndim)
        return tuple(x.dims)

    def description(self, x: Any) -> Any:
        """Return what else a call's result may depend on."""
        options = self.module.get_options()
        notes = repr((x.attrs, x.encoding)) if x.attrs or x.encoding else None
        return (
            type(x.name),
            x.name,
            notes,
            options["keep_attrs"],
            options.get("arithmetic_broadcast"),
        )

    def miniature(self, x: Any, values: Array) -> Any:
        """Return one like it, with these values and no labels."""
        small = self.module.DataArray(values, dims=x.dims, name=x.name, attrs=x.attrs)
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
                    require(
                        first.dims == variable.dims and repr(first.attrs) == repr(variable.attrs)
                    )
                    if index is None or first_index is None:
                        require(first._data is variable._data)
                    else:
                        require(first.dtype == variable.dtype and first_index.equals(index))
        return found

    def wrapped(
        self, values: Array, dims: Dims, labels: Any, operands: Sequence[Bare], small: Any
    ) -> Any:
        """Return a result like `small`."""
        kept = {name: pair for name, pair in labels.items() if set(pair[0].dims) <= set(dims)}
        variable = self.module.Variable(dims, values, small.attrs, small.encoding, fastpath=True)
        return operands[0].labelled._replace(
            variable, {name: pair[0] for name, pair in kept.items()}, small.name,
            indexes={name: index for name, (_, index) in kept.items() if index is not None},
        )  # fmt: skip


def library_of(value: Any) -> Pandas | Xarray | None:
    """Return the library whose array or table this is."""
    name = type(value).__module__.partition(".")[0]
    kind: Any = {"pandas": Pandas, "xarray": Xarray}.get(name)
    library: Pandas | Xarray | None = kind and kind(sys.modules[name])
    return library if library and type(value) in library.holders else None

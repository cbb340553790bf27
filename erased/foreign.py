"""Checks on whether another library's array can safely be treated as plain memory."""

import functools
import sys
from typing import Any

import numpy as np

_ARITHMETIC = [
    *[name for name, x in vars(np.lib.mixins.NDArrayOperatorsMixin).items() if callable(x)],
    *["__array_ufunc__", "__array_function__", "all", "any", "argmax", "argmin", "cumprod"],
    *["cumsum", "dot", "max", "mean", "min", "prod", "std", "sum", "var"],
]
# Overriding these changes how an array behaves, but not what its values mean.
_HABITS = ["__eq__", "__ne__", "__getitem__", "__array_wrap__"]
_PLAIN_TYPES = (np.ndarray, np.memmap)


def _overrides(kind: type, names: list[str]) -> bool:
    return any(
        getattr(kind, name) not in [getattr(x, name) for x in _PLAIN_TYPES] for name in names
    )


@functools.lru_cache
def _has_own_arithmetic(kind: type) -> bool:
    if not issubclass(kind, np.ndarray):  # a wrapper, such as pint's
        return hasattr(kind, "units") and hasattr(kind, "__array_ufunc__")
    return _overrides(kind, [name for name in _ARITHMETIC if name not in _HABITS])


@functools.lru_cache
def _has_own_habits(kind: type) -> bool:
    return issubclass(kind, np.ndarray) and kind is not np.recarray and _overrides(kind, _HABITS)


def lost_meaning(kind: type) -> str:
    """Describe what an array of this type would lose as an ndarray, or return "" if nothing."""
    if not _has_own_arithmetic(kind):
        return ""
    if hasattr(kind, "filled"):
        return "a masked array, whose mask would be lost; use .filled()"
    if kind.__module__.startswith("numpy"):  # np.matrix differs only in notation
        return ""
    return f"a {kind.__name__}, whose own arithmetic or units would be lost; use np.asarray"


def has_own_meaning(operand: object, habits: bool = True) -> bool:
    """Return whether NumPy code behaves differently on this array than on an ndarray.

    If `habits` is false, overrides of indexing, equality and `__array_wrap__` do not count.
    """
    kind: type = type(operand)
    return _has_own_arithmetic(kind) or (habits and _has_own_habits(kind))


def is_array(value: Any) -> bool:
    """Return whether `value` is a NumPy number, or an array of any library."""
    if isinstance(value, np.generic):
        return not isinstance(value, np.bool_ | np.character)
    if isinstance(value, np.ndarray) or (
        hasattr(value, "__dlpack__") and not isinstance(value, type)
    ):
        return True
    try:
        return not isinstance(value, bytes) and memoryview(value) is not None
    except Exception as error:  # an unreadable buffer counts as an array, and is refused later
        return not isinstance(error, TypeError)


def exportable(operand: Any, writes: bool) -> Any:
    """Return `operand`, detached from autograd if DLPack needs that to export it.

    torch exports any tensor's address, even if the values are not stored there, so raise
    `BufferError` for such tensors.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(operand, torch.Tensor):
        return operand
    if type(operand).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BufferError(f"a {type(operand).__name__} does not keep its values in its own memory")
    if operand.is_neg() or operand.is_conj():
        lazy = "neg" if operand.is_neg() else "conj"
        raise BufferError(f"it is a lazy view, not yet in memory; call .resolve_{lazy}()")
    if operand.is_cpu and operand.numel():
        start, item = operand.storage_offset(), operand.element_size()
        reach = sum(
            [(n - 1) * step for n, step in zip(operand.shape, operand.stride(), strict=True)]
        )
        if operand.data_ptr() == start * item:
            raise BufferError("it has no storage; if it stands for zeros, call .clone()")
        if operand.untyped_storage().nbytes() < (start + reach + 1) * item:
            raise BufferError("its storage is smaller than its elements")
    if operand.requires_grad and not torch.is_grad_enabled():
        if writes:  # make a backward pass that needs the old values raise
            torch.autograd.graph.increment_version(operand)
        return operand.detach()
    return operand

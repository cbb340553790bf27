"""What the libraries' methods do to bare arrays. These functions are rewritten, as a user's are."""

from typing import Any

import numpy as np

from erased.dtypes import Array


def where(x: Array, cond: Array, other: Any = np.nan) -> Array:
    """Keep `x` where `cond` holds."""
    return np.where(cond, x, other)


def mask(x: Array, cond: Array, other: Any = np.nan) -> Array:
    """Replace `x` where `cond` holds."""
    return np.where(cond, other, x)


def fillna(x: Array, value: Any) -> Array:
    """Replace NaN."""
    return np.where(np.isnan(x), value, x)


def clip(x: Array, lower: Any = None, upper: Any = None) -> Array:
    """Keep `x` within bounds."""
    return np.clip(x, lower, upper)


def reduced(x: Array, name: str, axis: Any, skips: bool, ddof: int) -> Any:
    """Apply the reduction `name`, ignoring NaN if `skips`, and without warning of all-NaN input."""
    if not skips or x.dtype.kind != "f":
        return getattr(x, name)(axis, **({"ddof": ddof} if name in ("var", "std") else {}))
    if name in ("min", "max"):
        return (np.fmin if name == "min" else np.fmax).reduce(x, axis)
    if name in ("sum", "prod"):
        return getattr(fillna(x, int(name == "prod")), name)(axis)
    with np.errstate(all="ignore"):
        count = (x == x).sum(axis).astype(x.dtype)
        mean = fillna(x, 0).sum(axis) / count
        if name == "mean":
            return mean
        centred = x - (np.expand_dims(mean, axis) if mean.ndim else mean)
        variance = np.where(x == x, centred * centred, 0).sum(axis) / (count - ddof)
        variance = variance * np.where(count > ddof, 1, np.nan).astype(x.dtype)
        return np.sqrt(variance) if name == "std" else variance


def reduced_in_double(x: Array, *options: Any) -> Any:
    """Apply `reduced` in float64 and convert back, as pandas does for a variance."""
    return reduced(x.astype(np.float64), *options).astype(x.dtype)

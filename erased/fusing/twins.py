"""Decides which Python functions get a twin."""

import inspect
import os
import sysconfig
from types import CodeType, FunctionType

from erased.fusing.effects import meet
from erased.fusing.rewriter import rewritten
from erased.fusing.source import source_of

_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
_INSTALLED = tuple({os.path.join(sysconfig.get_path(x), "") for x in ("purelib", "platlib")})
_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# Rewriting these would be correct but would only cost time: they do not work on plain ndarrays.
_PLAIN_PACKAGES = (
    "erased.", "pandas.", "xarray.", "numpy.ma.", "numpy.testing.", "torch.", "jax.", "numba.",
    "dask.", "pytest.", "_pytest.",
)  # fmt: skip


def is_worth_rewriting(function: FunctionType) -> bool:
    """Return False for async functions, the standard library and most of `_PLAIN_PACKAGES`."""
    code, module = function.__code__, function.__globals__.get("__name__")
    path = code.co_filename
    is_standard = path.startswith((_STANDARD, "<frozen")) and not path.startswith(_INSTALLED)
    is_plain = f"{module}.".startswith(_PLAIN_PACKAGES) and ".tests." not in f"{module}"
    is_plain &= module != "erased.fusing.labelled.formulas"
    return not (is_standard or is_plain or code.co_flags & _ASYNC)


def twin_code(function: FunctionType) -> CodeType | None:
    """Return the code of a function's twin, or None if it is to run plain."""
    meet(function)
    source = source_of(function)
    return source and rewritten(function.__code__, source)

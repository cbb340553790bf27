"""Whose code a thing is, and which of the libraries' things are known to have no state."""

import builtins
import enum
import functools
import sys
import types
from typing import Any

import numpy as np

from erased._kernels.python.op_function import OpFunction

_INSTALLED = ("site-packages", "dist-packages")
_PURE_MODULES = frozenset("""
    math cmath operator _operator itertools functools _functools copy erased erased.ops numpy
    numpy.linalg numpy.fft numpy.lib numpy.lib.stride_tricks numpy.exceptions scipy scipy.special
""".split())  # fmt: skip
_PURE_BUILTINS = frozenset("""
    abs all any bool complex dict divmod enumerate filter float frozenset int isinstance iter len
    list map max min next pow range reversed round set slice sorted str sum tuple zip
""".split())  # fmt: skip
# NumPy's that use files, clocks, the terminal or settings; and ways round the guarded modules.
_IMPURE_NAMES = frozenset("""
    load loadtxt genfromtxt fromfile fromregex memmap save savetxt savez savez_compressed datetime64
    seterr seterrcall geterr geterrcall setbufsize getbufsize set_printoptions get_printoptions
    printoptions array2string array_str array_repr show_config show_runtime info test attrgetter
    methodcaller is_ is_not
""".split())  # fmt: skip
_INDEX_TRICKS = (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid)
_SPECS = ("GatherSpec", "ScatterSpec")
_NAMED_TUPLE_METHODS = frozenset("""
    __new__ __repr__ __getnewargs__ __replace__ _make _replace _asdict
""".split())  # fmt: skip
_CODE = (types.FunctionType, property, classmethod, staticmethod)
_VALUES = (int, float, complex, bool, str, bytes, range, type(None), type(...))


class Owner(enum.Enum):
    """Of a module, and so of its classes and functions."""

    USER = enum.auto()  # its code is read, and may get stand-ins
    KNOWN = enum.auto()  # Python's, NumPy's or erased's, which take stand-ins for arrays
    OTHER = enum.auto()  # may need the very ndarray


def package_of(module: object) -> str:
    """The first part of a module's name."""
    return module.partition(".")[0] if isinstance(module, str) else ""


@functools.lru_cache
def _owner(package: str) -> Owner:
    if package in sys.stdlib_module_names or package in ("numpy", "erased", "ml_dtypes"):
        return Owner.KNOWN
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_library = any(part in path for part in _INSTALLED) or not (path or ".py").endswith(".py")
    return Owner.OTHER if is_library and package != "__main__" else Owner.USER


def owner_of(module: object, home: str) -> Owner:
    """`home` is the package of the function that was fused, which may be an installed one."""
    package = package_of(module)
    owner = _owner(package)
    return Owner.USER if owner is Owner.OTHER and package == home else owner


def module_of(function: types.FunctionType) -> object:
    """Where it was written, which `functools.wraps` does not change."""
    return function.__globals__.get("__name__")


def _own_code(kind: type, base: type) -> set[str]:
    ancestors = [x for x in kind.__mro__ if x not in base.__mro__ and x.__module__ != "enum"]
    return {name for x in ancestors for name, y in vars(x).items() if isinstance(y, _CODE)}


def is_plain_named_tuple(kind: type) -> bool:
    """Whether it is a named tuple's class, with no code of its own."""
    is_named = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return is_named and _own_code(kind, tuple) <= _NAMED_TUPLE_METHODS


def is_value(thing: Any) -> bool:
    """Whether it cannot change, and an equal one can take its place."""
    kind = type(thing)
    if issubclass(kind, enum.Enum):
        own = {name for name in _own_code(kind, enum.Enum) if not name.startswith("_")}
        return type(thing.value) in _VALUES and not own
    return kind in _VALUES or (issubclass(kind, np.dtype | np.generic) and kind is not np.void)


def is_pure(thing: Any) -> bool:
    """Whether it is a module, class or function whose results depend only on its arguments."""
    kind = type(thing)
    if issubclass(kind, types.ModuleType):
        return thing.__name__ in _PURE_MODULES
    if kind is OpFunction or any(thing is x for x in _INDEX_TRICKS):
        return True
    if kind is np.ufunc:
        homes = (np, sys.modules.get("scipy.special._ufuncs"))
        return any(getattr(home, thing.__name__, None) is thing for home in homes)
    if kind not in (type, types.FunctionType, types.BuiltinFunctionType, type(np.sum)):
        return False
    name, module = thing.__name__, thing.__module__
    if kind is type and (is_plain_named_tuple(thing) or issubclass(thing, np.number)):
        return True
    if id(getattr(sys.modules.get(module), name, None)) != id(thing):
        return False
    if module == builtins.__name__:
        return name in _PURE_BUILTINS or (kind is type and issubclass(thing, Exception))
    if package_of(module) in ("erased", "scipy"):
        return module == "erased.ops" or name in _SPECS
    return module in _PURE_MODULES and name not in _IMPURE_NAMES

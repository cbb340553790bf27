"""Prepared, dtype-erased CPU kernels for strided arrays.

The names in `__all__` are the public interface. Submodules other than `erased.ops` are private.
"""

import contextlib as _contextlib
import importlib as _importlib
import os as _os
import threading as _threading
import typing as _typing

from erased._kernels.python.plan import Plan
from erased._kernels.runtime.machine import VERSION as _VERSION
from erased.context import ExecContext, get_num_threads, set_num_threads, show_config, simd_level
from erased.errors import (
    ArityError,
    CapabilityError,
    DTypeError,
    ErasedError,
    FuseWarning,
    IntegerDivisionError,
    InvalidValueError,
    LayoutError,
    OutOfBoundsError,
    OverlapError,
    ProgramError,
    ShapeError,
    UnsupportedOpError,
)
from erased.layout import Layout, Uninit
from erased.naming import public as _public

if _typing.TYPE_CHECKING:
    from erased import ops
    from erased.dims import dim
    from erased.executors.active import execute, use_executor
    from erased.executors.contract import Executor, ExecutorCard, Flushed, Request, Unsupported
    from erased.executors.cpu import CpuExecutor
    from erased.fusing.fuse import fuse
    from erased.ops.registry import register_op
    from erased.plans.dot import DotPlan
    from erased.plans.einsum import EinsumPlan
    from erased.plans.fused import FusedPlan
    from erased.plans.indexing import (
        DynamicSlicePlan,
        DynamicUpdateSlicePlan,
        GatherPlan,
        ScatterPlan,
    )
    from erased.plans.movement import ConcatenatePlan, CopyPlan, PadPlan, ReversePlan, SlicePlan
    from erased.plans.oneshot import fused_into, map_into, zip_into
    from erased.plans.reduction import ReducePlan, ScanPlan
    from erased.plans.sorting import SortPlan
    from erased.plans.windows import ConvolutionPlan, ReduceWindowPlan
    from erased.primitives.specs import GatherSpec, ScatterSpec
    from erased.program.instructions import Instruction
    from erased.program.literals import Literal
    from erased.program.program import Program
    from erased.tracing.builder import ProgramBuilder
    from erased.tracing.trace import trace

with _contextlib.suppress(ImportError):
    _importlib.import_module("erased.integrations.threadpoolctl")

# These load at first use, to keep `import erased` quick.
_LAZY = {
    name: module
    for module, names in {
        "executors.active": "execute use_executor",
        "executors.contract": "Executor ExecutorCard Flushed Request Unsupported",
        "executors.cpu": "CpuExecutor",
        "ops.registry": "register_op",
        "plans.dot": "DotPlan",
        "plans.einsum": "EinsumPlan",
        "plans.fused": "FusedPlan",
        "plans.indexing": "DynamicSlicePlan DynamicUpdateSlicePlan GatherPlan ScatterPlan",
        "plans.movement": "ConcatenatePlan CopyPlan PadPlan ReversePlan SlicePlan",
        "plans.oneshot": "fused_into map_into zip_into",
        "plans.reduction": "ReducePlan ScanPlan",
        "plans.sorting": "SortPlan",
        "plans.windows": "ConvolutionPlan ReduceWindowPlan",
        "primitives.specs": "GatherSpec ScatterSpec",
        "dims": "dim",
        "fusing.fuse": "fuse",
        "program.instructions": "Instruction",
        "program.literals": "Literal",
        "program.program": "Program",
        "tracing.builder": "ProgramBuilder",
        "tracing.trace": "trace",
    }.items()
    for name in names.split()
}
_BELOW_OPS = ("dims", "plans", "primitives")  # layers that need not wait for `erased.ops` to load
_LOADING = _threading.RLock()

__version__ = _VERSION
__all__ = [
    "ArityError", "CapabilityError", "ConcatenatePlan", "ConvolutionPlan", "CopyPlan",
    "CpuExecutor", "DTypeError", "DotPlan", "DynamicSlicePlan", "DynamicUpdateSlicePlan",
    "EinsumPlan", "ErasedError", "ExecContext", "Executor", "ExecutorCard", "Flushed",
    "FuseWarning", "FusedPlan", "GatherPlan", "GatherSpec", "Instruction", "IntegerDivisionError",
    "InvalidValueError", "Layout", "LayoutError", "Literal", "OutOfBoundsError", "OverlapError",
    "PadPlan", "Plan", "Program", "ProgramBuilder", "ProgramError", "ReducePlan",
    "ReduceWindowPlan", "Request", "ReversePlan", "ScanPlan", "ScatterPlan", "ScatterSpec",
    "ShapeError", "SlicePlan", "SortPlan", "Uninit", "Unsupported", "UnsupportedOpError", "dim",
    "execute", "fuse", "fused_into", "get_include", "get_num_threads", "map_into", "ops",
    "register_op", "set_num_threads", "show_config", "simd_level", "trace", "use_executor",
    "zip_into",
]  # fmt: skip


@_public
def get_include() -> str:
    """The directory that holds `erased.h`.

    >>> import os
    >>> "erased.h" in os.listdir(er.get_include())
    True
    """
    return _os.path.join(_os.path.dirname(__file__), "include")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not _typing.TYPE_CHECKING:  # a type checker would take any name for one of these

    def __getattr__(name):
        if name != "ops" and name not in _LAZY:
            raise AttributeError(f"module 'erased' has no attribute {name!r}")
        # Python deadlocks if one thread imports a package while another starts on a module of it.
        with _LOADING:
            if not _LAZY.get(name, "").startswith(_BELOW_OPS):
                _importlib.import_module("erased.ops")
            if name != "ops":
                globals()[name] = getattr(_importlib.import_module(f"erased.{_LAZY[name]}"), name)
        return globals()[name]

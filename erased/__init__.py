"""Prepared, dtype-erased CPU kernels for strided arrays.

The names in `__all__` are the public interface. Submodules other than `erased.ops` are private.
"""

from erased._kernels.machine import VERSION as __version__  # noqa: F401
from erased._kernels.plan import Plan
from erased.context import ExecContext, get_num_threads, set_num_threads, show_config, simd_level
from erased.errors import *
from erased.layout import Layout, Uninit
from erased.plans.fused import FusedPlan
from erased.plans.movement import ConcatenatePlan, CopyPlan, PadPlan, ReversePlan, SlicePlan
from erased.plans.reduction import ReducePlan
from erased.plans.oneshot import fused_into, map_into, zip_into
from erased.plans.reduction import ScanPlan
from erased.plans.dot import DotPlan
from erased.plans.specs import GatherSpec, ScatterSpec
from erased.plans.indexing import DynamicSlicePlan, DynamicUpdateSlicePlan, GatherPlan, ScatterPlan
from erased import ops

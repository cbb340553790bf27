"""Print the SIMD levels that this CPU and build can run, besides the one in use."""

import erased as er
from erased._kernels.runtime.machine import usable_levels

print(*(level for level in usable_levels() if level != er.simd_level()))

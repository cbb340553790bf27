"""Arrays whose work is noted on a tape, and done when a value is needed.

This is the part of `erased.fusing` that runs for each op. It may import `_kernels.python`.
"""

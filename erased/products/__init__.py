"""Products of arrays: the `dot` primitive, its route to BLAS, and einsum's contraction orders.

The product kernel's own planner is in `_kernels/dot`.
"""

"""Products of arrays: the `dot` primitive, what is made of it, and einsum's contraction orders.

The product kernels' own planner is in `_kernels/dot`.
"""

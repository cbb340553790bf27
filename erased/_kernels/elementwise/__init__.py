"""The element-wise kernel: a register program, run on blocks that stay in L1.

It may import `runtime` and `move`.
"""

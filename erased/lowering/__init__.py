"""One rule for each primitive: its checks, its result's shape and dtype, and its steps.

Plans and graphs both go through these. It may import the vocabulary and `_kernels`.
"""

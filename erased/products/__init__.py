"""Products of arrays: the `dot` primitive, the planning of its kernel, and einsum's contraction
orders. As in BLAS, `c[M, N] = sum(a[M, K] * b[K, N])` over K, for each index of the batch.
"""

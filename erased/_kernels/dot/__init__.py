"""The product kernel and its planner. As in BLAS, `c[M, N] = sum(a[M, K] * b[K, N])` over K, for
each index of the batch. It may import `runtime`, `move`, `reduce` and `python`.
"""

"""The product kernels and their planner. As in BLAS, `c[M, N] = sum(a[M, K] * b[K, N])` over K, for
each index of the batch. The `matrix` kernel takes what is large, and the general `product` kernel
what is tiny or skinny. It may import `runtime`, `move`, `elementwise`, `reduce` and `python`.
"""

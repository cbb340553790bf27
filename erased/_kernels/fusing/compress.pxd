cimport numpy as cnp

# `compress` does `picked[:] = whole[mask]`, and `expand` does `whole[mask] = picked`. All three
# arrays are C-contiguous, and `picked` has one element for each true element of `mask`. For
# `expand` it may also be 0-d.
cdef void compress(cnp.ndarray picked, cnp.ndarray whole, cnp.ndarray mask) noexcept
cdef void expand(cnp.ndarray whole, cnp.ndarray picked, cnp.ndarray mask) noexcept
# Estimate the fraction of the mask's 8-byte words that mix true and false. NumPy is slow only on
# those.
cdef double raggedness(cnp.ndarray mask) noexcept

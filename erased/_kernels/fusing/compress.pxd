cimport numpy as cnp

# All three are C-contiguous, and `picked` has an element for each true one of `mask`.
cdef void compress(cnp.ndarray picked, cnp.ndarray whole, cnp.ndarray mask) noexcept
cdef void expand(cnp.ndarray whole, cnp.ndarray picked, cnp.ndarray mask) noexcept
# About what part of its words hold both values. NumPy is slow only on those.
cdef double raggedness(cnp.ndarray mask) noexcept

from erased._kernels.dot.product_step cimport ProductStep
from erased._kernels.dot.vectorisation cimport Vectorisation


# Returns the step of the largest tile that fits. A `k_tile` fixes a lone K axis's length. A product
# that is `in_place` has all of K and N in each tile, and so may not fit: that gives None.
cdef ProductStep tiled_product(Vectorisation choice, Py_ssize_t k_tile, bint in_place=*)

from erased._kernels.dot.contraction cimport Contraction
from erased._kernels.runtime.step cimport Step


# Returns a step for the product, or None if it is not one that four lanes do best.
cdef Step short_product(Contraction product)

from erased._kernels.dot.contraction cimport Contraction
from erased._kernels.runtime.step cimport Step


# Returns a step for the product, or None if it is not one of small matrices that lie end to end.
cdef Step small_matrices(Contraction product)

from erased._kernels.dot.matrix_choice cimport MatrixChoice
from erased._kernels.dot.matrix_step cimport MatrixStep


# Returns the step for a choice, or None if no tile fits the workspace. `finish` is None, or an
# `Epilogue` whose views have the shape of the product's result.
cdef MatrixStep matrix_step(MatrixChoice choice, finish)

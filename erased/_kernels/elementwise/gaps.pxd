from erased._kernels.elementwise.elementwise_step cimport ElementwiseStep

# Sets the step's tile and pitches, and returns the operands to pack; or returns None, with the tile
# reset. The work takes `element_cost` nanoseconds for each element, or each place in a gap.
cdef list tile_across_gaps(ElementwiseStep step, double element_cost)

cpdef bint is_plannable(operand) noexcept
cpdef tuple weak_scalar(number)

cdef class Template:
    cdef readonly list tokens, operands
    cdef list numbers  # the numbers that became constant tokens, not operands

    cdef bint add(self, value, bint takes_numbers, int depth) except -1
    cdef object role_of(self, number)
    cdef bint add_other(self, value, bint takes_numbers, int depth) except -1
    cdef bint add_all(self, kind, values, bint takes_numbers, int depth) except -1
    cdef bint add_operand(self, token, operand) except -1
    cdef bint add_constant(self, value) except -1

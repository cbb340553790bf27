"""The values of an element-wise expression, as its planner takes them."""

cimport cython
cimport numpy as cnp

from erased._kernels.runtime.machine cimport optional_loop

cnp.import_array()


@cython.final
@cython.no_gc
cdef class Operation:
    """One value of an expression: what the loop for `op` and `types` makes of earlier values.

    An `itemsize` of 0 is a check, which always runs. `weight` is its time, in additions.
    """

    def __init__(self, str op, str types, Py_ssize_t itemsize, tuple operands, int weight=1):
        self.ops, self.types, self.itemsize = (op,), types, itemsize
        self.operands, self.weight, self.variant = operands, weight, ""

    @staticmethod
    def constant(cnp.ndarray item):
        """The value that is the one element of `item` everywhere."""
        cdef Operation operation = Operation("constant", "", cnp.PyArray_ITEMSIZE(item), (), 0)
        operation.item = item
        return operation

    cdef Operation but(self, tuple ops, tuple operands, str variant):
        cdef Operation other = Operation.__new__(Operation)
        other.ops, other.operands, other.variant = ops, operands, variant
        other.types, other.itemsize, other.item = self.types, self.itemsize, self.item
        other.weight = self.weight
        return other

    cdef str loop(self):
        return " ".join(self.ops + ((self.types, self.variant) if self.variant else (self.types,)))

    cdef bint has_loop(self) except -1:
        return optional_loop(self.loop()) != NULL


def needed_code(list code, Py_ssize_t inputs, roots):
    """What `roots` depend on, numbered anew: the old numbers of the inputs, the code, the roots."""
    cdef Operation operation
    cdef list needed = [False] * (inputs + len(code))
    for root in roots:
        needed[root] = True
    for value in reversed(range(len(code))):
        for operand in (<Operation>code[value]).operands if needed[inputs + value] else ():
            needed[operand] = True
    if False not in needed:
        return range(inputs), code, list(roots)
    numbers = {value: n for n, value in enumerate([x for x in range(len(needed)) if needed[x]])}
    return [x for x in numbers if x < inputs], [
        operation.but(operation.ops, tuple([numbers[x] for x in operation.operands]), "")
        for value, operation in enumerate(code, inputs) if needed[value]
    ], [numbers[root] for root in roots]

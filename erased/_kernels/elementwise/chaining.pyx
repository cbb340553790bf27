"""Finds the pairs and triples of float ops that have a loop of their own."""

cimport cython

from erased._kernels.elementwise.loop_call cimport LoopCall


@cython.final
cdef class Chainer:
    """Joins each cheap op that has one use to that use, where a loop does both."""

    cdef list values  # the operation of each; None for an input, and once it is joined
    cdef list uniform, uses

    def __init__(self, list values, list uniform, list results):
        cdef LoopCall operation
        self.values, self.uniform, self.uses = values, uniform, [0] * len(values)
        for operation in values:
            for operand in operation.operands if operation is not None else ():
                self.uses[operand] += 1
        for result in results:
            self.uses[result] += 2

    cdef LoopCall joinable(self, value):
        cdef LoopCall operation = self.values[value]
        if operation is None or self.uses[value] != 1 or self.uniform[value]:
            return None
        return operation if operation.is_binary() else None

    cdef bint is_quotient(self, value) except -1:
        cdef LoopCall operation = self.joinable(value)
        return operation is not None and operation.ops == ("divide",)

    cdef bint join(self, Py_ssize_t value, tuple ops, tuple operands, tuple absorbed) except -1:
        """A chain's variant says which operands are vectors and which scalars, as in vsv."""
        cdef LoopCall chain = (<LoopCall>self.values[value]).but(
            ops, operands, "".join(["s" if self.uniform[x] else "v" for x in operands])
        )
        if not chain.has_loop():
            return False
        self.values[value] = chain
        for inner in absorbed:
            self.values[inner] = None
        return True

    cdef bint join_side(self, Py_ssize_t value, LoopCall last, int side) except -1:
        inner, other = last.operands[side], last.operands[1 - side]
        cdef LoopCall first = self.joinable(inner)
        if first is None:
            return False
        ops = first.ops + (("subtract_from",) if side and last.ops == ("subtract",) else last.ops)
        a, b = first.operands
        if ops[0] in ("add", "multiply") and (self.uniform[a] or self.is_quotient(b)):
            a, b = b, a
        if ops == ("multiply", "add") and self.is_quotient(a) and self.join(
            value, ("divide", *ops), (*(<LoopCall>self.values[a]).operands, b, other), (inner, a)
        ):
            return True
        return self.join(value, ops, (a, b, other), (inner,))

    cdef int join_all(self) except -1:
        cdef LoopCall last
        for value, last in enumerate(self.values):
            if last is not None and last.is_binary() and not self.join_side(value, last, 0):
                self.join_side(value, last, 1)
        return 0


cdef int join_chains(list values, list uniform, list results) except -1:
    return Chainer(values, uniform, results).join_all()

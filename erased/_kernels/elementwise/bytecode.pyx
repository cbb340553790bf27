"""Turns an element-wise expression into a register program. Registers are reused by liveness."""

cimport cython
cimport numpy as cnp

from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.tables cimport new_list, new_table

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


@cython.final
cdef class Chainer:
    """Joins each cheap op that has one use to that use, where a loop does both."""

    cdef list values  # the operation of each; None for an input, and once it is joined
    cdef list uniform, uses

    def __init__(self, list values, list uniform, list results):
        cdef Operation operation
        self.values, self.uniform, self.uses = values, uniform, [0] * len(values)
        for operation in values:
            for operand in operation.operands if operation is not None else ():
                self.uses[operand] += 1
        for result in results:
            self.uses[result] += 2

    cdef Operation joinable(self, value):
        cdef Operation operation = self.values[value]
        if operation is None or self.uses[value] != 1 or self.uniform[value]:
            return None
        return operation if len(operation.operands) == 2 else None

    cdef bint is_quotient(self, value) except -1:
        cdef Operation operation = self.joinable(value)
        return operation is not None and operation.ops == ("divide",)

    cdef bint join(self, Py_ssize_t value, tuple ops, tuple operands, tuple absorbed) except -1:
        """A chain's variant says which operands are vectors and which scalars, as in vsv."""
        cdef Operation chain = (<Operation>self.values[value]).but(
            ops, operands, "".join(["s" if self.uniform[x] else "v" for x in operands])
        )
        if not chain.has_loop():
            return False
        self.values[value] = chain
        for inner in absorbed:
            self.values[inner] = None
        return True

    cdef bint join_side(self, Py_ssize_t value, Operation last, int side) except -1:
        inner, other = last.operands[side], last.operands[1 - side]
        cdef Operation first = self.joinable(inner)
        if first is None:
            return False
        ops = first.ops + (("subtract_from",) if side and last.ops == ("subtract",) else last.ops)
        a, b = first.operands
        if ops[0] in ("add", "multiply") and (self.uniform[a] or self.is_quotient(b)):
            a, b = b, a
        if ops == ("multiply", "add") and self.is_quotient(a) and self.join(
            value, ("divide", *ops), (*(<Operation>self.values[a]).operands, b, other), (inner, a)
        ):
            return True
        return self.join(value, ops, (a, b, other), (inner,))

    cdef int join_all(self) except -1:
        cdef Operation last
        for value, last in enumerate(self.values):
            if last is not None and len(last.operands) == 2 and not self.join_side(value, last, 0):
                self.join_side(value, last, 1)
        return 0


cdef Operation moving(str op, Py_ssize_t itemsize, value):
    """A loop that knows its operand by width alone."""
    return Operation(op, str(itemsize), itemsize, (value,))


cdef list spread_scalars(list values, list sizes, list uniform, list results):
    """The instructions as (result, operation), with each uniform operand of a whole block given to
    a loop that takes a scalar, or else splatted. Appends new values to the other lists."""
    cdef list instructions = []
    cdef Operation operation, variant

    def splat(value):
        sizes.append(sizes[value])
        uniform.append(False)
        instructions.append((len(sizes) - 1, moving("splat", sizes[value], value)))
        return len(sizes) - 1

    for value, operation in enumerate(values):
        if operation is None or operation.item is not None:
            continue
        operands = operation.operands
        if not (uniform[value] or operation.variant) and True in [uniform[x] for x in operands]:
            side = "left" if uniform[operands[0]] else "right"
            variant = operation.but(operation.ops, operands, side)
            operation = variant if variant.has_loop() else operation.but(
                operation.ops, tuple([splat(x) if uniform[x] else x for x in operands]), ""
            )
        instructions.append((value, operation))
    results[:] = [splat(value) if uniform[value] else value for value in results]
    return instructions


cdef Bytecode assemble(
    list code, list input_sizes, list uniform_inputs, list results, list deferred
):
    cdef Bytecode program = Bytecode.__new__(Bytecode)
    cdef list sizes = list(input_sizes), uniform = list(uniform_inputs), places = []
    cdef Py_ssize_t inputs = len(sizes), outputs = len(results), index, column
    cdef list values = [None] * inputs + code
    cdef dict slots = {value: outputs + value for value in range(inputs)}
    cdef Operation operation
    for value, operation in enumerate(code, inputs):
        sizes.append(operation.itemsize)
        uniform.append(False not in [uniform[x] for x in operation.operands])
        if operation.item is not None:
            slots[value] = outputs + inputs + len(places)
            places.append(<Py_ssize_t>cnp.PyArray_BYTES(operation.item))
    if len(code) > 1:
        Chainer(values, uniform, results).join_all()
    results = list(results)
    cdef list instructions = spread_scalars(values, sizes, uniform, results)
    program.constant_count = len(places)

    cdef list stores = [], once = [entry for entry in instructions if uniform[entry[0]]]
    if once:
        instructions = once + [entry for entry in instructions if not uniform[entry[0]]]
    program.cell_count = len(once)
    for value, _ in once:
        slots[value] = outputs + inputs + len(places)
        places.append(0)

    for output, value in enumerate(results):
        if deferred[output] is None and value not in slots:
            slots[value] = output
            continue
        if value < inputs and outputs > 1:  # another output may overwrite this input
            sizes.append(sizes[value])
            uniform.append(False)
            instructions.append((len(sizes) - 1, moving("copy", sizes[value], value)))
            value = len(sizes) - 1
        slots[-1 - output] = output
        stores.append((-1 - output, moving(deferred[output] or "copy", sizes[value], value)))
    instructions += stores

    cdef dict last_use = {
        x: index for index, (_, operation) in enumerate(instructions) for x in operation.operands
    }
    cdef dict free = {}
    cdef set borrowed = set()
    program.table = new_table(len(instructions), COLUMNS)
    program.names = []
    for index, (value, operation) in enumerate(instructions):
        name, operands = operation.loop(), operation.operands
        program.names.append(name)
        if value not in slots:  # never an operand's register: loops assume that nothing aliases
            if free.get(sizes[value]):
                slots[value] = free[sizes[value]].pop()
            else:
                slots[value] = outputs + inputs + len(places)
                places.append(program.register_bytes)
                program.register_bytes += sizes[value]
            borrowed.add(value)
        program.table[index, <int>LOOP] = <Py_ssize_t>find_loop(name)
        program.table[index, <int>TARGET] = slots[value]
        for column, operand in enumerate(operands):
            program.table[index, FIRST + column] = slots[operand]
        for used in (*operands, value):
            if used in borrowed and last_use.get(used, index) == index:
                borrowed.remove(used)
                free.setdefault(sizes[used], []).append(slots[used])

    program.length = len(instructions)
    program.register_count = len(places) - program.constant_count - program.cell_count
    program.places = new_list(len(places))
    for index in range(len(places)):
        program.places[index] = places[index]
    return program


@cython.final
cdef class Bytecode:
    """A register program over blocks."""

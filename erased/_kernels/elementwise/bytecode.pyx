"""Turns an element-wise expression into a register program. Registers are reused by liveness."""

cimport cython
cimport numpy as cnp

from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.tables cimport new_list, new_table

cnp.import_array()


cdef str kinds_of(list operands, list uniform):
    return "".join(["s" if uniform[x] else "v" for x in operands])


cdef bint is_quotient(list code, Py_ssize_t first, list uses, Py_ssize_t value) except -1:
    """Whether a value is a float division with one use."""
    if value < first or uses[value] != 1:
        return False
    return code[value - first][0] in ("divide float32", "divide float64")


cdef list chain_ops(list code, list uniform_inputs, list results):
    """`code`, with each cheap op that has one use joined to that use, where a loop does both.

    The first loses its name. The joined one is "<ops> <dtype> <kinds>", where `kinds` says which
    operands are vectors and which scalars, as in vsv.
    """
    cdef Py_ssize_t first = len(uniform_inputs)
    cdef list uniform = list(uniform_inputs), uses = [0] * (first + len(code))
    for name, _, operands in code:
        uniform.append(name is None or False not in [uniform[x] for x in operands])
        for operand in operands if name else ():
            uses[operand] += 1
    for result in results:
        uses[result] += 2
    code = list(code)
    for index, (name, size, operands) in enumerate(code):
        for side in range(2 if name and len(operands) == 2 else 0):
            inner = operands[side]
            if inner < first or uses[inner] != 1 or uniform[inner]:
                continue
            before, _, leading = code[inner - first]
            if len(leading) != 2:
                continue
            after = name.replace("subtract", "subtract_from") if side else name
            chain, joined = f"{before.split()[0]} {after}", [*leading, operands[1 - side]]
            absorbed = [inner]
            if chain.startswith(("add", "multiply")) and (
                uniform[joined[0]]
                or (is_quotient(code, first, uses, joined[1]) and not uniform[joined[1]])
            ):
                joined[0], joined[1] = joined[1], joined[0]
            if chain.startswith("multiply add") and is_quotient(code, first, uses, joined[0]):
                longer = [*code[joined[0] - first][2], *joined[1:]]
                if optional_loop(f"divide {chain} {kinds_of(longer, uniform)}") != NULL:
                    chain, absorbed, joined = f"divide {chain}", [inner, joined[0]], longer
            chain = f"{chain} {kinds_of(joined, uniform)}"
            if optional_loop(chain) != NULL:
                for value in absorbed:
                    code[value - first] = ("", 0, ())
                code[index] = (chain, size, joined)
                break
    return code


cdef list spread_scalars(list code, list sizes, list uniform, list results):
    """The instructions as (loop, result, operands), with each uniform operand of a whole block
    given to a loop that takes a scalar, or else splatted. Appends new values to the other lists."""
    cdef list instructions = []
    cdef Py_ssize_t first = len(sizes)
    sizes += [entry[1] for entry in code]
    uniform += [True] * len(code)

    def splat(value):
        sizes.append(sizes[value])
        uniform.append(False)
        instructions.append((f"splat {sizes[value]}", len(sizes) - 1, (value,)))
        return len(sizes) - 1

    for value, (name, _, operands) in enumerate(code, first):
        if not name:
            continue
        scalars = [uniform[operand] for operand in operands]
        uniform[value] = False not in scalars
        if not uniform[value] and True in scalars and name.count(" ") < 3:
            variant = f"{name} {'left' if scalars[0] else 'right'}"
            if optional_loop(variant) != NULL:
                name = variant
            else:
                operands = [splat(x) if uniform[x] else x for x in operands]
        instructions.append((name, value, operands))
    results[:] = [splat(value) if uniform[value] else value for value in results]
    return instructions


cdef Bytecode assemble(
    list code, list input_sizes, list uniform_inputs, list results, list deferred
):
    cdef Bytecode program = Bytecode.__new__(Bytecode)
    cdef list sizes = list(input_sizes), uniform = list(uniform_inputs), places = []
    cdef Py_ssize_t inputs = len(sizes), outputs = len(results), index, column
    results = list(results)
    cdef list instructions = spread_scalars(
        chain_ops(code, uniform, results) if len(code) > 1 else code, sizes, uniform, results
    )

    cdef dict slots = {value: outputs + value for value in range(inputs)}
    for value, (name, _, array) in enumerate(code, inputs):
        if name is None:
            slots[value] = outputs + inputs + len(places)
            places.append(<Py_ssize_t>cnp.PyArray_BYTES(array))
    program.constant_count = len(places)

    cdef list stores = [], once = [entry for entry in instructions if uniform[entry[1]]]
    if once:
        instructions = once + [entry for entry in instructions if not uniform[entry[1]]]
    program.cell_count = len(once)
    for _, value, _ in once:
        slots[value] = outputs + inputs + len(places)
        places.append(0)

    for output, value in enumerate(results):
        if deferred[output] is None and value not in slots:
            slots[value] = output
            continue
        if value < inputs and outputs > 1:  # another output may overwrite this input
            sizes.append(sizes[value])
            uniform.append(False)
            instructions.append((f"copy {sizes[value]}", len(sizes) - 1, (value,)))
            value = len(sizes) - 1
        slots[-1 - output] = output
        stores.append((f"{deferred[output] or 'copy'} {sizes[value]}", -1 - output, (value,)))
    instructions += stores

    cdef dict last_use = {
        x: index for index in range(len(instructions)) for x in instructions[index][2]
    }
    cdef dict free = {}
    cdef set borrowed = set()
    program.table = new_table(len(instructions), COLUMNS)
    for index, (name, value, operands) in enumerate(instructions):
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
    program.names = [instruction[0] for instruction in instructions]
    program.places = new_list(len(places))
    for index in range(len(places)):
        program.places[index] = places[index]
    return program


@cython.final
cdef class Bytecode:
    """A register program over blocks."""

"""Turns an element-wise expression into a register program. Registers are reused by liveness."""

cimport cython
cimport numpy as cnp

from erased._kernels.machine cimport find_loop, optional_loop
from erased._kernels.tables cimport new_list, new_table

cnp.import_array()


cdef list chain_pairs(list code, list uniform_inputs, list results):
    """`code`, with each cheap op that has one use joined to that use, where a loop does both.

    The first of a pair loses its name; the second's ends in which operands are scalars, as in vsv.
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
            inner, last = operands[side], operands[1 - side]
            if (
                inner < first or uses[inner] != 1 or uniform[inner]
                or len(code[inner - first][2]) != 2
            ):
                continue
            before, (a, b) = code[inner - first][0].split()[0], code[inner - first][2]
            if before != "subtract" and uniform[a]:
                a, b = b, a
            after = name.replace("subtract", "subtract_from") if side else name
            kinds = "".join(["s" if uniform[x] else "v" for x in (a, b, last)])
            if optional_loop(f"{before} {after} {kinds}") != NULL:
                code[inner - first], code[index] = ("", 0, ()), (
                    f"{before} {after} {kinds}", size, (a, b, last)
                )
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
        chain_pairs(code, uniform, results) if len(code) > 1 else code, sizes, uniform, results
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
        program.table[index, <int>SECOND] = FETCHES_SLOT
        program.table[index, <int>THIRD] = FETCH_COUNT_SLOT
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

"""Compiles a formula to a register program. Registers are reused by liveness."""

cimport cython
cimport numpy as cnp

from erased._kernels.elementwise.accumulation cimport gather_runs, order_codes
from erased._kernels.elementwise.chaining cimport join_chains
from erased._kernels.elementwise.loop_call cimport LoopCall, call_for
from erased._kernels.runtime.loop_types cimport Order
from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.runtime.tables cimport new_list, new_table

cnp.import_array()


cdef LoopCall moving(str op, Py_ssize_t itemsize, value):
    """Return a call of a loop that only moves items, and so needs only their size."""
    return LoopCall(op, str(itemsize), itemsize, (value,))


cdef list spread_scalars(sequence, list values, list sizes, list uniform, list results):
    """Return the instructions as (value, call). A uniform operand goes to a variant of the loop
    that takes a scalar, or else is splatted to a block. Splats are appended to the other lists."""
    cdef list instructions = []
    cdef LoopCall operation, variant

    def splat(value):
        sizes.append(sizes[value])
        uniform.append(False)
        instructions.append((len(sizes) - 1, moving("splat", sizes[value], value)))
        return len(sizes) - 1

    for value in sequence:
        operation = values[value]
        if operation is None or operation.item is not None:
            continue
        operands = operation.operands
        takes_scalars = uniform[value] or operation.variant or operation.orders
        if not takes_scalars and True in [uniform[x] for x in operands]:
            side = "left" if uniform[operands[0]] else "right"
            variant = operation.but(operation.ops, operands, side)
            operation = variant if variant.has_loop() else operation.but(
                operation.ops, tuple([splat(x) if uniform[x] else x for x in operands]), ""
            )
        instructions.append((value, operation))
    results[:] = [splat(value) if uniform[value] else value for value in results]
    return instructions


cdef list with_fetches(list orders, list fetched):
    """Spread prefetches through the orders, since a burst of them only stalls."""
    orders, count = list(orders), len(orders)
    for n in reversed(range(len(fetched))):
        orders.insert(1 + n * count // len(fetched), ("fetch", fetched[n]))
    return orders


cdef bytearray encode(list orders, dict slots, list uniform, Py_ssize_t first_spill):
    cdef dict codes = order_codes()
    cdef bytearray table = bytearray((len(orders) + 1) * sizeof(Order))
    cdef Order* order = <Order*><char*>table
    for name, *operands in [*orders, ("stop",)]:
        places = [(slots[x], uniform[x] - 1) if x >= 0 else (first_spill + ~x, 0) for x in operands]
        (first, first_moves), (second, second_moves) = [*places, (0, 0), (0, 0)][:2]
        order[0] = Order(codes[name], first, first_moves, second, second_moves)
        order += 1
    return table


cdef Bytecode assemble(
    formula, list input_sizes, list uniform_inputs, list deferred, Py_ssize_t least_ops,
    list fetched,
):
    cdef Bytecode program = Bytecode.__new__(Bytecode)
    cdef list sizes = list(input_sizes), uniform = list(uniform_inputs), places = []
    cdef list results = list(formula.results)
    cdef Py_ssize_t inputs = len(sizes), outputs = len(results), index, column
    cdef Py_ssize_t loop_start = formula.loop_start
    cdef list code = [call_for(x, formula.code) for x in formula.code[inputs:]]
    cdef list values = [None] * inputs + code
    cdef dict slots = {value: outputs + value for value in range(inputs)}
    cdef LoopCall operation
    for value, operation in enumerate(code, inputs):
        sizes.append(operation.itemsize)
        uniform.append(value < loop_start)
        if operation.item is not None:
            slots[value] = outputs + inputs + len(places)
            places.append(<Py_ssize_t>cnp.PyArray_BYTES(operation.item))
    program.constants = [operation.item for operation in code if operation.item is not None]
    sequence = [inputs] * len(code)
    if len(code) > 1:
        sequence = gather_runs(values, sizes, uniform, results, least_ops)
        join_chains(values, uniform, results)
    cdef list instructions = spread_scalars(sequence, values, sizes, uniform, results)
    cdef list runs = [entry for entry in instructions if (<LoopCall>entry[1]).orders]
    for value, _ in runs:  # each one's orders are a constant
        slots[value, "orders"] = outputs + inputs + len(places)
        places.append(0)
    program.constant_count = len(places)

    cdef list stores = [], once = [entry for entry in instructions if uniform[entry[0]]]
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
        targets, orders = operation.targets or (value,), operation.orders
        program.names.append(f"{name} ({len(orders)} orders)" if orders else name)
        for target in targets:
            if target in slots:
                continue
            if free.get(sizes[target]):  # never an operand's register: loops assume no aliases
                slots[target] = free[sizes[target]].pop()
            else:
                slots[target] = outputs + inputs + len(places)
                places.append(program.register_bytes)
                program.register_bytes += sizes[target]
            borrowed.add(target)
        program.table[index, <int>LOOP] = <Py_ssize_t>find_loop(name)
        program.table[index, <int>TARGET] = slots[targets[0]]
        for column, operand in enumerate([(value, "orders")] if orders else operands):
            program.table[index, FIRST + column] = slots[operand]
        for used in (*operands, *targets):
            if used in borrowed and last_use.get(used, index) == index:
                borrowed.remove(used)
                free.setdefault(sizes[used], []).append(slots[used])

    program.order_tables = []
    for value, operation in runs:
        mine = [x for x in fetched if x in operation.operands + operation.targets]
        fetched = [x for x in fetched if x not in mine]
        orders = with_fetches(operation.orders, mine)
        table = encode(orders, slots, uniform, outputs + inputs + len(places))
        program.order_tables.append(table)
        places[slots[value, "orders"] - outputs - inputs] = <Py_ssize_t><char*>table
        spills = [~x for order in operation.orders for x in order[1:]]
        program.spill_count = max(program.spill_count, 1 + max(spills))
    program.length = len(instructions)
    program.register_count = len(places) - program.constant_count - program.cell_count
    program.places = new_list(len(places))
    for index in range(len(places)):
        program.places[index] = places[index]
    return program


@cython.final
cdef class Bytecode:
    """A register program over blocks."""

"""Compiles a formula to a register program, of block loops and machine code.

Every program can run on block loops alone. It does so on a block that is shorter than a vector,
and where machine code has met a rare argument. Registers are reused by liveness.
"""

cimport cython
cimport numpy as cnp

import numpy as np

from erased._kernels.elementwise.machine_code cimport LoadedLoop, new_kernel, run_as_block_loop
from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.tables cimport new_table, table_of

from erased.codegen.stages import EmittedRun, cut
from erased.dtypes import dtype_named
from erased.formulas.loops import loop_for
from erased.formulas.passes import hoist

cnp.import_array()


@cython.final
@cython.no_gc
cdef class Assembly:
    """Lists instructions, as (name, loop, targets, operands, kernel), on numbered values. The first
    of those are the formula's, and the others are copies, splats, and constants of its own."""

    cdef tuple code, results, deferred
    cdef list sizes, uniform, instructions
    cdef dict steps  # the bytes between elements, for each input that is not contiguous
    cdef dict constants  # their addresses, by their values
    cdef dict copies  # the contiguous copy of each such input, in the list that is being made
    cdef list owners

    def __init__(self, formula, setting):
        inputs = setting.accesses[len(formula.results):]
        self.code, self.results, self.deferred = formula.code, formula.results, setting.deferred
        self.constants, self.owners = {}, []
        self.sizes = [*setting.sizes] + [
            dtype_named(x.dtype).itemsize if x.dtype else 0 for x in self.code[len(inputs):]
        ]
        self.uniform = [not step for step, _, _ in inputs]
        self.uniform += [n < formula.loop_start for n in range(len(inputs), len(self.code))]
        self.steps = {n: x[0] for n, x in enumerate(inputs) if x[0] not in (0, self.sizes[n])}
        for value, operation in enumerate(self.code):
            if operation.op == "constant":
                self.keep(value, np.frombuffer(operation.literal, np.uint8))

    cdef int keep(self, value, item) except -1:
        self.owners.append(item := np.array(item))  # a copy is aligned for any number
        self.constants[value] = <Py_ssize_t>cnp.PyArray_BYTES(item)
        return 0

    cdef object new_value(self, size):
        self.sizes.append(size)
        self.uniform.append(False)
        return len(self.sizes) - 1

    cdef object call(self, str name, target, tuple operands):
        self.instructions.append((name, <Py_ssize_t>find_loop(name), (target,), operands, None))
        return target

    cdef object moved(self, str op, value):
        return self.call(f"{op} {self.sizes[value]}", self.new_value(self.sizes[value]), (value,))

    cdef object contiguous(self, value):
        """Return a value as a block loop reads it, with its elements side by side."""
        if value in self.steps and value not in self.copies:
            self.keep(step := self.new_value(0), np.intp(self.steps[value]))
            target = self.new_value(self.sizes[value])
            self.copies[value] = self.call(f"stepped {self.sizes[value]}", target, (value, step))
        return self.copies.get(value, value)

    cdef int add_loop(self, value) except -1:
        """A uniform operand goes to a variant of the loop that takes a scalar, or is splatted."""
        op, dtype, args, _ = self.code[value]
        name = " ".join(loop_for(op, self.code[args[len(args) - 1]].dtype, dtype))
        operands = [self.contiguous(x) for x in args]
        if not self.uniform[value] and True in [self.uniform[x] for x in operands]:
            variant = f"{name} {'left' if self.uniform[operands[0]] else 'right'}"
            if optional_loop(variant) != NULL:
                name = variant
            else:
                operands = [self.moved("splat", x) if self.uniform[x] else x for x in operands]
        self.call(name, value, tuple(operands))
        return 0

    cdef int add_run(self, run, LoadedLoop kernel) except -1:
        value = self.new_value(0)
        self.constants[value] = <Py_ssize_t><void*>kernel
        loop = <Py_ssize_t><void*>run_as_block_loop
        self.instructions.append((str(run), loop, run.outputs, (value, *run.inputs), kernel))
        return 0

    cdef tuple listed(self, stages, dict kernels):
        """Return the instructions of these stages and of the stores, and the outputs' values."""
        cdef dict outputs = {}
        cdef list stores = []
        self.instructions, self.copies = [], {}
        for stage in stages:
            if type(stage) is EmittedRun:
                self.add_run(stage, kernels[stage])
            else:
                self.add_loop(stage)
        for output, value in enumerate(self.results):
            value = self.moved("splat", value) if self.uniform[value] else self.contiguous(value)
            is_input = value < len(self.code) and self.code[value].op == "input"
            if self.deferred[output] is None and not is_input and value not in outputs:
                outputs[value] = output
                continue
            if is_input and len(self.results) > 1:  # another output may overwrite this input
                value = self.moved("copy", value)
            stores.append((output, value))
        for output, value in stores:
            name = f"{self.deferred[output] or 'copy'} {self.sizes[value]}"
            outputs[self.call(name, self.new_value(0), (value,))] = output
        return self.instructions, outputs


cdef int write(Bytecode program, list instructions, dict slots, list sizes, list places) except -1:
    """Give the other values registers, after the `slots` that are taken, and add the instructions
    to the table. A result never gets an operand's register, since loops assume no aliases."""
    cdef dict last_use = {x: index for index, entry in enumerate(instructions) for x in entry[3]}
    cdef dict free = {}, borrowed = {}
    cdef Py_ssize_t index, column, row = program.staged_length
    cdef Py_ssize_t first = len(places) - program.register_count, first_slot = slots[None]
    cdef list ends = [*places[first + 1:], program.register_bytes]
    for index in range(program.register_count):  # those of an earlier list
        free.setdefault(ends[index] - places[first + index], []).append(first_slot + first + index)
    for index, (_, loop, targets, operands, kernel) in enumerate(instructions):
        for target in targets:
            if target not in slots and not free.get(sizes[target]):
                free[sizes[target]] = [first_slot + len(places)]
                places.append(program.register_bytes)
                program.register_bytes += sizes[target]
                program.register_count += 1
            if target not in slots:
                slots[target] = borrowed[target] = free[sizes[target]].pop()
        program.table[row + index, <int>LOOP] = loop
        program.table[row + index, <int>TARGET] = slots[targets[0]]
        for column, operand in enumerate(operands[:1] if kernel else operands):
            program.table[row + index, FIRST + column] = slots[operand]
        for column, operand in enumerate((*targets, *operands[1:]) if kernel else ()):
            (<LoadedLoop>kernel).slots[column] = slots[operand]
        for used in (*operands, *targets):
            if used in borrowed and last_use.get(used, index) == index:
                free.setdefault(sizes[used], []).append(borrowed.pop(used))
    program.staged_length += len(instructions)
    return 0


cdef dict kernels_of(stages):
    """Return a kernel for each run, or none at all if the system refuses executable memory."""
    cdef dict kernels = {
        run: new_kernel(run.loop, run.options, run.lookahead_step, run.outputs + run.inputs)
        for run in stages if type(run) is EmittedRun
    }
    return {} if None in kernels.values() else kernels


cdef Bytecode assemble(formula, setting):
    cdef Bytecode program = Bytecode.__new__(Bytecode)
    cdef Py_ssize_t outputs = len(formula.results), inputs = len(setting.sizes)
    formula = hoist(formula, tuple([not step for step, _, _ in setting.accesses[outputs:]]))
    cdef Assembly assembly = Assembly(formula, setting)
    cdef list computed = [n for n, x in enumerate(formula.code) if x.args]
    cdef list cells = [n for n in computed if assembly.uniform[n]]
    assembly.instructions, assembly.copies = [], {}
    for value in cells:
        assembly.add_loop(value)
    cdef list once = assembly.instructions, lists = [assembly.listed(computed[len(cells):], {})]

    stages, is_whole = cut(formula, setting) if setting.emits else ((), False)
    cdef dict kernels = kernels_of(stages)
    if kernels and not is_whole:
        lists.append(assembly.listed(stages, kernels))
    program.owners, program.cell_count = [*assembly.owners, kernels], len(cells)
    program.constant_count = len(assembly.constants)
    cdef list places = [*assembly.constants.values(), *[0] * len(cells)]
    cdef dict slots = {
        value: outputs + n for n, value in enumerate([*range(inputs), *assembly.constants, *cells])
    }
    slots[None] = outputs + inputs  # the slot of the first place
    program.table = new_table(len(once) + sum([len(entry[0]) for entry in lists]) + 1, COLUMNS)
    write(program, once, slots, assembly.sizes, places)
    for instructions, targets in lists:
        write(program, instructions, slots | targets, assembly.sizes, places)
        program.length = program.length or program.staged_length
        program.names = [entry[0] for entry in once + instructions]
    read = {x for entry in once for x in entry[3] if x < inputs}
    program.places, program.cell_inputs = table_of(places), table_of([outputs + x for x in read])
    for run, kernel in kernels.items():
        program.scratch_bytes = max(program.scratch_bytes, run.loop.scratch_bytes)
        program.least_block = max(program.least_block, run.loop.width)
        if is_whole:
            program.whole, program.names = kernel, [entry[0] for entry in once] + [str(run)]
            program.whole.slots = table_of([*range(outputs), *[slots[x] for x in run.inputs]])
    return program


@cython.final
@cython.no_gc
cdef class Bytecode:
    """A register program over blocks."""

"""Replays recorded planning for new extents and strides, with no Python frame."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.string cimport memcpy

from erased._kernels.python.recorder cimport (
    Argument, LateCall, LateRecorder, build, is_lasting, is_recording, recorded_by,
)
from erased._kernels.python.layout cimport Layout, known_layout, layout_of
from erased._kernels.runtime.extent cimport (
    ADD, CALL, CONSTANT, DIVIDE, EQUAL, LEAST, LESS, MOST, MULTIPLY, SUBTRACT, Opcode,
)

cnp.import_array()

ROLES = {"fixed": FIXED, "operands": OPERANDS, "extents": EXTENTS}


cdef extern from *:
    bint add_overflows "__builtin_add_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t*)
    bint subtract_overflows "__builtin_sub_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t*)
    bint multiply_overflows "__builtin_mul_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t*)

cdef enum:
    MAX_PATHS = 64  # of one structure; the one that was used least lately makes way
    # Planning that fixes an extent gives paths that are never used. After so many in a row, or
    # after a recording that fails, there are some plain runs before the next.
    MAX_UNUSED_PATHS = 8, PLAIN_RUNS = 16
    STACK_NODES = 1024
    MANY_CALLS = 24

cdef struct PathNode:
    Opcode opcode
    int number  # its place among the values
    bint outcome  # that a guard must have
    Py_ssize_t first
    Py_ssize_t second


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Variables:
    def __cinit__(self):
        self.values, self.capacity = self.few, FEW_VARIABLES

    def __dealloc__(self):
        if self.values != self.few:
            PyMem_Free(self.values)

    cdef int add(self, Py_ssize_t value) except -1:
        cdef Py_ssize_t* more
        if self.count == self.capacity:
            if (more := <Py_ssize_t*>PyMem_Malloc(4 * self.count * sizeof(Py_ssize_t))) == NULL:
                raise MemoryError
            memcpy(more, self.values, self.count * sizeof(Py_ssize_t))
            PyMem_Free(NULL if self.values == self.few else self.values)
            self.values, self.capacity = more, 4 * self.count
        self.values[self.count] = value
        self.count += 1
        return 0

    cdef bint add_operand(self, operand) except -1:
        if type(operand) is Layout:
            if (<Layout>operand).strides is None:
                return False
            for number in (<Layout>operand).shape + (<Layout>operand).strides:
                self.add(number)
            return True
        cdef cnp.ndarray array = <cnp.ndarray>operand
        cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(array)
        for axis in range(array.ndim):
            self.add(array.shape[axis])
        for axis in range(array.ndim):
            if not itemsize or array.strides[axis] % itemsize:
                return False
            self.add(array.strides[axis] // itemsize)
        return True


cdef object with_extents(value, Role role, extents):
    """Return an argument with the next `extents` in the places that `Variables` took from it."""
    cdef Layout like
    if role != FIXED and (type(value) is tuple or type(value) is list):
        return type(value)([with_extents(entry, role, extents) for entry in value])
    if role == OPERANDS and value is not None:
        like = layout_of(value, "an operand")
        shape, strides = [tuple([next(extents) for _ in like.shape]) for _ in range(2)]
        return known_layout(like.dtype, shape, strides)
    return next(extents) if role == EXTENTS and type(value) is int else value


cdef inline bint evaluate(
    const PathNode* node, Py_ssize_t* values, const Py_ssize_t* variables
) noexcept:
    """Set a node's value. Return False if it is a guard that fails, or if it has no value."""
    cdef Py_ssize_t* value = &values[node.number]
    if node.opcode >= CONSTANT:
        value[0] = node.first if node.opcode == CONSTANT else variables[node.first]
        return True
    cdef Py_ssize_t a = values[node.first], b = values[node.second]
    if node.opcode == LESS or node.opcode == EQUAL:
        return (a < b if node.opcode == LESS else a == b) == node.outcome
    if node.opcode == MULTIPLY:
        return not multiply_overflows(a, b, value)
    if node.opcode == ADD:
        return not add_overflows(a, b, value)
    if node.opcode == SUBTRACT:
        return not subtract_overflows(a, b, value)
    if node.opcode == LEAST or node.opcode == MOST:
        value[0] = a if (a < b) == (node.opcode == LEAST) else b
        return True
    if b == 0 or (b == -1 and subtract_overflows(0, a, value)):
        return False
    cdef Py_ssize_t quotient = a // b - (a % b != 0 and (a < 0) != (b < 0))  # as Python rounds
    value[0] = quotient if node.opcode == DIVIDE else a - quotient * b
    return True


@cython.final
cdef class Path:
    """One way through the planning code. The nodes that depend on no call come first, so that
    values which fail a guard are mostly turned away before anything is made.

    A long path keeps the steps of its last replay, since a decoder's next token changes few.
    """

    cdef bytearray memory
    cdef PathNode* nodes
    cdef Py_ssize_t count, early_count, made_count
    cdef list calls
    cdef Argument result
    cdef tuple last  # the latest replay's values and lasting results, if there are many calls

    def __init__(self, LateRecorder recorder, result):
        cdef list is_late = []
        for opcode, first, second in recorder.nodes:
            follows_call = opcode < CONSTANT and (is_late[first] or is_late[second])
            is_late.append(opcode == CALL or follows_call)
        self.count, self.early_count = len(is_late), is_late.count(False)
        self.memory = bytearray(self.count * sizeof(PathNode))
        self.nodes, self.calls = <PathNode*><char*>self.memory, recorder.calls
        for place, number in enumerate(sorted(range(self.count), key=is_late.__getitem__)):
            opcode, first, second = recorder.nodes[number]
            outcome = recorder.guards.get(number, False)
            self.nodes[<Py_ssize_t>place] = PathNode(opcode, number, outcome, first, second)
        self.result = recorder.argument(result)
        self.made_count = len(recorder.made)

    cdef object replay(self, const Py_ssize_t* variables, owner):
        cdef Py_ssize_t stack[STACK_NODES]
        cdef Py_ssize_t* values = stack
        cdef const PathNode* node
        cdef LateCall call
        cdef list kept = None, last_made = None
        cdef bytes last_values = b""
        if self.count > STACK_NODES:
            if (values := <Py_ssize_t*>PyMem_Malloc(self.count * sizeof(Py_ssize_t))) == NULL:
                raise MemoryError
        try:
            for index in range(self.early_count):
                if not evaluate(&self.nodes[index], values, variables):
                    return None
            made = [None] * self.made_count
            made[0] = owner
            if len(self.calls) >= MANY_CALLS:
                kept = [None] * self.made_count
                with cython.critical_section(self):
                    last_values, last_made = self.last or (b"", None)
            for index in range(self.early_count, self.count):
                node = &self.nodes[index]
                if node.opcode == CALL:
                    call = <LateCall>self.calls[node.first]
                    if last_made is not None and call.is_unchanged(
                        values, <const Py_ssize_t*><const char*>last_values, made, last_made
                    ):
                        result = last_made[call.place]
                    else:
                        result = call.function(*<tuple>build(call.arguments, values, made))
                    made[call.place] = result
                    values[node.number] = result if call.gives_integer else 0
                    if kept is not None and is_lasting(result):
                        kept[call.place] = result
                elif not evaluate(node, values, variables):
                    return None
            if kept is not None:
                last = (<char*>values)[:self.count * sizeof(Py_ssize_t)], kept
                with cython.critical_section(self):
                    last, self.last = self.last, last  # the old one is freed outside the lock
            return build(self.result, values, made)
        finally:
            PyMem_Free(NULL if values == stack else values)


cdef object replay_paths(Binder binder, Variables variables, owner):
    cdef tuple paths
    with cython.critical_section(binder):
        paths = binder.paths
    for index in range(len(paths)):
        result = (<Path>paths[index]).replay(variables.values, owner)
        if result is not None:
            if index:
                keep_first(binder, paths[index])
            return result
    return None


cdef int keep_first(Binder binder, path) except -1:
    with cython.critical_section(binder):
        binder.paths = (path, *[x for x in binder.paths[:MAX_PATHS] if x is not path])
    return 0


@cython.final
cdef class Binder:
    """The recorded paths of one structure: ops, dtypes, ranks, and attributes but for extents.

    A structure that comes only once is not worth recording, so the first planning is plain. So is
    any that fails, which then raises just what it would without a binder.
    """

    def __cinit__(self):
        self.paths, self.plain_runs = (), 1

    cdef object replay(self, Variables variables, owner):
        try:
            result = replay_paths(self, variables, owner) if not is_recording() else None
        except Exception:
            return None
        if result is not None:
            self.unused_paths = 0
        return result

    cdef object record(self, Variables variables, plan, owner, tuple args, tuple roles):
        cdef LateRecorder recorder = LateRecorder(owner)
        cdef Path path
        cdef bint records = self.plain_runs <= 0
        if records:
            try:
                extents = iter([recorder.variable(x) for x in variables.values[:variables.count]])
                symbolic = [with_extents(x, role, extents) for x, role in zip(args, roles)]
                path = Path(recorder, recorded_by(recorder, plan, (owner, *symbolic)))
                keep_first(self, path)
                self.unused_paths += 1
                self.plain_runs = PLAIN_RUNS * (self.unused_paths > MAX_UNUSED_PATHS)
                return recorder.built(path.result)
            except Exception:
                pass
            finally:
                recorder.is_open, recorder.made = False, None
        result = recorded_by(None, plan, (owner, *args))
        self.plain_runs = PLAIN_RUNS if records else self.plain_runs - 1
        return result

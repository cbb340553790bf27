"""Finds runs of cheap float ops, and orders each for an accumulator that stays in registers.

An order is (name, first operand, second operand), where an operand is a value's number, or None, or
the complement (~) of a spill's number.
"""

import collections
import functools

cimport cython

from erased._kernels.elementwise.loop_call cimport LoopCall

from erased._kernels.runtime.machine import loop_module

cdef enum:
    MAX_RUN = 512  # ops; it bounds the spills, and the depth of recursion
    OFTEN = 8  # an input that is read so often is copied first, as it may straddle cache lines
    MAX_WAITING = 6  # blocks that are kept only for ops that have been put off

cdef dict FLOATS = {"float32": 4, "float64": 8}
cdef dict FLOAT_OF_SIZE = {4: "float32", 8: "float64"}
cdef frozenset COMMUTING = frozenset(["add", "multiply", "equal", "not_equal"])
cdef dict MIRRORED = {"less": "greater", "less_equal": "greater_equal"}
cdef frozenset COMPARING = frozenset(["equal", "not_equal", *MIRRORED, *MIRRORED.values()])
cdef frozenset CHEAP = frozenset([
    "add", "subtract", "multiply", "divide", "maximum", "minimum", "negate", "abs", "sqrt",
])


cdef object cached_module = functools.cache(loop_module)


cdef dict order_codes():
    return cached_module("accumulator").CODES


@cython.final
cdef class Gatherer:
    """Puts cheap ops off until another op needs them, so that runs are long."""

    cdef list values, sizes, uniform, users, sequence
    cdef set results
    cdef set marks  # comparisons that give all ones or zeros in their operands' width
    cdef dict pending  # each op that is put off, with its width
    cdef Py_ssize_t least_ops

    cdef int find_marks(self) except -1:
        """A comparison whose result only chooses between items of its width needs no bools."""
        cdef LoopCall operation, user
        for value, operation in enumerate(self.values):
            if operation is None or operation.ops[0] not in COMPARING or self.uniform[value]:
                continue
            width = FLOATS.get(operation.types)
            for user in [self.values[x] for x in self.users[value]]:
                if user.ops[0] != "select" or user.itemsize != width:
                    break
            else:
                if value not in self.results:
                    self.marks.add(value)
                    self.sizes[value] = width
        return 0

    cdef bint is_marked(self, value) except -1:
        """Whether only an accumulator can compute it."""
        cdef LoopCall operation = self.values[value]
        return value in self.marks or (
            operation.ops[0] == "select" and operation.operands[0] in self.marks
        )

    cdef int gather(self) except -1:
        cdef LoopCall operation
        cdef set waiting = set()
        for value, operation in enumerate(self.values):
            if operation is None:
                continue
            if self.uniform[value]:
                self.sequence.append(value)
            elif self.is_marked(value) or (operation.ops[0] in CHEAP and operation.types in FLOATS):
                self.pending[value] = self.sizes[value]
                waiting.update([x for x in operation.operands if self.is_block(x)])
                if len(self.pending) >= MAX_RUN or len(waiting) > MAX_WAITING:
                    self.release(list(self.pending))
                    waiting.clear()
            else:
                self.release(operation.operands)
                self.sequence.append(value)
        return self.release(list(self.pending))

    cdef bint is_block(self, value) except -1:
        """Whether it takes a register, but is not one of the many that an input is."""
        return not (self.values[value] is None or self.uniform[value] or value in self.pending)

    cdef int release(self, wanted) except -1:
        """Compute those of `wanted` that were put off, and the ops that share values with them.

        A conversion lies between any two widths, so the runs of different ones are independent.
        """
        cdef dict runs = {}
        cdef list unseen = list(wanted)
        while unseen:
            value = unseen.pop()
            if value in self.pending:
                runs.setdefault(self.pending.pop(value), []).append(value)
                unseen += [*(<LoopCall>self.values[value]).operands, *self.users[value]]
        for width, members in runs.items():
            members.sort()
            if len(members) >= self.least_ops or True in [self.is_marked(x) for x in members]:
                self.join(members, width)
            else:
                self.sequence += members
        return 0

    cdef int join(self, list members, width) except -1:
        cdef Orderer orderer = Orderer(self, members)
        cdef LoopCall run = LoopCall("accumulate", FLOAT_OF_SIZE[width], width, ())
        run.orders, run.targets = orderer.order_all(), tuple(orderer.targets)
        run.operands = tuple({
            x: None
            for member in members for x in (<LoopCall>self.values[member]).operands
            if x not in orderer.uses
        })
        for member in members:
            self.values[member] = run
        self.sequence.append(members[len(members) - 1])
        return 0


@cython.final
cdef class Orderer:
    """Goes depth first, and first where more would have to be spilled (Sethi and Ullman's rule)."""

    cdef list values, uniform, members, orders, free_spills
    cdef dict targets  # the members that others need
    cdef dict uses  # of each member, that are still to come
    cdef dict needs  # how many values each takes at once
    cdef dict places  # of the members that are computed
    cdef Py_ssize_t spills
    cdef object held

    def __init__(self, Gatherer gatherer, list members):
        self.values, self.uniform, self.members = gatherer.values, gatherer.uniform, members
        self.orders, self.free_spills, self.needs, self.places = [], [], {}, {}
        self.uses = dict.fromkeys(members, 0)
        for member in members:
            inner = [x for x in (<LoopCall>self.values[member]).operands if x in self.uses]
            for operand in inner:
                self.uses[operand] += 1
            needs = sorted([self.needs[x] for x in set(inner)], reverse=True)
            self.needs[member] = max([1] + [need + n for n, need in enumerate(needs)])
        self.targets = {
            x: None for x in members
            if x in gatherer.results or self.uses[x] < len(gatherer.users[x])
        }

    cdef list order_all(self):
        reads = collections.Counter([
            x for member in self.members for x in (<LoopCall>self.values[member]).operands
            if self.values[x] is None and not self.uniform[x]
        ])
        for operand in [x for x in reads if reads[x] >= OFTEN]:
            self.emit("load", (operand,))
            self.held = operand
            self.keep(operand)
        for target in reversed(self.members):
            if target in self.targets and target not in self.places:
                self.compute(target)
        return self.orders

    cdef bint is_ready(self, value) except -1:
        return value not in self.uses or value in self.places

    cdef int emit(self, str name, tuple operands) except -1:
        kinds = "".join(["s" if self.uniform[x] else "v" for x in operands])
        places = [self.places.get(x, x) for x in operands]
        if len(operands) == 1 and self.orders and len(self.orders[len(self.orders) - 1]) == 2:
            last, place = self.orders[len(self.orders) - 1]
            first, _, kind = last.rpartition(" ")
            if f"{first} {name} {kind}{kinds}" in order_codes():  # one order does both
                name, kinds, places = f"{first} {name}", kind + kinds, [place, *places]
                self.orders.pop()
        self.orders.append((f"{name} {kinds}" if kinds else name, *places))
        for operand in operands:
            self.used(operand)
        return 0

    cdef int used(self, value) except -1:
        if value in self.uses:
            self.uses[value] -= 1
            if self.uses[value] == 0 and self.places.get(value, 0) < 0:
                self.free_spills.append(self.places[value])
        return 0

    cdef int keep(self, value) except -1:
        """Store the accumulator, which holds `value`."""
        if value not in self.places:
            if value not in self.targets and not self.free_spills:
                self.free_spills.append(~self.spills)
                self.spills += 1
            self.places[value] = value if value in self.targets else self.free_spills.pop()
            self.orders.append(("store", self.places[value]))
        return 0

    cdef int put_aside(self, value) except -1:
        if not self.is_ready(value):
            self.compute(value)
            self.keep(value)
        return 0

    cdef int take(self, value) except -1:
        """Bring it to the accumulator, for one of its uses."""
        if not self.is_ready(value):
            self.compute(value)
        if self.held == value:
            return self.used(value)
        return self.emit("load", (value,))

    cdef tuple factors(self, value):
        """Of a product that the order which adds it can make; else None."""
        if self.is_ready(value) or self.uses[value] != 1 or value in self.targets:
            return None
        cdef LoopCall operation = self.values[value]
        if operation.ops[0] != "multiply":
            return None
        a, b = operation.operands
        if not (self.is_ready(a) and self.is_ready(b)):
            return None
        return (b, a) if self.uniform[a] else (a, b)

    cdef int compute(self, value) except -1:
        cdef LoopCall operation = self.values[value]
        cdef tuple operands = operation.operands
        cdef str name = operation.ops[0]
        if name in MIRRORED:
            name, operands = MIRRORED[name], operands[::-1]
        if len(operands) != 2:
            for operand in operands[1:]:
                self.put_aside(operand)
            self.take(operands[0])
            self.emit(name, operands[1:])
        elif name == "multiply" and operands[0] == operands[1]:
            self.used(operands[0])
            self.take(operands[0])
            self.emit("square", ())
        else:
            self.combine(name, operands[0], operands[1])
        self.held = value
        if self.uses[value] > 1 or value in self.targets:
            self.keep(value)
        return 0

    cdef int combine(self, str name, left, right) except -1:
        if name == "add" and self.factors(right) is None and self.factors(left) is not None:
            left, right = right, left
        cdef tuple factors = self.factors(right) if name in ("add", "subtract") else None
        if factors is not None:
            self.take(left)
            return self.emit(f"{name} product", factors)
        if not (self.is_ready(left) or self.is_ready(right)):
            self.put_aside(left if self.needs[left] >= self.needs[right] else right)
        if self.is_ready(left) and (not self.is_ready(right) or self.held == right):
            left, right, name = right, left, name if name in COMMUTING else f"{name} reversed"
        self.take(left)
        return self.emit(name, (right,))


cdef list gather_runs(list values, list sizes, list uniform, list results, Py_ssize_t least_ops):
    cdef Gatherer gatherer = Gatherer.__new__(Gatherer)
    cdef LoopCall operation
    gatherer.values, gatherer.sizes, gatherer.uniform = values, sizes, uniform
    gatherer.results, gatherer.least_ops = set(results), least_ops
    gatherer.marks, gatherer.pending, gatherer.sequence = set(), {}, []
    gatherer.users = [[] for _ in values]
    for value, operation in enumerate(values):
        for operand in operation.operands if operation is not None else ():
            gatherer.users[operand].append(value)
    gatherer.find_marks()
    gatherer.gather()
    return gatherer.sequence

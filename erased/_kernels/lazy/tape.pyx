"""The work that a call has asked for and that is not done yet, and how it is run as a segment.

On a tape, every load sees memory as it was when the segment began, and the stores go to views that
do not meet. Whatever would break that runs the segment first. A segment is so a pure function from
views to views, and is known by its structure: addresses and numbers come at run time.
"""

cimport cython
cimport numpy as cnp
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_XDECREF, PyObject

import threading

from erased._kernels.lazy.geometry cimport may_meet, same_view
from erased._kernels.lazy.references cimport allow_revival, revived
from erased._kernels.lazy.segment cimport (
    Node,
    Recipe,
    anchored,
    launch,
    needed,
    placed,
    relation,
    spare_loads,
    structure,
)
from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.plan cimport Plan
from erased._kernels.runtime.context cimport limit_of
from erased._kernels.runtime.system cimport atomic_add

cnp.import_array()


cdef extern from "Python.h":
    ctypedef struct PyFrameObject
    PyFrameObject* PyEval_GetFrame()
    PyFrameObject* PyFrame_GetBack(PyFrameObject*)
    void* PyFrame_GetCode(PyFrameObject*)
    int PyFrame_GetLasti(PyFrameObject*)

cdef enum:
    KEPT_SEGMENTS = 2048
    MAX_NODES = 768
    UNROLLED_NODES = 64  # an innermost loop of work that fuses goes on in one segment up to this
    SPARED_NODES = 16
    SITE_FRAMES = 4  # a helper that is called from two lines is no loop
    HELD_BYTES = 1 << 16
    NO_SITE = 1 << 30

# Estimates in nanoseconds. They decide who does the work, so they are the same in every run.
cdef double GAIN_FOR_A_BYTE = 0.03  # of each op's widest operand, against NumPy
cdef double NODE_COST = 600, SEGMENT_COST = 2000
cdef double COMPILE_COST = 150e3, NODE_COMPILE_COST = 25e3
cdef double REINVESTED = 0.5  # of the gain, in compiling
cdef double PLAIN_CREDIT = 0.02  # for each element that NumPy did for want of credit
cdef double PLAIN_COST = 200  # of passing an op on to NumPy

cdef PlanCache segments = PlanCache(KEPT_SEGMENTS)


@cython.final
@cython.no_gc
cdef class Memory:
    """What an array shares with its views. While it has loans, code that the tape cannot see may
    read or write it at any time, so no work on it is put off."""

    def __dealloc__(self):
        if self.node is not None:
            with cython.critical_section(self.node):
                self.node.memory = NULL
            self.tape.awaited_bytes -= cnp.PyArray_NBYTES(self.whole)
        elif self.whole is not None and self.segment == self.tape.segment:
            self.tape.held_bytes += cnp.PyArray_NBYTES(self.whole)


cdef Memory new_memory(Tape tape, cnp.ndarray whole):
    """`whole` is None for memory that the call did not make."""
    cdef Memory memory = Memory.__new__(Memory)
    memory.tape, memory.whole, memory.segment = tape, whole, -1
    allow_revival(memory)
    return memory


cdef Memory waiting_for(Node node):
    """None if nothing can see its value."""
    with cython.critical_section(node):
        return None if node.memory == NULL else revived(node.memory)


cdef void await_value(Memory memory, Node node) noexcept:
    if memory.node is not None:
        memory.node.memory = NULL
    memory.node, node.memory = node, <PyObject*>memory


cdef size_t current_site() noexcept:
    """Where Python is, and how it came there."""
    cdef PyFrameObject* frame = PyEval_GetFrame()
    cdef size_t site = 0
    for _ in range(SITE_FRAMES):
        if frame == NULL:
            break
        code = PyFrame_GetCode(frame)
        site = (site * 1000003 + <size_t>code) * 1000003 + PyFrame_GetLasti(frame)
        frame = PyFrame_GetBack(frame)
        Py_XDECREF(<PyObject*>code)  # the running thread keeps both alive
        Py_XDECREF(<PyObject*>frame)
    return site


cdef class Tape:
    """A subclass supplies `_recipe`; `_compile((), key, (tape, nodes, outputs, anchors))`, where
    an output is (node, array, the load that it is or a negative number); and `_ran(plan, reason)`
    and `_left(function)`, for when it `explains`. Its stand-ins use `_copy`, `_run_alone`,
    `_is_outside` and `namespace`.

    `gain` is the time saved so far. Compiling spends `credit`; without any, NumPy does the work.
    It also does ops of fewer than `least_elements`, if their operands are ready.
    """

    def __init__(self, ctx, double credit, Py_ssize_t least_elements):
        self.least_elements, self.inner_end = least_elements, NO_SITE
        self.nodes, self.loads, self.stores, self.sites = [], [], [], {}
        self.ctx, self.limit, self.credit, self.lock = ctx, limit_of(ctx), credit, threading.RLock()
        self.thread, self.is_open = PyThread_get_thread_ident(), True

    @property
    def records(self):
        """Whether this thread's work goes on the tape. Any other's is NumPy's."""
        return self.is_mine()

    @records.setter
    def records(self, bint wanted):
        self.thread = PyThread_get_thread_ident() if wanted else 0

    cdef bint is_mine(self) noexcept:
        return self.thread == <unsigned long>PyThread_get_thread_ident()

    cdef bint is_worth(self, double elements) noexcept:
        """Whether to record work that NumPy could do now."""
        if elements >= self.least_elements and self.credit > 0:
            return True
        self.count_plain(elements)
        return False

    cdef void count_plain(self, double elements) noexcept:
        self.credit += PLAIN_CREDIT * elements
        self.gain -= PLAIN_COST

    cdef void count_change(self) noexcept:
        atomic_add(&self.changes, 1)

    cdef int note(self, function) except -1:
        """That NumPy does this, whatever its size."""
        self.count_plain(0)
        if self.explains and not self.depth and self.is_mine():
            self._left(function)
        return 0

    cdef bint can_read(self, cnp.ndarray array) except -1:
        if not self.stores:
            return True
        with self.lock:
            for dest, _ in self.stores:
                if may_meet(array, <cnp.ndarray>dest):
                    return False
        return True

    cdef bint can_write(self, cnp.ndarray array) except -1:
        if self.loads:
            with self.lock:
                for load in self.loads:
                    if may_meet(array, (<Node>load).array):
                        return False
        return self.can_read(array)

    cdef int visit(self) except -1:
        """Before an op that Python asked for: cut a loop where it comes round, so that each trip
        finds the same segment, and let go of arrays that only the tape still holds."""
        if self.depth:
            return 0
        site = current_site()
        cdef Py_ssize_t place = self.sites.setdefault(site, len(self.sites))
        cdef bint comes_round = place <= self.last_site and len(self.nodes)
        self.inner_end = min(self.inner_end, self.last_site) if comes_round else self.inner_end
        if comes_round and (
            self.has_passes or len(self.nodes) >= UNROLLED_NODES or self.last_site > self.inner_end
        ):
            self.flush("a loop came round")
        elif len(self.nodes) >= MAX_NODES:
            self.flush("the segment was full")
        elif self.held_bytes > self.awaited_bytes + HELD_BYTES:  # NumPy would hold the latter
            self.flush("it held arrays that were no longer in use")
        self.last_site = self.sites.setdefault(site, len(self.sites))
        return 0

    cdef Node add(self, Recipe recipe, tuple args, cnp.ndarray array):
        cdef Node node = Node.__new__(Node)
        node.recipe, node.args, node.array = recipe, args, array
        self.nodes.append(node)
        self.gain -= NODE_COST
        return node

    cdef int make_room_for(self, cnp.ndarray array) except -1:
        """Before a load or a store. It may flush, so an op calls it for all its operands first."""
        for dest, _ in self.stores:
            if not same_view(array, <cnp.ndarray>dest) and may_meet(array, <cnp.ndarray>dest):
                return self.flush("part of what it wrote was needed")
        return 0

    cdef Node load(self, cnp.ndarray array, str role):
        """Of memory that nothing else can reach."""
        cdef Node node = self.add(None, (), array)
        node.role = role
        return node

    cdef Node load_from(self, Memory memory, cnp.ndarray array):
        memory.segment = self.segment
        for dest, value in self.stores:
            if same_view(array, <cnp.ndarray>dest):
                return value
        for load in self.loads:
            if same_view(array, (<Node>load).array):
                return load
        self.loads.append(self.load(array, None))
        return self.loads[len(self.loads) - 1]

    cdef Node view(self, Node base, cnp.ndarray whole, cnp.ndarray array):
        cdef Node node = self.add(None, (base,), array)
        node.whole = whole
        self.has_passes |= not (same_view(whole, array) or (base.recipe and base.recipe.assembles))
        return node

    cdef Memory apply(self, Recipe recipe, tuple args):
        cdef Memory memory = new_memory(self, recipe.result)
        memory.ghost = recipe.result
        await_value(memory, self.add(recipe, args, recipe.result))
        self.awaited_bytes += cnp.PyArray_NBYTES(recipe.result)
        self.has_passes |= not recipe.fuses
        return memory

    cdef int store(self, Memory memory, cnp.ndarray array, Node value) except -1:
        memory.segment = self.segment
        self.stores[:] = [
            entry for entry in self.stores if not same_view(array, <cnp.ndarray>entry[0])
        ]
        self.stores.append((array, value))
        return 0

    cdef int compute(self, Memory memory) except -1:
        """Give it its value now. That reads memory as it is, so the rest can wait."""
        return self.run([memory.node], [], False, "part of its result was to be written")

    cdef int compute_without(self, Memory scalar, Memory operand) except -1:
        """Give a scalar its value, but do not store the operand that it reduces, which is mostly a
        temporary. If not, it is computed again; so this is for short formulas, and only once."""
        cdef Node node
        if self.stores or operand.node is None:
            return 0
        with self.lock:
            node = operand.node
            if scalar.node is None or node is None or node.was_spared:
                return 0
            if node.recipe is None or not node.recipe.fuses:
                return 0
            cone = [x for x in needed(self.nodes, [node]) if (<Node>x).recipe is not None]
            if len(cone) > SPARED_NODES or not all([(<Node>x).recipe.fuses for x in cone]):
                return 0
            node.was_spared, node.memory = True, NULL
            try:
                return self.run([scalar.node], [], False, "its values were needed")
            finally:
                node.memory = <PyObject*>operand

    cpdef int flush(self, reason) except -1:
        """Do all that is pending. Any thread may."""
        if not self.nodes:
            return 0
        with self.lock:
            wanted = [node for node in self.nodes if (<Node>node).memory != NULL]
            self.run(wanted, self.stores, True, reason)
            del self.nodes[:], self.loads[:], self.stores[:]
            self.sites.clear()
            self.segment += 1
            self.held_bytes, self.has_passes, self.last_site = 0, False, -1
            self.inner_end = NO_SITE
        return 0

    cdef int run(self, list wanted, list stores, bint is_all, reason) except -1:
        """Nothing changes unless all of it succeeds."""
        cdef Node node
        cdef Memory memory
        cdef list nodes = needed(self.nodes, wanted + [value for _, value in stores])
        cdef list memories = [x for x in [waiting_for(node) for node in nodes] if x is not None]
        cdef list loads = [node for node in nodes if node.recipe is None and not node.args]
        cdef dict spare = spare_loads(nodes, stores) if is_all else {}
        cdef list outputs = [placed(memory.node, memory.whole, loads, spare) for memory in memories]
        outputs += [(value, dest, relation(dest, loads)) for dest, value in stores]
        if not outputs:
            return 0
        cdef dict anchors = anchored(outputs, loads)
        cdef Plan plan = segments.get(
            type(self)._compile, (), structure(nodes, outputs, anchors),
            (self, nodes, outputs, anchors),
        )
        launch(plan, [output[1] for output in outputs] + [node.array for node in loads], self.limit)

        cdef double gain = GAIN_FOR_A_BYTE * sum(
            [node.recipe.traffic for node in nodes if node.recipe is not None]
        )
        self.gain += gain - SEGMENT_COST
        self.credit += REINVESTED * gain
        for memory, output in zip(memories, outputs):
            with cython.critical_section(memory):
                node, memory.node, memory.whole = memory.node, None, output[1]
            node.recipe, node.args, node.array, node.memory = None, (), memory.whole, NULL
            self.loads.append(node)
            memory.segment = self.segment
            self.awaited_bytes -= cnp.PyArray_NBYTES(memory.whole)
        if self.explains:
            self._ran(plan, reason)
        return 0

    def charge(self, Py_ssize_t nodes):
        """For compiling a segment of so many nodes."""
        self.credit -= COMPILE_COST + NODE_COMPILE_COST * nodes

"""The base of every plan: it checks a call's operands, and only then runs the steps."""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

import functools

import numpy as np

from erased._kernels.python.arrays cimport as_array
from erased._kernels.runtime.context cimport AMBIENT, ambient_threads, limit_of
from erased._kernels.python.fast_calls cimport PyMethodDef, PyObject_Vectorcall, add_fast_method
from erased._kernels.python.binder cimport FIXED, OPERANDS
from erased._kernels.python.cache cimport Objects, items_of
from erased._kernels.python.layout cimport Layout, layout_of
from erased._kernels.python.recorder cimport is_recording
from erased._kernels.runtime.view cimport FIRST_OPERAND
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.operands cimport (
    ACCEPTED, FEW_DESTS, NOBODY, WRONG_SHAPE, WRONG_STRIDES, check_geometry, first_meeting,
    is_overwritten, misses_its_input, ranges_meet,
)
from erased._kernels.runtime.pool cimport KERNEL_BYTES, TILE_ARENA_BYTES, SPARE_BYTES, own_workspace
from erased._kernels.runtime.system cimport nanoseconds
from erased._kernels.runtime.tables cimport Table, new_list
from erased._kernels.runtime.step cimport INTERRUPTED, WATCH_NANOSECONDS, Call, Step
from erased._kernels.runtime.step_list cimport LASTING_RUNS, STACK_BUFFERS

from erased._kernels.python.overlap import first_overlap, may_share_bytes
from erased._kernels.python.recorder import late
from erased._kernels.python.uninit import Uninit
from erased.errors import ArityError, DTypeError, LayoutError, OverlapError, ShapeError
from erased.naming import public

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        void* subtype, void* dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides,
        void* data, int flags, void* parent,
    )

# Nanoseconds; a shorter plan keeps the GIL, which can be slow to get back.
cdef double RELEASE_GIL_COST = 20000
# A shorter plan needs no signal checks: it ends soon enough even at a hundredth of its speed.
cdef double WATCHED_COST = 200000
cdef int KEPT_BINDINGS = 32  # of a plan with free extents
cdef tuple BINDING_ROLES = (OPERANDS, OPERANDS, FIXED)


cdef class Plan(StepList):
    """A kernel that is checked and optimised once for its operands' layouts, then replayed.

    Plans are immutable, and safe to replay from many threads at once. `plan(*inputs, ctx=None)`
    gives a new array. `inputs` and `outputs` are tuples of `Layout`, and `scratch_bytes` is the
    working memory of one call. A plan for layouts with free extents takes any such extents, and
    every operand at any strides.

    Raises `ArityError`, `DTypeError`, `ShapeError`, `LayoutError` or `OverlapError` from a call
    whose operands are not as planned. Nothing is written then.

    >>> plan = er.ReversePlan(er.Layout("f8", (3,)), 0)
    >>> plan(np.arange(3.0))
    array([2., 1., 0.])
    >>> plan.execute(np.empty(3), np.ones(3))
    array([1., 1., 1.])
    """

    def _prepare(
        self, str name, tuple arguments, dict options, inputs, outputs, steps,
        dict inplace=None, bint twins=False, arena_bytes=0, bint is_untiled=False,
        tuple captured=(), bint interruptible=False, tuple unaligned=(),
    ):
        """Set the plan up. A subclass calls this once.

        With `twins`, several inputs may be the very view that is overwritten in place. An
        `interruptible` plan lets Python's signal handlers run, and stop it. The `unaligned` inputs
        may be at any address.
        """
        if is_recording():
            late(
                Plan._prepare, self, name, arguments, options, inputs, outputs, steps, inplace,
                twins, arena_bytes, is_untiled, captured, interruptible, unaligned,
            )
            return
        if self.steps is not None:
            raise AttributeError(f"a {name} is immutable")
        self.is_untiled = is_untiled
        self._name, self._arguments = name, (arguments, options)
        self.layouts, self.captured = (*outputs, *inputs), captured
        self.inputs, self.outputs = tuple(inputs[:len(inputs) - len(captured)]), tuple(outputs)
        self.dest_count = len(self.outputs)
        self.operand_count = len(self.layouts)
        self.expect(inplace, twins)
        for position in unaligned:
            self.operands[self.dest_count + <int>position].alignment = 1
        self.load(steps, arena_bytes, name)
        self.watches = interruptible and self.cost > WATCHED_COST

    def _unload_to_tile(self):
        """Undo `_prepare`, and return True, if this new plan is untiled and is worth tiling."""
        if not (self.is_untiled and self.repays_tiling(LASTING_RUNS)):
            return False
        self.steps, self.cost, self.scratch_bytes = None, 0, 0
        return True

    def _prepare_free(self, str name, tuple arguments, dict options, inputs, outputs, build):
        """Set up a plan with free extents. `build(None, inputs, dests, None)` plans for a call's
        arrays or layouts, where `dests` is None, one of them, or a tuple of several."""
        if self.steps is not None:
            raise AttributeError(f"a {name} is immutable")
        self._name, self._arguments, self.steps = name, (arguments, options), ()
        self.inputs, self.outputs, self.dest_count = tuple(inputs), tuple(outputs), len(outputs)
        self.bindings, self.build = PlanCache(KEPT_BINDINGS, binds=True), build

    def bind(self, *inputs, out=None):
        """The plan that a call would run, given an array or a `Layout` for each operand.

        It has no free extent, so it knows its `outputs` and its `scratch_bytes`.
        """
        if len(inputs) != len(self.inputs):
            raise ArityError(f"{self._name} needs {len(self.inputs)} input(s); got {len(inputs)}")
        dest = out if out is None else self.as_dests(out)
        dests = [] if out is None else [dest] if self.dest_count == 1 else list(dest)
        layouts = [
            layout_of(x if type(x) is Layout else self.as_operand(n, x), self.where(n))
            for n, x in enumerate([*dests, *inputs], self.dest_count - len(dests))
        ]
        if self.bindings is not None:
            dest = None if not dests else tuple(layouts[:len(dests)]) if dests[1:] else layouts[0]
            return self.bound_to(dest, layouts[len(dests):])
        for n, layout in enumerate(layouts, self.dest_count - len(dests)):
            if layout != self.layouts[n]:
                raise LayoutError(f"{self.where(n)} needs {self.layouts[n]}; got {layout}")
        return self

    cdef Plan bound_to(self, dest, list inputs):
        return self.bindings.get_call(
            self.build, items_of(inputs), dest, Objects(NULL, 0), None, BINDING_ROLES
        )

    cdef object replay_bound(self, dest, PyObject** inputs, int limit):
        cdef list arrays = [
            self.as_operand(self.dest_count + n, <object>inputs[n]) for n in range(len(self.inputs))
        ]
        dests = dest
        if dest is not None and self.dest_count == 1:
            dests = self.as_operand(0, dest)
        elif dest is not None:
            dests = tuple([self.as_operand(n, x) for n, x in enumerate(dest)])
        result = self.bound_to(dests, arrays).replay_from(
            dests, PySequence_Fast_ITEMS(arrays), len(arrays), limit
        )
        return result if dest is None else dest

    cdef int expect(self, dict inplace, bint twins) except -1:
        """Build the table of `Expected` that each call's operands are checked against."""
        cdef tuple layouts = self.layouts
        cdef Layout layout
        cdef Expected* expected
        cdef Py_ssize_t dense, stride, itemsize, entries = 1, position
        cdef dict kinds = {} if twins and inplace else None
        for layout in layouts:
            entries += sizeof(Expected) // sizeof(Py_ssize_t) + 2 * len(layout.shape)
        self.operand_memory = new_list(entries)
        self.operands = <Expected*>(<Table>self.operand_memory).entries
        self.in_place = bool(inplace)
        cdef Py_ssize_t* table = <Py_ssize_t*>(self.operands + self.operand_count)
        for position, layout in enumerate(layouts):
            expected = &self.operands[<int>position]
            expected.dtype, expected.ndim = <void*>layout.dtype, len(layout.shape)
            itemsize = cnp.PyDataType_ELSIZE(layout.dtype)
            expected.itemsize, expected.alignment = itemsize, cnp.PyDataType_ALIGNMENT(layout.dtype)
            expected.low, expected.span = layout.low, layout.span
            expected.shape, expected.strides = table, table + expected.ndim
            expected.c_order, dense = True, itemsize
            for axis in reversed(range(expected.ndim)):
                table[axis] = layout.shape[axis]
                stride = layout.strides[axis] if expected.span and table[axis] > 1 else 0
                table[expected.ndim + axis] = stride * itemsize if table[axis] > 1 else dense
                expected.c_order &= expected.span == 0 or expected.strides[axis] == dense
                dense *= table[axis]
            table += 2 * expected.ndim
            expected.overwrites = (
                self.dest_count + inplace[position] if inplace and position in inplace else NOBODY
            )
            expected.kind = kinds.setdefault(layout, position) if kinds is not None else NOBODY
        return 0

    @property
    def dtype(self):
        """The first input's dtype."""
        return (self.inputs or self.outputs)[0].dtype

    def __call__(self, *inputs, ctx=None):
        """Allocate the result, fill it and return it. An in-place result is its input."""
        return self.replay(None, inputs, limit_of(ctx))

    def _execute(self, dest, *inputs, ctx=None):
        self.replay(self.as_dests(dest), inputs, limit_of(ctx))
        return dest

    def execute_uninit(self, uninit, *inputs, ctx=None):
        """Fill an `Uninit`, and return an ndarray over it."""
        uninit = self.as_dests(uninit)
        dests = (uninit,) if self.dest_count == 1 else uninit
        for position, dest in enumerate(dests):
            if not isinstance(dest, Uninit):
                raise DTypeError(
                    f"{self.where(position)} needs an Uninit; got {type(dest).__name__}"
                )
        return self.replay(
            self.as_dests(tuple([dest._expose() for dest in dests])), inputs, limit_of(ctx)
        )

    def explain(self):
        """The loops, tiles, kernels, threads and scratch of a replay, as text."""
        if self.bindings is not None:
            return f"{self!r}\n  free extents: the plan that `bind` gives has the steps"
        budget = ambient_threads()
        lines = [repr(self)]
        lines += [f"  {n}. {step.explain(budget)}" for n, step in enumerate(self.steps, 1)]
        return "\n".join(lines + [f"  scratch: {self.scratch_bytes} bytes"])

    def capsule(self):
        """A capsule named "erased.plan", which points to an `ErasedPlan` (see erased.h)."""
        from erased._kernels.python import capi, free_capi  # here, to keep `import erased` quick
        return (capi if self.bindings is None else free_capi).capsule_of(self)

    def __repr__(self):
        inputs, outputs = [
            ", ".join([f"{layout.dtype}{list(layout.shape)}" for layout in layouts or ()])
            for layouts in (self.inputs, self.outputs)
        ]
        return f"<{self._name}: {inputs} -> {outputs}>"

    def __reduce__(self):
        arguments, options = self._arguments
        return functools.partial(type(self), **options), arguments

    def _as_input(self, position, value, where):
        """Convert an input that is not an ndarray to one."""
        return as_array(value, where)

    cdef str where(self, int position):
        if position >= self.dest_count:
            return f"{self._name}: input {position - self.dest_count}"
        return f"{self._name}: dest" + (f" {position}" if self.dest_count > 1 else "")

    @cython.final
    cdef object as_dests(self, dest):
        """Return `dest` as the single destination, or as a tuple if the plan has several."""
        if self.dest_count == 1 and cnp.PyArray_CheckExact(dest):
            return dest
        several = type(dest) is tuple or (type(dest) is list and self.dest_count > 1)
        cdef tuple dests = tuple(dest) if several else (dest,)
        if len(dests) != self.dest_count:
            raise ArityError(
                f"{self._name} needs {self.dest_count} destination(s); got {len(dests)}"
            )
        # Refuse None here, since `replay` would take it as a request to allocate.
        if dests and dests[0] is None:
            as_array(None, self.where(0))
        return dests[0] if self.dest_count == 1 else dests

    cdef object as_operand(self, int position, operand):
        """Return an input or a destination as an ndarray."""
        if cnp.PyArray_CheckExact(operand):
            return operand
        if position >= self.dest_count:
            return self._as_input(position - self.dest_count, operand, self.where(position))
        return as_array(operand, self.where(position), True)

    @cython.final
    cdef object allocate(self, int position, PyObject** inputs):
        cdef Expected* expected = &self.operands[position]
        cdef Layout layout = <Layout>self.outputs[position]
        if expected.overwrites != NOBODY:
            return <object>inputs[expected.overwrites - self.dest_count]
        if expected.low or expected.span != <Py_ssize_t>layout.size * expected.itemsize:
            return layout.view(np.zeros(layout.span, np.uint8), byte_offset=-layout.low)
        Py_INCREF(layout.dtype)  # NumPy steals it
        return PyArray_NewFromDescr(
            <void*>cnp.ndarray, expected.dtype, expected.ndim, expected.shape,
            NULL if expected.c_order else <Py_ssize_t*>expected.strides, NULL, 0, NULL,
        )

    @cython.final
    cdef object allocate_all(self, PyObject** inputs):
        if self.dest_count == 1:
            return self.allocate(0, inputs)
        return tuple([self.allocate(position, inputs) for position in range(self.dest_count)])

    @cython.final
    cdef inline PyObject* operand(self, int position, dest, PyObject** inputs) noexcept:
        if position < self.dest_count:
            return <PyObject*>dest if self.dest_count == 1 else PyTuple_GET_ITEM(dest, position)
        position -= self.dest_count
        if position < PyTuple_GET_SIZE(self.inputs):
            return inputs[position]
        return PyTuple_GET_ITEM(self.captured, position - PyTuple_GET_SIZE(self.inputs))

    @cython.final
    cdef inline int check(self, int position, array, char** addresses) except -1:
        cdef Expected* expected = &self.operands[position]
        addresses[position] = cnp.PyArray_BYTES(<cnp.ndarray>array)
        cdef int verdict = check_geometry(
            expected, addresses[position], cnp.PyArray_NDIM(<cnp.ndarray>array),
            <Py_ssize_t*>cnp.PyArray_DIMS(<cnp.ndarray>array),
            <Py_ssize_t*>cnp.PyArray_STRIDES(<cnp.ndarray>array), expected.strides,
        )
        if (
            verdict != ACCEPTED or <void*>cnp.PyArray_DESCR(<cnp.ndarray>array) != expected.dtype
            or (position < self.dest_count and not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>array))
        ):
            self.refuse(position, array, verdict)
        return 0

    cdef int refuse(self, int position, array, int verdict) except -1:
        """Raise the error for a failed check, unless the dtype was just an equal, distinct object.
        """
        cdef Layout layout = self.layouts[position]
        if array.dtype != layout.dtype:
            order = "" if array.dtype.isnative else ", which is not in native byte order"
            raise DTypeError(
                f"{self.where(position)} needs dtype {layout.dtype}; got {array.dtype}{order}"
            )
        if verdict != ACCEPTED:
            raise refusal(verdict, self.where(position), layout, array)
        if position < self.dest_count and not cnp.PyArray_ISWRITEABLE(array):
            raise LayoutError(f"{self.where(position)} needs to be writable; got a read-only array")
        return 0

    @cython.final
    cdef int check_overlap(self, PyObject** arrays, char** addresses, Span* spans) except -1:
        cdef int dest, other, count = self.operand_count, dests = self.dest_count
        for dest in range(dests):
            if misses_its_input(self.operands, addresses, dest):
                raise LayoutError(
                    f"{self.where(dest)} was planned in place, so it needs to be the same view as "
                    f"input {self.operands[dest].overwrites - dests}"
                )
        if first_meeting(self.operands, addresses, count, dests, spans).dest == NOBODY:
            return 0
        if dests <= FEW_DESTS:
            for dest in range(dests):
                for other in range(dest + 1, count):
                    if ranges_meet(
                        self.operands, addresses, dest, other, dests
                    ) and may_share_bytes(<object>arrays[dest], <object>arrays[other]):
                        raise self.overlap(dest, other)
            return 0
        starting = {<size_t>addresses[n]: n for n in range(dests) if self.operands[n].span}
        pair = first_overlap({
            other: <object>arrays[other] for other in range(count) if not is_overwritten(
                self.operands, addresses, starting.get(<size_t>addresses[other], 0), other, dests
            )
        }, dests)
        if pair:
            raise self.overlap(pair[0], pair[1])
        return 0

    cdef object overlap(self, int dest, int other):
        message = f"{self.where(other)} may share bytes with dest {dest}"
        if other < self.dest_count:
            return OverlapError(message)
        return OverlapError(
            f"{message}; only a plan made with inplace= writes over an input",
            other - self.dest_count,
        )

    cdef object replay(self, dest, tuple inputs, int limit):
        return self.replay_from(dest, PySequence_Fast_ITEMS(inputs), len(inputs), limit)

    @cython.final
    cdef object replay_from(self, dest, PyObject** inputs, Py_ssize_t given, int limit):
        cdef char* stack_buffers[4 * STACK_BUFFERS]  # holds the addresses, the arrays and the spans
        cdef char** buffers = stack_buffers
        cdef int position, count = self.operand_count, dests = self.dest_count
        cdef list converted = None
        if self.steps is None:
            raise TypeError(f"this {type(self).__name__} was never planned")
        if given != len(self.inputs):
            raise ArityError(f"{self._name} needs {len(self.inputs)} input(s); got {given}")
        if self.bindings is not None:
            return self.replay_bound(dest, inputs, limit)
        if FIRST_OPERAND + count > STACK_BUFFERS:
            buffers = <char**>PyMem_Malloc((FIRST_OPERAND + 4 * count) * sizeof(char*))
            if buffers == NULL:
                raise MemoryError
        cdef char** addresses = buffers + FIRST_OPERAND
        cdef PyObject** arrays = <PyObject**>(addresses + count)
        cdef int fresh = dests if dest is None and not self.in_place else 0
        try:
            if dest is None and not fresh:
                dest = self.allocate_all(inputs)
            # Conversions can run Python code, so they all come before the first check.
            for position in range(fresh, count):
                arrays[position] = self.operand(position, dest, inputs)
                if not cnp.PyArray_CheckExact(<object>arrays[position]):
                    converted = converted or []
                    converted.append(self.as_operand(position, <object>arrays[position]))
                    arrays[position] = PyList_GET_ITEM(converted, len(converted) - 1)
            for position in range(dests, count):
                self.check(position, <object>arrays[position], addresses)
            if fresh:
                dest = self.allocate_all(inputs)
                for position in range(dests):
                    addresses[position] = cnp.PyArray_BYTES(
                        <cnp.ndarray>self.operand(position, dest, inputs)
                    )
            else:
                for position in range(dests):
                    self.check(position, <object>arrays[position], addresses)
                self.check_overlap(arrays, addresses, <Span*>(arrays + count))
            self.launch(buffers, limit)
        finally:
            if buffers != stack_buffers:
                PyMem_Free(buffers)
        return dest

    @cython.final
    cdef int launch(self, char** buffers, int limit) except -1:
        cdef Call call
        cdef int status
        cdef cnp.npy_intp scratch_bytes = self.scratch_bytes
        call.buffers, call.workspace, call.host = buffers, own_workspace(), NULL
        if call.workspace == NULL:
            raise MemoryError(f"{self._name}: no memory for this thread's workspace")
        call.threads = 1 if self.cost < 2 * tuning.thread_cost else limit or ambient_threads()
        cdef char* scratch = call.workspace + KERNEL_BYTES + TILE_ARENA_BYTES
        call.next_watch = nanoseconds() + WATCH_NANOSECONDS if self.watches else 0
        # Python code, including a signal handler, may replay other plans on this thread, and so
        # overwrite its workspace.
        if scratch_bytes > SPARE_BYTES or self.calls_python or self.watches:
            owner = cnp.PyArray_EMPTY(1, &scratch_bytes, cnp.NPY_UINT8, 0)  # asks for huge pages
            scratch = cnp.PyArray_BYTES(<cnp.ndarray>owner)
        if self.cost < RELEASE_GIL_COST:
            status = self.run(&call, scratch)
        else:
            with nogil:
                status = self.run(&call, scratch)
        if status == INTERRUPTED:
            return -1
        if status:
            raise (<Step>call.fault.step).error(status, &call.fault)
        return 0


cdef object execute(Plan plan, PyObject** args, Py_ssize_t count, PyObject* names):
    cdef int limit = AMBIENT
    if count and names != NULL and <tuple>names == ("ctx",):
        limit, names = limit_of(<object>args[count]), NULL
    if count == 0 or names != NULL:
        return PyObject_Vectorcall(plan._execute, args, count, names)
    plan.replay_from(plan.as_dests(<object>args[0]), args + 1, count - 1, limit)
    return <object>args[0]


cdef PyMethodDef EXECUTE = PyMethodDef(
    b"execute", <void*>execute, 0,
    b"execute($self, dest, *inputs, ctx=None)\n--\n\n"
    b"Write the result to `dest`, and return `dest`. A refused call writes nothing.",
)
add_fast_method(public(Plan), &EXECUTE)


cdef object refusal(int verdict, str where, Layout layout, array):
    if verdict == WRONG_SHAPE:
        return ShapeError(f"{where} needs shape {layout.shape}; got {array.shape}")
    if verdict == WRONG_STRIDES:
        strides = tuple([stride * array.itemsize for stride in layout.strides])
        return LayoutError(f"{where} needs the planned byte strides {strides}; got {array.strides}")
    return LayoutError(
        f"{where} needs an address aligned to {layout.dtype.alignment} bytes; "
        f"got {array.ctypes.data:#x}"
    )

"""The base of every plan: it checks a call's operands, and only then runs the steps."""

cimport numpy as cnp
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.ref cimport Py_INCREF

import functools

import numpy as np

from erased._kernels.arrays cimport as_array
from erased._kernels.context cimport ambient_threads, limit_of
from erased._kernels.layout cimport ARENA, CONSTANTS, FIRST_OPERAND, Layout, view_of
from erased._kernels.loops.interface cimport CACHE_LINE
from erased._kernels.machine cimport tuning
from erased._kernels.nest cimport round_up
from erased._kernels.operands cimport (
    ACCEPTED, NOBODY, WRONG_SHAPE, WRONG_STRIDES, check_geometry, misses_its_input, ranges_meet
)
from erased._kernels.platform cimport (
    FloatMode, enter_float_mode, finish_streaming, leave_float_mode
)
from erased._kernels.pool cimport KERNEL_BYTES, SLAB_BYTES, SPARE_BYTES, own_workspace
from erased._kernels.step cimport Step, run_steps
from erased._kernels.tables cimport new_list

from erased.errors import ArityError, DTypeError, LayoutError, OverlapError, ShapeError
from erased.layout import Uninit, may_share_bytes

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        void* subtype, void* dtype, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides,
        void* data, int flags, void* parent,
    )

cdef double RELEASE_GIL_COST = 20000  # nanoseconds; getting the GIL back can take far longer


cdef class Plan:
    """A kernel that is checked and optimised once for its operands' layouts, then replayed.

    Plans are immutable, and safe to replay from many threads at once.
    """

    def _prepare(
        self, str name, tuple arguments, dict options, inputs, outputs, steps,
        dict inplace=None, bint twins=False, Py_ssize_t arena_bytes=0, tuple captured=(),
    ):
        """Called once by a subclass.

        `twins` lets several inputs be the view that is overwritten.
        """
        if self.steps is not None:
            raise AttributeError(f"a {name} is immutable")
        cdef Step step
        self._name, self._arguments = name, (arguments, options)
        self.layouts, self.captured = (*outputs, *inputs), captured
        self.inputs, self.outputs = tuple(inputs[:len(inputs) - len(captured)]), tuple(outputs)
        self.dest_count = len(self.outputs)
        self.operand_count = len(self.layouts)
        self.expect(inplace or {}, twins)
        self.arena_bytes = round_up(arena_bytes, CACHE_LINE)
        for step in steps:
            step.label = step.label or name
            self.cost += step.cost
            self.calls_python |= step.calls_python
            self.scratch_bytes = max(self.scratch_bytes, step.scratch_bytes)
        self.scratch_bytes += self.arena_bytes
        if self.scratch_bytes:
            self.scratch_bytes += CACHE_LINE  # to align whatever memory comes
        self.steps = tuple(steps)

    cdef int expect(self, dict inplace, bint twins) except -1:
        cdef tuple layouts = self.layouts
        cdef Layout layout
        cdef Expected* expected
        cdef Py_ssize_t entries = 1 + 2 * sum([len(layout.shape) for layout in layouts])
        cdef Py_ssize_t dense
        self.geometry = new_list(entries)
        self.operand_memory = bytearray(self.operand_count * sizeof(Expected))
        self.operands = <Expected*><char*>self.operand_memory
        self.in_place = bool(inplace)
        cdef Py_ssize_t* table = &self.geometry[0]
        for position, layout in enumerate(layouts):
            view = view_of(layout, 0)
            expected = &self.operands[<int>position]
            expected.dtype, expected.ndim = <void*>layout.dtype, len(layout.shape)
            expected.itemsize, expected.alignment = view.itemsize, layout.dtype.alignment
            expected.low, expected.span = layout.low, layout.span
            expected.shape, expected.strides = table, table + expected.ndim
            expected.c_order, dense = True, view.itemsize
            for axis in reversed(range(expected.ndim)):
                table[axis] = layout.shape[axis]
                table[expected.ndim + axis] = view.strides[axis] if table[axis] > 1 else dense
                expected.c_order &= layout.size == 0 or expected.strides[axis] == dense
                dense *= table[axis]
            table += 2 * expected.ndim
            expected.overwrites = (
                self.dest_count + inplace[position] if position in inplace else NOBODY
            )
            expected.kind = layouts.index(layout) if twins and inplace else NOBODY
        return 0

    @property
    def dtype(self):
        """The first input's dtype."""
        return (self.inputs or self.outputs)[0].dtype

    def __call__(self, *inputs, ctx=None):
        """Allocate the result, fill it and return it. An in-place result is its input."""
        results = self.replay(None, inputs, limit_of(ctx))
        return results[0] if self.dest_count == 1 else results

    def execute(self, dest, *inputs, ctx=None):
        """Write the result to `dest`, and return `dest`. A refused call writes nothing."""
        self.replay(self.as_dests(dest), inputs, limit_of(ctx))
        return dest

    def execute_uninit(self, uninit, *inputs, ctx=None):
        """Fill an `Uninit`, and return an ndarray over it."""
        dests = self.as_dests(uninit)
        for position, dest in enumerate(dests):
            if not isinstance(dest, Uninit):
                raise DTypeError(
                    f"{self.where(position)} needs an Uninit; got {type(dest).__name__}"
                )
        results = self.replay(tuple([dest._expose() for dest in dests]), inputs, limit_of(ctx))
        return results[0] if self.dest_count == 1 else results

    def explain(self):
        """The loops, tiles, kernels, threads and scratch of a replay, as text."""
        budget = ambient_threads()
        lines = [repr(self)]
        lines += [f"  {n}. {step.explain(budget)}" for n, step in enumerate(self.steps, 1)]
        return "\n".join(lines + [f"  scratch: {self.scratch_bytes} bytes"])

    def capsule(self):
        """A capsule named "erased.plan", which points to an `ErasedPlan` (see erased.h)."""
        from erased._kernels.capi import capsule_of
        return capsule_of(self)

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
        """An input that is not an ndarray, as one."""
        return as_array(value, where)

    cdef str where(self, int position):
        if position >= self.dest_count:
            return f"{self._name}: input {position - self.dest_count}"
        return f"{self._name}: dest" + (f" {position}" if self.dest_count > 1 else "")

    cdef tuple as_dests(self, dest):
        dests = dest if type(dest) is tuple else tuple(dest) if type(dest) is list and (
            self.dest_count > 1
        ) else (dest,)
        if len(<tuple>dests) != self.dest_count:
            raise ArityError(
                f"{self._name} needs {self.dest_count} destination(s); got {len(dests)}"
            )
        return dests

    cdef tuple as_arrays(self, tuple operands, int first):
        for operand in operands:
            if not cnp.PyArray_CheckExact(operand):
                break
        else:
            return operands
        cdef list arrays = list(operands)
        for index, operand in enumerate(operands):
            if cnp.PyArray_CheckExact(operand):
                continue
            if first:
                arrays[index] = self._as_input(index, operand, self.where(first + index))
            elif isinstance(operand, np.generic):
                raise LayoutError(f"{self.where(index)} needs to be writable; got a NumPy scalar")
            else:
                arrays[index] = as_array(operand, self.where(index))
        return tuple(arrays)

    cdef tuple allocate(self, tuple inputs):
        cdef list dests = []
        cdef Expected* expected
        cdef Layout layout
        for position in range(self.dest_count):
            expected, layout = &self.operands[position], self.outputs[position]
            if expected.overwrites != NOBODY:
                dests.append(inputs[expected.overwrites - self.dest_count])
            elif expected.low == 0 and expected.span == layout.size * expected.itemsize:
                Py_INCREF(layout.dtype)  # NumPy steals it
                dests.append(PyArray_NewFromDescr(
                    <void*>cnp.ndarray, expected.dtype, expected.ndim, expected.shape,
                    NULL if expected.c_order else <Py_ssize_t*>expected.strides, NULL, 0, NULL,
                ))
            else:
                dests.append(layout.view(np.zeros(layout.span, np.uint8), byte_offset=-layout.low))
        return tuple(dests)

    cdef int check(self, int position, operand, char** addresses) except -1:
        cdef cnp.ndarray array = <cnp.ndarray>operand
        cdef Expected* expected = &self.operands[position]
        if (
            <void*>cnp.PyArray_DESCR(array) != expected.dtype
            and array.descr != <object>expected.dtype
        ):
            order = "" if operand.dtype.isnative else ", which is not in native byte order"
            raise DTypeError(
                f"{self.where(position)} needs dtype {<object>expected.dtype}; "
                f"got {operand.dtype}{order}"
            )
        addresses[position] = cnp.PyArray_BYTES(array)
        cdef int verdict = check_geometry(
            expected, addresses[position], cnp.PyArray_NDIM(array),
            <Py_ssize_t*>cnp.PyArray_DIMS(array), <Py_ssize_t*>cnp.PyArray_STRIDES(array),
            expected.strides,
        )
        if verdict != ACCEPTED:
            raise refusal(verdict, self.where(position), self.layouts[position], array)
        if position < self.dest_count and not cnp.PyArray_ISWRITEABLE(array):
            raise LayoutError(f"{self.where(position)} needs to be writable; got a read-only array")
        return 0

    cdef int check_overlap(self, tuple dests, tuple inputs, char** addresses) except -1:
        cdef int dest, other
        for dest in range(self.dest_count):
            if misses_its_input(self.operands, addresses, dest):
                raise LayoutError(
                    f"{self.where(dest)} was planned in place, so it needs to be the same view as "
                    f"input {self.operands[dest].overwrites - self.dest_count}"
                )
            for other in range(dest + 1, self.operand_count):
                if ranges_meet(
                    self.operands, addresses, dest, other, self.dest_count
                ) and may_share_bytes(dests[dest], (dests + inputs)[other]):
                    raise OverlapError(
                        f"{self.where(other)} shares bytes with dest {dest}, or may",
                        other - self.dest_count if other >= self.dest_count else None,
                    )
        return 0

    cdef tuple replay(self, tuple dests, tuple inputs, int limit):
        cdef char* stack_buffers[STACK_BUFFERS]
        cdef char** buffers = stack_buffers
        cdef int index
        if self.steps is None:
            raise TypeError(f"this {type(self).__name__} was never planned")
        if len(inputs) != len(self.inputs):
            raise ArityError(f"{self._name} needs {len(self.inputs)} input(s); got {len(inputs)}")
        if FIRST_OPERAND + self.operand_count > STACK_BUFFERS:
            buffers = <char**>PyMem_Malloc((FIRST_OPERAND + self.operand_count) * sizeof(char*))
            if buffers == NULL:
                raise MemoryError
        try:
            # Conversions can run Python code, so they all come before the first check.
            sources = self.as_arrays(inputs, self.dest_count)
            if self.captured:
                sources += self.captured
            fresh = dests is None and not self.in_place
            if dests is None and self.in_place:
                dests = self.allocate(inputs)
            if not fresh:
                targets = self.as_arrays(dests, 0)
            for index in range(len(sources)):
                self.check(self.dest_count + index, sources[index], buffers + FIRST_OPERAND)
            if fresh:
                dests = self.allocate(inputs)
                for index in range(self.dest_count):
                    buffers[FIRST_OPERAND + index] = cnp.PyArray_BYTES(<cnp.ndarray>dests[index])
            else:
                for index in range(self.dest_count):
                    self.check(index, targets[index], buffers + FIRST_OPERAND)
                self.check_overlap(targets, sources, buffers + FIRST_OPERAND)
            self.launch(buffers, limit)
        finally:
            if buffers != stack_buffers:
                PyMem_Free(buffers)
        return dests

    cdef int launch(self, char** buffers, int limit) except -1:
        cdef Call call
        cdef int status
        cdef cnp.npy_intp scratch_bytes = self.scratch_bytes
        call.buffers, call.workspace = buffers, own_workspace()
        if call.workspace == NULL:
            raise MemoryError(f"{self._name}: no memory for this thread's workspace")
        call.threads = 1 if self.cost < 2 * tuning.thread_cost else limit or ambient_threads()
        cdef char* scratch = call.workspace + KERNEL_BYTES + SLAB_BYTES
        if scratch_bytes > SPARE_BYTES or self.calls_python:  # which may replay other plans
            owner = cnp.PyArray_EMPTY(1, &scratch_bytes, cnp.NPY_UINT8, 0)  # asks for huge pages
            scratch = cnp.PyArray_BYTES(<cnp.ndarray>owner)
        if self.cost < RELEASE_GIL_COST:
            status = self.run(&call, scratch)
        else:
            with nogil:
                status = self.run(&call, scratch)
        if status:
            raise (<Step>call.fault.step).error(status, &call.fault)
        return 0

    cdef int run(self, Call* call, char* scratch) noexcept nogil:
        scratch += -<Py_ssize_t>scratch & (CACHE_LINE - 1)
        call.buffers[<int>CONSTANTS], call.buffers[<int>ARENA] = NULL, scratch
        call.scratch = scratch + self.arena_bytes
        cdef FloatMode mode = enter_float_mode()
        cdef int status = run_steps(self.steps, call)
        leave_float_mode(mode)
        if self.cost > tuning.thread_cost:  # a smaller plan streams nothing
            finish_streaming()
        return status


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

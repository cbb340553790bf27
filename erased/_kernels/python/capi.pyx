"""The C API: a plan behind a capsule, with the same checks as a call from Python."""

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport free, malloc

from erased cimport (
    ERASED_API_MAJOR, ERASED_API_MINOR, ERASED_API_VERSION, ERASED_ARITY_ERROR, ERASED_BFLOAT,
    ERASED_BOOL, ERASED_CAPSULE_NAME, ERASED_COMPLEX, ERASED_DEVICE_CPU, ERASED_DTYPE_ERROR,
    ERASED_FLOAT, ERASED_INT, ERASED_INTEGER_DIVISION_ERROR, ERASED_INVALID_VALUE_ERROR,
    ERASED_LAYOUT_ERROR, ERASED_MEMORY_ERROR, ERASED_NULL_POINTER_ERROR, ERASED_OK, ERASED_OPAQUE,
    ERASED_OUT_OF_BOUNDS_ERROR, ERASED_OVERLAP_ERROR, ERASED_SHAPE_ERROR, ERASED_UINT,
    ERASED_VERSION_ERROR, ErasedDType, ErasedPlan, ErasedPool, ErasedTensor
)
from erased._kernels.python.dlpack cimport is_host
from erased._kernels.python.layout cimport MAX_RANK, Layout
from erased._kernels.runtime.host cimport Host
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.machine cimport tuning
from erased._kernels.runtime.nest cimport round_up
from erased._kernels.runtime.shares cimport Share
from erased._kernels.runtime.view cimport FIRST_OPERAND
from erased._kernels.runtime.operands cimport (
    MISALIGNED, NOBODY, WRONG_SHAPE, WRONG_STRIDES, Expected, Span, check_geometry, covers,
    first_meeting, misses_its_input,
)
from erased._kernels.runtime.step_list cimport STACK_BUFFERS, StepList
from erased._kernels.runtime.pool cimport KERNEL_BYTES, TILE_ARENA_BYTES, SPARE_BYTES, own_workspace
from erased._kernels.runtime.shares cimport MAX_THREADS
from erased._kernels.runtime.step cimport BAD_INDEX, ZERO_DIVISOR, Call, Step, complaint
from erased._kernels.runtime.tables cimport Table, new_list

from erased.dtypes import name_of
from erased.errors import DTypeError, UnsupportedOpError

cnp.import_array()

cdef enum:
    LISTING_BYTES = 96  # the buffer for a printed shape or strides; two fit in a message
    ENTRY_BYTES = 28  # enough for any one number and the end of the listing
    TABLES = 3  # words for each buffer: its address, and a span
    # Version 1.1, the first in which a host can supply threads and workspaces.
    FIRST_WITH_HOSTS = 1 << 16 | 1

# A caller's arguments.
cdef struct CallArguments:
    uint32_t version
    const ErasedTensor* outputs
    int output_count
    const ErasedTensor* inputs
    int input_count
    int threads
    const ErasedPool* pool
    char* scratch
    uint64_t scratch_bytes
    char* message

cdef dict TYPE_CODES = {
    "i": ERASED_INT, "u": ERASED_UINT, "f": ERASED_FLOAT, "c": ERASED_COMPLEX,
    "b": ERASED_BOOL, "V": ERASED_BFLOAT,
}


cdef const char* listed(char* text, const int64_t* entries, int count) noexcept nogil:
    """Format `entries` into `text` as Python prints a tuple, cut short if it does not fit."""
    cdef int used = 1, index = 0
    if not 0 <= count <= MAX_RANK:
        snprintf(text, LISTING_BYTES, "rank %d", count)
        return text
    if entries == NULL and count:
        return "NULL, for C order"
    text[0] = b"("
    while index < count and used + ENTRY_BYTES <= LISTING_BYTES:
        used += snprintf(text + used, ENTRY_BYTES, "%lld, ", <long long>entries[index])
        index += 1
    if index == count:
        used -= min(count, 2)
    snprintf(text + used, 5, "%.*s)", 3 * (index < count), <const char*>"...")
    return text


cdef int set_tag(ErasedDType* tag, dtype) except -1:
    if dtype.itemsize > 0xFFFF:
        raise DTypeError(f"the C API takes items of at most 65535 bytes; got {dtype}")
    tag.code, tag.bits, tag.lanes = ERASED_OPAQUE, 8, dtype.itemsize
    if name_of(dtype):
        tag.code, tag.bits, tag.lanes = TYPE_CODES[dtype.kind], 8 * dtype.itemsize, 1
    return 0


@cython.final
cdef class Handle:
    """Owns everything that an `ErasedPlan` points to."""

    cdef ErasedPlan exported
    cdef StepList plan
    cdef ErasedTensor* tensors
    cdef Py_ssize_t* captured  # addresses
    cdef Table memory
    cdef Py_ssize_t table_bytes  # for a call's addresses, if they do not fit on the stack
    cdef Py_ssize_t workspace_bytes
    cdef int most_threads

    def __init__(self, StepList plan):
        cdef Layout layout
        layouts = plan.outputs + plan.inputs
        cdef Py_ssize_t words = len(layouts) * sizeof(ErasedTensor) // sizeof(Py_ssize_t)
        cdef Py_ssize_t ranks = sum([len(layout.shape) for layout in layouts])
        self.plan, self.memory = plan, new_list(words + ranks + len(plan.captured) + 1)
        self.tensors = <ErasedTensor*>self.memory.entries
        cdef int64_t* strides = <int64_t*>(self.memory.entries + words)
        for position, layout in enumerate(layouts):
            expected, tensor = &plan.operands[<int>position], &self.tensors[<int>position]
            tensor.device.device_type, tensor.ndim = ERASED_DEVICE_CPU, expected.ndim
            tensor.shape, tensor.strides = <int64_t*>expected.shape, strides
            set_tag(&tensor.dtype, layout.dtype)
            for axis in range(expected.ndim):
                strides[axis] = expected.strides[axis] // expected.itemsize
            strides += expected.ndim
        self.captured = <Py_ssize_t*>strides
        for position, array in enumerate(plan.captured):
            self.captured[<int>position] = <Py_ssize_t>cnp.PyArray_BYTES(array)
        buffers = FIRST_OPERAND + plan.operand_count
        self.table_bytes = TABLES * buffers * sizeof(char*) if buffers > STACK_BUFFERS else 0
        needs = [(<Step>step).workspace_bytes() for step in plan.steps]
        self.workspace_bytes = round_up(max(needs, default=0), CACHE_LINE)
        self.most_threads = <int>max(1, min(plan.cost / tuning.thread_cost, <double>MAX_THREADS))
        self.exported = ErasedPlan(
            ERASED_API_VERSION, plan.dest_count, len(plan.inputs), plan.scratch_bytes,
            self.tensors, self.tensors + plan.dest_count, execute, <void*>self, execute_on,
            scratch_for, bind, release,
        )

    cdef inline const ErasedTensor* tensor(
        self, const CallArguments* request, int position
    ) noexcept nogil:
        if position < request.output_count:
            return request.outputs + position
        return request.inputs + (position - request.output_count)

    cdef inline char* address(self, const CallArguments* request, int position) noexcept nogil:
        cdef int given = request.output_count + request.input_count
        if position >= given:
            return <char*>self.captured[position - given]
        cdef const ErasedTensor* tensor = self.tensor(request, position)
        return <char*>(<size_t>tensor.data + tensor.byte_offset)

    cdef inline int check(self, const CallArguments* request, int position) noexcept nogil:
        cdef const ErasedTensor* tensor = self.tensor(request, position)
        cdef char* message = request.message
        cdef const ErasedTensor* planned = &self.tensors[position]
        cdef const Expected* expected = &self.plan.operands[position]
        cdef bint is_output = position < self.plan.dest_count
        cdef int number = position if is_output else position - self.plan.dest_count
        cdef const char* side = b"input"
        if is_output:
            side = b"output"
        if not is_host(tensor.device.device_type):
            return refuse(
                ERASED_DTYPE_ERROR, message, "%s %d needs the CPU device; got device type %d",
                side, number, tensor.device.device_type,
            )
        if (
            tensor.dtype.code != planned.dtype.code or tensor.dtype.bits != planned.dtype.bits
            or tensor.dtype.lanes != planned.dtype.lanes
        ):
            return refuse(
                ERASED_DTYPE_ERROR, message, "%s %d needs dtype (%d, %d, %d); got (%d, %d, %d)",
                side, number, planned.dtype.code, planned.dtype.bits, planned.dtype.lanes,
                tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes,
            )
        if (tensor.data == NULL and expected.span) or (tensor.shape == NULL and tensor.ndim):
            return refuse(
                ERASED_NULL_POINTER_ERROR, message, "%s %d has NULL data or shape", side, number
            )
        cdef char* address = self.address(request, position)
        cdef int verdict = check_geometry(
            expected, address, tensor.ndim, <const Py_ssize_t*>tensor.shape,
            <const Py_ssize_t*>tensor.strides, <const Py_ssize_t*>planned.strides,
        )
        cdef char needed[LISTING_BYTES]
        cdef char got[LISTING_BYTES]
        if verdict == WRONG_SHAPE:
            return refuse(
                ERASED_SHAPE_ERROR, message, "%s %d needs the planned shape %s; got %s", side,
                number, listed(needed, planned.shape, planned.ndim),
                listed(got, tensor.shape, tensor.ndim),
            )
        if verdict == WRONG_STRIDES:
            return refuse(
                ERASED_LAYOUT_ERROR, message, "%s %d needs the planned element strides %s; got %s",
                side, number, listed(needed, planned.strides, planned.ndim),
                listed(got, tensor.strides, tensor.ndim),
            )
        if verdict == MISALIGNED or tensor.byte_offset > <size_t>address:
            return refuse(
                ERASED_LAYOUT_ERROR, message, "%s %d needs an address aligned to %zd bytes, "
                "with no overflow; got %p", side, number, expected.alignment, address,
            )
        return ERASED_OK

    cdef inline int check_overlap(self, char** addresses, char* message) noexcept nogil:
        cdef const Expected* operands = self.plan.operands
        cdef int dest, other, dests = self.plan.dest_count, count = self.plan.operand_count
        for dest in range(dests):
            if misses_its_input(operands, addresses, dest):
                return refuse(
                    ERASED_LAYOUT_ERROR, message, "output %d was planned in place, so it needs "
                    "to be input %d", dest, operands[dest].overwrites - dests,
                )
        met = first_meeting(operands, addresses, count, dests, <Span*>(addresses + count))
        dest, other = met.dest, met.other
        if other >= dests:
            return refuse(
                ERASED_OVERLAP_ERROR, message, "output %d overlaps input %d", dest, other - dests
            )
        if other != NOBODY:
            return refuse(ERASED_OVERLAP_ERROR, message, "outputs %d and %d overlap", dest, other)
        return ERASED_OK

    cdef inline bint meets_scratch(self, const CallArguments* request, size_t count) noexcept nogil:
        cdef size_t start = <size_t>request.scratch
        for position in range(self.plan.operand_count if start else 0):
            if covers(&self.plan.operands[position], self.address(request, position), start, count):
                return True
        return False

    cdef inline Py_ssize_t scratch_for(self, int threads) noexcept nogil:
        """Return the bytes needed for the workspaces, shares, tables and the plan's own scratch.

        They are laid out in that order.
        """
        threads = max(1, min(threads, self.most_threads))
        return (
            CACHE_LINE + threads * (self.workspace_bytes + sizeof(Share)) + self.table_bytes
            + self.plan.scratch_bytes
        )

    cdef inline int replay(self, const CallArguments* request) noexcept nogil:
        cdef int status
        for position in range(request.output_count + request.input_count):
            status = self.check(request, position)
            if status:
                return status
        cdef size_t whole = self.scratch_for(request.threads)
        cdef bint knows_hosts = request.version >= FIRST_WITH_HOSTS or request.pool != NULL
        if (
            request.scratch != NULL and request.scratch_bytes >= whole and knows_hosts
            and not self.meets_scratch(request, whole)
        ):
            return self.replay_within(request, request.scratch)
        if self.meets_scratch(request, self.plan.scratch_bytes):
            return refuse(ERASED_OVERLAP_ERROR, request.message, "scratch overlaps an operand")
        if request.pool == NULL:
            return self.replay_allocating(request)
        cdef char* memory = <char*>malloc(whole)
        status = no_memory(request) if memory == NULL else self.replay_within(request, memory)
        free(memory)
        return status

    cdef inline int replay_within(self, const CallArguments* request, char* memory) noexcept nogil:
        """Run the plan using only the stack and `scratch_for` bytes of `memory`."""
        cdef Call call
        call.threads = min(request.threads, self.most_threads)
        call.workspace = memory + (-<Py_ssize_t>memory & (CACHE_LINE - 1))
        cdef Share* shares = <Share*>(call.workspace + call.threads * self.workspace_bytes)
        cdef Host host = Host(request.pool, shares, call.workspace, self.workspace_bytes)
        cdef char* tables = <char*>(shares + call.threads)
        call.host = &host
        return self.launch(request, &call, tables, tables + self.table_bytes)

    cdef inline int replay_allocating(self, const CallArguments* request) noexcept nogil:
        """Run the plan in the thread's own workspace, allocating any memory that is still missing.
        """
        cdef Call call
        cdef char* scratch = request.scratch
        cdef bint lacks_scratch = scratch == NULL and self.plan.scratch_bytes > SPARE_BYTES
        cdef size_t lacking = self.table_bytes + lacks_scratch * self.plan.scratch_bytes
        cdef char* owned = <char*>malloc(lacking) if lacking else NULL
        call.workspace, call.host = own_workspace(), NULL
        call.threads = min(request.threads, <int>MAX_THREADS)
        if call.workspace == NULL or (lacking and owned == NULL):
            free(owned)
            return no_memory(request)
        if lacks_scratch:
            scratch = owned + self.table_bytes
        elif scratch == NULL:
            scratch = call.workspace + KERNEL_BYTES + TILE_ARENA_BYTES
        cdef int status = self.launch(request, &call, owned, scratch)
        free(owned)
        return status

    cdef int launch(
        self, const CallArguments* request, Call* call, char* tables, char* scratch
    ) noexcept nogil:
        cdef char* stack_tables[TABLES * STACK_BUFFERS]
        call.buffers, call.next_watch = <char**>tables if self.table_bytes else stack_tables, 0
        cdef char** addresses = call.buffers + FIRST_OPERAND
        for position in range(self.plan.operand_count):
            addresses[position] = self.address(request, position)
        return self.check_overlap(addresses, request.message) or report(
            self.plan.run(call, scratch), call, request.message
        )


cdef int no_memory(const CallArguments* request) noexcept nogil:
    return refuse(ERASED_MEMORY_ERROR, request.message, "no memory for scratch")


cdef int report(int status, const Call* call, char* message) noexcept nogil:
    if status == ZERO_DIVISOR:
        return refuse(ERASED_INTEGER_DIVISION_ERROR, message, "%s", complaint(status))
    if status == BAD_INDEX:
        return refuse(
            ERASED_OUT_OF_BOUNDS_ERROR, message, "index %lld, at position %lld in C order with "
            "each vector's components together, is out of range", <long long>call.fault.index,
            <long long>call.fault.position,
        )
    if status:
        return refuse(ERASED_INVALID_VALUE_ERROR, message, "%s", complaint(status))
    return ERASED_OK


cdef int check_call(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int output_count,
    const ErasedTensor* inputs, int input_count, char* message,
) noexcept nogil:
    if version >> 16 != ERASED_API_MAJOR or version > ERASED_API_VERSION:
        return refuse(
            ERASED_VERSION_ERROR, message, "this library has C API %d.%d; got a call for %u.%u",
            ERASED_API_MAJOR, ERASED_API_MINOR, version >> 16, <uint32_t>(version & 0xFFFF),
        )
    if plan == NULL or outputs == NULL or (inputs == NULL and input_count):
        return refuse(ERASED_NULL_POINTER_ERROR, message, "plan, outputs or inputs is NULL")
    if output_count != plan.output_count or input_count != plan.input_count:
        return refuse(
            ERASED_ARITY_ERROR, message, "the plan needs %d outputs and %d inputs; got %d and %d",
            plan.output_count, plan.input_count, output_count, input_count,
        )
    return ERASED_OK


cdef inline int serve(const ErasedPlan* plan, const CallArguments* request) noexcept nogil:
    cdef char* message = request.message
    cdef int status = check_call(
        plan, request.version, request.outputs, request.output_count, request.inputs,
        request.input_count, message,
    )
    if status:
        return status
    if request.threads < 1:
        return refuse(
            ERASED_INVALID_VALUE_ERROR, message, "threads needs 1 or more; got %d", request.threads
        )
    if request.scratch != NULL and request.scratch_bytes < plan.scratch_bytes:
        return refuse(
            ERASED_INVALID_VALUE_ERROR, message, "scratch needs %llu bytes; got %llu",
            <unsigned long long>plan.scratch_bytes, <unsigned long long>request.scratch_bytes,
        )
    return (<Handle>plan.internal).replay(request)


cdef int32_t execute(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs,
    int32_t output_count, const ErasedTensor* inputs, int32_t input_count, int32_t threads,
    void* scratch, uint64_t scratch_bytes, char* message,
) noexcept nogil:
    cdef CallArguments request = CallArguments(
        version, outputs, output_count, inputs, input_count, threads, NULL, <char*>scratch,
        scratch_bytes, message,
    )
    return serve(plan, &request)


cdef int32_t execute_on(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs,
    int32_t output_count, const ErasedTensor* inputs, int32_t input_count, const ErasedPool* pool,
    void* scratch, uint64_t scratch_bytes, char* message,
) noexcept nogil:
    if pool == NULL or pool.run == NULL:
        return refuse(ERASED_NULL_POINTER_ERROR, message, "pool or its run is NULL")
    cdef CallArguments request = CallArguments(
        version, outputs, output_count, inputs, input_count, pool.threads, pool, <char*>scratch,
        scratch_bytes, message,
    )
    return serve(plan, &request)


cdef uint64_t scratch_for(const ErasedPlan* plan, int32_t threads) noexcept nogil:
    return 0 if plan == NULL else (<Handle>plan.internal).scratch_for(threads)


cdef int32_t bind(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
    const ErasedTensor* inputs, int32_t input_count, const ErasedPlan** bound, char* message,
) noexcept nogil:
    if plan == NULL or bound == NULL:
        return refuse(ERASED_NULL_POINTER_ERROR, message, "plan or bound is NULL")
    bound[0] = plan
    return check_call(plan, version, plan.outputs, output_count, inputs, input_count, message)


cdef void release(const ErasedPlan* plan, const ErasedPlan* bound) noexcept nogil:
    pass


cdef void drop_owner(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


cdef object capsule_around(ErasedPlan* exported, owner):
    capsule = PyCapsule_New(exported, ERASED_CAPSULE_NAME, drop_owner)
    Py_INCREF(owner)
    PyCapsule_SetContext(capsule, <void*>owner)
    return capsule


def capsule_of(StepList plan):
    """See `Plan.capsule`."""
    if plan.calls_python:
        raise UnsupportedOpError(f"{plan!r} calls a registered op in Python, so it has no capsule")
    cdef Handle handle = Handle(plan)
    return capsule_around(&handle.exported, handle)

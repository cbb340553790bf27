"""The C API of a plan with free extents: it finds or binds a fixed plan, and runs that."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_type_lock,
)
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from erased cimport (
    ERASED_API_VERSION, ERASED_CAPSULE_NAME, ERASED_DEVICE_CPU, ERASED_DTYPE_ERROR,
    ERASED_FREE_EXTENT, ERASED_INVALID_VALUE_ERROR, ERASED_MEMORY_ERROR, ERASED_NULL_POINTER_ERROR,
    ERASED_OK, ERASED_SHAPE_ERROR, ErasedDType, ErasedPlan, ErasedPool, ErasedTensor,
)
from erased._kernels.python.capi cimport capsule_around, check_call, refuse, set_tag
from erased._kernels.python.layout cimport Layout
from erased._kernels.runtime.step_list cimport StepList
from erased._kernels.runtime.tables cimport Table, new_list

from erased import errors

cdef enum:
    KEPT_BINDINGS = 16  # that nobody is using

# In the order of their status codes.
cdef tuple ERRORS = (
    errors.DTypeError, errors.UnsupportedOpError, errors.ArityError, errors.ShapeError,
    errors.LayoutError, errors.OverlapError, errors.InvalidValueError, errors.IntegerDivisionError,
    errors.OutOfBoundsError, errors.ProgramError,
)


@cython.final
cdef class Binding:
    """A bound plan, in a list that threads search without the GIL."""

    cdef const ErasedPlan* exported
    cdef StepList plan
    cdef object capsule
    cdef void* older
    cdef int users
    cdef bint chose_outputs


@cython.final
cdef class FreeHandle:
    """Owns everything that the `ErasedPlan` of a plan with free extents points to."""

    cdef ErasedPlan exported
    cdef object plan
    cdef Table memory
    cdef PyThread_type_lock lock  # guards the list and the counts of users
    cdef void* newest
    cdef set bindings  # keeps those in the list alive

    def __init__(self, plan):
        cdef tuple layouts = plan.outputs + plan.inputs
        cdef Py_ssize_t words = len(layouts) * sizeof(ErasedTensor) // sizeof(Py_ssize_t)
        self.plan, self.bindings, self.lock = plan, set(), PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError
        self.memory = new_list(words + sum([layout.ndim for layout in layouts]))
        cdef ErasedTensor* tensor = <ErasedTensor*>self.memory.entries
        cdef int64_t* extent = <int64_t*>(self.memory.entries + words)
        self.exported = ErasedPlan(
            ERASED_API_VERSION, len(plan.outputs), len(plan.inputs), 0, tensor,
            tensor + len(plan.outputs), execute, <void*>self, execute_on, scratch_for, bind,
            release,
        )
        for layout in layouts:
            tensor.device.device_type = ERASED_DEVICE_CPU
            tensor.ndim, tensor.shape = layout.ndim, extent
            set_tag(&tensor.dtype, layout.dtype)
            for n in layout.shape:
                extent[0] = ERASED_FREE_EXTENT if n is None else n
                extent += 1
            tensor += 1

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef const ErasedPlan* find(
        self, const ErasedTensor* outputs, const ErasedTensor* inputs
    ) noexcept nogil:
        """Return a plan that was bound for these layouts, with one more user; or NULL."""
        cdef const ErasedPlan* found = NULL
        PyThread_acquire_lock(self.lock, WAIT_LOCK)
        cdef void* binding = self.newest
        while binding != NULL and not suits(<Binding>binding, outputs, inputs):
            binding = (<Binding>binding).older
        if binding != NULL and not is_due((<Binding>binding).plan):
            found = (<Binding>binding).exported
            (<Binding>binding).users = (<Binding>binding).users + 1
        PyThread_release_lock(self.lock)
        return found

    cdef const ErasedPlan* add(
        self, const ErasedTensor* outputs, const ErasedTensor* inputs
    ) except NULL:
        """Bind a plan, and put it in the list with one user. Drop the oldest that have none."""
        cdef Binding binding = Binding.__new__(Binding)
        cdef list dropped = []
        dests = None if outputs == NULL else tuple(layouts_of(outputs, self.plan.outputs))
        binding.plan = self.plan.bind(*layouts_of(inputs, self.plan.inputs), out=dests)
        binding.capsule = binding.plan.capsule()
        binding.exported = <ErasedPlan*>PyCapsule_GetPointer(binding.capsule, ERASED_CAPSULE_NAME)
        binding.users, binding.chose_outputs = 1, outputs == NULL
        self.bindings.add(binding)
        cdef void* last = <void*>binding
        cdef void* unlinked = NULL
        cdef void* older
        cdef int count = 0
        with nogil:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
            binding.older, self.newest = self.newest, last
            while (older := (<Binding>last).older) != NULL:
                count += 1
                if count < KEPT_BINDINGS or (<Binding>older).users:
                    last = older
                else:
                    (<Binding>last).older, (<Binding>older).older = (<Binding>older).older, unlinked
                    unlinked = older
            PyThread_release_lock(self.lock)
        while unlinked != NULL:
            dropped.append(<Binding>unlinked)
            unlinked = (<Binding>unlinked).older
        self.bindings.difference_update(dropped)
        return binding.exported


cdef inline bint is_due(StepList plan) noexcept nogil:
    """Count a call, and return whether an untiled plan should now be compiled for its layouts."""
    return plan.is_untiled and plan.repays_tiling(1)


cdef list layouts_of(const ErasedTensor* tensors, tuple declared):
    cdef list layouts = []
    for layout in declared:
        shape = [n for n in tensors.shape[:tensors.ndim]]
        strides = None if tensors.strides == NULL else [n for n in tensors.strides[:tensors.ndim]]
        layouts.append(Layout(layout.dtype, shape, strides))
        tensors += 1
    return layouts


cdef bint have_layouts(
    const ErasedTensor* given, const ErasedTensor* planned, int count
) noexcept nogil:
    cdef int64_t dense
    for n in range(count):
        dense = 1
        for axis in reversed(range(planned[n].ndim)):
            stride = dense if given[n].strides == NULL else given[n].strides[axis]
            if given[n].shape[axis] != planned[n].shape[axis] or (
                given[n].shape[axis] > 1 and stride != planned[n].strides[axis]
            ):
                return False
            dense *= planned[n].shape[axis]
    return True


cdef bint suits(
    Binding binding, const ErasedTensor* outputs, const ErasedTensor* inputs
) noexcept nogil:
    cdef const ErasedPlan* plan = binding.exported
    return have_layouts(inputs, plan.inputs, plan.input_count) and (
        binding.chose_outputs if outputs == NULL
        else have_layouts(outputs, plan.outputs, plan.output_count)
    )


cdef int check_kinds(
    const ErasedTensor* given, const ErasedTensor* declared, int count, const char* side,
    char* message,
) noexcept nogil:
    """Refuse a tensor of another dtype or rank than the plan's, before its shape is read."""
    for n in range(count):
        if memcmp(&given[n].dtype, &declared[n].dtype, sizeof(ErasedDType)):
            return refuse(ERASED_DTYPE_ERROR, message, "%s %d needs the planned dtype", side, n)
        if given[n].ndim != declared[n].ndim:
            return refuse(
                ERASED_SHAPE_ERROR, message, "%s %d needs rank %d; got %d", side, n,
                declared[n].ndim, given[n].ndim,
            )
        if given[n].shape == NULL and given[n].ndim:
            return refuse(ERASED_NULL_POINTER_ERROR, message, "%s %d has a NULL shape", side, n)
    return ERASED_OK


cdef int32_t bind(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
    const ErasedTensor* inputs, int32_t input_count, const ErasedPlan** bound, char* message,
) noexcept nogil:
    if plan == NULL or bound == NULL:
        return refuse(ERASED_NULL_POINTER_ERROR, message, "plan or bound is NULL")
    cdef int status = (
        check_call(plan, version, plan.outputs, output_count, inputs, input_count, message)
        or check_kinds(inputs, plan.inputs, input_count, b"input", message)
        or check_kinds(outputs, plan.outputs, output_count * (outputs != NULL), b"output", message)
    )
    bound[0] = NULL
    if not status:
        bound[0] = (<FreeHandle>plan.internal).find(outputs, inputs)
    if status or bound[0] != NULL:
        return status
    with gil:
        return bind_anew(<FreeHandle>plan.internal, outputs, inputs, bound, message)


cdef int bind_anew(
    FreeHandle handle, const ErasedTensor* outputs, const ErasedTensor* inputs,
    const ErasedPlan** bound, char* message,
) noexcept:
    try:
        bound[0] = handle.add(outputs, inputs)
    except BaseException as error:
        codes = [code for code, kind in enumerate(ERRORS, 1) if isinstance(error, kind)]
        codes += [ERASED_MEMORY_ERROR] * isinstance(error, MemoryError)
        text = (str(error) or type(error).__name__).encode(errors="replace")
        status = max(codes, default=ERASED_INVALID_VALUE_ERROR)
        return refuse(status, message, "%s", <const char*>text)
    return ERASED_OK


cdef void release(const ErasedPlan* plan, const ErasedPlan* bound) noexcept nogil:
    PyThread_acquire_lock((<FreeHandle>plan.internal).lock, WAIT_LOCK)
    cdef void* binding = (<FreeHandle>plan.internal).newest
    while binding != NULL and (<Binding>binding).exported != bound:
        binding = (<Binding>binding).older
    if binding != NULL:
        (<Binding>binding).users = (<Binding>binding).users - 1
    PyThread_release_lock((<FreeHandle>plan.internal).lock)


cdef int32_t run(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
    const ErasedTensor* inputs, int32_t input_count, int32_t threads, const ErasedPool* pool,
    void* scratch, uint64_t scratch_bytes, char* message,
) noexcept nogil:
    cdef const ErasedPlan* bound
    cdef int status = check_call(
        plan, version, outputs, output_count, inputs, input_count, message
    ) or bind(plan, version, outputs, output_count, inputs, input_count, &bound, message)
    if status:
        return status
    scratch = scratch if scratch_bytes >= bound.scratch_bytes else NULL
    status = bound.execute(
        bound, version, outputs, output_count, inputs, input_count, threads, scratch, scratch_bytes,
        message,
    ) if pool == NULL else bound.execute_on(
        bound, version, outputs, output_count, inputs, input_count, pool, scratch, scratch_bytes,
        message,
    )
    release(plan, bound)
    return status


cdef int32_t execute(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
    const ErasedTensor* inputs, int32_t input_count, int32_t threads, void* scratch,
    uint64_t scratch_bytes, char* message,
) noexcept nogil:
    return run(
        plan, version, outputs, output_count, inputs, input_count, threads, NULL, scratch,
        scratch_bytes, message,
    )


cdef int32_t execute_on(
    const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
    const ErasedTensor* inputs, int32_t input_count, const ErasedPool* pool, void* scratch,
    uint64_t scratch_bytes, char* message,
) noexcept nogil:
    if pool == NULL:
        return refuse(ERASED_NULL_POINTER_ERROR, message, "pool or its run is NULL")
    return run(
        plan, version, outputs, output_count, inputs, input_count, 0, pool, scratch, scratch_bytes,
        message,
    )


cdef uint64_t scratch_for(const ErasedPlan* plan, int32_t threads) noexcept nogil:
    return 0  # only a bound plan knows


def capsule_of(plan):
    """See `Plan.capsule`."""
    cdef FreeHandle handle = FreeHandle(plan)
    return capsule_around(&handle.exported, handle)

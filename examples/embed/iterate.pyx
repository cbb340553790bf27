"""A Cython module that replays a plan in a loop, without the GIL. Build it with
`erased.get_include()` among the C compiler's include directories."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

from erased cimport (
    ERASED_API_VERSION, ERASED_CAPSULE_NAME, ERASED_MESSAGE_BYTES, ErasedPlan, ErasedTensor
)


def iterate(plan, double[::1] state, int steps):
    """Apply an in-place plan of one vector to `state`, `steps` times."""
    capsule = plan.capsule()
    cdef const ErasedPlan* handle = <ErasedPlan*>PyCapsule_GetPointer(capsule, ERASED_CAPSULE_NAME)
    cdef char message[ERASED_MESSAGE_BYTES]
    cdef int64_t length = state.shape[0]
    cdef int status = 0
    cdef ErasedTensor tensor = handle.outputs[0]
    tensor.data, tensor.ndim, tensor.shape, tensor.strides = &state[0], 1, &length, NULL
    with nogil:
        while steps > 0 and not status:
            status = handle.execute(
                handle, ERASED_API_VERSION, &tensor, 1, &tensor, 1, 1, NULL, 0, message
            )
            steps -= 1
    if status:
        raise ValueError(message.decode())

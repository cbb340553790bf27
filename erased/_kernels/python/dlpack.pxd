cimport numpy as cnp

cdef enum:  # DLPack's devices whose memory the CPU uses as its own: plain, and pinned for a GPU
    CPU = 1
    CUDA_HOST = 3
    ROCM_HOST = 11


cdef inline bint is_host(int device) noexcept nogil:
    return device in (CPU, CUDA_HOST, ROCM_HOST)


# Return an ndarray over an exporter's memory. If the exporter gave a copy, the array is read-only
# and `copied` is set.
cdef cnp.ndarray from_dlpack(operand, bint* copied)

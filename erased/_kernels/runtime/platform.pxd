cdef extern from "platform.h" nogil:
    Py_ssize_t atomic_get(Py_ssize_t* at)
    void atomic_set(Py_ssize_t* at, Py_ssize_t value)
    Py_ssize_t atomic_add(Py_ssize_t* at, Py_ssize_t value)  # returns the old value
    bint atomic_replace(Py_ssize_t* at, Py_ssize_t old, Py_ssize_t value)
    void cpu_relax()
    void use_process_cpus()
    void finish_streaming()  # orders streaming stores before later ones
    int simd_rank()
    void prefetch "__builtin_prefetch"(const void* address)
    void prefetch_far(const void* address)

    ctypedef struct FloatMode:
        pass
    FloatMode enter_float_mode()
    void leave_float_mode(FloatMode saved)

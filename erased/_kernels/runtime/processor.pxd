cdef extern from "processor.h" nogil:
    void cpu_relax()
    void finish_streaming()  # orders streaming stores before later ones
    int simd_rank(bint saves_avx512_on_demand)
    void prefetch "__builtin_prefetch"(const void* address)
    void prefetch_far(const void* address)

    ctypedef struct FloatMode:
        pass
    FloatMode enter_float_mode()
    void leave_float_mode(FloatMode saved)
    ctypedef Py_ssize_t (*EmittedLoop)(
        char* scratch, const char* constants, Py_ssize_t rows, Py_ssize_t count
    ) noexcept nogil

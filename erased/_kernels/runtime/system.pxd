from libc.stdint cimport uint64_t

ctypedef void* (*ThreadMain)(void* argument) noexcept nogil


cdef extern from "system.h" nogil:
    Py_ssize_t atomic_get(Py_ssize_t* at)
    void atomic_set(Py_ssize_t* at, Py_ssize_t value)
    Py_ssize_t atomic_add(Py_ssize_t* at, Py_ssize_t value)  # returns the old value
    uint64_t atomic_bits "atomic_get"(uint64_t* at)
    void atomic_keep_bits(uint64_t* at, uint64_t bits)
    bint atomic_replace(Py_ssize_t* at, Py_ssize_t old, Py_ssize_t value)

    bint prepare_threads(void (*after_fork)() noexcept nogil)
    bint start_thread(ThreadMain run, void* argument)
    char* new_pages(size_t bytes)
    char* own_pages(size_t bytes)
    void* new_code(const char* code, size_t bytes)
    void free_code(void* pages, size_t bytes)
    void yield_core()
    bint use_process_cpus()
    void name_process_cpu(int cpu)
    bint saves_avx512_on_demand()
    bint has_dot_product()
    long long nanoseconds()
    size_t cache_bytes_at(int level)

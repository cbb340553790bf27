# The C API for Cython: `from erased cimport ErasedPlan`. erased.h documents it, and is in
# `erased.get_include()`.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "erased.h" nogil:
    const char* ERASED_CAPSULE_NAME

    enum:
        ERASED_API_MAJOR, ERASED_API_MINOR, ERASED_API_VERSION
        ERASED_DEVICE_CPU, ERASED_MESSAGE_BYTES, ERASED_FREE_EXTENT

    enum:
        ERASED_INT, ERASED_UINT, ERASED_FLOAT, ERASED_OPAQUE, ERASED_BFLOAT, ERASED_COMPLEX
        ERASED_BOOL

    enum:
        ERASED_OK, ERASED_DTYPE_ERROR, ERASED_UNSUPPORTED_OP_ERROR, ERASED_ARITY_ERROR
        ERASED_SHAPE_ERROR, ERASED_LAYOUT_ERROR, ERASED_OVERLAP_ERROR, ERASED_INVALID_VALUE_ERROR
        ERASED_INTEGER_DIVISION_ERROR, ERASED_OUT_OF_BOUNDS_ERROR, ERASED_PROGRAM_ERROR
        ERASED_CAPABILITY_ERROR, ERASED_VERSION_ERROR, ERASED_NULL_POINTER_ERROR
        ERASED_MEMORY_ERROR

    ctypedef struct ErasedDevice:
        int32_t device_type
        int32_t device_id

    ctypedef struct ErasedDType:
        uint8_t code
        uint8_t bits
        uint16_t lanes

    ctypedef struct ErasedTensor:
        void* data
        ErasedDevice device
        int32_t ndim
        ErasedDType dtype
        const int64_t* shape
        const int64_t* strides
        uint64_t byte_offset

    ctypedef struct ErasedPlan

    ctypedef int32_t (*ErasedExecute)(
        const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
        const ErasedTensor* inputs, int32_t input_count, int32_t threads, void* scratch,
        uint64_t scratch_bytes, char* message,
    ) noexcept

    ctypedef void (*ErasedTask)(void* argument, int32_t k) noexcept

    ctypedef struct ErasedPool:
        void* self
        int32_t threads
        void (*run)(void* self, ErasedTask task, void* argument, int32_t count) noexcept nogil

    ctypedef int32_t (*ErasedExecuteOn)(
        const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
        const ErasedTensor* inputs, int32_t input_count, const ErasedPool* pool, void* scratch,
        uint64_t scratch_bytes, char* message,
    ) noexcept

    ctypedef uint64_t (*ErasedScratchFor)(const ErasedPlan* plan, int32_t threads) noexcept

    ctypedef int32_t (*ErasedBind)(
        const ErasedPlan* plan, uint32_t version, const ErasedTensor* outputs, int32_t output_count,
        const ErasedTensor* inputs, int32_t input_count, const ErasedPlan** bound, char* message,
    ) noexcept

    ctypedef void (*ErasedRelease)(const ErasedPlan* plan, const ErasedPlan* bound) noexcept

    ctypedef struct ErasedPlan:
        uint32_t version
        int32_t output_count
        int32_t input_count
        uint64_t scratch_bytes
        const ErasedTensor* outputs
        const ErasedTensor* inputs
        ErasedExecute execute
        void* internal
        ErasedExecuteOn execute_on
        ErasedScratchFor scratch_for
        ErasedBind bind
        ErasedRelease release

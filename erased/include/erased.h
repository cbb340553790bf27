/* Replaying erased's plans from C. C99; needs no Python header and no linking.
 *
 * Python makes the plan. `plan.capsule()` gives a capsule named ERASED_CAPSULE_NAME, whose pointer
 * is a `const ErasedPlan *` that stays valid while the capsule lives.
 */
#ifndef ERASED_H
#define ERASED_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ERASED_CAPSULE_NAME "erased.plan"

/* The major number changes with a struct's layout; the minor with new values or trailing fields. */
#define ERASED_API_MAJOR 1
#define ERASED_API_MINOR 2
#define ERASED_API_VERSION (ERASED_API_MAJOR << 16 | ERASED_API_MINOR)

#define ERASED_DEVICE_CPU 1 /* DLPack's pinned host memory, devices 3 and 11, is accepted too */
#define ERASED_MESSAGE_BYTES 256
#define ERASED_FREE_EXTENT (-1) /* in the shapes of a plan's `inputs` and `outputs` */

/* DLPack's type codes. A dtype with no arithmetic is ERASED_OPAQUE, with 8 bits and a lane for
 * each byte of an item. All others have one lane. */
enum {
    ERASED_INT = 0,
    ERASED_UINT = 1,
    ERASED_FLOAT = 2,
    ERASED_OPAQUE = 3,
    ERASED_BFLOAT = 4,
    ERASED_COMPLEX = 5,
    ERASED_BOOL = 6
};

/* Status codes: one for each of erased's Python errors, and three that only C calls return. */
enum {
    ERASED_OK = 0,
    ERASED_DTYPE_ERROR = 1, /* also a device other than the CPU */
    ERASED_UNSUPPORTED_OP_ERROR = 2,
    ERASED_ARITY_ERROR = 3,
    ERASED_SHAPE_ERROR = 4,
    ERASED_LAYOUT_ERROR = 5,
    ERASED_OVERLAP_ERROR = 6,
    ERASED_INVALID_VALUE_ERROR = 7,
    ERASED_INTEGER_DIVISION_ERROR = 8,
    ERASED_OUT_OF_BOUNDS_ERROR = 9,
    ERASED_PROGRAM_ERROR = 10,
    ERASED_CAPABILITY_ERROR = 11,
    ERASED_VERSION_ERROR = 12,
    ERASED_NULL_POINTER_ERROR = 13,
    ERASED_MEMORY_ERROR = 14
};

typedef struct ErasedDevice {
    int32_t device_type;
    int32_t device_id;
} ErasedDevice;

typedef struct ErasedDType {
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
} ErasedDType;

/* This has the memory layout of DLPack's DLTensor, so an array of those can be cast to it. */
typedef struct ErasedTensor {
    void *data; /* may be NULL if there are no elements */
    ErasedDevice device;
    int32_t ndim;
    ErasedDType dtype;
    const int64_t *shape;
    const int64_t *strides; /* in elements, not bytes; NULL means C order */
    uint64_t byte_offset;   /* from `data` to index (0, ..., 0) */
} ErasedTensor;

typedef struct ErasedPlan ErasedPlan;

/* Checks every operand, then runs the plan. It needs no GIL, and any number of threads may call it
 * at once. Returns ERASED_OK, or an error status with nothing written. The exception is a compiled
 * program that finds a fault in data that it computed: its outputs are then unspecified.
 *
 * A plan with free extents binds first, as ErasedBind does, and so may take the GIL. It allocates
 * if `scratch` is less than the bound plan needs.
 *
 * version   ERASED_API_VERSION
 * threads   at least 1, the caller's included
 * scratch   NULL, or at least `plan->scratch_bytes`, of any alignment and overlapping no operand.
 *           With less than `plan->scratch_for(plan, threads)`, the call may allocate
 * message   NULL, or ERASED_MESSAGE_BYTES chars that receive the reason for a refusal
 */
typedef int32_t (*ErasedExecute)(const ErasedPlan *plan, uint32_t version,
                                 const ErasedTensor *outputs, int32_t output_count,
                                 const ErasedTensor *inputs, int32_t input_count, int32_t threads,
                                 void *scratch, uint64_t scratch_bytes, char *message);

typedef void (*ErasedTask)(void *argument, int32_t k);

/* A thread pool that the host (the calling program) supplies. Since 1.1. */
typedef struct ErasedPool {
    void *self;
    int32_t threads; /* at most this many tasks are asked for */
    /* Calls task(argument, k) once for each k in [0, count), on any threads, in any order, possibly
     * one after another, and returns when all have returned. */
    void (*run)(void *self, ErasedTask task, void *argument, int32_t count);
} ErasedPool;

/* As ErasedExecute, on a host's pool: it starts and wakes no thread of erased's.
 * `pool->run` is called from the calling thread only, and no task waits for another, so the caller
 * may itself be a task of that pool. Its `threads` is what to pass to `scratch_for`.
 */
typedef int32_t (*ErasedExecuteOn)(const ErasedPlan *plan, uint32_t version,
                                   const ErasedTensor *outputs, int32_t output_count,
                                   const ErasedTensor *inputs, int32_t input_count,
                                   const ErasedPool *pool, void *scratch, uint64_t scratch_bytes,
                                   char *message);

/* Returns the bytes of scratch with which a call on up to `threads` threads allocates nothing.
 * `execute` on several threads may still have to start erased's own threads.
 */
typedef uint64_t (*ErasedScratchFor)(const ErasedPlan *plan, int32_t threads);

/* Sets `*bound` to the plan that a call with these operands would run. That has no free extent, so
 * its `outputs` give the results' shapes and strides, and its `scratch_for` what it needs. Running
 * it never takes the GIL. Since 1.2.
 *
 * No operand's `data` is read. With NULL `outputs`, the plan chooses their strides. Binding takes
 * the GIL unless the same layouts were bound lately, so a thread that holds the GIL must not wait
 * for it. A plan with no free extent gives itself.
 *
 * The bound plan lasts until it is passed to `plan->release`, and no longer than the capsule.
 */
typedef int32_t (*ErasedBind)(const ErasedPlan *plan, uint32_t version,
                              const ErasedTensor *outputs, int32_t output_count,
                              const ErasedTensor *inputs, int32_t input_count,
                              const ErasedPlan **bound, char *message);

/* Gives back a plan that `bind` gave. It needs no GIL. Since 1.2. */
typedef void (*ErasedRelease)(const ErasedPlan *plan, const ErasedPlan *bound);

struct ErasedPlan {
    uint32_t version; /* of the library; read the rest only if its major number is yours */
    int32_t output_count;
    int32_t input_count;
    uint64_t scratch_bytes;
    const ErasedTensor *outputs; /* as planned, with no data: copy one and set `data` */
    const ErasedTensor *inputs;
    ErasedExecute execute;
    void *internal;
    /* Since 1.1: read these only if `version` is at least that. */
    ErasedExecuteOn execute_on;
    ErasedScratchFor scratch_for;
    /* Since 1.2. */
    ErasedBind bind;
    ErasedRelease release;
};

#ifdef __cplusplus
}
#endif

#endif

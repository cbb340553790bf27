/* To be preloaded. Makes one call from a new thread, and counts what the process asks for meanwhile. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "erased.h"

static _Atomic int counting;
_Atomic int requests, tasks;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

void *malloc(size_t n) { return requests += counting, __libc_malloc(n); }
void *calloc(size_t n, size_t size) { return requests += counting, __libc_calloc(n, size); }
void *realloc(void *old, size_t n) { return requests += counting, __libc_realloc(old, n); }
void *memalign(size_t unit, size_t n) { return requests += counting, __libc_memalign(unit, n); }
void *aligned_alloc(size_t unit, size_t n) { return memalign(unit, n); }
int posix_memalign(void **result, size_t unit, size_t n) { return !(*result = memalign(unit, n)); }

void *mmap(void *at, size_t n, int protection, int flags, int file, off_t offset) {
    requests += counting;
    return ((typeof(mmap) *)dlsym(RTLD_NEXT, "mmap"))(at, n, protection, flags, file, offset);
}

/* A pool of the caller, and a helper that takes the odd tasks. */
static struct { ErasedTask task; void *argument; int count; sem_t begun, done; } job;

static void take_tasks(int first) {
    for (int k = first; k < job.count; k += 2) tasks++, job.task(job.argument, k);
}

static void *help(void *unused) {
    while (sem_wait(&job.begun), job.task) take_tasks(1), sem_post(&job.done);
    return NULL;
}

static void run(void *self, ErasedTask task, void *argument, int32_t count) {
    job.task = task, job.argument = argument, job.count = count;
    sem_post(&job.begun), take_tasks(0), sem_wait(&job.done);
}

static struct {
    const ErasedPlan *plan;
    const ErasedTensor *tensors;
    int threads, lends, status;
    void *scratch;
    uint64_t bytes;
} call;

static void *make_call(void *unused) {
    const ErasedPlan *plan = call.plan;
    const ErasedTensor *inputs = call.tensors + plan->output_count;
    ErasedPool pool = {NULL, call.threads, run};
    counting = 1;
    call.status = call.lends
        ? plan->execute_on(plan, ERASED_API_VERSION, call.tensors, plan->output_count, inputs,
                           plan->input_count, &pool, call.scratch, call.bytes, NULL)
        : plan->execute(plan, ERASED_API_VERSION, call.tensors, plan->output_count, inputs,
                        plan->input_count, call.threads, call.scratch, call.bytes, NULL);
    counting = 0;
    return NULL;
}

int counted_call(const ErasedPlan *plan, const ErasedTensor *tensors, int threads, int lends,
                 void *scratch, uint64_t bytes) {
    pthread_t helper, caller;
    call = (typeof(call)){plan, tensors, threads, lends, 0, scratch, bytes};
    requests = tasks = 0;
    sem_init(&job.begun, 0, 0), sem_init(&job.done, 0, 0);
    pthread_create(&helper, NULL, help, NULL), pthread_create(&caller, NULL, make_call, NULL);
    pthread_join(caller, NULL);
    job.task = NULL, sem_post(&job.begun), pthread_join(helper, NULL);
    return call.status;
}

/* The one door to the operating system. Only system.c has its headers; locks are Python's own, and
   atomics are the compiler's. */
#ifndef ERASED_SYSTEM_H
#define ERASED_SYSTEM_H

#include <stddef.h>

#define atomic_get(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define atomic_set(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
#define atomic_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define atomic_keep_bits(at, bits) __atomic_fetch_and(at, bits, __ATOMIC_SEQ_CST)
#define atomic_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

typedef void *(*ThreadMain)(void *argument);

/* Once, before the next three. A child process calls `after_fork`. Returns 0 if it fails. */
int prepare_threads(void (*after_fork)(void));
/* Returns 0 if it fails. Python's own call would take `threading.stack_size`, and its signals. */
int start_thread(ThreadMain run, void *argument);
/* Memory that starts on a page, or NULL: for good, or the calling thread's until that ends. */
char *new_pages(size_t bytes);
char *own_pages(size_t bytes);

void yield_core(void);
/* A new thread may have the CPUs of the one that started it. This gives it the main thread's, or
   those that were named. Returns whether a later call could give it others. */
int use_process_cpus(void);
/* Before any thread starts: names one of the process's CPUs. */
void name_process_cpu(int cpu);
/* Whether the system saves AVX-512's registers from their first use, and so does not say so yet. */
int saves_avx512_on_demand(void);
/* Of a steady clock. */
long long nanoseconds(void);
/* Of the level 2 or 3 cache that one core reaches, or 0 if that is not known. */
size_t cache_bytes_at(int level);

#endif

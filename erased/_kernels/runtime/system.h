/* The only interface to the operating system, whose headers only system.c includes. Locks come from
   Python, and atomics from the compiler. */
#ifndef ERASED_SYSTEM_H
#define ERASED_SYSTEM_H

#include <stddef.h>

#define atomic_get(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
#define atomic_set(at, value) __atomic_store_n(at, value, __ATOMIC_SEQ_CST)
#define atomic_add(at, value) __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST)
#define atomic_keep_bits(at, bits) __atomic_fetch_and(at, bits, __ATOMIC_SEQ_CST)
#define atomic_replace(at, old, value) __sync_bool_compare_and_swap(at, old, value)

typedef void *(*ThreadMain)(void *argument);

/* Call this once, before the next three functions. `after_fork` will run in the child of each fork.
   Returns 0 on failure. */
int prepare_threads(void (*after_fork)(void));
/* Start a detached thread. Returns 0 on failure. Python's own call would apply
   `threading.stack_size`, and leave signals unblocked. */
int start_thread(ThreadMain run, void *argument);
/* Return page-aligned memory, or NULL. That of `new_pages` is never freed. That of `own_pages` is
   allocated once for each thread, and freed when the thread ends. */
char *new_pages(size_t bytes);
char *own_pages(size_t bytes);
/* Copy code to new pages, which are made executable once they are no longer writable. Returns NULL
   if the system refuses. */
void *new_code(const char *code, size_t bytes);
void free_code(void *pages, size_t bytes);

void yield_core(void);
/* Set this thread's affinity to the CPUs given to `name_process_cpu`, or else to the main thread's,
   since a new thread may inherit its creator's. Returns whether a later call could change it. */
int use_process_cpus(void);
/* Add a CPU to the set that `use_process_cpus` applies. Call this before any thread starts. */
void name_process_cpu(int cpu);
/* Return whether the OS saves AVX-512 registers only from their first use, so that XCR0 may not
   list them yet. */
int saves_avx512_on_demand(void);
/* Return whether this is an Arm processor with NEON's dot product of bytes. */
int has_dot_product(void);
/* Return the time on a monotonic clock. */
long long nanoseconds(void);
/* Return the size of the level 2 or 3 cache that one core reaches, or 0 if it is unknown. */
size_t cache_bytes_at(int level);

#endif

#define _GNU_SOURCE
#include "system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 4096, NANOSECONDS_IN_A_SECOND = 1000000000 };

#if defined(_WIN32)
#include <malloc.h>
#include <windows.h>

static DWORD pages_key;

int prepare_threads(void (*after_fork)(void)) {
    pages_key = FlsAlloc(_aligned_free);
    return pages_key != FLS_OUT_OF_INDEXES;
}

int start_thread(ThreadMain run, void *argument) {
    HANDLE thread = CreateThread(NULL, 0, (LPTHREAD_START_ROUTINE)(void *)run, argument, 0, NULL);
    return thread && CloseHandle(thread);
}

char *new_pages(size_t bytes) { return _aligned_malloc(bytes, PAGE_BYTES); }
#define kept_pages() FlsGetValue(pages_key)
#define keep_pages(pages) FlsSetValue(pages_key, pages)
#define free_pages _aligned_free

void free_code(void *pages, size_t bytes) { VirtualFree(pages, 0, MEM_RELEASE); }

void *new_code(const char *code, size_t bytes) {
    DWORD before;
    void *pages = VirtualAlloc(NULL, bytes, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    if (!pages) return NULL;
    memcpy(pages, code, bytes);
    if (VirtualProtect(pages, bytes, PAGE_EXECUTE_READ, &before) &&
        FlushInstructionCache(GetCurrentProcess(), pages, bytes))
        return pages;
    free_code(pages, bytes);
    return NULL;
}

void yield_core(void) { SwitchToThread(); }

long long nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart * NANOSECONDS_IN_A_SECOND / rate.QuadPart;
}
#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

static pthread_key_t pages_key;

int prepare_threads(void (*after_fork)(void)) {
    return !pthread_key_create(&pages_key, free) && !pthread_atfork(NULL, NULL, after_fork);
}

/* Workers block signals, so that those go to the host's threads. Faults stay unblocked, or they
   would bypass the host's crash handler. */
int start_thread(ThreadMain run, void *argument) {
    const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked, previous;
    pthread_t thread;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int is_started = !pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (is_started) pthread_detach(thread);
    return is_started;
}

char *new_pages(size_t bytes) {
    void *pages;
    return posix_memalign(&pages, PAGE_BYTES, bytes) ? NULL : pages;
}
#define kept_pages() pthread_getspecific(pages_key)
#define keep_pages(pages) !pthread_setspecific(pages_key, pages)
#define free_pages free

void free_code(void *pages, size_t bytes) { munmap(pages, bytes); }

void *new_code(const char *code, size_t bytes) {
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    memcpy(pages, code, bytes);
    __builtin___clear_cache(pages, pages + bytes);
    if (!mprotect(pages, bytes, PROT_READ | PROT_EXEC)) return pages;
    free_code(pages, bytes);
    return NULL;
}

void yield_core(void) { sched_yield(); }

long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long long)now.tv_sec * NANOSECONDS_IN_A_SECOND + now.tv_nsec;
}
#endif

char *own_pages(size_t bytes) {
    char *pages = kept_pages();
    if (pages || keep_pages(pages = new_pages(bytes))) return pages;
    free_pages(pages);
    return NULL;
}

#if defined(__linux__)
#include <unistd.h>

typedef cpu_set_t Cpus[8]; /* enough for the most CPUs that Linux supports */
static Cpus named;

void name_process_cpu(int cpu) { CPU_SET_S(cpu, sizeof named, named); }

int use_process_cpus(void) {
    Cpus ours, wanted;
    if (CPU_COUNT_S(sizeof named, named)) {
        sched_setaffinity(0, sizeof named, named);
        return 0;
    }
    if (sched_getaffinity(getpid(), sizeof wanted, wanted) == 0 &&
        sched_getaffinity(0, sizeof ours, ours) == 0 && !CPU_EQUAL_S(sizeof ours, ours, wanted))
        sched_setaffinity(0, sizeof wanted, wanted);
    return 1;
}
#else
void name_process_cpu(int cpu) {}
int use_process_cpus(void) { return 0; }
#endif

#if defined(__APPLE__)
#include <sys/sysctl.h>

int saves_avx512_on_demand(void) {
    int has_it = 0;
    size_t capacity = sizeof has_it;
    return !sysctlbyname("hw.optional.avx512f", &has_it, &capacity, NULL, 0) && has_it;
}
#else
int saves_avx512_on_demand(void) { return 0; }
#endif

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

int has_dot_product(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif defined(__aarch64__) && defined(__APPLE__)
int has_dot_product(void) { return 1; }
#else
int has_dot_product(void) { return 0; }
#endif

#if defined(_WIN32)
size_t cache_bytes_at(int level) {
    DWORD capacity = 0;
    size_t bytes = 0;
    GetLogicalProcessorInformation(NULL, &capacity);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *parts = malloc(capacity);
    if (parts && GetLogicalProcessorInformation(parts, &capacity))
        for (size_t i = 0; i < capacity / sizeof *parts && !bytes; i++)
            if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == level)
                bytes = parts[i].Cache.Size;
    free(parts);
    return bytes;
}
#elif defined(__APPLE__)
size_t cache_bytes_at(int level) {
    size_t bytes = 0, capacity = sizeof bytes;
    sysctlbyname(level == 2 ? "hw.l2cachesize" : "hw.l3cachesize", &bytes, &capacity, NULL, 0);
    return bytes;
}
#else
/* sysconf would add up the slices of a socket's L3, of which a core reaches only one. */
size_t cache_bytes_at(int level) {
    size_t kibibytes = 0;
    FILE *file = fopen(level == 2 ? "/sys/devices/system/cpu/cpu0/cache/index2/size"
                                  : "/sys/devices/system/cpu/cpu0/cache/index3/size", "r");
    if (!file) return 0;
    if (fscanf(file, "%zuK", &kibibytes) != 1) kibibytes = 0;
    fclose(file);
    return kibibytes << 10;
}
#endif

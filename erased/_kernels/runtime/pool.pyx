"""erased's own thread pool.

The caller works too, and waits only for workers that joined: one that is asleep or descheduled
costs nothing.
"""

from libc.stdlib cimport free
from libc.signal cimport SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP
from posix.signal cimport SIG_SETMASK, sigdelset, sigfillset, sigset_t
from posix.stdlib cimport posix_memalign
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from erased._kernels.runtime.platform cimport (
    atomic_add, atomic_get, atomic_replace, atomic_set, cpu_relax, enter_float_mode,
    use_process_cpus,
)
from erased._kernels.runtime.shares cimport PADDING, Share, Team, share_out, take_part


cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_key_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_detach(pthread_t)
    int pthread_atfork(void*, void*, void (*)() noexcept nogil)
    int pthread_sigmask(int, sigset_t*, sigset_t*)
    int pthread_key_create(pthread_key_t*, void (*)(void*) noexcept nogil)
    void* pthread_getspecific(pthread_key_t)
    int pthread_setspecific(pthread_key_t, void*)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_signal(pthread_cond_t*)
    int sched_yield()

cdef enum:
    PAGE_BYTES = 4096
    OPEN = 1 << 20  # in `gate`, above the count of workers inside
    SPIN_NANOSECONDS = 200000  # several times what a wake-up costs
    SPINS_PER_CHECK = 64
    AFFINITY_NANOSECONDS = 10000000  # between two looks at which CPUs the process may use

cdef struct Member:
    Py_ssize_t invitations
    Py_ssize_t asleep
    pthread_mutex_t mutex
    pthread_cond_t wake
    char* workspace
    long long next_affinity
    char after_member[PADDING]

cdef struct Pool:
    Py_ssize_t busy
    int size  # members with a thread; member 0 is whoever calls
    char after_owner[PADDING]
    Py_ssize_t gate
    Team team
    char after_job[PADDING]
    Share shares[MAX_THREADS]
    Member members[MAX_THREADS]

cdef Pool pool
cdef pthread_key_t workspace_key


cdef char* new_workspace() noexcept nogil:
    cdef void* memory = NULL
    if posix_memalign(&memory, PAGE_BYTES, KERNEL_BYTES + SLAB_BYTES + SPARE_BYTES):
        return NULL
    return <char*>memory


cdef char* own_workspace() noexcept nogil:
    cdef char* workspace = <char*>pthread_getspecific(workspace_key)
    if workspace == NULL:
        workspace = new_workspace()
        if pthread_setspecific(workspace_key, workspace):
            free(workspace)
            return NULL
    return workspace


cdef long long nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1000000000LL + now.tv_nsec


cdef void invite_children(int parent) noexcept nogil:
    """Invitations spread down a binary tree, so that nobody pays for more than two wake-ups."""
    cdef Member* member
    cdef int child
    for child in range(2 * parent + 1, min(2 * parent + 3, pool.team.work.threads)):
        member = &pool.members[child]
        atomic_add(&member.invitations, 1)
        if atomic_get(&member.asleep):
            pthread_mutex_lock(&member.mutex)
            pthread_mutex_unlock(&member.mutex)
            pthread_cond_signal(&member.wake)


cdef Py_ssize_t await_invitation(Member* member, Py_ssize_t seen) noexcept nogil:
    cdef long long now = nanoseconds(), deadline = now + SPIN_NANOSECONDS
    cdef int _spin
    if now >= member.next_affinity:
        use_process_cpus()
        member.next_affinity = now + AFFINITY_NANOSECONDS
    while nanoseconds() < deadline:
        for _spin in range(SPINS_PER_CHECK):
            if atomic_get(&member.invitations) != seen:
                return atomic_get(&member.invitations)
            cpu_relax()
        sched_yield()  # the caller, or another process, may be waiting for this core
    pthread_mutex_lock(&member.mutex)
    atomic_set(&member.asleep, 1)
    while atomic_get(&member.invitations) == seen:
        pthread_cond_wait(&member.wake, &member.mutex)
    atomic_set(&member.asleep, 0)
    pthread_mutex_unlock(&member.mutex)
    return atomic_get(&member.invitations)


cdef bint enter_job() noexcept nogil:
    cdef Py_ssize_t gate = atomic_get(&pool.gate)
    while gate & OPEN:
        if atomic_replace(&pool.gate, gate, gate + 1):
            return True
        gate = atomic_get(&pool.gate)
    return False


cdef void* serve(void* argument) noexcept nogil:
    cdef Member* member = <Member*>argument
    cdef int me = member - pool.members
    cdef Py_ssize_t seen = 0
    enter_float_mode()
    while True:
        seen = await_invitation(member, seen)
        if enter_job():
            if me < pool.team.work.threads:  # a late worker may have walked into a smaller job
                invite_children(me)
                take_part(&pool.team, me, member.workspace)
            atomic_add(&pool.gate, -1)


cdef bint start_worker(Member* member) noexcept nogil:
    cdef pthread_t thread
    cdef sigset_t every_signal, previous
    if member.workspace == NULL:
        member.workspace = new_workspace()
    if member.workspace == NULL:
        return False
    member.invitations = member.asleep = member.next_affinity = 0
    pthread_mutex_init(&member.mutex, NULL)
    pthread_cond_init(&member.wake, NULL)
    sigfillset(&every_signal)  # the host's signals are for the host's threads
    cdef int[7] faults = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP]
    for fault in faults:
        sigdelset(&every_signal, fault)  # if blocked, it would pass by the host's crash handler
    pthread_sigmask(SIG_SETMASK, &every_signal, &previous)
    cdef bint started = pthread_create(&thread, NULL, serve, member) == 0
    pthread_sigmask(SIG_SETMASK, &previous, NULL)
    if started:
        pthread_detach(thread)
    return started


cdef int run_parallel(Work work, char* workspace) noexcept nogil:
    cdef int spins = 0
    if not atomic_replace(&pool.busy, 0, 1):
        return work.task(work.job, 0, work.units, workspace)
    work.threads = min(work.threads, <int>MAX_THREADS)
    while pool.size < work.threads and start_worker(&pool.members[pool.size]):
        pool.size += 1
    work.threads = min(work.threads, pool.size)

    share_out(&pool.team, work, pool.shares)
    atomic_set(&pool.gate, OPEN)
    invite_children(0)
    take_part(&pool.team, 0, workspace)
    atomic_add(&pool.gate, -OPEN)
    while atomic_get(&pool.gate):
        spins += 1
        if spins % SPINS_PER_CHECK:
            cpu_relax()
        else:
            sched_yield()  # the worker may be waiting for this very core
    cdef int status = pool.team.status
    atomic_set(&pool.busy, 0)
    return status


cdef void forget_workers() noexcept nogil:
    pool.size = 1
    pool.busy = pool.gate = 0


def worker_count():
    """How many worker threads have been started."""
    return pool.size - 1


forget_workers()
if pthread_key_create(&workspace_key, free) or pthread_atfork(NULL, NULL, forget_workers):
    raise MemoryError("erased could not set up its thread pool")

"""erased's own thread pool.

The caller works too, and waits only for workers that joined: one that is asleep or descheduled
costs nothing.
"""

from cpython.pythread cimport PyThread_type_lock
from libc.limits cimport LLONG_MAX

from erased._kernels.runtime.processor cimport cpu_relax, enter_float_mode
from erased._kernels.runtime.shares cimport MAX_THREADS, PADDING, Share, Team, share_out, take_part
from erased._kernels.runtime.system cimport (
    atomic_add, atomic_get, atomic_replace, atomic_set, name_process_cpu, nanoseconds, new_pages,
    own_pages, prepare_threads, start_thread, use_process_cpus, yield_core,
)

from erased._kernels.runtime.cpus import UNBOUND_CPUS


cdef extern from "pythread.h" nogil:  # these work without the GIL or an interpreter
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock lock, bint waits)
    void PyThread_release_lock(PyThread_type_lock lock)

cdef enum:
    WORKSPACE_BYTES = KERNEL_BYTES + TILE_ARENA_BYTES + SPARE_BYTES
    OPEN = 1 << 20  # set in `gate` while workers may join; the lower bits count those that have
    # A worker spins this long before sleeping; several times the cost of a wake-up.
    SPIN_NANOSECONDS = 200000
    SPINS_PER_CHECK = 64
    AFFINITY_NANOSECONDS = 10000000  # the interval between checks of which CPUs the process may use

cdef struct Worker:
    Py_ssize_t invitations
    Py_ssize_t asleep  # another thread that clears this must release `bell`
    PyThread_type_lock bell  # a sleeping worker waits on this lock, which is held except to wake it
    char* workspace
    long long next_affinity
    char after_member[PADDING]

cdef struct Pool:
    Py_ssize_t busy
    int size  # workers with a thread; worker 0 is whoever calls
    char after_owner[PADDING]
    Py_ssize_t gate
    Py_ssize_t invited  # how many threads have been invited to the current job
    Team team
    char after_job[PADDING]
    Share shares[MAX_THREADS]
    Worker workers[MAX_THREADS]

cdef Pool pool


cdef char* own_workspace() noexcept nogil:
    return own_pages(WORKSPACE_BYTES)


cdef void invite_next() noexcept nogil:
    """Invite the next worker to the current job, waking it if it sleeps.

    Each thread calls this when it joins a job, and again before each grain. So each worker is
    invited once, the team doubles with each wake-up, and no worker depends on a thread that may be
    descheduled.
    """
    if atomic_get(&pool.invited) >= pool.team.work.threads:
        return
    cdef Py_ssize_t index = atomic_add(&pool.invited, 1)
    if index >= pool.team.work.threads:
        return
    cdef Worker* worker = &pool.workers[index]
    atomic_add(&worker.invitations, 1)
    if atomic_get(&worker.asleep) and atomic_replace(&worker.asleep, 1, 0):
        PyThread_release_lock(worker.bell)


cdef Py_ssize_t await_invitation(Worker* worker, Py_ssize_t seen) noexcept nogil:
    """Spin and then sleep until the count of invitations differs from `seen`, and return it."""
    cdef long long now = nanoseconds(), deadline = now + SPIN_NANOSECONDS
    cdef int _spin
    if now >= worker.next_affinity:
        worker.next_affinity = now + AFFINITY_NANOSECONDS if use_process_cpus() else LLONG_MAX
    while nanoseconds() < deadline:
        for _spin in range(SPINS_PER_CHECK):
            if atomic_get(&worker.invitations) != seen:
                return atomic_get(&worker.invitations)
            cpu_relax()
        yield_core()  # the caller, or another process, may be waiting for this core
    atomic_set(&worker.asleep, 1)
    if atomic_get(&worker.invitations) == seen or not atomic_replace(&worker.asleep, 1, 0):
        PyThread_acquire_lock(worker.bell, True)
    return atomic_get(&worker.invitations)


cdef bint enter_job() noexcept nogil:
    cdef Py_ssize_t gate = atomic_get(&pool.gate)
    while gate & OPEN:
        if atomic_replace(&pool.gate, gate, gate + 1):
            return True
        gate = atomic_get(&pool.gate)
    return False


cdef void* serve(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    cdef int me = worker - pool.workers
    cdef Py_ssize_t seen = 0
    enter_float_mode()
    while True:
        seen = await_invitation(worker, seen)
        if enter_job():
            if me < pool.team.work.threads:  # a late worker may find a newer job with fewer threads
                invite_next()
                take_part(&pool.team, me, worker.workspace)
            atomic_add(&pool.gate, -1)


cdef bint start_worker(Worker* worker) noexcept nogil:
    if worker.workspace == NULL:
        worker.workspace = new_pages(WORKSPACE_BYTES)
    if worker.bell == NULL:
        worker.bell = PyThread_allocate_lock()
    if worker.workspace == NULL or worker.bell == NULL:
        return False
    PyThread_acquire_lock(worker.bell, False)
    worker.invitations = worker.asleep = worker.next_affinity = 0
    return start_thread(serve, worker)


cdef int run_parallel(ParallelJob work, char* workspace) noexcept nogil:
    cdef int spins = 0
    if not atomic_replace(&pool.busy, 0, 1):
        return work.task(work.job, 0, work.units, workspace)
    work.threads = min(work.threads, <int>MAX_THREADS)
    while pool.size < work.threads and start_worker(&pool.workers[pool.size]):
        pool.size += 1
    work.threads = min(work.threads, pool.size)

    share_out(&pool.team, work, pool.shares, invite_next)
    pool.invited = 1
    atomic_set(&pool.gate, OPEN)
    invite_next()
    take_part(&pool.team, 0, workspace)
    atomic_add(&pool.gate, -OPEN)
    while atomic_get(&pool.gate):
        spins += 1
        if spins % SPINS_PER_CHECK:
            cpu_relax()
        else:
            yield_core()  # the worker may be waiting for this very core
    cdef int status = pool.team.status
    atomic_set(&pool.busy, 0)
    return status


cdef void forget_workers() noexcept nogil:
    """Reset the pool to have no workers, on import and in the child after a fork."""
    for index in range(pool.size):
        pool.workers[index].bell = NULL  # after a fork, the lock may be in any state
    pool.size = 1
    pool.busy = pool.gate = 0


def worker_count():
    """Return how many worker threads have been started."""
    return pool.size - 1


for cpu in UNBOUND_CPUS:
    name_process_cpu(cpu)
forget_workers()
if not prepare_threads(forget_workers):
    raise MemoryError("erased could not set up its thread pool")

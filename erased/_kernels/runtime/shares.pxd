# How threads share a job, whoever owns them.
#
# Each starts on a share of its own, so that a replay finds the same data in the same core's cache,
# and then takes what is left of the other shares. None ever waits for another.

from erased._kernels.runtime.system cimport atomic_add, atomic_get, atomic_set

cdef enum:
    PADDING = 128  # keeps counters that different threads write on different cache lines

# Does units [first, stop) of a job. A non-zero result asks that no more be started.
ctypedef int (*Task)(void* job, Py_ssize_t first, Py_ssize_t stop, char* workspace) noexcept nogil

# Every unit is to be done once, `grain` at a time, on at most `threads` threads.
cdef struct Work:
    Task task
    void* job
    Py_ssize_t units
    Py_ssize_t grain
    int threads

cdef struct Share:
    Py_ssize_t next_unit
    Py_ssize_t stop_unit
    char padding[PADDING]

cdef struct Team:
    Work work
    Share* shares
    Py_ssize_t status  # a task's non-zero result, if there was one


cdef inline void share_out(Team* team, Work work, Share* shares) noexcept nogil:
    cdef Py_ssize_t share = (work.units + work.threads - 1) // work.threads
    cdef int index
    team.work, team.shares, team.status = work, shares, 0
    for index in range(work.threads):
        shares[index].next_unit = min(work.units, index * share)
        shares[index].stop_unit = min(work.units, (index + 1) * share)


cdef inline void take_part(Team* team, int me, char* workspace) noexcept nogil:
    cdef Work work = team.work
    cdef Share* share
    cdef Py_ssize_t first
    cdef int turn, status
    for turn in range(work.threads):
        share = &team.shares[(me + turn) % work.threads]
        while atomic_get(&share.next_unit) < share.stop_unit and not atomic_get(&team.status):
            first = atomic_add(&share.next_unit, work.grain)
            if first >= share.stop_unit:
                break
            status = work.task(work.job, first, min(first + work.grain, share.stop_unit), workspace)
            if status:
                atomic_set(&team.status, status)

# Divides a job among threads, for erased's own pool and for a host's.
#
# Each thread starts on its own share, so that a replay finds the same data in the same core's
# cache, and then takes what is left of the other shares. No thread waits for another. A bitmap
# records which shares have work left, so that finished ones are never read.

from libc.stdint cimport uint64_t
from libc.string cimport memset

from erased._kernels.runtime.system cimport (
    atomic_add, atomic_bits, atomic_get, atomic_keep_bits, atomic_set,
)


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t bits)

cdef enum:
    MAX_THREADS = 256
    PADDING = 128  # keeps counters that different threads write on different cache lines

# Does units [first, stop) of a job. A non-zero result stops further units from being started.
ctypedef int (*Task)(void* job, Py_ssize_t first, Py_ssize_t stop, char* workspace) noexcept nogil

# Every unit is to be done once, `grain` at a time, on at most `threads` threads.
cdef struct ParallelJob:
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
    ParallelJob work
    Share* shares
    void (*recruit)() noexcept nogil  # to be called before each grain; or NULL
    Py_ssize_t status  # a task's non-zero result, if there was one
    uint64_t unfinished[MAX_THREADS >> 6]  # a bit for each share


cdef inline void share_out(
    Team* team, ParallelJob work, Share* shares, void (*recruit)() noexcept nogil
) noexcept nogil:
    cdef Py_ssize_t share = (work.units + work.threads - 1) // work.threads
    cdef int index
    team.work, team.shares, team.recruit, team.status = work, shares, recruit, 0
    memset(team.unfinished, 0, sizeof(team.unfinished))
    for index in range(work.threads):
        shares[index].next_unit = min(work.units, index * share)
        shares[index].stop_unit = min(work.units, (index + 1) * share)
        team.unfinished[index >> 6] |= <uint64_t>(index * share < work.units) << (index & 63)


cdef inline int next_unfinished(Team* team, int start) noexcept nogil:
    """Return the first share from `start` on, wrapping around, that has work left; or -1."""
    cdef int words = (team.work.threads + 63) >> 6, turn, word
    cdef uint64_t bits
    for turn in range(words + 1):
        word = ((start >> 6) + turn) % words
        bits = atomic_bits(&team.unfinished[word])
        if not turn:
            bits = bits >> (start & 63) << (start & 63)
        if bits:
            return (word << 6) + lowest_bit(bits)
    return -1


cdef inline void take_part(Team* team, int me, char* workspace) noexcept nogil:
    cdef ParallelJob work = team.work
    cdef Py_ssize_t first, stop
    cdef int status, index = next_unfinished(team, me)
    while index >= 0 and not atomic_get(&team.status):
        first = atomic_add(&team.shares[index].next_unit, work.grain)
        stop = team.shares[index].stop_unit
        if first + work.grain >= stop:
            atomic_keep_bits(&team.unfinished[index >> 6], ~(<uint64_t>1 << (index & 63)))
        if first < stop:
            if team.recruit != NULL:
                team.recruit()
            status = work.task(work.job, first, min(first + work.grain, stop), workspace)
            if status:
                atomic_set(&team.status, status)
        index = next_unfinished(team, index)

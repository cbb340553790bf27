# Running on what a host lends. Nothing here belongs to a thread, so a pool that runs another call
# while this one waits in `run` does no harm.

from libc.stdint cimport int32_t

from erased cimport ErasedPool
from erased._kernels.runtime.processor cimport FloatMode, enter_float_mode, leave_float_mode
from erased._kernels.runtime.shares cimport Share, Team, ParallelJob, share_out, take_part

# There is a share and a workspace for each of a call's threads. The caller has the first workspace
# whenever no task runs.
cdef struct Host:
    const ErasedPool* pool  # NULL if it lends only memory
    Share* shares
    char* workspaces
    Py_ssize_t workspace_bytes

cdef struct Guests:
    Team team
    const Host* host


cdef inline void host_task(void* argument, int32_t k) noexcept nogil:
    cdef Guests* guests = <Guests*>argument
    cdef FloatMode mode = enter_float_mode()
    take_part(&guests.team, k, guests.host.workspaces + k * guests.host.workspace_bytes)
    leave_float_mode(mode)


cdef inline int run_on_host(const Host* host, ParallelJob work) noexcept nogil:
    cdef Guests guests
    guests.host = host
    share_out(&guests.team, work, host.shares, NULL)
    host.pool.run(host.pool.self, host_task, &guests, work.threads)
    return guests.team.status

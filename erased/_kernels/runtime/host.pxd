# Runs jobs on the thread pool and memory that a caller of the C API (the host) supplies. Nothing
# here is thread-local, so the pool may run another call while this one waits in `run`.

from libc.stdint cimport int32_t

from erased cimport ErasedPool
from erased._kernels.runtime.processor cimport FloatMode, enter_float_mode, leave_float_mode
from erased._kernels.runtime.shares cimport Share, Team, ParallelJob, share_out, take_part

# The host's resources for one call: a share and a workspace for each thread. The calling thread
# uses the first workspace whenever no task is running.
cdef struct Host:
    const ErasedPool* pool  # NULL if the host supplies only memory
    Share* shares
    char* workspaces
    Py_ssize_t workspace_bytes

# The argument of each task that is given to the host's pool.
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

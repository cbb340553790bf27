"""Lets threadpoolctl see and limit erased's thread pool. It needs threadpoolctl 3.2 or later."""

from threadpoolctl import LibController, register

from erased._kernels.runtime.machine import VERSION
from erased.context import get_num_threads, set_num_threads


class Controller(LibController):  # type: ignore[misc]
    """Recognises the module that holds the thread budget."""

    user_api = internal_api = "erased"
    filename_prefixes = ("context.",)
    check_symbols = ("erased_thread_pool",)
    get_num_threads, set_num_threads = staticmethod(get_num_threads), staticmethod(set_num_threads)
    get_version = staticmethod(lambda: VERSION)


register(Controller)

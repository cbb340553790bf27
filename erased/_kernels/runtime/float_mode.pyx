"""Sets the default floating-point mode while Python code computes a plan's constants."""

cimport cython

from erased._kernels.runtime.processor cimport FloatMode, enter_float_mode, leave_float_mode


@cython.final
cdef class DefaultFloatMode:
    """Within the block, this thread rounds to nearest, keeps subnormals and traps nothing."""

    cdef FloatMode saved

    def __enter__(self):
        self.saved = enter_float_mode()

    def __exit__(self, kind, error, traceback):
        leave_float_mode(self.saved)

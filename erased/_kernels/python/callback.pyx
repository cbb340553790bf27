"""A step that calls Python, for registered ops."""

cimport cython
from cpython.ref cimport Py_DECREF, Py_INCREF

from types import SimpleNamespace

import numpy as np

from erased._kernels.runtime.view cimport View, locate
from erased._kernels.runtime.step cimport OK, PYTHON_ERROR, Call, Fault, Step


cdef object as_ndarray(View view, Call* call):
    memory = SimpleNamespace(__array_interface__={
        "data": (<size_t>locate(view, call.buffers), False), "shape": view.shape,
        "strides": view.strides, "typestr": f"|V{view.itemsize}", "version": 3,
    })
    return np.asarray(memory).view(view.dtype) if view.size else np.empty(view.shape, view.dtype)


@cython.final
cdef class CallbackStep(Step):
    """Calls `fill(dests, sources)` with lists of ndarrays."""

    cdef str name
    cdef object fill
    cdef list dests, sources

    def __init__(self, str name, fill, list dests, list sources):
        self.name, self.fill, self.dests, self.sources = name, fill, dests, sources
        self.calls_python = True

    cdef int run(self, Call* call) noexcept nogil:
        with gil:
            return self.call_python(call)

    cdef int call_python(self, Call* call) noexcept:
        try:
            # Copies, because Python code may keep what it is given after the call's memory is gone.
            sources = [as_ndarray(view, call).copy("K") for view in self.sources]
            self.fill([as_ndarray(view, call) for view in self.dests], sources)
        except BaseException as error:
            Py_INCREF(error)
            call.fault.index = <size_t><void*>error
            return PYTHON_ERROR
        return OK

    cdef object error(self, int status, Fault* fault):
        error = <object><void*><size_t>fault.index
        Py_DECREF(error)
        error.add_note(f"in {self.label}")
        return error

    def describe(self):
        return f"call {self.name}, in Python"

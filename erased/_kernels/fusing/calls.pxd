from cpython.ref cimport PyObject

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape

# Call `function` from a twin: defer the call, run the callee's twin, or run it as foreign code.
cdef object invoke(Tape tape, function, Arguments* args)
cdef object invoke_on(Tape tape, function, PyObject* first, Arguments* args)

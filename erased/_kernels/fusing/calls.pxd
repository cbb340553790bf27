from cpython.ref cimport PyObject

from erased._kernels.fusing.references cimport Arguments
from erased._kernels.fusing.tape cimport Tape

cdef object invoke(Tape tape, function, Arguments* args)
cdef object invoke_on(Tape tape, function, PyObject* first, Arguments* args)

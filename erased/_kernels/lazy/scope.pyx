"""The globals of a function that is run with stand-ins among them."""

cimport cython

cdef object MISSING = object()
# What Python's own C code reads from a frame's globals, and so not through `__getitem__`.
cdef tuple OWN_NAMES = ("__name__", "__package__", "__spec__", "__loader__", "__file__")


@cython.final
cdef class Scope(dict):
    """A live view of a function's globals and builtins. `stand_ins` has, by name, a value and what
    to give for as long as the name still has that value."""

    cdef dict real, builtins
    cdef readonly dict stand_ins

    def __init__(self, function):
        self.real, self.builtins, self.stand_ins = function.__globals__, function.__builtins__, {}
        dict.update(self, {name: self.real[name] for name in OWN_NAMES if name in self.real})
        dict.update(self, __builtins__=self.builtins)

    def __getitem__(self, name):
        value = self.real.get(name, MISSING)
        if value is MISSING:
            value = self.builtins[name]
        pair = self.stand_ins.get(name)
        return pair[1] if pair is not None and pair[0] is value else value

"""Arrays that a tape holds, and how they pass to code that it cannot see, and back."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS

from erased._kernels.lazy.geometry cimport ghost_offset, is_ghostly, walking
from erased._kernels.lazy.references cimport is_sole_reference
from erased._kernels.lazy.tape cimport Memory, Tape, new_memory
from erased._kernels.python.dispatch cimport is_plannable
from erased._kernels.runtime.system cimport atomic_add

from erased.dtypes import name_of

cnp.import_array()

cdef enum:
    MAX_DEPTH = 8  # of lists in a call's arguments; deeper arrays are lent when NumPy reads them

cdef type array_type = None
cdef tuple NO_ARGUMENTS = ()


cdef class StandIn:
    """What a traced function has in the place of an array."""

    def _as_scalar(self):
        """Itself, as the scalar that NumPy would make of a 0-d result."""
        self._is_scalar = True
        return self


cdef class Selection:
    """What a mask picks from a stand-in. It takes over any op that it is in."""


@cython.no_gc
cdef class Held(StandIn):
    """A view of a `Memory`."""

    cdef cnp.ndarray current(self):
        cdef cnp.ndarray whole, real
        with cython.critical_section(self.memory):
            if not self.is_ghost or self.memory.node is not None:
                return self.array
            whole, ghost = self.memory.whole, self.array
        real = whole if self.is_whole else walking(
            ghost, ghost.descr, whole.data + ghost_offset(ghost), whole
        )
        with cython.critical_section(self.memory):
            if self.is_ghost:
                self.ghost, self.array, self.is_ghost = ghost, real, False
            return self.array

    cdef bint is_ready(self) except -1:
        """Whether its values are in memory."""
        return self.memory.node is None and self._tape.can_read(self.current())

    cdef Held viewing(self, cnp.ndarray view):
        """For a view of `self.array`."""
        cdef Held other = hold(self.memory, view)
        other.is_ghost, other.is_whole = is_ghostly(view), False
        return other

    cpdef object _lend(self):
        """The real thing. No work on its memory is put off while that, or a view of it, lives."""
        cdef Tape tape = self._tape
        cdef Loan loan
        with tape.lock:
            if self.memory.node is not None or (
                self.memory.segment == tape.segment and not self._is_scalar
            ):
                tape.flush("its values were needed")
            array = self.current()
            if self._is_scalar:
                return array[()]
            if not tape.is_open:
                return array
            tape.count_change()
            loan = Loan.__new__(Loan)
            loan.held = self
            atomic_add(&self.memory.loans, 1)
            return walking(array, array.descr, array.data, loan)

    def _expose(self):
        """The very ndarray, for a use whose end cannot be seen, such as that of an address."""
        plain = self._lend()
        atomic_add(&self.memory.loans, 1)
        return plain if self._is_scalar else self.array


@cython.final
@cython.no_gc
cdef class Loan:
    """The base of a lent ndarray, and so of its views. It goes when the last of them does."""

    cdef Held held

    def __dealloc__(self):
        atomic_add(&self.held.memory.loans, -1)


def hold_as(type kind):
    """Name the subclass of `Held` that has an array's behaviour."""
    global array_type
    array_type = kind


cdef Held hold(Memory memory, cnp.ndarray array):
    cdef Held held = (<PyTypeObject*>array_type).tp_new(array_type, <PyObject*>NO_ARGUMENTS, NULL)
    held.memory, held._tape, held.array = memory, memory.tape, array
    held.is_ghost = held.is_whole = memory.node is not None
    return held


cdef bint is_numeric(operand) except -1:
    """Whether it is an ndarray that kernels can do arithmetic on as it is."""
    if not is_plannable(operand):
        return False
    cdef int kind = cnp.PyArray_TYPE(<cnp.ndarray>operand)
    return kind <= cnp.NPY_DOUBLE or kind == cnp.NPY_CDOUBLE or bool(name_of(operand.dtype))


def can_hold(operand):
    """Whether a tape can hold this."""
    return is_numeric(operand)


def hold_together(Tape tape not None, arrays):
    """Stand-ins for arrays that may share memory, and that can be reached in no other way."""
    cdef Memory memory = new_memory(tape, None)
    return [hold(memory, array) for array in arrays]


def borrowed_from(array):
    """The stand-in that this very ndarray was lent by, or None."""
    return (<Loan>array.base).held if type(array.base) is Loan else None


cdef object adopted(Tape tape, PyObject* result):
    """A function's result, with a stand-in for each array that is new or is a view of a lent one.

    The caller has one reference to it. An array that has any other stays plain, which is safe.
    """
    cdef bint is_sole = is_sole_reference(result)
    kind = type(<object>result)
    if (kind is tuple or kind is list) and is_sole:
        entries = PySequence_Fast_ITEMS(<object>result)
        return kind([adopted(tape, entries[n]) for n in range(len(<object>result))])
    if kind is not cnp.ndarray or not is_numeric(<object>result):
        return <object>result
    cdef PyObject* owner = result
    cdef PyObject* base = cnp.PyArray_BASE(<cnp.ndarray>owner)
    while base != NULL and cnp.PyArray_CheckExact(<object>base):
        is_sole &= is_sole_reference(base)
        owner, base = base, cnp.PyArray_BASE(<cnp.ndarray>base)
    cdef cnp.ndarray array = <cnp.ndarray>result
    if base == NULL:
        is_new = is_sole and cnp.PyArray_FLAGS(<cnp.ndarray>owner) & cnp.NPY_ARRAY_OWNDATA
        return hold(new_memory(tape, array), array) if is_new else array
    if type(<object>base) is not Loan or (<Loan>base).held._tape is not tape:
        return array
    cdef Held lender = (<Loan>base).held
    if owner == result:
        return lender
    return hold(lender.memory, walking(array, array.descr, array.data, lender.array))


cdef object lent(value, int depth):
    """`value`, with the real thing for each stand-in in its tuples and lists."""
    if isinstance(value, (Held, Selection)):
        return value._lend()
    kind = type(value)
    if (kind is tuple or kind is list) and depth < MAX_DEPTH and len(value):
        return kind([lent(entry, depth + 1) for entry in value])
    return value


def lent_all(tuple values):
    """With the real thing for each stand-in, also in tuples and lists."""
    return lent(values, 0)


cdef bint holds_stand_in(value) except -1:
    if type(value) is tuple or type(value) is list:
        for entry in value:
            if holds_stand_in(entry):
                return True
    return isinstance(value, StandIn)


cdef object plainly(Tape tape, function, tuple args, dict named):
    result = function(*lent(args, 0), **{name: lent(x, 0) for name, x in named.items()}
                      ) if named else function(*lent(args, 0))
    return adopted(tape, <PyObject*>result) if tape.is_mine() else result


def call_plainly(Tape tape not None, function, tuple args, dict named):
    """Call a function that knows no stand-ins, and trace its results from there on."""
    tape.note(function)
    return plainly(tape, function, args, named)

"""A bounded cache of plans, keyed by operand layouts and attributes. It holds no array."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_SIZE, Py_TYPE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

from erased._kernels.python.binder cimport EXTENTS, FIXED, OPERANDS, Binder, Role, Variables
from erased._kernels.python.layout cimport Layout
from erased._kernels.python.recorder cimport recorded_by
from erased._kernels.runtime.step_list cimport StepList
from erased._kernels.runtime.system cimport atomic_add, atomic_get, atomic_set

cnp.import_array()


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    MAX_BUFFERS = 256  # a key that fills this many buffers is really data, and is not cached
    MAX_DEPTH = 8  # the limit on nested attributes; a list may contain itself
    SMALL_INT = 1 << 30  # a smaller non-negative integer shares one word with its tag
    # Dropping a digest's low bits leaves the best mixed, in one digit of a Python int.
    DROPPED_BITS = 34
    MAX_ATTRIBUTE_BYTES = 1024  # a larger array among the attributes is data, and is not cached

cdef object HUGE_EXTENT = 1 << 62, HUGE_STRIDE = 1 << 31
cdef uint64_t MIXER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio
cdef uint64_t LUCKY_SHARE = <uint64_t>1 << 59  # of 2^64


@cython.final
@cython.no_gc
cdef class Entry:
    cdef bytes words
    cdef object plan


@cython.final
cdef class Hashed:
    """Wraps a hashable `key` that stands for an attribute in a cache key."""

    cdef readonly object key

    def __init__(self, key):
        self.key = key


cdef int spill(Writer* key) except -1:
    (<list>key.extras).append((<char*>key.words)[:key.used * sizeof(int64_t)])
    key.used = 0
    key.cacheable &= len(<list>key.extras) < MAX_BUFFERS
    return 0


cdef inline int write(Writer* key, int64_t word) except -1:
    if key.used == BUFFER_WORDS:
        spill(key)
    key.words[key.used] = word
    key.used += 1
    key.digest = ((key.digest << 5 | key.digest >> 59) ^ <uint64_t>word) * MIXER
    return 0


cdef inline int write_tag(Writer* key, char tag, int64_t number) except -1:
    return write(key, number << 8 | tag)


cdef inline int write_dtype(Writer* key, cnp.dtype dtype) except -1:
    if dtype.type_num > cnp.NPY_CDOUBLE and dtype.type_num != cnp.NPY_FLOAT16:
        (<list>key.extras).append(dtype)
    return write_tag(key, dtype.byteorder, dtype.type_num)


cdef int write_operand(Writer* key, operand) except -1:
    """Add an operand to the key: an array as its layout, and anything else by its type."""
    if type(operand) is Layout and (<Layout>operand).strides is not None:
        write_dtype(key, (<Layout>operand).dtype)
        write_tag(key, b"A", len((<Layout>operand).shape))
        for extent, stride in zip((<Layout>operand).shape, (<Layout>operand).strides):
            key.cacheable &= type(extent) is type(stride) is int and abs(stride) < HUGE_STRIDE
            write(key, extent if key.cacheable else 0)
            write(key, stride * (<Layout>operand).dtype.itemsize if key.cacheable else 0)
        return 0
    if not cnp.PyArray_Check(operand):
        return write_tag(key, b"T", <size_t>Py_TYPE(operand))
    cdef cnp.ndarray array = <cnp.ndarray>operand
    write_dtype(key, array.descr)
    write_tag(key, b"A", array.ndim)
    for axis in range(array.ndim):
        write(key, array.shape[axis])
        write(key, array.strides[axis])
    return 0


cdef int write_value(Writer* key, value, int depth) except -1:
    """Add an attribute to the key by its type and bits.

    So 1, 1.0 and True differ, as do 0.0 and -0.0.
    """
    cdef int overflow = 0
    cdef int64_t whole
    cdef double real
    cdef Py_ssize_t count = 0
    cdef const char* text
    if not key.cacheable:
        return 0
    kind = type(value)
    if kind is int:
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if 0 <= whole < SMALL_INT:
            return write_tag(key, b"n", whole)
        write_tag(key, b"i", overflow)
        if overflow:
            (<list>key.extras).append(value)
        return write(key, whole)
    if value is None or kind is bool:
        return write_tag(key, b"b", -1 if value is None else value is True)
    if (kind is tuple or kind is list) and depth < MAX_DEPTH:
        write_tag(key, b"(", Py_SIZE(value))
        for entry in value:
            write_value(key, entry, depth + 1)
    elif kind is str and PyUnicode_IS_ASCII(value):
        text = PyUnicode_AsUTF8AndSize(value, &count)
        write_tag(key, b"s", count)
        for at in range(0, count, 8):
            whole = 0
            memcpy(&whole, text + at, min(8, count - at))
            write(key, whole)
    elif kind is float:
        real = value
        write_tag(key, b"f", 0)
        memcpy(&whole, &real, sizeof(real))
        write(key, whole)
    elif kind is complex:
        write_tag(key, b"c", 0)
        write_value(key, (value.real, value.imag), 0)
    elif isinstance(value, cnp.dtype):
        write_tag(key, b"d", 0)
        write_dtype(key, value)
    elif kind is dict and depth < MAX_DEPTH:
        write_tag(key, b"{", 0)
        write_value(key, tuple(value.items()), depth + 1)
    elif kind is Hashed:
        write_tag(key, b"h", 0)
        (<list>key.extras).append((<Hashed>value).key)
    elif kind in (bytes, str, range) or isinstance(value, type) or hasattr(kind, "_is_key"):
        write_tag(key, b"o", 0)
        (<list>key.extras).append((kind, value))
    elif (
        (kind is cnp.ndarray or isinstance(value, np.generic))
        and value.nbytes <= MAX_ATTRIBUTE_BYTES and not value.dtype.hasobject
    ):
        write_tag(key, b"a", kind is cnp.ndarray)
        (<list>key.extras).append((value.dtype, value.shape, value.tobytes()))
    else:
        key.cacheable = False
    return 0


cdef int write_structure(Writer* key, value, Role role, Variables variables, int depth) except -1:
    """Add an argument of planning to the key, but for its extents and strides: those go among
    the variables."""
    kind = type(value)
    if role != FIXED and (kind is tuple or kind is list) and depth < MAX_DEPTH:
        write_tag(key, b"(" if kind is tuple else b"[", len(value))
        for entry in value:
            write_structure(key, entry, role, variables, depth + 1)
    elif role == OPERANDS and (kind is cnp.ndarray or kind is Layout):
        write_dtype(key, (<Layout>value).dtype if kind is Layout else (<cnp.ndarray>value).descr)
        rank = len((<Layout>value).shape) if kind is Layout else (<cnp.ndarray>value).ndim
        write_tag(key, b"A", rank)
        key.cacheable &= variables.add_operand(value)
    elif role == EXTENTS and kind is int and -HUGE_EXTENT < value < HUGE_EXTENT:
        write_tag(key, b"E", 0)
        variables.add(value)
    elif role == FIXED or value is None or (role == EXTENTS and kind is not int):
        write_value(key, value, depth)
    else:
        key.cacheable = False
    return 0


cdef inline int start(Writer* key, list extras, build, Objects operands) except -1:
    key.used, key.digest, key.extras, key.cacheable = 0, 0, <void*>extras, True
    write(key, <size_t><void*>build)
    write(key, operands.count)
    for index in range(operands.count):
        write_operand(key, <object>operands.items[index])
    return 0


cdef inline object digest_of(Writer* key):
    digest = key.digest >> DROPPED_BITS
    return (digest, *<list>key.extras) if <list>key.extras else digest


cdef inline bint is_due(plan, double runs) noexcept:
    return (
        isinstance(plan, StepList) and (<StepList>plan).is_untiled
        and (<StepList>plan).repays_tiling(runs)
    )


cdef object built(build, operands, attributes, context):
    return build(operands, attributes) if context is None else build(operands, attributes, context)


@cython.final
cdef class PlanCache:
    """Keeps at least the last `capacity` plans used, and at most twice as many.

    Threads may share it. None waits while another builds, so at worst two build the same plan.
    One that `binds` also keeps a binder for each structure.
    """

    def __init__(self, Py_ssize_t capacity, bint binds=False):
        self.capacity, self.recent, self.older = capacity, {}, {}
        self.structures = PlanCache(capacity) if binds else None

    @cython.critical_section
    def __len__(self):
        return len(self.recent) + len(self.older)

    cpdef object get(self, object build, tuple operands, object attributes, object context=None):
        """Return the cached result of `build(operands, attributes)`, calling it on a miss.

        The result may depend on nothing else, and `build` must outlive the cache. A `context` is
        passed as its third argument, but is not part of the key.
        """
        cdef Writer key
        cdef list extras = []
        start(&key, extras, build, items_of(operands))
        write_value(&key, attributes, 0)
        return self.find(&key) or self.keep(&key, built(build, operands, attributes, context))

    cdef object get_call(
        self, build, Objects inputs, out, Objects attributes, details, tuple roles
    ):
        """Return the plan `build(None, inputs, out, details, *attributes)`, whose arguments have
        these `roles`. `out` is None, an array or a tuple of them. New layouts are bound."""
        cdef Writer key
        cdef list extras = []
        start(&key, extras, build, inputs)
        for dest in <tuple>out if type(out) is tuple else ():
            write_operand(&key, dest)
        write_operand(&key, out)
        write(&key, attributes.count)
        for index in range(attributes.count):
            write_value(&key, <object>attributes.items[index], 2)
        write_value(&key, details, 1)
        cdef StepList plan = self.find(&key)
        if plan is not None and not (plan.is_untiled and plan.repays_tiling(1)):
            return plan
        args = (as_tuple(inputs), out, details, *as_tuple(attributes))
        return self.renewed(&key, plan, build, None, args, roles, 1)

    cdef object get_lazily(
        self, build, owner, tuple operands, attributes, ArgumentsOf arguments_of, tuple roles,
        double runs, bint* is_new,
    ):
        """Return `build(owner, *arguments_of(owner))`, which the operands' layouts and the
        attributes decide. If it is a plan, it is to be run so many times."""
        cdef Writer key
        cdef list extras = []
        start(&key, extras, build, items_of(operands))
        write_value(&key, attributes, 0)
        found = self.find(&key)
        is_new[0] = found is None
        if found is not None and not is_due(found, runs):
            return found
        return self.renewed(&key, found, build, owner, arguments_of(owner), roles, runs)

    cdef object renewed(
        self, Writer* key, stale, build, owner, tuple args, tuple roles, double runs
    ):
        """Bind what the cache lacks. Compile anew a plan that has run untiled for long enough."""
        cdef bint was_replayed = False
        result = self.bound(build, owner, args, roles, &was_replayed) if stale is None else stale
        if is_due(result, runs):
            return self.keep(key, recorded_by(None, build, (owner, *args)))
        return self.keep(key, result) if not was_replayed or self.admits(key) else result

    cdef bint admits(self, Writer* key) noexcept:
        """Return whether to keep a bound plan: if its key has come before. Layouts that come only
        once would push better plans out, and binding is quicker in memory that was just freed.

        A few others are let in too, or two keys that take turns in one slot would never be.
        """
        cdef Py_ssize_t* slot = &self.noted[(key.digest >> DROPPED_BITS) % NOTED_KEYS]
        cdef bint is_noted = atomic_get(slot) == <Py_ssize_t>key.digest
        atomic_set(slot, key.digest)
        return is_noted or atomic_add(&self.misses, 1) * MIXER < LUCKY_SHARE

    cpdef object bind(self, build, owner, tuple args, tuple roles):
        """Return what `build(owner, *args)` does, by replaying it if its structure was seen."""
        cdef bint was_replayed
        return self.bound(build, owner, args, roles, &was_replayed)

    cdef object bound(self, build, owner, tuple args, tuple roles, bint* was_replayed):
        cdef Writer key
        cdef list extras = []
        cdef Variables variables = Variables.__new__(Variables)
        start(&key, extras, build, Objects(NULL, 0))
        for index in range(len(args)):
            write_structure(&key, args[index], <Role>roles[index], variables, 0)
        if not key.cacheable:
            return recorded_by(None, build, (owner, *args))
        cdef Binder binder = self.structures.find(&key)
        if binder is None:
            binder = self.structures.keep(&key, Binder())
        result = binder.replay(variables, owner)
        was_replayed[0] = result is not None
        return binder.record(variables, build, owner, args, roles) if result is None else result

    cdef object find(self, Writer* key):
        """Return the cached plan, or None. If two keys share a digest, only the later is kept."""
        cdef Py_ssize_t size = key.used * sizeof(int64_t)
        if not key.cacheable:
            return None
        digest = digest_of(key)
        cdef dict recent, older
        with cython.critical_section(self):
            recent, older = self.recent, self.older
        cdef Entry entry = recent.get(digest)
        if entry is None:
            entry = older.pop(digest, None)
            if entry is None:
                return None
            self.add(digest, entry)
        if len(entry.words) != size or memcmp(PyBytes_AS_STRING(entry.words), key.words, size):
            return None
        return entry.plan

    cdef object keep(self, Writer* key, plan):
        cdef Entry entry = Entry()
        entry.words = PyBytes_FromStringAndSize(<char*>key.words, key.used * sizeof(int64_t))
        entry.plan = plan
        if key.cacheable:
            self.add(digest_of(key), entry)
        return plan

    cdef int add(self, digest, entry) except -1:
        cdef dict recent, _dropped  # `_dropped` delays freeing plans until the lock is released
        with cython.critical_section(self):
            if len(self.recent) >= self.capacity:
                self.recent, self.older, _dropped = {}, self.recent, self.older
            recent = self.recent
        recent[digest] = entry
        return 0


PLANS = PlanCache(512, binds=True)

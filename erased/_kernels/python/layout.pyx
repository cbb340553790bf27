"""Layouts, which describe an array without its data, and their views for a step."""

import math
import operator

cimport cython
cimport numpy as cnp
from libc.stdlib cimport llabs
from cpython.pyport cimport PY_SSIZE_T_MAX

import numpy as np

from erased._kernels.python.arrays cimport as_array, as_bytes
from erased._kernels.runtime.extent cimport Extent, is_sample, value_of
from erased._kernels.runtime.view cimport CONSTANTS, FIRST_OPERAND

from erased.dtypes import as_dtype
from erased.errors import DTypeError, InvalidValueError, LayoutError, ShapeError
from erased.naming import public

cnp.import_array()

cdef object UNSET = object()


cdef extern from *:
    bint multiply_overflows "__builtin_mul_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t*)
    bint add_overflows "__builtin_add_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t*)


cpdef object as_index(value):
    """Act as `operator.index`, but leave an extent symbolic."""
    return value if type(value) is int or type(value) is Extent else operator.index(value)


cpdef tuple as_integers(values, str where):
    """Return an integer, or a sequence of integers, as a tuple."""
    try:
        if type(values) is not tuple and type(values) is not list:
            try:
                return (as_index(values),)
            except TypeError:
                if len(values) > MAX_RANK:
                    raise ShapeError(
                        f"{where} has {len(values)} entries; the limit on rank is {MAX_RANK}"
                    ) from None
        return tuple([as_index(value) for value in values])
    except TypeError:
        raise ShapeError(f"{where} needs integers; got {values!r}") from None


cdef tuple dense_strides(tuple shape, order):
    """Return dense strides, in elements, for axes stored in `order`, outermost first."""
    if len(shape) > MAX_RANK:
        return ()  # `measured` will refuse this rank, and computing huge strides would be slow
    cdef list strides = [0] * len(shape)
    cdef object step = 1  # a Python int, since overflow is only checked later, by `measure`
    for axis in reversed(order):
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


@cython.final
@cython.no_gc
cdef class Layout:
    """Layout(dtype, shape, strides=None, *, order='C')
--

    The dtype, shape and strides of an array. Frozen and hashable; strides count elements.

    Without `strides`, the layout is dense in `order`, "C" or "F". The strides of length-1 axes and
    of empty arrays take no part in comparisons. Beside `dtype`, `shape` and `strides`, it has
    `size`, in elements, and `span`, the bytes that it covers.

    An extent of None is free. A plan for such a layout takes any extent there, at any strides, so
    its `strides`, `size` and `span` are None.

    Raises `ShapeError` for a negative extent, and `LayoutError` if its span overflows.

    >>> layout = er.Layout("f4", (2, 3), order="F")
    >>> layout.strides, layout.span
    ((1, 2), 24)
    """

    def __cinit__(self, dtype=None, shape=(), strides=None, *, order="C"):
        if dtype is UNSET:
            return
        self.dtype = dtype if is_plain(dtype) else as_dtype(dtype)
        is_free = type(shape) in (tuple, list) and any([extent is None for extent in shape])
        known = [1 if n is None else n for n in shape] if is_free else shape
        self.shape = as_integers(known, "Layout: shape")
        rank = len(self.shape)
        for extent in self.shape:
            if extent < 0:
                raise ShapeError(f"Layout: extents must not be negative; got {self.shape}")
        if not isinstance(order, str) or order not in ("C", "F"):
            raise InvalidValueError(f"Layout: order needs 'C' or 'F'; got {order!r}")
        if strides is None:
            self.strides = dense_strides(self.shape, range(rank)[::1 if order == "C" else -1])
        else:
            self.strides = as_integers(strides, "Layout: strides")
            if len(self.strides) != rank:
                raise ShapeError(
                    f"Layout: strides needs {rank} entries, one per axis; got {self.strides}"
                )
        measured(self)
        if is_free:
            if strides is not None or order != "C":
                raise LayoutError(
                    "Layout: a free extent allows any strides, so it takes no strides or order. "
                    "For a result in another order, pass such an array to `execute`"
                )
            self.shape = tuple([n if n is None else m for n, m in zip(shape, self.shape)])
            self.strides = self.size = self.span = None

    cdef int measure(self) except -1:
        cdef Py_ssize_t itemsize = cnp.PyDataType_ELSIZE(self.dtype)
        cdef Py_ssize_t dense_bytes = itemsize, span = itemsize, extent, stride, reach = 0
        cdef bint empty = 0 in self.shape, is_symbolic = False
        for axis in range(len(self.shape)):
            is_symbolic |= type(self.shape[axis]) is Extent or type(self.strides[axis]) is Extent
            if is_sample(self.shape[axis]) or is_sample(self.strides[axis]):
                continue  # only the real extents can overflow
            extent = value_of(self.shape[axis])
            if multiply_overflows(dense_bytes, extent or 1, &dense_bytes):
                raise OverflowError
            if extent == 1 or empty:
                continue
            stride = value_of(self.strides[axis])
            if (
                stride < -PY_SSIZE_T_MAX
                or multiply_overflows(llabs(stride), itemsize * (extent - 1), &reach)
                or add_overflows(span, reach, &span)
            ):
                raise OverflowError
            if stride < 0:
                self.low -= reach
        self.size, self.span = 0 if empty else dense_bytes // itemsize, 0 if empty else span
        if is_symbolic and not empty:  # a replay's arithmetic refuses to overflow too
            self.size = math.prod(self.shape)
            self.size * itemsize
            reaches = [(n - 1) * abs(step) for n, step in zip(self.shape, self.strides)]
            self.span = (1 + sum(reaches)) * itemsize
        return 0

    @staticmethod
    def of(array):
        """The layout of an array."""
        return layout_of(array, "Layout.of: array")

    @property
    def ndim(self):
        """The number of axes."""
        return len(self.shape)

    def view(self, buffer, *, byte_offset=0):
        """An ndarray over `buffer`, whose index (0, ..., 0) is at `byte_offset`."""
        layout_of(self, "Layout.view")
        memory = as_bytes(buffer, "Layout.view: buffer")
        try:
            offset = operator.index(byte_offset)
        except TypeError:
            raise InvalidValueError(
                f"Layout.view: byte_offset needs an integer; got {byte_offset!r}"
            ) from None
        first = offset + self.low
        if first < 0 or first + self.span > len(memory):
            raise LayoutError(
                f"Layout.view: {self!r} covers bytes {first} to {first + self.span}, "
                f"outside a buffer of {len(memory)}"
            )
        return np.ndarray(self.shape, self.dtype, memory, offset, view_of(self, 0).strides)

    cdef tuple key(self):
        return (self.dtype, self.shape, self.strides and view_of(self, 0).strides)

    def __eq__(self, other):
        if not isinstance(other, Layout):
            return NotImplemented
        return self.key() == (<Layout>other).key()

    def __hash__(self):
        return hash(self.key())

    def __reduce__(self):
        return Layout, (self.dtype, self.shape, self.strides)

    def __repr__(self):
        strides = "" if self.strides is None else f", {self.strides}"
        return f"Layout({str(self.dtype)!r}, {self.shape}{strides})"


public(Layout)


cdef Layout measured(Layout layout):
    if len(layout.shape) > MAX_RANK:
        raise ShapeError(f"Layout: the limit on rank is {MAX_RANK}; got {len(layout.shape)}")
    try:
        layout.measure()
    except OverflowError:
        raise LayoutError(f"{layout!r} overflows 64-bit counts and offsets") from None
    return layout


cdef Layout known_layout(cnp.dtype dtype, tuple shape, tuple strides):
    """Make a layout from parts that need no conversion, which is most of the constructor's cost."""
    cdef Layout layout = Layout.__new__(Layout, UNSET)
    layout.dtype, layout.shape, layout.strides = dtype, shape, strides
    return measured(layout)


cdef inline bint is_plain(dtype):
    return (
        isinstance(dtype, cnp.dtype)
        and (<cnp.dtype>dtype).type_num <= cnp.NPY_CDOUBLE
        and (<cnp.dtype>dtype).byteorder in b"=|"
    )


cpdef Layout layout_of(operand, str where):
    """Return the layout of an operand that is an array or a layout."""
    if type(operand) is Layout:
        if (<Layout>operand).strides is None:
            raise ShapeError(f"{where} needs every extent to be known; got {operand!r}")
        return operand
    cdef cnp.ndarray array = as_array(operand, where)
    try:
        dtype = array.descr if is_plain(array.descr) else as_dtype(array.descr)
    except DTypeError as error:
        raise DTypeError(f"{where}: {error}") from None
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(array)
    cdef list strides = []
    for axis in range(array.ndim):
        if array.strides[axis] % itemsize and array.shape[axis] > 1 and cnp.PyArray_SIZE(array):
            raise LayoutError(
                f"{where} needs strides in whole elements of {itemsize} bytes; "
                f"got {(<object>array).strides}, as a field of a record has"
            )
        strides.append(array.strides[axis] // itemsize)
    return known_layout(dtype, (<object>array).shape, tuple(strides))


def memory_order(operands, tuple shape):
    """Return the axes, outermost first, in the memory order the operands agree on, else C order."""
    cdef list orders = [], longest = [], order, steps, c_order = list(range(len(shape)))
    cdef Py_ssize_t skipped, place
    for operand in operands:
        extents, strides, order, steps = <tuple>operand.shape, <tuple>operand.strides, [], []
        skipped = len(shape) - len(extents)
        for axis in range(len(extents) if 0 not in extents else 0):
            if extents[axis] > 1 and strides[axis]:
                step, place = abs(strides[axis]), len(order)
                while place and steps[place - 1] < step:
                    place -= 1
                steps.insert(place, step)
                order.insert(place, skipped + axis)
        orders.append(order)
        longest = order if len(order) > len(longest) else longest
    for order in orders:
        if order != longest and [entry for entry in longest if entry in order] != order:
            return c_order
    rest = iter(longest)
    return [next(rest) if entry in longest else entry for entry in c_order]


def dense_layout(dtype, tuple shape, order):
    """Return the dense layout whose axes are stored in `order`, outermost first."""
    return known_layout(dtype, shape, dense_strides(shape, order))


cpdef View view_of(Layout layout, int buffer, offset=0):
    """Return a view of `layout` in a buffer. Strides that do not matter become zero."""
    cdef View view = View.__new__(View)
    view.buffer, view.offset, view.c_offset = buffer, offset, value_of(offset)
    view.dtype, view.itemsize = layout.dtype, cnp.PyDataType_ELSIZE(layout.dtype)
    view.shape, view.size = layout.shape, layout.size
    view.strides = tuple([
        layout.strides[axis] * view.itemsize if layout.size and layout.shape[axis] > 1 else 0
        for axis in range(len(layout.shape))
    ])
    return view


def constant_view(cnp.ndarray array):
    """Return a view of an array that nobody will change. The view keeps the array alive."""
    cdef View view = view_of(layout_of(array, "constant"), CONSTANTS, <Py_ssize_t>array.data)
    view.owner = array
    return view


def operand_views(layouts):
    """Return a view of each of a plan's operands, given the destinations' layouts, then inputs'."""
    return [view_of(layout, FIRST_OPERAND + index) for index, layout in enumerate(layouts)]

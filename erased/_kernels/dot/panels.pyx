"""The layout in which the matrix kernel reads `a`: a *panel* has a few vectors of M for each index
of K, in order. Where a loop takes terms in pairs or quads, a lane has those neighbours along K."""

cimport cython

import numpy as np

from erased._kernels.move.move_planner cimport plan_move
from erased._kernels.runtime.loop_types cimport CACHE_LINE
from erased._kernels.runtime.nest cimport ceil_div, round_up
from erased._kernels.runtime.view cimport CONSTANTS

from erased._kernels.python.layout import constant_view

cdef enum:
    SAMPLE = 4096  # elements that are looked at first
    # An array keeps panels of so many times its size. Slices that follow free extents have no end.
    KEPT_COPIES = 8


class Frozen(np.ndarray):
    """An array that a plan owns and nobody changes. `forms` keeps what is made of it, by keys."""

    def __array_finalize__(self, _):
        self.forms, self.packed = {}, 0  # `packed` counts the elements that were put in panels


cdef bint is_frozen(View view) except -1:
    return view.buffer == CONSTANTS and type(view.owner) is Frozen


def frozen_forms(View view):
    """Return the `forms` of the `Frozen` array that a view is of, or None."""
    return view.owner.forms if is_frozen(view) else None


def frozen_array(View view):
    """Return a view of a `Frozen` array as an ndarray."""
    start = view.offset - view.owner.ctypes.data
    return np.ndarray(view.shape, view.dtype, view.owner.ravel("K"), start, view.strides)


cdef object halved(owner):
    """Return the name of a half that holds each element exactly, and their bits in it; or None."""
    flat = owner.ravel("K").view(np.ndarray)
    with np.errstate(all="ignore"):
        if not (flat[:SAMPLE].view("u4") << 16).any() and not (flat.view("u4") << 16).any():
            return "bfloat16", (flat.view("u4") >> 16).astype("u2").view(Frozen)
        if (flat[:SAMPLE].astype("f2") == flat[:SAMPLE]).all() and (
            ((half := flat.astype("f2")) == flat).all()
        ):
            return "float16", half.view("u2").view(Frozen)
    return None


cdef tuple as_halves(View view):
    forms = view.owner.forms
    if "halves" not in forms:
        forms["halves"] = halved(view.owner) if view.owner.dtype == np.float32 else None
    if forms["halves"] is None:
        return None
    name, bits = forms["halves"]
    return name, constant_view(bits).restrided((), (), (view.offset - view.owner.ctypes.data) // 2)


cdef Panels new_panels(View source, int k_rank, Py_ssize_t lanes, int pair):
    cdef Panels panels = Panels.__new__(Panels)
    cdef Py_ssize_t size = lanes * source.itemsize, m = len(source.shape) - 1
    panels.source, panels.k_rank, panels.lanes, panels.pair = source, k_rank, lanes, pair
    panels.strides = [0] * (m + 1)
    for axis in reversed(range(m)):
        panels.strides[axis] = size
        size *= round_up(source.shape[axis], pair if axis == m - 1 else 1)
        if axis == m - k_rank:
            panels.panel_step, panels.strides[m] = size, size // lanes
            size *= ceil_div(source.shape[m], lanes)
    panels.nbytes = size
    return panels


@cython.final
cdef class Panels:
    """The panels of one tile of a factor, or of all of it. What pads them is zero."""

    cdef list moves(self, View dest):
        cdef View source = self.source
        *outer, k, m = source.shape
        *outer_strides, k_step, m_step = source.strides
        cdef Py_ssize_t lanes = self.lanes, pair = self.pair, size = source.itemsize
        cdef list found = [], strides = self.strides
        cdef tuple inner = (pair * lanes * size, self.panel_step, pair * size, size)
        for first, count, width in ((0, m // lanes, lanes), (m - m % lanes, 1, m % lanes)):
            for start, items, terms in ((0, k // pair, pair), (k - k % pair, 1, k % pair)):
                shape = (*outer, items, count, width, terms)
                if 0 not in shape:
                    found.append((
                        dest.restrided(
                            shape, (*strides[:len(outer)], *inner),
                            first // lanes * self.panel_step + start * lanes * size,
                        ),
                        source.restrided(
                            shape, (*outer_strides, pair * k_step, lanes * m_step, m_step, k_step),
                            first * m_step + start * k_step,
                        ),
                    ))
        return found

    cdef View frozen(self):
        cdef View source = self.source, dest, piece
        form = self.k_rank, self.lanes, self.pair
        key = source.offset, source.shape, source.strides, source.dtype, form
        if (memory := source.owner.forms.get(key)) is None:
            memory = np.zeros(self.nbytes + CACHE_LINE, np.uint8)
            memory = memory[-memory.ctypes.data % <object>CACHE_LINE:]
            for dest, piece in self.moves(constant_view(memory).retyped(source.dtype)):
                plan_move(dest.shape, dest.strides, piece.strides, dest.itemsize).run_all(
                    <char*>dest.c_offset, <char*>piece.c_offset
                )
            source.owner.packed += source.size
            if source.owner.packed <= KEPT_COPIES * source.owner.size:
                memory = source.owner.forms.setdefault(key, memory)
        return constant_view(memory).retyped(source.dtype)

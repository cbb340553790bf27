"""Packers copy an operand's tiles to and from dense blocks, which are all that inner loops see."""

cimport cython

from erased._kernels.runtime.machine cimport find_loop
from erased._kernels.move.move_planner cimport plan_move
from erased._kernels.move.tiled_copy cimport Move

cdef double CONVERSION_COST = 0.15  # nanoseconds for an element


cdef Packer new_packer(
    Nest nest, int operand, Py_ssize_t itemsize, list axes, bint stores, conversions=(),
    list pitches=None,
):
    cdef Packer packer = Packer.__new__(Packer)
    cdef Move move
    cdef Py_ssize_t step
    cdef int axis
    cdef list strides = [nest.stride(axis, operand) for axis in axes]
    for name in conversions:
        packer.conversions[packer.conversion_count] = <BlockLoop>find_loop(name)
        packer.conversion_count += 1
    packer.cost = packer.conversion_count * CONVERSION_COST
    packer.moves, packer.is_block = [], not conversions
    for variant, lengths in enumerate(nest.tile_shapes()):
        shape, dense, step, is_dense = [lengths[axis] for axis in axes], [], itemsize, True
        for place, length in enumerate(shape):
            dense.append(pitches[place] * itemsize if pitches else step)
            is_dense = is_dense and (length == 1 or strides[place] == dense[place] == step)
            step *= <Py_ssize_t>length
        packer.is_block &= is_dense
        if is_dense and (conversions or not (stores or pitches is not None)):
            packer.variants[<int>variant] = NULL
            continue
        move = plan_move(
            shape, strides if stores else dense, dense if stores else strides, itemsize
        )
        packer.moves.append(move)
        packer.variants[<int>variant] = <PyObject*>move
        if variant == 0:
            packer.cost += move.cost * itemsize / step
    return packer


@cython.final
cdef class Packer:
    cdef const char* load(
        self, const char* source, int variant, Py_ssize_t count, char* spare, Py_ssize_t block_bytes
    ) noexcept nogil:
        cdef int index
        cdef char* target = spare
        if self.variants[variant] != NULL:
            (<Move>self.variants[variant]).run_all(target, source)
            source = target
        for index in range(self.conversion_count):
            target = spare + block_bytes if source == spare else spare
            self.conversions[index](target, source, NULL, NULL, count, NULL)
            source = target
        return source

    cdef void store(
        self, char* dest, const char* block, int variant, Py_ssize_t count, char* spare,
        Py_ssize_t block_bytes,
    ) noexcept nogil:
        cdef int index
        cdef char* target
        for index in range(self.conversion_count):
            target = spare + index * block_bytes
            if self.variants[variant] == NULL and index == self.conversion_count - 1:
                target = dest
            self.conversions[index](target, block, NULL, NULL, count, NULL)
            block = target
        if self.variants[variant] != NULL:
            (<Move>self.variants[variant]).run_all(dest, block)

    cdef str describe(self):
        packing = f"through '{(<Move>self.moves[0]).kernel}'" if self.variants[0] else "in place"
        return packing + (", converted" if self.conversion_count else "")

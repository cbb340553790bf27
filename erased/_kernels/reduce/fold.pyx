"""Folds one block of a reduction, with the loops that suit the width of its rows."""

cimport cython

from erased._kernels.runtime.loop_types cimport FOLDED_BYTES, LEAF_BYTES, LONG_ROW_BYTES, WORD_BYTES
from erased._kernels.runtime.machine cimport find_loop, optional_loop
from erased._kernels.runtime.nest cimport ceil_div


cdef Loops loops_named(str name) except *:
    return Loops(
        <AlongLoop>find_loop(f"along {name}"), <AlongLoop>find_loop(f"along short {name}"),
        <AcrossLoop>find_loop(f"across {name}"), <NarrowLoop>optional_loop(f"narrow {name}"),
    )


cdef Folder new_folder(str first, str later, Py_ssize_t itemsize, bint settles):
    cdef Folder folder = Folder.__new__(Folder)
    folder.first_pass, folder.later_pass = loops_named(first), loops_named(later)
    folder.itemsize = itemsize
    if settles and itemsize == 1:
        folder.first_pass.along = <AlongLoop>find_loop(f"settle {first}")
    return folder


cdef inline char* other_half(char* spare, const char* used) noexcept nogil:
    return spare + BLOCK_BYTES if used == spare else spare


@cython.final
cdef class Folder:
    cdef void fold_with(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t row
        if self.in_order != NULL:
            self.in_order(out, block.data, block.reduced, block.stride, block.kept, False)
        elif not self.along:
            self.fold_across(out, block, loops, spare)
        elif block.stride == block.reduced * self.itemsize and is_narrow(
            block.reduced, self.itemsize
        ):
            self.fold_narrow(out, block, loops, spare)
        elif block.reduced * self.itemsize >= LONG_ROW_BYTES:
            self.fold_long(out, block, loops, spare)
        elif block.reduced * self.itemsize >= LANE_BYTES:
            self.fold_short(out, block, loops, spare)
        else:  # rows shorter than a vector, left over at a tile's edge
            for row in range(block.kept):
                loops.across(
                    out + row * self.itemsize, block.data + row * block.stride, block.reduced,
                    self.itemsize, 1, False,
                )

    cdef void fold_long(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t quarter = block.reduced // 4
        cdef char* later = spare + BLOCK_BYTES
        # In quarters, there is one row, of up to four blocks.
        if self.in_quarters and block.reduced * self.itemsize // LEAF_BYTES > 4:
            loops.across(later, block.data, 4, quarter * self.itemsize, quarter, False)
            loops.across(
                later, block.data + 4 * quarter * self.itemsize, 1, 0, block.reduced % 4, True
            )
            block.data, block.reduced, loops = later, quarter, &self.later_pass
        self.fold_leaves(out, block, loops, spare)

    cdef void fold_leaves(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t left = max(1, block.reduced * self.itemsize // LEAF_BYTES) * FOLDED_BYTES
        loops.along(spare, block.data, block.kept, block.stride, block.reduced)
        block = Block(spare, block.kept, left // self.itemsize, left)
        self.fold_with(out, block, &self.later_pass, spare)

    cdef void fold_short(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t lanes = WORD_BYTES // self.itemsize
        cdef char* words = out if lanes <= 1 else other_half(spare, block.data)
        loops.along_short(words, block.data, block.kept, block.stride, block.reduced)
        if lanes > 1:
            self.fold_narrow(out, Block(words, block.kept, lanes, 0), &self.later_pass, spare)

    cdef void fold_narrow(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef int factor, width = block.reduced
        cdef char* target
        while width > 1:
            factor = 4 if width % 4 == 0 else 3 if width % 3 == 0 else 2
            width //= factor
            target = out if width == 1 else other_half(spare, block.data)
            loops.narrow(target, block.data, block.kept * width, factor)
            block.data, loops = target, &self.later_pass

    cdef void fold_across(self, char* out, Block block, Loops* loops, char* spare) noexcept nogil:
        cdef Py_ssize_t row_bytes = block.kept * self.itemsize, joined, passes, extra
        cdef char* target = spare
        # Dense, narrow rows are joined into wide ones, which leaves `joined` rows to fold again.
        while block.stride == row_bytes < WIDE_ROW_BYTES and block.reduced > ROWS_PER_PASS:
            joined = ceil_div(block.reduced, ROWS_PER_PASS)
            passes, extra = block.reduced // joined, block.reduced % joined
            loops.across(target, block.data, passes, joined * row_bytes, joined * block.kept, False)
            if extra:
                loops.across(
                    target, block.data + passes * joined * row_bytes, 1, 0, extra * block.kept, True
                )
            block.data, block.reduced, loops = target, joined, &self.later_pass
            target = other_half(spare, target)
        loops.across(out, block.data, block.reduced, block.stride, block.kept, False)

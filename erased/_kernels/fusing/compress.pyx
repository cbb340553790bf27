"""Copies between an array and the elements of it that a mask picks.

The mask is read a word at a time. A word that is all false is skipped, a run of true ones is a
plain copy, and a mixed word is done without branches, which would be mispredicted.
"""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cnp.import_array()

cdef enum:
    WORD = 8  # mask elements that are read at once
    SAMPLES = 61  # words that `raggedness` inspects

cdef uint64_t ALL_TRUE = 0x0101010101010101

cdef struct Bytes16:
    uint64_t halves[2]

ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Bytes16

cdef struct CompressJob:
    void* whole
    void* picked
    const uint8_t* mask
    Py_ssize_t size, count
    bint expands, fills


cdef inline uint64_t word_at(const uint8_t* mask) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, mask, WORD)
    return word


cdef double raggedness(cnp.ndarray mask) noexcept:
    cdef Py_ssize_t last = cnp.PyArray_SIZE(mask) - WORD, mixed = 0, n
    cdef uint64_t word
    if last < 0 or not cnp.PyArray_ISONESEGMENT(mask):
        return 1
    for n in range(SAMPLES):
        word = word_at(<uint8_t*>mask.data + n * last // SAMPLES)
        mixed += word != 0 and word != ALL_TRUE
    return mixed / <double>SAMPLES


cdef void copy_picked(Item* whole, CompressJob* job) noexcept nogil:
    """Do the copy. `job.count` bounds every access, even if another thread changes the mask."""
    if job.fills:
        fill_picked(whole, job)
        return
    cdef Item* picked = <Item*>job.picked
    cdef const uint8_t* mask = job.mask
    cdef Item spare
    cdef uint64_t word
    cdef uint64_t words[4]
    cdef Py_ssize_t at = 0, done = 0, n
    while at + WORD <= job.size and done + WORD <= job.count:
        if at + 4 * WORD <= job.size:
            memcpy(words, mask + at, 4 * WORD)
            if not words[0] | words[1] | words[2] | words[3]:
                at += 4 * WORD
                continue
        word = word_at(mask + at)
        if word == ALL_TRUE:
            n = WORD
            while n + WORD <= min(job.size - at, job.count - done) and (
                word_at(mask + at + n) == ALL_TRUE
            ):
                n += WORD
            if job.expands:
                memcpy(whole + at, picked + done, n * sizeof(Item))
            else:
                memcpy(picked + done, whole + at, n * sizeof(Item))
            done, at = done + n, at + n - WORD
        elif word and job.expands:
            for n in range(at, at + WORD):
                (whole + n if mask[n] else &spare)[0] = picked[done]
                done += mask[n] != 0
        elif word:
            for n in range(at, at + WORD):
                picked[done] = whole[n]
                done += mask[n] != 0
        at += WORD
    while at < job.size and done < job.count:
        if mask[at] and job.expands:
            whole[at] = picked[done]
        elif mask[at]:
            picked[done] = whole[at]
        done, at = done + (mask[at] != 0), at + 1


cdef void fill_picked(Item* whole, CompressJob* job) noexcept nogil:
    cdef Item spare, item = (<Item*>job.picked)[0]
    cdef const uint8_t* mask = job.mask
    cdef uint64_t word
    cdef Py_ssize_t at = 0, n
    while at + WORD <= job.size:
        word = word_at(mask + at)
        if word == ALL_TRUE:
            for n in range(WORD):
                whole[at + n] = item
        elif word:
            for n in range(WORD):
                (whole + at + n if mask[at + n] else &spare)[0] = item
        at += WORD
    for n in range(at, job.size):
        if mask[n]:
            whole[n] = item


cdef void run(cnp.ndarray whole, cnp.ndarray picked, cnp.ndarray mask, bint expands) noexcept:
    cdef CompressJob job = CompressJob(
        whole.data, picked.data, <uint8_t*>mask.data, cnp.PyArray_SIZE(mask),
        cnp.PyArray_SIZE(picked), expands, picked.ndim == 0,
    )
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(whole)
    with nogil:
        if itemsize == 1:
            copy_picked(<uint8_t*>job.whole, &job)
        elif itemsize == 2:
            copy_picked(<uint16_t*>job.whole, &job)
        elif itemsize == 4:
            copy_picked(<uint32_t*>job.whole, &job)
        elif itemsize == 8:
            copy_picked(<uint64_t*>job.whole, &job)
        else:
            copy_picked(<Bytes16*>job.whole, &job)


cdef void compress(cnp.ndarray picked, cnp.ndarray whole, cnp.ndarray mask) noexcept:
    run(whole, picked, mask, False)


cdef void expand(cnp.ndarray whole, cnp.ndarray picked, cnp.ndarray mask) noexcept:
    run(whole, picked, mask, True)

# The vector layer, as loops see it. portable.h documents it.

cdef extern from "simd/simd.h" nogil:
    ctypedef struct Pair:
        pass
    enum:
        HAS_BYTE_SHUFFLE, PACKS_MARKS, VECTOR_BYTES
    Pair no_bytes()
    Pair load_pair(const void* low, const void* high)
    void store_pair(char* at, Pair pair)
    void store_halves(char* first, char* second, Pair pair)
    Pair pick_bytes(Pair into, Pair source, Pair mask)
    Pair spliced(Pair a, Pair b, int count)
    Pair evens(Pair a, Pair b, int width)
    Pair odds(Pair a, Pair b, int width)
    void copy32(char* dest, const char* source)
    void copy_line(char* dest, const char* source)
    void stream_word(char* dest, const char* source, int size)
    void stream_line(char* dest, const char* source)
    Py_ssize_t zip_three(char* line, const char** planes, Py_ssize_t count, int width)
    bint CAN_UNZIP(int channels, int width)
    void unzip(void* sorted, const char* line, int channels, int width)
    int first_mark(const void* marks)
    int mark_bits(const void* marks, int width)
    void pack_marks(char* bools, const void* marks, int width)
    Py_ssize_t widen_halves(float* out, const unsigned short* x, Py_ssize_t count)
    Py_ssize_t narrow_halves(unsigned short* out, const float* x, Py_ssize_t count)
    Py_ssize_t truncate_floats(void* out, const void* x, Py_ssize_t count)
    Py_ssize_t truncate_doubles(void* out, const void* x, Py_ssize_t count)
    Py_ssize_t floor_divide_words(
        void* out, const void* x, Py_ssize_t count, unsigned int factor, int shift
    )

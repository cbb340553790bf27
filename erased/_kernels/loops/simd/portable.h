/* Each part of the vector layer, in plain C and the compiler's vector extensions. */

/* VECTOR_BYTES is the widest vector. `load_piecesN(source, offsets, gap)` loads N bytes, up to that
   width, of which the nth 16 come from `source + offsets[n * gap]`. */
#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif
#define load_pieces16(source, offsets, gap) load16((source) + (offsets)[0])

/* A Pair is two 16-byte vectors at every SIMD level, because reductions' accumulators and shuffle
   tables have that fixed size. */
#ifndef load_pair
typedef struct { Bytes16 low, high; } Pair;
#define load_pair(low, high) ((Pair){load16(low), load16(high)})
#define store_halves(first, second, pair) (store16(first, (pair).low), store16(second, (pair).high))
#define store_pair(at, pair) store_halves(at, (at) + 16, pair)
#define copy32(dest, source) memcpy(dest, source, 32)

/* The first `count` bytes of `a`, and the rest of `b`. */
SIMD_INLINE Pair spliced(Pair a, Pair b, int count) {
    Bytes16 low = load16(FIRST_BYTES(count)), high = load16(FIRST_BYTES(count) + 16);
    return (Pair){(a.low & low) | (b.low & ~low), (a.high & high) | (b.high & ~high)};
}

/* The even and the odd items of two pairs. Items of 4 or 8 bytes stay in their half: first those of
   `a`, and then those of `b`. Items of 16 bytes are the halves themselves. */
typedef uint32_t Words __attribute__((vector_size(16)));
#define DEAL_HALF(a, b, odd, width) \
    (Bytes16)((width) == 4 \
        ? __builtin_shufflevector((Words)(a), (Words)(b), odd, odd + 2, odd + 4, odd + 6) \
        : __builtin_shufflevector((Words)(a), (Words)(b), 2 * odd, 2 * odd + 1, 2 * odd + 4, \
                                  2 * odd + 5))
#define DEAL(a, b, odd, width) \
    (Pair){DEAL_HALF((a).low, (b).low, odd, width), DEAL_HALF((a).high, (b).high, odd, width)}
#define evens(a, b, width) ((width) == 16 ? (Pair){(a).low, (b).low} : DEAL(a, b, 0, width))
#define odds(a, b, width) ((width) == 16 ? (Pair){(a).high, (b).high} : DEAL(a, b, 1, width))
#endif
#define no_bytes() ((Pair){0})

/* OR into `into` the bytes of `source` that `mask` picks, within each half. A mask byte with its
   top bit set picks none. Where there is no such instruction, the planner never uses this. */
#ifdef pick_bytes
#define HAS_BYTE_SHUFFLE 1
#else
#define HAS_BYTE_SHUFFLE 0
#define pick_bytes(into, source, mask) ((void)(source), (void)(mask), into)
#endif

#ifndef copy_line
#define copy_line(dest, source) (copy32(dest, source), copy32((dest) + 32, (source) + 32))
#endif

/* Streaming stores. `stream_line` writes one aligned cache line. `stream_word` writes 4, 8 or 16
   aligned bytes, for consecutive writes that fill whole lines. Arm cores detect such writes by
   themselves. */
#ifndef stream_line
#define stream_line copy_line
#define stream_word memcpy
#endif

/* `zip_three(line, planes, count, width)` interleaves three channels, and returns how many pixels
   it did. `unzip(sorted, line, channels, width)` separates pixels into 32 bytes for each
   channel. */
#ifndef zip_three
#define zip_three(...) 0
#define CAN_UNZIP(channels, width) 0
#define unzip(sorted, ...) (void)(sorted)
#endif

/* Convert the start of a block from or to float16, and return how many elements that was. */
#ifndef widen_halves
#define widen_halves(out, x, count) 0
#define narrow_halves(out, x, count) 0
#endif

/* Convert the start of a block to int32, saturating, with 0 for NaN. Return how many that was. */
#ifndef truncate_floats
#define truncate_floats(out, x, count) 0
#define truncate_doubles(out, x, count) 0
#endif

/* Divide the start of a block of int32, rounding down, by a positive number whose inverse is
   `factor` / 2^(32 + `shift`), rounded up. Return how many elements that was. */
#ifndef floor_divide_words
#define floor_divide_words(out, x, count, factor, shift) ((void)(factor), 0)
#endif

/* Marks are the results of comparisons: items that are all zeros or all ones. Return the index of
   the first set byte among 32 bytes of marks, or 32 if there is none. */
#ifndef first_mark
SIMD_INLINE int first_mark(const void *marks) {
    uint64_t words[4];
    memcpy(words, marks, sizeof words);
    for (int i = 0; i < 4 && (words[0] | words[1] | words[2] | words[3]); i++)
        if (words[i]) return 8 * i + __builtin_ctzll(words[i]) / 8;
    return 32;
}
#endif

/* Return a bit for each mark of 4 or 8 bytes among 32 bytes of them. */
#ifndef mark_bits
SIMD_INLINE int mark_bits(const void *marks, int width) {
    int bits = 0;
    UNROLLED for (int i = 0; i < 32 / width; i++) bits |= ((const uint8_t *)marks)[i * width] & 1 << i;
    return bits;
}
#endif

/* PACKS_MARKS is 1 if `pack_marks` turns 32 marks of 4 or 8 bytes into bools faster than the
   compiler's own code does. */
#ifndef PACKS_MARKS
#define PACKS_MARKS 1
#endif
#ifndef pack_marks
SIMD_INLINE void pack_marks(char *bools, const void *marks, int width) {
    for (int i = 0; i < 32; i++)
        bools[i] = (width == 4 ? ((const int32_t *)marks)[i] : ((const int64_t *)marks)[i]) & 1;
}
#endif

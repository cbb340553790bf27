/* Sorting pixels into channels and back, where compilers take three times as many shuffles. */
#ifndef ERASED_CHANNELS_H
#define ERASED_CHANNELS_H

#include "simd.h"

#if defined(__AVX2__)
/* 3 is coprime to the number of items in 16 bytes, so across three vectors of pixels a channel has
   each place once. Blends bring its items together, and one shuffle puts them in order. */
typedef struct { Bytes32 spread[3], collect[3], owns[3]; } Threes;

SIMD_INLINE Threes threes(int width) {
    const int count = 16 / width;
    Threes masks = {0};
    _Pragma("GCC unroll 3") for (int channel = 0; channel < 3; channel++)
        _Pragma("GCC unroll 32") for (int byte = 0; byte < 32; byte++) {
            int pixel = byte % 16 / width, place = (3 * pixel + channel) % count;
            masks.collect[channel][byte] = place * width + byte % width;
            masks.spread[channel][byte / 16 * 16 + place * width + byte % width] = byte % 16;
            masks.owns[channel][byte] = pixel % 3 == channel ? 0xFF : 0;
        }
    return masks;
}

/* Each place comes from one of three vectors. */
#define MIX(from, second_places, third_places) \
    _mm256_blendv_epi8(_mm256_blendv_epi8(from[0], from[1], (Pair)(second_places)), from[2], \
                       (Pair)(third_places))
/* The places that `channel` has in the `vector`th 16 bytes of pixels. */
#define PLACES(vector, channel) masks.owns[((channel) + 2 * (vector) * (16 / width)) % 3]

/* Returns how many pixels it moved. */
SIMD_INLINE ptrdiff_t zip_three(char *line, const char *const *planes, ptrdiff_t count, int width) {
    const Threes masks = threes(width);
    const char *plane[3] = {planes[0], planes[1], planes[2]};
    ptrdiff_t at = 0;
    for (; at + 32 <= count * width; at += 32, line += 96) {
        Pair channels[3], pixels[3];
        _Pragma("GCC unroll 3") for (int i = 0; i < 3; i++)
            channels[i] = _mm256_shuffle_epi8(load32(plane[i] + at), (Pair)masks.spread[i]);
        _Pragma("GCC unroll 3") for (int i = 0; i < 3; i++)
            pixels[i] = MIX(channels, PLACES(i, 1), PLACES(i, 2));
        store_pair(line, _mm256_permute2x128_si256(pixels[0], pixels[1], 0x20));
        store_pair(line + 32, _mm256_blend_epi32(pixels[2], pixels[0], 0xF0));
        store_pair(line + 64, _mm256_permute2x128_si256(pixels[1], pixels[2], 0x31));
    }
    return at / width;
}

#define CAN_UNZIP(channels, width) ((channels) == 3 || (width) >= 4)
#define PICK(odd, a, b) ((odd) ? odds(a, b, width) : evens(a, b, width))

/* Sorts the pixels at `line` into 32 bytes for each of 2, 3 or 4 channels. */
SIMD_INLINE void unzip(void *sorted, const char *line, int channels, int width) {
    const Threes masks = threes(width);
    Pair in[4] = {{0}}, out;
    _Pragma("GCC unroll 4") for (int i = 0; i < channels; i++)
        in[i] = load_pair(line + 16 * i, line + 16 * (channels + i));
    _Pragma("GCC unroll 4") for (int i = 0; i < channels; i++) {
        if (width == 16) out = in[i];
        else if (channels == 2) out = PICK(i, in[0], in[1]);
        else if (channels == 3)
            out = _mm256_shuffle_epi8(MIX(in, PLACES(1, i), PLACES(2, i)), (Pair)masks.collect[i]);
        else out = PICK(i / 2, PICK(i % 2, in[0], in[1]), PICK(i % 2, in[2], in[3]));
        store_pair((char *)sorted + 32 * i, out);
    }
}
#else
#define zip_three(...) 0
#define CAN_UNZIP(channels, width) 0
#define unzip(sorted, ...) (void)(sorted)
#endif

#endif

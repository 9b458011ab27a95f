#include "decode/turn.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

uint32_t turn_from_matrix(const int32_t *matrix) {
    // The source's (x, y) is shown at (a x + c y, b x + d y).
    int64_t a = matrix[0], b = matrix[1], c = matrix[3], d = matrix[4];
    if (llabs(a) >= llabs(b))
        return (a < 0 ? TURN_FLIP_X : 0) | (d < 0 ? TURN_FLIP_Y : 0);
    return TURN_TRANSPOSE | (b < 0 ? TURN_FLIP_X : 0) | (c < 0 ? TURN_FLIP_Y : 0);
}

int turn_degrees(uint32_t turn) {
    if (turn & TURN_TRANSPOSE)
        return turn & TURN_FLIP_X ? 270 : 90;
    return turn & TURN_FLIP_Y ? 180 : 0;
}

turned_plane turn_plane(turned_plane p, uint32_t turn) {
    if (turn & TURN_FLIP_X) {
        p.first += (p.width - 1) * p.step_x;
        p.step_x = -p.step_x;
    }
    if (turn & TURN_FLIP_Y) {
        p.first += (p.height - 1) * p.step_y;
        p.step_y = -p.step_y;
    }
    if (turn & TURN_TRANSPOSE)
        return (turned_plane){p.first, p.step_y, p.step_x, p.height, p.width};
    return p;
}

// Inlined with a constant size, the memcpy is a load and a store.
static inline __attribute__((always_inline)) void copy_samples(turned_plane from, int bytes,
                                                               uint8_t *to, int64_t pitch) {
    for (int y = 0; y < from.height; y++) {
        const uint8_t *row = from.first + y * from.step_y;
        if (from.step_x == -bytes) // a constant step, which compilers vectorise
            for (int64_t x = 0; x < from.width; x++)
                memcpy(to + y * pitch + x * bytes, row - x * bytes, bytes);
        else
            for (int64_t x = 0; x < from.width; x++)
                memcpy(to + y * pitch + x * bytes, row + x * from.step_x, bytes);
    }
}

static void copy_plainly(turned_plane from, int bytes, uint8_t *to, int64_t pitch) {
    if (bytes == 1)
        copy_samples(from, 1, to, pitch);
    else if (bytes == 2)
        copy_samples(from, 2, to, pitch);
    else
        copy_samples(from, bytes, to, pitch);
}

#ifdef __SSE2__
// Transposes a square of 16 bytes a side: each round of interleaving is a perfect shuffle.
static inline __attribute__((always_inline)) void transpose_tile(turned_plane from, int bytes,
                                                                 uint8_t *to, int64_t pitch) {
    const int side = 16 / bytes;
    if (from.step_y < 0) {
        from.first += (side - 1) * from.step_y;
        to += (side - 1) * pitch;
        pitch = -pitch;
    }
    __m128i rows[16];
    __m128i mixed[16];
    for (int i = 0; i < side; i++)
        rows[i] = _mm_loadu_si128((const __m128i *)(from.first + i * from.step_x));
    for (int round = 1; round < side; round *= 2) {
        for (int i = 0; i < side / 2; i++) {
            __m128i a = rows[i], b = rows[i + side / 2];
            mixed[2 * i] = bytes == 1 ? _mm_unpacklo_epi8(a, b) : _mm_unpacklo_epi16(a, b);
            mixed[2 * i + 1] = bytes == 1 ? _mm_unpackhi_epi8(a, b) : _mm_unpackhi_epi16(a, b);
        }
        memcpy(rows, mixed, side * sizeof *rows);
    }
    for (int i = 0; i < side; i++)
        _mm_storeu_si128((__m128i *)(to + i * pitch), rows[i]);
}
#endif

static void copy_tile(turned_plane from, int bytes, uint8_t *to, int64_t pitch) {
#ifdef __SSE2__
    bool square = from.width * bytes == 16 && from.height * bytes == 16;
    if (square && bytes <= 2 && llabs(from.step_y) == bytes) {
        if (bytes == 1)
            transpose_tile(from, 1, to, pitch);
        else
            transpose_tile(from, 2, to, pitch);
        return;
    }
#endif
    copy_plainly(from, bytes, to, pitch);
}

void turn_copy(turned_plane from, int bytes, uint8_t *to, int64_t pitch) {
    if (from.step_x == bytes) {
        for (int y = 0; y < from.height; y++)
            memcpy(to + y * pitch, from.first + y * from.step_y, (size_t)from.width * bytes);
        return;
    }
    if (from.step_x == -bytes) {
        copy_plainly(from, bytes, to, pitch);
        return;
    }
    int side = bytes == 2 ? 8 : 16;
    for (int y = 0; y < from.height; y += side) {
        for (int x = 0; x < from.width; x += side) {
            turned_plane tile = from;
            tile.first += x * from.step_x + y * from.step_y;
            tile.width = from.width - x < side ? from.width - x : side;
            tile.height = from.height - y < side ? from.height - y : side;
            copy_tile(tile, bytes, to + y * pitch + x * bytes, pitch);
        }
    }
}

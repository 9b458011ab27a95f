// The eight ways to rotate and mirror a picture. The CUDA kernel includes this too.
#ifndef VIDEO_TURN_H
#define VIDEO_TURN_H

#include <stdint.h>

// The source is mirrored first, and then its rows become columns.
#define TURN_FLIP_X 1U
#define TURN_FLIP_Y 2U
#define TURN_TRANSPOSE 4U

#define DISPLAY_MATRIX_BYTES (9 * sizeof(int32_t))

// A plane as it looks upright: its sample (x, y) is at first + x * step_x + y * step_y.
typedef struct turned_plane {
    const uint8_t *first;
    int64_t step_x;
    int64_t step_y;
    int32_t width;
    int32_t height;
} turned_plane;

// The nearest turn to one of FFmpeg's display matrices.
uint32_t turn_from_matrix(const int32_t *matrix);

// The clockwise rotation in degrees, leaving mirroring aside.
int turn_degrees(uint32_t turn);

turned_plane turn_plane(turned_plane plane, uint32_t turn);

// Copies a plane of `bytes`-byte samples.
void turn_copy(turned_plane from, int bytes, uint8_t *to, int64_t pitch);

#endif

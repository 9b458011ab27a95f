// Structural similarity, with a Gaussian window, on pictures shrunk to about 256 lines.
#ifndef QUALITY_SSIM_H
#define QUALITY_SSIM_H

#include "task.h"

#define SSIM_WINDOW 11

// They add up to 1.000002, as libvmaf's do.
TABLE double ssim_taps[SSIM_WINDOW] = {0.001028, 0.007599, 0.036001, 0.109361, 0.213006, 0.266012,
                                       0.213006, 0.109361, 0.036001, 0.007599, 0.001028};

typedef struct ssim_shape {
    int32_t factor; // a shrunk sample is the sum of factor x factor, starting factor / 2 early
    int32_t width;  // when shrunk
    int32_t height;
    int32_t columns; // of windows
    int32_t rows;
    double unit; // turns such a sum into a mean from 0 to 255
} ssim_shape;

INLINE ssim_shape ssim_shape_of(const plane_view *p) {
    ssim_shape s;
    s.factor = greater(1, (lesser(p->width, p->height) + 128) / 256);
    s.width = s.factor == 1 ? p->width : p->width / s.factor + p->width % 2;
    s.height = s.factor == 1 ? p->height : p->height / s.factor + p->height % 2;
    s.columns = s.width - SSIM_WINDOW + 1;
    s.rows = s.height - SSIM_WINDOW + 1;
    s.unit = 1.0 / (256.0 * s.factor * s.factor);
    return s;
}

typedef struct ssim_moments {
    double x, y, xx, yy, xy;
} ssim_moments;

INLINE ssim_moments ssim_of_samples(double x, double y) {
    ssim_moments m = {x, y, x * x, y * y, x * y};
    return m;
}

INLINE void ssim_add(ssim_moments *sums, double tap, ssim_moments m) {
    sums->x += tap * m.x;
    sums->y += tap * m.y;
    sums->xx += tap * m.xx;
    sums->yy += tap * m.yy;
    sums->xy += tap * m.xy;
}

INLINE double ssim_of_window(const ssim_moments *m) {
    const double c1 = (0.01 * 255) * (0.01 * 255);
    const double c2 = (0.03 * 255) * (0.03 * 255);
    double vx = m->xx - m->x * m->x;
    double vy = m->yy - m->y * m->y;
    double c = m->xy - m->x * m->y;
    vx = vx > 0 ? vx : 0;
    vy = vy > 0 ? vy : 0;
    double least = vx * vy > 0 ? c : 0;
    c = c > least ? c : least;
    return (2 * m->x * m->y + c1) * (2 * c + c2) /
           ((m->x * m->x + m->y * m->y + c1) * (vx + vy + c2));
}

#endif

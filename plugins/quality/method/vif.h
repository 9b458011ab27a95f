// Visual information fidelity, at one pixel. The moments are exact integers, rounded where libvmaf
// rounds them, so that every device sees the same ones.
#ifndef QUALITY_VIF_H
#define QUALITY_VIF_H

#include "task.h"

#define VIF_MAX_RADIUS 8

// From the centre outwards, over 65536.
TABLE uint16_t vif_taps[SCALES][VIF_MAX_RADIUS + 1] = {
    {7784, 7455, 6547, 5274, 3896, 2640, 1640, 935, 489},
    {14692, 12590, 7925, 3663, 1244},
    {26386, 16004, 3571},
    {43728, 10904},
};

INLINE int vif_radius(int scale) { return VIF_MAX_RADIUS >> scale; }

INLINE uint32_t vif_tap(int scale, int offset) {
    int distance = offset < 0 ? -offset : offset;
    return distance <= VIF_MAX_RADIUS ? vif_taps[scale][distance] : 0;
}

// The pictures of the next scale are filtered with its taps, and keep every second sample.
INLINE plane_view vif_next_plane(const plane_view *p) {
    return own_plane(p->width / 2, p->height / 2, 2);
}

INLINE uint32_t drop_16_bits(uint64_t sum) { return (uint32_t)((sum + 32768) >> 16); }

typedef struct vif_moments {
    uint32_t x, y;       // 8 bits after the point
    uint32_t xx, yy, xy; // 16
} vif_moments;

// Moments times taps.
typedef struct vif_sums {
    uint32_t x, y;
    uint64_t xx, yy, xy;
} vif_sums;

INLINE vif_moments vif_of_samples(uint32_t x, uint32_t y) {
    vif_moments m = {x, y, x * x, y * y, x * y};
    return m;
}

INLINE void vif_add(vif_sums *sums, uint32_t tap, vif_moments m) {
    sums->x += tap * m.x;
    sums->y += tap * m.y;
    sums->xx += (uint64_t)tap * m.xx;
    sums->yy += (uint64_t)tap * m.yy;
    sums->xy += (uint64_t)tap * m.xy;
}

// Ends the vertical pass.
INLINE vif_moments vif_round(const vif_sums *sums) {
    vif_moments m = {drop_16_bits(sums->x), drop_16_bits(sums->y), drop_16_bits(sums->xx),
                     drop_16_bits(sums->yy), drop_16_bits(sums->xy)};
    return m;
}

#define VIF_UNIT (1.0F / 65536)
#define VIF_NOISE 2.0F // the eye's own variance; a reference that varies less is flat
#define VIF_FLAT_PENALTY (4.0F / (255 * 255))

INLINE float vif_covariance(uint64_t product, uint32_t mean_a, uint32_t mean_b) {
    uint32_t of_means = (uint32_t)(((uint64_t)mean_a * mean_b + 0x80000000U) >> 32);
    return (float)(int32_t)(drop_16_bits(product) - of_means) * VIF_UNIT;
}

// Ends the horizontal pass, adding the pixel to a quotient.
INLINE void vif_pool(const vif_sums *sums, const gain_limits *limits, float *quotient) {
    float vx = vif_covariance(sums->xx, sums->x, sums->x);
    float vy = greater_f(vif_covariance(sums->yy, sums->y, sums->y), 0);
    float c = vif_covariance(sums->xy, sums->x, sums->y);
    bool flat = vx < VIF_NOISE;
    quotient[0] += flat ? 1 : log2f(1 + vx / VIF_NOISE);

    float gain = !flat && c > 0 && vy > 0 ? c / vx : 0;
    float signal_to_noise = vx / (greater_f(vy - gain * c, 0) + VIF_NOISE);
    UNROLLED
    for (int i = 0; i < MAX_LIMITS; i++) {
        if (i >= limits->count)
            break;
        float limited = lesser_f(gain, limits->value[i]);
        quotient[1 + i] +=
            flat ? 1 - VIF_FLAT_PENALTY * vy : log2f(1 + limited * limited * signal_to_noise);
    }
}

#endif

// The curves of tone mapping, from ITU-R BT.2100, BT.2390 and BT.1886.
#include "effect.h"

#include <pthread.h>

#define HDR_PEAK 1000.0 // cd/m2: HLG's reference display, and the usual peak of PQ video
#define SDR_PEAK 203.0  // HDR's reference white

#define PQ_M1 (2610.0 / 16384)
#define PQ_M2 (2523.0 / 32)
#define PQ_C1 (3424.0 / 4096)
#define PQ_C2 (2413.0 / 128)
#define PQ_C3 (2392.0 / 128)

static double pq_to_light(double signal) {
    double p = pow(signal, 1 / PQ_M2);
    return 10000 * pow(fmax(p - PQ_C1, 0) / (PQ_C2 - PQ_C3 * p), 1 / PQ_M1);
}

static double light_to_pq(double light) {
    double p = pow(light / 10000, PQ_M1);
    return pow((PQ_C1 + PQ_C2 * p) / (1 + PQ_C3 * p), PQ_M2);
}

static double hlg_to_scene_light(double signal) {
    if (signal <= 0.5)
        return signal * signal / 3;
    return (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

// BT.2390's EETF as a factor: none below a knee, and from there a Hermite spline of PQ signals.
static double compression(double light) {
    double peak = light_to_pq(HDR_PEAK);
    double target = light_to_pq(SDR_PEAK) / peak;
    double knee = 1.5 * target - 0.5;
    double t = (light_to_pq(light) / peak - knee) / (1 - knee);
    if (t <= 0)
        return 1;
    double signal = (2 * t * t * t - 3 * t * t + 1) * knee +
                    (t * t * t - 2 * t * t + t) * (1 - knee) + (3 * t * t - 2 * t * t * t) * target;
    return pq_to_light(signal * peak) / light;
}

static float curves[CURVE_COUNT * CURVE_POINTS];

static void fill_curves(void) {
    for (int32_t i = 0; i < CURVE_POINTS; i++) {
        double x = fmin((double)i / CURVE_STEPS, 1);
        double light = x * x;
        curves[CURVE_PQ * CURVE_POINTS + i] = (float)fmin(pq_to_light(x) / HDR_PEAK, 1);
        curves[CURVE_HLG * CURVE_POINTS + i] = (float)hlg_to_scene_light(x);
        curves[CURVE_HLG_GAIN * CURVE_POINTS + i] = (float)pow(light, 0.2);
        curves[CURVE_COMPRESS * CURVE_POINTS + i] =
            (float)(compression(light * HDR_PEAK) * HDR_PEAK / SDR_PEAK);
        curves[CURVE_ENCODE * CURVE_POINTS + i] = (float)pow(light, 1 / 2.4);
    }
}

const float *tone_curves(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_curves);
    return curves;
}

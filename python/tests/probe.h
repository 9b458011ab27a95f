// The one kernel of the plugin `probe`: out = a * factor + b, where either may be missing.
#ifndef VP_PYTHON_PROBE_H
#define VP_PYTHON_PROBE_H

#include <stdint.h>

typedef struct probe_work {
    float *out;
    const float *a; // NULL stands for ones
    const float *b; // NULL stands for zeros
    int64_t count;
    float factor;
    int32_t delay_us; // a real GPU waits this long before it touches anything
} probe_work;

#define PROBE_ELEMENT(work, i)                                                                     \
    (((work).a ? (work).a[i] : 1.0F) * (work).factor + ((work).b ? (work).b[i] : -0.0F))

#endif

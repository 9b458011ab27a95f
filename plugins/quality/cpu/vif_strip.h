// One strip of one scale of VIF: what vif_plain.c and vif_simd.c each provide.
#ifndef QUALITY_CPU_VIF_STRIP_H
#define QUALITY_CPU_VIF_STRIP_H

#include "kernels.h"
#include "method/vif.h"

// Few enough columns that the rows under the filter stay in the first-level cache.
#define VIF_STRIP 192

typedef struct vif_job {
    int scale;
    const plane_view *x, *y; // each followed by the next scale's, which is to be written
    gain_limits limits;
    double *quotient; // to add to
} vif_job;

int64_t FOR_ISA(vif_scratch_bytes)(void);

void FOR_ISA(vif_strip)(const vif_job *job, int first, int count, void *scratch);

#endif

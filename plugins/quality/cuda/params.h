// What launch.c and the kernels agree on.
//
// A launch serves a group of tasks of one size, one for each blockIdx.z. Every block sums its tile
// in a fixed order, and `quality_total` adds up the blocks in a fixed order, so a task's sums do
// not depend on its group or on timing.
#ifndef QUALITY_CUDA_PARAMS_H
#define QUALITY_CUDA_PARAMS_H

#include "method/adm.h"
#include "method/ssim.h"

#ifndef THREADS
#define THREADS 256
#endif
#define MAX_GROUP 16

#define PSNR_TILE_WIDTH 256
#define WIDE_TILE_WIDTH 64 // VIF and motion
#define TILE_WIDTH 32      // SSIM and ADM
#define TILE_HEIGHT 16

typedef struct kernel_params {
    plane_view x[MAX_GROUP], y[MAX_GROUP];
    plane_view next_x[MAX_GROUP], next_y[MAX_GROUP]; // to write: the next kernel's x and y
    double *partials;                                // by task, sum and block
    gain_limits limits;
    ssim_shape ssim;
    adm_level level;
} kernel_params;

typedef struct total_params {
    const double *partials;
    double *sums;   // of the group's first task
    int64_t stride; // from one task's sums to the next's
    int64_t blocks;
} total_params;

#endif

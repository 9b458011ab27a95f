// Measuring on a GPU.
#ifndef QUALITY_CUDA_H
#define QUALITY_CUDA_H

#include "method/task.h"

#include <vp_abi/plugin.h>

// Fills in the sums of every task, waiting for the device once.
VP_EXTERN_C vp_status measure_on_cuda(vp_call *call, const task_table *table);

#endif

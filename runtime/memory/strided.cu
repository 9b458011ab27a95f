#include "strided.h"

extern "C" __global__ void vp_copy_strided(const strided copy) {
    int64_t count = 1;
    for (int axis = 0; axis < copy.ndim; axis++)
        count *= copy.shape[axis];
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < count;
         i += (int64_t)gridDim.x * blockDim.x) {
        char *to = copy.to;
        const char *from = copy.from;
        int64_t rest = i;
        for (int axis = copy.ndim - 1; axis >= 0; axis--) {
            int64_t outer = axis ? rest / copy.shape[axis] : 0;
            int64_t index = rest - outer * copy.shape[axis];
            to += index * copy.to_step[axis];
            from += index * copy.from_step[axis];
            rest = outer;
        }
        if (copy.unit == 16)
            *(uint4 *)to = *(const uint4 *)from;
        else if (copy.unit == 8)
            *(uint64_t *)to = *(const uint64_t *)from;
        else if (copy.unit == 4)
            *(uint32_t *)to = *(const uint32_t *)from;
        else if (copy.unit == 2)
            *(uint16_t *)to = *(const uint16_t *)from;
        else
            *to = *from;
    }
}

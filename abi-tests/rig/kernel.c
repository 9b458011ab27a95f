#include "kernel.h"

#include "sim.h"

#include <string.h>

static void simulate(const sim_device *device, const void *params) {
    rig_work work;
    memcpy(&work, params, sizeof work);
    if (work.salt == RIG_TRAP) {
        device->trap();
        return;
    }
    size_t bytes = (size_t)work.count * sizeof *work.out;
    if (work.a)
        work.a = device->read(work.a, bytes);
    if (work.b)
        work.b = device->read(work.b, bytes);
    work.out = device->write(work.out, bytes);
    if (work.mark)
        device->mark(work.mark);
    rig_compute(&work, 0, 1);
}

const void *rig_image(int simulated) {
    static const sim_kernel kernels[] = {{RIG_KERNEL, simulate}, {0}};
    static const sim_image image = {SIM_IMAGE_MAGIC, kernels};
#ifdef VP_HAVE_CUDA
    extern const unsigned char rig_fatbin[];
    return simulated ? (const void *)&image : rig_fatbin;
#else
    return simulated ? &image : NULL;
#endif
}

// What a simulated kernel can call, and the runtime's own kernel.
#include "../../runtime/memory/strided.h"
#include "model.h"

#include <cstring>

namespace sim {
namespace {

void copy_axis(const strided &copy, int axis, char *to, const char *from) {
    if (axis < copy.ndim) {
        for (int64_t i = 0; i < copy.shape[axis]; i++)
            copy_axis(copy, axis + 1, to + i * copy.to_step[axis], from + i * copy.from_step[axis]);
        return;
    }
    if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % copy.unit != 0)
        report("misaligned: vp_copy_strided");
    const void *source = access(from, copy.unit, false);
    memmove(access(to, copy.unit, true), source, copy.unit);
}

void copy_strided(const sim_device * /*device*/, const void *params) {
    const auto &copy = *static_cast<const strided *>(params);
    copy_axis(copy, 0, copy.to, copy.from);
}

const sim_kernel kRuntimeKernels[] = {{"vp_copy_strided", copy_strided}, {}};

} // namespace

const sim_device kDevice = {
    [](const void *address, size_t bytes) -> const void * { return access(address, bytes, false); },
    [](void *address, size_t bytes) { return access(address, bytes, true); },
    [](int32_t mark) { model().marks.insert_or_assign(mark, *model().running); },
    [] { fail_all(SIM_STICKY); },
};

const sim_kernel *find_kernel(const void *image, const char *name) {
    const sim_kernel *kernel = kRuntimeKernels;
    if (strncmp(static_cast<const char *>(image), SIM_IMAGE_MAGIC, sizeof SIM_IMAGE_MAGIC) == 0)
        kernel = static_cast<const sim_image *>(image)->kernels;
    while (kernel->name && strcmp(kernel->name, name) != 0)
        kernel++;
    return kernel->name ? kernel : nullptr;
}

} // namespace sim

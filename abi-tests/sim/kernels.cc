// What a simulated kernel can call, and the runtime's own kernel.
#include "model.h"

#include <cstring>

namespace sim {
namespace {

constexpr int kIllegalAddress = 700;

const sim_kernel kRuntimeKernels[] = {{}};

} // namespace

const sim_device kDevice = {
    [](const void *address, size_t bytes) -> const void * { return access(address, bytes, false); },
    [](void *address, size_t bytes) { return access(address, bytes, true); },
    [](int32_t mark) { model().marks.insert_or_assign(mark, *model().running); },
    [] { fail_all(kIllegalAddress); },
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

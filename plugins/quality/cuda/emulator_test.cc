// Runs the CUDA kernels on the host, with one thread to a block, behind as much of the runtime's
// table as launch.c uses. That checks their arithmetic and indexing, but not their barriers.
#define UNROLLED
#include "cuda.h"

#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <string>
#include <vector>

#define THREADS 1
#define __global__                 // NOLINT(*-reserved-identifier,cert-dcl*)
#define __grid_constant__          // NOLINT(*-reserved-identifier,cert-dcl*)
#define __launch_bounds__(threads) // NOLINT(*-reserved-identifier,cert-dcl*)
#define __shared__ static          // NOLINT(*-reserved-identifier,cert-dcl*)
#define __syncthreads()            // NOLINT(*-reserved-identifier,cert-dcl*)

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;

#include "kernels.cu" // NOLINT(bugprone-suspicious-include)

namespace {

struct allocation {
    vp_view view;
    std::vector<uint8_t> bytes;
};
std::list<allocation> allocations;

vp_status allocate(vp_call *, const vp_view *like, uint32_t, const vp_view **out) {
    size_t size = vp_elements(like) * vp_dtype_bytes(like->dtype);
    allocation &made = allocations.emplace_back(allocation{*like, std::vector<uint8_t>(size, 127)});
    made.view.data = made.bytes.data();
    made.view.item = reinterpret_cast<vp_item *>(&made);
    *out = &made.view;
    return VP_OK;
}

vp_status copy(vp_call *, vp_item *to, vp_item *from) {
    reinterpret_cast<allocation *>(to)->bytes = reinterpret_cast<allocation *>(from)->bytes;
    return VP_OK;
}

vp_status launch(vp_call *, const vp_launch *l) {
    static const std::map<std::string, void (*)(kernel_params)> kernels = {
        {"quality_psnr", quality_psnr}, {"quality_motion", quality_motion},
        {"quality_ssim", quality_ssim}, {"quality_ssim_shrink", quality_ssim_shrink},
        {"quality_vif0", quality_vif0}, {"quality_vif1", quality_vif1},
        {"quality_vif2", quality_vif2}, {"quality_vif3", quality_vif3},
        {"quality_adm", quality_adm},
    };
    gridDim = {l->grid[0], l->grid[1], l->grid[2]};
    for (unsigned i = 0; i < gridDim.x * gridDim.y * gridDim.z; i++) {
        blockIdx = {i % gridDim.x, i / gridDim.x % gridDim.y, i / gridDim.x / gridDim.y};
        if (strcmp(l->kernel, "quality_total") == 0)
            quality_total(*static_cast<const total_params *>(l->params));
        else
            kernels.at(l->kernel)(*static_cast<const kernel_params *>(l->params));
    }
    return VP_OK;
}

const vp_api *emulated_api() {
    static vp_api api;
    api.alloc = allocate;
    api.copy = copy;
    api.launch = launch;
    api.use = [](vp_call *, vp_item *, uint32_t, const vp_view **) { return VP_OK; };
    return &api;
}

} // namespace

const vp_api *vp = emulated_api();
extern "C" const unsigned char quality_kernels[] = {0};

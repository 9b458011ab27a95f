// The driver's functions for memory, copies and kernels.
#include "entry.h"

#include <cstring>

namespace sim {

static cu_result allocate_on(Entry &entry, int device, void **memory, size_t bytes) {
    if (bytes == 0)
        return entry.misuse(kInvalidValue, "no bytes");
    *memory = allocate(device, bytes);
    return *memory ? CU_OK : CU_OUT_OF_MEMORY;
}

cu_result MemAlloc(void **memory, size_t bytes) {
    SIM_ENTER(kContext | kNoCapture);
    return allocate_on(entry, Entry::device(), memory, bytes);
}

cu_result MemHostAlloc(void **memory, size_t bytes, unsigned /*flags*/) {
    SIM_ENTER(kContext | kNoCapture);
    return allocate_on(entry, kNoDevice, memory, bytes);
}

cu_result MemFree(void *memory) {
    SIM_ENTER(kContext | kNoCapture);
    return deallocate(memory, false) ? CU_OK : entry.misuse(kInvalidValue, "dead memory");
}

cu_result MemFreeHost(void *memory) {
    SIM_ENTER(kContext | kNoCapture);
    return deallocate(memory, true) ? CU_OK : entry.misuse(kInvalidValue, "dead memory");
}

cu_result PointerGetAttribute(void *value, int attribute, const void *memory) {
    SIM_ENTER(kNothing);
    const Block *block = find_block(memory);
    if (!block || attribute != CU_POINTER_ORDINAL)
        return kInvalidValue;
    *static_cast<int *>(value) = block->device == kNoDevice ? 0 : block->device;
    return CU_OK;
}

// A capture takes the work in place of the queue.
static cu_result submit(Entry &entry, vp_stream stream, Work work) {
    size_t queue = entry.stream(stream);
    if (entry.result == CU_OK && model().streams[queue].capture_status == kNotCapturing)
        enqueue(queue, std::move(work));
    return entry.result;
}

// The function runs inside some later driver call, so it must not wait for the thread making that.
cu_result LaunchHostFunc(vp_stream stream, void (*function)(void *), void *user) {
    SIM_ENTER(kContext);
    return submit(entry, stream, {"a host function", kNoDevice, [=] { function(user); }});
}

struct Rows {
    const char *start;
    size_t pitch;
};

// Pageable memory is read and written as late as pinned memory, which a driver is free to do.
static cu_result copy_rows(Entry &entry, Rows to, Rows from, size_t width, size_t height,
                           vp_stream stream) {
    for (const char *side : {to.start, from.start})
        if (!is_device_address(side) && !find_block(side))
            model().stats.pageable_copies++;
    model().stats.copies++;
    auto run = [=] {
        for (size_t y = 0; y < height; y++) {
            const void *source = access(from.start + y * from.pitch, width, false);
            memmove(access(to.start + y * to.pitch, width, true), source, width);
        }
    };
    return submit(entry, stream, {"a copy", kNoDevice, run});
}

cu_result MemcpyAsync(void *to, const void *from, size_t bytes, vp_stream stream) {
    SIM_ENTER(kContext);
    return copy_rows(entry, {static_cast<char *>(to), 0}, {static_cast<const char *>(from), 0},
                     bytes, 1, stream);
}

static Rows rows_of(const cu_copy_side &side) {
    const int host_memory = 1;
    const void *base = side.memory_type == host_memory ? side.host : side.address;
    return {static_cast<const char *>(base) + side.y * side.pitch + side.x, side.pitch};
}

cu_result Memcpy2DAsync(const cu_copy_2d *copy, vp_stream stream) {
    SIM_ENTER(kContext);
    for (size_t pitch : {copy->to.pitch, copy->from.pitch})
        if (pitch < copy->width || pitch > INT32_MAX)
            return entry.misuse(kInvalidValue, "bad pitch");
    return copy_rows(entry, rows_of(copy->to), rows_of(copy->from), copy->width, copy->height,
                     stream);
}

cu_result LibraryLoadData(cu_library *library, const void *image, void * /*jit_options*/,
                          void ** /*jit_values*/, unsigned /*jit_count*/, void * /*options*/,
                          void ** /*values*/, unsigned /*count*/) {
    SIM_ENTER(kNothing);
    *library = static_cast<cu_library>(const_cast<void *>(image));
    return image ? CU_OK : cu_result{kInvalidValue};
}

cu_result LibraryGetKernel(cu_kernel *kernel, cu_library library, const char *name) {
    SIM_ENTER(kNothing);
    *kernel = reinterpret_cast<cu_kernel>(const_cast<sim_kernel *>(find_kernel(library, name)));
    return *kernel ? CU_OK : cu_result{kNotFound};
}

// Host functions do not declare their parameters.
cu_result KernelGetParamInfo(cu_kernel /*kernel*/, size_t /*index*/, size_t * /*offset*/,
                             size_t * /*bytes*/) {
    SIM_ENTER(kCannotFail);
    return kInvalidValue;
}

cu_result KernelSetAttribute(int /*attribute*/, int /*value*/, cu_kernel kernel, int /*device*/) {
    SIM_ENTER(kNothing);
    return kernel ? CU_OK : entry.misuse(kInvalidHandle, "no kernel");
}

// `extra` is a list of keys and values that ends with NULL.
std::vector<char> launch_parameters(void **extra) {
    const uintptr_t pointer_key = 1;
    const char *start = nullptr;
    size_t bytes = 0;
    for (; extra && extra[0]; extra += 2) {
        if (reinterpret_cast<uintptr_t>(extra[0]) == pointer_key)
            start = static_cast<const char *>(extra[1]);
        else
            bytes = *static_cast<size_t *>(extra[1]);
    }
    return start ? std::vector<char>(start, start + bytes) : std::vector<char>();
}

bool is_launchable(const unsigned grid[3], const unsigned block[3]) {
    uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
    return grid[0] && grid[1] && grid[2] && grid[1] <= UINT16_MAX && grid[2] <= UINT16_MAX &&
           threads && threads <= 1024;
}

cu_result submit_kernel(Entry &entry, vp_stream stream, cu_kernel kernel, std::vector<char> bytes) {
    const auto *function = reinterpret_cast<const sim_kernel *>(kernel);
    model().stats.launches++;
    auto run = [function, bytes = std::move(bytes)] { function->run(&kDevice, bytes.data()); };
    return submit(entry, stream, {function->name, Entry::device(), std::move(run)});
}

cu_result LaunchKernel(cu_kernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                       vp_stream stream, void **params, void **extra) {
    SIM_ENTER(kContext);
    const unsigned grid[] = {grid_x, grid_y, grid_z};
    const unsigned block[] = {block_x, block_y, block_z};
    if (!is_launchable(grid, block))
        return kInvalidValue;
    if (!kernel || params)
        return entry.misuse(kInvalidValue, "launch that cannot be simulated");
    return submit_kernel(entry, stream, kernel, launch_parameters(extra));
}

} // namespace sim

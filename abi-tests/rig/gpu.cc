#include "gpu.h"

#include <cstdlib>
#include <dlfcn.h>
#include <memory>
#include <stdexcept>

namespace gpu {

cu_driver cu;
HostFunctions host;
const sim_api *sim;

namespace {

std::vector<cu_context> &contexts() {
    static auto *const all = new std::vector<cu_context>;
    return *all;
}

cu_kernel kernel;

void find_functions(void *library) {
    using Finder = cu_result(const char *, void *, int, uint64_t, int *);
    auto *find = reinterpret_cast<Finder *>(dlsym(library, "cuGetProcAddress_v2"));
#define GPU_FIND(name, version, ...) check(find("cu" #name, &cu.name, version, 0, nullptr));
    CU_FUNCTIONS(GPU_FIND)
#undef GPU_FIND
#define GPU_FIND(name, version, ...) check(find("cu" #name, &host.name, version, 0, nullptr));
    HOST_FUNCTIONS(GPU_FIND)
#undef GPU_FIND
}

void load_kernel() {
    const void *image = rig_image(sim != nullptr);
    if (!image)
        throw std::runtime_error("this build has no kernels: build with nvcc");
    cu_library library = nullptr;
    check(cu.LibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
    check(cu.LibraryGetKernel(&kernel, library, RIG_KERNEL));
}

} // namespace

std::string beside_program(const char *file) {
    std::unique_ptr<char, decltype(&free)> program(realpath("/proc/self/exe", nullptr), free);
    std::string path = program.get();
    return path.substr(0, path.rfind('/') + 1) + file;
}

bool is_real() {
    const char *required = getenv("VP_REQUIRE_GPU");
    return required && *required == '1';
}

void open() {
    if (kernel)
        return;
    std::string path = is_real() ? "libcuda.so.1" : beside_program("sim/libcuda.so.1");
    void *library = dlopen(path.c_str(), RTLD_NOW);
    if (!library)
        throw std::runtime_error(dlerror());
    sim = static_cast<const sim_api *>(dlsym(library, SIM_CONTROL));
    find_functions(library);
    check(cu.Init(0));
    int devices = 0;
    check(cu.DeviceGetCount(&devices));
    contexts().resize(devices);
    for (int ordinal = 0; ordinal < devices; ordinal++)
        check(cu.DevicePrimaryCtxRetain(&contexts()[ordinal], ordinal));
    load_kernel();
}

int count() { return int(contexts().size()); }

sim_stats stats() {
    sim_stats stats{};
    if (sim)
        sim->stats(&stats);
    return stats;
}

void check(cu_result result) {
    if (result != CU_OK)
        throw std::runtime_error("CUDA error " + std::to_string(result));
}

Context::Context(int ordinal) { check(cu.CtxPushCurrent(contexts().at(ordinal))); }

Context::~Context() {
    cu_context popped = nullptr;
    cu.CtxPopCurrent(&popped);
}

int current() {
    cu_context context = nullptr;
    check(host.CtxGetCurrent(&context));
    for (int ordinal = 0; ordinal < count(); ordinal++)
        if (contexts()[ordinal] == context)
            return ordinal;
    return -1;
}

Stream::Stream(int device, unsigned flags) : ordinal(device) {
    Context context(ordinal);
    check(cu.StreamCreate(&handle, flags));
}

Stream::~Stream() { host.StreamDestroy(handle); }

void Stream::launch(rig_work work) const {
    Context context(ordinal);
    size_t bytes = sizeof work;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the keys for a buffer of parameters and its size
    void *extra[] = {(void *)1, &work, (void *)2, &bytes, nullptr};
    check(cu.LaunchKernel(kernel, 1, 1, 1, RIG_THREADS, 1, 1, 0, handle, nullptr, extra));
}

void Stream::copy(void *to, const void *from, size_t count) const {
    Context context(ordinal);
    check(cu.MemcpyAsync(to, from, count * sizeof(uint32_t), handle));
}

void Stream::wait() const {
    Context context(ordinal);
    check(cu.StreamSynchronize(handle));
}

Numbers Stream::download(const void *data, size_t count) const {
    Numbers numbers(count);
    copy(numbers.data(), data, count);
    wait();
    return numbers;
}

Memory::Memory(size_t count, Kind where, int device) : kind(where), ordinal(device) {
    Context context(ordinal);
    void *memory = nullptr;
    size_t bytes = count * sizeof *data;
    check(kind == kPinned ? cu.MemHostAlloc(&memory, bytes, CU_HOST_PORTABLE)
                          : cu.MemAlloc(&memory, bytes));
    data = static_cast<uint32_t *>(memory);
}

Memory::~Memory() {
    cu_context popped = nullptr;
    cu.CtxPushCurrent(contexts()[ordinal]);
    (kind == kPinned ? cu.MemFreeHost : cu.MemFree)(data);
    cu.CtxPopCurrent(&popped);
}

} // namespace gpu

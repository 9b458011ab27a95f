// What the runtime itself costs. overhead.py runs this and sets the peers beside it.
#include <benchmark/benchmark.h>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <vp_abi/host.h>
#include <vp_abi/plugin.h>

namespace {

vp_runtime *runtime;
vp_error err;

void must(vp_status status) {
    if (status != VP_OK) {
        std::fprintf(stderr, "%s\n", err.message);
        std::exit(1);
    }
}

vp_item *scalar(int32_t device) {
    vp_view like = vp_tensor_view(VP_F32, 0, nullptr);
    vp_item *item;
    must(vp_item_create(runtime, &like, device, &item, &err));
    if (device == VP_CPU)
        *static_cast<float *>(vp_item_view(item)->data) = 0;
    return item;
}

void time_calls(benchmark::State &state, int32_t device, vp_stream stream) {
    vp_op *op;
    must(vp_op_create(runtime, "bench.add_one", nullptr, 0, device, &op, &err));
    vp_item *in = scalar(device);
    for ([[maybe_unused]] auto each : state) {
        vp_item *out = nullptr;
        must(vp_op_call(op, 1, &in, &out, stream, &err));
        vp_item_release(out);
    }
    must(vp_item_take(in, VP_WRITE, VP_NO_STREAM, &err));
    vp_item_release(in);
    vp_op_destroy(op);
}

// Arguments: operators, batch size, threads. An iteration is one batch.
void time_chain(benchmark::State &state, const char *name, const char *device) {
    vp_graph *graph;
    vp_link link;
    must(vp_graph_create(runtime, &graph, &err));
    must(vp_graph_add(graph, "bench.source", nullptr, 0, nullptr, 0, &link, &err));
    for (int64_t i = 0; i < state.range(0); i++)
        must(vp_graph_add(graph, name, nullptr, 0, &link, 1, &link, &err));
    must(vp_graph_output(graph, "out", link, &err));
    vp_pipeline_config config = {sizeof config, 0, device, int32_t(state.range(2)),
                                 int32_t(state.range(1))};
    config.prefetch = 64;
    vp_pipeline *pipeline;
    must(vp_pipeline_create(graph, &config, &pipeline, &err));
    benchmark::IterationCount left = state.max_iterations;
    for ([[maybe_unused]] auto each : state) {
        vp_batch *batch;
        must(vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, &err));
        if (--left == 0) // the GPU's part counts too
            must(vp_item_take(vp_batch_items(batch, 0)[0], VP_READ, VP_NO_STREAM, &err));
        vp_batch_release(batch);
    }
    vp_pipeline_destroy(pipeline);
    vp_graph_destroy(graph);
}

benchmark::internal::Benchmark *add_chain(const char *label, const char *name, const char *device) {
    return benchmark::RegisterBenchmark(label, time_chain, name, device)
        ->UseRealTime()
        ->MeasureProcessCPUTime();
}

#ifdef VP_HAVE_CUDA
extern "C" const unsigned char overhead_kernels[];

template <class... Arguments> int driver(const char *name, Arguments... arguments) {
    static void *library = dlopen("libcuda.so.1", RTLD_NOW);
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// The same kernel by hand. An iteration is as many launches as the argument says.
void time_launches(benchmark::State &state, vp_stream stream) {
    void *library;
    void *kernel;
    void *none = nullptr;
    driver("cuLibraryLoadData", &library, overhead_kernels, none, none, 0U, none, none, 0U);
    driver("cuLibraryGetKernel", &kernel, library, "add_one");
    auto launch = reinterpret_cast<int (*)(void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                                           unsigned, unsigned, vp_stream, void **, void **)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
    vp_item *item = scalar(VP_CUDA(0));
    void *data = vp_item_view(item)->data;
    void *params[] = {&data, &data};
    int failures = 0;
    benchmark::IterationCount left = state.max_iterations;
    for ([[maybe_unused]] auto each : state) {
        for (int64_t i = 0; i < state.range(0); i++)
            failures |= launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, params, nullptr);
        if (--left == 0)
            failures |= driver("cuStreamSynchronize", stream);
    }
    if (failures)
        state.SkipWithError("a launch failed");
    vp_item_release(item);
}

void add_cuda_benchmarks() {
    vp_device_info info = {sizeof info};
    if (vp_device_describe(VP_CUDA(0), &info, nullptr) != VP_OK)
        return;
    void *context;
    vp_stream stream;
    driver("cuDevicePrimaryCtxRetain", &context, 0);
    driver("cuCtxSetCurrent", context);
    driver("cuStreamCreate", &stream, 1U);
    benchmark::RegisterBenchmark("cuda_launches", time_launches, stream)
        ->Arg(1)
        ->Arg(16)
        ->UseRealTime();
    benchmark::RegisterBenchmark("cuda_call_host_stream", time_calls, VP_CUDA(0), stream)
        ->UseRealTime();
    benchmark::RegisterBenchmark("cuda_call_own_stream", time_calls, VP_CUDA(0), VP_NO_STREAM)
        ->UseRealTime();
    add_chain("cuda_chain", "bench.add_one", "cuda")->Args({16, 1, 1})->Args({16, 1, 4});
}
#else
void add_cuda_benchmarks() {}
#endif

} // namespace

int main(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    must(vp_runtime_create(nullptr, &runtime, &err));
    must(vp_plugin_add(runtime, vp_plugin_entry, nullptr, &err));

    add_chain("chain", "bench.identity", "cpu")->ArgsProduct({{10, 100, 1000}, {1, 32}, {1}});
    add_chain("serial_chain", "bench.serial_identity", "cpu")
        ->ArgsProduct({{10, 100}, {1, 32}, {1}});
    add_chain("tiny", "bench.add_one", "cpu")->ArgsProduct({{1}, {32}, {1, 2, 4, 8, 16}});
    add_chain("threads", "bench.work", "cpu")->ArgsProduct({{1}, {32}, {1, 2, 4, 8, 16}});
    // After threads have run, since glibc's locks are cheaper in a process that has had only one.
    benchmark::RegisterBenchmark("cpu_call", time_calls, VP_CPU, VP_NO_STREAM);
    add_cuda_benchmarks();

    benchmark::RunSpecifiedBenchmarks();
    vp_runtime_destroy(runtime);
}

// The C side of bench/python.py. It prints seconds.
//   bench_python_host launch                               one bare launch of an empty kernel
//   bench_python_host PLUGIN DEVICE BATCH OP ARG... ! ...  pulling a whole pipeline
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vp_abi/host.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int time_launch(void) {
    static const char ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                              ".visible .entry empty() { ret; }";
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return 1;
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int (*bind)(void *) = dlsym(driver, "cuCtxSetCurrent");
    int (*load)(void **, const void *) = dlsym(driver, "cuModuleLoadData");
    int (*find)(void **, void *, const char *) = dlsym(driver, "cuModuleGetFunction");
    int (*new_stream)(void **, unsigned) = dlsym(driver, "cuStreamCreate");
    int (*sync)(void) = dlsym(driver, "cuCtxSynchronize");
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **) = dlsym(driver, "cuLaunchKernel");
    void *context, *module, *kernel, *stream;
    if (init(0) || retain(&context, 0) || bind(context) || load(&module, ptx) ||
        find(&kernel, module, "empty") || new_stream(&stream, 1))
        return 1;

    // Bursts that fit in the driver's queue, as bench/python.py makes them.
    enum { BURST = 200 };
    double best = 1;
    for (int round = 0; round < 200; round++) {
        double start = now();
        for (int i = 0; i < BURST; i++)
            if (launch(kernel, 1, 1, 1, 256, 1, 1, 0, stream, NULL, NULL))
                return 1;
        double each = (now() - start) / BURST;
        best = each < best ? each : best;
        sync();
    }
    printf("%.9g\n", best);
    return 0;
}

// Times a second run, as Python's is in a warm process too.
static vp_status time_pipeline(int count, char **words, vp_error *err) {
    vp_runtime *runtime;
    vp_graph *graph;
    vp_link link = VP_NO_LINK;
    VP_TRY(vp_runtime_create(NULL, &runtime, err));
    VP_TRY(vp_plugin_load(runtime, words[0], NULL, err));
    VP_TRY(vp_graph_create(runtime, &graph, err));
    VP_TRY(vp_graph_parse(graph, (const char *const *)words + 3, count - 3, &link, err));
    VP_TRY(vp_graph_output(graph, "out", link, err));
    vp_pipeline_config config = {.size = sizeof config,
                                 .device = words[1],
                                 .batch_size = (int32_t)strtol(words[2], NULL, 10)};
    double start = 0;
    for (int run = 0; run < 2; run++) {
        start = now();
        vp_pipeline *pipeline;
        VP_TRY(vp_pipeline_create(graph, &config, &pipeline, err));
        vp_batch *batch;
        vp_status status;
        while ((status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, err)) ==
               VP_OK)
            vp_batch_release(batch);
        vp_pipeline_destroy(pipeline);
        if (status != VP_END)
            return status;
    }
    printf("%.9g\n", now() - start);
    return VP_OK;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "launch") == 0)
        return time_launch();
    vp_error err = {VP_ERR_USAGE, "expected `launch`, or PLUGIN DEVICE BATCH OP ARG..."};
    if (argc > 4 && time_pipeline(argc - 1, argv + 1, &err) == VP_OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}

// small_host SCENE DEVICE OPERATOR: a host for scenes that need a process of their own. It opens
// the runtime with dlopen, as an interpreter would. The status is 0 if all went well.
#include "sim.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vp_abi/dlpack.h>
#include <vp_abi/host.h>

enum { FAILED = 2, DRIVER_WAS_OPENED = 3 };

static void *library;
static vp_runtime *runtime;
static vp_graph *graph;
static vp_pipeline *pipeline;
static vp_batch *batch;
static DLManagedTensorVersioned *exported;

#define CALL(function, ...) ((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__)
#define MUST(function, ...)                                                                        \
    do {                                                                                           \
        vp_error err;                                                                              \
        if (CALL(function, __VA_ARGS__, &err) != VP_OK)                                            \
            quit(err.message);                                                                     \
    } while (0)

static void quit(const char *why) {
    fprintf(stderr, "small_host: %s\n", why);
    _exit(FAILED);
}

static const char *beside(const char *program, const char *file) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(program, '/') - program), program, file);
    return path;
}

static void *open_driver(void) { return dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD); }

static void start(const char *program) {
    library = dlopen(beside(program, "../lib/libvp.so.1"), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        quit(dlerror());
    MUST(vp_runtime_create, NULL, &runtime);
    MUST(vp_plugin_load, runtime, beside(program, "plugins/librig.so"), NULL);
    MUST(vp_plugin_load, runtime, beside(program, "plugins/libstatics.so"), NULL);
    MUST(vp_graph_create, runtime, &graph);
}

static void build(const char *const *words, int32_t count, vp_link link, const char *device) {
    // Its output never fills up, so its workers stay busy.
    vp_pipeline_config config = {
        .size = sizeof config, .device = device, .threads = 4, .batch_size = 2, .prefetch = 1000};
    MUST(vp_graph_parse, graph, words, count, &link);
    MUST(vp_graph_output, graph, "out", link);
    MUST(vp_pipeline_create, graph, &config, &pipeline);
}

static int feed_often(const char *device, const char *name) {
    vp_link link;
    MUST(vp_graph_input, graph, "x", &link);
    build(&name, 1, link, device);
    uint32_t numbers[4] = {0};
    vp_view view = vp_tensor_view(VP_U32, 1, (int64_t[]){4});
    view.data = numbers;
    for (int i = 0; i < 1000; i++) {
        vp_item *item;
        MUST(vp_item_wrap, runtime, &view, NULL, NULL, NULL, &item);
        MUST(vp_pipeline_feed, pipeline, "x", &item, 1, 0, VP_FOREVER, NULL);
        CALL(vp_item_release, item);
        MUST(vp_pipeline_pull, pipeline, VP_FOREVER, NULL, &batch);
        CALL(vp_batch_release, batch);
    }
    CALL(vp_pipeline_destroy, pipeline);
    CALL(vp_memory_collect, runtime, VP_COLLECT_WAIT | VP_COLLECT_TRIM);
    return open_driver() ? DRIVER_WAS_OPENED : 0;
}

static void *exit_soon(void *unused) {
    (void)unused;
    usleep(5000);
    exit(0);
}

static void shut_driver_down(void) {
    void *driver = open_driver();
    const sim_api *sim = driver ? dlsym(driver, SIM_CONTROL) : NULL;
    if (sim)
        sim->fail_all(SIM_SHUT_DOWN);
}

// As the destructor of a host's static would, once the driver's own exit handler has run.
static void release_everything(void) {
    shut_driver_down();
    exported->deleter(exported);
    CALL(vp_batch_release, batch);
    CALL(vp_pipeline_destroy, pipeline);
    CALL(vp_graph_destroy, graph);
    CALL(vp_runtime_destroy, runtime);
}

int main(int argc, char **argv) {
    if (argc != 4)
        quit("usage: small_host SCENE DEVICE OPERATOR");
    const char *scene = argv[1];
    alarm(60);
    if (strcmp(scene, "late-release") == 0)
        (void)atexit(release_everything);
    start(argv[0]);
    if (strcmp(scene, "no-driver") == 0)
        return feed_often(argv[2], argv[3]);

    const int is_late = strcmp(scene, "late-static") == 0;
    const char *words[] = {"rig.source", "count=1000000",
                           "!",          "statics.pass",
                           "pause=2",    is_late ? "late=40" : "late=0",
                           "!",          argv[3]};
    build(words, sizeof words / sizeof *words, VP_NO_LINK, argv[2]);
    MUST(vp_pipeline_pull, pipeline, VP_FOREVER, VP_NO_STREAM, &batch);
    MUST(vp_dlpack_export, CALL(vp_batch_items, batch, 0)[0], VP_NO_STREAM, &exported);

    if (is_late) {
        for (int i = 0; i < 30; i++) {
            CALL(vp_batch_release, batch);
            MUST(vp_pipeline_pull, pipeline, VP_FOREVER, VP_NO_STREAM, &batch);
        }
    } else if (strcmp(scene, "dlclose") == 0) {
        dlclose(library);
        usleep(5000);
    } else if (strcmp(scene, "dead-driver") == 0) {
        shut_driver_down();
        usleep(5000);
        release_everything();
    } else if (strcmp(scene, "thread") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, exit_soon, NULL);
        for (;;) {
            CALL(vp_batch_release, batch);
            MUST(vp_pipeline_pull, pipeline, VP_FOREVER, VP_NO_STREAM, &batch);
        }
    }
    return 0;
}

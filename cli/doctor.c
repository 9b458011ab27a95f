// vp doctor: what this installation is, and what keeps it from using a GPU.
#include "cli.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

static void print_host(vp_runtime *runtime) {
    vp_memory_stats memory = {.size = sizeof memory};
    vp_memory_get_stats(runtime, VP_CPU, &memory, NULL);
    printf("vp %s, ABI %d.%d\n\nDevices:\n", vp_version(), VP_ABI_MAJOR, VP_ABI_MINOR);
    cpu_set_t usable = {0};
    sched_getaffinity(0, sizeof usable, &usable);
    printf("  cpu: %d usable cores", CPU_COUNT(&usable));
    static const char *const levels[] = {"", ", AVX2", ", AVX-512"};
    vp_device_info cpu = {.size = sizeof cpu};
    vp_error err;
    if (vp_device_describe(VP_CPU, &cpu, &err) == VP_OK)
        printf("%s", levels[cpu.capability]);
    else
        printf(" (%s)", err.message);
    printf(", pools capped at %" PRId64 " MiB\n", memory.cap >> 20);
}

// Returns whether operators can run on a GPU, or else says why not in `err`.
static bool print_gpus(vp_error *err) {
    vp_device_info gpu = {.size = sizeof gpu};
    int count = 0;
    for (; vp_device_describe(VP_CUDA(count), &gpu, err) == VP_OK; count++)
        printf("  cuda:%d: %s, %" PRId64 " MiB, compute capability %d.%d, driver for CUDA %d.%d\n",
               count, gpu.name, gpu.memory >> 20, gpu.capability / 10, gpu.capability % 10,
               gpu.driver_version / 1000, gpu.driver_version / 10 % 100);
    if (!count)
        printf("  cuda: not usable: %s\n", err->message);
#ifdef VP_KERNELS_MAJOR
    printf("  kernels: built with CUDA %d\n", VP_KERNELS_MAJOR);
    return count > 0;
#else
    printf("  kernels: none, as vp was built without nvcc; install it and build again\n");
    if (count)
        snprintf(err->message, sizeof err->message, "vp was built without nvcc");
    return false;
#endif
}

static void print_plugins(vp_runtime *runtime) {
    const char *path;
    printf("\nPlugin path (add to it with VP_PLUGIN_PATH):\n");
    for (int32_t i = 0; (path = vp_plugin_path_at(runtime, i)); i++)
        printf("  %s%s\n", path, access(path, F_OK) ? " (missing)" : "");

    printf("\nPlugins:\n");
    fflush(stdout); // so that the warning about a broken one lands under this heading
    vp_plugin_load_all(runtime);
    const vp_plugin *plugin;
    for (int32_t i = 0; (plugin = vp_plugin_at(runtime, i, &path)); i++)
        printf("  %-10s %-10s %s\n", plugin->name, plugin->version ? plugin->version : "", path);
}

int doctor_main(int argc, char **argv) {
    cli_settings settings = {0};
    bool require_gpu = false;
    const cli_option options[] = {
        CLI_PLUGIN_OPTION(&settings),
        {"--require-gpu", NULL, "fail if no GPU is usable", .flag = &require_gpu},
        {0},
    };
    const cli_syntax syntax = {
        .usage = "vp doctor [OPTION]...",
        .about = "Shows versions, devices, the plugin path and the plugins, and says why a GPU\n"
                 "or a plugin cannot be used.",
        .examples = "  vp doctor\n"
                    "  vp doctor --require-gpu >/dev/null && echo ready\n",
        .options = options,
    };
    if (cli_parse(&syntax, argc, argv))
        return cli_fail(CLI_USAGE, "vp doctor takes no argument, but got '%s'", argv[0]);

    vp_runtime *runtime;
    vp_error err;
    if (cli_runtime(&settings, &runtime, &err) != VP_OK) {
        vp_runtime_destroy(runtime);
        return cli_report(&err);
    }
    print_host(runtime);
    bool usable = print_gpus(&err);
    print_plugins(runtime);
    vp_runtime_destroy(runtime);
    if (require_gpu && !usable)
        return cli_fail(CLI_FAILED, "no usable GPU: %s", err.message);
    return CLI_OK;
}

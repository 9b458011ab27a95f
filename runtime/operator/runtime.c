// The runtime object, and the host's functions that only need its heap.
#include "exchange.h"
#include "fail.h"
#include "registry.h"
#include "sized.h"

#include <stdio.h>

const char *vp_version(void) { return VP_VERSION; }

void runtime_log(const vp_runtime *runtime, int32_t level, const char *message) {
    if (runtime->config.log)
        runtime->config.log(runtime->config.user, level, message);
    else if (level <= VP_LOG_WARNING)
        fprintf(stderr, "vp: warning: %s\n", message);
}

vp_status vp_runtime_create(const vp_runtime_config *config, vp_runtime **out, vp_error *err) {
    VP_TRY(process_check(process_generation, err));
    if (config && config->size == 0)
        return fail(err, VP_ERR_USAGE, "set vp_runtime_config.size to its sizeof");
    vp_runtime *runtime = calloc(1, sizeof *runtime);
    if (!runtime)
        return no_memory(err);
    sized_read(&runtime->config, sizeof runtime->config, config);
    vp_status status = heap_create(&runtime->config, &runtime->heap, err);
    if (status != VP_OK) {
        free(runtime);
        return status;
    }
    pthread_mutex_init(&runtime->lock, NULL);
    vec_init(&runtime->plugins);
    vec_init(&runtime->path);
    status = search_path_init(runtime, err);
    if (status == VP_OK)
        *out = runtime;
    else
        vp_runtime_destroy(runtime);
    return status;
}

void vp_runtime_destroy(vp_runtime *runtime) {
    if (!runtime || !process_owns(heap_generation(runtime->heap)))
        return;
    heap_close(runtime->heap);
    for (int32_t i = 0; i < runtime->plugins.count; i++)
        plugin_free(runtime->plugins.at[i]);
    for (int32_t i = 0; i < runtime->path.count; i++)
        free(runtime->path.at[i]);
    vec_free(&runtime->plugins);
    vec_free(&runtime->path);
    pthread_mutex_destroy(&runtime->lock);
    free(runtime);
}

vp_status vp_memory_get_stats(vp_runtime *runtime, int32_t device_id, vp_memory_stats *stats,
                              vp_error *err) {
    return heap_stats(runtime->heap, device_id, stats, err);
}

void vp_memory_collect(vp_runtime *runtime, uint32_t flags) {
    if (process_owns(heap_generation(runtime->heap)))
        heap_collect(runtime->heap, flags);
}

vp_status vp_item_create(vp_runtime *runtime, const vp_view *like, int32_t device_id, vp_item **out,
                         vp_error *err) {
    return host_create_item(runtime->heap, like, device_id, out, err);
}

vp_status vp_item_wrap(vp_runtime *runtime, const vp_view *memory, vp_release_fn release,
                       void *user, vp_stream stream, vp_item **out, vp_error *err) {
    return host_wrap_item(runtime->heap, memory, release, user, stream, out, err);
}

vp_status vp_dlpack_import(vp_runtime *runtime, DLManagedTensorVersioned *tensor, vp_stream stream,
                           vp_item **out, vp_error *err) {
    return dlpack_import(runtime->heap, tensor, stream, out, err);
}

vp_status vp_dlpack_import_legacy(vp_runtime *runtime, DLManagedTensor *tensor, vp_stream stream,
                                  vp_item **out, vp_error *err) {
    return dlpack_import_legacy(runtime->heap, tensor, stream, out, err);
}

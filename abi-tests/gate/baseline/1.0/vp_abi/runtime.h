// For hosts: the runtime, its plugins, its memory, and calling an operator now.
//
// A function that takes a `stream` queues its device work there, behind the host's own, and keeps
// no handle: the stream may be destroyed once the function returns. It must belong to the primary
// context of the device in question and must not be capturing. With VP_NO_STREAM, vp uses one of
// its own. The stream is ignored where no device is involved.
#ifndef VP_ABI_RUNTIME_H
#define VP_ABI_RUNTIME_H

#include "api.h"

typedef struct vp_runtime vp_runtime;

typedef struct vp_runtime_config {
    uint32_t size;
    uint32_t reserved;
    int64_t host_cap;   // the most bytes that the host pools hold; 0: half of the machine's memory
    int64_t device_cap; // the same for each GPU; 0: all of its memory
    void *user;         // passed to the callbacks below, which any thread may call
    // NULL: warnings go to standard error, and the rest nowhere.
    void (*log)(void *user, int32_t level, const char *message);
    // Both or neither: where the pools get memory, aligned to 64 bytes, or NULL. `deallocate` runs
    // after the last use has finished. They must work until the last item is gone and collected.
    void *(*allocate)(void *user, int32_t device, int64_t bytes);
    void (*deallocate)(void *user, int32_t device, void *memory, int64_t bytes);
} vp_runtime_config;

// The library's version, such as "1.2.0". [any-thread]
VP_EXPORT const char *vp_version(void);

// Loads no plugin and does not touch CUDA. `config` may be NULL. [any-thread]
VP_EXPORT vp_status vp_runtime_create(const vp_runtime_config *config, vp_runtime **out,
                                      vp_error *err);

// Destroy its graphs, pipelines and operators first; items may outlive it. Exiting without this
// call is clean. Like every function that destroys or releases, it accepts NULL. [one-at-a-time]
VP_EXPORT void vp_runtime_destroy(vp_runtime *runtime);

// ---- Plugins. Those on the search path are loaded when one of their operators is first named.

// Loads the library at `path`, which runs its code with the host's rights. Loading it again does
// nothing, or fails if the file has changed since. `out` may be NULL. [any-thread]
VP_EXPORT vp_status vp_plugin_load(vp_runtime *runtime, const char *path, const vp_plugin **out,
                                   vp_error *err);

// Adds a plugin that is part of the host, given its entry. Several such may share a name, if their
// operators' names differ. [any-thread]
VP_EXPORT vp_status vp_plugin_add(vp_runtime *runtime, const vp_plugin *(*entry)(const vp_api *),
                                  const vp_plugin **out, vp_error *err);

// Appends a folder or a file to the search path, which starts as the folder vp/ beside the library
// and the colon-separated entries of VP_PLUGIN_PATH. [any-thread]
VP_EXPORT vp_status vp_plugin_path_add(vp_runtime *runtime, const char *path, vp_error *err);

// An entry of the search path, or NULL past the last. [any-thread]
VP_EXPORT const char *vp_plugin_path_at(vp_runtime *runtime, int32_t index);

// Loads every plugin on the search path, logging a warning for each that fails. [any-thread]
VP_EXPORT void vp_plugin_load_all(vp_runtime *runtime);

// A loaded plugin, or NULL past the last; `file`, if not NULL, gets its path. Descriptions that a
// host is given have the runtime's own struct sizes, defaults filled in and no NULL list, and live
// as long as the runtime. [any-thread]
VP_EXPORT const vp_plugin *vp_plugin_at(vp_runtime *runtime, int32_t index, const char **file);

// Finds a plugin by name, loading it if need be. [any-thread]
VP_EXPORT vp_status vp_plugin_find(vp_runtime *runtime, const char *name, const vp_plugin **out,
                                   vp_error *err);

// Finds "PLUGIN.NAME"; the error suggests the nearest name. [any-thread]
VP_EXPORT vp_status vp_operator_find(vp_runtime *runtime, const char *name, const vp_operator **out,
                                     vp_error *err);

// ---- Devices and memory

typedef struct vp_device_info {
    uint32_t size;
    int32_t driver_version; // 13000 for CUDA 13.0
    int32_t capability;     // 90 for compute capability 9.0; for the CPU, a VP_SIMD_* value
    int32_t reserved;
    int64_t memory;
    char name[128];
} vp_device_info;

// Describes a device, or says why it cannot be used. Only a GPU loads the CUDA driver. Here and
// wherever vp fills in a struct, set its `size` first. [any-thread]
VP_EXPORT vp_status vp_device_describe(int32_t device, vp_device_info *info, vp_error *err);

typedef struct vp_memory_stats {
    uint32_t size;
    uint32_t reserved;
    int64_t cap;
    int64_t in_use;      // bytes that live items hold
    int64_t idle;        // bytes kept for reuse
    int64_t quarantined; // bytes that a consumer has let go of, waiting for a fence
    int64_t peak;        // the most that those three have added up to
    int64_t items;       // live items of the runtime, on any device
    int64_t fences;      // context-wide fences so far
} vp_memory_stats;

// Pinned memory counts as the CPU's. [any-thread]
VP_EXPORT vp_status vp_memory_get_stats(vp_runtime *runtime, int32_t device, vp_memory_stats *stats,
                                        vp_error *err);

#define VP_COLLECT_WAIT 1U // wait for device work, so that every callback that is due runs
#define VP_COLLECT_TRIM 2U // and give idle memory back to the system

// Fences quarantined memory and runs the release callbacks that are due. Other calls do so as they
// go. Do not call it while any stream is capturing. [any-thread]
VP_EXPORT void vp_memory_collect(vp_runtime *runtime, uint32_t flags);

// A fence breaks any stream capture in its context. vp makes none in a call whose stream is
// capturing, and none at all, in any runtime, between a nonzero `hold` and the matching zero.
// [any-thread]
VP_EXPORT void vp_memory_hold_fences(int32_t hold);

// ---- Calling an operator now

// Sets up the operator `name` on `device`, or on the CPU if it runs only there. An attribute given
// as VP_STRING is parsed as on a command line if its type is a number, a list of numbers or a
// bool, and a single value serves as a list of one. [any-thread]
VP_EXPORT vp_status vp_op_create(vp_runtime *runtime, const char *name,
                                 const vp_value *const *attrs, int32_t attr_count, int32_t device,
                                 vp_op **out, vp_error *err);

// Runs `rows` rows as one whole epoch, with its flush and commit. `inputs` and `outputs` hold one
// row after another. Inputs are moved to the operator's device as needed; CUDA work is queued, not
// waited for. An output that is NULL gets a new item, for the caller to release; any other is
// written to. An operator that does not emit one item for each row needs a pipeline. [any-thread]
VP_EXPORT vp_status vp_op_call(vp_op *op, int32_t rows, vp_item *const *inputs, vp_item **outputs,
                               vp_stream stream, vp_error *err);

// [one-at-a-time]
VP_EXPORT void vp_op_destroy(vp_op *op);

// As in vp_api. [any-thread]
VP_EXPORT uint32_t vp_format_from_name(const char *name);
VP_EXPORT const char *vp_format_name(uint32_t format);
VP_EXPORT uint32_t vp_dtype_from_name(const char *name);
VP_EXPORT const char *vp_dtype_name(uint32_t dtype);

#endif

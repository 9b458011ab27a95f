// For hosts: saving a graph, and seeing what a pipeline will do and has done.
#ifndef VP_ABI_INSPECT_H
#define VP_ABI_INSPECT_H

#include "pipeline.h"

// Gives the graph as JSON, which every later release loads. The text is the graph's, and lasts
// until the next save or plan. A secret attribute is saved as the name of an environment variable,
// VP_SECRET_ and so on, from which loading reads it. [one-at-a-time]
VP_EXPORT vp_status vp_graph_save(vp_graph *graph, const char **json, vp_error *err);

// Makes a graph of a saved one's bytes: UTF-8, or UTF-16 with a byte order mark, up to 256 MiB.
// An error starts with the number of the line. [any-thread]
VP_EXPORT vp_status vp_graph_load(vp_runtime *runtime, const void *json, int64_t bytes,
                                  vp_graph **out, vp_error *err);

#define VP_PLAN_TEXT 0U
#define VP_PLAN_GRAPHVIZ 1U

// Describes what vp_pipeline_create would run: devices, streams, transfers and joined chains. No
// operator is created. The text lasts as that of vp_graph_save does. [one-at-a-time]
VP_EXPORT vp_status vp_graph_plan(vp_graph *graph, const vp_pipeline_config *config,
                                  uint32_t format, const char **text, vp_error *err);

typedef struct vp_operator_stats {
    uint32_t size;
    int32_t device;
    const char *name;     // lives as long as the pipeline
    int64_t calls;        // callbacks and scopes
    int64_t items;        // emitted
    int64_t bytes;        // in those items
    int64_t peak_backlog; // the most bytes that have waited for it
    double host_seconds;  // inside its callbacks and scopes, on all threads
    double device_seconds;
    double awaited_seconds; // for how long pulls waited while it was what held them up
    int32_t is_bottleneck;  // set for at most one; for none if the host is the slowest part
    int32_t reserved;
} vp_operator_stats;

// The figures of one operator of a pipeline made with VP_PIPELINE_STATS, inserted transfers
// included. Returns VP_END past the last. It waits for the device. [any-thread]
VP_EXPORT vp_status vp_pipeline_get_operator_stats(vp_pipeline *pipeline, int32_t index,
                                                   vp_operator_stats *stats, vp_error *err);

// Starts writing every call, copy and wait of this process, on threads and on streams, to a file
// that ui.perfetto.dev opens. It holds no attribute, property or data. [any-thread]
VP_EXPORT vp_status vp_trace_start(const char *path, vp_error *err);

// Waits for the device work that has been traced, and commits the file: see file.h. [any-thread]
VP_EXPORT vp_status vp_trace_stop(vp_error *err);

#endif
